"""Ratings and correlations as API messages. `snellen rate` runs this too, so it must need no database."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

import numpy as np

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.names import case_warnings, clean_name, folded_name
from snellen.core.stats import correlation, ratings, style
from snellen.core.stats.games import VOTE_MARGINS, Game, Games
from snellen.core.stats.intervals import Floats
from snellen.methods.estimates import metric_message
from snellen.v1 import ratings_pb2

_LEAST_MODELS_TO_CORRELATE = 3


def rate_models(request: ratings_pb2.RateModelsRequest) -> ratings_pb2.Ratings:
    """Answer ScoringService.RateModels. It can compute for seconds, so call it off the event loop."""
    if len(request.votes) > limits.VOTES:
        raise InvalidArgument(f"The request is over the limit of {limits.VOTES:,} votes.")
    games = Games.of([_game(vote, f"votes[{i}]") for i, vote in enumerate(request.votes)])
    styles: dict[tuple[str, str], tuple[int, ...]] = {}
    for i, answer in enumerate(request.answers):
        measured = style.measure(answer.output)
        if styles.setdefault((folded_name(answer.model), answer.question_id.strip()), measured) != measured:
            raise InvalidArgument(f"answers[{i}]: the model already has a different answer to that question.")
    return rate_games(
        games,
        baseline=folded_name(request.baseline) or None,
        by_category=request.by_category,
        matrices=request.matrices,
        online=request.online,
        styles=styles or None,
    )


def rate_games(
    games: Games,
    *,
    baseline: str | None = None,
    by_category: bool = False,
    matrices: bool = False,
    online: bool = False,
    styles: style.Styles | None = None,
    contrasts: Floats | None = None,
    unreadable: int = 0,
    notes: Sequence[str] = (),
) -> ratings_pb2.Ratings:
    """Rate games from any source. `unreadable` and `notes` are the source's own, and are passed on.

    Style is controlled for by the answers' `styles`, or by `contrasts` if no model played itself.
    """
    against_self = games.against_self()
    self_games = int(against_self.sum())
    if self_games:
        games = games.take(~against_self)
    if not len(games):
        left_out = f" ({unreadable:,} had no verdict, and {self_games:,} set a model against itself)"
        raise InvalidArgument(f"There are no games to rate{left_out if unreadable or self_games else ''}.")
    _check_models(games, baseline)
    contrasts = contrasts if styles is None else style.contrasts(games, styles)
    table = ratings.rate(games, baseline, contrasts)
    groups = 1 + table.ratings[-1].standing.group
    message = ratings_pb2.Ratings(
        ratings=_ratings(table, ratings.online_elo(games, baseline) if online else {}),
        baseline=baseline or "",
        games=len(games),
        unreadable_games=unreadable,
        self_games=self_games,
        groups=groups,
        matchups=_matchups(table) if matrices else [],
        style_controlled=contrasts is not None,
        style_effects=[
            ratings_pb2.StyleEffect(feature=name, elo=metric_message(elo))
            for name, elo in table.style_effects.items()
        ],
        notes=notes,
    )
    message.notes.extend(case_warnings("models", games.models()))
    message.notes.extend(case_warnings("categories", games.category.names))
    if groups > 1:
        message.notes.append(
            f"The models form {groups:,} groups that never met. Ratings can be compared only within a group."
        )
    if by_category:
        _add_categories(message, games, contrasts)
    return message


def correlate(
    first: Mapping[str, float], second: Mapping[str, float], first_column: str = "", second_column: str = ""
) -> ratings_pb2.Correlation:
    """Compare two leaderboards' scores, by model."""
    shared = sorted(first.keys() & second.keys())
    if len(shared) < _LEAST_MODELS_TO_CORRELATE:
        raise InvalidArgument(
            f"A correlation needs {_LEAST_MODELS_TO_CORRELATE} models with a score on both sides, and there "
            f"are {len(shared)}. Their names must match exactly."
        )
    x = [first[model] for model in shared]
    y = [second[model] for model in shared]
    return ratings_pb2.Correlation(
        spearman=metric_message(correlation.spearman(x, y)),
        pearson=metric_message(correlation.pearson(x, y)),
        models=len(shared),
        first_column=first_column,
        second_column=second_column,
        only_in_first=sorted(first.keys() - second.keys()),
        only_in_second=sorted(second.keys() - first.keys()),
    )


