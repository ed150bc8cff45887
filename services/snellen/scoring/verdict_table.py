"""Checks of a benchmark itself, from several jobs' verdicts on one revision.

Each uses only the items that every job scored, so that the jobs are compared on the same ground.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from snellen.core.stats.correlation import pearson, spearman
from snellen.core.stats.intervals import Floats, Metric
from snellen.methods.estimates import metric_message
from snellen.v1.leaderboard_pb2 import GateFit, RubricStability

SHARES = (0.2, 0.4, 0.6, 0.8)
_DRAWS = 100


class Judged(NamedTuple):
    """Whether one scored answer met each rubric, in the item's order. The same `item` again is a repeat."""

    item: str
    must: Sequence[bool]
    easy: Sequence[bool]


class Verdicts:
    """All verdicts in a row. An item's Must-Right rubrics are one group, its Easy-Wrong ones the next."""

    def __init__(self, jobs: Sequence[Sequence[Judged]]) -> None:
        repeats = [Counter(answer.item for answer in job) for job in jobs]
        items = {each.item: each for each in sorted(jobs[0]) if all(each.item in own for own in repeats)}
        self.rubrics = [
            (item, n) for item, each in items.items() for n in range(len(each.must) + len(each.easy))
        ]
        self._sizes = np.array([len(kind) for each in items.values() for kind in (each.must, each.easy)], int)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._group = np.repeat(np.arange(len(self._sizes)), self._sizes)
        first_rubric = dict(zip(items, self._starts[::2], strict=True))

        answers = [(number, each) for number, job in enumerate(jobs) for each in job if each.item in items]
        self._job = np.array([number for number, _ in answers], int)
        self._weight = np.array([1 / (len(items) * repeats[number][each.item]) for number, each in answers])
        met = [(*each.must, *each.easy) for _, each in answers]
        self._missed = ~np.array([verdict for verdicts in met for verdict in verdicts], bool)
        counts = np.array([len(verdicts) for verdicts in met], int)
        answer = np.repeat(np.arange(len(answers)), counts)
        place = np.arange(len(answer)) - (np.cumsum(counts) - counts)[answer]
        self._rubric = np.array([first_rubric[each.item] for _, each in answers], int)[answer] + place
        self._answer_and_kind = 2 * answer + self._group[self._rubric] % 2

    def _counts(self, kept: Floats) -> tuple[Floats, Floats, Floats]:
        """Return for each answer whether it passes the gate, and its Easy-Wrong rubrics: met, and in all."""
        used = kept[self._rubric]
        asked = np.bincount(self._answer_and_kind, used, 2 * len(self._job)).astype(float)
        missed = np.bincount(self._answer_and_kind, used * self._missed, 2 * len(self._job))
        return (missed[::2] == 0).astype(float), asked[1::2] - missed[1::2], asked[1::2]

    def _mean_by_job(self, values: Floats) -> Floats:
        return np.bincount(self._job, self._weight * values).astype(float).round(12)

    def _scores(self, share: float, rng: np.random.Generator) -> Floats:
        """Score every job on the same random share of the rubrics. A group keeps one at least."""
        shuffled = np.argsort(self._group + rng.random(len(self._group))) - self._starts[self._group]
        kept = shuffled < np.maximum(np.round(share * self._sizes), 1)[self._group]
        passed, met, asked = self._counts(kept.astype(float))
        return self._mean_by_job(passed * np.where(asked > 0, met / np.maximum(asked, 1), 1))

    def stability(self, share: float) -> RubricStability:
        """Find what happens to the jobs' gated scores when only `share` of each item's rubrics is used."""
        rng = np.random.default_rng(0)
        full = self._scores(1, rng)
        scores = np.array([self._scores(share, rng) for _ in range(_DRAWS)])
        found = RubricStability(share=share, score_deviation=scores.std(axis=0).mean())
        if full.min() < full.max():
            found.rank_correlation = fmean(r.value if (r := spearman(full, row)) else 0.0 for row in scores)
            ahead = full[:, None] > full
            found.same_ranking = fmean((row[:, None] > row)[ahead].all() for row in scores)
        return found

    def gate_fit(self) -> GateFit | None:
        """Return the R², slope and intercept of the line from Easy-Wrong accuracy to the pass rate."""
        y, met, asked = map(self._mean_by_job, self._counts(np.ones(len(self.rubrics))))
        if len(y) < 3 or not asked.all() or (r := pearson(x := met / asked, y)) is None:
            return None
        ends = (r.low**2, r.high**2)
        slope = r.value * float(y.std() / x.std())
        r_squared = Metric(r.value**2, 0.0 if r.low <= 0 <= r.high else min(ends), max(ends))
        return GateFit(
            r_squared=metric_message(r_squared), slope=slope, intercept=y.mean() - slope * x.mean()
        )

    def missed_shares(self) -> Floats:
        """Return the share of all answers that fail each of `rubrics`, each an item and a place in it."""
        return np.asarray(np.bincount(self._rubric, self._missed) / np.bincount(self._rubric))
