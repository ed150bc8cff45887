"""Ends a job: when its calls have drained, or when its gate's verdict is sure."""

import asyncio
from dataclasses import dataclass

from cachetools import LRUCache

from snellen.formats.estimates import verdict_agreement
from snellen.ledger import calls, participants, runs
from snellen.ledger.records import GROUP_DECIDED, Run, RunState
from snellen.ledger.slot_search import MOST_SLOTS
from snellen.methods.results import reference_results_of, results_of
from snellen.platform.database import to_jsonb
from snellen.scoring import checks, ranked_jobs, samples, store
from snellen.scoring.gate import Comparison
from snellen.scoring.report import JobSummary
from snellen.v1.jobs_pb2 import Job
from snellen.v1.report_pb2 import GATE_VERDICT_FAILED, GATE_VERDICT_INCONCLUSIVE, Report
from snellen.worker import models
from snellen.worker.node import Node

_LOOK_GROWTH = 1.05  # each look costs as much as the prefix is long


@dataclass(slots=True)
class _Prefix:
    """The items at the start of a job that may stop early, as far as all have finished."""

    job: Job
    comparison: Comparison
    length: int = 0
    next_look: float = 1


_prefixes: LRUCache[str, _Prefix] = LRUCache(64)  # only a cache: a prefix can be read again from the ledger


async def step(node: Node, run: Run) -> None:
    if run.horizon is None:
        if run.drained:
            job = await store.get_job(node, run.tenant, run.id)
            await _write_report(node, job, job.spec.sample or job.protocol.item_count)
        return
    prefix = _prefixes.pop(run.id, None)
    if prefix is None:
        job = await store.get_job(node, run.tenant, run.id)
        prefix = _Prefix(job, Comparison(job.spec.gate))
    if await _can_end(node, prefix):
        # A retry elsewhere may have changed the results since they were read, so the report looks again.
        report = await _write_report(node, await store.get_job(node, run.tenant, run.id), prefix.length)
        if run.group_id and report and report.gate.verdict == GATE_VERDICT_FAILED:
            # It has failed its suite, so cancel the other jobs. If this is lost, they only run on.
            async with node.database.transaction() as connection:
                await runs.end_group(connection, run.group_id, RunState.CANCELLED, GROUP_DECIDED)
        return
    await runs.set_horizon(node.database, run.id, prefix.length + _lead(prefix))
    node.broker.send(await runs.endpoint_wakes(node.database, run.id))
    _prefixes[run.id] = prefix


def _lead(prefix: _Prefix) -> int:
    """Return how many items may be under way beyond the finished prefix. A stop wastes their calls."""
    spec = prefix.job.spec
    if concurrency := spec.model.limits.concurrency or spec.judge.limits.concurrency:
        answers = 4 * concurrency
    else:  # the endpoint's capacity is still to be found, so the lead grows with what has been paid for
        answers = min(max(prefix.length * spec.repeats // 2, 4 * models.CONCURRENCY), 4 * MOST_SLOTS)
    return max(answers // spec.repeats, 1)


async def _can_end(node: Node, prefix: _Prefix) -> bool:
    """Extend the prefix, and return whether the job can end at it."""
    job = prefix.job
    population = job.protocol.item_count
    async with node.database.connect() as connection:
        unfinished = await calls.first_unfinished(connection, job.id, prefix.length)
        length = population if unfinished is None else unfinished
        if length > prefix.length:
            for item in await calls.read(connection, job.id, prefix.length, length, population):
                prefix.comparison.add(results_of(item), reference_results_of(item))
    prefix.length = length
    if length == population:
        return True
    if length < prefix.next_look or not prefix.comparison.table.items:
        return False
    prefix.next_look = max(length + 1, length * _LOOK_GROWTH)
    verdict = await asyncio.to_thread(prefix.comparison.verdict, job.spec.min_coverage, population)
    if job.spec.gate.in_overall or job.spec.gate.max_ratios:  # which need all items for a pass
        return verdict == GATE_VERDICT_FAILED
    return verdict != GATE_VERDICT_INCONCLUSIVE


async def _write_report(node: Node, job: Job, drawn: int) -> Report | None:
    """Write the report of the first `drawn` items and end the job, unless a retry has reopened a call."""
    revision = (await node.peers.benchmark(job.tenant, job.spec.benchmark)).revision
    summary = JobSummary(job, revision, await samples.history_of(node, job) if job.spec.sample else ())
    async for item in calls.read_all(node.database, job.id, calls.END if job.spec.sample else drawn):
        if None in item.results.values():
            return None
        if item.position < drawn:
            summary.add(item)
        else:
            summary.add_unasked(item.input)
    made = await asyncio.to_thread(summary.report, await participants.of_run(node.database, job.id), drawn)
    if earlier := job.spec.model.answers.job:
        pairs = await checks.shared_verdicts(node, earlier, job.id)
        if agreement := verdict_agreement(pairs):
            made.agreement.CopyFrom(agreement)
    made.create_time.GetCurrentTime()
    async with node.database.transaction() as connection:
        await runs.lock(connection, job.id)
        unfinished = await calls.first_unfinished(connection, job.id, 0)
        is_reopened = unfinished is not None and unfinished < drawn
        if is_reopened or not await runs.end(connection, job.id, RunState.FINISHED):
            return None
        await store.SQL["add_report"].run(
            connection,
            job_id=job.id,
            tenant=job.tenant,
            report=to_jsonb(made),
            drawn=drawn,
            ranked=made.complete and not made.partial and not job.spec.HasField("control"),
            **ranked_jobs.columns_of(made, summary.tables),
        )
        await summary.digests.store(connection, job.id)
    return made
