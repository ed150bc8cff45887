"""What jobs and builds share: a repeated request, a long poll, and taking over an interrupted run."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from snellen.core import limits
from snellen.core.checks import check_range, check_text
from snellen.core.errors import AlreadyExists
from snellen.ledger import runs
from snellen.platform.database import Connection, Database, Query
from snellen.worker.node import Node

T = TypeVar("T", bound=Any)  # a job, suite, build or battle
_WATCH_SECONDS = 30
_LONGEST_WATCH_SECONDS = 60
_LOCK_REQUEST = Query(
    "select pg_advisory_xact_lock(hashtextextended('request ' || %(tenant)s || ' ' || %(request_id)s, 0))"
)


class RequestKey(NamedTuple):
    """The id that a caller gave a request, and a hash of what it asks for."""

    id: str
    hash: str


NO_REQUEST = RequestKey("", "")


async def repeated(
    connection: Connection | Database, find: Query, tenant: str, key: RequestKey
) -> str | None:
    """Return the id of the run that this request has made before, if it has.

    In a transaction, the same request from elsewhere waits until that ends, so that only one makes a run.
    """
    check_text("request_id", key.id, limits.ID_CHARS)
    if not key.id:
        return None
    await _LOCK_REQUEST.run(connection, tenant=tenant, request_id=key.id)
    row = await find.first(connection, tenant=tenant, request_id=key.id)
    if row and row["request_hash"] != key.hash:
        raise AlreadyExists(
            f"The request id {key.id!r} made {row['id']}, with other arguments, other code or another "
            "revision of the benchmark. Use a new id for a new job.",
            "REQUEST_ID_REUSED",
        )
    return str(row["id"]) if row else None


async def long_poll(look: Callable[[], Awaitable[T]], request: Any, busy: int, gap: float = 0.5) -> T:
    """Look, at most `gap` seconds apart, until the state is not `busy`, the etag is new or the time is up."""
    check_range("timeout_seconds", request.timeout_seconds, 0, _LONGEST_WATCH_SECONDS)
    loop = asyncio.get_running_loop()
    start = loop.time()
    while True:
        waited = loop.time() - start
        seen = await look()
        has_news = seen.state != busy or seen.etag != request.etag
        if has_news or waited >= (request.timeout_seconds or _WATCH_SECONDS):
            return seen
        await asyncio.sleep(min(0.05 + waited / 10, gap))


async def adopt(node: Node, run_id: str) -> None:
    """Wake a run, and take it over if its embedded command has ended."""
    async with node.database.transaction() as connection:
        if (await runs.lock(connection, run_id)).state_word == "INTERRUPTED":
            await runs.resume(connection, run_id, node.host)
        wakes = await runs.wakes(connection, run_id)
    node.broker.send(wakes)
