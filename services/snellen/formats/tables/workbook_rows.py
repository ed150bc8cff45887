"""Rows from spreadsheets. calamine reads the values, and openpyxl what it drops from an xlsx file."""

import io
import warnings
import zipfile
from collections.abc import Collection, Iterator
from typing import IO, Any

from openpyxl import load_workbook
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from snellen.core import limits
from snellen.formats.problems import BadFile, Problems
from snellen.formats.tables.cell_formats import as_shown
from snellen.formats.tables.rows import HEAD_ROWS, Row, expected_names, no_header, under_header

Grid = list[list[str]]
_SHEET_CELL_CHARS = 32_767


def read_workbook(
    stream: IO[bytes], name: str, expected: Collection[str], problems: Problems
) -> Iterator[Row]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about the styles that openpyxl skips
            grids = _visible_sheets(stream.read())
    except BadFile:
        raise
    except Exception as error:  # a damaged file raises whatever the zip or XML parser does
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

    yield from under_header(grids[title][start], f"{prefix} row {start + 1}", records(), problems)


def _visible_sheets(content: bytes) -> dict[str, Grid]:
    parts = zipfile.ZipFile(io.BytesIO(content)).infolist() if content.startswith(b"PK") else []
    if sum(part.file_size for part in parts if ".xml" in part.filename) > limits.WORKBOOK_BYTES:
        most = limits.WORKBOOK_BYTES // limits.MIB
        raise BadFile(f"the spreadsheet unpacks to over {most} MiB; use CSV or JSONL")
    is_xlsx = any(part.filename == "xl/workbook.xml" for part in parts)
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return {
        sheet.name: _grid(book, sheet.name, _special_cells(content, sheet.name) if is_xlsx else {})
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    }


def _find_sheet(grids: dict[str, Grid], expected: Collection[str]) -> tuple[str, int]:
    """Return the title of the one sheet that holds a table, and the index of its header."""
    counts = {
        title: [expected_names(values, expected) for values in grid[:HEAD_ROWS]] or [0]
        for title, grid in grids.items()
    }
    named = [title for title in grids if max(counts[title])]
    # One name alone may be a word on a page of notes.
    tables = [title for title in named if max(counts[title]) > 1] or named
    if not tables:
        raise no_header(expected)
    if len(tables) > 1:
        raise BadFile(
            f"the sheets {', '.join(map(repr, tables))} each hold a table; join them or hide all but one"
        )
    return tables[0], counts[tables[0]].index(max(counts[tables[0]]))


def _grid(book: CalamineWorkbook, title: str, special: dict[tuple[int, int], str]) -> Grid:
    sheet = book.get_sheet_by_name(title)
    last_row, last_column = sheet.end or (0, 0)
    height, width = map(max, zip((last_row + 1, last_column + 1), *special, strict=True))
    _check_size(title, height, width)
    grid = [[""] * width for _ in range(height)]
    for texts, plain in zip(grid, sheet.to_python(skip_empty_area=False), strict=False):
        texts[: len(plain)] = map(as_shown, plain)
    for (row, column), text in special.items():
        grid[row - 1][column - 1] = text
    # A cell merged down several rows, such as a domain, belongs to each of them.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for values in grid[top + 1 : bottom + 1]:
            if left < len(values) and any(values):
                values[left] = grid[top][left]
    return grid


def _special_cells(content: bytes, title: str) -> dict[tuple[int, int], str]:
    """Return the text of each cell that has an error, a format or a formula, by its row and column from 1."""
    texts = {}
    formulas = {}
    for cell in _cells(content, title, results=False):
        if cell.data_type == "f":
            formulas[cell.row, cell.column] = cell.value
        elif cell.value is not None and cell.data_type != "s":
            texts[cell.row, cell.column] = as_shown(cell.value, cell.number_format)
    if not formulas:
        return texts
    # XlsxWriter gives every formula the result 0, and asks for them all to be calculated on loading.
    is_uncalculated = b'fullCalcOnLoad="1"' in zipfile.ZipFile(io.BytesIO(content)).read("xl/workbook.xml")
    for cell in _cells(content, title, results=True):
        formula = formulas.get((cell.row, cell.column))
        if formula is None or cell.data_type in ("s", "str"):
            continue
        # pandas stores text that starts with "=" as a formula, and a spreadsheet turns that into #NAME?.
        is_text = cell.value in (None, "#NAME?") or (is_uncalculated and cell.value == 0)
        shown = getattr(formula, "text", formula) if is_text else cell.value
        texts[cell.row, cell.column] = as_shown(shown, cell.number_format)
    return texts


def _check_size(title: str, rows: int, columns: int) -> None:
    if rows * columns > limits.SHEET_CELLS:
        raise BadFile(
            f"the sheet {title!r} reaches to row {rows:,} and column {columns:,}, over the limit of "
            f"{limits.SHEET_CELLS:,} cells; delete its unused rows and columns"
        )


def _cells(content: bytes, title: str, *, results: bool) -> Iterator[Any]:
    sheet = load_workbook(io.BytesIO(content), read_only=True, data_only=results)[title]
    sheet.reset_dimensions()  # some programs state too small a size
    width = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        width = max(width, len(row))
        _check_size(title, number, width)
        yield from (cell for cell in row if hasattr(cell, "row"))  # the gaps between cells have no place
