"""The WildVision metrics of one model against a baseline, and the judge's position bias."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snellen.core.stats import bradley_terry
from snellen.core.stats.elo import PRIOR_NOTE, PRIOR_REACH, to_elo
from snellen.core.stats.intervals import Bounds, Floats, Metric, ratio
from snellen.core.stats.score_table import ScoreTable

REWARD: Bounds = (-100.0, 100.0)


@dataclass(frozen=True)
class PairwiseMetrics:
    score: Metric
    elo: Metric
    win_rate: Metric
    reward: Metric
    note: str


def game_weights(margins: Floats) -> Floats:
    """Count a "much better" or a "much worse" as three games."""
    return np.where(np.abs(margins) == 2, 3.0, 1.0)


def game_points(margins: Floats) -> Floats:
    """Give 1 for a win, a half for a tie and 0 for a loss."""
    return np.asarray((np.sign(margins) + 1) / 2)


def values_of(margins: Sequence[int]) -> dict[str, float]:
    """Return one answer's means over its games, whose margins run from 2, much better, to -2."""
    games = np.array(margins, dtype=float)
    weights = game_weights(games)
    sums = {
        "points": weights @ game_points(games),
        "weight": weights.sum(),
        "won": np.sum(games > 0),
        "margin": games.sum(),
    }
    return {name: float(total) / len(games) for name, total in sums.items()}


def metrics_of(table: ScoreTable) -> PairwiseMetrics | None:
    """Return the metrics of a table of `values_of`, or None if it has no scored answer."""
    return metrics_from_items(*map(table.means, ("points", "weight", "won", "margin", "scored")))


def metrics_from_items(
    points: Floats, weights: Floats, won: Floats, margins: Floats, games: Floats
) -> PairwiseMetrics | None:
    """Estimate from each item's totals: weighted points and games, then games won, margins and games."""
    score = ratio(points, weights)
    win_rate = ratio(won, games)
    reward = ratio(50 * margins, games, REWARD)
    if not (score and win_rate and reward):
        return None
    logit = _logit(score.value)
    note = ""
    if math.isinf(logit):
        wins = np.array([[0, (weights - points).sum()], [points.sum(), 0]])
        strength = bradley_terry.fit(wins, anchor=0).strength
        logit = float(strength[1] - strength[0])
        note = f"It {'won' if score.value else 'lost'} every game, {PRIOR_NOTE}"
    return PairwiseMetrics(score, elo_of(score, logit), win_rate, reward, note)


def elo_of(score: Metric, logit: float | None = None) -> Metric:
    """Return a score on the Elo scale. A score of 0 or 1 has no logit of its own, and needs one given."""
    if logit is None:
        logit = _logit(score.value)
    # An end at a score of 0 or 1 has no Elo, so the prior's reach stands in.
    low = min(max(_logit(score.low), logit - PRIOR_REACH), logit)
    high = max(min(_logit(score.high), logit + PRIOR_REACH), logit)
    return Metric(to_elo(logit), to_elo(low), to_elo(high))


def position_values(margins: Sequence[int]) -> dict[str, float]:
    """Count what shows a judge's liking for a position, from an answer's margins in both orders.

    The baseline is A in the first game. With one game only, position cannot be told from quality.
    """
    if len(margins) < 2:
        return {}
    first, second = margins
    return {
        "both_orders": 1,
        "flipped": (first > 0, first < 0) != (second > 0, second < 0),
        "won_by_a": [first < 0, second > 0].count(True),
        "decided": 2 - list(margins).count(0),
    }


def _logit(share: float) -> float:
    return math.log(share / (1 - share)) if 0 < share < 1 else math.copysign(math.inf, share - 0.5)
