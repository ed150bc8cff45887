"""What the readers of every format share: a row, its cells' types, and the names of its columns."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from snellen.core.text import visible
from snellen.formats.notes import listed
from snellen.formats.problems import BadCell, BadFile, Problems
from snellen.formats.tables.streams import BlankRows

HEAD_ROWS = 50  # the header is among the first so many rows
HEAD_CHARS = 1 << 16  # and is no longer than this
_NAME_CHARS = 100
_TOO_MANY_CELLS = "name every column, and quote cells that hold the delimiter"


class Row(NamedTuple):
    """`place` is like "bench.csv line 7". The keys of `cells` are in snake_case."""

    place: str
    cells: dict[str, object]


class SemicolonCell(str):
    """A cell of a file with semicolons, which is how spreadsheets save where the decimal mark is a comma."""


class FormattedCell(str):
    """A spreadsheet's number, date or time. `spellings` has what it shows, and its plain value."""

    spellings: tuple[str, ...]


class ClassNumber(int):
    """A Hugging Face ClassLabel as Parquet stores it: an index into `names`, or -1 if there is none."""

    names: list[str]


class RowLimit(NamedTuple):
    """The most rows that a file may have, and what they are called."""

    most: int
    noun: str

    def error(self) -> BadFile:
        return BadFile(f"the file is over the limit of {self.most:,} {self.noun}")


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    """Return `must_right` for `Must Right`, `must-right` and `mustRight` alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", visible(name)))
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


def by_column(record: dict[str, object]) -> dict[str, object]:
    """Return the record with its keys in snake_case."""
    cells = {snake_case(name): value for name, value in record.items()}
    if len(cells) < len(record):
        return dict(zip(column_names(list(record)), record.values(), strict=True))
    return cells


def column_names(spellings: Sequence[str]) -> list[str]:
    """Return the names in snake_case. Beside `video_id`, as in Video-MME, `videoID` is `videoid`."""
    taken = set(spellings)
    names = [
        name.lower() if name.isalnum() and snake_case(name) in taken else snake_case(name)
        for name in spellings
    ]
    refuse_doubles(names)
    return names


def refuse_doubles(names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name and name in seen:
            raise BadCell(f"{name!r} is given twice")
        seen.add(name)


def expected_names(values: Sequence[str], expected: Collection[str]) -> int:
    """Count the expected column names among a row's cells."""
    return len({snake_case(value) for value in values if len(value) <= _NAME_CHARS}.intersection(expected))


def no_header(expected: Collection[str]) -> BadFile:
    return BadFile(f"no header in the first {HEAD_ROWS} rows; expected columns such as {listed(expected)}")


def under_header(
    header: list[str], header_place: str, records: Iterable[tuple[str, list[str]]], problems: Problems
) -> Iterator[Row]:
    """Yield each record, which comes with its place, as a row. Blank ones and the header are skipped."""
    try:
        names = column_names(header)
    except BadCell as error:
        raise BadFile(f"the column {error}", header_place) from None
    while not names[-1]:
        names.pop()
    width = len(names)
    # Nameless columns at the left are row numbers, as pandas and R write them.
    first = next(index for index, name in enumerate(names) if name)
    first_name = header[first].strip()
    gaps = [index for index in range(first, width) if not names[index]]
    blanks = BlankRows()
    for place, values in records:
        is_blank = not "".join(values).strip()
        # The header comes again in files that were joined.
        if is_blank or (len(values) >= width and first_name in values[first] and _is_header(values, header)):
            blanks.skip(len(values) + sum(map(len, values)), place)
            continue
        blanks.filled += 1
        if len(values) < width or (len(values) > width and "".join(values[width:]).strip()):
            fix = "add the empty ones" if len(values) < width else _TOO_MANY_CELLS
            problems.add(place, f"the header has {width} cells and this row has {len(values)}; {fix}")
        elif gaps and (stray := [index for index in gaps if values[index].strip()]):
            problems.add(place, f"column {stray[0] + 1} has a value but no name in the header")
        else:
            cells: dict[str, object] = dict(zip(names, values, strict=False))
            cells.pop("", None)
            yield Row(place, cells)


def _is_header(values: list[str], header: list[str]) -> bool:
    pairs = zip(values, header, strict=False)
    return all(len(value) <= HEAD_CHARS and snake_case(value) == snake_case(name) for value, name in pairs)
