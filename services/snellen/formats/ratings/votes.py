"""Reads what `snellen rate` takes: votes, judgements, and answers for style control."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.names import clean_name, folded_name
from snellen.core.stats import style
from snellen.core.stats.games import VOTE_MARGINS, Game, Games, Labels
from snellen.formats.answers.replies import CONVERSATIONS, reply_in
from snellen.formats.problems import BadCell, Problems
from snellen.formats.ratings.winners import VERDICT_MARGINS, to_vote
from snellen.formats.tables.cells import column, first, is_blank, show, to_id, to_mapping, to_text, unpack
from snellen.formats.tables.plain_csv import read_columns
from snellen.formats.tables.reader import read_rows, snake_case
from snellen.formats.tables.rows import RowLimit, by_column

UNNAMED_BASELINE = "(baseline)"

_VOTE_COLUMNS = ("model_a", "model_b", "winner")
_QUESTION = ("question_id", "uid")
_EXPECTED = (*_VOTE_COLUMNS, *_QUESTION, "model", "games")
_OUTPUTS = ("output", "answer", "prediction", *CONVERSATIONS)
_BATCH_GAMES = 100_000
_LIMIT = RowLimit(limits.VOTES, "votes")


@dataclass(frozen=True)
class Votes:
    games: Games
    # Judgements' games that have no verdict, and so are not among `games`.
    unreadable: int
    # What the user should know of the files.
    notes: list[str]


def read_votes(paths: Sequence[Path], baseline: str | None = None, by: str | None = None) -> Votes:
    """Read votes and judgements. `baseline` is the judgements' opponent, and `by` the category's column."""
    _refuse_repeats(paths)
    reader = _Reader(baseline or UNNAMED_BASELINE, snake_case(by) if by else "")
    parts: list[Games] = []
    for path in paths:
        parts.append(_read_plain(path, reader.category) or reader.read(path))
        _check_count(sum(map(len, parts)))
    reader.problems.raise_any()
    games = _with_clean_names(Games.join(parts))
    if reader.category and len(games) and games.category.names == [""]:
        raise InvalidArgument(f"No row has a value in a column named {reader.category!r}.")
    notes = reader.notes
    if UNNAMED_BASELINE in games.model_b.names:
        notes.append(f"The judgements' opponent is listed as {UNNAMED_BASELINE}. Name it with --baseline.")
    if len(judges := _shared_judges(reader.judges)) > 1:
        notes.append(f"These ratings mix the verdicts of several judges: {', '.join(judges)}.")
    return Votes(games, reader.unreadable, notes)


def read_styles(paths: Sequence[Path]) -> style.Styles:
    """Measure the answers in WildVision's or Arena-Hard's files. A folder stands for the files in it."""
    styles: dict[tuple[str, str], tuple[int, ...]] = {}
    problems = Problems()
    expected = (*_QUESTION, "model", *_OUTPUTS)
    limit = RowLimit(limits.ANSWERS, "answers")
    for path in files_in(paths):
        for place, cells in read_rows(path, expected=expected, problems=problems, limit=limit):
            try:
                model = _model_name(cells, ("model", "model_id"))
                question = to_id(cells, _QUESTION)
                name = column(cells, _OUTPUTS)
                if name is None:
                    raise BadCell(f"no output; the row has {show(list(cells))}")
                measured = style.measure(to_text(reply_in(cells, name), name))
                if styles.setdefault((model, question), measured) != measured:
                    raise BadCell(f"{model!r} already has a different answer to question {question!r}")
            except BadCell as error:
                problems.add(place, str(error))
    problems.raise_any()
    return styles


def files_in(paths: Sequence[Path]) -> list[Path]:
    """Return the paths, with each folder replaced by its files that are not hidden."""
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
    """Reads any format, a row at a time."""

    def __init__(self, opponent: str, category: str) -> None:
        self.opponent = opponent
        self.category = category
        self.problems = Problems()
        self.unreadable = 0
        self.judges: dict[str, set[str]] = defaultdict(set)  # by the model that they judged
        self.notes: list[str] = []
        # The present file's scores that are neither a label nor null, each after its place.
        self._odd_scores: list[tuple[str, str]] = []

    def read(self, path: Path) -> Games:
        parts: list[Games] = []
        batch: list[Game] = []
        problems_before = len(self.problems)
        has_rows = False
        self._odd_scores = []
        for place, cells in read_rows(path, expected=_EXPECTED, problems=self.problems, limit=_LIMIT):
            has_rows = True
            try:
                batch += self._games(place, cells)
            except BadCell as error:
                self.problems.add(place, str(error))
            # Columns take a tenth of the memory of rows.
            if len(batch) >= _BATCH_GAMES:
                parts.append(Games.of(batch))
                batch = []
                _check_count(sum(map(len, parts)))
        if not has_rows and len(self.problems) == problems_before:
            self.problems.add(path.name, "the file has no votes or judgements")
        games = Games.join([*parts, Games.of(batch)])
        self._report_odd_scores(len(games))
        return games

    def _games(self, place: str, cells: Mapping[str, object]) -> Iterator[Game]:
        question = _optional(first(cells, _QUESTION))
        category = _optional(cells.get(self.category)) if self.category else ""
        if "games" in cells and is_blank(cells.get("winner")) and "model" in cells:
            model = _model_name(cells, ("model",))
            opponent = _optional(cells.get("baseline")) or self.opponent
            if judge := _optional(cells.get("judge")):
                self.judges[model].add(folded_name(judge))
            for score, side in zip(_scores_in(cells["games"]), (-1, 1), strict=False):
                label = "".join(score.split()).strip("[]").upper() if isinstance(score, str) else ""
                if label in VERDICT_MARGINS:
                    yield Game(model, opponent, side * VERDICT_MARGINS[label], question, category)
                    continue
                self.unreadable += 1
                if not is_blank(score):
                    self._odd_scores.append((place, show(score)))
        elif all(name in cells for name in _VOTE_COLUMNS):
            margin = VOTE_MARGINS[to_vote(to_text(cells["winner"], "winner"))]
            model_a = _model_name(cells, ("model_a",))
            model_b = _model_name(cells, ("model_b",))
            yield Game(model_a, model_b, margin, question, category)
        else:
            raise BadCell(
                "a vote needs model_a, model_b and winner, and a judgement needs model and games; "
                f"the row has {show(list(cells))}"
            )

    def _report_odd_scores(self, readable: int) -> None:
        """A few are a judge's lapses. Where they are the most, the file uses a scale that is not known."""
        if not self._odd_scores:
            return
        place, score = self._odd_scores[0]
        if (count := len(self._odd_scores)) > readable:
            self.problems.add(place, f"unknown score {score}; use A>>B, A>B, A=B, B>A, B>>A or null")
        else:
            self.notes.append(
                f"Scores that are no verdict were left out ({count:,}), as at {place}: {score}."
            )


