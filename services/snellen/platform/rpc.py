"""Serves gRPC: counts each call, and turns its error into a status."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from typing import Any, TypeAlias

import grpc
import psycopg
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from snellen.core.errors import FailedPrecondition, InvalidArgument, SnellenError, Unavailable
from snellen.platform import metrics, principal, tls
from snellen.platform.disk import DISK_FULL
from snellen.platform.services import SERVICES
from snellen.platform.settings import Settings
from snellen.platform.status import CHANNEL_OPTIONS, KEEPALIVE_OPTIONS, to_status

log = logging.getLogger(__name__)
# The headers that a method is given also hold the caller's address, under a name that no header can have.
PEER = ":peer"
Method = Callable[[Any, dict[str, Any]], Any]  # takes a request and its headers
Context = grpc.aio.ServicerContext[Any, Any]
Handler: TypeAlias = "grpc.RpcMethodHandler[Any, Any]"
_OPTIONS = (
    *CHANNEL_OPTIONS,
    *KEEPALIVE_OPTIONS,
    ("grpc.so_reuseport", 0),  # or two servers would silently share a port
    # A caller looks a name up again only when a connection ends, and so would never find a new replica.
    ("grpc.max_connection_age_ms", 60_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
)


def explain(error: Exception) -> SnellenError:
    """Return what to tell a caller about an exception, and log the exception if it was unexpected."""
    if isinstance(error, SnellenError):
        return error
    if isinstance(error, psycopg.errors.DiskFull):
        # Postgres's own message, unlike ours, has a state and names its files.
        why = "The database's disk is full." if error.diag.sqlstate else str(error)
        return Unavailable(f"{why} What was stored is kept.", DISK_FULL)
    if isinstance(error, psycopg.OperationalError):
        log.warning("The database is unavailable: %s", error)
        return Unavailable("The database is unavailable.", "DATABASE_UNAVAILABLE")
    if isinstance(error, psycopg.DataError) and ("NUL" in str(error) or "\\u0000" in str(error)):
        return InvalidArgument("The request holds a NUL character.")
    log.error("Unexpected error", exc_info=error)
    return SnellenError(f"Snellen met an internal error ({type(error).__name__}); its log has the details.")


def _headers(context: Context) -> dict[str, Any]:
    metadata: Any = context.invocation_metadata() or ()
    headers = {PEER: context.peer()}
    for name, value in metadata:
        if name == "x-forwarded-for" and name in headers:
            headers[name] += f",{value}"  # each proxy may add a line of its own
        else:
            headers[name] = value
    return headers


@asynccontextmanager
async def _answering(service: str, name: str, context: Context) -> AsyncIterator[None]:
    """Count the call that the block answers, and turn its error into a status."""
    try:
        with metrics.rpc(service, name):
            yield
        return
    except Exception as error:
        status = to_status(explain(error))
    await context.abort(*status)


def handler(service: str, descriptor: MethodDescriptor, method: Method, **codecs: Any) -> Handler:
    """Return the handler of a method, which yields its responses if it is a streaming one."""

    async def unary(request: Any, context: Context) -> Any:
        async with _answering(service, descriptor.name, context):
            return await method(request, _headers(context))

    async def stream(request: Any, context: Context) -> AsyncIterator[Any]:
        answering = _answering(service, descriptor.name, context)
        async with answering, aclosing(method(request, _headers(context))) as responses:
            async for response in responses:
                yield response

    if descriptor.server_streaming:
        return grpc.unary_stream_rpc_method_handler(stream, **codecs)
    return grpc.unary_unary_rpc_method_handler(unary, **codecs)


def internal_handler(
    descriptor: MethodDescriptor, method: Callable[[principal.Principal, Any], Any], settings: Settings
) -> Handler:
    """Return a handler that admits only holders of the internal key, who say whom they act for."""
    return handler(
        SERVICES[descriptor.containing_service],
        descriptor,
        lambda request, headers: method(principal.from_headers(headers, settings), request),
        request_deserializer=GetMessageClass(descriptor.input_type).FromString,
        response_serializer=GetMessageClass(descriptor.output_type).SerializeToString,
    )


class Server:
    """A gRPC server with health checks and reflection."""

    def __init__(self, handlers: dict[MethodDescriptor, Handler], address: str, settings: Settings) -> None:
        self._server = grpc.aio.server(options=_OPTIONS)
        services = {method.containing_service.full_name: method.containing_service for method in handlers}
        for name, service in services.items():
            methods = {each.name: handlers[each] for each in service.methods}
            self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, methods)])
        self._health = health.aio.HealthServicer()
        self._names = list(services)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection(
            [*services, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server
        )
        credentials = tls.grpc_server(settings)
        try:
            if credentials:
                self._server.add_secure_port(address, credentials)
            else:
                self._server.add_insecure_port(address)
        except RuntimeError:
            raise FailedPrecondition(f"Cannot listen on {address}. Is it in use?") from None

    async def start(self) -> None:
        await self._server.start()
        await self.set_ready(True)

    async def set_ready(self, ready: bool) -> None:
        statuses = health_pb2.HealthCheckResponse
        for name in ("", *self._names):
            await self._health.set(name, statuses.SERVING if ready else statuses.NOT_SERVING)

    async def stop(self, grace: float) -> None:
        await self._health.enter_graceful_shutdown()
        await self._server.stop(grace)
