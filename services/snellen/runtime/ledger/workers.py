"""Workers' leases, and the sweep that makes up for lost workers and lost messages."""

from snellen.runtime.broker import Wake
from snellen.runtime.database import Connection, load_queries

_SQL = load_queries(__file__)


async def renew(
    connection: Connection, worker_id: str, host: str, queues: list[str], hosting: int | None, seconds: float
) -> None:
    """Extends the leases of all the worker's calls at once."""
    await _SQL["renew"].run(
        connection, id=worker_id, host=host, queues=queues, endpoint_id=hosting, seconds=seconds
    )


async def retire(connection: Connection, worker_id: str, *, crashed: bool) -> None:
    """Frees the calls of a worker that is known to have ended, without waiting for its lease."""
    await _SQL["remove"].run(connection, id=worker_id)
    await _SQL["release_orphans"].run(connection, crashes=int(crashed))


async def sweep(connection: Connection, host: str, lease_seconds: float) -> list[Wake]:
    await _SQL["remove_expired"].run(connection, seconds=lease_seconds)
    await _SQL["release_orphans"].run(connection, crashes=1)
    await _SQL["drop_old_batches"].run(connection)
    endpoints = await _SQL["due_endpoints"].all(connection, host=host)
    runs = await _SQL["due_runs"].all(connection, host=host)
    return [
        *(Wake(row["queue"], str(row["endpoint_id"])) for row in endpoints),
        *(Wake(row["owner"], row["id"]) for row in runs),
    ]
