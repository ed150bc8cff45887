"""Rows from JSON Lines, which are read one at a time, and from JSON documents, which are read whole."""

import json
import re
from collections.abc import Collection, Iterator
from itertools import takewhile
from typing import TextIO

from snellen.core import limits
from snellen.formats.problems import BadCell, BadFile, Problems
from snellen.formats.tables.rows import Row, by_column, refuse_doubles, snake_case
from snellen.formats.tables.streams import filled_lines, require_utf8

# Keys under which a document may keep its list of rows.
_WRAPPERS = {
    *("items", "data", "rows", "records", "examples", "questions"),
    *("answers", "predictions", "labels", "logs", "samples"),
}
# The column that a row gets from a document that has its rows under their ids, as MathVista's does.
ROW_KEY = "row_key"
_LAST_COMMA = re.compile(r",(?=\s*+[\]}][\s\]}]*+\Z)")  # left by whoever deleted the last row
_VALUE_START = re.compile(r"[^\s\ufeff]")


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        refuse_doubles(name for name, _ in pairs)
    return record


# Not orjson, which refuses the NaN and lone surrogates that Python writes and keeps the last of two keys.
DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def read_lines(stream: TextIO, name: str, problems: Problems) -> Iterator[Row]:
    for place, text in filled_lines(stream, name):
        try:
            yield Row(place, _cells(DECODER.decode(text)))
        except (BadCell, ValueError, RecursionError) as error:
            problems.add(place, _cause(error))


def read_document(stream: TextIO, name: str, expected: Collection[str], problems: Problems) -> Iterator[Row]:
    """Read a list of rows, an object that holds them, or one object after another."""
    text = stream.read(limits.UNPACKED_BYTES + 1)
    if len(text) > limits.UNPACKED_BYTES or text.count(",") > limits.SHEET_CELLS:
        raise BadFile(
            f"a JSON document may have {limits.UNPACKED_BYTES // limits.MIB:,} MiB and "
            f"{limits.SHEET_CELLS:,} values; use JSON Lines"
        )
    require_utf8(text, name)
    text = _LAST_COMMA.sub("", text)
    rows = (row for value in _values(text, name) for row in _rows_in(value, expected))
    for number, row in enumerate(rows, 1):
        place = f"{name} row {number}"
        with problems.at(place):
            yield Row(place, _cells(row))


def _cells(value: object) -> dict[str, object]:
    if not isinstance(value, dict):
        raise BadCell("a row must be a JSON object, in braces")
    return by_column(value)


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
    return "the JSON is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _values(text: str, name: str) -> Iterator[object]:
    end = 0
    while start := _VALUE_START.search(text, end):
        try:
            value, end = DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise BadFile(_cause(error), f"{name} line {error.lineno}") from None
        except (BadCell, ValueError, RecursionError) as error:
            raise BadFile(_cause(error)) from None
        yield value


def _rows_in(value: object, expected: Collection[str]) -> list[object]:
    """Return the rows that a value holds, in a list or each under its id, or else the value as a row."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    names = _WRAPPERS.difference(expected)
    wrappers = [key for key in value if snake_case(key) in names and _is_rows(value[key])]
    if len(wrappers) > 1:
        raise BadFile(f"both {wrappers[0]!r} and {wrappers[1]!r} hold rows; keep one")
    # Two known columns before the list make the object a row.
    if wrappers and sum(snake_case(key) in expected for key in takewhile(wrappers[0].__ne__, value)) < 2:
        return list(value[wrappers[0]])
    # An id has a digit, which tells it from a column such as `doc`.
    key, row = next(iter(value.items()), ("", None))
    if re.search(r"\d", key) and isinstance(row, dict) and any(snake_case(name) in expected for name in row):
        return [row | {ROW_KEY: key} if isinstance(row, dict) else row for key, row in value.items()]
    return [value]


def _is_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)
