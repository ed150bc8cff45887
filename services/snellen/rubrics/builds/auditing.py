"""The last steps of a build: the judge scores the control answers, to show how much of the score is free.

They change no item, since a person may have accepted it. They note what the controls pass.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Iterable

from snellen.core.stats import rubric_scores
from snellen.core.stats.score_table import Measure, Ratio, ScoreTable
from snellen.methods import controls
from snellen.methods.estimates import metric_message
from snellen.methods.rubric import tally_of
from snellen.rubrics.builds.steps import Calls, Context
from snellen.v1.builds_pb2 import Draft
from snellen.v1.metric_pb2 import Metric
from snellen.v1.results_pb2 import Verdict
from snellen.worker.node import Node

_NEIGHBOURS = 250  # the drafts among which another item is drawn


async def write_answers(node: Node, context: Context, drafts: list[Draft]) -> None:
    if context.spec.HasField("judge"):
        await asyncio.to_thread(_write_all, drafts)


def _write_all(drafts: list[Draft]) -> None:
    items = [draft.item for draft in drafts]
    writer = controls.ControlWriter(items[:: math.ceil(len(items) / controls.SAMPLED_ITEMS) or 1])
    for place, draft in enumerate(drafts):
        neighbours = items[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]
        draft.control_answers.update(writer.answers(draft.item, neighbours))


def audit(context: Context, draft: Draft) -> Calls:
    rubrics = sorted(draft.item.rubrics, key=lambda rubric: rubric.kind)  # as they are published
    plan = context.plan(draft, rubrics)
    names = [name for name in controls.WRITTEN if rubrics and name in draft.control_answers]
    for name in names:
        plan.judge(controls.WRITTEN.index(name), draft.control_answers[name])
    results = yield plan
    draft.ClearField("control_answers")
    for name, judged in zip(names, results, strict=True):
        if judged.failed:
            draft.notes.append(f"The audit has no verdicts on {controls.TITLES[name]} ({judged.cause}).")
            continue
        pairs = zip(rubrics, judged.data["verdicts"], strict=True)
        verdicts = [Verdict(rubric=rubric, met=met) for rubric, (met, _) in pairs]
        draft.control_scores[name] = rubric_scores.gated_score(tally_of(draft.item.id, verdicts))
        if passed := [rubric.id for rubric in controls.passed_rubrics(verdicts)]:
            draft.notes.append(f"Passed in the audit by {controls.TITLES[name]}: {', '.join(passed)}.")


def control_scores(drafts: Iterable[Draft]) -> dict[str, Metric]:
    """Return each control's gated score over the drafts."""
    tables: dict[str, ScoreTable] = defaultdict(ScoreTable)
    for draft in drafts:
        for name, score in draft.control_scores.items():
            tables[name].add(draft.item.id, [Measure({"score": score})])
    estimates = {name: metric_message(table.estimate(Ratio("score"))) for name, table in tables.items()}
    return {name: metric for name, metric in estimates.items() if metric}
