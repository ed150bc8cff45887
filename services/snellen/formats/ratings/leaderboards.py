"""Reads leaderboards, which have a row per model with its scores, and says how well two agree."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.names import folded_name
from snellen.core.stats.correlation import pearson, spearman
from snellen.formats.problems import BadCell, Problems
from snellen.formats.tables.cells import is_blank, show, to_id
from snellen.formats.tables.reader import Row, read_rows, snake_case
from snellen.methods.estimates import metric_message
from snellen.v1.ratings_pb2 import Correlation

_FEWEST_MODELS = 3
_NAMES = ("model", "model_name", "name", "system")
_SCORES = ("elo", "score", "rating")
_MISSING = {"-", "\u2013", "\u2014", "n/a", "na", "nan", "null", "none", "#n/a"}
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")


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
    rows: list[Row] = []
    for row in read_rows(path, expected=(*_NAMES, *_SCORES, *wanted)):
        # What `snellen rate --json` prints holds its rows under "ratings".
        if isinstance(ratings := row.cells.get("ratings"), list):
            rows += [Row(row.place, rating) for rating in ratings if isinstance(rating, dict)]
            if not wanted and count == 1:
                wanted = ["elo"]
        else:
            rows.append(row)
        if len(rows) > limits.ITEMS:
            raise InvalidArgument(f"{path.name}: the file is over the limit of {limits.ITEMS:,} rows")
    if not rows:
        raise InvalidArgument(f"{path.name}: the file has no rows")
    present = list(dict.fromkeys(name for row in rows for name in row.cells))
    numeric = [name for name in present if any(_looks_numeric(row.cells.get(name)) for row in rows)]
    key = next((name for name in _NAMES if name in present), None)
    key = key or next((name for name in present if name not in numeric and name not in wanted), None)
    if key is None:
        raise InvalidArgument(f"{path.name}: no column names the models; call one of them model")
    return _scores(rows, key, _choose(path.name, [name for name in numeric if name != key], wanted, count))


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
                if (value := _number(cells.get(name), name)) is not None:
                    by_model[model] = value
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
    if isinstance(value, dict):
        value = value.get("value")
    return not is_blank(value) and bool(re.fullmatch(r"[\s+\u2212-]*[\d.,][\d.,\s%eE+-]*", str(value)))


def _number(value: object, what: str) -> float | None:
    if isinstance(value, dict) and "value" in value:
        value = value["value"]
    text = str(value).strip().replace("\u2212", "-")
    if is_blank(value) or text.lower() in _MISSING:
        return None
    scale = 0.01 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    if grouped := _GROUPED.fullmatch(text):
        if not grouped[1] and text.count(",") == 1:
            raise BadCell(
                f"{what} is {text}, which could be {text.replace(',', '')} or {text.replace(',', '.')}"
            )
        text = text.replace(",", "")
    elif _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        raise BadCell(f"{what} must be a number, not {show(value)}")
    return scale * float(text)
