"""A person's decisions on captions and rubrics: stored while the build is paused, applied when it goes on."""

from snellen.core import limits
from snellen.core.checks import check_count, check_text
from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.core.messages import copy_of
from snellen.core.names import GOLDEN
from snellen.ledger import quotas, runs
from snellen.ledger.records import RunState
from snellen.methods.items import complete_rubrics
from snellen.platform.database import Connection, Row
from snellen.platform.principal import Principal
from snellen.rubrics.builds import pipeline, store, views
from snellen.rubrics.builds.steps import RUBRIC_REVIEW, drop, golden_caption
from snellen.rubrics.builds.store import SQL
from snellen.rubrics.builds.writing import drop_rubric, new_rubrics, next_id
from snellen.v1 import builds_pb2 as pb
from snellen.v1.rubrics_pb2 import POLARITY_UNSPECIFIED, Rubric

_OPEN_SECONDS = 15 * 60
_CONFLICTS_NAMED = 10


async def _lock_if_paused(connection: Connection, who: Principal, build_id: str) -> Row | None:
    """Lock a build, and return it if it is paused for a review."""
    run = await views.lock(connection, who, build_id)
    return await views.find(connection, who, build_id) if run.state == RunState.PAUSED else None


async def _lock_if_in_review(connection: Connection, who: Principal, build_id: str, kind: int) -> Row | None:
    """Lock a build, and return it if it is paused for this kind of review."""
    build = await _lock_if_paused(connection, who, build_id)
    if kind not in pipeline.REVIEWS.values():
        raise InvalidArgument("Say which `review` it is: that of the captions or that of the rubrics.")
    return build if build and pipeline.REVIEWS[build["review"]] == kind else None


def _reviewer(who: Principal, given_name: str) -> str:
    check_text("`reviewer`", given_name, limits.ID_CHARS)
    return who.key_name or given_name.strip() or "a reviewer"


async def open_draft(
    connection: Connection, who: Principal, request: pb.OpenDraftRequest
) -> pb.OpenDraftResponse:
    """Give a reviewer a draft, and keep it from being given to others for a while."""
    build = await _lock_if_paused(connection, who, request.build)
    if build is None:
        return pb.OpenDraftResponse()
    reviewer = _reviewer(who, request.reviewer)
    where = {"id": build["id"], "step": build["review"], "holder": who.person(reviewer)[0]}
    if not request.exact:
        await SQL["close_draft"].run(connection, **where)
    query = "draft_in_review" if request.exact else "next_free_draft"
    if not (found := await store.read(connection, query, start=request.start, **where)):
        return pb.OpenDraftResponse()
    (draft,) = found
    where["position"] = draft.position
    others = await SQL["other_holders"].all(connection, **where)
    await SQL["open_draft"].run(connection, reviewer=reviewer, seconds=_OPEN_SECONDS, **where)
    return pb.OpenDraftResponse(draft=draft, also_open_by=[other["reviewer"] for other in others])


async def record(connection: Connection, who: Principal, request: pb.ReviewDraftsRequest) -> pb.Build:
    """Store decisions, all or none. One that would overwrite a decision that it has not seen is refused."""
    build = await _lock_if_in_review(connection, who, request.build, request.review)
    if build is None:
        raise FailedPrecondition(f"{request.build} is not waiting for that review.", "NOT_IN_REVIEW")
    check_count("`reviews`", request.reviews, limits.BUILD_ITEMS)
    ids = [review.item_id for review in request.reviews]
    found = await store.read(connection, "find_drafts", id=build["id"], item_ids=ids, step=build["review"])
    drafts = {draft.item.id: draft for draft in found}
    conflicts = []
    for review in request.reviews:
        draft = drafts.get(review.item_id)
        if draft is None:
            raise InvalidArgument(f"{review.item_id[:100]!r} is not among the images of this review.")
        try:
            review.reviewer = _reviewer(who, review.reviewer)
            _check(review, request.review)
            stale = _is_stale(draft, review)
            was_sent_back = stale and not draft.review.decision
            if not was_sent_back and _repeats_the_stored(draft, review, stale=stale):
                continue  # the decision stays that of whoever made it
            if stale:
                conflicts.append(draft)
            else:
                _store(draft, review)
        except InvalidArgument as error:
            raise InvalidArgument(f"{review.item_id}: {error}") from None
    if conflicts:
        raise _conflict(conflicts)
    await store.save(connection, build["id"], found)
    return await views.get(connection, who, build["id"])


