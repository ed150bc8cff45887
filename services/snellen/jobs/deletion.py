"""Deletes the jobs that were named, and no others. Where that cannot be, it refuses and names the others."""

import asyncio
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from snellen.core import limits, paging
from snellen.core.errors import FailedPrecondition, InvalidArgument, NotFound
from snellen.jobs import store, submissions, suites, views
from snellen.jobs.store import SQL
from snellen.ledger import runs
from snellen.ledger.records import RunState
from snellen.platform.database import Connection, Row
from snellen.platform.principal import Principal
from snellen.v1 import jobs_pb2 as pb
from snellen.v1.rubrics_pb2 import ListBenchmarksRequest
from snellen.v1.suites_pb2 import DeleteSuiteRequest, DeleteSuiteResponse, GetSuiteRequest
from snellen.worker.node import Node

_TIDYING_SECONDS = 10  # how long a deletion waits for a vendor to remove a job's batches
_PAUSE_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class _Deletion:
    tenant: str
    named: Collection[str]  # the ids of all the jobs that may go
    defaults: dict[str, str]  # what a job is to one of the tenant's benchmarks, by its id
    suite: str = ""  # which goes too
    with_draws: bool = False
    keeps_chosen: bool = True  # whether labelled and published jobs stay
    dry_run: bool = False


async def delete_job(node: Node, who: Principal, request: pb.DeleteJobRequest) -> pb.DeleteJobResponse:
    job_ids = [(await store.find(node.database, who.tenant, request.job))["id"]]
    defaults = await _benchmark_defaults(node, who.tenant)
    deletion = _Deletion(who.tenant, job_ids, defaults, with_draws=request.with_draws, keeps_chosen=False)
    return pb.DeleteJobResponse(deleted_jobs=await _delete(node, deletion, job_ids))


async def delete_suite(node: Node, who: Principal, request: DeleteSuiteRequest) -> DeleteSuiteResponse:
    """Delete a suite with all of its jobs, or nothing."""
    suite = await suites.get(node, who, GetSuiteRequest(suite=request.suite))
    job_ids = [row["id"] for row in await SQL["jobs_of_suite"].all(node.database, id=suite.id)]
    defaults = await _benchmark_defaults(node, who.tenant)
    deletion = _Deletion(who.tenant, job_ids, defaults, suite.id, request.with_draws)
    return DeleteSuiteResponse(deleted_jobs=await _delete(node, deletion, job_ids))


async def delete_jobs(node: Node, who: Principal, request: pb.DeleteJobsRequest) -> pb.DeleteJobsResponse:
    """Delete the jobs that match, newest first, and say why each of the others that match was kept."""
    before = request.created_before.ToNanoseconds() if request.HasField("created_before") else math.inf
    if not (request.benchmark or request.state or request.model or before < math.inf):
        raise InvalidArgument("Give at least one filter: `benchmark`, `state`, `model` or `created_before`.")
    listing = pb.ListJobsRequest(benchmark=request.benchmark, state=request.state, with_audits=True)
    job_ids = [
        job.id
        async for _, job in views.matching(node, who.tenant, listing, paging.NEWEST, limits.PAGE_SIZE)
        if request.model in ("", job.spec.model.name) and job.create_time.ToNanoseconds() < before
    ]
    defaults = await _benchmark_defaults(node, who.tenant)
    deletion = _Deletion(who.tenant, set(job_ids), defaults, dry_run=request.dry_run)
    response = pb.DeleteJobsResponse()
    for job_id in job_ids:
        if job_id in response.deleted_jobs:
            continue
        try:
            response.deleted_jobs.extend(await _delete(node, deletion, [job_id]))
        except NotFound:
            continue  # another request has just deleted it
        except FailedPrecondition as error:
            response.kept_jobs.add(job=job_id, reason=error.reason, detail=str(error))
    return response


async def _benchmark_defaults(node: Node, tenant: str) -> dict[str, str]:
    """Return what each job is to one of the tenant's benchmarks, by the job's id."""
    uses = {}
    request = ListBenchmarksRequest(page_size=limits.PAGE_SIZE)
    async for page in node.peers.pages(node.peers.rubrics.ListBenchmarks, request, tenant):
        for benchmark in page.benchmarks:
            if benchmark.baseline_job:
                uses[benchmark.baseline_job] = f"the job at 1000 in the rankings of {benchmark.name}"
            kind, _, job_id = benchmark.default_baseline.partition(":")
            if kind == "job":
                uses[job_id] = f"the default baseline of {benchmark.name}"
    return uses


