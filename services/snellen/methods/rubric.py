"""The PerceptionRubrics method: a judge checks an answer against its item's rubrics.

A call's data holds `verdicts`, as [met, evidence] in the rubrics' order. It may also hold `contradicted`, in
the same order, and `overridden`, the ids of the rubrics whose verdicts an operator has set.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from snellen.core.calls import BY_RULE, ItemInput, Result
from snellen.core.chat import Outcome, Prompt, Reply
from snellen.core.stats import correlation, rubric_scores
from snellen.core.stats.rubric_scores import RATIOS, Tally
from snellen.core.stats.score_table import Measure, ScoreTable
from snellen.core.verdicts import Decision, parse_verdicts
from snellen.methods import items
from snellen.methods.answering import ANSWER, whole_text
from snellen.methods.base import Call, CallKind, ItemPlan, Results, Stage, metric, unscored
from snellen.methods.documented import DocumentedMethod
from snellen.methods.estimates import metric_message, set_metric
from snellen.methods.rubric_prompt import rubric_prompt, rubric_prompt_hash
from snellen.methods.tables import MethodTable
from snellen.v1.jobs_pb2 import JobSpec, Protocol
from snellen.v1.report_pb2 import Report, RubricScores
from snellen.v1.results_pb2 import ItemResult, Verdict
from snellen.v1.rubrics_pb2 import (
    POLARITY_NEGATIVE,
    POLARITY_POSITIVE,
    RUBRIC_KIND_EASY_WRONG,
    RUBRIC_KIND_MUST_RIGHT,
    Revision,
)
from snellen.v1.scores_pb2 import Explanation, MethodReport, MetricSpec

# With no Must-Right rubrics, these are constant or repeat another metric.
_ABOUT_MUST_RIGHT = ("gate_pass_rate", "easy_wrong_accuracy", "easy_wrong_mean", "reliability_gap")


def _result(verdicts: Sequence[Decision | Verdict], item: ItemInput, origin: str = "") -> Result:
    data: dict[str, Any] = {"verdicts": [[each.met, each.evidence] for each in verdicts]}
    if item.get("contradictions"):
        data["contradicted"] = [each.contradicted for each in verdicts]
    return Result(Outcome.ANSWERED, data=data, origin=origin)


def _read(call: Call, prompt: Prompt, reply: Reply) -> Result:
    contradictions = call.item.get("contradictions", False)
    labels = [rubric.label for rubric in prompt.rubrics]
    found = parse_verdicts(whole_text(reply), labels, prompt.answer, contradictions=contradictions)
    return _result(found, call.item)


def _fail_forfeit(call: Call) -> Result | None:
    """Fail every rubric of an answer that is empty, refused or filtered."""
    if not call.needs[0].outcome.forfeits:
        return None
    return _result([Verdict(met=False)] * len(call.item["rubrics"]), call.item, BY_RULE)


RUBRIC_KIND = CallKind(
    name="rubric", render=rubric_prompt, read=_read, shortcut=_fail_forfeit, gives_verdicts=True, cached=True
)
RUBRIC = Stage("rubric", "judge", RUBRIC_KIND, "Rubric verdicts")


def tally_of(item_id: str, verdicts: Sequence[Verdict]) -> Tally:
    must: list[bool] = []
    easy: list[bool] = []
    for verdict in verdicts:
        (must if verdict.rubric.kind == RUBRIC_KIND_MUST_RIGHT else easy).append(verdict.met)
    return Tally(item_id, sum(must), len(must), sum(easy), len(easy))


def by_tag(verdicts: Iterable[Verdict]) -> dict[str, list[Verdict]]:
    tagged = defaultdict(list)
    for verdict in verdicts:
        for tag in verdict.rubric.tags:
            tagged[tag].append(verdict)
    return tagged


def basis_of(result: ItemResult) -> list[tuple[str, str, int, int]]:
    rubrics = [verdict.rubric for verdict in result.verdicts]
    return [(rubric.id, rubric.text, rubric.kind, rubric.polarity) for rubric in rubrics]


def _is_wanted(spec: JobSpec) -> bool:
    """A job with a scorer of its own checks rubrics only if it has a judge."""
    return spec.HasField("judge") or not spec.scorer


def _metric(name: str, title: str, **flags: Any) -> MetricSpec:
    return metric(name, title, RATIOS.get(name), **flags)


class RubricMethod(DocumentedMethod):
    name = "rubric"
    title = "Rubric scores"
    version = "1"
    unscored_field = "unscored"
    protocol_fields = ("rubric_prompt_hash",)
    open_fields = ("gated_score_unscored_as_zero", "gated_score_unscored_as_one")
    stages = (RUBRIC,)
    metrics = (
        _metric("gated_score", "Gated score"),
        _metric("gate_pass_rate", "Must-Right pass rate", prominent=True),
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
        return revision.rubric_count > 0 and _is_wanted(spec)

    def fill_protocol(self, protocol: Protocol, spec: JobSpec, revision: Revision) -> None:
        template = spec.judge_prompts.rubric
        protocol.rubric_prompt_hash = rubric_prompt_hash(template, contradictions=spec.contradictions)

    def plan(self, plan: ItemPlan, sample: int) -> bool:
        if not (plan.item["rubrics"] and _is_wanted(plan.spec)):
            return False
        plan.add(RUBRIC, sample, needs=[plan.add(ANSWER, sample)])
        return True

    def reuse(self, earlier: ItemResult, item: ItemInput) -> dict[str, Result]:
        rubrics = [items.rubric_input(verdict.rubric) for verdict in earlier.verdicts]
        if not rubrics or rubrics != item["rubrics"]:
            return {}
        result = _result(earlier.verdicts, item)
        if overridden := [each.rubric.id for each in earlier.verdicts if each.overridden]:
            result.data["overridden"] = overridden
        return {RUBRIC.name: result}

    def record(self, result: ItemResult, item: ItemInput, results: Results) -> None:
        key = RUBRIC.name, result.answer.sample, 0
        if key not in results:
            return
        judged = results[key]
        if judged is None or judged.failed:
            self.leave_unscored(result, unscored(judged))
            return
        overridden = judged.data.get("overridden", ())
        tags = item.get("tags", {})
        for own, (met, evidence) in zip(item["rubrics"], judged.data["verdicts"], strict=True):
            rubric = {
                "id": own["id"],
                "text": own["text"],
                "kind": RUBRIC_KIND_MUST_RIGHT if own["must_right"] else RUBRIC_KIND_EASY_WRONG,
                "polarity": POLARITY_NEGATIVE if own["negative"] else POLARITY_POSITIVE,
                "tags": tags.get(own["id"]),
            }
            result.verdicts.add(rubric=rubric, met=met, evidence=evidence, overridden=own["id"] in overridden)
        for verdict, contradicted in zip(result.verdicts, judged.data.get("contradicted", ()), strict=False):
            verdict.contradicted = contradicted
        result.gated_score = rubric_scores.gated_score(tally_of(item["item_id"], result.verdicts))

    def measure(self, result: ItemResult) -> Measure | None:
        if not result.verdicts:
            return None
        values = rubric_scores.values_of(tally_of(result.answer.item_id, result.verdicts))
        tagged = {
            tag: {"met": sum(verdict.met for verdict in verdicts), "rubrics": len(verdicts)}
            for tag, verdicts in by_tag(result.verdicts).items()
        }
        return Measure(values | {"length": len(result.answer.text)}, basis=basis_of(result), by_tag=tagged)

    def summarize(self, report: Report, section: MethodReport, table: MethodTable) -> None:
        _add_bounds(report.rubric, table)
        if gap := metric_message(rubric_scores.reliability_gap(table)):
            report.scores["reliability_gap"].CopyFrom(gap)
        for domain, own in table.by_domain.items():
            self.fill(report.domains[domain], own, own.scores(section.metrics))
            set_metric(report.domains[domain], "reliability_gap", rubric_scores.reliability_gap(own))
            _add_bounds(report.domains[domain], own)
        # Over items, since an item's repeats are not independent.
        scored = table.means("scored") > 0
        by_length = correlation.spearman(table.means("length")[scored], table.means("gated_score")[scored])
        set_metric(report.judge_health, "length_correlation", by_length)

    def describe(self, report: Report, section: MethodReport) -> None:
        scores = report.rubric
        if scores.unscored and scores.HasField("gated_score"):
            section.lines.append(
                f"The gated score is {scores.gated_score_unscored_as_zero:.1%} with the unscored at 0, and "
                f"{scores.gated_score_unscored_as_one:.1%} with them at 1."
            )
        if not scores.HasField("must_right_accuracy"):
            for each in section.metrics:
                each.redundant = each.name in _ABOUT_MUST_RIGHT
            del section.filters[:1]

    def explain(self, result: ItemResult) -> Explanation:
        if not result.verdicts:
            return Explanation()
        made = Explanation(summary=f"gated score {result.gated_score:.0%}")
        is_gate_shut = False
        for verdict in result.verdicts:
            rubric = verdict.rubric
            findings = made.folded if verdict.met else made.shown
            findings.add(label=rubric.id, text=rubric.text, note=_note(verdict), good=verdict.met)
            is_gate_shut |= not verdict.met and rubric.kind == RUBRIC_KIND_MUST_RIGHT
        made.folded_title = f"Rubrics met: {len(made.folded)}"
        made.filters.append("missed" if made.shown else "perfect")
        if is_gate_shut:
            made.filters.append("gate")
        return made

    def cells(self, result: ItemResult) -> dict[str, object]:
        names = ("gated_score", "must_right_met", "must_right_total", "easy_wrong_met", "easy_wrong_total")
        cells: dict[str, object] = dict.fromkeys(names)
        if result.verdicts:
            _, *counts = tally_of(result.answer.item_id, result.verdicts)
            cells.update(zip(names, [result.gated_score, *counts], strict=True))
        failed = [f"{each.rubric.id}: {each.rubric.text}" for each in result.verdicts if not each.met]
        return cells | {"failed_rubrics": "\n".join(failed), "unscored": result.unscored.cause}


def _add_bounds(scores: RubricScores, table: ScoreTable) -> None:
    answers = table.scored + table.unscored
    scores.gated_score_unscored_as_zero = table.total("gated_score") / answers
    scores.gated_score_unscored_as_one = (table.total("gated_score") + table.unscored) / answers


def _note(verdict: Verdict) -> str:
    notes = ["Must-Right" if verdict.rubric.kind == RUBRIC_KIND_MUST_RIGHT else "Easy-Wrong"]
    if verdict.contradicted:
        notes.append("contradicted")
    if verdict.overridden:
        notes.append("overridden")
    if verdict.evidence:
        notes.append(f"“{verdict.evidence}”")
    return " · ".join(notes)
