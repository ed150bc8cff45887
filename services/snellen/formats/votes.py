"""Reads what `snellen rate` takes: votes, WildVision judgements, and answers for style control."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.stats import style
from snellen.core.stats.games import VOTE_MARGINS, Game, Games, Labels
from snellen.formats.cells import column, is_blank, show, to_id, to_text, unpack
from snellen.formats.plain_csv import read_columns
from snellen.formats.problems import BadCell, Problems
from snellen.formats.tables import read_rows, snake_case

UNNAMED_BASELINE = "(baseline)"

_VOTE_COLUMNS = ("model_a", "model_b", "winner")
_EXPECTED = (*_VOTE_COLUMNS, "question_id", "model", "games")
_OUTPUTS = ("output", "answer", "prediction")
# LMArena's newer data says both_bad.
_WINNERS = {snake_case(name).replace("_", ""): margin for name, margin in VOTE_MARGINS.items()} | {
    "bothbad": 0
}
# From B's side.
_LABELS = {"A>>B": -2, "A>B": -1, "A=B": 0, "B>A": 1, "B>>A": 2}


@dataclass(frozen=True)
class Votes:
    games: Games
    # Judgements' games that have no verdict, and so are not among `games`.
    unreadable: int
    # What the user should know of the files.
    notes: list[str]


def read_votes(paths: Sequence[Path], baseline: str | None = None, by: str | None = None) -> Votes:
    """Reads votes and judgements. `baseline` is the judgements' opponent, and `by` the category's column."""
    _refuse_repeats(paths)
    reader = _Reader(baseline or UNNAMED_BASELINE, snake_case(by) if by else "")
    parts: list[Games] = []
    for path in paths:
        parts.append(_read_plain(path, reader.category) or reader.read(path))
        _check_count(sum(map(len, parts)))
    reader.problems.raise_any()
    games, notes = Games.join(parts), []
    if reader.category and len(games) and games.category.names == [""]:
        raise InvalidArgument(f"No row has a value in a column named {reader.category!r}.")
    if UNNAMED_BASELINE in games.model_b.names:
        notes.append(f"The judgements' opponent is listed as {UNNAMED_BASELINE}. Name it with --baseline.")
    if len(reader.judges) > 1:
        notes.append(f"These ratings mix the verdicts of several judges: {', '.join(sorted(reader.judges))}.")
    return Votes(games, reader.unreadable, notes)


def read_styles(paths: Sequence[Path]) -> style.Styles:
    """Measures the answers in WildVision answer files. A folder stands for the files in it."""
    styles: dict[tuple[str, str], tuple[int, ...]] = {}
    problems = Problems()
    for path in files_in(paths):
        for place, cells in read_rows(path, expected=("question_id", "model", *_OUTPUTS), problems=problems):
            try:
                key = to_id(cells, ("model",)), to_id(cells, ("question_id",))
                if (name := column(cells, _OUTPUTS)) is None:
                    raise BadCell(f"no output; the row has {show(list(cells))}")
                measured = style.measure(to_text(cells[name], name))
                if styles.setdefault(key, measured) != measured:
                    raise BadCell(f"{key[0]!r} already has a different answer to question {key[1]!r}")
            except BadCell as error:
                problems.add(place, str(error))
    problems.raise_any()
    return styles


def files_in(paths: Sequence[Path]) -> list[Path]:
    """The paths, with each folder replaced by its files, less hidden ones."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
        elif inside := sorted(file for file in path.glob("[!.]*") if file.is_file()):
            files += inside
        else:
            raise InvalidArgument(f"{path}: the folder has no files")
    return files


