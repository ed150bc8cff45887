"""The steps that write rubrics: Must-Right from the golden caption, and Easy-Wrong from the pool's errors."""

import re
from typing import Any

from snellen.core import limits
from snellen.rubrics.builds import build_prompts
from snellen.rubrics.builds.steps import CallFailed, Calls, Context, golden_caption, succeeded
from snellen.v1 import rubrics_pb2 as pb
from snellen.v1.builds_pb2 import Draft


def new_rubrics(draft: Draft) -> list[pb.Rubric]:
    """Return a draft's rubrics, without those that the benchmark had before a refresh."""
    return [each for each in draft.item.rubrics if each.id not in draft.fixed_rubrics]


def drop_rubric(draft: Draft, rubric: pb.Rubric, reason: str) -> None:
    draft.dropped_rubrics.add(rubric=rubric, reason=reason)
    draft.failures.pop(rubric.id, None)
    draft.item.rubrics.remove(rubric)


def next_id(draft: Draft, kind: pb.RubricKind.ValueType) -> str:
    """Return an id for a new rubric. It is never that of a dropped one, which the build still lists."""
    letter = "M" if kind == pb.RUBRIC_KIND_MUST_RIGHT else "E"
    rubrics = [*draft.item.rubrics, *(dropped.rubric for dropped in draft.dropped_rubrics)]
    numbers = [int(each.id[1:]) for each in rubrics if re.fullmatch(rf"{letter}\d{{1,9}}", each.id)]
    return f"{letter}{max(numbers, default=0) + 1}"


def _add_rubric(context: Context, draft: Draft, kind: pb.RubricKind.ValueType, form: Any) -> pb.Rubric:
    origin = pb.RubricOrigin(author=context.spec.writer.name, model_labelled=True)
    rubric = draft.item.rubrics.add(id=next_id(draft, kind), kind=kind, text=form["text"], origin=origin)
    rubric.polarity = pb.Polarity.Value(f"POLARITY_{form['polarity'].upper()}")
    return rubric


def write_must_right(context: Context, draft: Draft) -> Calls:
    if draft.item.rubrics:
        return
    plan = context.plan(draft)
    ask = build_prompts.must_right(plan.task, golden_caption(draft), context.domains[draft.guided_by])
    (result,) = yield plan.ask("writer", ask)
    for fields in succeeded(result, "Writing its Must-Right rubrics").data["rubrics"]:
        _add_rubric(context, draft, pb.RUBRIC_KIND_MUST_RIGHT, fields)


def _can_mine(context: Context, draft: Draft) -> bool:
    """Say whether the pool's answers can be searched for errors, which takes a caption and a writer."""
    return bool(golden_caption(draft) and context.spec.writer.name)


def ask_pool(context: Context, draft: Draft) -> Calls:
    has_easy_wrong = any(each.kind == pb.RUBRIC_KIND_EASY_WRONG for each in new_rubrics(draft))
    if not context.spec.pool or not (has_easy_wrong or _can_mine(context, draft)):
        return
    plan = context.plan(draft)
    for number, _ in enumerate(context.spec.pool, 1):
        plan.answer(f"pool-{number}")
    answers = yield plan
    if not draft.pool and all(each.failed for each in answers):
        raise CallFailed(f"The whole pool failed, the first with {answers[0].cause}: {answers[0].detail}")
    for model, result in zip(context.spec.pool, answers, strict=True):
        if result.failed or result.outcome.forfeits:
            draft.notes.append(f"{model.name} gave the pool no answer ({result.cause or result.outcome}).")
        else:
            add_to_pool(draft, model.name, result.text)


def add_to_pool(draft: Draft, model: str, text: str) -> None:
    """Add an answer, unless the pool is full or has the same text, which would be paid for twice."""
    fits = len(draft.pool) < limits.POOL_ANSWERS and len(text) <= limits.CAPTION_CHARS
    if fits and all(text != each.text for each in draft.pool):
        draft.pool.add(model=model, text=text)


def mine_easy_wrong(context: Context, draft: Draft) -> Calls:
    if not draft.pool or not _can_mine(context, draft):
        return
    plan = context.plan(draft)
    for answer in draft.pool:
        plan.ask("writer", build_prompts.errors(plan.task, golden_caption(draft), answer.text))
    found = yield plan
    if all(each.failed for each in found):
        succeeded(found[0], "Mining its Easy-Wrong rubrics")
    for answer, result in zip(draft.pool, found, strict=True):
        if result.failed:
            draft.notes.append(f"The answer of {answer.model} could not be mined ({result.cause}).")
        for error in result.data.get("errors", ()):
            rubric = _add_rubric(context, draft, pb.RUBRIC_KIND_EASY_WRONG, error["rubric"])
            rubric.origin.answer = answer.text
            rubric.origin.answer_model = answer.model
            if error["kind"] != "perception":
                drop_rubric(draft, rubric, f"It is about {error['kind']}, not perception.")
            elif len(draft.item.rubrics) > limits.RUBRICS_PER_ITEM:
                drop_rubric(draft, rubric, f"The item is at its limit of {limits.RUBRICS_PER_ITEM} rubrics.")
