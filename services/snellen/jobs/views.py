"""Jobs as the API shows them: one, a page, or the next change."""

from snellen.core import limits, paging
from snellen.core.checks import check_text
from snellen.core.messages import digest, from_dict
from snellen.jobs import store
from snellen.jobs.store import SQL
from snellen.ledger import runs
from snellen.ledger.records import Run, RunState
from snellen.methods.registry import STAGES
from snellen.platform.database import Connection, Row
from snellen.platform.principal import SERVICE, Principal
from snellen.v1 import jobs_pb2 as pb
from snellen.worker import following
from snellen.worker.node import Node

_STAGES = ("probe", *STAGES)
# The details of these errors and delays are Snellen's own words, and quote no item and no endpoint.
_CAUSES_IN_OWN_WORDS = {
    *("max_cost", "cost_unknown"),
    *("no_worker", "service_unavailable", "no_reply", "retry_later", "in_batch"),
}


def _state(run: Run) -> "pb.JobState.ValueType":
    return pb.JobState.Value(f"JOB_STATE_{run.state_word}")


def _etag(row: Row, run: Run) -> str:
    counts = sorted((stage.name, stage.total, stage.done, stage.failed) for stage in run.stages)
    in_flight = [stage.in_flight for stage in run.stages if stage.in_flight]
    facts = [_state(run), counts, run.waiting_for, row["labels"], row["superseded_by"], *in_flight]
    return digest(facts)[:16]


def _stages(run: Run, planned_items: int, item_count: int) -> list[pb.Stage]:
    """Return the stages with the totals of the whole job, though its items are planned a page at a time."""
    stages = []
    for stage in sorted(run.stages, key=lambda stage: _STAGES.index(stage.name)):
        total = stage.total
        if stage.name != "probe" and 0 < planned_items < item_count:
            total = total * item_count // planned_items
        stages.append(
            pb.Stage(
                name=stage.name, total=total, done=stage.done, failed=stage.failed, in_flight=stage.in_flight
            )
        )
    return stages


def _message(row: Row, run: Run) -> pb.Job:
    protocol = from_dict(pb.Protocol, row["protocol"])
    spec = from_dict(pb.JobSpec, row["spec"])
    job = pb.Job(
        id=row["id"],
        tenant=row["tenant"],
        state=_state(run),
        spec=spec,
        protocol=protocol,
        stages=_stages(run, row["planned"], protocol.item_count),
        waiting_for=run.waiting_for,
        slowest_role=run.slowest_role,
        delays=[pb.JobDelay(cause=each.cause, detail=each.detail, role=each.role) for each in run.delays],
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
        etag=_etag(row, run),
    )
    if run.state == RunState.FAILED:
        job.error.CopyFrom(pb.JobError(cause=run.cause, detail=run.detail, role=run.failed_role))
    job.create_time.FromDatetime(run.create_time)
    if run.end_time:
        job.end_time.FromDatetime(run.end_time)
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


async def get(connection: Connection, tenant: str, reference: str) -> pb.Job:
    row = await store.find(connection, tenant, reference)
    return _message(row, await runs.get(connection, row["id"]))


async def get_asked(node: Node, who: Principal, request: pb.GetJobRequest) -> pb.Job:
    async with node.database.connect() as connection:
        return await get(connection, who.tenant, request.job)


async def of_run(connection: Connection, run: Run) -> pb.Job:
    return _message(await store.find(connection, run.tenant, run.id), run)


async def list_page(node: Node, who: Principal, request: pb.ListJobsRequest) -> pb.ListJobsResponse:
    tenant = who.tenant
    with_published = request.with_published and who.key_role == SERVICE
    if request.only_etag:
        async with node.database.connect() as connection:
            row = await SQL["finished_etag"].one(
                connection, tenant=tenant, with_published=with_published, protocol_id=request.protocol_id
            )
        return pb.ListJobsResponse(etag=row["etag"])
    filters = {"benchmark": "", "benchmark_tenant": "", "revision": "", "protocol_id": request.protocol_id}
    if request.benchmark:
        found = await node.peers.benchmark(tenant, request.benchmark)
        filters.update(
            benchmark=found.name,
            benchmark_tenant=found.tenant,
            revision=found.revision.id if "@" in request.benchmark else "",
        )
    size = paging.page_size(request.page_size)
    check_text("`search`", request.search, limits.SEARCH_CHARS)
    listing = f"jobs/{filters}/{request.state}/{request.search}"
    before = paging.read_number(request.page_token, listing, paging.NEWEST)
    matches: list[tuple[int, pb.Job]] = []
    async with node.database.connect() as connection:
        while len(matches) <= size and (
            rows := await SQL["list_jobs"].all(
                connection,
                tenant=tenant,
                before=before,
                limit=size + 1,
                with_published=with_published,
                with_audits=request.with_audits or bool(request.audit),
                audit=request.audit,
                words=request.search.split(),
                **filters,
            )
        ):
            found_runs = await runs.get_many(connection, [row["id"] for row in rows])
            for row in rows:
                run = found_runs.get(row["id"])  # it may just have been deleted
                if run and request.state in (pb.JOB_STATE_UNSPECIFIED, _state(run)):
                    matches.append((row["number"], _message(row, run)))
            before = rows[-1]["number"]
    page = paging.fitting(matches[:size], lambda match: match[1].ByteSize())
    token = paging.make_token(page[-1][0], listing) if len(matches) > len(page) else ""
    return pb.ListJobsResponse(jobs=[shown_to(who, job) for _, job in page], next_page_token=token)


async def watch(node: Node, who: Principal, request: pb.WatchJobRequest) -> pb.Job:
    async def look(last: bool) -> pb.Job | None:
        async with node.database.connect() as connection:
            row = await store.find(connection, who.tenant, request.job)
            run = await runs.get(connection, row["id"])
        request.job = run.id  # a label may move meanwhile
        if _state(run) == pb.JOB_STATE_INTERRUPTED:
            run = await following.adopt(node, run.id)
        news = last or run.state != RunState.RUNNING or _etag(row, run) != request.etag
        return _message(row, run) if news else None

    return await following.long_poll(look, request.timeout_seconds)
