"""Finds, lists and compares benchmarks and their items."""

from collections.abc import Sequence

from snellen.core import limits, paging
from snellen.core.checks import check_count, check_text
from snellen.core.errors import FailedPrecondition, InvalidArgument, NotFound, PermissionDenied
from snellen.core.messages import from_dict, from_row
from snellen.methods.plans import input_for
from snellen.platform.database import Connection, Row
from snellen.platform.item_filters import Selection
from snellen.platform.principal import OPERATOR, SERVICE, Principal
from snellen.rubrics.store import SQL
from snellen.v1 import builds_pb2
from snellen.v1 import rubrics_pb2 as pb
from snellen.v1.jobs_pb2 import JobSpec

_PREFIX_CHARS = 8
_KINDS = ("must_right", "easy_wrong", "model_labelled", "known_answer")


async def find(connection: Connection, tenant: str, reference: str) -> tuple[Row, str]:
    """Return the benchmark's row and the id of the revision that NAME or NAME@REVISION means.

    The tenant's own benchmark of that name comes before a shared one.
    """
    name, pinned, prefix = reference.partition("@")
    rows = await SQL["find_benchmark"].all(connection, tenant=tenant, name=name)
    if not rows:
        raise NotFound(f"There is no benchmark named {name[:100]!r}.", "BENCHMARK_NOT_FOUND")
    rows.sort(key=lambda row: row["tenant"] != tenant)
    if not pinned:
        return rows[0], rows[0]["revisions"][0]
    for row in rows:
        matches = [revision for revision in row["revisions"] if revision.startswith(prefix)]
        if len(prefix) < _PREFIX_CHARS or len(matches) > 1:
            raise InvalidArgument(f"Give more of the revision's id: {_PREFIX_CHARS} characters at least.")
        if matches:
            return row, matches[0]
    raise NotFound(f"{name} has no revision {prefix[:100]!r}.", "REVISION_NOT_FOUND")


async def find_own(connection: Connection, who: Principal, reference: str) -> tuple[Row, str]:
    """Find a benchmark that the caller may change. Only an operator may change a shared one."""
    row, revision = await find(connection, who.tenant, reference)
    if row["tenant"] != who.tenant:
        raise PermissionDenied(f"{row['name']} belongs to another tenant.")
    if row["visibility"] != "private" and who.key_role != OPERATOR:
        raise PermissionDenied(f"{row['name']} is shared, so only an operator can change or delete it.")
    return row, revision


async def revision_of(connection: Connection, tenant: str, revision_id: str) -> pb.Revision:
    stored = await SQL["get_revision"].one(connection, tenant=tenant, revision=revision_id)
    revision = from_dict(pb.Revision, stored["summary"] | {"id": revision_id})
    revision.create_time.FromDatetime(stored["create_time"])
    return revision


async def _message(connection: Connection, row: Row, revision_id: str) -> pb.Benchmark:
    revision = await revision_of(connection, row["tenant"], revision_id)
    visibility = f"VISIBILITY_{row['visibility'].upper()}"
    return from_row(pb.Benchmark, row | {"revision": revision, "visibility": visibility})


async def get(connection: Connection, who: Principal, request: pb.GetBenchmarkRequest) -> pb.Benchmark:
    return await _message(connection, *await find(connection, who.tenant, request.benchmark))


async def list_page(
    connection: Connection, who: Principal, request: pb.ListBenchmarksRequest
) -> pb.ListBenchmarksResponse:
    check_text("search", request.search, limits.SEARCH_CHARS)
    page = paging.Page(request, "benchmarks")
    rows = await SQL["list_benchmarks"].all(
        connection, tenant=who.tenant, search=request.search.strip(), first=page.key, limit=page.limit
    )
    found = [await _message(connection, row, row["revisions"][0]) for row in rows[: page.size]]
    shown, token = page.cut(found, [row["place"] for row in rows], at_next=True)
    return pb.ListBenchmarksResponse(benchmarks=shown, next_page_token=token)


async def list_items(
    connection: Connection, who: Principal, request: pb.ListItemsRequest
) -> pb.ListItemsResponse:
    check_count("item_ids", request.item_ids, limits.BATCH_SIZE)
    benchmark, revision = await find(connection, who.tenant, request.benchmark)
    who.refuse_hidden(benchmark["visibility"] == "hidden", "read its items")
    where = {"tenant": benchmark["tenant"], "revision": revision}
    if request.HasField("filter"):
        response = await _filtered_page(connection, where, request)
    else:
        page = paging.Page(request, revision)
        rows = await _item_rows(connection, where, request.item_ids, page.number(-1), page.limit)
        items, token = page.cut(map(_item, rows), [row["position"] for row in rows])
        response = pb.ListItemsResponse(items=items, next_page_token=token)
    if who.key_role != SERVICE:  # a service hashes what its own job asks
        for item in response.items:
            item.input_hash = input_for(item, revision, JobSpec())["input_hash"]
    return response


