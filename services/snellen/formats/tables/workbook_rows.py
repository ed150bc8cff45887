"""Rows from spreadsheets, with their numbers, dates and times as a person sees them.

calamine reads the values, and openpyxl what it drops from an xlsx file.
"""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import IO, Any

from openpyxl import load_workbook
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from snellen.core import limits
from snellen.formats.problems import BadFile, Problems
from snellen.formats.tables.rows import HEAD_ROWS, FormattedCell, Row, expected_names, no_header, under_header

Grid = list[list[str]]
_SHEET_CELL_CHARS = 32_767
# The default format of a date, in which each computer shows it by the custom of its own region.
_REGIONAL = ("", "mm-dd-yy", "m/d/yy h:mm")
_REGIONAL_DATES = ("m/d/yyyy", "mm/dd/yyyy", "d/m/yyyy", "dd/mm/yyyy", "dd.mm.yyyy")
_PLAIN_DATES = ("yyyy-mm-dd", "d mmmm yyyy", "mmmm d, yyyy")
_DATE_PART = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|am/pm|y+|m+|d+|h+|s+', re.IGNORECASE)
_MINUTES = re.compile(r"(?<=h)(\]?[:.])m+|m+(?=:s)", re.IGNORECASE)
_LITERAL = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]')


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


def as_shown(value: object, form: str = "") -> str:
    """Return a cell's text, given its number format where that is known. No digit is rounded away."""
    if isinstance(value, str):
        return value
    form = form.partition(";")[0]
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        spellings = _numbers(value, _LITERAL.sub("", form))
    elif isinstance(value, date):
        spellings = _dates(value, form)
    elif isinstance(value, time | timedelta):
        spellings = _times(value, form)
    else:
        return str(value)
    cell = FormattedCell(spellings[0])
    cell.spellings = tuple(dict.fromkeys(spellings))
    return cell


def _numbers(value: float, form: str) -> list[str]:
    if "%" not in form and ".0" not in form:
        text = str(int(value) if value == int(value) else value)
        return [text.zfill(len(form)) if set(form) == {"0"} else text]
    unit = "%" if "%" in form else ""
    exact = Decimal(f"{value:.15g}").scaleb(2 if unit else 0).normalize()
    decimals = len(re.sub("[^0#]", "", form.partition(".")[2]))
    rounded = exact.scaleb(decimals).to_integral_value(ROUND_HALF_UP).scaleb(-decimals)
    is_exact = rounded == exact or "E" in form
    return [f"{number:f}{unit}" for number in ([exact] if is_exact else [exact, rounded])]


def _dates(value: date, form: str) -> list[str]:
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    if form in _REGIONAL:
        clock = " h:mm" if moment.time() != time() else ""
        forms = [each + clock for each in (*_PLAIN_DATES, *_REGIONAL_DATES)]
    elif "y" not in form.lower() or "d" not in form.lower():
        return [_written(moment, form)]
    else:
        forms = [form] if moment.time() != time() else [form, *_PLAIN_DATES]
    plain = moment if moment.time() != time() else moment.date()
    return [plain.isoformat(), *(_written(moment, each) for each in forms)]


def _times(value: time | timedelta, form: str) -> list[str]:
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    hours = str(value // timedelta(hours=1))
    plain = "[h]:mm:ss" if value.seconds % 60 else "[h]:mm"
    forms = [form or plain, plain]
    return [_written(datetime.min + abs(value), re.sub(r"\[h+\]", f'"{hours}"[h]', each)) for each in forms]


def _written(moment: datetime, form: str) -> str:
    """Fill in a format such as `d mmm yyyy` or `h:mm AM/PM`."""
    hour = (moment.hour % 12 or 12) if "am/pm" in form.lower() else moment.hour
    parts = {"am/pm": f"{moment:%p}", "yy": f"{moment:%y}", "yyyy": f"{moment:%Y}"}
    parts |= {"mmm": f"{moment:%b}", "mmmm": f"{moment:%B}", "ddd": f"{moment:%a}", "dddd": f"{moment:%A}"}
    for letter, number in {"m": moment.month, "d": moment.day, "h": hour, "s": moment.second}.items():
        parts |= {letter: str(number), 2 * letter: f"{number:02}"}
    # Beside hours or seconds, "m" is minutes.
    form = _MINUTES.sub(lambda found: f'{found[1] or ""}"{moment:%M}"', form)
    return _DATE_PART.sub(
        lambda found: "" if found[0][0] == "[" else parts.get(found[0].lower(), found[0].strip('"\\')), form
    )
