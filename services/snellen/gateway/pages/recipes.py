"""Fetches a published benchmark for a visitor who starts a job on it, as the client does for a command."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace
from typing import Any

from google.protobuf.message_factory import GetMessageClass

from snellen.client._uploads import fetch_recipe
from snellen.core.errors import NotFound
from snellen.formats.benchmarks.recipe import load_recipe
from snellen.formats.benchmarks.sources import shipped_names
from snellen.gateway.pages.visit import Visit
from snellen.v1.rubrics_pb2 import DESCRIPTOR, GetBenchmarkRequest

_METHODS = DESCRIPTOR.services_by_name["RubricService"].methods
_RESPONSE_TYPES = SimpleNamespace(**{each.name: GetMessageClass(each.output_type) for each in _METHODS})
_FETCHER = ThreadPoolExecutor(1)  # one at a time, so that a form that is sent again fetches nothing twice


@cache
def fetchable() -> list[str]:
    """Return the shipped recipes, less those of videos, which could fill the server's disk."""
    return [name for name in shipped_names() if not load_recipe(name).rules.frames]


async def fetch(visit: Visit, name: str) -> None:
    """Import what is not stored yet, with the visitor's own rights and quotas."""
    loop = asyncio.get_running_loop()

    def call(response_type: Any, request: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(visit.call(request, response_type), loop).result()

    try:
        await visit.send(GetBenchmarkRequest(benchmark=name))
    except NotFound:
        if name not in fetchable():
            raise
        channel: Any = SimpleNamespace(call=call, rubrics=_RESPONSE_TYPES)
        await loop.run_in_executor(_FETCHER, fetch_recipe, channel, name)
