"""Commits finished calls: their results, what they release, what they cost and what they stop."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from psycopg.types.json import Jsonb

from snellen.runtime.broker import Wake
from snellen.runtime.database import Connection, Row, load_queries
from snellen.runtime.ledger import runs
from snellen.runtime.ledger.calls import result_fields, state_after
from snellen.runtime.ledger.records import RunState, Settlement, Usage

_SQL = load_queries(__file__)
_USAGE = [each.name for each in fields(Usage)]


async def commit(
    connection: Connection, worker_id: str, settlements: Sequence[Settlement], outage_seconds: float
) -> list[Wake]:
    """The endpoint must be locked. A settlement whose lease has passed to another worker is dropped."""
    run_ids = list({each.claim.run_id for each in settlements})
    await _SQL["lock_runs"].run(connection, ids=run_ids)
    committed = await _SQL["commit_calls"].one(
        connection,
        calls=Jsonb([_call_fields(each) for each in settlements]),
        ids=[each.claim.id for each in settlements],
        run_ids=run_ids,
        worker_id=worker_id,
    )
    wakes = [Wake(*pair) for pair in committed["wakes"]]
    owned = set(committed["settled"])
    by_lane: dict[int, list[Settlement]] = {}
    for each in settlements:
        if each.claim.id in owned:
            by_lane.setdefault(each.claim.lane_id, []).append(each)
    sums = [_lane_fields(lane_id, group) for lane_id, group in by_lane.items()]
    for lane in await _SQL["account"].all(connection, lanes=Jsonb(sums), ids=list(by_lane)):
        run_id = lane["run_id"]
        if stop := await _reason_to_stop(connection, lane, by_lane[lane["id"]], outage_seconds):
            await runs.end(connection, run_id, RunState.FAILED, *stop)
        elif lane["owner"] is None:
            if not lane["open"]:
                await runs.end(connection, run_id, RunState.FINISHED)
        elif not lane["open"] or lane["horizon"] is not None:
            wakes.append(Wake(lane["owner"], run_id))
    return wakes


def _call_fields(settlement: Settlement) -> dict[str, Any]:
    claim, result = settlement.claim, settlement.result
    call = {
        "id": claim.id,
        "attempts": claim.attempts,
        "unreadable": claim.unreadable,
        "crashes": claim.crashes,
    }
    if result is None:
        return {**call, "state": "ready", "delay": settlement.delay}
    return {**call, "state": state_after(result), "cache_key": settlement.cache_key, **result_fields(result)}


def _lane_fields(lane_id: int, group: list[Settlement]) -> dict[str, Any]:
    return {
        "id": lane_id,
        "adaptations": sorted(frozenset().union(*(each.adaptations for each in group))),
        "stall": next((each.stall for each in group if each.stall), ""),
        **{name: sum(getattr(each.usage, name) for each in group) for name in _USAGE},
    }


async def _reason_to_stop(
    connection: Connection, lane: Row, group: list[Settlement], outage_seconds: float
) -> tuple[str, str] | None:
    for each in group:
        if each.stop:
            return each.stop
        if each.outage_cause and lane["stall_seconds"] >= outage_seconds:
            return each.outage_cause, f"No progress for {lane['stall_seconds']:.0f} s. {each.stall}"
    if lane["max_cost"] is None or not lane["open"]:
        return None
    if lane["priced"] and any(each.usage.replies_without_usage for each in group):
        return "cost_unknown", (
            f"The {lane['role']}'s endpoint does not report its token usage, so the maximum cost cannot be "
            "kept. Retry with a maximum cost of 0, which means none."
        )
    return (await runs.get(connection, lane["run_id"])).overspent
