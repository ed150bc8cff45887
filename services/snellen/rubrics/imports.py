"""Imports: items are checked and staged, and become a revision all at once or not at all."""

import json
import re
import secrets
from collections.abc import Sequence

from psycopg.types.json import Jsonb

from snellen.core import limits
from snellen.core.checks import check_count, check_metadata, check_name, check_range, check_text
from snellen.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound, PermissionDenied
from snellen.core.images import upright_size
from snellen.core.messages import digest, to_dict
from snellen.core.names import clean_name
from snellen.methods.items import complete_rubrics
from snellen.methods.known_answers import complete_known_answer, set_image_size
from snellen.methods.registry import METHODS
from snellen.platform.database import Connection, Row
from snellen.platform.principal import OPERATOR, Principal
from snellen.rubrics import benchmarks, images
from snellen.rubrics.store import SQL
from snellen.v1 import rubrics_pb2 as pb
from snellen.v1.recipes_pb2 import AGGREGATE_KIND_F1, AGGREGATE_KIND_POINTS, AggregateKind, Recipe

_VERSION = b"snellen revision 1\n"
_AGGREGATES = 20
_SHA256 = re.compile(r"[0-9a-f]{64}")


async def create(connection: Connection, who: Principal, request: pb.CreateImportRequest) -> pb.Import:
    check_name("A benchmark's name", request.benchmark)
    check_text("request_id", request.request_id, limits.ID_CHARS)
    await SQL["drop_old_imports"].run(connection)
    row = await SQL["create_import"].one(
        connection,
        id=f"import-{secrets.token_hex(8)}",
        tenant=who.tenant,
        benchmark=request.benchmark,
        request_id=request.request_id,
    )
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
    absent = set(await images.missing(connection, who.tenant, filter(_SHA256.fullmatch, hashes)))
    response = pb.AddItemsResponse()
    rows = []
    for index, item in enumerate(request.items, request.offset):
        try:
            complete_item(item)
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
            rows.append({"position": index, "item": fields, "hash": _item_hash(fields)})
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
        await SQL["close_import"].run(
            connection, id=request.import_id, tenant=who.tenant, name=name, revision=revision
        )
    return await benchmarks.get(connection, who, pb.GetBenchmarkRequest(benchmark=f"{name}@{revision}"))


async def freeze(
    connection: Connection, tenant: str, import_id: str, item_count: int, recipe: Recipe | None = None
) -> str:
    """Make the staged items a revision that no benchmark names yet, and return its id."""
    await _lock(connection, tenant, import_id)
    check_range("item_count", item_count, 1, limits.ITEMS)
    if recipe:
        check_recipe(recipe)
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


def complete_item(item: pb.Item) -> None:
    """Check an item and fill in its defaults."""
    item.ClearField("input_hash")
    item.DiscardUnknownFields()
    check_text("The id", item.id, limits.ID_CHARS, required=True)
    if not (item.images or item.instruction or item.metadata):
        raise InvalidArgument("An item needs an image or a question.")
    check_count("images", item.images, limits.IMAGES_PER_ITEM)
    if not all(_SHA256.fullmatch(sha) for sha in item.images):
        raise InvalidArgument("An image is named by its SHA-256, in lower-case hex.")
    check_text("The instruction", item.instruction, limits.PROMPT_CHARS)
    _check_conversation(item)
    _check_columns(item.columns)
    check_text("The domain", item.domain, limits.ID_CHARS)
    item.domain = clean_name(item.domain)
    complete_rubrics(item.rubrics)
    for rubric in item.rubrics:
        check_count(f"The list of tags of rubric {rubric.id}", rubric.tags, limits.TAGS_PER_RUBRIC)
        for tag in rubric.tags:
            check_text(f"A tag of rubric {rubric.id}", tag, limits.ID_CHARS, required=True)
    complete_known_answer(item)
    check_metadata("metadata", item.metadata)
    check_count("reference_answers", item.reference_answers, limits.METADATA_ENTRIES)
    for model, text in item.reference_answers.items():
        check_text("A reference answer's model", model, limits.ID_CHARS, required=True)
        check_text(f"The reference answer of {model}", text, limits.ANSWER_CHARS)


def _check_conversation(item: pb.Item) -> None:
    check_text("The system prompt", item.system_prompt, limits.PROMPT_CHARS)
    check_count("The conversation", item.turns, limits.TURNS)
    for turn in item.turns:
        check_text("An earlier question", turn.question, limits.PROMPT_CHARS, required=True)
        check_text("An earlier answer", turn.answer, limits.PROMPT_CHARS, required=True)
        check_range("A turn's count of images", turn.image_count, 0, len(item.images))
    check_range("The turns' count of images", sum(t.image_count for t in item.turns), 0, len(item.images))


def _check_columns(text: str) -> None:
    check_text("The row", text, limits.ANSWER_CHARS)
    try:
        is_object = isinstance(json.loads(text or "{}"), dict)
    except (ValueError, RecursionError):
        is_object = False
    if not is_object:
        raise InvalidArgument("`columns` must be a JSON object.")


def check_recipe(recipe: Recipe) -> None:
    check_range("The recipe's size in bytes", recipe.ByteSize(), 0, limits.PROMPT_CHARS)
    if "\\u0000" in json.dumps(to_dict(recipe)):
        raise InvalidArgument("The recipe holds a NUL character.")
    check_text("The recipe's name", recipe.name, limits.NAME_CHARS, required=True)
    check_range("The recipe's repeats", recipe.repeats, 0, limits.REPEATS)
    check_range("The recipe's orders", recipe.orders, 0, 2)
    check_count("The recipe's aggregates", recipe.aggregates, _AGGREGATES)
    names: set[str] = set()
    for aggregate in recipe.aggregates:
        check_name("An aggregate's name", aggregate.name)
        if aggregate.name in names or aggregate.name == "accuracy":
            raise InvalidArgument(f"The aggregate {aggregate.name} needs a name of its own.")
        if aggregate.kind not in AggregateKind.values()[1:]:
            raise InvalidArgument(f"The aggregate {aggregate.name} needs a kind.")
        is_sum = aggregate.kind == AGGREGATE_KIND_POINTS
        if is_sum != bool(aggregate.parts) or not names.issuperset(aggregate.parts):
            raise InvalidArgument(
                f"Only points have parts, and those of {aggregate.name} must come before it."
            )
        kinds = {each.kind for each in recipe.aggregates if each.name in aggregate.parts}
        if is_sum and (not aggregate.mean_over or kinds & {AGGREGATE_KIND_F1, AGGREGATE_KIND_POINTS}):
            raise InvalidArgument(
                f"{aggregate.name} is in points, so it needs a `mean_over`, and no part that is f1 or points."
            )
        names.add(aggregate.name)
    names.update(metric.name for method in METHODS.values() for metric in method.metrics)
    if recipe.headline and recipe.headline not in names:
        raise InvalidArgument(f"The recipe's headline must be one of: {', '.join(sorted(names))}.")


def _item_hash(fields: dict[str, object]) -> str:
    """Hash an item's JSON, with sorted keys and without absent fields."""
    if "columns_in_revision" in fields:
        return digest(fields)
    return digest({name: value for name, value in fields.items() if name != "columns"})
