"""Creates jobs, and changes them: cancel, retry, label and override."""

from psycopg.types.json import Jsonb

from snellen.core import limits
from snellen.core.checks import check_name, check_range, check_text
from snellen.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound
from snellen.jobs import specs, store, views
from snellen.jobs.specs import MODEL_ROLES, Draft
from snellen.jobs.store import SQL
from snellen.runtime import models
from snellen.runtime.database import Connection
from snellen.runtime.ledger import calls, lanes, runs
from snellen.runtime.ledger.records import NewLane, RunState
from snellen.runtime.messages import copy_of, digest, to_dict, to_jsonb
from snellen.runtime.node import Node
from snellen.runtime.stages import STAGE_ROLES
from snellen.v1 import jobs_pb2 as pb

_ID_PREFIX = "job"


async def create(node: Node, tenant: str, request: pb.CreateJobRequest) -> pb.Job:
    specs.check_spec(request.spec)
    request_id, request_hash = request.request_id, specs.request_hash(request.spec)
    async with node.database.transaction() as connection:
        job_id = await _repeated(connection, tenant, request_id, request_hash)
    if job_id is None:
        draft = await specs.draft(node, tenant, request.spec)
        async with node.database.transaction() as connection:
            job_id = await _repeated(connection, tenant, request_id, request_hash) or await _add(
                node, connection, tenant, draft, request_id, request_hash
            )
    return await _started(node, tenant, job_id)


async def estimate(node: Node, tenant: str, spec: pb.JobSpec) -> pb.Estimate:
    specs.check_spec(spec)
    draft = await specs.draft(node, tenant, spec, count_calls=True)
    assert draft.survey
    made = pb.Estimate(protocol=draft.protocol)
    for lane in draft.lanes.values():
        if lane.probed:
            made.stages.add(stage="probe", model=lane.model.name, calls=1)
    for stage, role in STAGE_ROLES.items():
        if (count := draft.survey.calls[stage]) + (reused := draft.survey.reused[stage]):
            made.stages.add(stage=stage, model=draft.lanes[role].model.name, calls=count, reused=reused)
    return made


async def _repeated(connection: Connection, tenant: str, request_id: str, request_hash: str) -> str | None:
    """The job that this request has made before. Holds off a twin of it until the transaction ends."""
    check_text("request_id", request_id, limits.ID_CHARS)
    if not request_id:
        return None
    await SQL["lock_request"].run(connection, tenant=tenant, request_id=request_id)
    row = await SQL["find_request"].first(connection, tenant=tenant, request_id=request_id)
    if row and row["request_hash"] != request_hash:
        raise AlreadyExists(
            f"The request id {request_id!r} made {row['id']}, with other arguments or another revision "
            "of the benchmark. Use a new id for a new job.",
            "REQUEST_ID_REUSED",
        )
    return str(row["id"]) if row else None


async def _add(
    node: Node,
    connection: Connection,
    tenant: str,
    draft: Draft,
    request_id: str = "",
    request_hash: str = "",
    parent: str | None = None,
    override: pb.Override | None = None,
) -> str:
    job_id, spec = runs.new_id(_ID_PREFIX), draft.spec
    await runs.create(
        connection,
        job_id,
        tenant,
        list(draft.lanes.values()),
        owner=store.QUEUE,
        host=node.host,
        horizon=0 if spec.gate.stop_early else None,
        max_cost=spec.max_cost or None,
    )
    if override:
        override.create_time.FromDatetime((await runs.get(connection, job_id)).create_time)
    await SQL["add_job"].run(
        connection,
        id=job_id,
        tenant=tenant,
        request_id=request_id,
        request_hash=request_hash,
        benchmark=spec.benchmark.partition("@")[0],
        revision=draft.protocol.revision,
        protocol_id=draft.protocol.id,
        spec=to_jsonb(spec),
        protocol=to_jsonb(draft.protocol),
        warnings=draft.warnings,
        overrides=Jsonb([to_dict(each) for each in (*draft.overrides, override) if each]),
        parent_job=parent,
        copy_failures=override is not None,
    )
    return job_id


async def _started(node: Node, tenant: str, job_id: str) -> pb.Job:
    await views.adopt(node, job_id)
    async with node.database.connect() as connection:
        return await views.get(connection, tenant, job_id)


async def _locked(connection: Connection, tenant: str, reference: str) -> pb.Job:
    job_id = (await store.find(connection, tenant, reference))["id"]
    await runs.lock(connection, job_id)
    return await views.get(connection, tenant, job_id)


async def _continuation(connection: Connection, job: pb.Job) -> Draft:
    job_lanes = {role: lane.settings for role, lane in (await lanes.of_run(connection, job.id)).items()}
    return Draft(copy_of(job.spec), job.protocol, job_lanes, list(job.warnings), list(job.overrides))


async def cancel(connection: Connection, tenant: str, reference: str) -> pb.Job:
    job = await _locked(connection, tenant, reference)
    if job.state == pb.JOB_STATE_FINISHED:
        raise FailedPrecondition(f"{job.id} has finished already.", "JOB_FINISHED")
    await runs.end(connection, job.id, RunState.CANCELLED)
    return await views.get(connection, tenant, job.id)


