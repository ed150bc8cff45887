"""Rates models from the games between them: votes, or a judge's verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from snellen.core.stats import bradley_terry, sandwich, style
from snellen.core.stats.elo import ANCHOR_ELO, Standing, place, to_chance
from snellen.core.stats.games import Games
from snellen.core.stats.intervals import Floats, Ints, Metric, ratio
from snellen.core.stats.pairwise import REWARD, game_points, game_weights, metrics_from_items

ONLINE_K = 4

# Indexed by margin + 2.
_MARGINS = np.arange(-2.0, 3.0)
_WEIGHTS, _POINTS = game_weights(_MARGINS), game_points(_MARGINS)


@dataclass(frozen=True)
class Rating:
    model: str
    standing: Standing
    # The chance of beating the baseline. None without one, or if the two never met, even through others.
    score: Metric | None
    win_rate: Metric
    reward: Metric
    # Its games by margin, from much worse to much better.
    outcomes: tuple[int, ...]


@dataclass(frozen=True)
class Table:
    # By group, then best first.
    ratings: list[Rating]
    # [a, b, margin + 2]: counts of games from a's side, with the models in the order of `ratings`.
    outcomes: Ints
    style_effects: dict[str, Metric]


def rate(games: Games, baseline: str | None = None, contrasts: Floats | None = None) -> Table:
    """Rates every model, with `baseline` at 1000 if it played, else the mean.

    There must be a game, and none of a model against itself. `contrasts` turns on style control.
    """
    models, a, b = games.players()
    size, cluster = len(models), games.clusters()
    anchor = models.index(baseline) if baseline is not None and baseline in models else None
    cell = (a * size + b) * 5 + (games.margin + 2)
    outcomes = np.bincount(cell, minlength=size * size * 5).reshape(size, size, 5)
    outcomes = outcomes + outcomes.transpose(1, 0, 2)[:, :, ::-1]
    wins = outcomes @ (_WEIGHTS * _POINTS)
    fit, effects = bradley_terry.fit(wins, anchor), {}

    if contrasts is None:
        surplus = _WEIGHTS * (_POINTS - fit.chances()[:, :, None]) * fit.same_tier()[:, :, None]
        if cluster is None:
            squares = (outcomes * surplus**2).sum(axis=2)
            scatter = np.diag(squares.sum(axis=1)) - squares
        else:
            own = surplus.ravel()[cell]
            scatter = sandwich.scatter(np.tile(cluster, 2), np.append(a, b), np.append(own, -own), size)
        covariance = fit.covariance(scatter)
    else:
        each = np.arange(len(games)) if cluster is None else cluster
        styled = style.control(fit, a, b, games.margin.astype(float), each, contrasts)
        fit, covariance, effects = styled.fit, styled.covariance, styled.effects

    questions, records = np.zeros(size), []
    for i, (margins, question, inner) in enumerate(_records(games, a, b, cluster, fit.tier)):
        played, won, lead = (_by_question(question, x) for x in (np.ones(len(margins)), margins > 0, margins))
        questions[i] = np.count_nonzero(_by_question(question, inner))
        direct = None
        # One that only ever met the baseline gets the very numbers that a job's report would give it.
        if anchor is not None and contrasts is None and outcomes[i, anchor].sum() == len(margins):
            weights = game_weights(margins)
            points = _by_question(question, weights * game_points(margins))
            direct = metrics_from_items(points, _by_question(question, weights), won, lead, played)
        records.append((ratio(won, played), ratio(50 * lead, played, REWARD), direct))

    ratings = []
    for i, standing in enumerate(place(fit, wins, covariance, questions, anchor)):
        (win_rate, reward, direct), elo, score = records[i], standing.elo, None
        assert win_rate and reward
        if direct:
            standing, score = replace(standing, elo=direct.elo), direct.score
        elif anchor is not None and standing.group == 0:
            score = Metric(to_chance(elo.value), to_chance(elo.low), to_chance(elo.high))
        counts = tuple(outcomes[i].sum(axis=0).tolist())
        ratings.append(Rating(models[i], standing, score, win_rate, reward, counts))
    order = sorted(range(size), key=lambda i: (ratings[i].standing.group, ratings[i].standing.rank))
    return Table([ratings[i] for i in order], outcomes[np.ix_(order, order)], effects)


def online_elo(games: Games, baseline: str | None = None) -> dict[str, float]:
    """Chess's running update, in the games' order. Everyone starts at 1000, and the baseline ends there."""
    models, first, second = games.players()
    elo, kind = [ANCHOR_ELO] * len(models), games.margin + 2
    steps, results = (ONLINE_K * _WEIGHTS)[kind].tolist(), _POINTS[kind].tolist()
    for a, b, step, points in zip(first.tolist(), second.tolist(), steps, results, strict=True):
        change = step * (points - 1 / (1 + 10 ** ((elo[b] - elo[a]) / 400)))
        elo[a] += change
        elo[b] -= change
    ratings = dict(zip(models, elo, strict=True))
    origin = ratings.get(baseline or "", ANCHOR_ELO)
    return {model: ANCHOR_ELO + (rating - origin) for model, rating in ratings.items()}


def _records(
    games: Games, a: Ints, b: Ints, cluster: Ints | None, tier: Ints
) -> Iterator[tuple[Floats, Ints | None, Floats]]:
    """For each model, its games' margins, their questions numbered from 0, and which stayed in its tier."""
    player, inner = np.append(a, b), np.tile(tier[a] == tier[b], 2)
    margins = np.append(games.margin, -games.margin)
    # NumPy sorts 16-bit keys by radix, several times faster.
    order = np.argsort(player.astype(np.min_scalar_type(len(tier))), kind="stable")
    for rows in np.split(order, np.cumsum(np.bincount(player))[:-1]):
        question = None if cluster is None else np.unique(cluster[rows % len(a)], return_inverse=True)[1]
        yield margins[rows].astype(float), question, inner[rows]


def _by_question(question: Ints | None, values: ArrayLike) -> Floats:
    numbers = np.asarray(values, dtype=float)
    return numbers if question is None else np.bincount(question, numbers).astype(float)