def _check(review: pb.Review, kind: int) -> None:
    check_text("The caption", review.caption, limits.CAPTION_CHARS, required=bool(review.caption))
    check_text("`session`", review.session, limits.ID_CHARS)
    check_count("The list of rubrics", review.rubrics, limits.RUBRICS_PER_ITEM)
    for rubric in review.rubrics:
        check_text("A rubric", rubric.text, limits.RUBRIC_CHARS)
    if review.decision not in pb.Decision.values():
        raise InvalidArgument("The decision is unknown.")
    misplaced = review.rubrics if kind == pb.REVIEW_KIND_CAPTIONS else review.caption
    if misplaced:
        raise InvalidArgument("Captions and rubrics each have a review of their own.")
    ids = [rubric.id for rubric in review.rubrics if rubric.id]
    if len(ids) != len(set(ids)):
        raise InvalidArgument("A rubric is given twice.")


def _is_stale(draft: pb.Draft, review: pb.Review) -> bool:
    """Say whether the draft has a decision, or has been sent back, since the reviewer saw it."""
    stored = draft.review
    same_reviewer = stored.reviewer == review.reviewer
    if not review.HasField("seen_version"):
        return bool(stored.decision) and not same_reviewer
    if review.seen_version == draft.review_version:
        return False
    if not stored.decision:
        return bool(draft.doubts)
    # A reviewer may go on changing a decision on the sheet that it was made on.
    return not (same_reviewer and review.session and review.session == stored.session)


def _repeats_the_stored(draft: pb.Draft, review: pb.Review, *, stale: bool) -> bool:
    """Say whether a review would change nothing. Raise if it cannot be applied."""
    same_effect = _effect(draft, review) == _effect(draft, draft.review)
    has_edits_to_keep = review.decision == pb.DECISION_REJECT and bool(review.caption or review.rubrics)
    return same_effect and (stale or not has_edits_to_keep)


def _effect(draft: pb.Draft, review: pb.Review) -> object:
    """Return what a review would make of a draft, in a form that can be compared."""
    trial = copy_of(draft)
    _apply(trial, review)
    rubrics = [(rubric.id, rubric.kind, rubric.text) for rubric in trial.item.rubrics]
    return review.decision, golden_caption(trial), rubrics


def _store(draft: pb.Draft, review: pb.Review) -> None:
    draft.review_version += 1
    if not review.decision:
        draft.ClearField("review")
        return
    if review.decision == pb.DECISION_REJECT and not (review.caption or review.rubrics):
        # The edits stay, for whoever accepts the image after all.
        review.caption = draft.review.caption
        review.rubrics.extend(draft.review.rubrics)
    draft.review.CopyFrom(review)


def _conflict(drafts: list[pb.Draft]) -> FailedPrecondition:
    named = []
    for draft in drafts[:_CONFLICTS_NAMED]:
        verb = "accepted" if draft.review.decision == pb.DECISION_ACCEPT else "rejected"
        outcome = f"{verb} by {draft.review.reviewer}" if draft.review.decision else "sent back by the judge"
        named.append(f"{draft.item.id} was {outcome}")
    if len(drafts) > _CONFLICTS_NAMED:
        named.append(f"{len(drafts) - _CONFLICTS_NAMED:,} more have changed")
    return FailedPrecondition(
        f"Nothing was stored, since in the meantime {', '.join(named)}. Leave out what is decided already, "
        "or decide again on the present state.",
        "STALE_REVIEW",
    )


