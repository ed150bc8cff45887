"""The PerceptionRubrics metrics."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from snellen.core.stats.intervals import SIGNED, Clusters, Floats, Metric, Sample, ratio

METRICS: tuple[str, ...] = (
    "gated_score",
    "gate_pass_rate",
    "must_right_accuracy",
    "easy_wrong_accuracy",
    "easy_wrong_mean",
    "atomic_accuracy",
    "reliability_gap",
)


class Tally(NamedTuple):
    """One scored answer. Several with the same `item` are repeats."""

    item: str
    must_met: int
    must_total: int
    easy_met: int
    easy_total: int


def gated_score(tally: Tally) -> float:
    """The share of Easy-Wrong rubrics met if every Must-Right rubric is, else 0."""
    if tally.must_met < tally.must_total:
        return 0.0
    return tally.easy_met / tally.easy_total if tally.easy_total else 1.0


class ItemScores:
    """Tallies by item. Repeats are averaged, so an item weighs the same however many of them were scored."""

    def __init__(self, tallies: Sequence[Tally]) -> None:
        self._items = Clusters(tally.item for tally in tallies)
        self.position = self._items.position
        counts = np.array([tally[1:] for tally in tallies], dtype=float).reshape(-1, 4)
        must_met, must_total, easy_met, easy_total = counts.T
        gate, has_easy, one = must_met >= must_total, easy_total > 0, np.ones(len(counts))
        easy_share = easy_met / np.maximum(easy_total, 1)
        self._terms = {
            "gated_score": (gate * np.where(has_easy, easy_share, 1), one),
            "gate_pass_rate": (gate, one),
            "must_right_accuracy": (must_met, must_total),
            "easy_wrong_accuracy": (easy_met, easy_total),
            "easy_wrong_mean": (easy_share, has_easy),
            "atomic_accuracy": (must_met + easy_met, must_total + easy_total),
        }

    def terms(self, metric: str) -> tuple[Floats, Floats]:
        """Each item's part of the metric's numerator and of its denominator."""
        amounts, weights = self._terms[metric]
        return self._items.means(amounts), self._items.means(weights)


def item_scores(tallies: Sequence[Tally]) -> dict[str, float]:
    """Each item's gated score, averaged over its repeats."""
    scores = ItemScores(tallies)
    return dict(zip(map(str, scores.position), scores.terms("gated_score")[0].tolist(), strict=True))


def rubric_metrics(tallies: Sequence[Tally]) -> dict[str, Metric | None]:
    """Every one of `METRICS`, or None where it has nothing to count."""
    scores = ItemScores(tallies)
    return {
        name: _reliability_gap(scores) if name == "reliability_gap" else ratio(*scores.terms(name))
        for name in METRICS
    }


def _reliability_gap(scores: ItemScores) -> Metric | None:
    met, rubrics = scores.terms("atomic_accuracy")
    gate, weights = scores.terms("gate_pass_rate")
    if not rubrics.any():
        return None
    accuracy = met.sum() / rubrics.sum()
    influence = (met - accuracy * rubrics) / rubrics.mean() - (gate - gate.mean())
    return Sample.from_influence(accuracy - gate.mean(), influence, weights, SIGNED).interval()
