"""Creates builds, and changes them: cancel, retry and delete."""

from collections.abc import Awaitable, Callable
from typing import Any

from snellen.core import limits
from snellen.core.checks import check_range
from snellen.core.errors import FailedPrecondition
from snellen.core.messages import copy_of
from snellen.ledger import calls, quotas, runs
from snellen.ledger.records import RunState
from snellen.methods import controls
from snellen.platform import lookups
from snellen.platform.database import Connection, to_jsonb
from snellen.platform.principal import Principal
from snellen.rubrics import imports
from snellen.rubrics.builds import sources, specs, store, views
from snellen.rubrics.builds.steps import GIVEN, Context
from snellen.rubrics.builds.store import SQL
from snellen.v1 import builds_pb2 as pb
from snellen.worker import following, models
from snellen.worker.node import Node
from snellen.worker.service import Handler


def resuming(change: Callable[[Connection, Principal, Any, str], Awaitable[None]]) -> Handler:
    """Make a handler of a change after which a build may go on. Its last argument is this host."""

    async def handle(node: Node, who: Principal, request: Any) -> pb.Build:
        async with node.database.transaction() as connection:
            await change(connection, who, request, node.host)
        return await views.started(node, who, request.build)

    return handle


async def create(node: Node, who: Principal, request: pb.CreateBuildRequest) -> pb.Build:
    return await views.started(node, who, await _store(node, who, request))


async def _store(node: Node, who: Principal, request: pb.CreateBuildRequest) -> str:
    """Store a new build and return its id, or return that of the build that this request made before."""
    spec = copy_of(request.spec)
    tenant = who.tenant
    specs.check(spec)
    async with node.database.transaction() as connection:
        benchmark = await imports.check_may_publish(connection, who, spec.benchmark)
        revision = await sources.revision_of(connection, who, spec)
        # A refresh publishes a new revision of its own source, so its repeat would name another.
        request_hash = specs.request_hash(spec, revision.id if spec.HasField("images") else "")
        key = following.RequestKey(request.request_id, request_hash)
        if earlier := await following.repeated(connection, SQL["find_request"], tenant, key):
            return earlier
        if spec.HasField("refresh") and not (spec.pool or spec.pool_jobs):
            spec.pool_jobs[:] = await lookups.finished_jobs(
                connection, tenant, benchmark=spec.benchmark, revision=revision.id, limit=limits.POOL_ANSWERS
            )
            if not spec.pool_jobs:
                raise FailedPrecondition(
                    f"No job has finished on the latest revision of {spec.benchmark}. Evaluate a model "
                    "on it first, or name the pool with `pool` or `pool_jobs`."
                )
    specs.fill_in(spec, revision, benchmark.get("default_judge", ""))
    build_id = runs.new_id("build")
    warnings: list[str] = []
    drafts = await sources.load(node, Context(build_id, who, spec, revision.id, revision.recipe), warnings)
    if spec.HasField("images"):
        spec.images.ClearField("unread")  # they are drafts now
    async with node.database.connect() as connection:
        participants = await specs.participants_of(node, connection, who, spec)
    warnings += models.cost_warnings(spec.max_cost, participants)
    if not spec.pool and not spec.pool_jobs and spec.HasField("writer"):
        warnings.append("There is no pool, so no Easy-Wrong rubric can be mined.")
    judge_calls = sum(1 + len(spec.pool) + len(draft.pool) + len(controls.WRITTEN) for draft in drafts)
    async with node.database.transaction() as connection:
        if earlier := await following.repeated(connection, SQL["find_request"], tenant, key):
            return earlier
        await quotas.book_run(connection, who, judge_calls if spec.HasField("judge") else 0)
        await runs.create(
            connection,
            build_id,
            tenant,
            [*participants, models.given_participant(GIVEN)],
            owner=store.QUEUE,
            host=node.host,
            max_cost=spec.max_cost or None,
            settings=[spec],
        )
        await SQL["add_build"].run(
            connection,
            id=build_id,
            tenant=tenant,
            role=who.key_role,
            request_id=request.request_id,
            request_hash=request_hash,
            benchmark=spec.benchmark,
            source_revision=revision.id,
            spec=to_jsonb(spec),
            warnings=warnings,
        )
        await store.save(connection, build_id, drafts)
    return build_id


async def cancel(connection: Connection, who: Principal, request: pb.CancelBuildRequest) -> pb.Build:
    run = await views.lock(connection, who, request.build)
    if run.state == RunState.FINISHED:
        raise FailedPrecondition(f"{run.id} has finished already.", "JOB_FINISHED")
    if run.state == RunState.PAUSED:
        await runs.resume(connection, run.id, "")  # only a running one can end
    await runs.end(connection, run.id, RunState.CANCELLED)
    return await views.get(connection, who, run.id)


async def retry(connection: Connection, who: Principal, request: pb.RetryBuildRequest, host: str) -> None:
    """Resume a build that has stopped, and take up the drafts whose calls failed."""
    check_range("`max_cost`", request.max_cost, 0, 10**12)
    run = await views.lock(connection, who, request.build)
    build = await views.get(connection, who, run.id)
    if request.HasField("max_cost"):
        build.spec.max_cost = request.max_cost
        await runs.set_max_cost(connection, run.id, request.max_cost)
        await SQL["set_spec"].run(connection, id=run.id, spec=to_jsonb(build.spec))
    stopped = run.state in (RunState.FAILED, RunState.CANCELLED)
    if not stopped and (run.state == RunState.RUNNING or not build.failed_items):
        return
    if (await runs.get(connection, run.id)).overspent:
        raise FailedPrecondition(
            f"{run.id} has cost {run.cost:.4g} already. Give a higher maximum cost, or 0 for none.",
            "MAX_COST",
        )
    failed_judge_calls = sum(stage.failed for stage in run.stages if stage.name.endswith("check"))
    await quotas.book_run(connection, who, failed_judge_calls)
    reopened = await SQL["reopen_drafts"].all(connection, id=run.id)
    positions = [row["calls_at"] for row in reopened if row["calls_at"] is not None]
    await calls.reopen_failed(connection, run.id, positions)
    await SQL["set_review"].run(connection, id=run.id, review="")
    await runs.resume(connection, run.id, host)


async def delete(
    connection: Connection, who: Principal, request: pb.DeleteBuildRequest
) -> pb.DeleteBuildResponse:
    run = await views.lock(connection, who, request.build)
    if run.state == RunState.RUNNING:
        raise FailedPrecondition(f"{run.id} is running. Cancel it first.", "JOB_RUNNING")
    if not await runs.delete(connection, [run.id]):
        raise FailedPrecondition("Its last calls are still in flight. Try again in a moment.", "JOB_RUNNING")
    return pb.DeleteBuildResponse()
