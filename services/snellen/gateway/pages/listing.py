"""The filter and the page of a list, as an address holds them."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from google.protobuf.message import Message

from snellen.core import limits
from snellen.gateway.pages.visit import M, Visit
from snellen.v1.item_filter_pb2 import ItemCounts, ItemFilter
from snellen.v1.jobs_pb2 import JOB_STATE_FINISHED, Job, ListJobsRequest, ListJobsResponse

_PASSING = ("etag", "none_free")  # parts of an address that links do not carry on
_OWN_FIELDS = ("item", "search", "domain", "kind", "page")
_TRAIL = 50  # how many pages one can go back, which keeps the address short


def address_with(visit: Visit, path: str, **changes: object) -> str:
    """Return `path` with the present query, in which an empty value among the changes removes its name."""
    query = {**visit.request.query, **changes}
    kept = {name: str(value) for name, value in query.items() if value and name not in _PASSING}
    return f"{path}?{visit.request.rel_url.with_query(kept).raw_query_string}".removesuffix("?")


class ItemListing:
    """A list of items that can be searched and filtered, with numbered pages. `lists.html` shows it."""

    size = 20

    def __init__(self, visit: Visit, path: str, kinds: dict[str, str], default_kind: str = "") -> None:
        """`kinds` are the API's, with their labels."""
        self.visit = visit
        self.path = path
        self.kinds = kinds
        self.counts = ItemCounts()
        # The id of a form with uploads, which must be sent again to filter the list or turn a page.
        self.form_id = ""
        self.page = max(visit.number("page"), 1)
        self.skip = min((self.page - 1) * self.size, limits.ANSWERS)
        self.by = visit.query("by")  # the column of the metadata by which the page slices its scores
        # What the address holds besides the filter's own fields, which filtering must keep.
        self.other_query = {k: v for k, v in visit.request.query.items() if k not in _OWN_FIELDS + _PASSING}
        # A link of the list has a query, and the form of an uploaded list has none.
        read = visit.query if visit.request.query else visit.field
        self._conditions = {name: read(name).strip() for name in ("search", "domain", "kind")}
        self.filter = self._filter(self._conditions["kind"] or default_kind)

    def _filter(self, kind: str) -> ItemFilter:
        if item_id := self.visit.query("item"):
            return ItemFilter(item_id=item_id)
        return ItemFilter(
            search=self._conditions["search"],
            domain=self._conditions["domain"],
            kind="" if kind == "all" else kind,
            metadata={self.by: value} if self.by and (value := self.visit.query("value")) else {},
        )

    @property
    def pages(self) -> int:
        return -(-self.counts.matching // self.size)

    async def load(self, kind: Callable[..., Message], response_type: type[M], **fields: Any) -> M:
        """Ask the API for the present page of the list."""
        request = kind(filter=self.filter, skip=self.skip, page_size=self.size, **fields)
        found = await self.visit.call(request, response_type)
        self.counts = cast(Any, found).counts
        return found

    def to_page(self, page: int) -> str:
        return address_with(self.visit, self.path, page=page, **self._conditions) + "#items"

    def to_slices(self, by: str) -> str:
        return address_with(self.visit, self.path, by=by, value="", page="") + "#slicing"

    def to_list(self, **conditions: str) -> str:
        """Return the address of the list with only these conditions, such as `item` or `kind`."""
        cleared = dict.fromkeys((*_OWN_FIELDS, "value"), "")
        return address_with(self.visit, self.path, **cleared | conditions) + "#items"


def neighbours(visit: Visit, listed: Any) -> dict[str, str]:
    """Return the addresses of the pages before and after, for a list that has only forward tokens.

    The address keeps the tokens that led to the present page, in `back`.
    """
    path = visit.request.path.removeprefix("/live")
    token = visit.query("page_token")
    trail = visit.query("back").split()
    links = {}
    if token:
        *earlier, last = trail or [""]
        links["Previous page"] = address_with(visit, path, page_token=last, back=" ".join(earlier))
    if listed.next_page_token:
        back = " ".join([*trail, token][-_TRAIL:]).strip()
        links["Next page"] = address_with(visit, path, page_token=listed.next_page_token, back=back)
    return links


async def finished_jobs(visit: Visit, **conditions: Any) -> Sequence[Job]:
    request = ListJobsRequest(state=JOB_STATE_FINISHED, page_size=limits.PAGE_SIZE, **conditions)
    return (await visit.call(request, ListJobsResponse)).jobs
