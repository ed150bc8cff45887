"""The connection pool, and queries kept by name in .sql files."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import orjson
import psycopg
from google.protobuf.message import Message
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import DictRow, dict_row
from psycopg.types.json import Jsonb, set_json_dumps, set_json_loads
from psycopg_pool import AsyncConnectionPool

from snellen.core.messages import to_dict
from snellen.platform import disk

Connection = psycopg.AsyncConnection[DictRow]
Row = DictRow

# Every query has an index, and is planned once. A table can grow a thousandfold before its statistics
# do, and a plan that scans it would stay cached meanwhile.
_SESSION = (
    "set enable_seqscan = off; set enable_bitmapscan = off; set jit = off; "
    "set plan_cache_mode = force_generic_plan"
)
_SECONDS_ON_A_FULL_DISK = 1


def is_outage(error: BaseException) -> bool:
    """Return whether Postgres itself is in trouble, so that the same statement may succeed later."""
    if not isinstance(error, psycopg.OperationalError | psycopg.InternalError | psycopg.InterfaceError):
        return False
    # Class 54 is for a value that is too large, which it always will be.
    return not (error.sqlstate or "").startswith("54")


class Database:
    """A pool of connections."""

    def __init__(self, url: str, lease_seconds: float, size: int = 8) -> None:
        async def configure(connection: Connection) -> None:
            set_json_dumps(orjson.dumps, connection)
            set_json_loads(orjson.loads, connection)
            # A process that freezes in a transaction would otherwise hold its endpoint's lock for ever.
            timeout = f"set idle_in_transaction_session_timeout = {int(1000 * lease_seconds)}"
            await connection.execute(f"{_SESSION}; {timeout}".encode(), prepare=False)

        self._pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
            url,
            connection_class=Connection,
            kwargs={
                "autocommit": True,
                "row_factory": dict_row,
                "client_encoding": "utf8",
                "prepare_threshold": 0,
            },
            configure=configure,
            min_size=2,
            max_size=size,
            timeout=10,
            # The pool's own backoff grows without bound, and a worker must be back within its lease.
            reconnect_timeout=1,
            reconnect_failed=AsyncConnectionPool.check,  # which starts afresh
            open=False,
        )
        # A private Postgres has its socket in its own folder.
        host = Path(str(conninfo_to_dict(url).get("host", "")))
        self._folder = host if host.is_absolute() and (host / "PG_VERSION").exists() else None
        self.is_out_of_space = False  # set when a statement fails on a full disk, until there is room

    def why_full(self) -> str:
        """Return a sentence if the database is on this machine and its disk is full, and otherwise ""."""
        return disk.why_full(self._folder) if self._folder else ""

    async def open(self) -> None:
        await self._pool.open()

    async def close(self) -> None:
        await self._pool.close()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        """Give a connection on which each statement commits by itself."""
        why_full = self.why_full()
        try:
            # Postgres may have stopped for want of space, and then waiting is of no use.
            async with self._borrow(_SECONDS_ON_A_FULL_DISK if why_full else None) as connection:
                yield connection
        except psycopg.OperationalError as error:
            if not (why_full := self.why_full()):
                raise
            self.is_out_of_space = True
            raise psycopg.errors.DiskFull(why_full) from error
        if not why_full:
            self.is_out_of_space = False

    @asynccontextmanager
    async def _borrow(self, timeout: float | None) -> AsyncIterator[Connection]:
        connection = await self._pool.getconn(timeout)
        try:
            yield connection
        except psycopg.errors.IdleInTransactionSessionTimeout as error:
            raise psycopg.OperationalError(str(error)) from error
        except psycopg.errors.FeatureNotSupported as error:
            # A migration has added a column, and this connection's prepared statements are stale.
            await connection.close()
            await self._pool.drain()
            raise psycopg.OperationalError(str(error)) from error
        finally:
            broken = connection.broken
            await self._pool.putconn(connection)
            if broken:
                await self._pool.check()  # after a restart the idle ones are broken too

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        """Give a connection whose statements commit together, when the block ends without an error."""
        async with self.connect() as connection, connection.transaction():
            yield connection


class Query:
    """One SQL statement, whose %(name)s placeholders are given as keywords.

    Given the database in place of a connection, it borrows one for that statement.
    """

    def __init__(self, sql: str) -> None:
        self._sql = sql.encode()

    async def run(self, connection: Connection | Database, /, **arguments: Any) -> int:
        """Run the statement, and return how many rows it touched."""
        if isinstance(connection, Database):
            async with connection.connect() as borrowed:
                return await self.run(borrowed, **arguments)
        return (await connection.execute(self._sql, arguments)).rowcount

    async def all(self, connection: Connection | Database, /, **arguments: Any) -> list[Row]:
        if isinstance(connection, Database):
            async with connection.connect() as borrowed:
                return await self.all(borrowed, **arguments)
        try:
            cursor = await connection.execute(self._sql, arguments, binary=True)
        except psycopg.errors.FeatureNotSupported:
            if connection.info.transaction_status != TransactionStatus.IDLE:
                raise
            # A migration has made the prepared statement stale. On a rollback, psycopg forgets them all.
            await connection.execute(b"rollback")
            cursor = await connection.execute(self._sql, arguments, binary=True)
        return await cursor.fetchall()

    async def first(self, connection: Connection | Database, /, **arguments: Any) -> Row | None:
        rows = await self.all(connection, **arguments)
        return rows[0] if rows else None

    async def one(self, connection: Connection | Database, /, **arguments: Any) -> Row:
        """Return the only row of a statement that always has exactly one."""
        (row,) = await self.all(connection, **arguments)
        return row


def to_jsonb(message: Message) -> Jsonb:
    return Jsonb(to_dict(message))


def load_queries(module_file: str) -> dict[str, Query]:
    """Read the .sql file beside a module, in which each query follows a `-- name: NAME` line."""
    parts = re.split(r"^-- name: (\w+)\n", Path(module_file).with_suffix(".sql").read_text(), flags=re.M)
    return {name: Query(sql) for name, sql in zip(parts[1::2], parts[2::2], strict=True)}
