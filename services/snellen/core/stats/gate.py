"""The release gate: whether a metric, or its change from an earlier job, clears a threshold."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.stats import betting
from snellen.core.stats.intervals import SHARE, SIGNED, Bounds, Floats, Metric, Sample
from snellen.core.stats.rubric_scores import METRICS, ItemScores, Tally
from snellen.core.wording import how_many

GATE_METRICS: tuple[str, ...] = tuple(name for name in METRICS if name != "reliability_gap")


class Verdict(StrEnum):
    passed = "passed"
    failed = "failed"
    inconclusive = "inconclusive"


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    estimate: Metric | None
    # The items that the estimate rests on.
    items: int
    # If inconclusive, about how many items in all would decide it, should the estimate hold.
    items_needed: int | None
    reason: str
    # Whether the estimate's interval is a confidence sequence.
    sequential: bool = False


@dataclass(frozen=True)
class _Evidence:
    """One entry per drawn item. The metric, or its change, is the weighted mean of `values`."""

    subject: str
    bounds: Bounds
    values: Floats
    # 0 where the item is unscored or has nothing that the metric counts.
    weights: Floats
    scored: Floats

    def prefix(self, length: int) -> "_Evidence":
        cut = slice(length)
        return replace(self, values=self.values[cut], weights=self.weights[cut], scored=self.scored[cut])

    def sample(self) -> Sample | None:
        sample = Sample.from_ratio(self.values * self.weights, self.weights, self.bounds)
        return sample and replace(sample, paired=self.bounds == SIGNED)


def difference(metric: str, tallies: Sequence[Tally], against: Sequence[Tally]) -> Metric | None:
    """The metric's change from `against` on the items that both scored. None if there are none."""
    sample = _evidence(metric, tallies, against).sample()
    return sample.interval() if sample else None


def decide(
    metric: str,
    tallies: Sequence[Tally],
    against: Sequence[Tally] | None,
    threshold: float,
    *,
    drawn: int,
    min_coverage: float,
) -> Decision:
    """Judges the paired change from `against`, or without it the metric itself, after `drawn` items."""
    return _decide_fixed(_evidence(metric, tallies, against), threshold, drawn, min_coverage)


def decide_sequentially(
    metric: str,
    tallies: Sequence[Tally],
    against: Sequence[Tally] | None,
    threshold: float,
    *,
    order: Sequence[str],
    population: int,
    min_coverage: float,
) -> Decision:
    """Like `decide`, but may be asked after every item. `order` is the finished prefix of a random order.

    The decision is the one at the first item where the verdict was sure, so it does not depend on when one
    looks, and a longer prefix does not take it back. Once all of `population` is in, it is `decide`'s.
    """
    evidence = _evidence(metric, tallies, against, order)
    if len(order) >= population:
        return _decide_fixed(evidence, threshold, len(order), min_coverage)

    counted = np.flatnonzero(evidence.weights)
    values, weights = evidence.values[counted], evidence.weights[counted]
    above = betting.surely_above(values, weights, evidence.bounds, threshold)
    below = betting.surely_below(values, weights, evidence.bounds, threshold)
    covered = np.cumsum(evidence.scored)[counted] / (counted + 1) >= min_coverage
    verdict, items = Verdict.inconclusive, len(counted)
    if len(sure := np.flatnonzero((above != below) & covered)):
        verdict, items = Verdict.passed if above[sure[0]] else Verdict.failed, int(sure[0]) + 1
        evidence = evidence.prefix(counted[sure[0]] + 1)
    estimate = betting.interval(values[:items], weights[:items], evidence.bounds) if items else None
    decision = _explain(evidence, verdict, estimate, threshold, len(evidence.values), min_coverage)
    return replace(decision, sequential=True)


