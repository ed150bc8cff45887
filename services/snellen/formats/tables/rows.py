"""What the readers of every format share: a file's text and lines, its header, and the rows under that."""

import codecs
import gzip
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TextIO

from snellen.core import limits
from snellen.core.text import visible
from snellen.formats.notes import listed
from snellen.formats.problems import BadCell, BadFile, Problems

TOO_LONG = f"the row is over the limit of {limits.ROW_CHARS:,} characters"
TOO_MANY_VALUES = f"the row is over the limit of {limits.ROW_VALUES:,} values"
_CHARS_OF_A_BLANK_ROW = 100  # a longer one counts as several
GZIP_MARK = b"\x1f\x8b"
_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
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


class _BlankRows:
    """Limits the blank rows of a file, of which a small gzip can hold billions."""

    def __init__(self) -> None:
        self.filled = 0
        self._blank = 0

    def skip(self, chars: int, place: str) -> None:
        self._blank += 1 + chars // _CHARS_OF_A_BLANK_ROW
        if self._blank > limits.BLANK_ROWS + 2 * self.filled:
            raise BadFile(f"the file is over the limit of {limits.BLANK_ROWS:,} blank rows", place)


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


def require_utf8(text: str, name: str, first_line: int = 1) -> None:
    """Refuse text that was not valid. Files are opened with surrogateescape, to find the line here."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError as error:
        line = first_line + text.count("\n", 0, error.start)
        cause = 'the text is not UTF-8; save the file as UTF-8 (in Excel, "CSV UTF-8")'
        raise BadFile(cause, f"{name} line {line}") from None


def lines(stream: TextIO, name: str, separators: str = ",") -> Iterator[str]:
    """Yield the lines, and refuse one that is too long or has too many of the `separators` of values."""
    number = 0
    while line := stream.readline(limits.ROW_CHARS + 1):
        number += 1
        if len(line) > limits.ROW_CHARS:
            raise BadFile(TOO_LONG, f"{name} line {number}")
        if len(line) > limits.ROW_VALUES and max(map(line.count, separators)) > limits.ROW_VALUES:
            raise BadFile(TOO_MANY_VALUES, f"{name} line {number}")
        require_utf8(line, name, number)
        yield line


def filled_lines(stream: TextIO, name: str) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each line that is not blank."""
    blanks = _BlankRows()
    for number, line in enumerate(lines(stream, name), 1):
        place = f"{name} line {number}"
        # A BOM turns up in the middle of files that were joined.
        if text := line.lstrip("\ufeff").strip():
            blanks.filled += 1
            yield place, text
        else:
            blanks.skip(len(line), place)


def unpacked(file: io.BufferedReader) -> io.BufferedReader:
    if file.peek(2).startswith(GZIP_MARK):
        return io.BufferedReader(gzip.GzipFile(fileobj=file))
    return file


def decoded(stream: io.BufferedReader) -> io.TextIOWrapper:
    """Return the text with its line ends as they are. `lines` finds any line that was not valid."""
    start = stream.peek(4)
    encoding = next((name for mark, name in _ENCODINGS.items() if start.startswith(mark)), "utf-8-sig")
    return io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")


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
    blanks = _BlankRows()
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
