"""`snellen benchmark`: importing, listing, setting up, checking, comparing and deleting benchmarks."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from snellen.cli.benchmarks.benchmark_check import check_sections
from snellen.cli.common import output
from snellen.cli.common.connect import SAMPLE, connect, import_source, stored_benchmark
from snellen.cli.flags import options
from snellen.cli.flags.file_options import FileOptions
from snellen.cli.flags.option_sets import with_options
from snellen.cli.flags.options import BenchmarkArgument, Json
from snellen.formats.notes import counted_kinds
from snellen.formats.ratings.leaderboards import read_leaderboard
from snellen.reports.builds import shortened
from snellen.reports.layout import Section
from snellen.v1 import rubrics_pb2 as pb
from snellen.v1.builds_pb2 import DiffRevisionsResponse, RubricEdit

Visibility = Literal["private", "published", "hidden"]


def _sections(benchmark: pb.Benchmark) -> list[Section]:
    revision = benchmark.revision
    rubrics = f"{revision.rubric_count:,}"
    if revision.model_labelled:
        rubrics += ", model-labelled"
    budget = benchmark.submission_budget
    submissions = f"{budget:,} for each vendor in any 30 days" if budget else "no limit"
    facts = {
        "Revision": revision.id,
        "Other revisions": ", ".join(each[:12] for each in benchmark.revisions if each != revision.id),
        "Items": f"{revision.item_count:,}",
        "Rubrics": rubrics,
        "Known answers": counted_kinds(revision.answer_kinds),
        "Reference answers": ", ".join(
            f"{name} ({n:,})" for name, n in sorted(revision.reference_answers.items())
        ),
        "Default judge": benchmark.default_judge,
        "Default baseline": benchmark.default_baseline,
        "Visibility": pb.Visibility.Name(benchmark.visibility).removeprefix("VISIBILITY_").lower(),
        "Submissions": submissions if benchmark.visibility == pb.VISIBILITY_HIDDEN else "",
        "Baseline job": benchmark.baseline_job,
    }
    lines = [f"{name}: {value}" for name, value in facts.items() if value]
    domains = [[name, f"{count:,}"] for name, count in sorted(revision.domains.items())]
    return [Section(benchmark.name, lines, {"Domain": False, "Items": True}, domains)]


@with_options(FileOptions)
def import_benchmark(
    source: Annotated[str, typer.Argument(help="JSONL, JSON, CSV, TSV, xlsx or Parquet, or hf:OWNER/NAME.")],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="[default: the file's]")] = "",
    *,
    reading: FileOptions,
    json: Json = False,
) -> None:
    """Import a benchmark, all or nothing. Changed content under the same name is a new revision.

    Example: snellen benchmark import invoices.xlsx --name invoices
    """
    read_options = reading.to_read_options()
    output.show(import_source(connect(), source, name, read_options), json, _sections)


def list_benchmarks(json: Json = False) -> None:
    """List the stored benchmarks.

    Example: snellen benchmark list --json
    """
    found = list(connect().list_benchmarks())
    lines = [] if found else [f"There are none yet. Import one, or try: snellen benchmark show {SAMPLE}"]
    columns = {"Benchmark": False, "Revision": False, "Items": True, "Rubrics": True, "": False}
    section = Section("", lines, columns=columns, rows=[_row(benchmark) for benchmark in found])
    output.show(pb.ListBenchmarksResponse(benchmarks=found), json, lambda _: [section])


def _row(benchmark: pb.Benchmark) -> list[str]:
    revision = benchmark.revision
    label = "model-labelled" if revision.model_labelled else ""
    return [benchmark.name, revision.id[:12], f"{revision.item_count:,}", f"{revision.rubric_count:,}", label]


def show(benchmark: BenchmarkArgument, json: Json = False) -> None:
    """Show a benchmark's revisions, size and domains.

    Example: snellen benchmark show sample
    """
    output.show(stored_benchmark(connect(), benchmark), json, _sections)


def set_defaults(
    benchmark: BenchmarkArgument,
    judge: Annotated[
        str | None, typer.Option(metavar="NAME|local", help="The judge of jobs that name none. '' clears it.")
    ] = None,
    baseline_job: Annotated[
        str | None,
        typer.Option(metavar="JOB", help="The job at 1000 in standings and leaderboards. '' clears it."),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="KIND:NAME",
            help="The baseline of jobs that name none: endpoint:NAME, job:JOB or reference:MODEL. "
            "'' clears it.",
        ),
    ] = None,
    visibility: Annotated[
        Visibility | None,
        typer.Option(help="Who else can use it. Vendors get only totals from a hidden one."),
    ] = None,
    submission_budget: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            max=2**31 - 1,
            help="The jobs that each vendor may submit to a hidden one in any 30 days. 0 means no limit.",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Set a benchmark's default judge, its baselines and its visibility.

    Example: snellen benchmark set invoices --judge oss --baseline job:production --visibility hidden
    """
    shown_to = pb.Visibility.Value(f"VISIBILITY_{(visibility or 'unspecified').upper()}")
    found = connect().update_benchmark(
        benchmark,
        default_judge=judge,
        baseline_job=baseline_job,
        default_baseline=baseline,
        visibility=shown_to,
        submission_budget=submission_budget,
    )
    output.show(found, json, _sections)


