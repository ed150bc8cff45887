"""What the readers of every format share: a row, and the spelling of column names."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple, TextIO

from snellen.core import limits
from snellen.formats.problems import BadCell, BadFile

NOT_UTF8 = 'the text is not UTF-8; save the file as UTF-8 (in Excel, "CSV UTF-8")'
TOO_LONG = f"the row is over the limit of {limits.ROW_CHARS:,} characters"


class Row(NamedTuple):
    """`place` is like "bench.csv line 7". The keys of `cells` are in snake_case."""

    place: str
    cells: dict[str, object]


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    """`Must Right`, `must-right` and `mustRight` all give `must_right`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


def by_column(record: dict[str, object]) -> dict[str, object]:
    cells = {snake_case(name): value for name, value in record.items()}
    if len(cells) < len(record):
        refuse_doubles(map(snake_case, record))
    return cells


def refuse_doubles(names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name and name in seen:
            raise BadCell(f"{name!r} is given twice")
        seen.add(name)


def is_decoded(text: str) -> bool:
    """Files are opened with surrogateescape, so that a byte that is not UTF-8 can be given its line."""
    if text.isascii():
        return True
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def lines(stream: TextIO, name: str) -> Iterator[str]:
    number = 0
    while line := stream.readline(limits.ROW_CHARS + 1):
        number += 1
        if len(line) > limits.ROW_CHARS:
            raise BadFile(TOO_LONG, f"{name} line {number}")
        if not is_decoded(line):
            raise BadFile(NOT_UTF8, f"{name} line {number}")
        yield line
