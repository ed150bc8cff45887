"""Fits ratings to games: votes, or a judge's verdicts. `snellen rate` runs it with no database."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.names import case_warnings
from snellen.core.stats import bradley_terry, sandwich, style
from snellen.core.stats.elo import ANCHOR_ELO, place, to_chance
from snellen.core.stats.games import Games
from snellen.core.stats.intervals import SHARE, Bounds, Floats, Ints, Metric, Sample
from snellen.core.stats.pairwise import REWARD, PairwiseMetrics, game_points, game_weights, metrics_from_items
from snellen.methods.estimates import metric_message, set_metric
from snellen.v1 import ratings_pb2 as pb

Flags = NDArray[np.bool_]

_ONLINE_K = 4
# These are indexed by margin + 2.
_OUTCOMES = ("much_worse", "worse", "tie", "better", "much_better")
_MARGINS = np.arange(-2.0, 3.0)
_WEIGHTS = game_weights(_MARGINS)
_POINTS = game_points(_MARGINS)


class _Record(NamedTuple):
    """What one model's own games say, whoever its opponents were."""

    win_rate: Metric
    reward: Metric
    # The questions on which it met a model of its own tier.
    questions: int
    # Set if it only ever met the baseline, so that it gets the very numbers that a job's report would.
    direct: PairwiseMetrics | None


def rate_games(
    games: Games,
    asked: pb.RateModelsRequest,
    *,
    styles: style.Styles | None = None,
    contrasts: Floats | None = None,
    unreadable: int = 0,
    notes: Sequence[str] = (),
) -> pb.Ratings:
    """Rate games with the options that are `asked`. `unreadable` and `notes` are the source's own.

    Style is controlled for by the answers' `styles`, or by `contrasts` if no model played itself.
    """
    against_self = games.model_a == games.model_b
    if self_games := int(against_self.sum()):
        games = games.take(~against_self)
    if not len(games):
        left_out = f" ({unreadable:,} had no verdict, and {self_games:,} set a model against itself)"
        raise InvalidArgument(f"There are no games to rate{left_out if unreadable or self_games else ''}.")
    models = games.players[0]
    if len(models) > limits.RATED_MODELS:
        raise InvalidArgument(f"There are {len(models):,} models, over the limit of {limits.RATED_MODELS:,}.")
    if asked.baseline and asked.baseline not in models:
        near = ", ".join(get_close_matches(asked.baseline, models, cutoff=0))
        raise InvalidArgument(f"The baseline {asked.baseline!r} has no games. The nearest names: {near}.")

    contrasts = contrasts if styles is None else style.contrasts(games, styles)
    categories = games.used(games.category) if games.category.any() else {"": 0}
    table = table_of(games, asked.baseline, contrasts, matrices=asked.matrices)
    table.unreadable_games = unreadable
    table.self_games = self_games
    table.notes.extend([*notes, *case_warnings("models", models), *case_warnings("categories", categories)])
    if table.groups > 1:
        table.notes.append(
            f"The models form {table.groups:,} groups that never met. "
            "Ratings can be compared only within a group."
        )
    if asked.online:
        _add_online_elo(table, games)
    if asked.by_category:
        _add_categories(table, games, categories, contrasts)
    return table


def _add_categories(table: pb.Ratings, games: Games, names: dict[str, int], contrasts: Floats | None) -> None:
    if len(names) > limits.DOMAINS:
        raise InvalidArgument(f"There are {len(names):,} categories, over the limit of {limits.DOMAINS:,}.")
    for name, number in names.items():
        rows = games.category == number
        if name:
            own = table_of(games.take(rows), table.baseline, None if contrasts is None else contrasts[rows])
            table.categories.add(category=name, ratings=own.ratings, baseline=own.baseline, games=own.games)
        else:
            table.notes.append(
                f"Games with no category, which count in the overall ratings only: {rows.sum():,}."
            )


