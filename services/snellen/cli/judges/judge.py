"""`snellen judge`: measures a judge against people's labels, and corrects a score by them."""

import random
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import connect, find_benchmark
from snellen.cli.common.exits import Exit
from snellen.cli.flags import options
from snellen.cli.flags.model_flags import ModelFlags, judge_prompts, with_model_flags
from snellen.cli.jobs.progress import gate_exit
from snellen.client import Client
from snellen.core.errors import InvalidArgument
from snellen.core.wording import how_many
from snellen.formats.sheets.labels import rows_to_label, write_labels
from snellen.reports.calibration import calibration_sections
from snellen.reports.judge_check import check_sections

Seed = Annotated[int, typer.Option(metavar="N", help="The same seed draws the same sample.")]
_MIN_COVERAGE = 0.98
_DEFAULT_VERDICTS = 100


@with_model_flags()
def check(
    labels: Annotated[Path, typer.Argument(help="Rubric labels (answer, rubric, met) or pairwise votes.")],
    *,
    judge: ModelFlags,
    judge_prompt: options.JudgePrompt = None,
    orders: options.Orders = None,
    benchmark: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="For votes that name items, and for its default judge.")
    ] = "",
    sample: Annotated[int | None, options.count("Use N labels, at random.")] = None,
    balanced: Annotated[bool, typer.Option("--balanced", help="Use as many met labels as not met.")] = False,
    unanimous: Annotated[
        bool, typer.Option("--unanimous", help="Use only labels that all people agree on.")
    ] = False,
    seed: Seed = 0,
    fresh_verdicts: options.Fresh = False,
    json: options.Json = False,
) -> None:
    """Measure a judge against people's labels: accuracy, kappa and the confusion table.

    Example: snellen judge check labels.csv --judge local
    """
    model = judge.to_model()
    prompts = judge_prompts(judge_prompt)
    client = connect()
    name = find_benchmark(client, benchmark) if benchmark else ""
    with output.console(stderr=True).status("Judging") as status:
        found = client.check_judge(
            labels,
            judge=model,
            benchmark=name,
            judge_prompts=prompts,
            fresh_verdicts=fresh_verdicts,
            orders=orders or 2,
            sample=sample or 0,
            balanced=balanced,
            unanimous=unanimous,
            seed=seed,
            on_progress=lambda done, total: status.update(f"Judging: {done:,} of {total:,} calls"),
        )
    if found.unscored:
        example = found.unscored_example
        output.say(f"Some labels got no verdict. One cause was {example.cause}: {example.detail}", "yellow")
    output.show(found, json, check_sections)
    if found.labels < _MIN_COVERAGE * (found.labels + found.unscored):
        raise typer.Exit(Exit.INCONCLUSIVE)


def sample(
    job: options.JobArgument,
    file: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A CSV file.")] = Path(
        "labels.csv"
    ),
    answers: Annotated[int | None, options.count("Draw N whole answers, for `judge calibrate`.")] = None,
    size: Annotated[
        int | None, options.count("Or N single verdicts, for `judge check`. [default: 100]")
    ] = None,
    pairs: Annotated[
        bool, typer.Option("--pairs", help="Pairwise games, in place of rubric verdicts.")
    ] = False,
    method: Annotated[
        str,
        typer.Option(metavar="NAME", help="rubric, or accuracy for judged known answers, if JOB has both."),
    ] = "",
    against: Annotated[
        str, typer.Option(metavar="JOB", help="Also draw this job's answers, to calibrate the difference.")
    ] = "",
    gate: Annotated[
        bool, typer.Option("--gate", help="The same, with the reference of JOB's own gate.")
    ] = False,
    seed: Seed = 0,
) -> None:
    """Write a random sample of a job's answers, without the judge's verdicts, for people to label.

    Example: snellen judge sample production --answers 100 -o labels.csv
    """
    if answers and size:
        raise InvalidArgument("--answers cannot go with --size.")
    if (against or gate) and not answers:
        raise InvalidArgument(f"{'--gate' if gate else '--against'} needs --answers.")
    todo = (
        "winner column with a, b or tie (a>>b or b>>a if much better)"
        if pairs
        else "met column with yes or no"
    )
    client = connect()
    if not answers:
        rows = _write_verdicts(
            client, job, file, size or _DEFAULT_VERDICTS, pairs=pairs, method=method, seed=seed
        )
        output.say(f"Wrote {rows:,} rows to {file}. Fill in the {todo}, then run `snellen judge check`.")
        return
    draw = client.calibrations.draw(
        job, answers, seed=seed, pairs=pairs, against=against, gate=gate, method=method
    )
    _set_aside(file)
    client.calibrations.write_sheet(draw, file)
    output.say(
        f"Drew {draw.items:,} of {how_many(draw.population, 'scored item')} as {draw.id}, and wrote "
        f"{how_many(draw.questions, 'row')} on {how_many(draw.answers, 'answer')} to {file}."
    )
    output.say(f"Fill in the {todo}, from the top, then run `snellen judge calibrate {job} {file}`.")
    output.say(f"Or give each labeller a link to the page: snellen key link {draw.id} NAME")


def calibrate(
    job: options.JobArgument,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="Filled-in sheets from `judge sample --answers`."),
    ] = None,
    draw: Annotated[str, typer.Option(metavar="ID", help="Use the labels given on this draw's page.")] = "",
    tolerance: options.Tolerance = None,
    metric: options.GateMetric = "",
    json: options.Json = False,
) -> None:
    """Estimate the scores that people would have given all items, from their labels on a random draw.

    Example: snellen judge calibrate production labels.csv
    """
    if bool(files) == bool(draw):
        raise InvalidArgument("Give either the filled-in sheets or --draw.")
    found = connect().calibrations.create(job, *files or (), draw=draw, tolerance=tolerance, metric=metric)
    output.show(found, json, calibration_sections)
    for note in found.notes:
        output.say(note, "yellow")
    if not found.complete:
        raise typer.Exit(Exit.INCONCLUSIVE)
    if found.HasField("gate"):
        raise typer.Exit(gate_exit(found.gate))


def _write_verdicts(
    client: Client, job: str, file: Path, size: int, *, pairs: bool, method: str, seed: int
) -> int:
    """Write a sheet of single questions from all of the job's answers, and return how many."""
    from snellen.scoring.calibration.questions import is_scored, questions_for

    questions = questions_for(client.get_report(job), pairs=pairs, method=method)
    rows = [
        row
        for result in client.list_item_results(job)
        if is_scored(result, questions.method.name) and questions.count(result)
        for row in rows_to_label(questions.blind(result))
    ]
    if not rows:
        raise InvalidArgument(f"The judge gave {job} no verdicts.")
    chosen = random.Random(seed).sample(rows, min(size, len(rows)))
    _set_aside(file)
    write_labels(file, chosen)
    return len(chosen)


def _set_aside(file: Path) -> None:
    """Rename an earlier sheet, which may hold hours of people's work."""
    if file.is_file():
        names = (file.with_stem(f"{file.stem}.earlier-{number}") for number in count(1))
        kept = file.rename(next(name for name in names if not name.exists()))
        output.say(f"{file} existed and may hold labels, so it is now {kept}.", "yellow")
