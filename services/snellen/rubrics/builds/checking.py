"""The steps that check rubrics before a person sees them, and again once a person has changed them.

The first check drops what it finds wrong. The second drops nothing: it asks the person again.
"""

from collections import defaultdict
from collections.abc import Generator, Iterable

from snellen.core.calls import Result
from snellen.methods.rubric_prompt import labelled
from snellen.rubrics.builds import build_prompts, steps
from snellen.rubrics.builds.steps import Calls, Context, Plan, golden_caption, succeeded
from snellen.rubrics.builds.writing import drop_rubric, new_rubrics
from snellen.v1.builds_pb2 import DRAFT_STATE_WAITING, Draft
from snellen.v1.rubrics_pb2 import RUBRIC_KIND_EASY_WRONG, RUBRIC_KIND_MUST_RIGHT, Rubric


def _try(
    context: Context, draft: Draft, rubrics: list[Rubric]
) -> Generator[Plan, list[Result], list[tuple[Rubric, str]]]:
    """Judge the golden caption by the rubrics, and the pool's answers too if any is Easy-Wrong.

    Record which answers fail each Easy-Wrong rubric, and return the unsound rubrics with the reasons.
    """
    plan = context.plan(draft, rubrics)
    has_golden = bool(rubrics and golden_caption(draft))
    if has_golden:
        plan.judge(0, golden_caption(draft))
    if any(rubric.kind == RUBRIC_KIND_EASY_WRONG for rubric in rubrics):
        for sample, answer in enumerate(draft.pool, 1):
            plan.judge(sample, answer.text)
    results = yield plan
    met_by = [[met for met, _ in succeeded(each, "The judge's check").data["verdicts"]] for each in results]
    met_by_golden = met_by.pop(0) if has_golden else None
    unsound = []
    for index, rubric in enumerate(rubrics):
        draft.failures.pop(rubric.id, None)
        failing = [answer for answer, met in zip(draft.pool, met_by, strict=False) if not met[index]]
        if met_by_golden and not met_by_golden[index]:
            unsound.append((rubric, "The golden caption does not meet it."))
        elif rubric.kind == RUBRIC_KIND_MUST_RIGHT:
            continue
        elif not draft.pool:
            draft.notes.append(f"There is no pool answer to try {rubric.id} on.")
        elif not failing:
            unsound.append((rubric, "No answer of the pool fails it."))
        else:
            draft.failures[rubric.id] = len(failing)
            if all(answer.text != rubric.origin.answer for answer in failing):
                rubric.origin.answer = failing[0].text
                rubric.origin.answer_model = failing[0].model
    return unsound


def _same_wording(draft: Draft) -> list[list[Rubric]]:
    """Return each group of two or more rubrics that differ at most in case and spacing."""
    groups = defaultdict(list)
    for rubric in draft.item.rubrics:
        groups[" ".join(rubric.text.casefold().split()).rstrip(".")].append(rubric)
    return [group for group in groups.values() if len(group) > 1]


def _merge(draft: Draft, groups: Iterable[list[Rubric]]) -> None:
    """Keep one rubric of each group of duplicates, and every rubric that the benchmark had already."""

    def precedence(rubric: Rubric) -> tuple[bool, int, bool, int]:
        """Put old before new, Must-Right before Easy-Wrong, a person's first, and then the most failed."""
        is_new = rubric.id not in draft.fixed_rubrics
        return is_new, rubric.kind, rubric.origin.model_labelled, -draft.failures.get(rubric.id, 0)

    for group in filter(None, groups):
        kept, *others = sorted(group, key=precedence)
        for rubric in others:
            if rubric.id not in draft.fixed_rubrics:
                drop_rubric(draft, rubric, f"It is merged into {kept.id}.")


def _what_is_missing(draft: Draft) -> str:
    """Say so if a draft has lost all its rubrics, or all its Must-Right ones."""
    kinds = {rubric.kind for rubric in draft.item.rubrics}
    every_rubric = [*draft.item.rubrics, *(each.rubric for each in draft.dropped_rubrics)]
    # One that a person has made Easy-Wrong keeps its id.
    had_must_right = any(each.kind == RUBRIC_KIND_MUST_RIGHT or each.id[:1] == "M" for each in every_rubric)
    if had_must_right and RUBRIC_KIND_MUST_RIGHT not in kinds:
        return "It has no Must-Right rubric left."
    return "" if kinds else "It has no rubric left."


def check(context: Context, draft: Draft) -> Calls:
    _merge(draft, _same_wording(draft))
    for rubric, why in (yield from _try(context, draft, new_rubrics(draft))):
        drop_rubric(draft, rubric, why)
    if missing := _what_is_missing(draft):
        if not draft.accepted_by:
            raise steps.Dropped(missing)
        draft.doubts.append(missing)  # a person has accepted its caption, and so decides


def _by_the_writer(draft: Draft) -> list[Rubric]:
    return [rubric for rubric in new_rubrics(draft) if rubric.origin.model_labelled]


def merge(context: Context, draft: Draft) -> Calls:
    if len(draft.item.rubrics) > 1 and _by_the_writer(draft):
        plan = context.plan(draft, draft.item.rubrics)
        shown = labelled(plan.input["rubrics"])
        (result,) = yield plan.ask("writer", build_prompts.duplicates(shown))
        by_label = {each.label: rubric for each, rubric in zip(shown, draft.item.rubrics, strict=True)}
        groups = succeeded(result, "Merging its duplicates").data["groups"]
        _merge(draft, [[by_label[label] for label in group] for group in groups])
    mined = [rubric for rubric in _by_the_writer(draft) if rubric.kind == RUBRIC_KIND_EASY_WRONG]
    mined.sort(key=lambda rubric: draft.failures.get(rubric.id, 0), reverse=True)
    most = context.spec.max_easy_wrong
    for rubric in mined[most:]:
        drop_rubric(draft, rubric, f"The limit is {most}, and the others are failed at least as often.")
    if not new_rubrics(draft) and not draft.doubts:
        raise steps.Dropped("It gained no rubric." if draft.pool else "The pool has no answer to it.")


def check_edits(context: Context, draft: Draft) -> Calls:
    edited_ids = {rubric.id for rubric in draft.review.rubrics}  # where the review has left them
    edited = [rubric for rubric in new_rubrics(draft) if rubric.id in edited_ids]
    try:
        unsound = yield from _try(context, draft, edited)
        doubts = [f"{rubric.id}, “{rubric.text}”: {why}" for rubric, why in unsound]
    except steps.CallFailed as why:
        doubts = [f"The edits are unchecked. {why}"]
    for group in _same_wording(draft):
        if any(rubric in edited for rubric in group):
            ids = " and ".join(rubric.id for rubric in group)
            doubts.append(f"{ids} say the same, and would count twice.")
    if missing := _what_is_missing(draft):
        doubts.append(missing)
    # A doubt that the person has seen, and has accepted the image all the same, is settled.
    unseen = set(doubts) - set(draft.doubts)
    draft.doubts[:] = doubts if unseen else []
    if unseen:
        draft.state = DRAFT_STATE_WAITING
        draft.step = steps.RUBRIC_REVIEW
        draft.review_version += 1
        draft.ClearField("review")