async def _delete(node: Node, deletion: _Deletion, job_ids: list[str]) -> list[str]:
    """Delete these jobs, and the named ones before and after them, in one transaction. Return their ids."""
    for _ in range(int(_TIDYING_SECONDS / _PAUSE_SECONDS)):
        async with node.database.transaction() as connection:
            families = {tuple(await _lock_family(connection, job_id)) for job_id in job_ids}
            going = sorted(each for family in families for each in family if each in deletion.named)
            if not going:
                raise NotFound("It has just been deleted.", "JOB_NOT_FOUND")
            rows = {row["id"]: row for row in await SQL["ties"].all(connection, ids=list(chain(*families)))}
            if obstacle := next(_obstacles(deletion, rows, families, going), None):
                raise FailedPrecondition(*obstacle)
            if deletion.dry_run:
                return going
            if await runs.let_go(connection, going):
                await submissions.give_back_unasked(connection, deletion.tenant)
                for family in families:
                    await _unlink(connection, family, going)
                await runs.delete(connection, going)
                return going
        await asyncio.sleep(_PAUSE_SECONDS)
    raise FailedPrecondition(
        "It still has calls in flight, or a batch that its vendor has been asked to stop and remove. "
        "Try again in a few minutes.",
        "JOB_RUNNING",
    )


async def _lock_family(connection: Connection, job_id: str) -> list[str]:
    """Lock a job and those before and after it, oldest first as a retry does, and return their ids."""
    locked: list[str] = []
    # A retry that held a lock first may have added a job to the family.
    while (family := await store.family(connection, job_id)) != locked:
        for member in family:
            await runs.lock(connection, member)
        locked = family
    return locked


def _obstacles(
    deletion: _Deletion, rows: dict[str, Row], families: set[tuple[str, ...]], going: list[str]
) -> Iterator[tuple[str, str]]:
    """Yield an error's message and reason for all that needs one of the jobs, or would go with it."""
    for job in going:
        row = rows[job]
        if row["state"] == RunState.RUNNING:
            yield f"{job} is running. Cancel it first.", "JOB_RUNNING"
        if use := deletion.defaults.get(job):
            yield f"{job} is {use}. Give the benchmark another, or none, first.", "JOB_IS_DEFAULT"
        if row["suite"] and row["suite"] != deletion.suite:
            yield f"{job} is part of {row['suite']}, whose verdict and cost rest on it.", "JOB_IN_SUITE"
        if users := ", ".join(user for user in row["users"] if user not in going):
            yield (
                f"{users} cannot finish without the answers of {job}. Wait, or delete that first.",
                "JOB_IN_USE",
            )
        if row["draws"] and not deletion.with_draws:
            labelled = f"People label the answers of {job} in {', '.join(row['draws'])}."
            yield f"{labelled} To give up their labels too, add `with_draws`.", "JOB_CALIBRATED"
        if deletion.keeps_chosen and row["labels"]:
            yield f"{job} has the label {row['labels'][0]}.", "JOB_LABELLED"
        if deletion.keeps_chosen and row["published"]:
            yield f"{job} is on a public leaderboard.", "JOB_PUBLISHED"
    finished = {job for job, row in rows.items() if row["state"] == RunState.FINISHED}
    for family in families:
        for why in _losses_in(family, going, finished):
            yield why, "JOB_CONTINUED"


def _losses_in(family: tuple[str, ...], going: list[str], finished: set[str]) -> Iterator[str]:
    """Say how the jobs that stay in a family would lose their results, or their places in rankings."""
    for place, job in enumerate(family):
        later = [each for each in family[place + 1 :] if each not in going]
        if job not in going or finished.intersection(later):  # which has its own copy of every result
            continue
        if later:
            yield f"{later[-1]} continues {job}, and needs its results. Finish or delete that one first."
        replaced = [each for each in family[:place] if each in finished and each not in going]
        if replaced and job in finished:
            yield f"{job} replaces {', '.join(replaced)}, whose score would count again. Delete that first."


async def _unlink(connection: Connection, family: tuple[str, ...], going: list[str]) -> None:
    """Make each job that stays continue the one before it that stays, since a job goes with its parent."""
    staying = [job_id for job_id in family if job_id not in going]
    await SQL["clear_parents"].run(connection, ids=list(family))
    for parent, job_id in pairwise(staying):
        await SQL["set_parent"].run(connection, id=job_id, parent=parent)
