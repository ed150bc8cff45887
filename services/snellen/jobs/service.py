"""Creates jobs, and changes them: cancel, retry, label and publish."""

from collections.abc import Sequence

from psycopg.types.json import Jsonb

from snellen.core.checks import check_name, check_range
from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.core.messages import copy_of, to_dict
from snellen.jobs import corrections, endpoints, protocols, spec_checks, specs, store, submissions, views
from snellen.jobs.specs import Draft
from snellen.jobs.store import SQL
from snellen.ledger import calls, participants, quotas, runs
from snellen.ledger.records import RunState
from snellen.methods.registry import STAGES
from snellen.platform import lookups
from snellen.platform.database import Connection, Database, to_jsonb
from snellen.platform.principal import Principal
from snellen.v1 import jobs_pb2 as pb
from snellen.worker import following
from snellen.worker.following import NO_REQUEST, RequestKey
from snellen.worker.node import Node

_JUDGES_STAGES = {name for name, stage in STAGES.items() if stage.role == "judge"}


async def create(
    node: Node, who: Principal, request: pb.CreateJobRequest, *, warnings: Sequence[str] = ()
) -> pb.Job:
    """Create and start the request's job, or return the one that the same request made before."""
    spec = await checked_spec(node, who, request.spec)
    key = RequestKey(request.request_id, spec_checks.request_hash(node, spec))
    if (job_id := await repeated(node.database, who, key)) is None:
        draft = await specs.draft(node, who, spec)
        draft.warnings += warnings
        async with node.database.transaction() as connection:
            job_id = await repeated(connection, who, key) or await submit(node, connection, who, draft, key)
    return await views.started(node, who.tenant, job_id)


async def checked_spec(node: Node, who: Principal, asked: pb.JobSpec) -> pb.JobSpec:
    """Check a spec's fields, and name its baseline if the benchmark can be used with no other."""
    spec_checks.check_spec(asked)
    spec = copy_of(asked)
    spec.DiscardUnknownFields()
    if spec.ByteSize() != asked.ByteSize():
        raise InvalidArgument("The job has an option that this server does not know. Upgrade the server.")
    if not (spec.HasField("baseline") or spec.no_baseline):
        benchmark = await node.peers.benchmark(who.tenant, spec.benchmark)
        if baseline := protocols.only_baseline(benchmark):
            spec.baseline.CopyFrom(baseline)
    return spec


async def repeated(connection: Connection | Database, who: Principal, key: RequestKey) -> str | None:
    return await following.repeated(connection, SQL["find_request"], who.tenant, key)


async def submit(node: Node, connection: Connection, who: Principal, draft: Draft, key: RequestKey) -> str:
    """Add a new job, and count it against its tenant's quotas and submissions."""
    await quotas.book_run(connection, who, draft.judge_calls())
    job_id = await add(node, connection, draft, key)
    await submissions.book(connection, who, draft.benchmark, job_id)
    return job_id


async def add(node: Node, connection: Connection, draft: Draft, key: RequestKey = NO_REQUEST) -> str:
    """Store a job and its run, and return its id."""
    job_id = runs.new_id(store.ID_PREFIX)
    spec = draft.spec
    if not draft.override:  # which makes no calls
        await endpoints.check_not_deleted(connection, draft.participants.values())
    await runs.create(
        connection,
        job_id,
        draft.tenant,
        list(draft.participants.values()),
        owner=store.QUEUE,
        host=node.host,
        horizon=0 if spec.gate.stop_early else None,
        max_cost=spec.max_cost or None,
        group_id=draft.suite or None,
        settings=[spec, draft.protocol, draft.benchmark.revision],
    )
    if draft.override:
        draft.override.create_time.FromDatetime((await runs.get(connection, job_id)).create_time)
    await SQL["add_job"].run(
        connection,
        id=job_id,
        tenant=draft.tenant,
        request_id=key.id,
        request_hash=key.hash,
        benchmark=spec.benchmark.partition("@")[0],
        revision=draft.protocol.revision,
        protocol_id=draft.protocol.id,
        spec=to_jsonb(spec),
        protocol=to_jsonb(draft.protocol),
        warnings=draft.warnings,
        overrides=Jsonb([to_dict(each) for each in (*draft.overrides, draft.override) if each]),
        parent_job=draft.parent or None,
        copy_failures=draft.override is not None,
        **draft.access,
    )
    if draft.webhook:
        await SQL["add_webhook"].run(connection, id=job_id, url=spec.webhook.url, **draft.webhook._asdict())
    elif draft.parent:
        await SQL["copy_webhook"].run(connection, id=job_id, parent=draft.parent)
    return job_id