class _Reader:
    """The general path: any format, a row at a time."""

    def __init__(self, opponent: str, category: str) -> None:
        self.opponent, self.category = opponent, category
        self.problems, self.unreadable = Problems(), 0
        self.judges: set[str] = set()

    def read(self, path: Path) -> Games:
        parts: list[Games] = []
        batch: list[Game] = []
        problems_before, rows = len(self.problems), 0
        for place, cells in read_rows(path, expected=_EXPECTED, problems=self.problems):
            rows += 1
            try:
                batch += self._games(cells)
            except BadCell as error:
                self.problems.add(place, str(error))
            # Columns take a tenth of the memory of rows.
            if len(batch) >= 100_000:
                parts.append(Games.of(batch))
                batch = []
                _check_count(sum(map(len, parts)))
        if not rows and len(self.problems) == problems_before:
            self.problems.add(path.name, "the file has no votes or judgements")
        return Games.join([*parts, Games.of(batch)])

    def _games(self, cells: Mapping[str, object]) -> Iterator[Game]:
        question = _optional(cells.get("question_id"))
        category = _optional(cells.get(self.category)) if self.category else ""
        if "games" in cells and is_blank(cells.get("winner")) and "model" in cells:
            model, opponent = to_id(cells, ("model",)), _optional(cells.get("baseline")) or self.opponent
            if judge := _optional(cells.get("judge")):
                self.judges.add(judge)
            for margin in _judged_margins(cells["games"]):
                if margin is None:
                    self.unreadable += 1
                else:
                    yield Game(model, opponent, margin, question, category)
        elif all(name in cells for name in _VOTE_COLUMNS):
            a, b = to_id(cells, ("model_a",)), to_id(cells, ("model_b",))
            yield Game(a, b, _vote_margin(to_text(cells["winner"], "winner")), question, category)
        else:
            raise BadCell(
                "a vote needs model_a, model_b and winner, and a judgement needs model and games; "
                f"the row has {show(list(cells))}"
            )


def _read_plain(path: Path, category: str) -> Games | None:
    """The fast path. None for anything unusual, so that the general path alone words the errors."""
    columns = read_columns(path, _VOTE_COLUMNS, ("question_id", category))
    if columns is None:
        return None
    winner = columns["winner"]
    try:
        margins = np.array([_vote_margin(name) for name in winner.names], np.int8)
        for name in (*columns["model_a"].names, *columns["model_b"].names):
            to_id({"model": name}, ("model",))
    except BadCell:
        return None
    absent = Labels([""], np.zeros(len(winner.codes), np.intp))
    return Games(
        columns["model_a"],
        columns["model_b"],
        margins[winner.codes],
        columns.get("question_id", absent),
        columns.get(category, absent),
    )


def _optional(value: object) -> str:
    return to_text(value, "a name or id").strip()


@lru_cache(maxsize=256)
def _vote_margin(winner: str) -> int:
    if (margin := _WINNERS.get(snake_case(winner).replace("_", ""))) is None:
        raise BadCell(f"unknown winner {show(winner)}; use one of: {', '.join(VOTE_MARGINS)}")
    return margin


def _judged_margins(cell: object) -> list[int | None]:
    """The model's margin in each game, or None if unreadable. It is B in the first, and A in the second."""
    games = unpack(cell, "games")
    if not isinstance(games, list) or len(games) > 2 or not all(isinstance(game, dict) for game in games):
        raise BadCell(f"games must be a list of one or two objects with a score, not {show(cell)}")
    margins: list[int | None] = []
    for game, side in zip(games, (1, -1), strict=False):
        score = next((value for key, value in game.items() if snake_case(str(key)) == "score"), None)
        label = "".join(to_text(score, "score").split()).strip("[]").upper()
        if label and label not in _LABELS:
            raise BadCell(f"unknown score {show(score)}; use one of: {', '.join(_LABELS)}, or null")
        margins.append(side * _LABELS[label] if label else None)
    return margins or [None]


def _refuse_repeats(paths: Sequence[Path]) -> None:
    seen = set()
    for path in paths:
        if (real := os.path.realpath(path)) in seen:
            raise InvalidArgument(f"{path} is given twice, which would count its votes twice.")
        seen.add(real)


def _check_count(games: int) -> None:
    if games > limits.VOTES:
        raise InvalidArgument(f"The files are over the limit of {limits.VOTES:,} votes.")
