"""Rates games from any source. `snellen rate` runs this too, so it must need no database."""

from collections.abc import Sequence
from difflib import get_close_matches

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.names import case_warnings
from snellen.core.stats import style
from snellen.core.stats.games import Games
from snellen.core.stats.intervals import Floats
from snellen.formats.ratings.table import add_online_elo, table_of
from snellen.v1 import ratings_pb2 as pb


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
        add_online_elo(table, games)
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
