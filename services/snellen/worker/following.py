"""What jobs and builds share: a repeated request, a long poll, and taking over an interrupted run."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from snellen.core import limits
from snellen.core.checks import check_range, check_text
from snellen.core.errors import AlreadyExists
from snellen.ledger import runs
from snellen.ledger.records import Run
from snellen.platform.database import Connection, Query
from snellen.worker.node import Node

T = TypeVar("T")
_WATCH_SECONDS = 30
_LONGEST_WATCH_SECONDS = 60
_LOCK_REQUEST = Query(
    "select pg_advisory_xact_lock(hashtextextended('request ' || %(tenant)s || ' ' || %(request_id)s, 0))"
)


async def repeated(
    connection: Connection, find: Query, tenant: str, request_id: str, request_hash: str
) -> str | None:
    """Return the id of the run that this request has made before, if it has.

    The same request from elsewhere waits until the transaction ends, so that only one makes a run.
    """
    check_text("request_id", request_id, limits.ID_CHARS)
    if not request_id:
        return None
    await _LOCK_REQUEST.run(connection, tenant=tenant, request_id=request_id)
    row = await find.first(connection, tenant=tenant, request_id=request_id)
    if row and row["request_hash"] != request_hash:
        raise AlreadyExists(
            f"The request id {request_id!r} made {row['id']}, with other arguments, other code or another "
            "revision of the benchmark. Use a new id for a new job.",
            "REQUEST_ID_REUSED",
        )
    return str(row["id"]) if row else None


async def long_poll(look: Callable[[bool], Awaitable[T | None]], seconds: float, gap: float = 0.5) -> T:
    """Call `look`, at most `gap` seconds apart, until it returns something.

    Its argument says whether the time is up, and then it must return something.
    """
    check_range("timeout_seconds", seconds, 0, _LONGEST_WATCH_SECONDS)
    loop = asyncio.get_running_loop()
    start = loop.time()
    while True:
        waited = loop.time() - start
        seen = await look(waited >= (seconds or _WATCH_SECONDS))
        if seen is not None:
            return seen
        await asyncio.sleep(min(0.05 + waited / 10, gap))


async def adopt(node: Node, run_id: str) -> Run:
    """Wake a run, and take it over if its embedded command has ended."""
    async with node.database.transaction() as connection:
        if (await runs.lock(connection, run_id)).state_word == "INTERRUPTED":
            await runs.resume(connection, run_id, node.host)
        run = await runs.get(connection, run_id)
        wakes = await runs.wakes(connection, run_id)
    node.broker.send(wakes)
    return run
