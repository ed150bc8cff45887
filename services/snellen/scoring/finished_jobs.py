"""A finished job to read results from: one in the ledger, or one that was exported to a file."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Sequence
from typing import TypeVar

from snellen.core.errors import InvalidArgument
from snellen.core.grouping import grouped
from snellen.formats.job_file import JobFile, parse_job_file
from snellen.ledger import calls
from snellen.methods.results import results_of
from snellen.scoring import digests, store
from snellen.scoring.digests import Digest
from snellen.v1.jobs_pb2 import Job
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult
from snellen.worker.node import Node

T = TypeVar("T")
_ITEMS_AT_ONCE = 250
ByItem = dict[str, list[ItemResult]]


class StoredJob:
    """`ExportedJob` has the same members."""

    def __init__(self, node: Node, job: Job, report: Report, drawn: int) -> None:
        self.report = report
        self.hidden = job.hidden  # whether it is on a hidden benchmark
        self.key = job.id  # the same only for the same results
        self._database = node.database
        self._job = job
        self._drawn = drawn

    def pages(self, digest: Digest[T]) -> AsyncIterator[dict[str, T]]:
        """Yield the digests of all its items by id, some at a time."""
        return digests.pages(self._database, self._job, self._drawn, digest)

    async def read(self, item_ids: Sequence[str]) -> ByItem:
        """Return the results of these items, which it must have."""
        items = await calls.read_items(self._database, self._job.id, list(item_ids))
        return {item_id: results_of(item) for item_id, item in items.items()}


class ExportedJob:
    def __init__(self, file: JobFile, key: str = "") -> None:
        self.report = file.report
        self.hidden = False
        self.key = key
        self._by_item = grouped(file.results, lambda result: result.answer.item_id)

    async def pages(self, digest: Digest[T]) -> AsyncIterator[dict[str, T]]:
        items = list(self._by_item.items())
        for start in range(0, len(items), _ITEMS_AT_ONCE):
            await asyncio.sleep(0)  # so that a large file does not hold up other requests
            yield {item_id: digest.of(results) for item_id, results in items[start : start + _ITEMS_AT_ONCE]}

    async def read(self, item_ids: Sequence[str]) -> ByItem:
        return {item_id: self._by_item[item_id] for item_id in item_ids}


FinishedJob = StoredJob | ExportedJob


async def open_job(node: Node, tenant: str, field: str, reference: str, file: bytes) -> FinishedJob:
    """Return the job that a request names in `field`, or that it holds in that field's file."""
    if reference and file:
        raise InvalidArgument(f"Give `{field}` or `{field}_file`, not both.")
    if file:
        return await asyncio.to_thread(
            lambda: ExportedJob(parse_job_file(f"`{field}_file`", file), hashlib.sha256(file).hexdigest())
        )
    job = await store.get_job(node, tenant, reference)
    return StoredJob(node, job, *await store.get_report(node, job))


async def side_by_side(
    job: FinishedJob, other: FinishedJob, digest: Digest[T]
) -> AsyncIterator[list[tuple[str, T, T | None]]]:
    """Yield some of a job's items at a time: the id, its digest, and the other job's if it has the item."""
    other_pages = other.pages(digest)
    waiting: dict[str, T] = {}  # about a page, if both jobs have their items in the same order
    async for page in job.pages(digest):
        while page.keys() - waiting.keys() and (more := await anext(other_pages, None)) is not None:
            waiting |= more
        yield [(item_id, own, waiting.pop(item_id, None)) for item_id, own in page.items()]
