"""Jobs as the API shows them: one, a page, or the next change."""

from collections.abc import AsyncIterator

from snellen.core import limits, paging
from snellen.core.checks import check_text
from snellen.core.messages import digest, from_dict
from snellen.jobs import store
from snellen.jobs.store import SQL
from snellen.ledger import runs
from snellen.ledger.records import Run, RunState
from snellen.methods.registry import STAGES
from snellen.platform.database import Connection, Database, Row
from snellen.platform.principal import SERVICE, Principal
from snellen.v1 import jobs_pb2 as pb
from snellen.v1.rubrics_pb2 import Benchmark
from snellen.worker import following
from snellen.worker.node import Node

_STAGES = ("probe", *STAGES)
# The details of these errors and delays are Snellen's own words, and quote no item and no endpoint.
_CAUSES_IN_OWN_WORDS = {
    "max_cost",
    "cost_unknown",
    "no_worker",
    "service_unavailable",
    "no_reply",
    "retry_later",
    "in_batch",
}


def _state(run: Run) -> "pb.JobState.ValueType":
    return pb.JobState.Value(f"JOB_STATE_{run.state_word}")


def _etag(job: pb.Job, row: Row) -> str:
    counts = sorted((stage.name, stage.total, stage.done, stage.failed) for stage in job.stages)
    in_flight = [stage.in_flight for stage in job.stages if stage.in_flight]
    return digest([job.state, counts, job.waiting_for, row["labels"], row["superseded_by"], *in_flight])[:16]


def message(row: Row, run: Run) -> pb.Job:
    spec = from_dict(pb.JobSpec, row["spec"])
    job = pb.Job(
        id=row["id"],
        tenant=row["tenant"],
        state=_state(run),
        spec=spec,
        protocol=from_dict(pb.Protocol, row["protocol"]),
        stages=sorted(run.stages, key=lambda stage: _STAGES.index(stage.name)),
        waiting_for=run.waiting_for,
        slowest_role=run.slowest_role,
        delays=run.delays,
        warnings=[*row["warnings"], *run.warnings],
        labels=row["labels"],
        suite=run.group_id or "",
        parent_job=row["parent_job"],
        superseded_by=row["superseded_by"],
        overrides=[from_dict(pb.Override, each) for each in row["overrides"]],
        request_id=row["request_id"],
        hidden=row["hidden"],
        official=row["official"] and not spec.sample,
        published=row["published"] and not spec.sample,
        webhook_status=row["webhook_status"],
    )
    job.create_time.FromDatetime(run.create_time)
    if run.end_time:
        job.end_time.FromDatetime(run.end_time)
    if run.state == RunState.FAILED:
        job.error.CopyFrom(pb.JobError(cause=run.cause, detail=run.detail, role=run.failed_role))
    job.etag = _etag(job, row)
    # Its items are planned a page at a time, and the totals are to be those of the whole job.
    for stage in job.stages:
        if stage.name != "probe" and 0 < row["planned"] < job.protocol.item_count:
            stage.total = stage.total * job.protocol.item_count // row["planned"]
    return job


def shown_to(who: Principal, job: pb.Job) -> pb.Job:
    """Withhold from a vendor all that could quote a hidden benchmark, such as a judge's error."""
    if job.hidden and who.is_vendor:
        troubles: list[pb.JobError | pb.JobDelay] = [job.error, *job.delays]
        for trouble in troubles:
            # Only what is known to be safe stays. The vendor's own model is never sent a rubric.
            if trouble.ByteSize() and trouble.role != "model" and trouble.cause not in _CAUSES_IN_OWN_WORDS:
                trouble.detail = f"The {trouble.role or 'job'} is failing. The operator can see why."
        job.waiting_for = " ".join(delay.detail for delay in job.delays)
        del job.overrides[:]
    return job


async def get(connection: Connection | Database, tenant: str, reference: str) -> pb.Job:
    row = await store.find(connection, tenant, reference)
    return message(row, await runs.get(connection, row["id"]))


async def get_asked(node: Node, who: Principal, request: pb.GetJobRequest) -> pb.Job:
    return await get(node.database, who.tenant, request.job)


async def started(node: Node, tenant: str, job_id: str) -> pb.Job:
    """Wake a job whose transaction has been committed, or take over an interrupted one, and return it."""
    await following.adopt(node, job_id)
    return await get(node.database, tenant, job_id)


async def list_page(node: Node, who: Principal, request: pb.ListJobsRequest) -> pb.ListJobsResponse:
    request.with_published &= who.key_role == SERVICE
    if request.only_etag:
        row = await SQL["finished_etag"].one(
            node.database,
            tenant=who.tenant,
            with_published=request.with_published,
            protocol_id=request.protocol_id,
        )
        return pb.ListJobsResponse(etag=row["etag"])
    check_text("`search`", request.search, limits.SEARCH_CHARS)
    page = paging.Page(
        request, f"jobs/{request.benchmark}/{request.protocol_id}/{request.state}/{request.search}"
    )
    found = {}
    async for number, job in matching(node, who.tenant, request, page.number(), page.limit):
        found[number] = shown_to(who, job)
        if len(found) == page.limit:
            break
    jobs, token = page.cut(found.values(), list(found))
    return pb.ListJobsResponse(jobs=jobs, next_page_token=token)


async def matching(
    node: Node, tenant: str, request: pb.ListJobsRequest, before: int, rows_at_once: int
) -> AsyncIterator[tuple[int, pb.Job]]:
    """Yield the jobs that pass a request's filters, newest first, each with its number."""
    benchmark = await node.peers.benchmark(tenant, request.benchmark) if request.benchmark else Benchmark()
    while True:
        rows = await SQL["list_jobs"].all(
            node.database,
            tenant=tenant,
            before=before,
            limit=rows_at_once,
            benchmark=benchmark.name,
            benchmark_tenant=benchmark.tenant,
            revision=benchmark.revision.id if "@" in request.benchmark else "",
            protocol_id=request.protocol_id,
            with_published=request.with_published,
            with_audits=request.with_audits or bool(request.audit),
            audit=request.audit,
            words=request.search.split(),
        )
        if not rows:
            return
        found = await runs.get_many(node.database, [row["id"] for row in rows])
        for row in rows:
            run = found.get(row["id"])  # it may just have been deleted
            if run and request.state in (pb.JOB_STATE_UNSPECIFIED, _state(run)):
                yield row["number"], message(row, run)
        before = rows[-1]["number"]


async def watch(node: Node, who: Principal, request: pb.WatchJobRequest) -> pb.Job:
    async def look() -> pb.Job:
        job = await get(node.database, who.tenant, request.job)
        request.job = job.id  # a label may move meanwhile
        return await started(node, who.tenant, job.id) if job.state == pb.JOB_STATE_INTERRUPTED else job

    return await following.long_poll(look, request, pb.JOB_STATE_RUNNING)
