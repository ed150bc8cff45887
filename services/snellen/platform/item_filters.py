"""Applies an `ItemFilter` to a list of items, and cuts one page out of those that match."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Generic, Protocol, TypeVar

from snellen.core import limits, paging
from snellen.core.checks import check_range, check_text
from snellen.core.errors import InvalidArgument
from snellen.core.messages import M, digest, to_dict
from snellen.v1.item_filter_pb2 import ItemCounts, ItemFilter

T = TypeVar("T")


class FilteredRequest(paging.PagedRequest, Protocol):
    @property
    def filter(self) -> ItemFilter: ...
    @property
    def skip(self) -> int: ...


class Selection(Generic[T]):
    """Is offered a list's entries in order. It counts them, and keeps those of the requested page."""

    def __init__(self, request: FilteredRequest, listing: str, kinds: Collection[str]) -> None:
        """`listing` names the list, for its page tokens, and `kinds` are those that it can be filtered by."""
        wanted = request.filter
        check_text("`filter.search`", wanted.search, limits.SEARCH_CHARS)
        check_range("`skip`", request.skip, 0, limits.ANSWERS)
        check_text("`filter.item_id`", wanted.item_id, limits.SEARCH_CHARS)
        if wanted.kind and wanted.kind not in kinds:
            raise InvalidArgument(f"`filter.kind` is one of {', '.join(kinds)}, not {wanted.kind[:80]!r}.")
        self._filter = wanted
        self._metadata = dict(wanted.metadata).items()
        self._words = wanted.search.casefold().split()
        self._page = paging.Page(request, f"{listing}/{digest(to_dict(wanted))}")
        self._first = self._page.number(0) + request.skip
        self._end = self._first + self._page.size
        self._whole: ItemCounts | None = None
        self._total = 0
        self._matching = 0
        self._domains: set[str] = set()
        self._exact: list[T] = []  # those whose id is the search, which come first
        self._others: dict[int, T] = {}  # by their place among the other matches, near the page only

    @property
    def page(self) -> list[T]:
        before = len(self._exact)
        listed = dict(enumerate(self._exact)) | {before + place: each for place, each in self._others.items()}
        return [listed[place] for place in range(self._first, self._end) if place in listed]

    @property
    def needs_texts(self) -> bool:
        return bool(self._words)

    def set_whole(self, total: int, domains: Iterable[str]) -> None:
        """Say what the whole list holds, so that only the entries that could match need be offered."""
        self._whole = ItemCounts(total=total, domains=sorted(filter(None, domains)))

    def range_if_unfiltered(self) -> range | None:
        """After `set_whole`, return the page's indexes if the filter is empty. Nothing need be offered."""
        if self._filter.ListFields() or self._whole is None:
            return None
        self._matching = self._whole.total
        return range(self._first, min(self._end, self._whole.total))

    def finds(self, item_id: str, texts: Iterable[str]) -> bool:
        """Say whether every word of the search is in the id or the texts."""
        searched = "\n".join([item_id, *texts]).casefold()
        return all(map(searched.__contains__, self._words))

    def offer(
        self,
        entry: T,
        *,
        item_id: str,
        domain: str,
        kinds: Collection[str],
        texts: Iterable[str],
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """Take the list's next entry. `texts` are what a search reads besides the id."""
        self._total += 1
        if domain:
            self._domains.add(domain)
        wanted = self._filter
        if wanted.item_id not in ("", item_id) or wanted.domain not in ("", domain):
            return
        if wanted.kind and wanted.kind not in kinds:
            return
        if not self._metadata <= (metadata or {}).items():
            return
        if self._words and not self.finds(item_id, texts):
            return
        place = self._matching - len(self._exact)
        if item_id == wanted.search.strip():
            self._exact.append(entry)
        elif self._first - limits.REPEATS <= place < self._end:
            self._others[place] = entry
        self._matching += 1

    def counts(self) -> ItemCounts:
        whole = self._whole or ItemCounts(total=self._total, domains=sorted(self._domains))
        return ItemCounts(matching=self._matching, total=whole.total, domains=whole.domains)

    def cut(self, entries: Iterable[M]) -> tuple[Sequence[M], str]:
        """Return those of the page's entries that fit, and the next page's token."""
        return self._page.cut(entries, range(self._first, max(self._matching, self._first)), at_next=True)
