"""Answers the calls of RubricService."""

from functools import partial

from snellen.core import limits
from snellen.core.checks import check_count
from snellen.platform.principal import Principal
from snellen.rubrics import benchmarks, defaults, deletion, images, imports
from snellen.rubrics.builds import driver, store
from snellen.rubrics.builds.servicer import HANDLERS as BUILD_HANDLERS
from snellen.v1 import rubrics_pb2 as pb
from snellen.worker.node import Node
from snellen.worker.owner import Owner
from snellen.worker.service import Handler, Service, with_connection


async def _create_import(node: Node, who: Principal, request: pb.CreateImportRequest) -> pb.Import:
    async with node.database.connect() as connection:
        return await imports.create(connection, who.tenant, request)


async def _put_images(node: Node, who: Principal, request: pb.PutImagesRequest) -> pb.PutImagesResponse:
    check_count("images", request.images, limits.BATCH_SIZE)
    return pb.PutImagesResponse(results=await images.put(node.database, who.tenant, list(request.images)))


async def _add_items(node: Node, who: Principal, request: pb.AddItemsRequest) -> pb.AddItemsResponse:
    async with node.database.transaction() as connection:
        return pb.AddItemsResponse(problems=await imports.add_items(connection, who.tenant, request))


async def _commit_import(node: Node, who: Principal, request: pb.CommitImportRequest) -> pb.Benchmark:
    async with node.database.transaction() as connection:
        return await benchmarks.get(connection, who.tenant, await imports.commit(connection, who, request))


async def _get_benchmark(node: Node, who: Principal, request: pb.GetBenchmarkRequest) -> pb.Benchmark:
    async with node.database.connect() as connection:
        return await benchmarks.get(connection, who.tenant, request.benchmark)


async def _batch_get_images(
    node: Node, who: Principal, request: pb.BatchGetImagesRequest
) -> pb.BatchGetImagesResponse:
    check_count("sha256", request.sha256, limits.BATCH_SIZE)
    async with node.database.connect() as connection:
        return await images.get_batch(connection, who, request)


_HANDLERS: dict[str, Handler] = {
    "FindMissingImages": with_connection(images.find_missing),
    "ListBenchmarks": with_connection(benchmarks.list_page),
    "UpdateBenchmark": with_connection(defaults.update),
    "DeleteBenchmark": with_connection(deletion.delete_benchmark),
    "GetImage": with_connection(images.get, transaction=False),
    "CreateImport": _create_import,
    "PutImages": _put_images,
    "AddItems": _add_items,
    "CommitImport": _commit_import,
    "GetBenchmark": _get_benchmark,
    "ListItems": with_connection(benchmarks.list_items, transaction=False),
    "BatchGetImages": _batch_get_images,
}


def create(node: Node) -> Service:
    node.peers.local_images = partial(_batch_get_images, node)
    return Service(
        _HANDLERS | BUILD_HANDLERS,
        owners=[Owner(node, store.QUEUE, driver.step)],
    )
