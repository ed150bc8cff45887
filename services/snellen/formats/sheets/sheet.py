"""Sheets that people open in a spreadsheet and bring back."""

import csv
import io
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeVar

from snellen.core.text import storable
from snellen.formats.output_files import replacing
from snellen.formats.tables.cells import as_text, from_text
from snellen.formats.tables.reader import USUAL_LIMIT, read_each, table_suffix
from snellen.formats.tables.rows import Row, RowLimit

T = TypeVar("T")


def csv_lines(names: Sequence[str], rows: Iterable[Mapping[str, object]]) -> Iterator[str]:
    """Yield a CSV file in which a spreadsheet leaves all text as text."""
    # Without the BOM, Excel takes the file for the system's code page.
    yield "\ufeff" + _line(names, csv.QUOTE_ALL if ";" in "".join(names) else csv.QUOTE_MINIMAL)
    for row in rows:
        # With all text quoted, a spreadsheet that splits at semicolons cannot start a formula at one.
        yield _line([row.get(name) for name in names], csv.QUOTE_NONNUMERIC)


def _line(cells: Iterable[object], quoting: Literal[0, 1, 2]) -> str:
    line = io.StringIO()
    writer = csv.writer(line, quoting=quoting)
    writer.writerow(as_text(storable(cell)) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue()


def write_sheet(path: Path, names: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    with replacing(path) as file:
        file.writelines(line.encode() for line in csv_lines(names, rows))


def read_sheet(
    path: Path,
    columns: Collection[str],
    read_row: Callable[[Row], Iterable[T]],
    limit: RowLimit = USUAL_LIMIT,
) -> Iterator[T]:
    """Read rows as `read_each` does, without the marks by which `write_sheet` keeps their text as text."""

    def unescaped(row: Row) -> Iterable[T]:
        row.cells.update({name: from_text(cell) for name, cell in row.cells.items() if isinstance(cell, str)})
        return read_row(row)

    is_typed = table_suffix(path.name) in (".jsonl", ".ndjson", ".json", ".parquet")
    return read_each(path, columns, read_row if is_typed else unescaped, limit)
