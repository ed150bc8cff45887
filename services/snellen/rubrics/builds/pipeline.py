"""Moves one draft through the steps."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from snellen.core.calls import CallKey, Result
from snellen.rubrics.builds import auditing, captions, checking, curation, steps, writing
from snellen.rubrics.builds.steps import CAPTION_REVIEW, GIVEN, RUBRIC_REVIEW, Calls, Context, Plan, drop
from snellen.v1 import builds_pb2 as pb

READ = "read"
REVIEWS = {CAPTION_REVIEW: pb.REVIEW_KIND_CAPTIONS, RUBRIC_REVIEW: pb.REVIEW_KIND_RUBRICS}
# These take all the drafts at once, and must be safe to repeat.
JOINT_STEPS = {
    "controls": auditing.write_answers,
    "duplicates": curation.drop_copies,
    "sampling": curation.sample,
}
Steps = dict[str, Callable[[Context, pb.Draft], Calls] | None]
_FROM_IMAGES: Steps = {
    READ: None,
    "filter": captions.rate,
    "caption": captions.write,
    "peer_review": captions.review,
    "second_peer_review": captions.review,
    CAPTION_REVIEW: None,
    "must_right": writing.write_must_right,
    "pool": writing.ask_pool,
    "easy_wrong": writing.mine_easy_wrong,
    "check": checking.check,
    "merge": checking.merge,
    RUBRIC_REVIEW: None,
    "second_check": checking.check_edits,
    "controls": None,
    "audit": auditing.audit,
}
_FROM_BATTLES: Steps = {
    READ: None,
    "moderation": curation.moderate,
    "duplicates": None,
    "sampling": None,
    "baseline_answer": curation.ask_baseline,
}


def steps_of(spec: pb.BuildSpec) -> Steps:
    """Return a build's steps by name, in order."""
    return _FROM_BATTLES if spec.HasField("curation") else _FROM_IMAGES


def to_next_step(context: Context, draft: pb.Draft) -> None:
    names = list(steps_of(context.spec))
    if draft.step == names[-1]:
        draft.state = pb.DRAFT_STATE_READY
        draft.step = ""
    else:
        draft.state = pb.DRAFT_STATE_WORKING
        draft.step = names[names.index(draft.step) + 1]


def _must_wait(context: Context, draft: pb.Draft) -> bool:
    has_work = draft.step == RUBRIC_REVIEW or (draft.step == CAPTION_REVIEW and bool(draft.candidates))
    return draft.step in JOINT_STEPS or (has_work and not context.spec.no_review)


def advance(context: Context, draft: pb.Draft, results: Mapping[CallKey, Result]) -> Plan | None:
    """Move a draft on until it needs calls, which are returned, or until it waits, is ready or is dropped.

    `results` are those of its present step's calls, and empty if that step has not been planned.
    """
    while draft.state == pb.DRAFT_STATE_WORKING:
        step = steps_of(context.spec)[draft.step]
        try:
            if _must_wait(context, draft):
                draft.state = pb.DRAFT_STATE_WAITING
            elif step and (plan := _run(step(context, draft), results)):
                return plan
        except steps.Dropped as why:
            drop(draft, str(why))
            if isinstance(why, steps.CallFailed):
                draft.state = pb.DRAFT_STATE_FAILED
        if draft.state == pb.DRAFT_STATE_WORKING:
            to_next_step(context, draft)
        results = {}
    return None


def _run(step: Calls, results: Mapping[CallKey, Result]) -> Plan | None:
    """Run a step to its end, or else return the calls whose results it lacks."""
    with suppress(StopIteration):
        plan = next(step)
        keys = [(call.stage, call.sample, call.variant) for call in plan.calls if call.role != GIVEN]
        if keys and not results:
            return plan
        step.send([results[key] for key in keys])
    return None
