"""`snellen run` and `snellen init`: a whole release decision from one file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import connect, is_file
from snellen.cli.flags import options
from snellen.cli.flags.job_options import JobOptions
from snellen.cli.flags.model_flags import ModelFlags, with_model_flags
from snellen.cli.flags.option_sets import with_options
from snellen.cli.suites.following import Ending, finish
from snellen.cli.suites.suite_file import SuiteFile, in_keys, read_suite_file
from snellen.client import Client, SuiteSpec
from snellen.core.errors import InvalidArgument, SnellenError

_DEFAULT_FILE = Path("snellen.toml")
_TEMPLATE = Path(__file__).with_name("suite_template.toml")
FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="The suite file.")]


@with_options(Ending, without=["save_references"])
@with_options(JobOptions, only=("model_version", "sample", "seed", "stop_early", "max_cost"))
@with_model_flags()
def run(
    file: FileArgument = _DEFAULT_FILE,
    *,
    model: ModelFlags,
    judge: ModelFlags,
    given: JobOptions,
    save_references: Annotated[
        bool, typer.Option("--save-references", help="Gate nothing, and write each benchmark's `against`.")
    ] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this benchmark. May be repeated.")
    ] = None,
    request_id: options.RequestId = "",
    dry_run: options.DryRun = False,
    ending: Ending,
) -> None:
    """Run every benchmark of a suite file, for one verdict. Options go before the file's keys.

    \b
    Examples:
      snellen run snellen.toml --save-references
      snellen run snellen.toml --model candidate -o summary.md -o report.html -o junit.xml
    """
    ending = replace(ending, save_references=file if save_references else None)
    if given.sample and (save_references or given.stop_early):
        raise InvalidArgument("--sample cannot go with --save-references or --stop-early.")
    if not file.exists():
        raise InvalidArgument(f"There is no file {file}. `snellen init` writes one to start from.")
    read = read_suite_file(file, overrides=[model, judge])
    output.warn(read.warnings)
    if only:
        read.keep_only(only)
    read.override(given)
    if save_references:
        ending.references = read.references()
        read.take_out_gates()
    _check(read)

    client = connect(detached=ending.detach)
    spec = _spec_of(client, read)
    if not dry_run:
        with _in_words_of(read):
            started = client.suites.start(spec, request_id=request_id)
        finish(client, started, ending)
    with _in_words_of(read):
        estimate = client.suites.estimate(spec)
    from snellen.reports.estimates import suite_sections

    output.show(estimate, ending.json, suite_sections)
    for each in estimate.benchmarks:
        output.warn(f"{each.name}: {warning}" for warning in each.estimate.warnings)


def init(file: FileArgument = _DEFAULT_FILE) -> None:
    """Write a suite file to start from, with comments that explain it.

    Example: snellen init
    """
    try:
        with file.open("xb") as out:
            out.write(_TEMPLATE.read_bytes())
    except FileExistsError:
        raise InvalidArgument(f"{file} exists already. Choose another name.") from None
    output.say(f"Wrote {file}. Fill it in, then: snellen run {file} --save-references")


def _check(read: SuiteFile) -> None:
    """Raise on the first mistake that shows without a server."""
    for name, each in read.benchmarks.items():
        with _in_words_of(read, name):
            each.check()
        against = each.given.against
        if against and is_file(against) and not Path(against).exists():
            raise InvalidArgument(
                f"{read.place_of(name)}: there is no reference {against} yet. With the production model, "
                f"run: snellen run {read.path} --save-references"
            )


def _spec_of(client: Client, read: SuiteFile) -> SuiteSpec:
    spec = SuiteSpec(max_cost=read.max_cost, overall_tolerance=read.overall_tolerance)
    for name, each in read.benchmarks.items():
        output.say(f"[{name}]", "dim")  # over whatever is said of its files
        with _in_words_of(read, name):
            job = each.to_spec(client)
        reference = Path(each.given.against or "").name
        spec.benchmarks.add(name=name, spec=job, weight=read.weights.get(name), reference=reference)
    return spec


@contextmanager
def _in_words_of(read: SuiteFile, benchmark: str = "") -> Iterator[None]:
    """Make an error name the suite file's keys, and the benchmark's table."""
    try:
        yield
    except SnellenError as error:
        place = f"{read.place_of(benchmark)}: " if benchmark else ""
        raise type(error)(place + in_keys(str(error)), error.reason) from None
