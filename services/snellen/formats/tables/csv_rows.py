"""Rows from CSV and TSV files."""

import csv
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, product
from typing import TextIO

from snellen.core import limits
from snellen.formats.problems import BadFile, Problems
from snellen.formats.tables import rows
from snellen.formats.tables.rows import HEAD_CHARS, HEAD_ROWS, Row, SemicolonCell, expected_names
from snellen.formats.tables.streams import TOO_LONG, TOO_MANY_VALUES, lines

_DELIMITERS = ",\t;|"
_QUOTING = 'a cell that starts with " must end with one, and each " inside it must be doubled'


def read_delimited(stream: TextIO, name: str, expected: Collection[str], problems: Problems) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARS))
    # A list in a cell may have only quotes between its entries, as NumPy prints it.
    rest = lines(stream, name, separators=_DELIMITERS + "'\"")
    head: list[str] = []
    for line in rest:
        head.append(line)
        if len(head) == HEAD_ROWS or len(line) > HEAD_CHARS:
            break
    delimiter, start, header = _find_header(head, expected)
    # Spaces after a delimiter are padding only in a file whose header has them too.
    is_padded = delimiter + " " in head[start]
    records = _records(chain(head[start:], rest), name, start, delimiter, is_padded, problems)
    yield from rows.under_header(header, f"{name} line {start + 1}", records, problems)


def _records(
    source: Iterable[str], name: str, skipped: int, delimiter: str, is_padded: bool, problems: Problems
) -> Iterator[tuple[str, list[str]]]:
    """Yield each record with the place of its first line. `skipped` lines come before `source`."""
    place = ""
    lines_before = 0
    record_chars = 0

    def measured() -> Iterator[str]:
        """A quoted cell may run over any number of lines, so the limits on a line are not enough."""
        nonlocal record_chars
        for line in source:
            record_chars += len(line)
            if record_chars > limits.ROW_CHARS:
                raise BadFile(f"{TOO_LONG}; {_QUOTING}", place)
            if reader.line_num - lines_before >= limits.ROW_VALUES:
                raise BadFile(f"{TOO_MANY_VALUES}; {_QUOTING}", place)
            yield line

    reader = csv.reader(measured(), delimiter=delimiter, skipinitialspace=is_padded, strict=True)
    while True:
        lines_before = reader.line_num
        place = f"{name} line {skipped + lines_before + 1}"
        record_chars = 0
        try:
            values = next(reader)
            yield place, list(map(SemicolonCell, values)) if delimiter == ";" else values
        except StopIteration:
            return
        except csv.Error as error:
            problems.add(place, f"bad quoting ({error}): {_QUOTING}")


def _find_header(head: list[str], expected: Collection[str]) -> tuple[str, int, list[str]]:
    """Return the delimiter and the line that give the most expected names, and that line's cells."""
    readings = (
        (delimiter, start, next(csv.reader(head[start:], delimiter=delimiter, skipinitialspace=True)))
        for (start, line), delimiter in product(enumerate(head), _DELIMITERS)
        if line.strip() and len(line) <= HEAD_CHARS
    )
    best = max(readings, key=lambda reading: expected_names(reading[2], expected), default=None)
    if best and expected_names(best[2], expected):
        return best
    if "".join(head).strip():
        raise rows.no_header(expected)
    raise BadFile("the file is empty" if len(head) < HEAD_ROWS else f"the first {HEAD_ROWS} rows are blank")
