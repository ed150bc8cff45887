"""Commits finished calls: their results, the calls that they release, their cost and the runs they stop."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from psycopg.types.json import Jsonb

from snellen.core.calls import failure
from snellen.ledger import runs
from snellen.ledger.calls import state_after
from snellen.ledger.records import ClaimScope, RunState, Settlement, Usage, result_fields
from snellen.platform.broker import Wake
from snellen.platform.database import Connection, Database, Row, is_outage, load_queries

log = logging.getLogger(__name__)
_SQL = load_queries(__file__)
_CLAIM_FIELDS = ("id", "attempts", "unreadable", "timeouts", "crashes")


async def commit(connection: Connection, scope: ClaimScope, settlements: Sequence[Settlement]) -> list[Wake]:
    """Commit the settlements in the open transaction, and return the wake-ups to send after it.

    A settlement whose lease has passed to another worker is dropped.
    """
    run_ids = list({each.claim.run_id for each in settlements})
    await _SQL["lock_runs"].run(connection, ids=run_ids)
    committed = await _SQL["commit_calls"].one(
        connection,
        calls=Jsonb([_call_fields(each) for each in settlements]),
        ids=[each.claim.id for each in settlements],
        run_ids=run_ids,
        worker_id=scope.worker_id,
    )
    wakes = [Wake(queue, endpoint_id) for queue, endpoint_id in committed["wakes"]]
    settled_ids = set(committed["settled"])
    by_participant: dict[int, list[Settlement]] = defaultdict(list)
    for each in settlements:
        if each.claim.id in settled_ids:
            by_participant[each.claim.participant_id].append(each)
    sums = [_participant_fields(participant_id, group) for participant_id, group in by_participant.items()]
    participants = await _SQL["add_usage"].all(connection, participants=Jsonb(sums), ids=list(by_participant))
    for participant in participants:
        run_id = participant["run_id"]
        group = by_participant[participant["id"]]
        if stop := await _reason_to_stop(connection, participant, group, scope.outage_seconds):
            cause, detail = stop
            await runs.end(connection, run_id, RunState.FAILED, cause, detail, role=participant["role"])
        elif participant["owner"] is None:
            if not participant["open"]:
                await runs.end(connection, run_id, RunState.FINISHED)
        elif not participant["open"] or participant["horizon"] is not None:
            wakes.append(Wake(participant["owner"], run_id))
    return wakes


async def commit_alone(database: Database, scope: ClaimScope, settlement: Settlement) -> list[Wake]:
    """Commit one settlement in a transaction of its own, or as much of it as Postgres can store.

    This is for a batch that failed as a whole, so that one bad reply does not cost the others.
    """
    *fuller_versions, least = _versions_to_try(settlement)
    for version in fuller_versions:
        try:
            async with database.transaction() as connection:
                return await commit(connection, scope, [version])
        except Exception as error:
            if is_outage(error):
                raise
            # The error's own message would quote the reply.
            name = type(error).__name__
            log.warning("A reply cannot be stored as it is: %s", name, extra={"job": settlement.claim.run_id})
    async with database.transaction() as connection:
        return await commit(connection, scope, [least])


def _versions_to_try(settlement: Settlement) -> Iterator[Settlement]:
    """Yield the settlement, then its result without its usage, then its usage without its result."""
    yield settlement
    replies = min(settlement.usage.replies, 1)
    unknown_usage = Usage(requests=1, replies=replies, replies_without_usage=replies)
    if settlement.result:
        yield Settlement(settlement.claim, settlement.result, usage=unknown_usage)
    failed = Settlement(settlement.claim, failure("internal", "The reply could not be stored."))
    yield replace(failed, usage=settlement.usage)
    yield replace(failed, usage=unknown_usage)


def _call_fields(settlement: Settlement) -> dict[str, Any]:
    call = {name: getattr(settlement.claim, name) for name in _CLAIM_FIELDS}
    if settlement.for_batch:
        return {**call, "state": "batched"}
    if (result := settlement.result) is None:
        return {**call, "state": "ready", "delay": settlement.delay}
    return {**call, "state": state_after(result), "cache_key": settlement.cache_key, **result_fields(result)}


def _participant_fields(participant_id: int, group: list[Settlement]) -> dict[str, Any]:
    return {
        "id": participant_id,
        "adaptations": sorted({name for each in group for name in each.adaptations}),
        "stall": next((each.stall for each in group if each.stall), ""),
        **{name: sum(getattr(each.usage, name) for each in group) for name in Usage.__slots__},
    }


async def _reason_to_stop(
    connection: Connection, participant: Row, group: list[Settlement], outage_seconds: float
) -> tuple[str, str] | None:
    """Return the cause and detail with which one participant's settlements stop its run, if they do."""
    for each in group:
        if not (each.stop or (each.outage_cause and participant["stall_seconds"] >= outage_seconds)):
            continue
        is_busy = each.outage_cause and each.refused
        if is_busy and await _SQL["keeps_server_busy"].first(
            connection, id=participant["id"], seconds=outage_seconds
        ):
            continue
        stalled = f"No progress for {participant['stall_seconds']:.0f} s. {each.stall}"
        return each.stop or (each.outage_cause, stalled)
    if participant["max_cost"] is None or not participant["open"]:
        return None
    if participant["priced"] and any(each.usage.replies_without_usage for each in group):
        return "cost_unknown", (
            f"The {participant['role']}'s endpoint does not report its token usage, so the maximum cost "
            "cannot be kept. Retry with a maximum cost of 0, which means none."
        )
    run = await runs.get(connection, participant["run_id"])
    if run.overspent and run.group_id:
        await runs.fail_spending_in_group(connection, run.group_id, *run.overspent)
    return run.overspent
