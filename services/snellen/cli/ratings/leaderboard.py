"""`snellen leaderboard`, `history` and `card`, of stored benchmarks or of exported jobs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import connect, is_file
from snellen.cli.common.output import Format, format_for
from snellen.cli.flags.options import Json, OutputFile
from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.formats.job_file import read_job_file
from snellen.reports import card as cards
from snellen.reports.history import section_of
from snellen.reports.layout import Section
from snellen.reports.leaderboards import table_section
from snellen.v1.history_pb2 import GetModelCardRequest, ModelCard
from snellen.v1.leaderboard_pb2 import Leaderboard

if TYPE_CHECKING:
    from snellen.scoring.ranked_jobs import RankedJob

Sources = Annotated[
    list[str],
    typer.Argument(metavar="BENCHMARK|FILE...", help="A benchmark, or jobs that were exported from one."),
]


def leaderboard(
    sources: Sources,
    public: Annotated[
        bool, typer.Option("--public", help="Only published jobs, without your others.")
    ] = False,
    json: Json = False,
) -> None:
    """Rank a benchmark's jobs by score and by Elo: a row per model version, a table per protocol.

    Example: snellen leaderboard sample
    """
    if _is_benchmark(sources):
        board = connect().get_leaderboard(sources[0], only_published=public)
    elif public:
        raise InvalidArgument("--public needs a benchmark, since a file does not say what is published.")
    else:
        from snellen.scoring.rankings import tables_of

        benchmark, jobs = _read_one_benchmark(sources)
        board = Leaderboard(benchmark=benchmark, tables=tables_of(jobs))
    narrow = output.console().width < 120
    sections = [table_section(board.benchmark, table, narrow=narrow) for table in board.tables]
    nothing = Section("", [f"No complete job has run on {board.benchmark}."])
    output.show(board, json, lambda _: sections or [nothing])


def history(
    sources: Sources,
    model: Annotated[str, typer.Option(metavar="NAME", help="Only this model.")] = "",
    json: Json = False,
) -> None:
    """Plot each model's score by checkpoint (eval's --model-version), and mark where it truly changed.

    \b
    Examples:
      snellen history captions
      snellen history references/*.jsonl.gz
    """
    if _is_benchmark(sources):
        found = connect().get_history(sources[0], model=model)
    else:
        from snellen.scoring.history import history_of

        benchmark, jobs = _read_one_benchmark(sources)
        found = history_of(benchmark, (each for each in jobs if model in ("", each.job.spec.model.name)))
    sections = [section_of(series, with_plot=True) for series in found.series]
    whose = f" of {model}" if model else ""
    nothing = Section("", [f"No complete job{whose} has run on {found.benchmark}."])
    output.show(found, json, lambda _: sections or [nothing])


def card(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[BENCHMARK|FILE]...", help="Benchmarks, or exported jobs.  [default: all]"),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[@VERSION]", help="A column. Repeat it; the others are compared with the first."
        ),
    ] = None,
    form: Annotated[
        Format | None,
        typer.Option("--format", metavar="md|csv|html|json", help="[default: by the file's name, else text]"),
    ] = None,
    file: OutputFile = None,
    json: Json = False,
) -> None:
    """Make a model card: benchmarks by checkpoints, with intervals and the real differences marked.

    \b
    Examples:
      snellen card
      snellen card mmmu chartqa --model ours@v1 --model ours@v2 -o card.md
    """
    form = form or format_for(file, json)
    if form == Format.junit:
        raise InvalidArgument("A card can be written as md, csv, html or json.")
    found = _card_of(sources or [], model or [])
    if form == Format.json:
        output.write_json(found, file)
    elif form == Format.text and not file:
        output.print_sections(cards.card_sections(found))
    else:
        render = {Format.csv: cards.to_csv, Format.html: cards.to_html}.get(form, cards.to_markdown)
        output.write([render(found)], file)


def _card_of(sources: list[str], checkpoints: list[str]) -> ModelCard:
    names = [source for source in sources if not is_file(source)]
    if names == sources:
        return connect().get_model_card(names, checkpoints=checkpoints)
    if names:
        raise InvalidArgument(f"{names[0]} is no file. Name only benchmarks, or only exported jobs.")
    from snellen.scoring.card import Cells, card_of

    cells = Cells(GetModelCardRequest(checkpoints=checkpoints), tenant="")
    return card_of([each for each in _read_jobs(sources)[1] if cells(each.job)], cells)


def _is_benchmark(sources: list[str]) -> bool:
    names = [source for source in sources if not is_file(source)]
    if names and len(sources) > 1:
        raise InvalidArgument(f"{names[0]} is no file. Name one benchmark, or only exported jobs.")
    return bool(names)


def _read_one_benchmark(files: list[str]) -> "tuple[str, list[RankedJob]]":
    benchmarks, jobs = _read_jobs(files)
    if len(benchmarks) > 1:
        raise InvalidArgument(f"The files are jobs on different benchmarks: {', '.join(sorted(benchmarks))}.")
    return benchmarks.pop(), jobs


def _read_jobs(files: list[str]) -> "tuple[set[str], list[RankedJob]]":
    """Return the names of the files' benchmarks, and their complete jobs, the newest first."""
    from snellen.scoring.ranked_jobs import exported

    jobs = {}
    benchmarks = set()
    for file in files:
        job = read_job_file(Path(file))
        benchmarks.add(job.report.benchmark)
        try:
            jobs[job.report.job] = exported(job.report, job.results)
        except FailedPrecondition as error:
            output.say(f"{file} is left out: {error}", "yellow")
    newest_first = sorted(jobs.values(), key=lambda each: each.job.create_time.ToNanoseconds(), reverse=True)
    return benchmarks, newest_first