def delete(
    benchmark: Annotated[str, typer.Argument(metavar="NAME", help="The benchmark.")], yes: options.Yes = False
) -> None:
    """Delete a benchmark for good, with all its revisions and its images. Its jobs must be deleted first.

    Example: snellen benchmark delete invoices --yes
    """
    options.confirm_deletion(f"the benchmark {benchmark}", yes)
    connect().delete_benchmark(benchmark)
    print(f"Deleted {benchmark}")


def check(
    benchmark: BenchmarkArgument,
    human_ratings: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A leaderboard from people's votes, to correlate with."),
    ] = None,
    column: Annotated[str, typer.Option(metavar="NAME", help="That file's column of ratings.")] = "",
    protocol: Annotated[str, typer.Option(metavar="ID", help="[default: the one with the most models]")] = "",
    json: Json = False,
) -> None:
    """Check a benchmark against its stored jobs, and find rubrics that every model meets or fails.

    Example: snellen benchmark check invoices --human-ratings arena.csv
    """
    ratings = read_leaderboard(human_ratings, column).by_model if human_ratings else None
    found = connect().check_benchmark(benchmark, protocol_id=protocol, human_ratings=ratings)
    output.show(found, json, check_sections)


def diff(
    benchmark: BenchmarkArgument,
    after: Annotated[
        str, typer.Argument(metavar="AFTER", help="The later one. Without it, BENCHMARK is the later one.")
    ] = "",
    json: Json = False,
) -> None:
    """Compare two revisions, or one with the revision before it.

    Example: snellen benchmark diff invoices@3f9a1c0b invoices
    """
    found = connect().builds.diff(after or benchmark, before=benchmark if after else "")
    if json:
        output.write_json(found)
    else:
        _print_diff(found)


def _print_diff(found: DiffRevisionsResponse) -> None:
    for change in found.changes:
        output.print_line(f"{change.item_id}: {change.change} {', '.join(change.fields)}".rstrip(), "bold")
        for edit in change.rubrics:
            _print_edit(edit)
    span = f"From {shortened(found.before)} to {shortened(found.after)}:"
    if not found.changes:
        output.print_line(f"{span} no change.")
        return
    output.print_line(span)
    items = Counter(change.change for change in found.changes)
    rubrics = Counter(_kind_of(edit) for change in found.changes for edit in change.rubrics)
    for what, counts in (("Items", items), ("Rubrics", rubrics)):
        listed = ", ".join(f"{counts[kind]:,} {kind}" for kind in ("added", "removed", "changed"))
        output.print_line(f"{what}: {listed}.")


def _print_edit(edit: RubricEdit) -> None:
    before = edit.before
    after = edit.after
    if before.text == after.text:
        fields = before.DESCRIPTOR.fields_by_name
        names = [name for name in fields if getattr(before, name) != getattr(after, name)]
        output.print_line(f"  ~ {after.id}: another {' and '.join(names)}")
        return
    if before.id:
        output.print_line(f"  - {before.id}: {before.text}", "red")
    if after.id:
        output.print_line(f"  + {after.id}: {after.text}", "green")


def _kind_of(edit: RubricEdit) -> str:
    if not edit.before.id:
        return "added"
    return "changed" if edit.after.id else "removed"
