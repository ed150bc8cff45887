"""Turns a file into lines of text, within the limits. It may be gzipped, or have a byte-order mark."""

import codecs
import gzip
import io
from collections.abc import Iterator
from typing import TextIO

from snellen.core import limits
from snellen.formats.problems import BadFile

TOO_LONG = f"the row is over the limit of {limits.ROW_CHARS:,} characters"
TOO_MANY_VALUES = f"the row is over the limit of {limits.ROW_VALUES:,} values"
_CHARS_OF_A_BLANK_ROW = 100  # a longer one counts as several
GZIP_MARK = b"\x1f\x8b"


class BlankRows:
    """Limits the blank rows of a file, of which a small gzip can hold billions."""

    def __init__(self) -> None:
        self.filled = 0
        self._blank = 0

    def skip(self, chars: int, place: str) -> None:
        self._blank += 1 + chars // _CHARS_OF_A_BLANK_ROW
        if self._blank > limits.BLANK_ROWS + 2 * self.filled:
            raise BadFile(f"the file is over the limit of {limits.BLANK_ROWS:,} blank rows", place)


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
    blanks = BlankRows()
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
    is_utf16 = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return io.TextIOWrapper(stream, "utf-16" if is_utf16 else "utf-8-sig", "surrogateescape", newline="")
