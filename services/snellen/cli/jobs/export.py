"""`snellen export`: benchmarks, answers and judgements in the papers' layouts, and reports to MLflow."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from snellen.cli.common.connect import connect, is_suite_id, stored_benchmark
from snellen.cli.common.output import say
from snellen.cli.flags.options import BenchmarkArgument, JobArgument
from snellen.core.errors import InvalidArgument
from snellen.formats.answers.exports import write_answers, write_judgements

File = Annotated[Path, typer.Argument(help="Where to write it.")]
BenchmarkLayout = Literal["native", "perceptionrubrics", "wildvision", "vlmevalkit"]
AnswerLayout = Literal["perceptionrubrics", "wildvision"]
_SUFFIXES = {
    "native": ".jsonl",
    "perceptionrubrics": ".parquet",
    "wildvision": ".parquet",
    "vlmevalkit": ".tsv",
}


def benchmark(
    benchmark: BenchmarkArgument,
    file: File,
    layout: Annotated[BenchmarkLayout | None, typer.Option(help="[default: by the file's name]")] = None,
) -> None:
    """Write a benchmark: native JSONL with a folder of images, either paper's Parquet, or VLMEvalKit's TSV.

    Example: snellen export benchmark sample sample.parquet --layout perceptionrubrics
    """
    from snellen.formats.benchmarks.benchmark_exports import write_benchmark

    fitting = [name for name in ([layout] if layout else _SUFFIXES) if _SUFFIXES[name] == file.suffix.lower()]
    if not fitting:
        raise InvalidArgument(
            f"The file's name must end in {_SUFFIXES[layout] if layout else '.jsonl, .parquet or .tsv'}."
        )
    client = connect()
    found = stored_benchmark(client, benchmark)
    revision = found.revision.id
    items = list(client.list_items(f"{found.name}@{revision}"))
    lost = write_benchmark(
        file, fitting[0], items, lambda sha: client.get_image(revision, sha, original=True).original
    )
    say(f"Wrote {len(items):,} items to {file}")
    if found.revision.HasField("recipe"):
        say(f"A file holds no recipe. Import it with --recipe {found.revision.recipe.name}.", "yellow")
    if lost:
        say(
            f"The {fitting[0]} layout has no place for its {', '.join(lost)}. The native layout has.",
            "yellow",
        )


def answers(job: JobArgument, file: File, layout: AnswerLayout = "perceptionrubrics") -> None:
    """Write a job's answers as JSONL.

    Example: snellen export answers production answers.jsonl --layout wildvision
    """
    client = connect()
    report = client.get_report(job)
    write_answers(file, layout, report, client.list_item_results(report.job))
    say(f"Wrote {report.answers.total:,} answers to {file}")
    if report.spec.circular:
        say("It holds only the first rotation, and so may score higher. `snellen job export` keeps them all.")


def judgements(job: JobArgument, file: File) -> None:
    """Write a job's pairwise judgements as WildVision's JSONL, which `snellen rate` reads.

    Example: snellen export judgements production judgements.jsonl
    """
    client = connect()
    report = client.get_report(job)
    write_judgements(file, report, client.list_item_results(report.job))
    say(f"Wrote {report.answers.total:,} judgements to {file}")


def mlflow(
    job: Annotated[str, typer.Argument(metavar="JOB", help="A job's id or label, or a suite's id.")],
    experiment: Annotated[str, typer.Option(metavar="NAME", help="It is made if need be.")] = "snellen",
) -> None:
    """Log scores, intervals, settings and the report to MLFLOW_TRACKING_URI, and print the run's id.

    Example: snellen export mlflow production --experiment captions
    """
    client = connect()
    calls = client.suites if is_suite_id(job) else client
    print(calls.log_to_mlflow(job, experiment))
