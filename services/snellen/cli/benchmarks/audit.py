"""`snellen benchmark audit` and `snellen benchmark trim`."""

import re
from collections import defaultdict
from typing import Annotated

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import connect
from snellen.cli.common.exits import Exit
from snellen.cli.flags import options
from snellen.cli.flags.file_options import FileOptions
from snellen.cli.flags.job_options import JobArguments, JobOptions
from snellen.cli.flags.model_flags import ModelFlags, with_model_flags
from snellen.cli.flags.option_sets import option_fields, with_options
from snellen.cli.jobs import progress
from snellen.core.errors import InvalidArgument
from snellen.core.wording import how_many
from snellen.methods import controls
from snellen.reports.builds import shortened
from snellen.reports.layout import Section, estimate
from snellen.v1.audits_pb2 import BenchmarkAudit

_SHOWN = 15
_AUDIT_ID = re.compile(r"audit-[0-9a-f]{12}")
# The options of `eval` that make a protocol, since a floor holds for one protocol only.
_OPTIONS = (
    *(each.name for each in option_fields(FileOptions)),
    *("judge_prompt", "fresh_verdicts", "contradictions", "prompt", "limit", "circular", "coordinates"),
    *("baseline_job", "baseline_reference", "no_baseline", "orders", "max_cost"),
)


@with_options(JobOptions, only=_OPTIONS)
@with_model_flags()
def audit(
    benchmark: Annotated[
        str, typer.Argument(help="As for `eval`. Or an audit's id, to resume it or to show it again.")
    ],
    *,
    model: ModelFlags,
    judge: ModelFlags,
    baseline: ModelFlags,
    given: JobOptions,
    request_id: options.RequestId = "",
    json: options.Json = False,
) -> None:
    """Find how much of a benchmark's score is free: score control answers, and a model without the images.

    Example: snellen benchmark audit invoices --judge oss --url http://localhost:8000/v1 --model my-model
    """
    arguments = JobArguments(benchmark, model, judge, baseline, given, needs_model=False)
    arguments.check()
    is_audit_id = _AUDIT_ID.fullmatch(benchmark) is not None
    if is_audit_id and (model.has_source() or judge.has_source() or baseline.has_source()):
        raise InvalidArgument("An audit that exists keeps its models. Give only their keys and limits.")
    client = connect()
    if is_audit_id:
        started = client.resume_audit(benchmark, arguments.spec_without_files())
    else:
        started = client.start_audit(arguments.to_spec(client), request_id=request_id)
    output.say(f"Audit {started.audit}")
    try:
        for job in started.jobs:
            progress.follow(client, job)
    except (KeyboardInterrupt, typer.Exit):
        output.say(f"To go on with the whole audit: snellen benchmark audit {started.audit}")
        raise
    found = client.get_audit(started.audit)
    output.show(found, json, _sections)
    if not found.complete:
        raise typer.Exit(Exit.INCONCLUSIVE)
    if any(control.passed_item_count or control.passed_rubric_count for control in found.controls.values()):
        output.say(f"To write a revision without what they pass: snellen benchmark trim {found.id}")


def trim(
    audit_id: Annotated[str, typer.Argument(metavar="AUDIT", help="The id of a finished audit.")],
    control: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only what this control passes.  [default: all but injection]"),
    ] = None,
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="[default: the benchmark's own]")] = "",
    json: options.Json = False,
) -> None:
    """Write a revision of an audited benchmark without the items and rubrics that the controls pass.

    Example: snellen benchmark trim audit-5c1e09a27b34 --control non_answer --control blind
    """
    written = connect().trim_benchmark(audit_id, controls=control or (), name=name)
    removed = f"{how_many(written.removed_items, 'item')} and {how_many(written.removed_rubrics, 'rubric')}"
    output.show_line(written, json, f"Wrote {written.benchmark}, without {removed}.")


def _sections(audit: BenchmarkAudit) -> list[Section]:
    return [_scores(audit), _items(audit), _rubrics(audit), Section("Notes", list(audit.notes))]


def _names(audit: BenchmarkAudit) -> list[str]:
    return [name for name in controls.TITLES if name in audit.controls]


def _scores(audit: BenchmarkAudit) -> Section:
    judged = f", judged by {audit.protocol.judge}" if audit.protocol.judge else ""
    size = f"{audit.protocol.item_count:,} items{judged}."
    section = Section(f"Audit of {shortened(audit.benchmark)}", [size])
    if audit.floor_control:
        section.lines.append(
            f"The floor is {estimate(audit, 'floor', audit.metric_spec.form)}: "
            f"the score of {controls.TITLES[audit.floor_control]}."
        )
    title = audit.metric_spec.title or "Score"
    form = audit.metric_spec.form or ".1%"
    section.columns = {"Control": False, title: True, "Items": True, "Rubrics": True, "Job": False}
    for name in _names(audit):
        control = audit.controls[name]
        counts = [f"{control.passed_item_count:,}", f"{control.passed_rubric_count:,}"]
        section.rows.append([name, estimate(control, "score", form), *counts, control.job])
    return section


def _items(audit: BenchmarkAudit) -> Section:
    passes: dict[str, list[str]] = defaultdict(list)
    for name in _names(audit):
        for item in audit.controls[name].passed_items:
            passes[item.item_id].append(f"{name} {item.score:.0%}")
    rows = [[item_id, ", ".join(scores)] for item_id, scores in passes.items()]
    return _first_rows("Items that controls score on", {"Item": False, "Scores": False}, rows)


def _rubrics(audit: BenchmarkAudit) -> Section:
    passes: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for name in _names(audit):
        for rubric in audit.controls[name].passed_rubrics:
            passes[rubric.item_id, rubric.rubric_id, rubric.text].append(name)
    every = len(audit.controls)
    rows = [[*key, "all" if len(names) == every else ", ".join(names)] for key, names in passes.items()]
    return _first_rows(
        "Rubrics that controls pass", dict.fromkeys(("Item", "Id", "Rubric", "By"), False), rows
    )


def _first_rows(title: str, columns: dict[str, bool], rows: list[list[str]]) -> Section:
    lines = [f"These are the first {_SHOWN}. The JSON has more."] if len(rows) > _SHOWN else []
    return Section(title, lines, columns, rows[:_SHOWN])
