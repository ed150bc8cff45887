"""Puts a calibration together from people's labels and the judge's scores."""

from dataclasses import astuple
from typing import Any, Final

from snellen.core.errors import InvalidArgument
from snellen.core.messages import from_dict
from snellen.core.stats import gate, pairwise
from snellen.core.stats.calibration import FEWEST_FOR_TRUST
from snellen.core.stats.intervals import Metric
from snellen.core.stats.rubric_scores import RATIOS
from snellen.core.stats.score_table import Ratio
from snellen.core.wording import how_many
from snellen.formats.estimates import verdict_agreement, vote_agreement
from snellen.methods import sections
from snellen.methods.estimates import metric_message
from snellen.methods.metrics import section_of
from snellen.methods.tables import ratio_of
from snellen.scoring.calibration.draws import Drawn
from snellen.scoring.calibration.estimates import Estimate, Estimator
from snellen.scoring.calibration.questions import calibrated_metrics, sign
from snellen.scoring.gate import threshold_of, together, verdict_message
from snellen.scoring.gate_wording import figures_of
from snellen.v1 import report_pb2 as pb
from snellen.v1.calibration_pb2 import CalibratedMetric, Calibration
from snellen.v1.jobs_pb2 import GateSpec
from snellen.v1.scores_pb2 import MethodReport, MetricSpec

_MIN_COVERAGE = 0.98
_ROUNDING_ERROR = 1e-12
_LISTED = 500
_EVIDENCE_CHARS = 500
_POINTS_PER_MARGIN = 50
_HELD: Final = ("rubric", "pairwise")  # the methods that have a field of their own in a calibration


def fill(made: Calibration, drawn: Drawn, report: pb.Report, estimator: Estimator, spec: GateSpec) -> None:
    """Estimate every metric. `spec` has the headline, and what it is gated against if anything."""
    made.method = drawn.draw.method
    made.metrics.extend(calibrated_metrics(report, made.method))
    made.population = len(estimator.population[0].items)
    made.labelled = len(estimator.whole)
    made.skipped = len(estimator.skipped)
    # What is unscored may not be like the rest, so enough of the job must have been open to the draw.
    counts = section_of(report, made.method)
    drawable = min(counts.scored, drawn.draw.population * drawn.job.spec.repeats)
    coverage = drawable / (counts.scored + counts.unscored)
    # An item counts as scored if any of its repeats is, which could hide an outage of the other side.
    coverage = min(
        coverage, *(each.scored / max(each.scored + each.unscored, 1) for each in estimator.population)
    )
    covers_job = coverage >= drawn.job.spec.min_coverage and not report.incomplete_reasons
    made.complete = covers_job and made.labelled >= _MIN_COVERAGE * made.drawn
    _add_scores(made, estimator)
    _add_headline(made, estimator, spec)
    if made.HasField("gate") and not drawn.draw.against:
        _require_use(made.gate, report)
    _add_agreement(made, estimator)
    _add_notes(made)
    if not covers_job:
        made.notes.append("Incomplete: too little of the job was measured to meet its minimum coverage.")
    made.notes.extend(report.incomplete_reasons)
    if left_out := drawn.job.protocol.item_count - made.population:
        where = "alike in both jobs" if drawn.is_paired else "by this method"
        made.notes.append(
            f"The estimates leave out {how_many(left_out, 'item')} that the judge did not score {where}."
        )


def opened(fields: dict[str, Any]) -> Calibration:
    """Return a stored calibration. One from an earlier release has no scores by name, and gets them."""
    stored = from_dict(Calibration, fields)
    if not stored.method:
        held = {name: getattr(stored, name) for name in _HELD if stored.HasField(name)}
        report = sections.opened(pb.Report(**held))
        (section,) = report.methods
        stored.MergeFrom(Calibration(method=section.name, metrics=section.metrics, scores=report.scores))
    return stored


def _add_scores(made: Calibration, estimator: Estimator) -> None:
    questions = estimator.questions
    estimates = {metric.name: estimator.metric(ratio_of(metric)) for metric in made.metrics if metric.amount}
    scores = {name: estimate.metric for name, estimate in estimates.items() if estimate}
    if made.method == "rubric":
        if gap := estimator.gap(RATIOS["atomic_accuracy"], RATIOS["gate_pass_rate"]):
            scores["reliability_gap"] = gap
    elif made.method == "pairwise":
        if (share := scores.get("pairwise_score")) and 0 < share.value < 1:
            scores["elo"] = pairwise.elo_of(share)
        if margin := estimator.metric(Ratio("margin"), bounds=(questions.worst, questions.best)):
            scores["reward"] = Metric(*(_POINTS_PER_MARGIN * end for end in astuple(margin.metric)))
    for name, score in scores.items():
        made.scores[name].CopyFrom(metric_message(score))
    if made.method in _HELD:
        questions.method.fill(getattr(made, made.method), MethodReport(scored=made.population), made.scores)