def table_of(games: Games, baseline: str, contrasts: Floats | None, *, matrices: bool = False) -> pb.Ratings:
    """Rate every model, with `baseline` at 1000 if it played, else the mean.

    There must be a game, and none of a model against itself. `contrasts` turns on style control.
    """
    models, a, b = games.players
    size = len(models)
    cluster = games.clusters()
    anchor = models.index(baseline) if baseline and baseline in models else None
    table = pb.Ratings(
        baseline="" if anchor is None else baseline, games=len(games), style_controlled=contrasts is not None
    )
    # `outcomes[a, b, margin + 2]` counts the games from a's side, and `cell` is each game's place in it.
    cell = (a * size + b) * 5 + games.margin + 2
    outcomes = np.bincount(cell, minlength=size * size * 5).reshape(size, size, 5)
    outcomes = outcomes + outcomes.transpose(1, 0, 2)[:, :, ::-1]
    wins = outcomes @ (_WEIGHTS * _POINTS)
    fit = bradley_terry.fit(wins, anchor)

    only_met_baseline = np.zeros(size, bool)
    if contrasts is None:
        surplus = _WEIGHTS * (_POINTS - fit.chances()[:, :, None]) * fit.same_tier()[:, :, None]
        if cluster is None:
            squares = (outcomes * surplus**2).sum(axis=2)
            scatter = np.diag(squares.sum(axis=1)) - squares
        else:
            own = surplus.ravel()[cell]
            scatter = sandwich.scatter(np.tile(cluster, 2), np.append(a, b), np.append(own, -own), size)
        covariance = fit.covariance(scatter)
        if anchor is not None:
            only_met_baseline = outcomes[:, anchor].sum(axis=1) == outcomes.sum(axis=(1, 2))
    else:
        fit, covariance, effects = style.control(fit, games, contrasts)
        for feature, elo in effects.items():
            table.style_effects.add(feature=feature, elo=metric_message(elo))

    if cluster is None:
        records = list(_records_of_lone_games(outcomes, fit.tier, only_met_baseline))
    else:
        records = list(_records_by_question(games, cluster, fit.tier, only_met_baseline))
    standings = place(fit, wins, covariance, np.array([each.questions for each in records], float), anchor)
    order = sorted(range(size), key=lambda i: (standings[i].group, standings[i].rank))
    for i in order:
        standing, record, counts = standings[i], records[i], outcomes[i].sum(axis=0).tolist()
        rating = table.ratings.add(
            model=models[i],
            elo=metric_message((record.direct or standing).elo),
            win_rate=metric_message(record.win_rate),
            reward=metric_message(record.reward),
            rank=standing.rank,
            rank_low=standing.rank_low,
            rank_high=standing.rank_high,
            group=standing.group + 1,
            note=standing.note,
            games=sum(counts),
            **dict(zip(_OUTCOMES, counts, strict=True)),
        )
        if record.direct:
            set_metric(rating, "score", record.direct.score)
        elif anchor is not None and standing.group == 0:
            elo = standing.elo
            set_metric(rating, "score", Metric(to_chance(elo.value), to_chance(elo.low), to_chance(elo.high)))
    table.groups = table.ratings[-1].group
    if matrices:
        _add_matchups(table, outcomes[np.ix_(order, order)])
    return table


def _add_matchups(table: pb.Ratings, outcomes: Ints) -> None:
    models = [rating.model for rating in table.ratings]
    for a, b in np.argwhere(outcomes.any(axis=2)).tolist():
        much_worse, worse, ties, better, much_better = outcomes[a, b].tolist()
        wins = better + much_better
        decided = wins + worse + much_worse
        table.matchups.add(
            model=models[a],
            opponent=models[b],
            games=decided + ties,
            wins=wins,
            ties=ties,
            win_fraction=wins / decided if decided else None,
        )


def _add_online_elo(table: pb.Ratings, games: Games) -> None:
    """Apply chess's running update in the games' order. All start at 1000, and the baseline ends there."""
    models, first, second = games.players
    elo = [ANCHOR_ELO] * len(models)
    steps = (_ONLINE_K * _WEIGHTS)[games.margin + 2].tolist()
    results = _POINTS[games.margin + 2].tolist()
    for a, b, step, points in zip(first.tolist(), second.tolist(), steps, results, strict=True):
        change = step * (points - 1 / (1 + 10 ** ((elo[b] - elo[a]) / 400)))
        elo[a] += change
        elo[b] -= change
    by_model = dict(zip(models, elo, strict=True))
    for rating in table.ratings:
        rating.online_elo = ANCHOR_ELO + (by_model[rating.model] - by_model.get(table.baseline, ANCHOR_ELO))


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
    _, a, b = games.players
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
