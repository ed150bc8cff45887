"""Follows a suite to its end, and writes the reports and references that the command was asked for."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import is_file
from snellen.cli.common.exits import Exit
from snellen.cli.common.output import format_for
from snellen.cli.flags import options
from snellen.cli.flags.option_sets import Heading, option, switch
from snellen.cli.jobs.progress import Display, fail, gate_exit
from snellen.cli.jobs.report import check_suite_format, show_suite
from snellen.client import Client, Job, Suite, SuiteFailed, SuiteReport
from snellen.core.errors import InvalidArgument, NotFound, SnellenError

_FILES_HELP = "Also write the report as .md, .html, .xml (JUnit) or .json. May be repeated."


@dataclass(slots=True)
class Ending:
    """What to do when a suite ends. Each command that is advised for going on does the same."""

    save_references: Path | None = option(
        Heading.RUNNING, "FILE", "Write the references that this suite file names."
    )
    files: list[Path] | None = option(Heading.RUNNING, "FILE", _FILES_HELP, flags=["--output", "-o"])
    mlflow: str = option(Heading.RUNNING, "EXPERIMENT", "Also log it to MLflow.", default="")
    detach: bool = switch(Heading.RUNNING, options.DETACH_HELP)
    json: bool = switch(Heading.RUNNING, options.JSON_HELP)
    references: dict[str, str] = field(default_factory=dict)  # those to save, by benchmark

    def __post_init__(self) -> None:
        """Raise if a report could not be written, before any call is paid for."""
        if self.detach and (self.save_references or self.files or self.mlflow):
            raise InvalidArgument(
                "--detach does not wait, so it cannot go with --save-references, --output or --mlflow."
            )
        if self.mlflow:
            from snellen.reports.tracking import require_mlflow

            require_mlflow()
        for file in self.files or ():
            check_suite_format(format_for(file))
            if not file.parent.is_dir() or file.is_dir():
                raise InvalidArgument(
                    f"{file} cannot be written: it is a folder, or its folder does not exist."
                )

    def command(self, verb: str, suite_id: str) -> str:
        words = ["snellen", "suite", verb, suite_id]
        if self.save_references:
            words += ["--save-references", str(self.save_references)]
        for file in self.files or ():
            words += ["-o", str(file)]
        if self.mlflow:
            words += ["--mlflow", self.mlflow]
        if self.json:
            words.append("--json")
        return shlex.join(words)


def finish(client: Client, suite: Suite, ending: Ending) -> NoReturn:
    """Wait for a suite, write and print its report, and exit with its verdict."""
    if ending.detach:
        output.warn(_as_one_job(suite).warnings)
        output.show_line(suite, ending.json, suite.id)
        raise typer.Exit
    try:
        report = _wait(client, suite)
        if ending.references:
            _save(client, report, ending.references)
        for file in ending.files or ():
            show_suite(client, report, format_for(file), file)
        if ending.mlflow:
            output.say(f"Logged as MLflow run {client.suites.log_to_mlflow(suite.id, ending.mlflow)}")
    except KeyboardInterrupt:
        output.say(f"\nInterrupted. Its work is kept.\nTo resume: {ending.command('watch', suite.id)}")
        output.say(f"To cancel: snellen suite cancel {suite.id}")
        raise
    except (SnellenError, OSError) as error:
        fail(error, ending.command("retry" if isinstance(error, SuiteFailed) else "watch", suite.id))
    show_suite(client, report, format_for(None, ending.json))
    if not all(each.complete for each in report.reports.values()):
        output.say(f"To redo what was not scored: {ending.command('retry', suite.id)}", "yellow")
    if any(each.spec.sample for each in report.reports.values()):
        output.say(f"To go on to all the items: {ending.command('retry', suite.id)} --whole")
    raise typer.Exit(gate_exit(report) if report.verdict else Exit.DONE)


def _wait(client: Client, suite: Suite) -> SuiteReport:
    """Show a suite's progress, a line or a bar per benchmark, and return its report."""
    output.say(f"Suite {suite.id}")
    display = Display()
    with display.live():
        display.show(_as_one_job(suite))
        return client.suites.wait(suite.id, on_progress=lambda seen: display.show(_as_one_job(seen)))


def _as_one_job(suite: Suite) -> Job:
    """Return the suite's progress in the shape of a job's, with a stage for each benchmark."""
    waits = dict.fromkeys(each.job.waiting_for for each in suite.jobs if each.job.waiting_for)
    slowest = [each.job.slowest_role for each in suite.jobs if each.job.slowest_role]
    whole = Job(waiting_for=" ".join(waits), slowest_role=max(slowest, key=slowest.count, default=""))
    names_by_warning: dict[str, list[str]] = {}
    for each in suite.jobs:
        stages = [stage for stage in each.job.stages if stage.name != "probe"]
        if stages:
            whole.stages.add(
                name=each.name,
                total=sum(stage.total for stage in stages),
                done=sum(stage.done for stage in stages),
                failed=sum(stage.failed for stage in stages),
                in_flight=sum(stage.in_flight for stage in stages),
            )
        for warning in each.job.warnings:
            names_by_warning.setdefault(warning, []).append(each.name)
    whole.warnings.extend(f"{', '.join(names)}: {warning}" for warning, names in names_by_warning.items())
    return whole


def _save(client: Client, report: SuiteReport, references: dict[str, str]) -> None:
    """Replace all of the references or none, so that two models never gate together.

    If this is cut short, they are all as they were, or some are missing.
    """
    if not all(report.reports[name].complete for name in references):
        output.say("No reference was saved, since not all are complete.", "yellow")
        return
    jobs = {against: report.reports[name].job for name, against in references.items()}
    files = {Path(against).resolve(): job for against, job in jobs.items() if is_file(against)}
    labels = {against: job for against, job in jobs.items() if not is_file(against)}
    drafts = {file: file.with_name(f".new.{file.name}") for file in files}
    try:
        for file, job in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            client.export_job(job, drafts[file])
        # Every old reference goes before the first new one comes. A missing one refuses to gate.
        for label in labels:
            with suppress(NotFound):
                client.label_job(label, label, remove=True)
        for file in files:
            file.unlink(missing_ok=True)
        for file in files:
            drafts[file].replace(file)
            output.say(f"Wrote {file}")
        for label, job in labels.items():
            client.label_job(job, label)
            output.say(f"Labelled {job} as {label}")
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
