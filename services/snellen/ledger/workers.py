"""Workers' leases, the work that is due for them, and the sweep that makes up for lost workers."""

import logging
from collections import Counter

from snellen.ledger import options
from snellen.platform import metrics
from snellen.platform.broker import Wake
from snellen.platform.database import Connection, Database, load_queries

log = logging.getLogger(__name__)
_SQL = load_queries(__file__)
SWEEP_SECONDS = 1


async def renew(
    database: Database, worker_id: str, host: str, queues: list[str], hosted: int | None, seconds: float
) -> None:
    """Extend the lease that all the worker's calls share, and record its queues and its hosted endpoint."""
    work = {"queues": queues, "endpoint_id": hosted, "known_options": list(options.known())}
    await _SQL["renew"].run(database, id=worker_id, host=host, seconds=seconds, **work)


async def retire(connection: Connection, worker_id: str, *, crashed: bool) -> None:
    """Free the calls of a worker that is known to have ended, without waiting for its lease."""
    await _SQL["remove"].run(connection, id=worker_id)
    await _SQL["release_orphans"].run(connection, crashes=int(crashed))


async def holds_wanted_call(database: Database, worker_id: str) -> bool:
    """Return whether the worker holds a call of a run that can still be resumed or retried."""
    return bool(await _SQL["wanted_call"].first(database, id=worker_id))


async def due_work(connection: Connection | Database, host: str, queues: list[str]) -> list[Wake]:
    """Return a wake-up for each endpoint and each run that has work on these queues."""
    rows = await _SQL["due_work"].all(connection, host=host, queues=queues)
    return [Wake(row["queue"], row["target"]) for row in rows]


class Sweeper:
    """Frees the calls of lost workers.

    While Postgres is out of reach, nobody can renew a lease. So after a gap between sweeps, the workers get a
    whole lease to come back in, or the replies that they hold would be dropped and paid for again.
    """

    def __init__(self, lease_seconds: float) -> None:
        self._lease_seconds = lease_seconds
        self._longest_gap = max(lease_seconds / 2, 1.5 * SWEEP_SECONDS)
        # By Postgres's clock, in seconds since the epoch.
        self._last_sweep = 0.0
        self._last_gap_end = 0.0

    async def sweep(self, connection: Connection) -> None:
        """Free the calls of the workers whose leases have run out, and delete batches that are a day old."""
        now = (await _SQL["clock"].one(connection))["now"]
        if now - self._last_sweep > self._longest_gap:
            self._last_gap_end = now
        self._last_sweep = now
        if now - self._last_gap_end >= self._lease_seconds:
            metrics.LEASE_EXPIRIES.inc(await _SQL["remove_expired"].run(connection, now=now))
        orphans = await _SQL["release_orphans"].all(connection, crashes=1)
        metrics.ORPHANED_CALLS.inc(len(orphans))
        for run_id, count in Counter(row["run_id"] for row in orphans).items():
            log.warning("A worker's lease ran out; its %d calls are made again", count, extra={"job": run_id})
        await _SQL["drop_old_batches"].run(connection)
