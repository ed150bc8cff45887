"""Reads what `snellen correlate` takes: tables with a row per model and its scores."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.names import folded_name
from snellen.formats.problems import BadCell, Problems
from snellen.formats.tables.cells import is_blank, show, to_id
from snellen.formats.tables.reader import Row, read_rows, snake_case

_NAMES = ("model", "model_name", "name", "system")
_SCORES = ("elo", "score", "rating")
_MISSING = {"-", "\u2013", "\u2014", "n/a", "na", "nan", "null", "none", "#n/a"}
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")


@dataclass(frozen=True)
class Scores:
    """One column of a leaderboard. Models whose cell is blank are left out."""

    column: str
    by_model: dict[str, float]


def read_leaderboard(path: Path, column: str = "") -> Scores:
    return _read(path, [column] if column else [], 1)[0]


def read_leaderboards(paths: Sequence[Path], columns: Sequence[str] = ()) -> tuple[Scores, Scores]:
    """Read two columns of one file, or one of each of two. If none is named, the choice must be clear."""
    wanted = [snake_case(name) for name in columns]
    if len(paths) == 2 and len(wanted) == 1:
        wanted = [wanted[0], wanted[0]]
    if len(paths) not in (1, 2) or len(wanted) not in (0, 2):
        raise InvalidArgument(
            "Give two files or one, and two columns in all: one per file, or both in the one."
        )
    if len(paths) == 1:
        first, second = _read(paths[0], wanted, 2)
        return first, second
    return _read(paths[0], wanted[:1], 1)[0], _read(paths[1], wanted[1:], 1)[0]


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
    chosen = _choose(path.name, [name for name in numeric if name != key], wanted, count)

    return _scores(rows, key, chosen)


def _scores(rows: list[Row], model_column: str, chosen: list[str]) -> list[Scores]:
    problems = Problems()
    seen = set()
    scores = [Scores(name, {}) for name in chosen]
    for place, cells in rows:
        try:
            model = folded_name(to_id(cells, (model_column,)))
            if model in seen:
                raise BadCell(f"{model!r} is listed twice")
            seen.add(model)
            if model.lower().rstrip(":") in ("total", "sum", "mean", "average"):
                continue  # a spreadsheet's last row
            for side in scores:
                value = _number(cells.get(side.column), side.column)
                if value is not None:
                    side.by_model[model] = value
        except BadCell as error:
            problems.add(place, str(error))
    problems.raise_any()
    return scores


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
