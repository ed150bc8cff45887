"""What the services in one process share."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from typing import Any

from snellen.backends import backend_for
from snellen.backends.base import Backend
from snellen.backends.connections import Sessions
from snellen.core.errors import PermissionDenied
from snellen.core.messages import copy_of
from snellen.ledger import endpoints, workers
from snellen.ledger.records import Participant
from snellen.platform.broker import Broker
from snellen.platform.database import Database
from snellen.platform.guard import Guard
from snellen.platform.peers import Peers
from snellen.platform.principal import DEFAULT_TENANT
from snellen.platform.secrets import Keyring
from snellen.platform.settings import Settings
from snellen.v1.model_pb2 import Model
from snellen.worker.pictures import Pictures

log = logging.getLogger(__name__)
UP_HOST = "up"  # the host of `snellen up`, which takes its runs up again after a restart


class Node:
    """One process's settings, connections and lease, which each of its services is given.

    `host` names an embedded stack, which works only on its own runs. It is empty when served.
    """

    def __init__(self, settings: Settings, worker_id: str, host: str = "") -> None:
        self.settings = settings
        self.worker_id = worker_id
        self.host = host
        self.hosted_endpoint: int | None = None  # whose model this process hosts, while that is healthy
        self.keyring = Keyring(settings.secret_keys.get_secret_value())
        self.database = Database(settings.database_url.get_secret_value(), settings.lease_seconds)
        self.broker = Broker(settings.broker_url.get_secret_value())
        self.peers = Peers(settings)
        self.pictures = Pictures(self.peers, self.database)
        self.lease_end = 0.0  # by the monotonic clock
        # Whoever runs an embedded stack is its user, and may call any address.
        self.guard = None if host else Guard(settings.allowed_networks)
        self._unguarded_sessions = Sessions()
        # These are for the addresses that users give.
        self.sessions = Sessions(self.guard) if self.guard else self._unguarded_sessions
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def is_lasting(self) -> bool:
        """False for a command's own stack, which should start no work that nobody asked it for."""
        return self.host in ("", UP_HOST)

    async def backend(self, tenant: str, participant: Participant) -> Backend:
        """Return the way to call a model. A named endpoint is the operator's, and so may be private."""
        model = copy_of(participant.model)
        sealed = participant.sealed
        sessions = self.sessions
        if model.endpoint:
            named, sealed = await endpoints.access(self.database, participant.endpoint_id)
            model.url = named.url
            # With a short timeout of its own, one job could make a shared endpoint look down for all.
            model.limits.timeout_seconds = named.limits.timeout_seconds
            model.connection.CopyFrom(named.connection)
            tenant = DEFAULT_TENANT
            sessions = self._unguarded_sessions
        model.credentials.CopyFrom(self.keyring.unseal(sealed))
        self.check_may_run(model, tenant)
        return backend_for(model)(model, sessions, participant.adaptations)

    def check_may_run(self, model: Model, tenant: str) -> None:
        """Raise if the model names code or a command, unless this is that user's own machine."""
        runs_code = model.function or model.credentials.api_key_command
        if runs_code and not (self.host and tenant == DEFAULT_TENANT):
            raise PermissionDenied(
                "A function or a key's command runs only on your own machine, and this server runs nothing "
                "that a request names. Serve the model at a URL, or give its key."
            )

    async def renew_lease(self) -> None:
        seconds = self.settings.lease_seconds
        end = time.monotonic() + seconds
        queues = self.broker.queues
        await workers.renew(self.database, self.worker_id, self.host, queues, self.hosted_endpoint, seconds)
        self.lease_end = end

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run the work in the background until it ends or the node closes."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A background task failed", exc_info=error)

    async def cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def close(self) -> None:
        self.broker.close()
        await self.cancel_tasks()
        await self.sessions.close()
        await self._unguarded_sessions.close()
        await self.peers.close()
        await self.database.close()
