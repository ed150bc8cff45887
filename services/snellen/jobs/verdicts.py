"""Disputed verdicts: a tenant flags one, and an operator answers or overrides it."""

import secrets

from snellen.core import limits, paging
from snellen.core.checks import check_range, check_text
from snellen.core.errors import FailedPrecondition, NotFound
from snellen.core.messages import copy_of, digest, from_row, to_dict
from snellen.jobs import service, views
from snellen.jobs.store import SQL
from snellen.ledger import calls
from snellen.methods import overrides
from snellen.platform.database import Connection
from snellen.platform.principal import OPERATOR, Principal
from snellen.v1 import jobs_pb2 as pb
from snellen.worker.following import RequestKey
from snellen.worker.node import Node

_FLAGS_PER_PAGE = 100


async def _verdict(connection: Connection, job: pb.Job, about: pb.Flag | pb.Override) -> bool:
    """Return whether the disputed rubric is met, or raise if it cannot be disputed."""
    check_text("The reason", about.reason, limits.METADATA_CHARS, required=True)
    if job.state != pb.JOB_STATE_FINISHED:
        raise FailedPrecondition(f"{job.id} has not finished.", "JOB_UNFINISHED")
    if job.superseded_by:
        raise FailedPrecondition(
            f"{job.id} is continued by {job.superseded_by}. Its verdicts are those that count."
        )
    position = (await calls.read_items(connection, job.id, [about.item_id])).get(about.item_id)
    if position is None or not position.results:
        raise NotFound(f"{job.id} has no item {about.item_id[:100]!r}.", "ITEM_NOT_FOUND")
    check_range("The sample", about.sample, 0, job.spec.repeats - 1)
    return overrides.is_met(position, about)


def _place(job: pb.Job, about: pb.Flag | pb.Override) -> dict[str, object]:
    return {"job": job.id, "item_id": about.item_id, "sample": about.sample, "rubric_id": about.rubric_id}


async def flag(node: Node, who: Principal, request: pb.FlagVerdictRequest) -> pb.Flag:
    asked = request.flag
    flag_id = f"flag-{secrets.token_hex(6)}"
    async with node.database.transaction() as connection:
        job = await service.locked(connection, who.tenant, asked.job)
        who.refuse_hidden(job.hidden, "flag its verdicts")
        await _verdict(connection, job, asked)
        row = await SQL["put_flag"].one(
            connection, id=flag_id, tenant=who.tenant, reason=asked.reason, **_place(job, asked)
        )
    return from_row(pb.Flag, row)


async def list_flags(node: Node, who: Principal, request: pb.ListFlagsRequest) -> pb.ListFlagsResponse:
    page = paging.Page(request, f"flags/{request.only_open}", _FLAGS_PER_PAGE)
    rows = await SQL["list_flags"].all(
        node.database,
        tenant="" if who.key_role == OPERATOR else who.tenant,
        with_hidden=not who.is_vendor,
        only_open=request.only_open,
        job=request.job,
        before=page.number(),
        limit=page.limit,
    )
    flags, token = page.cut((from_row(pb.Flag, row) for row in rows), [row["number"] for row in rows])
    return pb.ListFlagsResponse(flags=flags, next_page_token=token)


async def resolve(node: Node, who: Principal, request: pb.ResolveFlagRequest) -> pb.Flag:
    check_text("The resolution", request.resolution, limits.METADATA_CHARS, required=True)
    row = await SQL["resolve_flag"].first(node.database, id=request.id, resolution=request.resolution)
    if row is None:
        raise NotFound(f"There is no flag {request.id[:100]!r}.", "FLAG_NOT_FOUND")
    return from_row(pb.Flag, row)


async def override(node: Node, who: Principal, request: pb.OverrideVerdictRequest) -> pb.Job:
    change = copy_of(request.override)
    change.ClearField("create_time")
    change.author = who.key_name or change.author  # a key's name is the operator's word, and not the caller's
    check_text("The author", change.author, limits.ID_CHARS, required=True)
    key = RequestKey(request.request_id, digest([request.job, to_dict(change)]))
    async with node.database.transaction() as connection:
        if (job_id := await service.repeated(connection, who, key)) is None:
            job = await service.locked(connection, who.tenant, request.job)
            if await _verdict(connection, job, change) == change.met:
                raise FailedPrecondition(f"The verdict is {'met' if change.met else 'not met'} already.")
            if any(stage.done + stage.failed < stage.total for stage in job.stages):
                raise FailedPrecondition(f"{job.id} stopped early, and might not have with another verdict.")
            draft = await service.continuation(connection, job)
            draft.override = change
            job_id = await service.add(node, connection, draft, key)
            await SQL["close_flag"].run(
                connection, resolution=f"Overridden in {job_id}.", **_place(job, change)
            )
    return await views.started(node, who.tenant, job_id)
