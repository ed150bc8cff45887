"""What a service adds to the process that runs it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import psycopg
from google.protobuf.message import Message

from snellen.core.errors import SnellenError
from snellen.platform.database import Connection
from snellen.platform.principal import Principal
from snellen.worker.node import Node
from snellen.worker.owner import Owner
from snellen.worker.queue_worker import QueueWorker

log = logging.getLogger(__name__)
Routine = Callable[[], Coroutine[Any, Any, None]]
Handler = Callable[[Node, Principal, Any], Any]  # takes a request, and returns or yields its response
_DatabaseHandler = Callable[[Connection, Principal, Any], Awaitable[Message]]


@dataclass(frozen=True, slots=True)
class Service:
    handlers: Mapping[str, Handler]  # by the methods' names in the protos, such as CreateJob
    workers: Sequence[QueueWorker] = ()
    owners: Sequence[Owner] = ()
    loops: Sequence[Routine] = ()  # each runs for as long as the process
    last_steps: Sequence[Routine] = ()  # each runs once, before an orderly end
    is_busy: Callable[[], bool] = lambda: False  # an orderly end waits while this is true


def every(seconds: float, what: str, step: Routine) -> Routine:
    """Make a loop that takes a step again and again. If a step fails, the log says that it cannot `what`."""

    async def loop() -> None:
        while True:
            try:
                await step()
            except (psycopg.Error, SnellenError) as error:
                log.warning("Cannot %s: %s", what, error)
            await asyncio.sleep(seconds)

    return loop


def with_connection(function: _DatabaseHandler, *, transaction: bool = True) -> Handler:
    """Make a handler of a function that needs only the database.

    A read is better off with no transaction: a statement that a migration made stale is then run again.
    """

    async def handle(node: Node, who: Principal, request: Message) -> Message:
        async with node.database.transaction() if transaction else node.database.connect() as connection:
            return await function(connection, who, request)

    return handle
