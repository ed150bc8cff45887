"""Calls from one role to another."""

from collections.abc import AsyncIterator
from typing import Any, TypeVar

import grpc

from snellen.runtime.settings import ROLES, Settings
from snellen.runtime.status import CHANNEL_OPTIONS, from_status
from snellen.v1 import jobs_pb2_grpc, rubrics_pb2_grpc, scoring_pb2_grpc

DEFAULT_TENANT = "default"
TENANT_HEADER = "snellen-tenant"
_TIMEOUT = 300

Request = TypeVar("Request")
Response = TypeVar("Response")


class Peers:
    def __init__(self, settings: Settings) -> None:
        options = (*CHANNEL_OPTIONS, ("grpc.lb_policy_name", "round_robin"), ("grpc.enable_http_proxy", 0))
        self.channels = {
            role: grpc.aio.insecure_channel(settings.address(role), options)
            for role in ROLES
            if role != "gateway"
        }
        self.jobs = jobs_pb2_grpc.JobServiceStub(self.channels["jobs"])
        self.rubrics = rubrics_pb2_grpc.RubricServiceStub(self.channels["rubrics"])
        self.scoring = scoring_pb2_grpc.ScoringServiceStub(self.channels["scoring"])

    async def close(self) -> None:
        for channel in self.channels.values():
            await channel.close()


async def ask(
    method: "grpc.aio.UnaryUnaryMultiCallable[Request, Response]",
    request: Request,
    tenant: str,
    timeout: float | None = _TIMEOUT,
    peer: str = "",
) -> Response:
    try:
        return await method(request, metadata=((TENANT_HEADER, tenant),), timeout=timeout)
    except grpc.aio.AioRpcError as error:
        raise from_status(error, peer or _service_of(request)) from None


async def pages(
    method: "grpc.aio.UnaryUnaryMultiCallable[Request, Response]", request: Request, tenant: str
) -> AsyncIterator[Response]:
    """Every page of a list, from the request's own token on. Changes the request's token."""
    paged: Any = request
    while True:
        page: Any = await ask(method, request, tenant)
        yield page
        if not page.next_page_token:
            return
        paged.page_token = page.next_page_token


def _service_of(request: Any) -> str:
    return f"the {request.DESCRIPTOR.file.name.split('/')[-1].removesuffix('.proto')} service"
