"""Rows from files with a header: CSV, TSV and spreadsheets."""

import csv
import datetime
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import IO, TYPE_CHECKING, TextIO

from snellen.core import limits
from snellen.formats.problems import BadCell, BadFile, Problems
from snellen.formats.rows import Row, lines, refuse_doubles, snake_case

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

_DELIMITERS = ",\t;|"
_HEAD_ROWS = 50
_HEAD_CHARS = 1 << 16
_NAME_CHARS = 100
_SHEET_CELL_CHARS = 32_767
_QUOTING = 'a cell that starts with " must end with one, and each " inside it must be doubled'


def read_delimited(stream: TextIO, name: str, expected: Collection[str], problems: Problems) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARS))
    rest = lines(stream, name)
    head: list[str] = []
    for line in rest:
        head.append(line)
        if len(head) == _HEAD_ROWS or len(line) > _HEAD_CHARS:
            break
    delimiter, start, header = _find_delimited_header(head, expected)
    # Spaces after a delimiter are padding only in a file whose header has them too.
    padded = delimiter + " " in head[start]
    reader = csv.reader(chain(head[start:], rest), delimiter=delimiter, skipinitialspace=padded, strict=True)

    def records() -> Iterator[tuple[str, list[str]]]:
        while True:
            place = f"{name} line {start + reader.line_num + 1}"
            try:
                yield place, next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                problems.add(place, f"bad quoting ({error}): {_QUOTING}")

    yield from _under_header(header, f"{name} line {start + 1}", records(), problems)


def _find_delimited_header(head: list[str], expected: Collection[str]) -> tuple[str, int, list[str]]:
    """The delimiter and the first line that between them give the most expected names."""
    best, found = 0, None
    for start, line in enumerate(head):
        if not line.strip() or len(line) > _HEAD_CHARS:
            continue
        for delimiter in _DELIMITERS:
            header = next(csv.reader(head[start:], delimiter=delimiter, skipinitialspace=True))
            if (score := _score(header, expected)) > best:
                best, found = score, (delimiter, start, header)
    if found is None:
        raise _no_header(expected) if "".join(head).strip() else BadFile("the file is empty")
    return found


def read_workbook(
    stream: IO[bytes], name: str, expected: Collection[str], problems: Problems
) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_filelike(stream) as book:
            grids = {
                sheet.name: _grid(book.get_sheet_by_name(sheet.name))
                for sheet in book.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
            }
    except CalamineError as error:
        raise BadFile(f"not a spreadsheet that can be read ({error})") from None
    title, start = _find_sheet(grids, expected)
    prefix = name if len(grids) == 1 else f"{name} sheet {title!r}"

    def records() -> Iterator[tuple[str, list[str]]]:
        for number, values in enumerate(grids[title][start:], start + 1):
            place = f"{prefix} row {number}"
            if any(len(value) == _SHEET_CELL_CHARS for value in values):
                problems.add(
                    place, "a cell was cut off at a spreadsheet's 32,767 characters; use JSONL or CSV"
                )
            else:
                yield place, values

    yield from _under_header(grids[title][start], f"{prefix} row {start + 1}", records(), problems)


def _find_sheet(grids: dict[str, list[list[str]]], expected: Collection[str]) -> tuple[str, int]:
    """The one sheet that holds a table, and the index of its header."""
    headers: dict[str, tuple[int, int]] = {}
    for title, grid in grids.items():
        scores = [_score(values, expected) for values in grid[:_HEAD_ROWS]]
        if any(scores):
            headers[title] = max(scores), scores.index(max(scores))
    if not headers:
        raise _no_header(expected)
    # One name alone may be a word on a page of notes.
    tables = [title for title, (score, _) in headers.items() if score > 1] or list(headers)
    if len(tables) > 1:
        raise BadFile(
            f"the sheets {', '.join(map(repr, tables))} each hold a table; join them or hide all but one"
        )
    return tables[0], headers[tables[0]][1]


def _grid(sheet: "CalamineSheet") -> list[list[str]]:
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > limits.SHEET_CELLS:
        raise BadFile(f"the sheet {sheet.name!r} is over the limit of {limits.SHEET_CELLS:,} cells")
    grid = [[_shown(value) for value in values] for values in sheet.to_python(skip_empty_area=False)]
    # A cell merged down several rows, such as a domain, belongs to each of them.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for values in grid[top + 1 : bottom + 1]:
            if left < len(values) and any(values):
                values[left] = grid[top][left]
    return grid


def _shown(value: object) -> str:
    """A spreadsheet's cell as a CSV would hold it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def _score(values: Sequence[str], expected: Collection[str]) -> int:
    return len({snake_case(value) for value in values if len(value) <= _NAME_CHARS}.intersection(expected))


def _no_header(expected: Collection[str]) -> BadFile:
    return BadFile(
        f"no header in the first {_HEAD_ROWS} rows; expected columns such as {', '.join(expected)}"
    )


def _under_header(
    header: list[str], header_place: str, records: Iterable[tuple[str, list[str]]], problems: Problems
) -> Iterator[Row]:
    names = [snake_case(value) for value in header]
    while not names[-1]:
        names.pop()
    try:
        refuse_doubles(names)
    except BadCell as error:
        raise BadFile(f"the column {error}", header_place) from None
    width = len(names)
    # Nameless columns at the left are row numbers, as pandas and R write them.
    first = next(index for index, name in enumerate(names) if name)
    gaps = [index for index in range(first, width) if not names[index]]
    for place, values in records:
        if not any(map(str.strip, values)):
            continue
        # The header itself, and its repeats in files that were joined.
        if len(values) >= width and header[first].strip() in values[first] and _is_header(values, names):
            continue
        if len(values) < width or (len(values) > width and any(map(str.strip, values[width:]))):
            problems.add(place, _miscount(len(values), width))
        elif gaps and (stray := [index for index in gaps if values[index].strip()]):
            problems.add(place, f"column {stray[0] + 1} has a value but no name in the header")
        else:
            cells: dict[str, object] = dict(zip(names, values, strict=False))
            cells.pop("", None)
            yield Row(place, cells)


def _is_header(values: list[str], names: list[str]) -> bool:
    return all(
        len(v) <= _HEAD_CHARS and snake_case(v) == name for v, name in zip(values, names, strict=False)
    )


def _miscount(count: int, width: int) -> str:
    fix = (
        "add the empty ones"
        if count < width
        else "name every column, and quote cells that hold the delimiter"
    )
    return f"the header has {width} cells and this row has {count}; {fix}"
