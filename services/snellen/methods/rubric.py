"""The PerceptionRubrics method: a judge checks an answer against its item's rubrics.

A call's data holds `verdicts`, as [met, evidence] in the rubrics' order. It may also hold `contradicted`, in
the same order, and `overridden`, the ids of the rubrics whose verdicts an operator has set.
"""

import copy
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from snellen.core.calls import BY_RULE, ItemInput, Result
from snellen.core.chat import Outcome, Prompt, Reply
from snellen.core.stats import correlation, rubric_scores
from snellen.core.stats.rubric_scores import RATIOS, Tally
from snellen.core.stats.score_table import Measure, ScoreTable
from snellen.core.verdicts import parse_verdicts
from snellen.methods import items
from snellen.methods.answering import ANSWER, require_whole
from snellen.methods.base import (
    Call,
    CallKind,
    Explanation,
    Finding,
    ItemPlan,
    Method,
    MetricSpec,
    Results,
    Stage,
)
from snellen.methods.estimates import fill_scores, set_metric
from snellen.methods.rubric_prompt import labelled, rubric_prompt, rubric_prompt_hash
from snellen.v1.jobs_pb2 import JobSpec, Override, Protocol
from snellen.v1.report_pb2 import Report, RubricScores
from snellen.v1.results_pb2 import ItemResult, Verdict
from snellen.v1.rubrics_pb2 import RUBRIC_KIND_MUST_RIGHT, Revision

# With no Must-Right rubrics, these are constant or repeat another metric.
_ABOUT_MUST_RIGHT = ("gate_pass_rate", "easy_wrong_accuracy", "easy_wrong_mean", "reliability_gap")


def _render(call: Call) -> Prompt:
    return rubric_prompt(
        call.needs[0].text,
        labelled(call.item["rubrics"]),
        call.item["instruction"],
        call.options.get("rubric_template", ""),
        contradictions=call.item.get("contradictions", False),
    )


def _read(call: Call, prompt: Prompt, reply: Reply) -> Result:
    require_whole(reply)
    contradictions = call.item.get("contradictions", False)
    labels = [rubric.label for rubric in prompt.rubrics]
    found = parse_verdicts(reply.text, labels, prompt.answer, contradictions=contradictions)
    data: dict[str, Any] = {"verdicts": [[each.met, each.evidence] for each in found]}
    if contradictions:
        data["contradicted"] = [each.contradicted for each in found]
    return Result(Outcome.ANSWERED, data=data)


def _fail_forfeit(call: Call) -> Result | None:
    """Fail every rubric of an answer that is empty, refused or filtered."""
    if not call.needs[0].outcome.forfeits:
        return None
    rubrics = call.item["rubrics"]
    data: dict[str, Any] = {"verdicts": [[False, ""] for _ in rubrics]}
    if call.item.get("contradictions"):
        data["contradicted"] = [False for _ in rubrics]
    return Result(Outcome.ANSWERED, data=data, origin=BY_RULE)


RUBRIC_KIND = CallKind(name="rubric", render=_render, read=_read, shortcut=_fail_forfeit, cached=True)
RUBRIC = Stage("rubric", "judge", RUBRIC_KIND, "Rubric verdicts")


def tally_of(item_id: str, verdicts: Sequence[Verdict]) -> Tally:
    must: list[bool] = []
    easy: list[bool] = []
    for verdict in verdicts:
        (must if verdict.rubric.kind == RUBRIC_KIND_MUST_RIGHT else easy).append(verdict.met)
    return Tally(item_id, sum(must), len(must), sum(easy), len(easy))


def with_override(result: Result, item: ItemInput, override: Override) -> Result:
    """Return a rubric call's result with one verdict set by an operator."""
    place = [rubric["id"] for rubric in item["rubrics"]].index(override.rubric_id)
    data = copy.deepcopy(result.data)
    data["verdicts"][place][0] = override.met
    if override.met and "contradicted" in data:
        data["contradicted"][place] = False
    data["overridden"] = sorted({*data.get("overridden", ()), override.rubric_id})
    return replace(result, data=data)


