"""Ratings and correlations as sections for a terminal."""

from collections.abc import Callable, Sequence

from snellen.core.wording import how_many
from snellen.reports.layout import Section, interval, with_interval
from snellen.v1.ratings_pb2 import Correlation, Matchup, Rating, Ratings

# Past this a matrix is wider than a terminal.
_MATRIX_MODELS = 25


def rating_sections(message: Ratings) -> list[Section]:
    title = "Style-controlled Elo" if message.style_controlled else "Elo"
    sections = [_table(title, message.ratings, message.games, message.baseline)]
    for each in message.categories:
        sections.append(_table(f"{each.category}: {title}", each.ratings, each.games, each.baseline))
    if message.matchups:
        sections.append(_matrix("The row's share of wins, in %, with ties left out", message, _win_fraction))
        sections.append(_matrix("Games played", message, lambda matchup: str(matchup.games)))
    lines = [
        f"Doubling {effect.feature.replace('_', ' ')} is worth {with_interval(effect.elo, '+.0f')} Elo."
        for effect in message.style_effects
    ]
    lines += [f"{rating.model}: {rating.note}" for rating in message.ratings if rating.note]
    for each in message.categories:
        lines += [f"{each.category}, {rating.model}: {rating.note}" for rating in each.ratings if rating.note]
    if message.unreadable_games:
        lines.append(f"Games left out for having no verdict: {message.unreadable_games:,}.")
    if message.self_games:
        lines.append(f"Games left out for setting a model against itself: {message.self_games:,}.")
    return [*sections, Section("", [*lines, *message.notes])]


def correlation_sections(message: Correlation) -> list[Section]:
    lines = [f"{message.first_column} against {message.second_column}, over {message.models:,} models"]
    for name in ("spearman", "pearson"):
        shown = "undefined: one side's scores are all equal"
        if message.HasField(name):
            shown = with_interval(getattr(message, name), ".3f")
        lines.append(f"{name.capitalize():9}{shown}")
    for side, models in (("first", message.only_in_first), ("second", message.only_in_second)):
        if models:
            lines.append(f"Left out, with a score on the {side} side only: {', '.join(models)}")
    return [Section("", lines)]


def _table(title: str, ratings: Sequence[Rating], games: int, baseline: str) -> Section:
    columns: dict[str, Callable[[Rating], str]] = {
        "Group": lambda r: str(r.group) if ratings[-1].group > 1 else "",
        "Rank": lambda r: str(r.rank),
        "Range": lambda r: f"{r.rank_low}-{r.rank_high}" if r.rank_low < r.rank_high else str(r.rank),
        "Model": lambda r: r.model,
        "Elo": lambda r: f"{r.elo.value:.0f}",
        "95%": lambda r: interval(r.elo, ".0f") if r.model != baseline else "",
        "Score": lambda r: f"{r.score.value:.1%}" if r.HasField("score") else "",
        "Wins": lambda r: f"{r.win_rate.value:.1%}",
        "Games": lambda r: f"{r.games:,}",
        "Online": lambda r: f"{r.online_elo:.0f}" if r.HasField("online_elo") else "",
    }
    columns = {name: cell for name, cell in columns.items() if any(map(cell, ratings))}
    return Section(
        f"{title} from {how_many(games, 'game')}, with {baseline or 'the mean'} at 1000",
        columns={name: name != "Model" for name in columns},
        rows=[[cell(rating) for cell in columns.values()] for rating in ratings],
    )


def _matrix(title: str, message: Ratings, cell: Callable[[Matchup], str]) -> Section:
    """Lay it out as lines, since a table would squeeze its many columns."""
    models = [rating.model for rating in message.ratings[:_MATRIX_MODELS]]
    cells = {(matchup.model, matchup.opponent): cell(matchup) for matchup in message.matchups}
    rows = [[cells.get((model, opponent), ".") for opponent in models] for model in models]
    width = 1 + max(2, *(len(value) for row in rows for value in row))
    if len(models) < len(message.ratings):
        title += f" (the first {len(models)} models; --json has all)"
    lines = ["  " + "".join(f"{number:>{width}}" for number in range(1, len(models) + 1))]
    for number, (model, row) in enumerate(zip(models, rows, strict=True), 1):
        lines.append(f"{number:>2}{''.join(f'{value:>{width}}' for value in row)}  {model}")
    return Section(title, lines)


def _win_fraction(matchup: Matchup) -> str:
    return f"{100 * matchup.win_fraction:.0f}" if matchup.HasField("win_fraction") else "="