async def retry(node: Node, tenant: str, request: pb.RetryJobRequest) -> pb.Job:
    check_range("max_cost", request.max_cost, 0, 10**12)
    async with node.database.transaction() as connection:
        job = asked = await _locked(connection, tenant, request.job)
        while job.superseded_by:
            job = await _locked(connection, tenant, job.superseded_by)
        job_id, draft = job.id, await _continuation(connection, job)
        changed = [draft.lanes[role] for role in MODEL_ROLES if _give_access(node, draft, request, role)]
        if request.HasField("max_cost"):
            draft.spec.max_cost = request.max_cost
        if job.state != pb.JOB_STATE_FINISHED:
            await _resume(node, connection, job, draft, changed)
        # Asked of a job that has a successor, it must not make another: the request may be a repeat.
        elif job is asked and await calls.any_redoable(connection, job.id):
            job_id = await _add(node, connection, tenant, draft, parent=job.id)
    return await _started(node, tenant, job_id)


async def _resume(
    node: Node, connection: Connection, job: pb.Job, draft: Draft, changed: list[NewLane]
) -> None:
    for lane in changed:
        await lanes.update(connection, job.id, lane)
    await SQL["set_spec"].run(connection, id=job.id, spec=to_jsonb(draft.spec))
    if job.state == pb.JOB_STATE_RUNNING:
        await runs.set_max_cost(connection, job.id, draft.spec.max_cost)
        return
    spent = (await runs.get(connection, job.id)).cost
    if job.error.cause == "max_cost" and 0 < draft.spec.max_cost <= spent:
        raise FailedPrecondition(
            f"{job.id} has cost {spent:.4g} already. Give a higher maximum cost, or 0 for none.", "MAX_COST"
        )
    if job.state != pb.JOB_STATE_INTERRUPTED:
        await calls.reopen_failed(connection, job.id)
    await runs.set_max_cost(connection, job.id, draft.spec.max_cost)
    await runs.resume(connection, job.id, node.host)


def _give_access(node: Node, draft: Draft, request: pb.RetryJobRequest, role: str) -> bool:
    """Returns whether the request changes how the role's endpoint is reached."""
    access: pb.ModelAccess = getattr(request, role)
    if not access.ListFields():
        return False
    lane = draft.lanes.get(role)
    if lane is None or lane.endpoint_id is None:
        raise InvalidArgument(f"The job calls no {role}.")
    if not lane.model.url and (access.credentials.ByteSize() or access.connection.ByteSize()):
        raise InvalidArgument(f"The {role} takes credentials and connection settings only with a URL.")
    model = copy_of(lane.model)
    model.limits.MergeFrom(access.limits)
    if access.connection.ByteSize():
        model.connection.MergeFrom(access.connection)
    if access.credentials.ByteSize():
        try:
            model.credentials.CopyFrom(node.keyring.unseal(lane.sealed))
        except FailedPrecondition:
            model.ClearField("credentials")  # their key is lost, which may be why new ones are given
        model.credentials.MergeFrom(access.credentials)
    models.check_settings(role, model)
    if access.credentials.ByteSize():
        lane.sealed = node.keyring.seal(model.credentials)
    model.ClearField("credentials")
    lane.model = model
    getattr(draft.spec, role).CopyFrom(model)
    return True


async def label(connection: Connection, tenant: str, request: pb.LabelJobRequest) -> pb.Job:
    check_name("A label", request.label)
    if request.label.startswith(f"{_ID_PREFIX}-"):
        raise InvalidArgument(f"A label cannot start with '{_ID_PREFIX}-', as jobs' ids do.")
    job_id = (await store.find(connection, tenant, request.job))["id"]
    query = SQL["remove_label" if request.remove else "set_label"]
    await query.run(connection, tenant=tenant, name=request.label, job_id=job_id)
    return await views.get(connection, tenant, job_id)


async def override_verdict(node: Node, tenant: str, request: pb.OverrideVerdictRequest) -> pb.Job:
    override = copy_of(request.override)
    override.ClearField("create_time")
    check_text("The reason", override.reason, limits.METADATA_CHARS, required=True)
    check_text("The author", override.author, limits.ID_CHARS, required=True)
    request_hash = digest([request.job, to_dict(override)])
    async with node.database.transaction() as connection:
        job_id = await _repeated(connection, tenant, request.request_id, request_hash)
        if job_id is None:
            job = await _locked(connection, tenant, request.job)
            await _check_override(connection, job, override)
            draft = await _continuation(connection, job)
            job_id = await _add(
                node, connection, tenant, draft, request.request_id, request_hash, job.id, override
            )
    return await _started(node, tenant, job_id)


async def _check_override(connection: Connection, job: pb.Job, override: pb.Override) -> None:
    if job.state != pb.JOB_STATE_FINISHED:
        raise FailedPrecondition(f"{job.id} has not finished.", "JOB_UNFINISHED")
    if job.superseded_by:
        raise FailedPrecondition(f"{job.id} is continued by {job.superseded_by}. Override the verdict there.")
    if any(stage.done + stage.failed < stage.total for stage in job.stages):
        raise FailedPrecondition(f"{job.id} stopped early, and with another verdict it might not have.")
    position = (await calls.read_items(connection, job.id, [override.item_id])).get(override.item_id)
    if position is None:
        raise NotFound(f"{job.id} has no item {override.item_id[:100]!r}.", "ITEM_NOT_FOUND")
    ids = [rubric["id"] for rubric in position.input["rubrics"]]
    if override.rubric_id not in ids:
        raise NotFound(
            f"The item has no rubric {override.rubric_id[:100]!r}. It has: {', '.join(ids) or 'none'}."
        )
    check_range("The sample", override.sample, 0, job.spec.repeats - 1)
    result = position.results["rubric", override.sample, 0]
    if result is None or result.failed:
        raise FailedPrecondition("That answer is unscored, so it has no verdict to override. Retry the job.")
    if result.data["verdicts"][ids.index(override.rubric_id)][0] == override.met:
        raise FailedPrecondition(f"The verdict is {'met' if override.met else 'not met'} already.")
