"""`snellen leaderboard` and `snellen demo`, which ends in one."""

from typing import TYPE_CHECKING, Annotated

import typer

from snellen.cli import output
from snellen.cli.connect import SAMPLE, SAMPLE_FILE, connect, import_source
from snellen.cli.options import BenchmarkArgument, Json

if TYPE_CHECKING:
    from snellen.formats.reports.sections import Section
    from snellen.v1.leaderboard_pb2 import Leaderboard, LeaderboardTable

_DEMO_MODELS = ("HuggingFaceTB/SmolVLM-256M-Instruct", "HuggingFaceTB/SmolVLM-500M-Instruct")
_DEMO_TOKENS = 48  # two cores write about seven a second


def _section(benchmark: str, table: "LeaderboardTable") -> "Section":
    from snellen.formats.reports.sections import Section, estimate

    protocol = table.protocol
    facts = [f"{protocol.item_count:,} items", f"judged by {protocol.judge}", f"protocol {protocol.id}"]
    facts += [f"{protocol.repeats} repeats"] * (protocol.repeats > 1) + ["its own prompt"] * bool(
        protocol.prompt
    )
    lines = [", ".join(facts + ["model-labelled rubrics"] * table.model_labelled) + "."]
    if any(row.HasField("elo") for row in table.rows):
        lines.append(
            f"Elo compares gated scores item by item, with {table.anchor_job or 'the mean'} at 1000."
        )
    lines += [f"{row.model}: {row.note}" for row in table.rows if row.note]
    cells = [
        {
            "#": str(row.rank or ""),
            "Model": f"{row.model} {row.model_version}".strip(),
            "Tenant": row.tenant + " (not public)" * (not row.published)
            if any(each.published for each in table.rows)
            else "",
            "Gated score": estimate(row, "gated_score"),
            "Elo": estimate(row, "elo", ".0f"),
            "Elo rank": f"{row.elo_rank} ({row.elo_rank_low}-{row.elo_rank_high})" if row.elo_rank else "",
            "Pairwise": f"{row.pairwise.score.value:.1%} vs {row.pairwise.baseline}"
            if row.pairwise.scored
            else "",
            "Job": row.job,
        }
        for row in table.rows
    ]
    names = [name for name in cells[0] if any(row[name] not in ("", "-") for row in cells)]
    # A narrow terminal has room for the numbers or for these, and --json has both.
    names = [name for name in names if output.console().width >= 120 or name not in ("Job", "Elo rank")]
    columns = {name: name not in ("Model", "Tenant", "Pairwise", "Job") for name in names}
    return Section(
        f"{benchmark}@{protocol.revision[:12]}", lines, columns, [[row[n] for n in names] for row in cells]
    )


def _show(board: "Leaderboard", json: bool) -> None:
    from snellen.cli.tables import print_sections
    from snellen.formats.reports.sections import Section

    sections = [_section(board.benchmark, table) for table in board.tables]
    nothing = Section("", [f"No complete job has run on {board.benchmark}."])
    output.show(board, json, lambda: print_sections(sections or [nothing]))


def leaderboard(
    benchmark: BenchmarkArgument,
    public: Annotated[
        bool, typer.Option("--public", help="Only published jobs, without your others.")
    ] = False,
    json: Json = False,
) -> None:
    """Rank a benchmark's jobs by gated score and by Elo: a row per model version, a table per protocol.

    Example: snellen leaderboard sample
    """
    with connect() as client:
        _show(client.get_leaderboard(benchmark, only_published=public), json)


def demo(
    every_image: Annotated[bool, typer.Option("--all", help="Use every image, not one per domain.")] = False,
    json: Json = False,
) -> None:
    """Evaluate two small real models on the CPU, with no key. The first run downloads about 3 GB.

    Example: snellen demo
    """
    from snellen import __version__
    from snellen.cli.exits import Exit
    from snellen.cli.progress import follow
    from snellen.client import JobSpec, Model, Sampling
    from snellen.v1.leaderboard_pb2 import Leaderboard

    with connect() as client:
        benchmark = import_source(client, str(SAMPLE_FILE), SAMPLE)
        revision = f"{SAMPLE}@{benchmark.revision.id}"
        firsts = {item.domain: item.id for item in reversed(list(client.list_items(revision)))}
        reports = []
        for name in _DEMO_MODELS:
            output.say(f"{name} describes the images, and the local judge checks the rubrics.", "bold")
            spec = JobSpec(
                benchmark=revision,
                item_ids=[] if every_image else sorted(firsts.values()),
                model=Model(local=name, sampling=Sampling(max_tokens=_DEMO_TOKENS)),
                judge=Model(local="default"),
                no_baseline=True,
            )
            # So that a second run resumes or shows the first.
            request_id = f"demo {__version__} {revision} {name} {'all' if every_image else 'one per domain'}"
            reports.append(follow(client, client.start_job(spec, request_id=request_id)))
        for report in reports:
            if not report.complete:
                output.say(f"{report.job} is incomplete. See why: snellen report {report.job}", "yellow")
                raise typer.Exit(Exit.INCONCLUSIVE)
        tables = [
            t for t in client.get_leaderboard(revision).tables if t.protocol.id == reports[0].protocol.id
        ]
    output.say("")
    _show(Leaderboard(benchmark=SAMPLE, tables=tables), json)
    output.say(f"\nTo see each image, answer and verdict: snellen report {reports[-1].job} -o report.html")
