"""A suite's one verdict, from the reports of its jobs."""

import math
from collections.abc import Mapping

from snellen.core.stats import overall
from snellen.core.stats.gate import Verdict
from snellen.core.stats.intervals import Metric
from snellen.core.wording import how_many
from snellen.methods.estimates import metric_message
from snellen.v1 import metric_pb2
from snellen.v1.report_pb2 import (
    GATE_VERDICT_FAILED,
    GATE_VERDICT_INCONCLUSIVE,
    GATE_VERDICT_PASSED,
    GateVerdict,
    Report,
)
from snellen.v1.suites_pb2 import OverallGate, Suite, SuiteReport

_MOST_TIMES_ADVISED = 100


def suite_report(suite: Suite, reports: Mapping[str, Report]) -> SuiteReport:
    """Return the report of a finished suite. `reports` lacks the jobs that were stopped."""
    names = [each.name for each in suite.jobs]
    made = SuiteReport(suite=suite.id, benchmarks=names, reports=reports, cost=suite.cost or None)
    verdicts = {name: report.gate.verdict for name, report in reports.items() if report.HasField("gate")}
    sentences = []
    if suite.HasField("overall_tolerance"):
        made.overall.CopyFrom(_overall_gate(suite, reports))
        sentences.append(made.overall.reason)
    elif gated := sum(each.job.spec.HasField("gate") for each in suite.jobs):
        passed = list(verdicts.values()).count(GATE_VERDICT_PASSED)
        sentences.append(f"{passed:,} of {how_many(gated, 'gate')} passed.")

    incomplete = [name for name, report in reports.items() if not report.complete]
    undecided = [name for name in verdicts if verdicts[name] == GATE_VERDICT_INCONCLUSIVE]
    left_open = [name for name in undecided if is_left_open(made, reports[name])]
    troubles = {
        "Failed": [name for name in verdicts if verdicts[name] == GATE_VERDICT_FAILED],
        "Inconclusive": [name for name in undecided if name not in incomplete + left_open],
        "Incomplete": incomplete,
        "Stopped": [name for name in names if name not in reports],
    }
    sentences += [f"{what}: {', '.join(listed)}." for what, listed in troubles.items() if listed]
    if troubles["Failed"] or made.overall.verdict == GATE_VERDICT_FAILED:
        made.verdict = GATE_VERDICT_FAILED
    elif any(troubles.values()) or made.overall.verdict == GATE_VERDICT_INCONCLUSIVE:
        made.verdict = GATE_VERDICT_INCONCLUSIVE
    elif verdicts:
        made.verdict = GATE_VERDICT_PASSED
    if left_open:
        listed = ", ".join(f"{name} ({_what_is_open(reports[name])})" for name in left_open)
        sentences.append(f"Not ruled out, and not blocking: {listed}.")
    sentences = sentences or ["This run had no gate."]
    if sampled := [each.name for each in suite.jobs if each.job.spec.sample]:
        sentences.append(f"From a sample of the items: {', '.join(sampled)}.")
    made.reason = " ".join(sentences)
    return made


def is_left_open(suite: SuiteReport, report: Report) -> bool:
    """Return whether a benchmark's own gate is inconclusive, and the overall gate decides in its place."""
    is_undecided = report.gate.verdict == GATE_VERDICT_INCONCLUSIVE
    return suite.HasField("overall") and is_undecided and report.complete and not report.gate.lacks_coverage


def _what_is_open(report: Report) -> str:
    gate = report.gate
    floor = gate.on_min_score if gate.against else gate
    doubts = []
    if gate.against and gate.estimate.low < gate.threshold:
        doubts.append(f"a drop of up to {-100 * gate.estimate.low:.1f} points")
    if floor.estimate.low < floor.threshold:
        doubts.append(f"a score as low as {floor.estimate.low:.1%}")
    return " and ".join(doubts) or "its other limits"


def _overall_gate(suite: Suite, reports: Mapping[str, Report]) -> OverallGate:
    members = [each for each in suite.jobs if each.job.spec.gate.in_overall]
    weights = [each.weight for each in members]
    tolerance = suite.overall_tolerance
    made = OverallGate(
        tolerance=tolerance,
        weights={each.name: each.weight / sum(weights) for each in members},
        verdict=GATE_VERDICT_INCONCLUSIVE,
        reason="The overall gate has no verdict without all of its benchmarks.",
    )
    measured = [reports[each.name] for each in members if _is_measured(reports.get(each.name))]
    if len(measured) < len(members):
        return made
    scores = [_share(each.scores[each.gate.metric], each.gate.scale or 1) for each in measured]
    revisions = [each.protocol.revision for each in measured]
    score = overall.mean_of(scores, weights, revisions)
    change = overall.mean_of([_share(each.gate.estimate) for each in measured], weights, revisions)
    gates = members[0].job.spec.gate.gate_count
    verdict = overall.decide(change, tolerance, gates)
    made.MergeFrom(OverallGate(score=metric_message(score), change=metric_message(change)))
    made.verdict = GateVerdict.Value(f"GATE_VERDICT_{verdict.upper()}")
    made.reason = (
        f"The overall gate {'is inconclusive' if verdict is Verdict.inconclusive else verdict}: the mean of "
        f"{how_many(len(members), 'benchmark')} changed by {100 * change.value:+.1f} points "
        f"({100 * change.low:+.1f} to {100 * change.high:+.1f}), "
        f"where a drop of {round(100 * tolerance, 6):g} is allowed."
    )
    if verdict is Verdict.inconclusive:
        made.reason += f" {_advice(overall.times_as_many(change, tolerance, gates))}"
    return made


def _is_measured(report: Report | None) -> bool:
    """A job that stopped early has measured only that it fails, and its estimate leans that way."""
    if report is None or not report.complete:
        return False
    gate = report.gate
    return gate.HasField("estimate") and not (gate.lacks_coverage or gate.sequential)


def _advice(times: float) -> str:
    if times > _MOST_TIMES_ADVISED:
        return "It is too near the limit for more items to be likely to decide it."
    return f"About {math.ceil(10 * times) / 10:g} times as many items in each benchmark would decide it."


def _share(metric: metric_pb2.Metric, most: float = 1) -> Metric:
    """A score in points counts as its share of the most points."""
    return Metric(metric.value / most, metric.low / most, metric.high / most)
