"""Collects a file's bad rows, so that one error can list them all."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from snellen.core.errors import InvalidArgument

LISTED = 1_000
_MOST_COUNTED = 100_000  # past this, the file is not worth reading on
_CAUSE_CHARS = 500


def _in_file_order(line: str) -> tuple[str, int]:
    found = re.match(r"(.*?) (?:line|row) (\d+)", line)
    return (found[1], int(found[2])) if found else (line, 0)


class Problems:
    """Is true once anything was added. Past `LISTED` problems it only counts, and far past that it raises."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._count = 0

    def add(self, place: str, cause: str) -> None:
        self._count += 1
        if len(self._lines) < LISTED:
            short = cause if len(cause) <= _CAUSE_CHARS else cause[:_CAUSE_CHARS] + "..."
            self._lines.append(f"{place}: {short}")
        if self._count == _MOST_COUNTED:
            raise self.error()

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Add a `BadCell` that is raised within, and go on after it. After a `BadFile`, raise them all."""
        try:
            yield
        except BadCell as error:
            self.add(place, str(error))
        except BadFile as error:
            self.add(place, str(error))
            raise self.error() from None

    def __len__(self) -> int:
        return self._count

    def error(self) -> InvalidArgument:
        if self._count == 1:
            return InvalidArgument(self._lines[0])
        unlisted = self._count - len(self._lines)
        # A row's image is checked later than its cells are.
        lines = sorted(self._lines, key=_in_file_order)
        if self._count >= _MOST_COUNTED:
            lines.append(f"and {unlisted:,} more, after which the file was not read on")
        elif unlisted:
            lines.append(f"and {unlisted:,} more")
        return InvalidArgument("\n  ".join([f"{self._count:,} problems:", *lines]))

    def raise_any(self) -> None:
        if self._count:
            raise self.error()


class BadCell(Exception):
    """What is wrong with one row. The reader that catches it knows the place."""


class BadFile(Exception):
    """Something after which no more rows can be read. `place` is empty for the file as a whole."""

    def __init__(self, cause: str, place: str = "") -> None:
        super().__init__(cause)
        self.place = place
