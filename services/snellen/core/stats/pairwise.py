"""The WildVision metrics of one model against a baseline, and the judge's position bias."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snellen.core.stats import bradley_terry
from snellen.core.stats.elo import PRIOR_NOTE, PRIOR_REACH, to_elo
from snellen.core.stats.intervals import Bounds, Clusters, Floats, Metric, ratio

REWARD: Bounds = (-100.0, 100.0)


@dataclass(frozen=True)
class PairwiseMetrics:
    score: Metric
    elo: Metric
    win_rate: Metric
    reward: Metric
    note: str


def game_weights(margins: Floats) -> Floats:
    """A "much better" or "much worse" counts as three games."""
    return np.where(np.abs(margins) == 2, 3.0, 1.0)


def game_points(margins: Floats) -> Floats:
    """1 for a win, a half for a tie and 0 for a loss."""
    return np.asarray((np.sign(margins) + 1) / 2)


def pairwise_metrics(games: Sequence[tuple[str, int]]) -> PairwiseMetrics | None:
    """From games of (item, margin), with margins from 2, much better than the baseline, to -2.

    An item weighs the same however many of its games were scored.
    """
    items = Clusters(item for item, _ in games)
    margins, ones = np.array([margin for _, margin in games], dtype=float), np.ones(len(items.sizes))
    weights = game_weights(margins)
    return metrics_from_items(
        items.means(weights * game_points(margins)),
        items.means(weights),
        items.means(margins > 0),
        items.means(margins),
        ones,
    )


def metrics_from_items(
    points: Floats, weights: Floats, won: Floats, margins: Floats, games: Floats
) -> PairwiseMetrics | None:
    """From each item's totals: weighted points and games, then games won, margins and games."""
    score, win_rate, reward = ratio(points, weights), ratio(won, games), ratio(50 * margins, games, REWARD)
    if not (score and win_rate and reward):
        return None
    logit, note = _logit(score.value), ""
    if math.isinf(logit):
        wins = np.array([[0, (weights - points).sum()], [points.sum(), 0]])
        strength = bradley_terry.fit(wins, anchor=0).strength
        logit = float(strength[1] - strength[0])
        note = f"It {'won' if score.value else 'lost'} every game, {PRIOR_NOTE}"
    # An end at a score of 0 or 1 has no Elo, so the prior's reach stands in.
    low = min(max(_logit(score.low), logit - PRIOR_REACH), logit)
    high = max(min(_logit(score.high), logit + PRIOR_REACH), logit)
    return PairwiseMetrics(score, Metric(to_elo(logit), to_elo(low), to_elo(high)), win_rate, reward, note)


def position_bias(pairs: Sequence[tuple[str, int, int | None]]) -> tuple[Metric | None, Metric | None]:
    """The order flip rate and the first position's share of wins.

    Each pair is (item, the candidate's margin with the baseline shown first, the same with it shown second).
    Pairs judged in one order only are left out of both: there, position cannot be told from quality.
    """
    both = [(item, first, second) for item, first, second in pairs if second is not None]
    items = Clusters(item for item, _, _ in both)
    first, second = np.sign(np.array([pair[1:] for pair in both], dtype=float).reshape(-1, 2)).T
    won_by_a = items.sums(first < 0) + items.sums(second > 0)
    decided = items.sums(first != 0) + items.sums(second != 0)
    return ratio(items.sums(first != second), items.sizes), ratio(won_by_a, decided)


def _logit(share: float) -> float:
    return math.log(share / (1 - share)) if 0 < share < 1 else math.copysign(math.inf, share - 0.5)
