"""Rates models from the games between them: votes, or a judge's verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snellen.core.stats import bradley_terry, sandwich, style
from snellen.core.stats.elo import ANCHOR_ELO, Standing, place, to_chance
from snellen.core.stats.games import Games
from snellen.core.stats.intervals import SHARE, Bounds, Floats, Ints, Metric, Sample
from snellen.core.stats.pairwise import REWARD, PairwiseMetrics, game_points, game_weights, metrics_from_items

Flags = NDArray[np.bool_]

ONLINE_K = 4

# Indexed by margin + 2.
_MARGINS = np.arange(-2.0, 3.0)
_WEIGHTS = game_weights(_MARGINS)
_POINTS = game_points(_MARGINS)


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


@dataclass(frozen=True)
class _Record:
    """What one model's own games say, whoever its opponents were."""

    win_rate: Metric
    reward: Metric
    # The questions on which it met a model of its own tier.
    questions: int
    # Set if it only ever met the baseline, so that it gets the very numbers that a job's report would.
    direct: PairwiseMetrics | None


def rate(games: Games, baseline: str | None = None, contrasts: Floats | None = None) -> Table:
    """Rate every model, with `baseline` at 1000 if it played, else the mean.

    There must be a game, and none of a model against itself. `contrasts` turns on style control.
    """
    models, a, b = games.players()
    size = len(models)
    cluster = games.clusters()
    anchor = models.index(baseline) if baseline is not None and baseline in models else None
    # The index of [a, b, margin + 2], worked out in place, since each copy takes 8 MB a million games.
    cell = a * size
    cell += b
    cell *= 5
    cell += games.margin + 2
    outcomes = np.bincount(cell, minlength=size * size * 5).reshape(size, size, 5)
    outcomes = outcomes + outcomes.transpose(1, 0, 2)[:, :, ::-1]
    wins = outcomes @ (_WEIGHTS * _POINTS)
    fit = bradley_terry.fit(wins, anchor)

    effects = {}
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
        fit = styled.fit
        covariance = styled.covariance
        effects = styled.effects

    only_met_baseline = np.zeros(size, bool)
    if anchor is not None and contrasts is None:
        only_met_baseline = outcomes[:, anchor].sum(axis=1) == outcomes.sum(axis=(1, 2))
    if cluster is None:
        records = list(_records_of_lone_games(outcomes, fit.tier, only_met_baseline))
    else:
        records = list(_records_by_question(games, cluster, fit.tier, only_met_baseline))

    ratings = []
    questions = np.array([record.questions for record in records], float)
    for i, standing in enumerate(place(fit, wins, covariance, questions, anchor)):
        record = records[i]
        score = None
        if record.direct:
            standing = replace(standing, elo=record.direct.elo)
            score = record.direct.score
        elif anchor is not None and standing.group == 0:
            elo = standing.elo
            score = Metric(to_chance(elo.value), to_chance(elo.low), to_chance(elo.high))
        counts = tuple(outcomes[i].sum(axis=0).tolist())
        ratings.append(Rating(models[i], standing, score, record.win_rate, record.reward, counts))
    order = sorted(range(size), key=lambda i: (ratings[i].standing.group, ratings[i].standing.rank))
    return Table([ratings[i] for i in order], outcomes[np.ix_(order, order)], effects)


def online_elo(games: Games, baseline: str | None = None) -> dict[str, float]:
    """Apply chess's running update in the games' order. All start at 1000, and the baseline ends there."""
    models, first, second = games.players()
    elo = [ANCHOR_ELO] * len(models)
    steps = (ONLINE_K * _WEIGHTS)[games.margin + 2].tolist()
    results = _POINTS[games.margin + 2].tolist()
    for a, b, step, points in zip(first.tolist(), second.tolist(), steps, results, strict=True):
        change = step * (points - 1 / (1 + 10 ** ((elo[b] - elo[a]) / 400)))
        elo[a] += change
        elo[b] -= change
    ratings = dict(zip(models, elo, strict=True))
    origin = ratings.get(baseline or "", ANCHOR_ELO)
    return {model: ANCHOR_ELO + (rating - origin) for model, rating in ratings.items()}


def _records_of_lone_games(outcomes: Ints, tier: Ints, only_met_baseline: Flags) -> Iterator[_Record]:
    """Where no two games share a question, each model's five counts say all that its games do."""
    for model, by_opponent in enumerate(outcomes):
        counts = by_opponent.sum(axis=0)
        direct = None
        if only_met_baseline[model]:
            direct = _pairwise_metrics(np.repeat(_MARGINS, counts), np.arange(counts.sum()))
        yield _Record(
            win_rate=_mean_of_counted((_MARGINS > 0).astype(float), counts, SHARE),
            reward=_mean_of_counted(50 * _MARGINS, counts, REWARD),
            questions=int(by_opponent[tier == tier[model]].sum()),
            direct=direct,
        )


def _mean_of_counted(values: Floats, counts: Ints, bounds: Bounds) -> Metric:
    """Return what `ratio` would for items of equal weight, of which `counts[i]` have `values[i]`."""
    items = int(counts.sum())
    mean = float(counts @ values) / items
    squares = float(counts @ (values - mean) ** 2)
    cubes = float(counts @ (values - mean) ** 3)
    sample = Sample(
        value=mean,
        bounds=bounds,
        items=items,
        variance=squares / max(items - 1, 1),
        lean=cubes / squares if squares else 0.0,
        evenness=1.0,
    )
    return sample.interval()


def _records_by_question(
    games: Games, cluster: Ints, tier: Ints, only_met_baseline: Flags
) -> Iterator[_Record]:
    _, a, b = games.players()
    # Each game comes twice, once from each side.
    player = np.append(a, b)
    all_margins = np.append(games.margin, -games.margin)
    is_within_tier = np.tile(tier[a] == tier[b], 2)
    # NumPy sorts 16-bit keys by radix, several times faster.
    order = np.argsort(player.astype(np.min_scalar_type(len(tier))), kind="stable")
    for model, rows in enumerate(np.split(order, np.cumsum(np.bincount(player))[:-1])):
        margins = all_margins[rows].astype(float)
        question = np.unique(cluster[rows % len(a)], return_inverse=True)[1]
        own = _pairwise_metrics(margins, question)
        yield _Record(
            win_rate=own.win_rate,
            reward=own.reward,
            questions=len(np.unique(question[is_within_tier[rows]])),
            direct=own if only_met_baseline[model] else None,
        )


def _pairwise_metrics(margins: Floats, question: Ints) -> PairwiseMetrics:
    """Return the metrics of one model's games, whose questions are numbered from 0."""
    weights = game_weights(margins)
    columns = (weights * game_points(margins), weights, margins > 0, margins, None)
    metrics = metrics_from_items(*(np.bincount(question, each).astype(float) for each in columns))
    assert metrics
    return metrics
