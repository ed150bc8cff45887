"""The methods of BuildService."""

from snellen.platform.principal import Principal
from snellen.rubrics import diffs
from snellen.rubrics.builds import draft_lists, reviews, service, views
from snellen.v1 import builds_pb2 as pb
from snellen.worker import following
from snellen.worker.node import Node
from snellen.worker.service import Handler, with_connection


async def _get_build(node: Node, who: Principal, request: pb.GetBuildRequest) -> pb.Build:
    async with node.database.connect() as connection:
        return await views.get(connection, who, request.build)


async def _wake_and_get(node: Node, who: Principal, build_id: str) -> pb.Build:
    await following.adopt(node, build_id)
    return await _get_build(node, who, pb.GetBuildRequest(build=build_id))


async def _create_build(node: Node, who: Principal, request: pb.CreateBuildRequest) -> pb.Build:
    return await _wake_and_get(node, who, await service.create(node, who, request))


async def _retry_build(node: Node, who: Principal, request: pb.RetryBuildRequest) -> pb.Build:
    async with node.database.transaction() as connection:
        await service.retry(connection, who, request, node.host)
    return await _wake_and_get(node, who, request.build)


async def _continue_build(node: Node, who: Principal, request: pb.ContinueBuildRequest) -> pb.Build:
    async with node.database.transaction() as connection:
        await reviews.end_pause(connection, who, request, node.host)
    return await _wake_and_get(node, who, request.build)


HANDLERS: dict[str, Handler] = {
    "ListBuilds": with_connection(views.list_page),
    "CancelBuild": with_connection(service.cancel),
    "DeleteBuild": with_connection(service.delete),
    "ListDrafts": with_connection(draft_lists.list_page),
    "OpenDraft": with_connection(reviews.open_draft),
    "ReviewDrafts": with_connection(reviews.record),
    "DiffRevisions": with_connection(diffs.list_page),
    "CreateBuild": _create_build,
    "GetBuild": _get_build,
    "WatchBuild": views.watch,
    "RetryBuild": _retry_build,
    "ContinueBuild": _continue_build,
}