def _scores_in(cell: object) -> list[object]:
    """Return the score of each of a judgement's games. The model is B in the first, and A in the second."""
    games = unpack(cell, "games")
    # Arena-Hard has null for a game whose call failed.
    if not isinstance(games, list) or len(games) > 2 or not all(isinstance(g, dict | None) for g in games):
        raise BadCell(f"games must be a list of one or two objects with a score, not {show(cell)}")
    return [by_column(to_mapping(game, "a game")).get("score") for game in games or [None]]


def _read_plain(path: Path, category: str) -> Games | None:
    """Read a plain CSV at once. Return None for anything unusual, so that `_Reader` words the errors."""
    columns = read_columns(path, _VOTE_COLUMNS, (*_QUESTION, category), _LIMIT)
    if columns is None or all(name in columns for name in _QUESTION):
        return None
    winner = columns["winner"]
    try:
        margins = np.array([VOTE_MARGINS[to_vote(name)] for name in winner.names], np.int8)
        for name in (*columns["model_a"].names, *columns["model_b"].names):
            _model_name({"model": name}, ("model",))
    except BadCell:
        return None
    absent = Labels([""], np.zeros(len(winner.codes), np.intp))
    return Games(
        model_a=columns["model_a"],
        model_b=columns["model_b"],
        margin=margins[winner.codes],
        question=columns.get("question_id") or columns.get("uid") or absent,
        category=columns.get(category, absent),
    )


def _shared_judges(by_model: Mapping[str, set[str]]) -> list[str]:
    """Refuse models that faced different judges, since a kinder judge would pass for a better model."""
    panels = {", ".join(sorted(judges)): model for model, judges in by_model.items()}
    if len(panels) > 1:
        examples = " but ".join(f"{model} by {panel}" for panel, model in list(panels.items())[:2])
        raise InvalidArgument(
            f"The models had different judges ({examples}), so their ratings cannot be compared. "
            "Rate each judge's files on their own."
        )
    return sorted(set().union(*by_model.values()))


def _with_clean_names(games: Games) -> Games:
    """Merge the models, and the categories, whose names differ only in ways that cannot be seen."""
    first_spellings: dict[str, str] = {}
    categories = [
        first_spellings.setdefault(folded_name(name), clean_name(name)) for name in games.category.names
    ]
    return replace(
        games,
        model_a=_renamed(games.model_a, list(map(folded_name, games.model_a.names))),
        model_b=_renamed(games.model_b, list(map(folded_name, games.model_b.names))),
        category=_renamed(games.category, categories),
    )


def _renamed(labels: Labels, names: list[str]) -> Labels:
    if names == labels.names:
        return labels
    merged = Labels.of(names)
    return Labels(merged.names, merged.codes[labels.codes])


def _model_name(cells: Mapping[str, object], columns: tuple[str, ...]) -> str:
    name = folded_name(to_id(cells, columns))
    if not name:
        raise BadCell(f"{columns[0]} has only invisible characters")
    return name


def _optional(value: object) -> str:
    return to_text(value, "a name or id").strip()


def _refuse_repeats(paths: Sequence[Path]) -> None:
    seen = set()
    for path in paths:
        real = os.path.realpath(path)
        if real in seen:
            raise InvalidArgument(f"{path} is given twice, which would count its votes twice.")
        seen.add(real)


def _check_count(games: int) -> None:
    if games > limits.VOTES:
        raise InvalidArgument(f"The files are over the limit of {limits.VOTES:,} votes.")
