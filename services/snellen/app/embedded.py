"""Runs every service on a thread of this process, with a private Postgres, no broker and no TCP port."""

import asyncio
import secrets
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

import psycopg
import uvloop
from pydantic import SecretStr

from snellen import migrations
from snellen.app import home, logs
from snellen.app.process import Process
from snellen.gateway.admin import set_home_key
from snellen.ledger import workers
from snellen.platform.settings import SERVICE_NAMES, Settings
from snellen.worker.node import UP_HOST, Node

_LONGEST_DRAIN_SECONDS = 3_600


@contextmanager
def embedded(
    settings: Settings, *, up: bool = False, say: Callable[[str], None] = lambda _: None
) -> Iterator[str]:
    """Run the stack while the block runs, and give the gateway's address.

    With `up`, that address is a TCP port that wants a key, and the pages are served too. Otherwise it is a
    socket that only this user can reach. `say` shows the user a message.
    """
    with home.enter(settings, say) as lock:
        logs.to_file(settings.home / "snellen.log")
        migrations.migrate(lock.database_url)
        own_settings = {
            "listen_host": "127.0.0.1",  # it has no TLS, so it stays on this machine
            "tls_certificate": None,
            "tls_key": None,
            "database_url": SecretStr(lock.database_url),
            "internal_key": SecretStr(secrets.token_hex(16)),
            "broker_url": SecretStr(""),
            "secret_keys": SecretStr(f"{settings.secret_keys.get_secret_value()},{lock.secret_key}"),
        }
        settings = settings.model_copy(update=own_settings)
        sockets = f"unix:{lock.socket_prefix}"
        gateway = settings.listen_address("gateway") if up else f"{sockets}.gateway"
        for service in SERVICE_NAMES:
            setattr(
                settings, f"{service}_address", gateway if service == "gateway" else f"{sockets}.services"
            )
        stack = _StackThread(settings, lock, up=up)
        try:
            stack.started.result()
            yield gateway
        finally:
            stack.stop(say)


async def _seconds_to_drain(process: Process) -> float:
    """Wait for all replies that a job can still use. They are paid for, and Ctrl-C ends the wait."""
    node = process.node
    if process.calls_in_flight and "drain_seconds" not in node.settings.model_fields_set:
        with suppress(psycopg.Error):
            if await workers.holds_wanted_call(node.database, node.worker_id):
                return _LONGEST_DRAIN_SECONDS
    return node.settings.drain_seconds


class _StackThread:
    """The services' event loop, on a thread of its own so that the command can block."""

    def __init__(self, settings: Settings, lock: home.HomeLock, *, up: bool) -> None:
        self.started: Future[None] = Future()
        self._stopping = asyncio.Event()
        self._hurry = asyncio.Event()
        self._ended = threading.Event()
        self._process: Process | None = None
        self._loop = uvloop.new_event_loop()
        serving = self._serve(settings, lock, up=up)
        threading.Thread(target=self._run, args=[serving], name="stack", daemon=True).start()

    def _run(self, serving: Awaitable[None]) -> None:
        try:
            self._loop.run_until_complete(serving)
        except BaseException as error:
            if self.started.done():
                raise
            self.started.set_exception(error)
        finally:
            self._ended.set()

    async def _serve(self, settings: Settings, lock: home.HomeLock, *, up: bool) -> None:
        node = Node(settings, lock.worker_id, UP_HOST if up else lock.worker_id)
        self._process = Process(node, {name: settings.address(name) for name in SERVICE_NAMES}, http=up)
        try:
            await node.database.open()
            if up:
                await set_home_key(node.database, lock.api_key)
            await self._process.start()
            # The calls of a killed command are free at once, with no wait for its lease.
            for worker_id in lock.dead_workers:
                async with node.database.connect() as connection:
                    await workers.retire(connection, worker_id, crashed=True)
                home.forget(settings.home, worker_id)
            self.started.set_result(None)
            await self._stopping.wait()
            self._process.stop_claiming()
            await self._process.drain(self._hurry, await _seconds_to_drain(self._process))
        finally:
            await self._process.stop()

    def stop(self, say: Callable[[str], None]) -> None:
        """Wait until the calls in flight are committed. Ctrl-C ends the wait."""
        self._loop.call_soon_threadsafe(self._stopping.set)
        try:
            if not self._ended.wait(1) and self._process and (count := self._process.calls_in_flight):
                say(
                    f"Waiting for the calls in flight ({count}), to keep their replies. Ctrl-C abandons them."
                )
            self._ended.wait()
        except KeyboardInterrupt:
            self._loop.call_soon_threadsafe(self._hurry.set)
            self._ended.wait()
