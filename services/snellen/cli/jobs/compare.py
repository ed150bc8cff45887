"""`snellen compare`."""

import asyncio
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import connect, find_job, is_file
from snellen.cli.flags import options
from snellen.cli.jobs import progress
from snellen.client import Client, Gate, GateSpec, Rejudging
from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.formats.job_file import read_job_file
from snellen.methods.metrics import metrics_of, section_of
from snellen.reports.layout import Section
from snellen.reports.sections import gate_sections
from snellen.v1.scoring_pb2 import CompareItemsRequest, CompareItemsResponse, CompareJobsRequest

if TYPE_CHECKING:
    from snellen.scoring.finished_jobs import ExportedJob

_ANSWER_CHARS = 160


def compare(
    before: Annotated[str, typer.Argument(help="The reference: a job's id, a label or an exported file.")],
    after: Annotated[str, typer.Argument(help="The job under test, named in the same ways.")],
    tolerance: options.Tolerance = 0.0,
    metric: options.GateMetric = "",
    vary: Annotated[list[str] | None, typer.Option(metavar="SETTING", help=options.VARY_HELP)] = None,
    max_ratio: Annotated[list[str] | None, typer.Option(metavar="USE=X", help=options.MAX_RATIO_HELP)] = None,
    by: options.By = None,
    items: Annotated[
        int | None, options.count("In place of the gate, show N answers, the largest drop first.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Run the release gate on two finished jobs: has AFTER fallen behind BEFORE?

    \b
    Examples:
      snellen compare production job-3f9a1c0b7d2e --tolerance 0.02
      snellen compare production.jsonl.gz job-3f9a1c0b7d2e --items 20
    """
    if items and (tolerance or metric or max_ratio or by):
        raise InvalidArgument(
            "--items shows no gate, so it takes no --tolerance, --metric, --max-ratio or --by."
        )
    client = None if is_file(before) and is_file(after) else connect()  # two files need no server
    if items:
        output.show(_changes(client, before, after, items), json, _change_sections)
        return
    request = CompareJobsRequest(tolerance=tolerance or 0, metric=metric, by=by, vary=vary)
    request.max_ratios.update(options.ratios(max_ratio))
    try:
        gate = _gate(client, before, after, request)
    except FailedPrecondition as error:
        if error.reason != "JUDGED_DIFFERENTLY":
            raise
        if client is None or is_file(after):
            command = f"snellen eval BENCHMARK --judge ... {_gate_flags(before, after, request)}"
            raise FailedPrecondition(
                f"{error} That needs the benchmark and the judge:\n  {command}"
            ) from None
        if by or max_ratio:
            raise FailedPrecondition(
                f"{error} For --by or --max-ratio, do so with `snellen rejudge`, and compare its job."
            ) from None
        output.say(str(error))
        gate = _gate_after_judging_again(client, before, after, request)
    output.show(gate, json, gate_sections)
    raise typer.Exit(progress.gate_exit(gate))


def _gate_flags(before: str, after: str, request: CompareJobsRequest) -> str:
    """Return the flags with which `snellen eval` runs the same gate."""
    flags = ["--answers", after, "--against", before, "--tolerance", f"{request.tolerance:g}"]
    if request.metric:
        flags += ["--metric", request.metric]
    for setting in request.vary:
        flags += ["--vary", setting]
    for use, ratio in sorted(request.max_ratios.items()):
        flags += ["--max-ratio", f"{use}={ratio:g}"]
    return shlex.join(flags)


def _job_or_file(text: str) -> str | Path:
    return Path(text) if is_file(text) else text


def _exported(text: str) -> "ExportedJob":
    from snellen.scoring.finished_jobs import ExportedJob

    return ExportedJob(read_job_file(Path(text)))


def _gate(client: Client | None, before: str, after: str, request: CompareJobsRequest) -> Gate:
    if client is None:
        from snellen.scoring import comparisons

        return asyncio.run(comparisons.compare(_exported(after), _exported(before), request))
    return client.compare_jobs(
        _job_or_file(after),
        against=_job_or_file(before),
        tolerance=request.tolerance,
        metric=request.metric,
        by=request.by,
        vary=request.vary,
        max_ratios=request.max_ratios,
    )


def _gate_after_judging_again(client: Client, before: str, after: str, request: CompareJobsRequest) -> Gate:
    report = client.get_report(after)
    metric = metrics_of(report)[request.metric or report.headline]
    gate = GateSpec(tolerance=request.tolerance, metric=request.metric, vary=request.vary)
    gate.against.CopyFrom(find_job(client, before).answers)
    rejudging = Rejudging(job=after, gate=gate, no_baseline=not section_of(report, metric.method).baseline)
    return progress.follow(client, client.rejudge_job(rejudging)).gate


def _changes(client: Client | None, before: str, after: str, count: int) -> CompareItemsResponse:
    if client is None:
        from snellen.scoring import item_changes

        job = _exported(after)
        against = _exported(before)
        changes = asyncio.run(item_changes.find_changes(job, against))
        return asyncio.run(item_changes.page_of(changes, job, against, CompareItemsRequest(page_size=count)))
    return client.compare_items(_job_or_file(after), against=_job_or_file(before), limit=count)


def _change_sections(response: CompareItemsResponse) -> list[Section]:
    lines = [
        f"Of {response.total_size:,} answers, {response.worse:,} got worse, {response.better:,} got better, "
        f"{response.same:,} scored the same, and {response.unscored:,} lack a score in one of the jobs."
    ]
    if response.unmatched:
        lines.append(f"Answers that only one job has, or that are to other inputs: {response.unmatched:,}.")
    if response.judged_differently:
        lines.append("The jobs were judged differently, so a change may be the judge's and not the model's.")
    if response.varied:
        lines.append(f"This compares two settings: {'; '.join(response.varied)}.")
    rows = []
    for change in response.changes:
        answer = change.after.answer
        name = f"{answer.item_id} #{answer.sample}" if answer.sample else answer.item_id
        before = f"{change.before_score:.0%}" if change.HasField("before_score") else "-"
        after = f"{change.after_score:.0%}" if change.HasField("after_score") else "-"
        rows.append([name, before, after, _shortened(change.before.answer.text), _shortened(answer.text)])
    columns = {"Item": False, "Before": True, "After": True, "Earlier answer": False, "Answer": False}
    return [Section("", lines, columns, rows)]


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _ANSWER_CHARS else line[: _ANSWER_CHARS - 3] + "..."
