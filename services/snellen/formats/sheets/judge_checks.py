"""The steps of checking a judge that need no judge: choosing labels, and counting the agreement."""

import random
from collections.abc import Iterable, Sequence

from snellen.core import limits
from snellen.core.checks import check_count, check_range
from snellen.core.errors import InvalidArgument
from snellen.core.grouping import grouped
from snellen.core.stats.agreement import VOTES
from snellen.formats.estimates import verdict_agreement, vote_check
from snellen.v1 import judging_pb2 as pb

_RUBRICS_PER_CALL = 16  # about as many as in a job's call
Call = list[int]  # the places, in the request, of the labels that the judge is asked about at once


def add_labels(request: pb.CheckJudgeRequest, labels: Iterable[pb.RubricLabel | pb.PairLabel]) -> None:
    for label in labels:
        if isinstance(label, pb.PairLabel):
            request.pair_labels.append(label)
        else:
            request.rubric_labels.append(label)


def plan_calls(request: pb.CheckJudgeRequest) -> list[Call]:
    """Choose the labels that the request asks for, and group them into the judge's calls."""
    _check(request)
    rng = random.Random(request.seed)
    if request.pair_labels:
        voted = [place for place, label in enumerate(request.pair_labels) if label.winner]
        calls = [[place] for place in _draw(voted, request.sample or None, rng)]
    else:
        labels = request.rubric_labels
        chosen = _choose_rubric_labels(request, rng)
        by_answer = grouped(chosen, lambda place: (labels[place].instruction, labels[place].answer))
        calls = [
            places[start : start + _RUBRICS_PER_CALL]
            for places in by_answer.values()
            for start in range(0, len(places), _RUBRICS_PER_CALL)
        ]
    if not calls:
        raise InvalidArgument("No label is left to check: they are blank, split, or all of one kind.")
    return calls


def summarise(request: pb.CheckJudgeRequest, verdicts: Sequence[pb.LabelVerdict]) -> pb.JudgeCheck:
    """Count how far the judge's verdicts agree with the request's labels."""
    scored = [verdict for verdict in verdicts if not verdict.HasField("unscored")]
    unscored = [verdict.unscored for verdict in verdicts if verdict.HasField("unscored")]
    if pairs := request.pair_labels:
        clusters = [label.item_id or f"label {place}" for place, label in enumerate(pairs)]
        check = vote_check([(clusters[each.label], pairs[each.label].winner, each.winner) for each in scored])
        check.blank = sum(1 for label in pairs if not label.winner)
    else:
        check = _summarise_rubrics(request.rubric_labels, scored)
    check.unscored = len(unscored)
    if unscored:
        check.unscored_example.CopyFrom(unscored[0])
    return check


def _check(request: pb.CheckJudgeRequest) -> None:
    if bool(request.rubric_labels) == bool(request.pair_labels):
        raise InvalidArgument("Give labels of one kind: either `rubric_labels` or `pair_labels`.")
    check_count("`rubric_labels`", request.rubric_labels, limits.LABELS)
    check_count("`pair_labels`", request.pair_labels, limits.LABELS)
    check_range("`sample`", request.sample, 0, limits.LABELS)
    if request.pair_labels and (request.balanced or request.unanimous):
        raise InvalidArgument("`balanced` and `unanimous` are for rubric labels, not pairwise votes.")
    for place, label in enumerate(request.pair_labels):
        if label.winner and label.winner not in VOTES:
            raise InvalidArgument(f"`pair_labels[{place}].winner` must be one of: {', '.join(VOTES)}.")


def _majority(label: pb.RubricLabel) -> bool | None:
    """Return whether most people found the rubric met, or None if they are split evenly or none voted."""
    lead = 2 * sum(label.votes) - len(label.votes)
    return lead > 0 if lead else None


def _choose_rubric_labels(request: pb.CheckJudgeRequest, rng: random.Random) -> list[int]:
    labels = request.rubric_labels
    usable = [place for place, label in enumerate(labels) if _majority(label) is not None]
    if request.unanimous:
        usable = [place for place in usable if len(set(labels[place].votes)) == 1]
    if not request.balanced:
        return _draw(usable, request.sample or None, rng)
    met = [place for place in usable if _majority(labels[place])]
    not_met = [place for place in usable if not _majority(labels[place])]
    half = request.sample // 2 if request.sample else min(len(met), len(not_met))
    return _draw(met, half, rng) + _draw(not_met, half, rng)


def _draw(places: list[int], size: int | None, rng: random.Random) -> list[int]:
    if size is None:
        return places
    if size > len(places):
        raise InvalidArgument(f"`sample` needs {size:,} labels of a kind of which there are {len(places):,}.")
    return rng.sample(places, size)


def _summarise_rubrics(labels: Sequence[pb.RubricLabel], scored: Sequence[pb.LabelVerdict]) -> pb.JudgeCheck:
    pairs = [(labels[verdict.label], verdict.met) for verdict in scored]
    compared = [(label.id or label.answer, bool(_majority(label)), met) for label, met in pairs]
    return pb.JudgeCheck(
        labels=len(compared),
        blank=sum(1 for label in labels if not label.votes),
        split=sum(1 for label in labels if label.votes and _majority(label) is None),
        rubric=verdict_agreement(compared),
    )
