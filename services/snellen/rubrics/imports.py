"""Imports: items are staged, and become a revision all at once or not at all."""

import secrets
from collections.abc import Sequence

from psycopg.types.json import Jsonb

from snellen.core import limits
from snellen.core.checks import check_count, check_name, check_range, check_text
from snellen.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound, PermissionDenied
from snellen.core.images import upright_size
from snellen.core.messages import digest, to_dict
from snellen.methods.known_answers import set_image_size
from snellen.platform.database import Connection, Row
from snellen.platform.principal import OPERATOR, Principal
from snellen.rubrics import benchmarks, canonical, images
from snellen.rubrics.store import SQL
from snellen.v1 import rubrics_pb2 as pb
from snellen.v1.recipes_pb2 import Recipe

_VERSION = b"snellen revision 1\n"


async def create(connection: Connection, who: Principal, request: pb.CreateImportRequest) -> pb.Import:
    check_name("A benchmark's name", request.benchmark)
    check_text("request_id", request.request_id, limits.ID_CHARS)
    await SQL["drop_old_imports"].run(connection)
    given = {"tenant": who.tenant, "benchmark": request.benchmark, "request_id": request.request_id}
    row = await SQL["create_import"].one(connection, id=f"import-{secrets.token_hex(8)}", **given)
    if row["benchmark"] != request.benchmark:
        raise AlreadyExists(f"That request id began an import of {row['benchmark']}.", "REQUEST_ID_REUSED")
    return pb.Import(id=row["id"])


async def _lock(connection: Connection, tenant: str, import_id: str) -> Row:
    if row := await SQL["lock_import"].first(connection, id=import_id, tenant=tenant):
        return row
    raise NotFound(f"There is no import {import_id[:100]!r}; one is dropped after a day.", "IMPORT_NOT_FOUND")


async def add_items(
    connection: Connection, who: Principal, request: pb.AddItemsRequest
) -> pb.AddItemsResponse:
    """Stage the sound items, and return what is wrong with each of the others."""
    check_count("items", request.items, limits.BATCH_SIZE)
    check_range("offset", request.offset, 0, limits.ITEMS)
    check_range("The number of items", request.offset + len(request.items), 0, limits.ITEMS)
    if (await _lock(connection, who.tenant, request.import_id))["revision"]:
        raise FailedPrecondition("That import has been committed.", "IMPORT_COMMITTED")
    # A hash that is not well formed is refused with its item.
    hashes = [sha for item in request.items for sha in item.images[: limits.IMAGES_PER_ITEM]]
    absent = set(await images.missing(connection, who.tenant, filter(canonical.SHA256.fullmatch, hashes)))
    response = pb.AddItemsResponse()
    rows = []
    for index, item in enumerate(request.items, request.offset):
        try:
            canonical.complete(item)
            if lacking := absent.intersection(item.images):
                raise InvalidArgument(f"Image {min(lacking)} has not been put.")
            if item.known_answer.kind in (pb.ANSWER_KIND_POINT, pb.ANSWER_KIND_BOX):
                if not item.images:
                    raise InvalidArgument("A point or a box needs an image.")
                image = await SQL["get_image"].one(connection, tenant=who.tenant, sha256=item.images[-1])
                set_image_size(item.known_answer, *upright_size(image["data"]))
        except InvalidArgument as error:
            response.problems.add(position=index, problem=str(error))
        else:
            fields = to_dict(item)
            rows.append({"position": index, "item": fields, "hash": canonical.item_hash(fields)})
    await SQL["add_import_items"].run(connection, id=request.import_id, items=Jsonb(rows))
    return response


async def check_may_publish(connection: Connection, who: Principal, name: str) -> Row:
    """Raise if the benchmark is shared and the caller is no operator. Return its row, empty if it is new."""
    rows = await SQL["find_benchmark"].all(connection, tenant=who.tenant, name=name)
    own = next((row for row in rows if row["tenant"] == who.tenant), {})
    if own and own["visibility"] != "private" and who.key_role != OPERATOR:
        raise PermissionDenied(f"{name} is shared, so only an operator can give it a new revision.")
    return own


async def commit(connection: Connection, who: Principal, request: pb.CommitImportRequest) -> pb.Benchmark:
    """Make the staged items the benchmark's latest revision."""
    staged = await _lock(connection, who.tenant, request.import_id)
    name = staged["benchmark"]
    if not (revision := staged["revision"]):
        await check_may_publish(connection, who, name)
        recipe = request.recipe if request.HasField("recipe") else None
        revision = await freeze(connection, who.tenant, request.import_id, request.item_count, recipe)
        where = {"id": request.import_id, "tenant": who.tenant, "revision": revision}
        await SQL["close_import"].run(connection, name=name, **where)
    return await benchmarks.get(connection, who, pb.GetBenchmarkRequest(benchmark=f"{name}@{revision}"))


async def freeze(
    connection: Connection, tenant: str, import_id: str, item_count: int, recipe: Recipe | None = None
) -> str:
    """Make the staged items a revision that no benchmark names yet, and return its id."""
    await _lock(connection, tenant, import_id)
    check_range("item_count", item_count, 1, limits.ITEMS)
    if recipe:
        canonical.check_recipe(recipe)
    # The id is a hash of the items' hashes in their order, and then of the recipe.
    after = f"recipe {digest(to_dict(recipe))}".encode() if recipe else b""
    found = await SQL["measure_import"].one(connection, id=import_id, before=_VERSION, after=after)
    if found["count"] != item_count or found["last"] != item_count - 1:
        held = f"{found['count']:,} items" + (f", the last at {found['last']:,}" if found["count"] else "")
        raise FailedPrecondition(
            f"The import should hold items 0 to {item_count - 1:,}, but it holds {held}.", "ITEMS_MISSING"
        )
    revision: str = found["hash"]
    where = {"id": import_id, "tenant": tenant, "revision": revision}
    if await SQL["get_revision"].first(connection, **where):
        return revision
    if doubled := await SQL["doubled_ids"].all(connection, **where):
        listed = "; ".join(f"{row['item_id']!r} at {row['positions'][:5]}" for row in doubled)
        raise InvalidArgument(f"Items share an id: {listed}.")
    summary = await SQL["summarise_import"].one(connection, **where)
    check_count("The list of domains", summary["domains"], limits.DOMAINS)
    check_count("The list of reference models", summary["reference_answers"], limits.METADATA_ENTRIES)
    if recipe:
        summary["recipe"] = to_dict(recipe)
    if await SQL["add_revision"].run(connection, summary=Jsonb(summary), **where):
        await SQL["fill_revision"].run(connection, **where)
    return revision


async def publish(
    connection: Connection, who: Principal, name: str, items: Sequence[pb.Item], recipe: Recipe | None = None
) -> str:
    """Do a whole import within the caller's transaction, and return NAME@REVISION."""
    staged = await create(connection, who, pb.CreateImportRequest(benchmark=name))
    for offset in range(0, len(items), limits.BATCH_SIZE):
        batch = items[offset : offset + limits.BATCH_SIZE]
        request = pb.AddItemsRequest(import_id=staged.id, offset=offset, items=batch)
        for refused in (await add_items(connection, who, request)).problems:
            raise InvalidArgument(f"{items[refused.position].id}: {refused.problem}")
    whole = pb.CommitImportRequest(import_id=staged.id, item_count=len(items), recipe=recipe)
    return f"{name}@{(await commit(connection, who, whole)).revision.id}"
