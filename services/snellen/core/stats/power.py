"""What a gate will be able to tell, worked out before any answer is asked for."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

from snellen.core import limits
from snellen.core.stats.intervals import SHARE, SIGNED, TAIL, Sample

POWER = 0.8  # a gate "can" do what it does in this share of runs
_Z = NormalDist().inv_cdf(POWER)
_STEPS = 1_000  # a tenth of a point is as fine as a forecast gets


@dataclass(frozen=True, slots=True)
class Reference:
    """What is known of the scores that a model will be compared with, item by item."""

    items: int
    mean: float = 1.0
    mean_square: float = 1.0
    # The variance of an item's change when the model has not changed, and only answers differently by chance.
    noise: float = 0.0
    evenness: float = 1.0  # the effective share of the items, below 1 when their weights differ
    cluster_size: float = 1.0  # items per independent draw. The figures above are then those of a draw.

    @property
    def variance(self) -> float:
        return max(self.mean_square - self.mean**2, 0)

    @property
    def draws(self) -> int:
        return max(round(self.items / self.cluster_size), 1)


def pass_chance(reference: Reference, tolerance: float) -> float:
    """Return the chance that an unchanged model passes."""
    room = tolerance - _margin(reference)
    if not reference.noise:
        return 1.0 if room >= 0 else 0.0
    return NormalDist(0, _error(reference, 0)).cdf(room)


def least_tolerance(reference: Reference) -> float:
    """Return the smallest tolerance at which an unchanged model can pass, in tenths of a point."""
    return min(math.ceil(_STEPS * (_margin(reference) + _Z * _error(reference, 0))) / _STEPS, 1.0)


def items_needed(reference: Reference, tolerance: float) -> int | None:
    """Return on how many such items an unchanged model can pass, or None if no benchmark is large enough."""
    counts = range(2, limits.ITEMS + 1)
    return first_count(counts, lambda items: pass_chance(replace(reference, items=items), tolerance) >= POWER)


def smallest_drop(reference: Reference, tolerance: float, gates: int = 1) -> float | None:
    """Return the smallest true drop that the gate can fail, or None if it could not fail even a total loss.

    The drop is taken to come from some items losing their whole score, which is the hardest kind to see.
    """

    def fails(step: int) -> bool:
        drop = step / _STEPS
        seen = max(drop - _Z * _error(reference, drop), 0)  # in all but the luckiest runs, at least this
        return _change(reference, seen).interval(tail=TAIL / gates).high < -tolerance

    step = first_count(range(1, math.floor(_STEPS * reference.mean) + 1), fails)
    return None if step is None else step / _STEPS


def highest_min_score(reference: Reference) -> float:
    """Return the highest minimum score that a model with the reference's own scores would pass."""
    lean = _typical_score(reference) - 2 * reference.mean if reference.variance else 0
    sample = Sample(reference.mean, SHARE, reference.draws, reference.variance, lean, reference.evenness)
    return sample.interval().low


def first_count(counts: range, holds: Callable[[int], bool]) -> int | None:
    """Return the first count for which something holds that also holds for all after it."""
    place = bisect_left(counts, True, key=holds)
    return counts[place] if place < len(counts) else None


def _typical_score(reference: Reference) -> float:
    """Return the score of the items that carry the mean: 1 where an answer is either right or wrong."""
    return reference.mean_square / reference.mean if reference.mean else 0.0


def _change(reference: Reference, drop: float) -> Sample:
    """Return the sample of changes in which just enough items have lost their score to make this drop."""
    lost = _typical_score(reference)
    unharmed = 1 - drop / reference.mean if drop else 1
    return Sample(
        value=-drop,
        bounds=SIGNED,
        items=reference.draws,
        variance=max(drop * (lost - drop), 0) + unharmed * reference.noise,
        lean=2 * drop - lost if drop else 0.0,
        evenness=reference.evenness,
        paired=True,
    )


def _margin(reference: Reference) -> float:
    """Return how far an unchanged model's interval reaches below its estimate."""
    return -_change(reference, 0).interval().low


def _error(reference: Reference, drop: float) -> float:
    return math.sqrt(_change(reference, drop).variance / reference.draws)
