"""Runs some of the services in one process: their servers, their queues and their lease."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Protocol

import psycopg
from google.protobuf.descriptor import MethodDescriptor

from snellen.app.tuning import tune
from snellen.gateway.routes import routes_of
from snellen.ledger import workers
from snellen.platform import rpc
from snellen.platform.services import SERVICES
from snellen.worker.batch_worker import BatchWorker
from snellen.worker.node import Node
from snellen.worker.queue_worker import QueueWorker
from snellen.worker.service import Routine, Service, every

log = logging.getLogger(__name__)
_GRACE_SECONDS = 1.0
_DATABASE_CHECK_SECONDS = 5
_POLL_SECONDS = 1.0
_RENEWALS_PER_LEASE = 6


class _Server(Protocol):
    async def start(self) -> None: ...

    async def set_ready(self, ready: bool, /) -> None: ...

    async def stop(self, grace: float, /) -> None: ...


class Process:
    """`addresses` has where each service listens. Services with the same address share a server."""

    def __init__(
        self,
        node: Node,
        addresses: Mapping[str, str],
        *,
        http: bool,
        extra_workers: Sequence[QueueWorker] = (),
    ) -> None:
        self.node = node
        self.why_unready = "It is starting."  # empty while it can take calls
        self._loops: list[asyncio.Task[None]] = []
        self._draining = False
        services: dict[str, Service] = {
            name: import_module(f"snellen.{name}.servicer").create(node)
            for name in addresses
            if name != "gateway"
        }
        self._services = list(services.values())
        self._workers = [worker for service in self._services for worker in service.workers]
        self._batch_workers = [BatchWorker(worker) for worker in self._workers]
        self._workers += extra_workers
        self._servers = _servers(node, services, addresses, http=http)

    @property
    def calls_in_flight(self) -> int:
        return sum(worker.held for worker in self._workers)

    @property
    def is_alive(self) -> bool:
        """False once a loop that must never end has ended, which only a restart mends."""
        return not any(loop.done() for loop in self._loops)

    async def start(self) -> None:
        await self.node.database.open()
        handlers: dict[str, Callable[[str], None]] = {worker.queue: worker.wake for worker in self._workers}
        handlers |= {owner.queue: owner.wake for service in self._services for owner in service.owners}
        loops: list[Routine] = [self._watch_database]
        loops += [loop for service in self._services for loop in service.loops]
        loops += [worker.run for worker in self._batch_workers]
        if handlers:
            self.node.broker.consume(handlers)
            await self.node.renew_lease()
            renewal_seconds = self.node.settings.lease_seconds / _RENEWALS_PER_LEASE
            loops.append(every(renewal_seconds, "renew the lease", self.node.renew_lease))
            loops.append(every(_POLL_SECONDS, "poll the ledger", self._poll_ledger))
        for server in self._servers:
            await server.start()
        tune()
        self._loops = [self.node.spawn(loop()) for loop in loops]

    async def _watch_database(self) -> None:
        """Report the process as ready while Postgres answers. It can do all its work without the broker."""
        while True:
            try:
                async with (
                    asyncio.timeout(_DATABASE_CHECK_SECONDS),
                    self.node.database.connect() as connection,
                ):
                    await connection.execute(b"select 1")
                why = ""
            except (psycopg.Error, TimeoutError):
                why = "The database does not answer."
            if not self._draining:
                await self._set_unready(why)
            await asyncio.sleep(1)

    async def _set_unready(self, why: str) -> None:
        if why != self.why_unready:
            self.why_unready = why
            for server in self._servers:
                await server.set_ready(not why)

    async def _poll_ledger(self) -> None:
        """Find the work whose wake-up never came, so that a lost broker slows work and does not stop it."""
        node = self.node
        node.broker.pass_on(await workers.due_work(node.database, node.host, node.broker.queues))

    def stop_claiming(self) -> None:
        self._draining = True
        for worker in self._workers:
            worker.stop_claiming()

    async def drain(self, hurry: asyncio.Event, seconds: float) -> None:
        """Start no more calls, and give those in flight, which are paid for, time to be committed."""
        loop = asyncio.get_running_loop()
        end = loop.time() + seconds
        self.stop_claiming()
        await self._set_unready("It is stopping.")
        while self._is_busy() and loop.time() < end and not hurry.is_set():
            if self.node.database.is_out_of_space:
                return  # the replies cannot be stored
            await asyncio.sleep(0.02)
        if hurry.is_set():
            return
        with suppress(psycopg.OperationalError):
            for service in self._services:
                for step in service.last_steps:
                    await step()
            for batch_worker in self._batch_workers:
                await batch_worker.tidy_up()

    def _is_busy(self) -> bool:
        parts: list[Service | BatchWorker] = [*self._services, *self._batch_workers]
        return any(part.is_busy() for part in parts) or not all(worker.idle for worker in self._workers)

    async def stop(self) -> None:
        """Abandon what is still in flight, and give its calls back to the ledger."""
        for worker in self._workers:
            worker.stop_claiming()
            worker.abandon()
        await asyncio.gather(*(server.stop(_GRACE_SECONDS) for server in self._servers))
        await self.node.cancel_tasks()
        try:
            if self.node.lease_end:
                async with self.node.database.connect() as connection:
                    await workers.retire(connection, self.node.worker_id, crashed=False)
        except psycopg.Error as error:
            log.warning("Cannot give up the lease, which will expire instead: %s", error)
        await self.node.close()


def _servers(
    node: Node, services: Mapping[str, Service], addresses: Mapping[str, str], *, http: bool
) -> list[_Server]:
    routes = routes_of(node) if "gateway" in addresses else {}
    by_address: dict[str, dict[MethodDescriptor, rpc.Handler]] = defaultdict(dict)
    for descriptor, name in SERVICES.items():
        for method in descriptor.methods if name in services else ():
            handle = partial(services[name].handlers[method.name], node)
            by_address[addresses[name]][method] = rpc.internal_handler(method, handle, node.settings)
    servers: list[_Server] = [
        rpc.Server(each, address, node.settings) for address, each in by_address.items()
    ]
    if routes:
        handlers = {route.method: route.grpc_handler() for route in routes.values()}
        servers.append(rpc.Server(handlers, addresses["gateway"], node.settings))
    if routes and http:
        from snellen.gateway.http import HttpServer  # most commands serve no pages, and start sooner

        servers.append(HttpServer(routes, node.settings))
    return servers
