"""JobService."""

from functools import partial

from snellen.jobs import endpoints, given, planner, service, store, views
from snellen.jobs.sweeper import sweep_for_ever
from snellen.runtime.node import Node
from snellen.runtime.owner import Owner
from snellen.runtime.role import Role
from snellen.v1 import jobs_pb2 as pb


class Servicer:
    def __init__(self, node: Node) -> None:
        self._node, self._database = node, node.database

    async def CreateJob(self, request: pb.CreateJobRequest, tenant: str) -> pb.Job:
        return await service.create(self._node, tenant, request)

    async def EstimateJob(self, request: pb.EstimateJobRequest, tenant: str) -> pb.Estimate:
        return await service.estimate(self._node, tenant, request.spec)

    async def GetJob(self, request: pb.GetJobRequest, tenant: str) -> pb.Job:
        async with self._database.connect() as connection:
            return await views.get(connection, tenant, request.job)

    async def ListJobs(self, request: pb.ListJobsRequest, tenant: str) -> pb.ListJobsResponse:
        return await views.list_page(self._node, tenant, request)

    async def WatchJob(self, request: pb.WatchJobRequest, tenant: str) -> pb.Job:
        return await views.watch(self._node, tenant, request)

    async def CancelJob(self, request: pb.CancelJobRequest, tenant: str) -> pb.Job:
        async with self._database.transaction() as connection:
            return await service.cancel(connection, tenant, request.job)

    async def RetryJob(self, request: pb.RetryJobRequest, tenant: str) -> pb.Job:
        return await service.retry(self._node, tenant, request)

    async def LabelJob(self, request: pb.LabelJobRequest, tenant: str) -> pb.Job:
        async with self._database.connect() as connection:
            return await service.label(connection, tenant, request)

    async def OverrideVerdict(self, request: pb.OverrideVerdictRequest, tenant: str) -> pb.Job:
        return await service.override_verdict(self._node, tenant, request)

    async def AddAnswers(self, request: pb.AddAnswersRequest, tenant: str) -> pb.AddAnswersResponse:
        async with self._database.transaction() as connection:
            await given.add_answers(connection, tenant, request)
        return pb.AddAnswersResponse()

    async def PutEndpoint(self, request: pb.PutEndpointRequest, tenant: str) -> pb.Endpoint:
        return await endpoints.put(self._node, tenant, request.endpoint)

    async def ListEndpoints(self, request: pb.ListEndpointsRequest, tenant: str) -> pb.ListEndpointsResponse:
        return await endpoints.list_page(self._node, request)


def role(node: Node) -> Role:
    return Role(
        pb.DESCRIPTOR.services_by_name["JobService"],
        Servicer(node),
        owners=[Owner(node, store.QUEUE, planner.step)],
        loops=[partial(sweep_for_ever, node)],
    )
