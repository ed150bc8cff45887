"""Reads leaderboards, which have a row per model with its scores, and says how well two agree."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.names import folded_name
from snellen.core.stats.correlation import pearson, spearman
from snellen.formats.problems import BadCell, Problems
from snellen.formats.tables.cells import is_blank, is_nothing, to_id, to_number
from snellen.formats.tables.reader import read_each
from snellen.formats.tables.rows import Row, snake_case
from snellen.methods.estimates import metric_message
from snellen.v1.ratings_pb2 import Correlation

_FEWEST_MODELS = 3
_NAMES = ("model", "model_name", "name", "system")
_SCORES = ("elo", "score", "rating")


class Scores(NamedTuple):
    """One column of a leaderboard. Models whose cell is blank are left out."""

    column: str
    by_model: Mapping[str, float]


def correlate(first: Scores, second: Scores) -> Correlation:
    shared = sorted(first.by_model.keys() & second.by_model.keys())
    if len(shared) < _FEWEST_MODELS:
        raise InvalidArgument(
            f"A correlation needs {_FEWEST_MODELS} models with a score on both sides, and there "
            f"are {len(shared)}. Their names must match exactly."
        )
    x, y = ([side.by_model[model] for model in shared] for side in (first, second))
    return Correlation(
        spearman=metric_message(spearman(x, y)),
        pearson=metric_message(pearson(x, y)),
        models=len(shared),
        first_column=first.column,
        second_column=second.column,
        only_in_first=sorted(first.by_model.keys() - shared),
        only_in_second=sorted(second.by_model.keys() - shared),
    )


def read_leaderboard(path: Path, column: str = "") -> Scores:
    return _read(path, [column] if column else [], 1)[0]


def read_leaderboards(paths: Sequence[Path], columns: Sequence[str] = ()) -> list[Scores]:
    """Read two columns of one file, or one of each of two. If none is named, the choice must be clear."""
    wanted = [snake_case(name) for name in columns]
    if len(paths) == 2 and len(wanted) <= 2:
        return _read(paths[0], wanted[:1], 1) + _read(paths[1], wanted[-1:], 1)
    if len(paths) == 1 and len(wanted) in (0, 2):
        return _read(paths[0], wanted, 2)
    raise InvalidArgument("Give two files or one, and two columns in all: one per file, or both in the one.")


def _read(path: Path, wanted: list[str], count: int) -> list[Scores]:
    """Read `count` columns of scores: the `wanted` ones, or else those that the file leaves no doubt of."""
    rows = list(islice(read_each(path, (*_NAMES, *_SCORES, *wanted), _model_rows), limits.ITEMS + 1))
    if len(rows) > limits.ITEMS:
        raise InvalidArgument(f"{path.name}: the file is over the limit of {limits.ITEMS:,} rows")
    present = list(dict.fromkeys(name for row in rows for name in row.cells))
    if "rank_low" in present and not wanted and count == 1:
        wanted = ["elo"]  # of the several scores that `snellen rate` gives
    numeric = [name for name in present if any(_looks_numeric(row.cells.get(name)) for row in rows)]
    key = next((name for name in _NAMES if name in present), None)
    key = key or next((name for name in present if name not in numeric and name not in wanted), None)
    if key is None:
        raise InvalidArgument(f"{path.name}: no column names the models; call one of them model")
    return _scores(rows, key, _choose(path.name, [name for name in numeric if name != key], wanted, count))


def _model_rows(row: Row) -> Iterator[Row]:
    """What `snellen rate --json` prints is one row, whose ratings have their numbers under "value"."""
    ratings = row.cells.get("ratings")
    for cells in ratings if isinstance(ratings, list) else [row.cells]:
        if isinstance(cells, dict):
            values = {
                name: cell.get("value") if isinstance(cell, dict) else cell for name, cell in cells.items()
            }
            yield Row(row.place, values)


def _scores(rows: list[Row], model_column: str, chosen: list[str]) -> list[Scores]:
    problems = Problems()
    seen = set()
    scores: dict[str, dict[str, float]] = {name: {} for name in chosen}
    for place, cells in rows:
        with problems.at(place):
            model = folded_name(to_id(cells, (model_column,)))
            if model in seen:
                raise BadCell(f"{model!r} is listed twice")
            seen.add(model)
            if model.lower().rstrip(":") in ("total", "sum", "mean", "average"):
                continue  # a spreadsheet's last row
            for name, by_model in scores.items():
                cell = cells.get(name)
                if not (is_blank(cell) or is_nothing(cell) or str(cell).strip().upper() == "#N/A"):
                    by_model[model] = to_number(cell, name)
    problems.raise_any()
    return [Scores(name, scores[name]) for name in chosen]


def _choose(file: str, numeric: list[str], wanted: list[str], count: int) -> list[str]:
    """Pick the wanted columns, else all that hold numbers, else those that are named as scores."""
    listed = f"its columns of numbers are: {', '.join(numeric) or 'none'}"
    for name in wanted:
        if name not in numeric:
            raise InvalidArgument(f"{file}: no column of numbers is named {name!r}; {listed}")
    scores = [name for name in numeric if name.rpartition("_")[2] in _SCORES]
    for choice in (wanted, numeric, scores):
        if len(choice) == count:
            return choice
    if len(numeric) < count:
        raise InvalidArgument(f"{file}: too few scores to compare; {listed}")
    raise InvalidArgument(f"{file}: say which scores to compare with --column; {listed}")


def _looks_numeric(value: object) -> bool:
    return not is_blank(value) and bool(re.fullmatch(r"[\s+\u2212-]*[\d.,][\d.,\s%eE+-]*", str(value)))
