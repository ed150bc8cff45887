"""Reads benchmarks and their items."""

from snellen.core import limits, paging
from snellen.core.checks import check_count
from snellen.core.errors import InvalidArgument, NotFound
from snellen.rubrics.store import SQL
from snellen.runtime.database import Connection, Row
from snellen.runtime.items import input_hash
from snellen.runtime.messages import from_dict
from snellen.v1 import rubrics_pb2 as pb

_PREFIX_CHARS = 8


async def _find(connection: Connection, tenant: str, reference: str) -> tuple[Row, str]:
    name, pinned, prefix = reference.partition("@")
    row = await SQL["list_benchmarks"].first(connection, tenant=tenant, first=name, limit=1)
    if row is None or row["name"] != name:
        raise NotFound(
            f"There is no benchmark named {name[:100]!r}. `snellen benchmark list` shows those there are.",
            "BENCHMARK_NOT_FOUND",
        )
    if not pinned:
        return row, row["revisions"][0]
    matches = [revision for revision in row["revisions"] if revision.startswith(prefix)]
    if len(prefix) < _PREFIX_CHARS or len(matches) > 1:
        raise InvalidArgument(f"Give more of the revision's id: {_PREFIX_CHARS} characters at least.")
    if not matches:
        raise NotFound(f"{name} has no revision {prefix[:100]!r}.", "REVISION_NOT_FOUND")
    return row, matches[0]


async def _message(connection: Connection, row: Row, revision_id: str) -> pb.Benchmark:
    stored = await SQL["get_revision"].one(connection, tenant=row["tenant"], revision=revision_id)
    revision = from_dict(pb.Revision, {**stored["summary"], "id": revision_id})
    revision.create_time.FromDatetime(stored["create_time"])
    return pb.Benchmark(revision=revision, **row)


async def get(connection: Connection, tenant: str, reference: str) -> pb.Benchmark:
    return await _message(connection, *await _find(connection, tenant, reference))


async def list_page(
    connection: Connection, tenant: str, request: pb.ListBenchmarksRequest
) -> pb.ListBenchmarksResponse:
    size, first = paging.page_size(request.page_size), paging.read_token(request.page_token, "benchmarks")
    rows = await SQL["list_benchmarks"].all(connection, tenant=tenant, first=first, limit=size + 1)
    found = [await _message(connection, row, row["revisions"][0]) for row in rows[:size]]
    page = paging.fitting(found, pb.Benchmark.ByteSize)
    token = paging.make_token(rows[len(page)]["name"], "benchmarks") if len(rows) > len(page) else ""
    return pb.ListBenchmarksResponse(benchmarks=page, next_page_token=token)


async def update(
    connection: Connection, tenant: str, reference: str, judge: str | None, job: str | None
) -> None:
    row, _ = await _find(connection, tenant, reference)
    await SQL["update_benchmark"].run(
        connection, tenant=tenant, name=row["name"], default_judge=judge, baseline_job=job
    )


async def list_items(
    connection: Connection, tenant: str, request: pb.ListItemsRequest
) -> pb.ListItemsResponse:
    check_count("item_ids", request.item_ids, limits.BATCH_SIZE)
    _, revision = await _find(connection, tenant, request.benchmark)
    size = paging.page_size(request.page_size)
    rows = await SQL["list_items_by_id" if request.item_ids else "list_items"].all(
        connection,
        tenant=tenant,
        revision=revision,
        ids=list(set(request.item_ids)),
        after=int(paging.read_token(request.page_token, revision) or -1),
        limit=size + 1,
    )
    page = paging.fitting([from_dict(pb.Item, row["item"]) for row in rows[:size]], pb.Item.ByteSize)
    for item in page:
        item.input_hash = input_hash(item.images, item.instruction)
    token = paging.make_token(rows[len(page) - 1]["position"], revision) if len(rows) > len(page) else ""
    return pb.ListItemsResponse(items=page, next_page_token=token)
