"""Adds a run's calls, and reads their results."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from psycopg.types.json import Jsonb

from snellen.core.calls import BY_RULE, NewCall, NewItem, Result, StoredItem
from snellen.ledger.records import result_fields, result_of
from snellen.platform.database import Connection, Database, Row, load_queries

_SQL = load_queries(__file__)
END = 2**31 - 1  # past every position
_PAGE_ITEMS = 250


def state_after(result: Result) -> str:
    """Return the state of a call that has this result."""
    return "failed" if result.failed else "done"


async def add(connection: Connection, run_id: str, items: Sequence[NewItem]) -> None:
    """Add items with their calls to a run, which must be locked or new."""
    new_calls = [call for item in items for call in item.calls]
    reserved = await _SQL["reserve_ids"].one(connection, count=len(new_calls))
    ids = dict(zip(new_calls, reserved["ids"], strict=True))
    inputs = [{"position": item.position, "input": item.input} for item in items if item.input]
    await _SQL["add_inputs"].run(connection, run_id=run_id, inputs=Jsonb(inputs))
    rows = [_call_row(call, item.position, ids) for item in items for call in item.calls]
    await _SQL["add_calls"].run(connection, run_id=run_id, calls=Jsonb(rows))
    results = [{"id": ids[call], **result_fields(call.result)} for call in new_calls if call.result]
    if results:
        await _SQL["add_results"].run(connection, results=Jsonb(results))


def _call_row(call: NewCall, position: int, ids: dict[NewCall, int]) -> dict[str, Any]:
    unfinished_needs = [need for need in call.needs if need.result is None]
    if call.result:
        state = state_after(call.result)
    elif unfinished_needs:
        state = "waiting"
    else:
        state = "ready"
    return {
        "id": ids[call],
        "role": call.role,
        "stage": call.stage,
        "kind": call.kind,
        "position": position,
        "sample": call.sample,
        "variant": call.variant,
        "needs": [ids[need] for need in call.needs],
        "waiting": len(unfinished_needs),
        "state": state,
    }


async def reopen_failed(connection: Connection, run_id: str, positions: list[int] | None = None) -> None:
    """Give failed calls, and what depends on them, a fresh start. The run must be locked."""
    await _SQL["reopen_failed"].run(connection, run_id=run_id, positions=positions)


async def _with_results(
    connection: Connection | Database, run_id: str, inputs: list[Row]
) -> list[StoredItem]:
    items = {row["position"]: StoredItem(row["position"], row["input"], {}) for row in inputs}
    for row in await _SQL["read_results"].all(connection, run_id=run_id, positions=list(items)):
        key = (row["stage"], row["sample"], row["variant"])
        items[row["position"]].results[key] = result_of(row) if row["outcome"] else None
    return list(items.values())


async def read(
    connection: Connection | Database, run_id: str, start: int, stop: int, limit: int
) -> list[StoredItem]:
    """Return the first `limit` items from the position `start` up to, but not including, `stop`."""
    inputs = await _SQL["read_range"].all(connection, run_id=run_id, start=start, stop=stop, limit=limit)
    return await _with_results(connection, run_id, inputs)


async def read_all(database: Database, run_id: str, stop: int = END) -> AsyncIterator[StoredItem]:
    """Yield the items below the position `stop` in order, with a page of them in memory at a time."""
    start = 0
    while items := await read(database, run_id, start, stop, _PAGE_ITEMS):
        for item in items:
            yield item
        start = items[-1].position + 1


async def read_items(
    connection: Connection | Database, run_id: str, item_ids: list[str]
) -> dict[str, StoredItem]:
    """Return those of the items that the run has, by id."""
    inputs = await _SQL["read_items"].all(connection, run_id=run_id, item_ids=item_ids)
    return {each.input["item_id"]: each for each in await _with_results(connection, run_id, inputs)}


async def read_positions(connection: Connection, run_id: str, positions: list[int]) -> dict[int, StoredItem]:
    """Return the items at these positions, by position."""
    inputs = await _SQL["read_positions"].all(connection, run_id=run_id, positions=positions)
    return {each.position: each for each in await _with_results(connection, run_id, inputs)}


async def read_probes(database: Database, run_id: str, position: int) -> list[Result]:
    """Return the results of the probes that have ended."""
    rows = await _SQL["read_results"].all(database, run_id=run_id, positions=[position])
    return [result_of(row) for row in rows if row["outcome"]]


async def any_redoable(connection: Connection, run_id: str) -> bool:
    """Return whether a call failed that could succeed if it were made again."""
    return bool(await _SQL["redoable"].first(connection, run_id=run_id, by_rule=BY_RULE))


async def first_unfinished(connection: Connection, run_id: str, start: int) -> int | None:
    """Return the first position from `start` on that has an unfinished call."""
    row = await _SQL["first_unfinished"].first(connection, run_id=run_id, start=start)
    return int(row["position"]) if row else None


async def cached(database: Database, keys: list[str]) -> dict[str, Result]:
    """Return the latest result that is stored under each of these cache keys."""
    return {row["key"]: result_of(row) for row in await _SQL["cached"].all(database, keys=keys)}


async def save_partial(database: Database, run_id: str, text: str) -> None:
    """Store what a batch's one streamed call has said so far."""
    await _SQL["save_partial"].run(database, run_id=run_id, text=text)


async def read_partial(database: Database, run_id: str) -> str:
    row = await _SQL["read_partial"].first(database, run_id=run_id)
    return str(row["text"]) if row else ""
