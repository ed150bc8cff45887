"""What a model's answers take beside a reference's: their latency, tokens and cost, paired by item."""

import math
from array import array
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from snellen.core.checks import check_range
from snellen.core.errors import InvalidArgument
from snellen.core.stats.intervals import Metric, t_quantile
from snellen.v1.results_pb2 import Answer

# With what both jobs need for each to be compared.
USES = {
    "latency": "the same explicit concurrency, and no batches",
    "tokens": "an endpoint that counts tokens",
    "cost": "prices, and an endpoint that counts tokens",
}


def check_ratios(field: str, ratios: Mapping[str, float]) -> None:
    for name, ratio in ratios.items():
        if name not in USES:
            raise InvalidArgument(f"`{field}` cannot name {name[:80]!r}. It can name: {', '.join(USES)}.")
        check_range(f"The {name} in `{field}` (1.5 allows half as much again)", ratio, 0.01, 10**6)


def use_of(name: str, answers: Sequence[Answer], concurrency: float) -> float | None:
    """Return what one of an item's answers takes on average, or None if none of them says.

    A server answers more slowly under more load, so latency counts only if it was measured at `concurrency`.
    """

    def says(reply: Answer) -> bool:
        return name in reply.usage and (
            name != "latency" or reply.usage.get("concurrency") == concurrency > 0
        )

    replies = [(answer, *answer.rotations) for answer in answers]
    totals = [sum(reply.usage[name] for reply in each) for each in replies if all(map(says, each))]
    return fmean(totals) if totals else None


class PairedUse:
    """One use, on the items for which both jobs know it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.after = array("d")
        self.before = array("d")

    def add(self, answers: Sequence[Answer], reference: Sequence[Answer]) -> None:
        concurrency = max(answer.usage.get("concurrency", 0) for answer in answers)
        after = use_of(self.name, answers, concurrency)
        before = use_of(self.name, reference, concurrency)
        if after is not None and before is not None:
            self.after.append(after)
            self.before.append(before)

    def ratio(self, unasked: float) -> Metric | None:
        """Return the job's use over the reference's. Only the `unasked` share of the items leaves doubt."""
        after, before = np.array(self.after), np.array(self.before)
        if not before.any():
            return None
        value = float(after.sum() / before.sum())
        variance = np.sum((after - value * before) ** 2) / max(len(after) - 1, 1) / before.mean() ** 2
        error = float(t_quantile(len(after) - 1)) * math.sqrt(unasked * variance / len(after))
        return Metric(value, max(value - error, 0), value + error)
