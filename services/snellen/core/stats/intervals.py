"""The 95% interval of a bounded mean, with whole items as the independent draws."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bounds = tuple[float, float]

SHARE: Bounds = (0.0, 1.0)
SIGNED: Bounds = (-1.0, 1.0)
TAIL = 0.025
Z = NormalDist().inv_cdf(1 - TAIL)


@dataclass(frozen=True)
class Metric:
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float


def t_quantile(freedom: ArrayLike, tail: float = TAIL) -> Floats:
    """Return Student's upper quantile by Fisher's series, within 1% from 2 degrees of freedom on."""
    z = NormalDist().inv_cdf(1 - tail)
    n = np.maximum(np.asarray(freedom, dtype=float), 1)
    first = (z**3 + z) / 4
    second = (5 * z**5 + 16 * z**3 + 3 * z) / 96
    third = (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384
    fourth = (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160
    series = z + first / n + second / n**2 + third / n**3 + fourth / n**4
    return np.where(n > 1, series, 1 / math.tan(math.pi * tail))


def unseen_share(items: ArrayLike, tail: float = TAIL) -> Floats:
    """Return the largest share of a population that so many draws can plausibly miss altogether."""
    return np.asarray(1 - tail ** (1 / np.maximum(np.asarray(items, dtype=float), 1)))


def _lowest_share(share: float, items: float, tail: float) -> float:
    """Return the lower end of Wilson's interval, with the continuity correction, for so many coin flips."""
    share -= 1 / (2 * items)
    if share <= 0:
        return 0.0
    scale = NormalDist().inv_cdf(1 - tail) ** 2 / items
    return (share + scale / 2 - math.sqrt(scale * share * (1 - share) + scale**2 / 4)) / (1 + scale)


@dataclass(frozen=True)
class Sample:
    """What an interval needs to know of the items behind an estimate."""

    value: float
    bounds: Bounds
    items: int
    variance: float
    # The third moment over the second: how fast the variance grows as the mean does.
    lean: float
    # The effective share of the items, below 1 when their weights differ.
    evenness: float
    paired: bool = False
    # Whether it is a mean of shares, one per item, whose variance cannot pass that of a coin.
    of_shares: bool = False

    @classmethod
    def from_influence(cls, value: float, influence: Floats, weights: Floats, bounds: Bounds) -> Self:
        """Describe an estimate whose error is about the mean of `influence`, which has an entry per item."""
        items = len(influence)
        squares = influence**2
        total = float(squares.sum())
        return cls(
            value=min(max(float(value), bounds[0]), bounds[1]),
            bounds=bounds,
            items=items,
            variance=total / max(items - 1, 1),
            lean=float((squares * influence).sum()) / total if total > 1e-20 else 0.0,
            evenness=float((weights.sum() / items) ** 2 / ((weights**2).sum() / items)),
        )

    @classmethod
    def from_ratio(cls, amounts: Floats, weights: Floats, bounds: Bounds = SHARE) -> Self | None:
        """Describe the sum of `amounts` over the sum of `weights`, or return None if nothing has weight."""
        counted = weights > 0
        if not counted.all():  # copies of a million items would show in the peak memory
            amounts = amounts[counted]
            weights = weights[counted]
        if not len(weights):
            return None
        value = float(amounts.sum() / weights.sum())
        sample = cls.from_influence(value, (amounts - value * weights) / weights.mean(), weights, bounds)
        are_shares = (amounts >= 0) & (amounts <= weights)
        return replace(sample, of_shares=bounds == SHARE and bool(are_shares.all()))

    def interval(self, items: int | None = None, tail: float = TAIL) -> Metric:
        """Return the interval, or what it would be with so many `items` of the same kind.

        Like Wilson's, each end uses the variance that would hold if the mean lay there, which matters for
        skewed scores. It also leaves room for items at either bound that the sample happened to miss, so
        items that all agree never give zero width.
        """
        items = items or self.items
        floor, ceiling = self.bounds
        effective = items * self.evenness
        if items == 1:
            return Metric(self.value, floor, ceiling)
        scale = float(t_quantile(effective - 1, tail)) ** 2 / items
        shift = scale * self.lean / 2
        # Paired differences are mostly 0, with rare large ones on both sides. A sample's lean may then be
        # luck, so it can only widen the interval, and the variance allows for a large one that was missed.
        variance = self.variance + 1 / (2 * items) if self.paired else self.variance
        reach = math.sqrt(shift**2 + scale * variance)
        least = reach if self.paired else 0.0
        unseen = float(unseen_share(effective, tail))
        below = max(reach - shift, least, unseen * (self.value - floor))
        above = max(reach + shift, least, unseen * (ceiling - self.value))
        if self.of_shares and not self.paired:
            # With few items the variance is so uncertain that the ends would pass even those of a coin.
            floor = _lowest_share(self.value, effective, tail)
            ceiling = 1 - _lowest_share(1 - self.value, effective, tail)
        return Metric(self.value, max(self.value - below, floor), min(self.value + above, ceiling))


def ratio(amounts: Floats, weights: Floats, bounds: Bounds = SHARE) -> Metric | None:
    """Estimate the sum of `amounts` over the sum of `weights`, or return None if nothing has weight."""
    sample = Sample.from_ratio(amounts, weights, bounds)
    return sample.interval() if sample else None


def mean(values: ArrayLike, bounds: Bounds = SHARE) -> Metric | None:
    """Estimate the mean of one value per item, or return None if there are none."""
    amounts = np.asarray(values, dtype=float)
    return ratio(amounts, np.ones_like(amounts), bounds)


class Clusters:
    """Groups observations by the item that they belong to. Items keep their order of first appearance."""

    def __init__(self, keys: Iterable[Hashable]) -> None:
        position: dict[Hashable, int] = {}
        self.codes = np.array([position.setdefault(key, len(position)) for key in keys], np.intp)
        self.sizes = self.sums(np.ones(len(self.codes)))

    def sums(self, values: ArrayLike) -> Floats:
        return np.bincount(self.codes, np.asarray(values, dtype=float)).astype(float)
