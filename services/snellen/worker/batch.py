"""Runs calls that belong to no job. They go through the ledger, so they keep to every cap."""

import asyncio
import contextlib
from collections.abc import Sequence

import psycopg

from snellen.core.calls import NewItem
from snellen.core.errors import Unavailable
from snellen.ledger import calls, quotas, runs
from snellen.ledger.delays import NO_WORKER
from snellen.ledger.records import Participant, Run, RunState
from snellen.platform.principal import Principal
from snellen.worker.node import Node


async def run_batch(
    node: Node,
    who: Principal,
    participants: Sequence[Participant],
    items: Sequence[NewItem],
    run_id: str = "",
) -> Run:
    """Make the items' calls, and return the finished run. If the caller goes away, no more are made."""
    run_id = run_id or runs.new_id("batch")
    async with node.database.transaction() as connection:
        to_make = [call for item in items for call in item.calls if not call.result]
        judge_calls = [call for call in to_make if call.role == "judge"]
        await quotas.book(connection, who, quotas.JUDGE_CALLS, len(judge_calls))
        await runs.create(connection, run_id, who.tenant, participants, owner=None, host=node.host)
        await calls.add(connection, run_id, items)
        wakes = await runs.endpoint_wakes(connection, run_id)
        if not wakes:
            await runs.end(connection, run_id, RunState.FINISHED)
    node.broker.send(wakes)
    try:
        run = await _wait(node, run_id)
    except BaseException:
        node.spawn(_cancel(node, run_id))
        raise
    if run.state != RunState.FINISHED:
        raise Unavailable(run.detail, run.cause.upper())
    return run


async def _wait(node: Node, run_id: str) -> Run:
    """Poll until the run ends, less often as it takes longer."""
    loop = asyncio.get_running_loop()
    start = loop.time()
    while True:
        waited = loop.time() - start
        await asyncio.sleep(min(0.01 + waited / 20, 0.25))
        run = await runs.get(node.database, run_id)
        if run.state != RunState.RUNNING:
            return run
        lacks_worker = any(delay.cause == NO_WORKER for delay in run.delays)
        if lacks_worker and waited > node.settings.outage_seconds:
            raise Unavailable(run.waiting_for, "NO_LIVE_WORKER")


async def _cancel(node: Node, run_id: str) -> None:
    with contextlib.suppress(psycopg.OperationalError):
        async with node.database.connect() as connection:
            await runs.end(connection, run_id, RunState.CANCELLED)
