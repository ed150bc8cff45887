"""Page sizes and tokens (AIP-158)."""

import base64
import zlib
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Protocol, TypeVar

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.messages import M

T = TypeVar("T")
_DEFAULT_SIZE = 100
NEWEST = 2**63 - 1


class PagedRequest(Protocol):
    @property
    def page_size(self) -> int: ...
    @property
    def page_token(self) -> str: ...


class Page:
    """The page that a request asks for. `listing` names the list, so that no other list takes its tokens."""

    def __init__(self, request: PagedRequest, listing: str, largest: int = limits.PAGE_SIZE) -> None:
        if request.page_size < 0:
            raise InvalidArgument("page_size cannot be negative.")
        self.size = min(request.page_size or _DEFAULT_SIZE, largest)
        self.limit = self.size + 1  # how many rows to read, since one more shows that the list goes on
        self._listing = listing
        try:
            self.key = base64.urlsafe_b64decode(request.page_token).decode().partition("/")[2]
        except ValueError:
            self.key = ""
        if request.page_token not in ("", self.token(self.key)):
            raise InvalidArgument("page_token is not from this list.", "BAD_PAGE_TOKEN")

    def number(self, first: int = NEWEST) -> int:
        """Return the token's key in a list whose keys are numbers, or `first` for the first page."""
        if self.key and not (self.key.isascii() and self.key.isdecimal() and len(self.key) < 10):
            raise InvalidArgument("page_token is not from this list.", "BAD_PAGE_TOKEN")
        return int(self.key or first)

    def token(self, key: str | int) -> str:
        checksum = zlib.crc32(f"{self._listing}/{key}".encode())
        return base64.urlsafe_b64encode(f"{checksum}/{key}".encode()).decode()

    def cut(
        self, entries: Iterable[M], keys: Sequence[str | int], *, at_next: bool = False
    ) -> tuple[Sequence[M], str]:
        """Return the entries that fit, and the next page's token. `keys` has those of all the rows read.

        The token holds the key of this page's last entry or, with `at_next`, of the next page's first.
        """
        shown = fitting(list(islice(entries, self.size)), lambda entry: entry.ByteSize())
        if len(shown) >= len(keys):
            return shown, ""
        return shown, self.token(keys[len(shown) if at_next else len(shown) - 1])


def fitting(entries: Sequence[T], size_of: Callable[[T], int]) -> Sequence[T]:
    """Return the leading entries that fit in a page, and at least one."""
    total = 0
    for count, entry in enumerate(entries):
        total += size_of(entry)
        if count and total > limits.PAGE_BYTES:
            return entries[:count]
    return entries