def _evidence(
    metric: str, tallies: Sequence[Tally], against: Sequence[Tally] | None, order: Sequence[str] | None = None
) -> _Evidence:
    if metric not in GATE_METRICS:
        raise InvalidArgument(f"The gate cannot use {metric!r}. Choose one of: {', '.join(GATE_METRICS)}.")
    if order is None:
        order = sorted({tally.item for tally in tallies})
    values, weights, scored = _side(metric, tallies, order)
    if against is None:
        return _Evidence(metric, SHARE, values, weights, scored)
    before, weights_before, scored_before = _side(metric, against, order)
    weights = weights * (weights_before > 0)
    return _Evidence(f"The change in {metric}", SIGNED, values - before, weights, scored * scored_before)


def _side(metric: str, tallies: Sequence[Tally], order: Sequence[str]) -> tuple[Floats, Floats, Floats]:
    scores = ItemScores(tallies)
    rows = np.array([scores.position.get(item, -1) for item in order], dtype=np.intp)
    # Row -1 is the zero appended for unscored items.
    amounts, weights = (np.append(terms, 0.0)[rows] for terms in scores.terms(metric))
    return amounts / np.where(weights > 0, weights, 1), weights, (rows >= 0).astype(float)


def _decide_fixed(evidence: _Evidence, threshold: float, drawn: int, min_coverage: float) -> Decision:
    sample = evidence.sample()
    estimate = sample.interval() if sample else None
    return _explain(evidence, _verdict(estimate, threshold), estimate, threshold, drawn, min_coverage)


def _verdict(estimate: Metric | None, threshold: float) -> Verdict:
    if estimate and estimate.low >= threshold:
        return Verdict.passed
    if estimate and estimate.high < threshold:
        return Verdict.failed
    return Verdict.inconclusive


def _explain(
    evidence: _Evidence,
    verdict: Verdict,
    estimate: Metric | None,
    threshold: float,
    drawn: int,
    min_coverage: float,
) -> Decision:
    items, scored = int(np.count_nonzero(evidence.weights)), int(evidence.scored.sum())
    paired = evidence.bounds == SIGNED
    if drawn and scored / drawn < min_coverage:
        reason = (
            f"Only {scored:,} of {drawn:,} items were scored{' in both jobs' if paired else ''}, "
            f"and a verdict needs {100 * min_coverage:g}%."
        )
        return Decision(Verdict.inconclusive, estimate, items, None, reason)
    if estimate is None:
        return Decision(Verdict.inconclusive, None, 0, None, "No scored item counts towards this metric.")

    form = "+.4f" if paired else ".4f"
    relation = {Verdict.passed: "is above", Verdict.failed: "is below", Verdict.inconclusive: "includes"}
    reason = (
        f"{evidence.subject} is {estimate.value:{form}} over {how_many(items, 'item')}, and its "
        f"interval ({estimate.low:{form}} to {estimate.high:{form}}) {relation[verdict]} {threshold + 0.0:g}."
    )
    needed = None
    if verdict is Verdict.inconclusive:
        needed = _items_needed(evidence, threshold)
        reason += (
            f" About {needed:,} items in all would decide it."
            if needed
            else " It is too near the threshold for more items to be likely to decide it."
        )
    elif (unscored := drawn - scored) > 0:
        share, (floor, ceiling) = unscored / (items + unscored), evidence.bounds
        low, high = estimate.low, estimate.high
        extreme = Metric(estimate.value, low + share * (floor - low), high + share * (ceiling - high))
        if _verdict(extreme, threshold) is not verdict:
            reason += f" Extreme results on the {unscored:,} unscored could undo this verdict."
    return Decision(verdict, estimate, items, needed, reason)


def _items_needed(evidence: _Evidence, threshold: float) -> int | None:
    sample = evidence.sample()
    assert sample
    counts = range(sample.items + 1, limits.ITEMS + 1)
    first = bisect_left(
        counts,
        True,
        key=lambda items: _verdict(sample.interval(items), threshold) is not Verdict.inconclusive,
    )
    if first == len(counts):
        return None
    # Two digits are all that the guess is good for.
    unit = int(10 ** max(len(str(counts[first])) - 2, 0))
    return -(-counts[first] // unit) * unit