async def locked(connection: Connection, tenant: str, reference: str) -> pb.Job:
    """Lock a job until the transaction ends, and return it as it is then."""
    job_id = (await store.find(connection, tenant, reference))["id"]
    await runs.lock(connection, job_id)
    return await views.get(connection, tenant, job_id)


async def continuation(connection: Connection, job: pb.Job) -> Draft:
    """Return the draft of a job that goes on where this one is, with its participants and keys."""
    await check_options_known(connection, job.id)
    row = await store.find(connection, job.tenant, job.id)
    access = {name: row[name] for name in specs.ACCESS_COLUMNS}
    draft = Draft(
        job.tenant, copy_of(job.spec), access, protocol=job.protocol, suite=job.suite, parent=job.id
    )
    draft.participants = await participants.of_run(connection, job.id)
    draft.warnings += job.warnings
    draft.overrides += job.overrides
    return draft


async def check_options_known(connection: Connection | Database, job_id: str) -> None:
    """Raise if a later release made the job with an option that a copy of its spec would lose."""
    if unknown := (await runs.get(connection, job_id)).unknown_options:
        raise FailedPrecondition(
            f"{job_id} has an option that this server does not know, {unknown[0]}. Upgrade the server."
        )


async def cancel(node: Node, who: Principal, request: pb.CancelJobRequest) -> pb.Job:
    async with node.database.transaction() as connection:
        job = await locked(connection, who.tenant, request.job)
        if job.state == pb.JOB_STATE_FINISHED:
            raise FailedPrecondition(f"{job.id} has finished already.", "JOB_FINISHED")
        await runs.end(connection, job.id, RunState.CANCELLED)
        return await views.get(connection, who.tenant, job.id)


async def retry(node: Node, who: Principal, request: pb.RetryJobRequest) -> pb.Job:
    check_range("`max_cost`", request.max_cost, 0, 10**12)
    benchmark = await submissions.benchmark_of(node, who, request.job)
    async with node.database.transaction() as connection:
        asked = await locked(connection, who.tenant, request.job)
        job = asked
        while job.superseded_by:
            job = await locked(connection, who.tenant, job.superseded_by)
        corrections.check_known(asked, job, request)
        judges_stages = [each for each in job.stages if each.name in _JUDGES_STAGES]
        redone = sum(each.failed for each in judges_stages)
        widens = request.whole and job.spec.sample > 0
        if widens:
            await _check_can_widen(connection, job)
        is_submission = False
        if job.state in (pb.JOB_STATE_FAILED, pb.JOB_STATE_CANCELLED):
            await quotas.book_run(connection, who, redone)
            is_submission = bool(benchmark) and await _counts_again(connection, job)
        job_id = job.id
        draft = await continuation(connection, job)
        if request.HasField("max_cost"):
            draft.spec.max_cost = request.max_cost
        if await corrections.apply(node, connection, job, draft, request):
            # The verdicts that it has may all have to be given again.
            judged = sum(each.done for each in judges_stages)
            await quotas.book(connection, who, quotas.JUDGE_CALLS, judged)
            job_id = await add(node, connection, draft)
        elif job.state != pb.JOB_STATE_FINISHED:
            await _resume(node, connection, job, draft, request)
        elif widens:
            unasked_per_asked = job.protocol.item_count / job.spec.sample - 1
            more = round(unasked_per_asked * sum(each.total for each in judges_stages))
            await quotas.book_run(connection, who, redone + more)
            draft.spec.sample = draft.spec.seed = 0
            draft.warnings.clear()  # they were about the sample
            job_id = await add(node, connection, draft)
        # If this job was already retried, return that retry: the request may be a repeat.
        elif job is asked and await calls.any_redoable(connection, job.id):
            await quotas.book_run(connection, who, redone)
            # A second total would show what the redone items score. An incomplete job has shown none.
            is_submission = bool(await lookups.report_is_complete(connection, job.id))
            job_id = await add(node, connection, draft)
        if is_submission:
            await submissions.book(connection, who, benchmark, job_id)
    return await views.started(node, who.tenant, job_id)


