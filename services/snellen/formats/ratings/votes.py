"""Reads what `snellen rate` takes: votes, judgements, and answers for style control."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.names import clean_name, folded_name
from snellen.core.stats import style
from snellen.core.stats.games import VOTE_MARGINS, Columns, Game, Games, Numbering
from snellen.formats.answers.replies import CONVERSATIONS, reply_in
from snellen.formats.problems import BadCell, Problems
from snellen.formats.ratings.plain_csv import Column, NotPlain, column_blocks
from snellen.formats.ratings.winners import VERDICT_MARGINS, to_vote
from snellen.formats.tables.cells import column, first, is_blank, show, to_id, to_mapping, to_text, unpack
from snellen.formats.tables.reader import read_each, read_rows
from snellen.formats.tables.rows import Row, RowLimit, by_column, snake_case

_UNNAMED_BASELINE = "(baseline)"
_VOTE_COLUMNS = ("model_a", "model_b", "winner")
_QUESTION = ("question_id", "uid")
_EXPECTED = (*_VOTE_COLUMNS, *_QUESTION, "model", "games")
_OUTPUTS = ("output", "answer", "prediction", *CONVERSATIONS)
_LIMIT = RowLimit(limits.VOTES, "votes")


class Votes:
    """The games in files of votes and judgements, or in folders of them."""

    def __init__(self, paths: Sequence[str | Path], baseline: str = "", by: str = "") -> None:
        """Read the files. `baseline` is the judgements' opponent, and `by` the category's column."""
        self.unreadable = 0  # the judgements' games that have no verdict, and so are not among `games`
        self.notes: list[str] = []
        self._opponent = baseline or _UNNAMED_BASELINE
        self._by = snake_case(by)
        self._numbers = Numbering()
        self._spellings: dict[str, str] = {}  # the first of each category, by its folded name
        self._judges: dict[str, set[str]] = defaultdict(set)  # by the model that they judged
        self._odd_scores: list[tuple[str, str]] = []  # a file's that are no label, each after its place
        blocks: list[Columns] = []
        for path in _each_once(_files_in(paths)):
            try:
                blocks += list(self._plain_blocks(path))
            except (NotPlain, BadCell):  # by rows is slower, but takes any format and names a bad row
                blocks.append(self._by_rows(path))
            if sum(block.shape[1] for block in blocks) > limits.VOTES:
                raise InvalidArgument(f"The files are over the limit of {limits.VOTES:,} votes.")
        self.games = Games(list(self._numbers), np.hstack(blocks))
        if self._by and len(self.games) and not self.games.category.any():
            raise InvalidArgument(f"No row has a value in a column named {self._by!r}.")
        if _UNNAMED_BASELINE in self._numbers:
            self.notes.append(
                f"The judgements' opponent is listed as {_UNNAMED_BASELINE}. Name it with --baseline."
            )
        self._check_judges()

    def _plain_blocks(self, path: Path) -> Iterator[Columns]:
        """Read a plain CSV by columns, so that each distinct value is looked at only once in a block."""
        model_number = cache(lambda text: self._numbers[_model_name({"model": text}, "model")])
        for block in column_blocks(path, _VOTE_COLUMNS, (*_QUESTION, self._by), _LIMIT):
            if all(name in block for name in _QUESTION):
                raise NotPlain
            sources: tuple[tuple[Column | None, Callable[[str], int]], ...] = (
                (block["model_a"], model_number),
                (block["model_b"], model_number),
                (block["winner"], lambda text: VOTE_MARGINS[to_vote(text)]),
                (block.get("question_id") or block.get("uid"), self._numbers.__getitem__),
                (block.get(self._by), lambda text: self._numbers[self._category(text)]),
            )
            columns = np.zeros((len(sources), len(block["winner"][1])), np.int32)
            for out, (source, number_of) in zip(columns, sources, strict=True):
                if source:
                    values, places = source
                    out[:] = np.array([*map(number_of, values)], np.int32).take(places)
            yield columns

    def _by_rows(self, path: Path) -> Columns:
        self._odd_scores = []
        games = read_each(path, _EXPECTED, self._games_in_row, _LIMIT)
        columns = self._numbers.columns(islice(games, limits.VOTES + 1))
        if count := len(self._odd_scores):
            # A few are a judge's lapses. Where they are the most, the file uses a scale that is not known.
            place, score = self._odd_scores[0]
            if count > columns.shape[1]:
                raise InvalidArgument(
                    f"{place}: unknown score {score}; use A>>B, A>B, A=B, B>A, B>>A or null"
                )
            self.notes.append(
                f"Scores that are no verdict were left out ({count:,}), as at {place}: {score}."
            )
        return columns

    def _games_in_row(self, row: Row) -> Iterator[Game]:
        place, cells = row
        question = _optional(first(cells, _QUESTION))
        category = self._category(_optional(cells.get(self._by))) if self._by else ""
        if "games" in cells and is_blank(cells.get("winner")) and "model" in cells:
            model = _model_name(cells, "model")
            opponent = folded_name(_optional(cells.get("baseline"))) or self._opponent
            if judge := _optional(cells.get("judge")):
                self._judges[model].add(folded_name(judge))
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
            yield Game(
                _model_name(cells, "model_a"), _model_name(cells, "model_b"), margin, question, category
            )
        else:
            raise BadCell(
                "a vote needs model_a, model_b and winner, and a judgement needs model and games; "
                f"the row has {show(list(cells))}"
            )

    def _category(self, name: str) -> str:
        """Merge the categories whose names differ only in ways that cannot be seen."""
        return self._spellings.setdefault(folded_name(name), clean_name(name))

    def _check_judges(self) -> None:
        """Refuse models that faced different judges, since a kinder judge would pass for a better model."""
        panels = {", ".join(sorted(judges)): model for model, judges in self._judges.items()}
        if len(panels) > 1:
            examples = " but ".join(f"{model} by {panel}" for panel, model in list(panels.items())[:2])
            raise InvalidArgument(
                f"The models had different judges ({examples}), so their ratings cannot be compared. "
                "Rate each judge's files on their own."
            )
        if any(len(judges) > 1 for judges in self._judges.values()):
            self.notes.append(f"These ratings mix the verdicts of several judges: {min(panels)}.")


def read_styles(paths: Sequence[str | Path]) -> style.Styles:
    """Measure the answers in WildVision's or Arena-Hard's files, or in folders of them."""
    styles: dict[tuple[str, str], tuple[int, ...]] = {}
    problems = Problems()
    expected = (*_QUESTION, "model", *_OUTPUTS)
    limit = RowLimit(limits.ANSWERS, "answers")
    for path in _files_in(paths):
        for place, cells in read_rows(path, expected=expected, problems=problems, limit=limit):
            with problems.at(place):
                model = _model_name(cells, "model", "model_id")
                question = to_id(cells, _QUESTION)
                if (name := column(cells, _OUTPUTS)) is None:
                    raise BadCell(f"no output; the row has {show(list(cells))}")
                measured = style.measure(to_text(reply_in(cells, name), name))
                if styles.setdefault((model, question), measured) != measured:
                    raise BadCell(f"{model!r} already has a different answer to question {question!r}")
    problems.raise_any()
    return styles


def _files_in(paths: Sequence[str | Path]) -> list[Path]:
    """Return the paths, with each folder replaced by its files that are not hidden."""
    files = []
    for path in map(Path, paths):
        if not path.is_dir():
            files.append(path)
        elif inside := sorted(file for file in path.glob("[!.]*") if file.is_file()):
            files += inside
        else:
            raise InvalidArgument(f"{path}: the folder has no files")
    return files


def _each_once(files: list[Path]) -> list[Path]:
    places: dict[str, int] = {}
    for place, path in enumerate(files):
        if places.setdefault(os.path.realpath(path), place) != place:
            raise InvalidArgument(f"{path} is given twice, which would count its votes twice.")
    return files


def _scores_in(cell: object) -> list[object]:
    """Return the score of each of a judgement's games. The model is B in the first, and A in the second."""
    games = unpack(cell, "games")
    # Arena-Hard has null for a game whose call failed.
    if not isinstance(games, list) or len(games) > 2 or not all(isinstance(g, dict | None) for g in games):
        raise BadCell(f"games must be a list of one or two objects with a score, not {show(cell)}")
    return [by_column(to_mapping(game, "a game")).get("score") for game in games or [None]]


def _model_name(cells: Mapping[str, object], *columns: str) -> str:
    name = folded_name(to_id(cells, columns))
    if not name:
        raise BadCell(f"{columns[0]} has only invisible characters")
    return name


def _optional(value: object) -> str:
    return to_text(value, "a name or id").strip()
