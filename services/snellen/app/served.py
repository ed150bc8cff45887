"""Runs services against RabbitMQ and Postgres until the process is told to stop."""

import asyncio
import logging
import secrets
import signal
from collections.abc import Sequence

import uvloop

from snellen import migrations
from snellen.app import logs
from snellen.app.monitor import Monitor
from snellen.app.process import Process
from snellen.core.errors import InvalidArgument
from snellen.inference.hosted import HostedWorker, Hosting
from snellen.platform.settings import SERVICE_NAMES, Settings
from snellen.worker.node import Node

log = logging.getLogger(__name__)
_KEY_CHARS = 32


def serve(settings: Settings, services: Sequence[str], hosting: Hosting | None = None) -> None:
    """Run until SIGTERM or SIGINT, and then drain. A second signal abandons the calls in flight."""
    if unknown := [service for service in services if service not in SERVICE_NAMES]:
        raise InvalidArgument(
            f"There is no service {unknown[0]!r}. The services are: {', '.join(SERVICE_NAMES)}."
        )
    if hosting and not {"inference", "judging"} & set(services):
        raise InvalidArgument("Only the services inference and judging can host a model.")
    addresses = {service: settings.listen_address(service) for service in services}
    _check_settings(settings)
    migrations.require_current(settings.database_url.get_secret_value())
    logs.to_stderr()
    uvloop.run(_serve(settings, addresses, hosting))


def _check_settings(settings: Settings) -> None:
    for name in ("database_url", "broker_url", "internal_key"):
        if not getattr(settings, name).get_secret_value():
            raise InvalidArgument(f"Set SNELLEN_{name.upper()}. With nothing to set up, use `snellen up`.")
    if len(settings.internal_key.get_secret_value()) < _KEY_CHARS:
        raise InvalidArgument(f"SNELLEN_INTERNAL_KEY needs {_KEY_CHARS} or more random characters.")
    if not settings.broker_url.get_secret_value().startswith(("amqp://", "amqps://")):
        raise InvalidArgument(
            "SNELLEN_BROKER_URL must be RabbitMQ's, such as amqp://USER:PASSWORD@HOST:5672."
        )


async def _serve(settings: Settings, addresses: dict[str, str], hosting: Hosting | None) -> None:
    stopping = asyncio.Event()
    hurry = asyncio.Event()

    def on_signal() -> None:
        if stopping.is_set():
            hurry.set()
        stopping.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, on_signal)
    node = Node(settings, secrets.token_hex(8))
    hosted = HostedWorker(node, hosting) if hosting else None
    process = Process(node, addresses, http=True, extra_workers=[hosted] if hosted else [])
    monitor = Monitor(process, list(addresses), hosted)
    try:
        await process.start()
        await monitor.start()
        log.info("Serving %s", ", ".join(f"{name} on {address}" for name, address in addresses.items()))
        endings: list[asyncio.Task[object]] = [asyncio.create_task(stopping.wait())]
        if hosted:
            endings.append(node.spawn(hosted.host()))
        ended, _ = await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()  # an engine that cannot start ends the process with its error
        log.info("Draining %d calls in flight", process.calls_in_flight)
        await process.drain(hurry, process.node.settings.drain_seconds)
    finally:
        await monitor.stop()
        await process.stop()
