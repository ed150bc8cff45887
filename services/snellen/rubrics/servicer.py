"""RubricService."""

from snellen.core import limits
from snellen.core.checks import check_count
from snellen.rubrics import benchmarks, images, imports
from snellen.runtime.ledger import endpoints
from snellen.runtime.node import Node
from snellen.runtime.peers import ask
from snellen.runtime.role import Role
from snellen.v1 import rubrics_pb2 as pb
from snellen.v1.jobs_pb2 import GetJobRequest


class Servicer:
    def __init__(self, node: Node) -> None:
        self._node, self._database = node, node.database

    async def CreateImport(self, request: pb.CreateImportRequest, tenant: str) -> pb.Import:
        async with self._database.connect() as connection:
            return await imports.create(connection, tenant, request)

    async def FindMissingImages(
        self, request: pb.FindMissingImagesRequest, tenant: str
    ) -> pb.FindMissingImagesResponse:
        check_count("sha256", request.sha256, limits.BATCH_SIZE)
        async with self._database.connect() as connection:
            return pb.FindMissingImagesResponse(
                sha256=await images.missing(connection, tenant, list(request.sha256))
            )

    async def PutImages(self, request: pb.PutImagesRequest, tenant: str) -> pb.PutImagesResponse:
        check_count("images", request.images, limits.BATCH_SIZE)
        return pb.PutImagesResponse(results=await images.put(self._database, tenant, list(request.images)))

    async def AddItems(self, request: pb.AddItemsRequest, tenant: str) -> pb.AddItemsResponse:
        async with self._database.transaction() as connection:
            return pb.AddItemsResponse(problems=await imports.add_items(connection, tenant, request))

    async def CommitImport(self, request: pb.CommitImportRequest, tenant: str) -> pb.Benchmark:
        async with self._database.transaction() as connection:
            return await benchmarks.get(connection, tenant, await imports.commit(connection, tenant, request))

    async def GetBenchmark(self, request: pb.GetBenchmarkRequest, tenant: str) -> pb.Benchmark:
        async with self._database.connect() as connection:
            return await benchmarks.get(connection, tenant, request.benchmark)

    async def ListBenchmarks(
        self, request: pb.ListBenchmarksRequest, tenant: str
    ) -> pb.ListBenchmarksResponse:
        async with self._database.connect() as connection:
            return await benchmarks.list_page(connection, tenant, request)

    async def UpdateBenchmark(self, request: pb.UpdateBenchmarkRequest, tenant: str) -> pb.Benchmark:
        judge = request.default_judge if request.HasField("default_judge") else None
        job = request.baseline_job if request.HasField("baseline_job") else None
        if job:
            job = (await ask(self._node.peers.jobs.GetJob, GetJobRequest(job=job), tenant)).id
        async with self._database.connect() as connection:
            if judge and judge != "local":
                await endpoints.get_named(connection, judge)
            await benchmarks.update(connection, tenant, request.benchmark, judge, job)
            return await benchmarks.get(connection, tenant, request.benchmark)

    async def ListItems(self, request: pb.ListItemsRequest, tenant: str) -> pb.ListItemsResponse:
        async with self._database.connect() as connection:
            return await benchmarks.list_items(connection, tenant, request)

    async def GetImage(self, request: pb.GetImageRequest, tenant: str) -> pb.Image:
        async with self._database.connect() as connection:
            return await images.get(connection, tenant, request)


def role(node: Node) -> Role:
    return Role(pb.DESCRIPTOR.services_by_name["RubricService"], Servicer(node))
