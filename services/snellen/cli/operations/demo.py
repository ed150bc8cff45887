"""`snellen demo`."""

from typing import Annotated, NamedTuple

import typer

from snellen.backends import entailment
from snellen.cli.common import output
from snellen.cli.common.connect import SAMPLE, SAMPLE_FILE, connect, import_source
from snellen.cli.common.exits import Exit
from snellen.cli.common.output import Format
from snellen.cli.flags.options import Json
from snellen.cli.jobs.progress import follow
from snellen.cli.jobs.report import pictures_in, show_job
from snellen.cli.operations.serve import stay_up
from snellen.client import ArenaSettings, Client, GateSpec, JobSpec, Model, Report, Sampling
from snellen.core.messages import digest, to_dict
from snellen.platform.settings import load_settings
from snellen.reports.sections import gate_sections
from snellen.v1.leaderboard_pb2 import Leaderboard

_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_ARENA_MODELS = (_MODEL, "HuggingFaceTB/SmolVLM-500M-Instruct")
_PROMPT = "Describe this image in one sentence."
_MAX_TOKENS = 96


class _Checkpoint(NamedTuple):
    tile_side: int  # the size at which the model sees an image
    introduction: str


_CHECKPOINTS = {
    "good": _Checkpoint(512, f"1. {_MODEL} describes the images, and the local judge checks the rubrics."),
    "broken": _Checkpoint(64, "2. The same again with a bug, which shrinks each image to 64 pixels."),
}


def demo(
    every_image: Annotated[
        bool, typer.Option("--all", help="Use the whole sample benchmark, which is harder and slower.")
    ] = False,
    arena: Annotated[bool, typer.Option("--arena", help="Have two models battle in your browser.")] = False,
    json: Json = False,
) -> None:
    """Watch the gate catch a broken checkpoint of a small real model, on the CPU and with no key.

    The first run downloads 1.2 GB of models.

    Example: snellen demo
    """
    if arena:
        _arena()
        return

    home = load_settings().home
    pages = {version: home / f"demo-{version}.html" for version in _CHECKPOINTS}
    protocols = set()  # the checkpoints differ in a setting, so each has a table of its own
    client = connect()
    if every_image:
        benchmark = import_source(client, str(SAMPLE_FILE), SAMPLE)
    else:
        benchmark = client.import_benchmark(str(SAMPLE_FILE.with_name("demo.jsonl")), name="sample-demo")
    revision = f"{benchmark.name}@{benchmark.revision.id}"
    for version, checkpoint in _CHECKPOINTS.items():
        output.say(checkpoint.introduction, "bold")
        report = _run(client, _spec(revision, version, checkpoint))
        home.mkdir(parents=True, exist_ok=True)
        results = client.list_item_results(report.job)
        show_job(report, Format.html, pages[version], results, pictures_in(client, report))
        protocols.add(report.protocol.id)
    board = client.get_leaderboard(revision)
    tables = [table for table in board.tables if table.protocol.id in protocols]
    paths = "\n".join(map(str, pages.values()))
    output.say("The reports, with each image, answer and verdict:", "bold")
    if json:
        output.say(paths)
    output.show_line(Leaderboard(benchmark=benchmark.name, tables=tables), json, paths)


def _spec(revision: str, version: str, checkpoint: _Checkpoint) -> JobSpec:
    sampling = Sampling(max_tokens=_MAX_TOKENS)
    sampling.extra_body["tile_side"] = checkpoint.tile_side
    return JobSpec(
        benchmark=revision,
        model=Model(local=_MODEL, sampling=sampling),
        model_version=version,
        prompt=_PROMPT,
        judge=Model(local="default"),
        no_baseline=True,
        # Eight items can only decide a metric that goes from nearly all to nearly nothing.
        gate=GateSpec(metric="gate_pass_rate", min_score=0.5),
    )


def _run(client: Client, spec: JobSpec) -> Report:
    """Run the job, and print a few of its answers and the gate's verdict."""
    # So that a second run resumes or shows the first.
    request_id = f"demo {digest([to_dict(spec), entailment.VERSIONS])}"
    report = follow(client, client.start_job(spec, request_id=request_id))
    if not report.complete:
        output.say(f"{report.job} is incomplete. See why: snellen report {report.job}", "yellow")
        raise typer.Exit(Exit.INCONCLUSIVE)
    for result in list(client.list_item_results(report.job))[:3]:
        output.say(f"  {result.answer.item_id}: {' '.join(result.answer.text.split())}")
    verdict = gate_sections(report.gate)[0]
    output.say(f"{verdict.title}. {report.gate.reason}\n")
    return report


def _arena() -> None:
    settings = load_settings()
    settings.home /= "demo-arena"  # apart from any arena of the user's own

    def prepare() -> None:
        with Client(home=settings.home) as client:
            for name in _ARENA_MODELS:
                output.say(f"Loading {name}")
                client.probe_endpoint(Model(local=name, sampling=Sampling(max_tokens=4)))
                client.arena.add(Model(local=name))
            client.arena.update(ArenaSettings(max_tokens=_MAX_TOKENS))
        output.say("Open the link below, and drop in an image.", "bold")

    stay_up(settings, prepare, first_page="/arena")