async def _check_can_widen(connection: Connection, job: pb.Job) -> None:
    if job.state != pb.JOB_STATE_FINISHED:
        raise FailedPrecondition(f"{job.id} has not finished its sample. Retry it without `whole` first.")
    source = job.spec.model.answers.job
    if source and (await views.get(connection, job.tenant, source)).spec.sample:
        raise FailedPrecondition(
            f"{job.id} has the answers of the sample {source}, and cannot ask the model for more. "
            f"Retry {source} with `whole`, and rejudge the job that this gives.",
            "PARTIAL_JOB",
        )


async def _counts_again(connection: Connection, stopped: pb.Job) -> bool:
    """Return whether going on with a stopped job is a submission, because it has been given back."""
    await submissions.give_back_unasked(connection, stopped.tenant)
    row = await store.find(connection, stopped.tenant, stopped.id)
    if row["planned"]:
        return False
    # It may continue a job that was counted, and that has shown no total.
    for job_id in (await store.family(connection, stopped.id))[:-1][::-1]:
        if (await store.find(connection, stopped.tenant, job_id))["planned"]:
            return bool(await lookups.report_is_complete(connection, job_id))
    return True


async def _resume(
    node: Node, connection: Connection, job: pb.Job, draft: Draft, request: pb.RetryJobRequest
) -> None:
    await endpoints.check_not_deleted(connection, draft.participants.values())
    for role in corrections.changed_roles(request):
        await participants.update(connection, job.id, draft.participants[role])
    await SQL["set_spec"].run(connection, id=job.id, spec=to_jsonb(draft.spec), warnings=draft.warnings)
    await runs.set_max_cost(connection, job.id, draft.spec.max_cost)
    if job.state == pb.JOB_STATE_RUNNING:
        return
    if job.error.cause == "max_cost":
        check_affordable(job.id, (await runs.get(connection, job.id)).cost, draft.spec.max_cost)
    if job.state != pb.JOB_STATE_INTERRUPTED:
        await calls.reopen_failed(connection, job.id)
        await SQL["rearm_webhook"].run(connection, id=job.id)
    await runs.resume(connection, job.id, node.host)


def check_affordable(name: str, spent: float, max_cost: float) -> None:
    if 0 < max_cost <= spent:
        raise FailedPrecondition(
            f"{name} has cost {spent:.4g} already. Give a higher `max_cost`, or 0 for none.", "MAX_COST"
        )


async def label(node: Node, who: Principal, request: pb.LabelJobRequest) -> pb.Job:
    check_name("A label", request.label)
    if request.label.startswith(f"{store.ID_PREFIX}-"):
        raise InvalidArgument(f"A label cannot start with '{store.ID_PREFIX}-', as jobs' ids do.")
    async with node.database.transaction() as connection:
        job = await locked(connection, who.tenant, request.job)  # so that it is not deleted meanwhile
        query = SQL["remove_label" if request.remove else "set_label"]
        await query.run(connection, tenant=who.tenant, name=request.label, job_id=job.id)
        return await views.get(connection, who.tenant, job.id)


async def publish(node: Node, who: Principal, request: pb.PublishJobRequest) -> pb.Job:
    async with node.database.connect() as connection:
        job = await views.get(connection, who.tenant, request.job)
        if not request.withdraw:
            _check_publishable(job, await lookups.report_is_complete(connection, job.id))
        ids = await store.family(connection, job.id)
        await SQL["set_published"].run(connection, ids=ids, published=not request.withdraw)
        return await views.get(connection, who.tenant, job.id)


def _check_publishable(job: pb.Job, is_complete: bool | None) -> None:
    if not job.official:
        raise FailedPrecondition(
            "Only a job that follows a shared benchmark's own protocol can be published: an endpoint's "
            "answers to all the items, once each, with the benchmark's prompts and default judge.",
            "UNOFFICIAL_PROTOCOL",
        )
    if is_complete is None:
        state = pb.JobState.Name(job.state).removeprefix("JOB_STATE_").lower()
        raise FailedPrecondition(f"{job.id} has no report yet; its state is {state}.", "JOB_UNFINISHED")
    if not is_complete:
        raise FailedPrecondition(f"{job.id} is incomplete, so it cannot be ranked. Retry it first.")