def _metric(name: str, title: str, **options: Any) -> MetricSpec:
    return MetricSpec(name, title, RATIOS.get(name), **options)


class RubricMethod(Method):
    name = "rubric"
    unscored_field = "unscored"
    stages = (RUBRIC,)
    metrics = (
        _metric("gated_score", "Gated score"),
        _metric("gate_pass_rate", "Gate pass rate", prominent=True),
        _metric("must_right_accuracy", "Must-Right accuracy"),
        _metric("easy_wrong_accuracy", "Easy-Wrong accuracy"),
        _metric("easy_wrong_mean", "Easy-Wrong mean"),
        _metric("atomic_accuracy", "Atomic accuracy", prominent=True, by_tag=True),
        _metric("reliability_gap", "Reliability gap"),
    )
    filters: ClassVar = {
        "gate": "A Must-Right failed",
        "missed": "Any rubric failed",
        "perfect": "All rubrics met",
    }

    def applies(self, spec: JobSpec, revision: Revision) -> bool:
        return revision.rubric_count > 0

    def fill_protocol(self, protocol: Protocol, spec: JobSpec, revision: Revision) -> None:
        template = spec.judge_prompts.rubric
        protocol.rubric_prompt_hash = rubric_prompt_hash(template, contradictions=spec.contradictions)

    def covers(self, item: ItemInput, spec: JobSpec) -> bool:
        return bool(item["rubrics"])

    def plan(self, plan: ItemPlan, sample: int) -> None:
        plan.add(RUBRIC, sample, needs=[plan.add(ANSWER, sample)])

    def reuse(
        self, earlier: ItemResult, earlier_protocol: Protocol, item: ItemInput, protocol: Protocol
    ) -> dict[str, Result]:
        rubrics = [items.rubric_input(verdict.rubric) for verdict in earlier.verdicts]
        if not rubrics or rubrics != item["rubrics"] or _judge(earlier_protocol) != _judge(protocol):
            return {}
        data: dict[str, Any] = {"verdicts": [[each.met, each.evidence] for each in earlier.verdicts]}
        if item.get("contradictions"):
            data["contradicted"] = [each.contradicted for each in earlier.verdicts]
        if overridden := [each.rubric.id for each in earlier.verdicts if each.overridden]:
            data["overridden"] = overridden
        return {RUBRIC.name: Result(Outcome.ANSWERED, data=data)}

    def describe(self, result: ItemResult, item: ItemInput, results: Results) -> None:
        key = RUBRIC.name, result.answer.sample, 0
        if key not in results:
            return
        judged = results[key]
        if judged is None or judged.failed:
            result.unscored.CopyFrom(items.unscored_of(judged))
            return
        overridden = judged.data.get("overridden", ())
        for rubric, (met, evidence) in zip(items.rubric_messages(item), judged.data["verdicts"], strict=True):
            result.verdicts.add(rubric=rubric, met=met, evidence=evidence, overridden=rubric.id in overridden)
        for verdict, contradicted in zip(result.verdicts, judged.data.get("contradicted", ()), strict=False):
            verdict.contradicted = contradicted
        result.gated_score = rubric_scores.gated_score(tally_of(item["item_id"], result.verdicts))

    def measure(self, result: ItemResult) -> Measure | None:
        if result.HasField("unscored"):
            return Measure(cause=result.unscored.cause)
        if not result.verdicts:
            return None
        values = rubric_scores.values_of(tally_of(result.answer.item_id, result.verdicts))
        return Measure(values | {"length": len(result.answer.text)})

    def basis(self, result: ItemResult, protocol: Protocol) -> Hashable:
        rubrics = tuple(tuple(items.rubric_input(verdict.rubric).values()) for verdict in result.verdicts)
        return _judge(protocol), rubrics

    def summarize(self, table: ScoreTable, report: Report, domains: Mapping[str, ScoreTable]) -> None:
        _add_gap_and_bounds(report.rubric, table)
        for domain, domain_table in domains.items():
            fill_scores(report.domains[domain], self.metrics, domain_table)
            _add_gap_and_bounds(report.domains[domain], domain_table)
        # Over items, since an item's repeats are not independent.
        scored = table.means("scored") > 0
        by_length = correlation.spearman(table.means("length")[scored], table.means("gated_score")[scored])
        set_metric(report.judge_health, "length_correlation", by_length)

    def title(self, report: Report) -> str:
        return "Rubric scores"

    def lines(self, report: Report) -> list[str]:
        scores = report.rubric
        if not (scores.unscored and scores.HasField("gated_score")):
            return []
        return [
            f"The gated score is {scores.gated_score_unscored_as_zero:.1%} with the unscored at 0, and "
            f"{scores.gated_score_unscored_as_one:.1%} with them at 1."
        ]

    def shown_metrics(self, report: Report) -> list[MetricSpec]:
        metrics = super().shown_metrics(report)
        if report.rubric.HasField("must_right_accuracy"):
            return metrics
        return [metric for metric in metrics if metric.name not in _ABOUT_MUST_RIGHT]

    def shown_filters(self, report: Report) -> Mapping[str, str]:
        if report.rubric.HasField("must_right_accuracy"):
            return self.filters
        return {name: title for name, title in self.filters.items() if name != "gate"}

    def explain(self, result: ItemResult) -> Explanation:
        if not result.verdicts:
            return Explanation()
        met = [_finding(verdict) for verdict in result.verdicts if verdict.met]
        missed = [_finding(verdict) for verdict in result.verdicts if not verdict.met]
        filters = ["missed" if missed else "perfect"]
        tally = tally_of(result.answer.item_id, result.verdicts)
        if tally.must_met < tally.must_total:
            filters.append("gate")
        return Explanation(
            summary=f"gated score {result.gated_score:.0%}",
            shown=missed,
            folded_title=f"Rubrics met: {len(met)}",
            folded=met,
            filters=filters,
        )

    def cells(self, result: ItemResult) -> dict[str, object]:
        names = ("gated_score", "must_right_met", "must_right_total", "easy_wrong_met", "easy_wrong_total")
        cells: dict[str, object] = dict.fromkeys(names)
        if result.verdicts:
            _, *counts = tally_of(result.answer.item_id, result.verdicts)
            cells.update(zip(names, [result.gated_score, *counts], strict=True))
        failed = [f"{each.rubric.id}: {each.rubric.text}" for each in result.verdicts if not each.met]
        return cells | {"failed_rubrics": "\n".join(failed), "unscored": result.unscored.cause}


def _judge(protocol: Protocol) -> tuple[str, str]:
    return protocol.judge_id, protocol.rubric_prompt_hash


def _add_gap_and_bounds(scores: RubricScores, table: ScoreTable) -> None:
    set_metric(scores, "reliability_gap", rubric_scores.reliability_gap(table))
    answers = table.scored + table.unscored
    scores.gated_score_unscored_as_zero = table.total("gated_score") / answers
    scores.gated_score_unscored_as_one = (table.total("gated_score") + table.unscored) / answers


def _finding(verdict: Verdict) -> Finding:
    notes = ["Must-Right" if verdict.rubric.kind == RUBRIC_KIND_MUST_RIGHT else "Easy-Wrong"]
    if verdict.contradicted:
        notes.append("contradicted")
    if verdict.overridden:
        notes.append("overridden")
    if verdict.evidence:
        notes.append(f"“{verdict.evidence}”")
    return Finding(verdict.rubric.id, verdict.rubric.text, " · ".join(notes), good=verdict.met)
