"""Calls from one service to another. docs/architecture.md says which may call which."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

import grpc

from snellen.platform.principal import SERVICE, Principal, to_headers
from snellen.platform.settings import SERVICE_NAMES, Settings
from snellen.platform.status import CHANNEL_OPTIONS, KEEPALIVE_OPTIONS, from_status
from snellen.v1 import inference_pb2_grpc, jobs_pb2_grpc, rubrics_pb2_grpc, scoring_pb2_grpc, suites_pb2_grpc
from snellen.v1.rubrics_pb2 import (
    BatchGetImagesRequest,
    BatchGetImagesResponse,
    Benchmark,
    GetBenchmarkRequest,
)

_TIMEOUT_SECONDS = 300
_OPTIONS = (
    *CHANNEL_OPTIONS,
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.dns_min_time_between_resolutions_ms", 1_000),
    *KEEPALIVE_OPTIONS,
    ("grpc.enable_http_proxy", 0),
)

Request = TypeVar("Request")
Response = TypeVar("Response")
ImageMethod = Callable[[Principal, BatchGetImagesRequest], Awaitable[BatchGetImagesResponse]]


def open_channel(api: Any, settings: Settings, service: str) -> Any:
    """Return a channel to a service. `api` is `grpc` or `grpc.aio`."""
    if not settings.tls_certificate:
        return api.insecure_channel(settings.address(service), _OPTIONS)
    authorities = settings.tls_ca.read_bytes() if settings.tls_ca else None
    return api.secure_channel(settings.address(service), grpc.ssl_channel_credentials(authorities), _OPTIONS)


class Peers:
    """The other services' stubs, and ways to call them on a tenant's behalf."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.channels: dict[str, grpc.aio.Channel] = {
            name: open_channel(grpc.aio, settings, name) for name in SERVICE_NAMES if name != "gateway"
        }
        self.inference = inference_pb2_grpc.InferenceServiceStub(self.channels["inference"])
        self.jobs = jobs_pb2_grpc.JobServiceStub(self.channels["jobs"])
        self.rubrics = rubrics_pb2_grpc.RubricServiceStub(self.channels["rubrics"])
        self.suites = suites_pb2_grpc.SuiteServiceStub(self.channels["jobs"])
        self.scoring = scoring_pb2_grpc.ScoringServiceStub(self.channels["scoring"])
        self.local_images: ImageMethod | None = None  # set where this process runs the rubrics service too

    async def close(self) -> None:
        for channel in self.channels.values():
            await channel.close()

    async def ask(
        self, method: "grpc.aio.UnaryUnaryMultiCallable[Request, Response]", request: Request, tenant: str
    ) -> Response:
        """Make one call. It sees hidden rubrics too, so the caller must check what reaches a user."""
        return await self.ask_as(method, request, Principal(tenant, SERVICE))

    async def ask_as(
        self, method: "grpc.aio.UnaryUnaryMultiCallable[Request, Response]", request: Request, who: Principal
    ) -> Response:
        """Make one call with the caller's own key role, which the other service then checks."""
        headers = to_headers(who, self._settings)
        try:
            return await method(request, metadata=headers, timeout=_TIMEOUT_SECONDS)
        except grpc.aio.AioRpcError as error:
            raise from_status(error, _service_of(request)) from None

    async def stream(
        self, method: "grpc.aio.UnaryStreamMultiCallable[Request, Response]", request: Request, tenant: str
    ) -> AsyncIterator[Response]:
        """Yield the responses of a streaming call."""
        call = method(request, metadata=to_headers(Principal(tenant, SERVICE), self._settings))
        try:
            async for response in call:
                yield response
        except grpc.aio.AioRpcError as error:
            raise from_status(error, _service_of(request)) from None
        finally:
            call.cancel()

    async def pages(
        self, method: "grpc.aio.UnaryUnaryMultiCallable[Request, Response]", request: Request, tenant: str
    ) -> AsyncIterator[Response]:
        """Yield every page of a list, from the request's own token on. This changes the request's token."""
        paged: Any = request
        while True:
            page: Any = await self.ask(method, request, tenant)
            yield page
            if not page.next_page_token:
                return
            paged.page_token = page.next_page_token

    async def benchmark(self, tenant: str, reference: str) -> Benchmark:
        """Return the benchmark that the tenant knows as NAME or NAME@REVISION."""
        return await self.ask(self.rubrics.GetBenchmark, GetBenchmarkRequest(benchmark=reference), tenant)

    async def images(self, request: BatchGetImagesRequest, tenant: str) -> BatchGetImagesResponse:
        """Fetch images. Within one process that skips gRPC, which would copy each of them four more times."""
        if self.local_images:
            return await self.local_images(Principal(tenant, SERVICE), request)
        return await self.ask(self.rubrics.BatchGetImages, request, tenant)


def _service_of(request: Any) -> str:
    return f"the {request.DESCRIPTOR.file.name.split('/')[-1].removesuffix('.proto')} service"
