"""The steps from an image to its golden caption: the filter, the jury's captions and their peer review."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from snellen.core import draws, limits
from snellen.core.calls import Result
from snellen.core.names import GOLDEN
from snellen.rubrics.builds import build_prompts
from snellen.rubrics.builds.steps import Calls, Context, Dropped, golden_caption, succeeded
from snellen.v1.builds_pb2 import Draft

# By a caption's index: one juror's `rank` for it, with 1 the best, and its `errors`.
Ballot = Mapping[int, Any]


class Finding(NamedTuple):
    """What the jury makes of the best caption."""

    best: int  # its index
    votes: int  # jurors who ranked it first, alone or with others
    errors: list[str]  # that jurors found in it
    agreed: bool


def needs_jury(draft: Draft) -> bool:
    """Say whether a draft needs a caption. A new image that came with rubrics does not."""
    return not golden_caption(draft) and len(draft.item.rubrics) == len(draft.fixed_rubrics)


def rate(context: Context, draft: Draft) -> Calls:
    if needs_jury(draft) and not context.spec.jury:
        raise Dropped("It has no trusted caption, and there is no jury to write one.")
    item = draft.item
    draft.guided_by = item.domain if item.domain in context.domains else ""
    if item.rubrics or (golden_caption(draft) and draft.guided_by):
        return
    (result,) = yield context.plan(draft).ask("writer", build_prompts.rating(context.spec.domains))
    rating = succeeded(result, "The writer's rating").data
    draft.complexity = rating["complexity"]
    draft.informativeness = rating["informativeness"]
    draft.guided_by = draft.guided_by or rating["domain"]
    item.domain = item.domain or rating["domain"]
    if golden_caption(draft):
        return  # whoever captioned it has chosen it
    domain = context.domains[draft.guided_by]
    for name in ("complexity", "informativeness"):
        least = context.spec.min_rating or getattr(domain, f"min_{name}")
        if rating[name] < least:
            raise Dropped(f"Its {name} is {rating[name]} of 10, and {domain.name} needs {least}.")


def _from_every_juror(context: Context, results: list[Result], what: str) -> list[Result]:
    pairs = zip(context.spec.jury, results, strict=True)
    return [succeeded(result, f"The {what} by {juror.name}") for juror, result in pairs]


def _set_candidates(draft: Draft, captions: list[str]) -> None:
    """Set the captions that the jury sees next. Identical ones count as one, or they would split votes."""
    draft.candidates[:] = {" ".join(text.split()): text for text in captions}.values()


def write(context: Context, draft: Draft) -> Calls:
    if not needs_jury(draft):
        return
    plan = context.plan(draft)
    plan.input["instruction"] = build_prompts.caption(plan.input["instruction"])
    for number, _ in enumerate(context.spec.jury, 1):
        plan.answer(f"juror-{number}")
    written = _from_every_juror(context, (yield plan), "caption")
    texts = [result.text for result in written if not result.outcome.forfeits]
    usable = [text for text in texts if len(text) <= limits.CAPTION_CHARS]
    if len(usable) < 2:
        raise Dropped(
            f"Only {len(usable)} of {len(written)} jurors wrote a caption. The others refused, said nothing "
            f"or passed {limits.CAPTION_CHARS:,} characters."
        )
    _set_candidates(draft, usable)


def shuffled(count: int, seed: str, juror: int) -> list[int]:
    """Return the order in which a juror sees the captions.

    Each juror gets the next rotation of one shuffle, so jurors who favour a place cannot agree by it.
    """
    order = sorted(range(count), key=lambda index: draws.luck(seed, str(index)))
    start = juror % count
    return order[start:] + order[:start]


def decide(ballots: Sequence[Ballot], quorum: int) -> Finding:
    """Find the best caption. Jurors agree if `quorum` rank it first and fewer than half find an error."""
    captions = range(len(ballots[0]))
    firsts = [(ballot, min(view["rank"] for view in ballot.values())) for ballot in ballots]
    votes = [sum(ballot[index]["rank"] == first for ballot, first in firsts) for index in captions]
    objectors = [sum(1 for each in ballots if each[index]["errors"]) for index in captions]
    best = min(captions, key=lambda index: (-votes[index], objectors[index]))
    errors = list(dict.fromkeys(error for each in ballots for error in each[best]["errors"]))
    agreed = votes[best] >= quorum and 2 * objectors[best] < len(ballots)
    return Finding(best=best, votes=votes[best], errors=errors, agreed=agreed)


def review(context: Context, draft: Draft) -> Calls:
    if not needs_jury(draft):
        return
    seed = f"{draft.item.images}/{draft.step}"
    orders = [shuffled(len(draft.candidates), seed, juror) for juror in range(len(context.spec.jury))]
    plan = context.plan(draft)
    for number, order in enumerate(orders, 1):
        shown = [draft.candidates[index] for index in order]
        plan.ask(f"juror-{number}", build_prompts.peer_review(plan.task, shown))
    reviews = [result.data for result in _from_every_juror(context, (yield plan), "review")]
    ballots = [dict(zip(order, reviews[n]["captions"], strict=True)) for n, order in enumerate(orders)]
    finding = decide(ballots, context.spec.quorum)
    # The best of several captions can still be wrong, so one doubt is enough for a second round.
    if draft.step == "peer_review" and (finding.errors or not finding.agreed):
        _set_candidates(draft, [each["improved"] for each in reviews])
        return
    if not finding.agreed:
        why = f"The jury is split: at most {finding.votes} of {len(ballots)} rank the same caption first."
        if finding.votes >= context.spec.quorum:
            why = f"Half the jury or more find an error in the best caption: {finding.errors[0]}"
        if not context.spec.keep_all:
            raise Dropped(why)
        draft.split_jury = True
        draft.notes.append(why)
    draft.notes.extend(f"A juror doubts the caption: {error}" for error in finding.errors[:5])
    draft.item.reference_answers[GOLDEN] = draft.candidates[finding.best]
