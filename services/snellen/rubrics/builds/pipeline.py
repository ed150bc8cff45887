"""Moves one draft through the steps."""

from snellen.rubrics.builds import captions, checking, curation, writing
from snellen.rubrics.builds.steps import CallFailed, Context, Dropped, Plan, Results, Step, drop
from snellen.v1 import builds_pb2 as pb

READ = "read"
REVIEWS = {"caption_review": pb.REVIEW_KIND_CAPTIONS, "rubric_review": pb.REVIEW_KIND_RUBRICS}
_FROM_IMAGES = {step.name: step for step in (Step(READ), *captions.STEPS, *writing.STEPS, *checking.STEPS)}
_FROM_BATTLES = {step.name: step for step in (Step(READ), *curation.STEPS)}


def steps_of(spec: pb.BuildSpec) -> dict[str, Step]:
    return _FROM_BATTLES if spec.HasField("curation") else _FROM_IMAGES


def pass_on(context: Context, draft: pb.Draft) -> None:
    names = list(steps_of(context.spec))
    later = names[names.index(draft.step) + 1 :]
    draft.state, draft.step = (pb.DRAFT_STATE_WORKING, later[0]) if later else (pb.DRAFT_STATE_READY, "")


def advance(context: Context, draft: pb.Draft, results: Results | None) -> Plan | None:
    """Reads its step's results, if it has made calls, and goes on until it needs more or has to stop."""
    try:
        while draft.state == pb.DRAFT_STATE_WORKING:
            step = steps_of(context.spec)[draft.step]
            if results is None and (step.gather or step.waits(context, draft)):
                draft.state = pb.DRAFT_STATE_WAITING
            elif results is None and (plan := step.plan(context, draft)):
                return plan
            else:
                step.read(context, draft, results or {})
                results = None
                pass_on(context, draft)
    except Dropped as why:
        drop(draft, str(why))
        if isinstance(why, CallFailed):
            draft.state = pb.DRAFT_STATE_FAILED
    return None
