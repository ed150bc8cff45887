"""Fetches images from the rubrics service, and keeps the latest for the next call."""

import asyncio
import base64
from collections import OrderedDict
from collections.abc import Sequence

from snellen.core import images, limits
from snellen.core.calls import Input
from snellen.core.chat import Picture
from snellen.runtime.peers import Peers
from snellen.v1.rubrics_pb2 import GetImageRequest

_CACHE_BYTES = 64 * limits.MIB
_Key = tuple[str, str, str]


class Pictures:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._fetches: dict[_Key, asyncio.Task[list[Picture]]] = {}
        self._sizes: OrderedDict[_Key, int] = OrderedDict()
        self._bytes = 0

    async def of(self, tenant: str, subject: Input) -> list[Picture]:
        pictures = [Picture(kind, base64.b64decode(data)) for kind, data in subject.get("pictures", ())]
        for fetch in [self._fetch((tenant, subject["revision"], sha)) for sha in subject["images"]]:
            pictures += fetch.result() if fetch.done() else await asyncio.shield(fetch)
        return pictures

    def fetch_ahead(self, tenant: str, revision: str, hashes: Sequence[str]) -> None:
        for sha in hashes:
            self._fetch((tenant, revision, sha))

    def _fetch(self, key: _Key) -> asyncio.Task[list[Picture]]:
        if key in self._sizes:
            self._sizes.move_to_end(key)
        if key not in self._fetches:
            self._fetches[key] = asyncio.create_task(self._get(*key))
            self._fetches[key].add_done_callback(lambda task: self._keep(key, task))
        return self._fetches[key]

    async def _get(self, tenant: str, revision: str, sha: str) -> list[Picture]:
        image = await self._peers.ask(
            self._peers.rubrics.GetImage, GetImageRequest(revision=revision, sha256=sha), tenant
        )
        return [Picture(each.media_type, each.data) for each in image.pictures]

    def _keep(self, key: _Key, task: asyncio.Task[list[Picture]]) -> None:
        if task.cancelled() or task.exception():
            del self._fetches[key]
            return
        self._sizes[key] = 4096 + sum(len(picture.data) for picture in task.result())
        self._bytes += self._sizes[key]
        while self._bytes > _CACHE_BYTES:
            oldest, size = self._sizes.popitem(last=False)
            self._bytes -= size
            del self._fetches[oldest]


async def fit(pictures: Sequence[Picture], max_side: int) -> tuple[Picture, ...]:
    if not max_side:
        return tuple(pictures)
    return await asyncio.to_thread(lambda: tuple(images.shrink(each, max_side) for each in pictures))


async def inline(files: Sequence[bytes]) -> list[Picture]:
    """The pictures of images that came with a request."""
    return await asyncio.to_thread(lambda: [each for data in files for each in images.to_pictures(data)])


def as_input(pictures: Sequence[Picture]) -> list[tuple[str, str]]:
    return [(each.media_type, base64.b64encode(each.data).decode()) for each in pictures]
