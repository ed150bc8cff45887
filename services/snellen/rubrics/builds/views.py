"""Finds builds, and shows them and their drafts as the API's messages."""

from snellen.core import paging
from snellen.core.calls import ARENA
from snellen.core.errors import NotFound, PermissionDenied
from snellen.core.messages import digest, from_dict, to_dict
from snellen.ledger import runs
from snellen.ledger.records import Run, RunState
from snellen.platform.database import Connection, Database, Row
from snellen.platform.item_filters import Selection
from snellen.platform.principal import OPERATOR, Principal
from snellen.rubrics.builds import pipeline, store
from snellen.rubrics.builds.steps import GIVEN
from snellen.rubrics.builds.store import SQL
from snellen.v1 import builds_pb2 as pb
from snellen.v1.jobs_pb2 import JobError
from snellen.worker import following
from snellen.worker.node import Node

_BUILDS_PER_PAGE = 20  # few, since each has its drafts counted
_KINDS = ("in_review", "undecided", "dropped", "dropped_rubrics", "noted", "ready")


def _may_see(who: Principal, row: Row) -> bool:
    if row["source_revision"] == ARENA:
        return who.key_role == OPERATOR
    return not (row["hidden"] and who.is_vendor)


async def find(connection: Connection | Database, who: Principal, build_id: str) -> Row:
    """Return the row of a build that the caller may see."""
    row = await SQL["find_build"].first(connection, tenant=who.tenant, id=build_id)
    if row is None:
        raise NotFound(f"There is no build {build_id[:100]!r}.", "BUILD_NOT_FOUND")
    if not _may_see(who, row):
        raise PermissionDenied(
            "That build holds what a hidden benchmark or the arena holds.", "HIDDEN_BENCHMARK"
        )
    return row


async def lock(connection: Connection, who: Principal, build_id: str) -> Run:
    """Lock and return the run of a build that the caller may see."""
    await find(connection, who, build_id)
    return await runs.lock(connection, build_id)


async def get_asked(node: Node, who: Principal, request: pb.GetBuildRequest) -> pb.Build:
    return await get(node.database, who, request.build)


async def started(node: Node, who: Principal, build_id: str) -> pb.Build:
    """Wake a build whose transaction has been committed, or take over an interrupted one, and return it."""
    await following.adopt(node, build_id)
    return await get(node.database, who, build_id)


async def get(connection: Connection | Database, who: Principal, build_id: str) -> pb.Build:
    await find(connection, who, build_id)
    run = await runs.get(connection, build_id)
    # The row is read again, so that a run that has just ended is shown with what it published.
    row = await find(connection, who, build_id)
    spec = from_dict(pb.BuildSpec, row["spec"])
    build = pb.Build(
        id=row["id"],
        state=pb.BuildState.Value(f"BUILD_STATE_{run.state_word}"),
        spec=spec,
        waiting_for=run.waiting_for,
        warnings=[*row["warnings"], *run.warnings],
        published=row["published"],
        source_revision=row["source_revision"],
        cost=run.cost,
        control_scores=row["control_scores"],
        error=JobError(cause=run.cause, detail=run.detail) if run.state == RunState.FAILED else None,
    )
    build.create_time.FromDatetime(run.create_time)
    order = {name: index for index, name in enumerate(pipeline.steps_of(spec))}
    for stage in sorted(run.stages, key=lambda stage: order.get(stage.name, -1)):
        if stage.name != GIVEN:
            build.stages.add(name=stage.name, total=stage.total, done=stage.done, failed=stage.failed)
    build.funnel.extend(pb.FunnelStep(step=name) for name in order)
    for group in await SQL["count_drafts"].all(connection, id=row["id"]):
        last_step = order.get(group["step"], len(order) - 1)  # a ready draft is at no step
        _count(build, group, last_step, row["review"])
    build.etag = digest(to_dict(build))[:16]
    return build


def _count(build: pb.Build, group: Row, last_step: int, review: str) -> None:
    """Add the drafts that share a state and a step to the build's counts."""
    state = group["state"]
    count = group["drafts"]
    for step in build.funnel[: last_step + 1]:
        step.reached += count
    build.dropped_rubrics += group["dropped_rubrics"]
    if state in ("dropped", "failed"):
        build.funnel[last_step].dropped += count
    if state == "failed":
        build.failed_items += count
    if state == "ready":
        build.item_count = count
        build.rubric_count = group["rubrics"]
        build.model_labelled = group["model_labelled"]
    if state == "waiting" and group["step"] == review and build.state == pb.BUILD_STATE_PAUSED:
        build.review = pipeline.REVIEWS[review]
        build.decided = group["decided"]
        build.undecided = count - group["decided"]
        build.doubted = group["doubted"]


async def list_builds(
    connection: Connection, who: Principal, request: pb.ListBuildsRequest
) -> pb.ListBuildsResponse:
    page = paging.Page(request, "builds", _BUILDS_PER_PAGE)
    rows = await SQL["list_builds"].all(connection, tenant=who.tenant, before=page.number(), limit=page.limit)
    builds = [await get(connection, who, row["id"]) for row in rows[: page.size] if _may_see(who, row)]
    token = page.token(rows[page.size - 1]["number"]) if len(rows) > page.size else ""
    return pb.ListBuildsResponse(builds=builds, next_page_token=token)


async def watch(node: Node, who: Principal, request: pb.WatchBuildRequest) -> pb.Build:
    async def look() -> pb.Build:
        build = await get(node.database, who, request.build)
        return await started(node, who, build.id) if build.state == pb.BUILD_STATE_INTERRUPTED else build

    return await following.long_poll(look, request, pb.BUILD_STATE_RUNNING)


async def list_drafts(
    connection: Connection, who: Principal, request: pb.ListDraftsRequest
) -> pb.ListDraftsResponse:
    build = await find(connection, who, request.build)
    in_review = request.in_review or request.undecided
    if request.HasField("filter"):
        selection = Selection[int](request, build["id"], _KINDS)
        rows = await SQL["draft_summaries"].all(
            connection,
            id=build["id"],
            start=request.start,
            review=build["review"],
            in_review=in_review,
            undecided=request.undecided,
            with_texts=selection.needs_texts,
        )
        for row in rows:
            kinds = [kind for kind in _KINDS if row[kind]]
            selection.offer(
                row["position"], item_id=row["item_id"], domain=row["domain"], kinds=kinds, texts=row["texts"]
            )
        found = await store.read(connection, "drafts_at", id=build["id"], positions=selection.page)
        drafts, token = selection.cut(found)
        return pb.ListDraftsResponse(drafts=drafts, counts=selection.counts(), next_page_token=token)
    page = paging.Page(request, build["id"])
    if in_review and not build["review"]:
        return pb.ListDraftsResponse()
    found = await store.read(
        connection,
        "list_drafts",
        id=build["id"],
        start=page.number(request.start),
        limit=page.limit,
        waiting_at=build["review"] if in_review else "",
        undecided=request.undecided,
    )
    drafts, token = page.cut(found, [draft.position for draft in found], at_next=True)
    return pb.ListDraftsResponse(drafts=drafts, next_page_token=token)
