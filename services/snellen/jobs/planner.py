"""Writes a job's calls into the ledger once its probes are done, a page at a time."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace

from snellen.core.calls import BY_RULE, NewCall, NewItem, StoredItem
from snellen.jobs import store, views
from snellen.jobs.plans import Plan, open_sources, page_size
from snellen.jobs.store import SQL
from snellen.ledger import calls, participants, runs
from snellen.ledger.records import Run, RunState
from snellen.methods import overrides
from snellen.methods.plans import calls_for
from snellen.methods.registry import STAGES
from snellen.platform.database import Database, Row
from snellen.v1 import jobs_pb2 as pb
from snellen.worker.node import Node

_NEXT_OWNER = "scoring"
_HEAD_START_SECONDS = 0.25  # for the first calls, which may share this process and its cores
Pages = AsyncIterator[tuple[Sequence[NewItem], str]]


@dataclass(frozen=True, slots=True)
class _EarlierJob:
    """The job whose results a new one takes over."""

    id: str
    sample: int
    replaced_roles: set[str]  # those that a correction has given another model since
    final_roles: set[str]  # those whose failures stand
    override: pb.Override | None  # earlier ones are in its results already

    def calls_for(self, item: StoredItem, spec: pb.JobSpec) -> list[NewCall]:
        """Return the new job's calls for one of this job's items, with the results that stand."""
        if not item.results:
            return []
        if self.override and self.override.item_id == item.input["item_id"]:
            overrides.apply(item, self.override)
        known = {
            key: result if result.origin == BY_RULE else replace(result, origin=self.id)
            for key, result in item.results.items()
            if result and (not result.failed or STAGES[key[0]].role in self.final_roles)
        }
        planned = calls_for(item.input, spec, known)
        forgotten: set[NewCall] = set()
        for call in planned:  # each comes after those that it needs
            if call.role in self.replaced_roles or forgotten.intersection(call.needs):
                forgotten.add(call)
                known.pop((call.stage, call.sample, call.variant), None)
        return calls_for(item.input, spec, known) if forgotten else planned


async def step(node: Node, run: Run) -> None:
    """Plan the rest of a job. It is safe to repeat, and to run twice at once."""
    if any(stage.done + stage.failed < stage.total for stage in run.stages if stage.name == "probe"):
        return
    row = await store.find(node.database, run.tenant, run.id)
    job = views.message(row, run)
    earlier = await _earlier_job(node.database, job, is_override=row["copy_failures"])
    planned = row["planned"]
    if planned == job.protocol.item_count:
        return  # another planner has finished since the run was read
    if earlier and earlier.sample == job.spec.sample:
        pages = _pages_of_earlier_job(node, job, planned, earlier)
    else:
        pages = _pages_of_benchmark(node, job, row, earlier)
    async for page, token in pages:
        before = planned
        planned += len(page)
        async with node.database.transaction() as connection:
            if (await runs.lock(connection, job.id)).state != RunState.RUNNING:
                return
            if not await SQL["advance"].run(connection, id=job.id, before=before, now=planned, token=token):
                return  # another planner is ahead
            await calls.add(connection, job.id, page)
            if planned == job.protocol.item_count:
                await runs.hand_over(connection, job.id, _NEXT_OWNER)
            wakes = await runs.wakes(connection, job.id)
        node.broker.send(wakes)
        if not before and planned < job.protocol.item_count:
            await asyncio.sleep(_HEAD_START_SECONDS)


async def _earlier_job(database: Database, job: pb.Job, *, is_override: bool) -> _EarlierJob | None:
    """Return the latest fully planned job that this one continues.

    A correction that was itself wrong stops at its probe, so the paid results may be further back.
    """
    earlier_id = job.parent_job
    while earlier_id:
        row = await store.find(database, job.tenant, earlier_id)
        if row["planned"] == job.protocol.item_count:
            before = await participants.of_run(database, earlier_id)
            now = await participants.of_run(database, job.id)
            endpoints = {role: each.endpoint_id for role, each in now.items()}
            return _EarlierJob(
                earlier_id,
                sample=row["spec"].get("sample", 0),
                replaced_roles={role for role in now if endpoints[role] != before[role].endpoint_id},
                final_roles={role for role in now if is_override or endpoints[role] is None},
                override=job.overrides[-1] if is_override else None,
            )
        earlier_id = row["parent_job"]
    return None


async def _pages_of_benchmark(node: Node, job: pb.Job, row: Row, sample: _EarlierJob | None) -> Pages:
    """Yield the calls for the benchmark's items. Those that an earlier `sample` asked keep their results."""
    sources = await open_sources(node.database, job.tenant, job.spec, row["baseline_tenant"])
    plan = Plan(job.tenant, job.spec, job.protocol, sources)
    async for page, token in plan.pages(node, row["planned"], row["plan_token"]):
        if sample:
            ids = [item.input["item_id"] for item in page]
            stored = await calls.read_items(node.database, sample.id, ids)
            for item in page:
                item.calls = sample.calls_for(stored[item.input["item_id"]], job.spec) or item.calls
        yield page, token


async def _pages_of_earlier_job(node: Node, job: pb.Job, planned: int, earlier: _EarlierJob) -> Pages:
    size = page_size(job.spec)
    for start in range(planned, job.protocol.item_count, size):
        stored = await calls.read(node.database, earlier.id, start, start + size, size)
        yield [NewItem(item.position, item.input, earlier.calls_for(item, job.spec)) for item in stored], ""