def _add_headline(made: Calibration, estimator: Estimator, spec: GateSpec) -> None:
    ratio = ratio_of(spec.metric_spec)
    if (level := estimator.metric(ratio)) is None:
        raise InvalidArgument(f"No labelled item counts towards {spec.metric}. Choose another `metric`.")
    made.headline.CopyFrom(_message(made, spec, level, estimator.population[0].estimate(ratio)))
    if spec.HasField("against") and (change := estimator.change(ratio)):
        after, before = (table.terms(ratio) for table in estimator.population)
        made.difference.CopyFrom(_message(made, spec, change, gate.difference(after, before)))
        made.gate.CopyFrom(_gate(made, change.metric, spec))
    if spec.HasField("min_score"):
        on_min_score = _gate(
            made, level.metric, GateSpec(metric_spec=spec.metric_spec, min_score=spec.min_score)
        )
        if made.HasField("gate"):
            made.gate.on_min_score.CopyFrom(on_min_score)
            _require_too(made.gate, on_min_score.verdict, on_min_score.reason if made.complete else "")
        else:
            made.gate.CopyFrom(on_min_score)


def _require_use(decided: pb.Gate, report: pb.Report) -> None:
    """Hold a calibrated gate to the job's own limits on latency, tokens and cost, which no label changes."""
    for name, limit in sorted(report.spec.gate.max_ratios.items()):
        ratio = report.gate.ratios.get(name)
        if ratio is None or ratio.high > limit + _ROUNDING_ERROR:
            verdict = pb.GATE_VERDICT_FAILED if ratio and ratio.low > limit else pb.GATE_VERDICT_INCONCLUSIVE
            _require_too(decided, verdict, f"The job's gate did not pass on {name}.")


def _require_too(decided: pb.Gate, verdict: pb.GateVerdict.ValueType, reason: str) -> None:
    decided.verdict = together(decided.verdict, verdict)
    decided.reason = f"{decided.reason} {reason}".strip()


def _message(made: Calibration, spec: GateSpec, found: Estimate, judged: Metric | None) -> CalibratedMetric:
    few_skipped = made.labelled >= _MIN_COVERAGE * (made.labelled + made.skipped)
    return CalibratedMetric(
        metric=spec.metric,
        estimate=metric_message(found.metric),
        labels_alone=metric_message(found.fit.labels_alone),
        judged=metric_message(judged),
        trust=found.fit.trust,
        worth=found.fit.worth if few_skipped else None,
        more_to_halve=found.fit.more_to_halve if few_skipped else None,
    )


def _gate(made: Calibration, estimate: Metric, spec: GateSpec) -> pb.Gate:
    # Stopping as soon as the interval clears the threshold would pass too often.
    verdict = gate.verdict_for(estimate, threshold_of(spec)) if made.complete else gate.Verdict.inconclusive
    decided = pb.Gate(
        verdict=verdict_message(verdict),
        metric=spec.metric_spec.name,
        against=spec.against.job or spec.against.answer_set or spec.against.reference,
        against_model=spec.against_model,
        value=made.headline.estimate.value,
        estimate=metric_message(estimate),
        threshold=threshold_of(spec),
        items=made.population,
    )
    if spec.HasField("against"):
        decided.against_value = min(max(decided.value - estimate.value, 0.0), 1.0)
    decided.reason = figures_of(decided, MetricSpec(title=f"Calibrated {spec.metric_spec.title.lower()}"))
    if not made.complete:
        decided.reason += " A verdict needs a complete calibration."
    return decided


def _add_agreement(made: Calibration, estimator: Estimator) -> None:
    votes = []
    for item_id, answers in (estimator.whole | estimator.skipped).items():
        for side, (result, values) in enumerate(answers):
            judged = estimator.questions.judged(result)
            for question, value in enumerate(values, 1):
                if value is None:
                    continue
                votes.append((item_id, sign(value), judged[question - 1]))
                if sign(value) != judged[question - 1] and len(made.disagreements) < _LISTED:
                    found = estimator.questions.disagreement(result, question, value)
                    found.item_id = item_id
                    found.against = bool(side)
                    found.evidence = found.evidence[:_EVIDENCE_CHARS]
                    made.disagreements.append(found)
    made.disagreement_count = sum(people != judge for _, people, judge in votes)
    if made.method == "pairwise":
        made.MergeFrom(Calibration(vote_agreement=vote_agreement(votes)))
    else:
        verdicts = [(item_id, bool(people), bool(judge)) for item_id, people, judge in votes]
        made.MergeFrom(Calibration(verdict_agreement=verdict_agreement(verdicts)))


def _add_notes(made: Calibration) -> None:
    if made.labelled < made.drawn:
        start = "Only" if made.complete else "Incomplete: only"
        made.notes.append(f"{start} {made.labelled:,} of the {made.drawn:,} drawn items are fully labelled.")
    if made.skipped:
        made.notes.append(
            f"{how_many(made.skipped, 'item')} before the last label {'is' if made.skipped == 1 else 'are'} "
            "blank, partly labelled or split evenly. What people leave open may not be random, so the "
            "intervals allow for any labels there."
        )
    if made.labelled < min(FEWEST_FOR_TRUST, made.population):
        made.notes.append(
            f"With fewer than {FEWEST_FOR_TRUST} labelled items, the judge's scores are not used."
        )
