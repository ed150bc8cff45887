"""Passes each public call on to its role, as bytes."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor

from snellen.runtime.peers import DEFAULT_TENANT, TENANT_HEADER, Peers
from snellen.runtime.rpc import stream_handler, unary_handler
from snellen.runtime.status import from_status
from snellen.v1 import inference_pb2, jobs_pb2, judging_pb2, rubrics_pb2, scoring_pb2

SERVICES: dict[str, ServiceDescriptor] = {
    "jobs": jobs_pb2.DESCRIPTOR.services_by_name["JobService"],
    "rubrics": rubrics_pb2.DESCRIPTOR.services_by_name["RubricService"],
    "inference": inference_pb2.DESCRIPTOR.services_by_name["InferenceService"],
    "judging": judging_pb2.DESCRIPTOR.services_by_name["JudgingService"],
    "scoring": scoring_pb2.DESCRIPTOR.services_by_name["ScoringService"],
}
# The gateway says who is calling, whatever the caller claims.
_METADATA = ((TENANT_HEADER, DEFAULT_TENANT),)


@dataclass(frozen=True, slots=True)
class Route:
    role: str
    method: MethodDescriptor
    stub: Any

    async def call(self, request: bytes, _claimed_tenant: str = "") -> bytes:
        try:
            return bytes(await self.stub(request, metadata=_METADATA))
        except grpc.aio.AioRpcError as error:
            raise from_status(error, f"the {self.role} service") from None

    async def stream(self, request: bytes, _claimed_tenant: str = "") -> AsyncIterator[bytes]:
        call = self.stub(request, metadata=_METADATA)
        try:
            async for response in call:
                yield response
        except grpc.aio.AioRpcError as error:
            raise from_status(error, f"the {self.role} service") from None
        finally:
            call.cancel()


def routes_to(peers: Peers) -> dict[str, Route]:
    """By path, such as /snellen.v1.JobService/GetJob."""
    routes = {}
    for role, service in SERVICES.items():
        channel = peers.channels[role]
        for method in service.methods:
            path = f"/{service.full_name}/{method.name}"
            stub: Any = channel.unary_stream(path) if method.server_streaming else channel.unary_unary(path)
            routes[path] = Route(role, method, stub)
    return routes


def grpc_handlers(routes: dict[str, Route]) -> dict[str, grpc.GenericRpcHandler]:
    return {
        service.full_name: grpc.method_handlers_generic_handler(
            service.full_name,
            {
                route.method.name: (
                    stream_handler(route.stream)
                    if route.method.server_streaming
                    else unary_handler(route.call)
                )
                for route in routes.values()
                if route.role == role
            },
        )
        for role, service in SERVICES.items()
    }