def _game(vote: ratings_pb2.RatingVote, place: str) -> Game:
    if (margin := VOTE_MARGINS.get(vote.winner)) is None:
        raise InvalidArgument(
            f"{place}: unknown winner {vote.winner[:80]!r}. Use one of: {', '.join(VOTE_MARGINS)}."
        )
    if vote.much_better and not margin:
        raise InvalidArgument(f"{place}: a tie cannot be much_better.")
    a = folded_name(vote.model_a)
    b = folded_name(vote.model_b)
    if not (0 < len(a) <= limits.ID_CHARS and 0 < len(b) <= limits.ID_CHARS):
        raise InvalidArgument(
            f"{place}: model_a and model_b must each have 1 to {limits.ID_CHARS} characters."
        )
    if vote.much_better:
        margin *= 2
    return Game(a, b, margin, vote.question_id.strip(), clean_name(vote.category))


def _check_models(games: Games, baseline: str | None) -> None:
    models = games.models()
    if len(models) > limits.RATED_MODELS:
        raise InvalidArgument(f"There are {len(models):,} models, over the limit of {limits.RATED_MODELS:,}.")
    if baseline is not None and baseline not in models:
        near = get_close_matches(baseline, models, cutoff=0)
        raise InvalidArgument(
            f"The baseline {baseline!r} has no games. The nearest names: {', '.join(near)}."
        )


def _add_categories(message: ratings_pb2.Ratings, games: Games, contrasts: Floats | None) -> None:
    names = sorted(games.category.used())
    if len(names) > limits.DOMAINS:
        raise InvalidArgument(f"There are {len(names):,} categories, over the limit of {limits.DOMAINS:,}.")
    codes = games.category.positions(names)
    for code, name in enumerate(names):
        rows = np.flatnonzero(codes == code)
        if not name:
            message.notes.append(
                f"Games with no category, which count in the overall ratings only: {len(rows):,}."
            )
            continue
        subset = games.take(rows)
        baseline = message.baseline if message.baseline in subset.models() else None
        table = ratings.rate(subset, baseline, None if contrasts is None else contrasts[rows])
        message.categories.add(category=name, ratings=_ratings(table, {}), baseline=baseline, games=len(rows))


def _ratings(table: ratings.Table, online: Mapping[str, float]) -> list[ratings_pb2.Rating]:
    messages = []
    for rating in table.ratings:
        standing = rating.standing
        much_worse, worse, tie, better, much_better = rating.outcomes
        messages.append(
            ratings_pb2.Rating(
                model=rating.model,
                elo=metric_message(standing.elo),
                score=metric_message(rating.score),
                win_rate=metric_message(rating.win_rate),
                reward=metric_message(rating.reward),
                rank=standing.rank,
                rank_low=standing.rank_low,
                rank_high=standing.rank_high,
                group=standing.group + 1,
                games=sum(rating.outcomes),
                much_better=much_better,
                better=better,
                tie=tie,
                worse=worse,
                much_worse=much_worse,
                online_elo=online.get(rating.model),
                note=standing.note,
            )
        )
    return messages


def _matchups(table: ratings.Table) -> list[ratings_pb2.Matchup]:
    matchups = []
    for a, b in np.argwhere(table.outcomes.any(axis=2)).tolist():
        much_worse, worse, ties, better, much_better = table.outcomes[a, b].tolist()
        wins = better + much_better
        decided = wins + worse + much_worse
        matchups.append(
            ratings_pb2.Matchup(
                model=table.ratings[a].model,
                opponent=table.ratings[b].model,
                games=decided + ties,
                wins=wins,
                ties=ties,
                win_fraction=wins / decided if decided else None,
            )
        )
    return matchups