async def _filtered_page(
    connection: Connection, where: dict[str, str], request: pb.ListItemsRequest
) -> pb.ListItemsResponse:
    if request.item_ids:
        raise InvalidArgument("Give `item_ids` or a `filter`, not both.")
    revision = await revision_of(connection, where["tenant"], where["revision"])
    selection = Selection[Row](request, revision.id, _KINDS)
    selection.set_whole(revision.item_count, revision.domains)
    if (indexes := selection.range_if_unfiltered()) is not None:
        found = await _item_rows(connection, where, (), indexes.start - 1, len(indexes))
    else:
        ids = [request.filter.item_id] if request.filter.item_id else []
        after = -1
        while rows := await _item_rows(connection, where, ids, after, limits.PAGE_SIZE):
            for row in rows:
                _offer(selection, row)
            after = rows[-1]["position"]
        found = selection.page
    items, token = selection.cut(map(_item, found))
    return pb.ListItemsResponse(items=items, counts=selection.counts(), next_page_token=token)


async def _item_rows(
    connection: Connection, where: dict[str, str], ids: Sequence[str], after: int, limit: int
) -> list[Row]:
    query = SQL["list_items_by_id" if ids else "list_items"]
    return await query.all(connection, ids=list(set(ids)), after=after, limit=limit, **where)


def _item(row: Row) -> pb.Item:
    # The constructor is ten times as fast as reading JSON, and the same for an item's types.
    return pb.Item(**row["item"])


def _offer(selection: Selection[Row], row: Row) -> None:
    """Offer an item as the JSON that is stored, which is far quicker to search than to parse."""
    item = row["item"]
    rubrics = item.get("rubrics", [])
    kinds = {rubric["kind"].removeprefix("RUBRIC_KIND_").lower() for rubric in rubrics}
    kinds |= item.keys() & {"known_answer"}
    if any(rubric.get("origin", {}).get("model_labelled") for rubric in rubrics):
        kinds.add("model_labelled")
    texts = [item.get("instruction", ""), *item.get("options", []), *(rubric["text"] for rubric in rubrics)]
    texts += [*item.get("known_answer", {}).get("accepted", []), *item.get("reference_answers", {}).values()]
    selection.offer(row, item_id=item["id"], domain=item.get("domain", ""), kinds=kinds, texts=texts)


async def diff(
    connection: Connection, who: Principal, request: builds_pb2.DiffRevisionsRequest
) -> builds_pb2.DiffRevisionsResponse:
    """Return a page of the items that differ. By default a revision is compared with the one before it."""
    later, after = await find(connection, who.tenant, request.after)
    if request.before:
        earlier, before = await find(connection, who.tenant, request.before)
    elif older := later["revisions"][later["revisions"].index(after) + 1 :]:
        earlier = later
        before = older[0]
    else:
        raise FailedPrecondition(f"{later['name']} has no earlier revision. Name another to compare with.")
    who.refuse_hidden("hidden" in (earlier["visibility"], later["visibility"]), "read its items")
    page = paging.Page(request, f"{before}/{after}")
    rows = await SQL["changed_items"].all(
        connection,
        before_tenant=earlier["tenant"],
        before=before,
        after_tenant=later["tenant"],
        after=after,
        last=page.key,
        limit=page.limit,
    )
    changes, token = page.cut(map(_change, rows), [row["id"] for row in rows])
    return builds_pb2.DiffRevisionsResponse(
        before=f"{earlier['name']}@{before}",
        after=f"{later['name']}@{after}",
        changes=changes,
        next_page_token=token,
    )


def _change(row: Row) -> builds_pb2.ItemChange:
    before = row["before"] or {}
    after = row["after"] or {}
    change = builds_pb2.ItemChange(item_id=row["id"], change="removed" if before else "added")
    old = {rubric.id: rubric for rubric in from_dict(pb.Item, before).rubrics}
    new = {rubric.id: rubric for rubric in from_dict(pb.Item, after).rubrics}
    for name in old | new:
        if old.get(name) != new.get(name):
            change.rubrics.add(before=old.get(name), after=new.get(name))
    if before and after:
        change.change = "changed"
        differing = {name for name in before | after if before.get(name) != after.get(name)}
        change.fields.extend(sorted(differing - {"rubrics"} if change.rubrics else differing))
    return change
