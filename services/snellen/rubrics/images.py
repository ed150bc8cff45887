"""Stores images, each with the pictures that models are sent."""

import asyncio
import hashlib
from collections.abc import Iterable

from snellen.core import limits
from snellen.core.chat import Picture
from snellen.core.checks import check_count
from snellen.core.errors import InvalidArgument, NotFound
from snellen.core.images import to_pictures
from snellen.platform.database import Connection, Row
from snellen.platform.principal import Principal
from snellen.rubrics.store import SQL
from snellen.v1 import rubrics_pb2 as pb
from snellen.worker.node import Node

_BATCH_BYTES = 8 * limits.MIB


async def find_missing(
    connection: Connection, who: Principal, request: pb.FindMissingImagesRequest
) -> pb.FindMissingImagesResponse:
    check_count("sha256", request.sha256, limits.BATCH_SIZE)
    return pb.FindMissingImagesResponse(sha256=await missing(connection, who.tenant, request.sha256))


async def missing(connection: Connection, tenant: str, hashes: Iterable[str]) -> list[str]:
    """Return the hashes of which the tenant has no image, once each."""
    rows = await SQL["missing_images"].all(connection, tenant=tenant, hashes=list(dict.fromkeys(hashes)))
    return [row["sha256"] for row in rows]


async def put(node: Node, who: Principal, request: pb.PutImagesRequest) -> pb.PutImagesResponse:
    """Store the files that are images, and return each file's hash and why it was refused, if it was."""
    check_count("images", request.images, limits.BATCH_SIZE)
    response = pb.PutImagesResponse()
    accepted: dict[str, tuple[bytes, list[Picture]]] = {}

    def examine() -> None:
        for data in request.images:
            result = response.results.add(sha256=hashlib.sha256(data).hexdigest())
            try:
                accepted[result.sha256] = data, to_pictures(data)
            except InvalidArgument as error:
                result.problem = str(error)

    await asyncio.to_thread(examine)
    async with node.database.transaction() as connection:
        for sha, (data, pictures) in sorted(accepted.items()):  # in one order, so imports cannot deadlock
            image = {"tenant": who.tenant, "sha256": sha}
            if await SQL["add_image"].run(connection, data=data, **image):
                for page, picture in enumerate(pictures):
                    converted = None if picture.data == data else picture.data
                    await SQL["add_picture"].run(
                        connection, page=page, media_type=picture.media_type, data=converted, **image
                    )
    return response


async def _where(connection: Connection, who: Principal, revision: str) -> Row:
    """Return the revision, with the tenant whose copy of it the caller may see."""
    query = SQL["revision_owner"]
    if row := await query.first(connection, tenant=who.tenant, revision=revision, is_vendor=who.is_vendor):
        return row | {"revision": revision}
    raise NotFound("There is no such revision.", "REVISION_NOT_FOUND")


async def get_batch(
    connection: Connection, who: Principal, request: pb.BatchGetImagesRequest
) -> pb.BatchGetImagesResponse:
    check_count("sha256", request.sha256, limits.BATCH_SIZE)
    where = await _where(connection, who, request.revision)
    response = pb.BatchGetImagesResponse()
    rows = await SQL["get_pictures"].all(connection, hashes=list(request.sha256), most=_BATCH_BYTES, **where)
    for row in rows:
        if row["place"] > len(response.images):  # an image has a row for each page
            response.images.add(sha256=row["sha256"])
        if row["media_type"]:
            response.images[-1].pictures.add(media_type=row["media_type"], data=row["data"])
    return response


async def get(connection: Connection, who: Principal, request: pb.GetImageRequest) -> pb.Image:
    if request.original:
        where = await _where(connection, who, request.revision)
        if row := await SQL["get_original"].first(connection, sha256=request.sha256, **where):
            return pb.Image(sha256=request.sha256, original=row["data"])
    else:
        one = pb.BatchGetImagesRequest(revision=request.revision, sha256=[request.sha256])
        image = (await get_batch(connection, who, one)).images[0]
        if image.pictures:
            return image
    raise NotFound("That revision has no such image.", "IMAGE_NOT_FOUND")
