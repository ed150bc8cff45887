"""The review of one image's caption or rubrics."""

import getpass
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote, unquote

from aiohttp import web

from snellen.core import limits
from snellen.core.errors import FailedPrecondition, InvalidArgument, NotFound
from snellen.core.text import storable
from snellen.formats.sheets import review_sheets
from snellen.gateway.pages.rendering import link
from snellen.gateway.pages.visit import YEAR_SECONDS, Visit, page, redirect
from snellen.v1 import builds_pb2 as pb
from snellen.v1.rubrics_pb2 import GetImageRequest, Image, Rubric, RubricKind

_NAME_COOKIE = "snellen_reviewer"
Row = tuple[Rubric, bool]  # a rubric on the form, and whether it is kept. A new one has no id.


def _reviewer(visit: Visit) -> str:
    """Return the name to review under, for a key that has none: as typed now or before, else the user's."""
    remembered = storable(unquote(visit.request.cookies.get(_NAME_COOKIE, "")))[: limits.NAME_CHARS]
    name = visit.field("reviewer") or remembered
    if not name and visit.authorizer.is_embedded:
        with suppress(KeyError, OSError):  # the account has no name
            return getpass.getuser()
    return name


@page("GET /builds/{build}/review")
async def _open(visit: Visit) -> web.Response:
    """Show the draft at `at`, or lead to the next free one from `start` on."""
    build = await visit.forward(pb.GetBuildRequest, pb.Build)
    exact = bool(visit.query("at"))
    request = pb.OpenDraftRequest(
        build=build.id, start=visit.number("at" if exact else "start"), exact=exact, reviewer=_reviewer(visit)
    )
    opened = await visit.call(request, pb.OpenDraftResponse)
    if not opened.HasField("draft"):
        if visit.who.work:
            return visit.show("reviewed", build=build)
        return redirect(link("builds", build.id, none_free=1 if build.undecided and not exact else None))
    draft = opened.draft
    if not exact:  # so that going back shows this image again
        return redirect(link("builds", build.id, "review", at=draft.position))
    return await _page(visit, build, draft, opened.also_open_by)


def _stored_rows(draft: pb.Draft) -> list[Row]:
    kept_ids = {rubric.id for rubric in draft.review.rubrics}
    return [(each, not kept_ids or each.id in kept_ids) for _, each in review_sheets.rubrics_of(draft)]


def _typed_rows(visit: Visit) -> list[Row]:
    rows = []
    for number in range(min(visit.number("rows"), 2 * limits.RUBRICS_PER_ITEM)):
        rubric = Rubric(
            id=visit.field(f"id-{number}"),
            text=visit.field(f"text-{number}"),
            kind=RubricKind.ValueType(visit.number(f"kind-{number}")),
        )
        if rubric.id or rubric.text:
            rows.append((rubric, bool(visit.field(f"keep-{number}"))))
    return rows


async def _page(visit: Visit, build: pb.Build, draft: pb.Draft, also_open_by: Sequence[str]) -> web.Response:
    """Show the draft as it is stored or, after an error, as it was typed."""
    images = [
        await visit.call(GetImageRequest(revision=build.source_revision, sha256=sha256), Image)
        for sha256 in draft.item.images
    ]
    return visit.show(
        "review",
        build=build,
        draft=draft,
        images=images,
        rows=_typed_rows(visit) if visit.error else _stored_rows(draft),
        stored_caption=review_sheets.caption_of(draft),
        stored_rows=_stored_rows(draft),
        also_open_by=also_open_by,
        reviewer=_reviewer(visit),
    )


def _typed_review(visit: Visit) -> pb.Review:
    rubrics = [rubric for rubric, keep in _typed_rows(visit) if keep and rubric.text]
    review = visit.read(pb.Review, rubrics=rubrics, reviewer=_reviewer(visit))
    if not review.decision:
        raise InvalidArgument("The decision is unknown.")
    # If a colleague's edit has overtaken this form, that edit stays.
    if review.decision == pb.DECISION_REJECT and visit.field("overtaken"):
        review.ClearField("caption")
        review.ClearField("rubrics")
    if review.decision == pb.DECISION_ACCEPT and not (review.caption or review.rubrics):
        raise InvalidArgument("There is nothing left to accept. Reject the image instead.")
    return review


@page("POST /builds/{build}/review")
async def _decide(visit: Visit) -> web.Response:
    position = visit.number("at")
    if name := visit.field("reviewer"):
        visit.set_cookie(_NAME_COOKIE, quote(name[: limits.NAME_CHARS]), YEAR_SECONDS)
    try:
        build = await visit.forward(pb.ReviewDraftsRequest, pb.Build, reviews=[_typed_review(visit)])
    except (InvalidArgument, FailedPrecondition) as error:
        visit.error = error
        build = await visit.forward(pb.GetBuildRequest, pb.Build)
        request = pb.ListDraftsRequest(build=build.id, start=position, page_size=1)
        for draft in (await visit.call(request, pb.ListDraftsResponse)).drafts:
            return await _page(visit, build, draft, also_open_by=[])
        raise NotFound("The build has no such image.") from None
    return redirect(link("builds", build.id, "review", start=position + 1))
