"""A suite's overall gate: the weighted mean of several benchmarks' estimates.

The mean's variance is the weighted sum of theirs. Each side of its interval is built from the same side of
each benchmark's (Zou and Donner's recovery of variance estimates), so skew and clusters carry over.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import NormalDist

from snellen.core.stats.gate import Verdict
from snellen.core.stats.intervals import TAIL, Metric, Z


def combined_width(widths: Sequence[float], weights: Sequence[float], revisions: Sequence[object]) -> float:
    """Return how far the weighted mean may be off, if each of its terms may be off by that much.

    Terms from one revision rest on the same items, so their errors may all go the same way.
    """
    by_revision: dict[object, float] = defaultdict(float)
    for width, weight, revision in zip(widths, weights, revisions, strict=True):
        by_revision[revision] += width * weight
    return math.hypot(*by_revision.values()) / sum(weights)


def mean_of(estimates: Sequence[Metric], weights: Sequence[float], revisions: Sequence[object]) -> Metric:
    value = sum(each.value * weight for each, weight in zip(estimates, weights, strict=True)) / sum(weights)
    below = combined_width([each.value - each.low for each in estimates], weights, revisions)
    above = combined_width([each.high - each.value for each in estimates], weights, revisions)
    return Metric(value, value - below, value + above)


def decide(change: Metric, tolerance: float, gates: int) -> Verdict:
    """Judge the mean's change. It shares the chance of a false failure with the suite's other `gates`."""
    margin = change.value + tolerance
    if margin >= _reach(change, tolerance, gates):
        return Verdict.passed
    if -margin > _reach(change, tolerance, gates):
        return Verdict.failed
    return Verdict.inconclusive


def times_as_many(change: Metric, tolerance: float, gates: int) -> float:
    """Return how many times as many items would decide it, should the estimate hold."""
    margin = change.value + tolerance
    return (_reach(change, tolerance, gates) / margin) ** 2 if margin else math.inf


def _reach(change: Metric, tolerance: float, gates: int) -> float:
    """Return how far from the limit the estimate must lie for a verdict on its side."""
    if change.value >= -tolerance:
        return change.value - change.low
    return (change.high - change.value) * NormalDist().inv_cdf(1 - TAIL / gates) / Z