async def end_pause(
    connection: Connection, who: Principal, request: pb.ContinueBuildRequest, host: str
) -> None:
    """Apply the stored decisions and resume the build. Do nothing if it is past this pause."""
    build = await _lock_if_in_review(connection, who, request.build, request.review)
    if build is None:
        return
    drafts = await store.read_all(connection, build["id"], waiting_at=build["review"])
    undecided = sum(not draft.review.decision for draft in drafts)
    if undecided and request.undecided not in (pb.UNDECIDED_DROP, pb.UNDECIDED_KEEP):
        raise FailedPrecondition(
            f"Images with no decision yet: {undecided:,}. Review them, or set `undecided`.", "UNDECIDED"
        )
    await quotas.book_run(connection, who, 0)
    context = store.context_of(build)
    for draft in drafts:
        if not draft.review.decision and request.undecided == pb.UNDECIDED_DROP:
            drop(draft, "Nobody settled the doubts about it." if draft.doubts else "Nobody reviewed it.")
        elif not draft.review.decision and draft.step == RUBRIC_REVIEW and not draft.item.rubrics:
            why = "cannot be kept, since it has no rubric. Write one for it, or reject it."
            raise FailedPrecondition(f"{draft.item.id} {why}", "UNDECIDED")
        else:
            _apply(draft, copy_of(draft.review))
        if draft.state != pb.DRAFT_STATE_DROPPED:
            pipeline.to_next_step(context, draft)
    await store.save(connection, build["id"], drafts)
    await SQL["set_review"].run(connection, id=build["id"], review="")
    await SQL["close_drafts"].run(connection, id=build["id"])
    await runs.resume(connection, build["id"], host)


def _apply(draft: pb.Draft, review: pb.Review) -> None:
    """Carry out a decision. With none, the draft stays as it is."""
    draft.ClearField("review")
    if review.decision == pb.DECISION_REJECT:
        drop(draft, f"Rejected by {review.reviewer}.")
    elif review.decision == pb.DECISION_ACCEPT:
        draft.accepted_by = review.reviewer
        if draft.step == RUBRIC_REVIEW:
            _accept_rubrics(draft, review)
        elif review.caption:
            draft.item.reference_answers[GOLDEN] = review.caption.strip()


def _accept_rubrics(draft: pb.Draft, review: pb.Review) -> None:
    """Apply a person's edits, and leave the edited rubrics in the draft's `review` to be checked again."""
    offered = {rubric.id: rubric for rubric in new_rubrics(draft)}
    kept = list(review.rubrics) or [copy_of(rubric) for rubric in offered.values()]
    if not kept:
        raise InvalidArgument("There is no rubric to accept. Add one, or reject the image.")
    for rubric_id in sorted(offered.keys() - {rubric.id for rubric in kept}):
        drop_rubric(draft, offered[rubric_id], f"Rejected by {review.reviewer}.")
    edited = []
    for given in kept:
        if given.id and given.id not in offered:
            raise InvalidArgument(f"There is no rubric {given.id[:100]!r} to review. A new one has no id.")
        rubric = offered.get(given.id) or draft.item.rubrics.add(id=next_id(draft, given.kind))
        if _edit(rubric, given):
            edited.append(rubric)
        rubric.origin.author = rubric.origin.author or review.reviewer
        rubric.origin.reviewer = review.reviewer
        rubric.origin.model_labelled = False
    complete_rubrics(draft.item.rubrics)
    draft.review.rubrics.extend(edited)


def _edit(rubric: Rubric, given: Rubric) -> bool:
    """Give a rubric the text, kind and polarity of `given`, and return whether any of them differed."""
    text = " ".join(given.text.split())
    kind = given.kind or rubric.kind
    polarity = given.polarity or rubric.polarity
    reworded = text != " ".join(rubric.text.split())
    if not reworded and kind == rubric.kind and polarity == rubric.polarity:
        return False
    if reworded and polarity == rubric.polarity:
        polarity = POLARITY_UNSPECIFIED  # it was that of the old wording
    if reworded or kind != rubric.kind:  # the next check finds which answer fails it now
        rubric.origin.answer = rubric.origin.answer_model = ""
    rubric.text = text
    rubric.kind = kind
    rubric.polarity = polarity
    return True
