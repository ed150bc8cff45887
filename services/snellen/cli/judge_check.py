"""Asks a judge what people were asked, and counts the agreement."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from snellen.cli.output import console, say
from snellen.client import AnswerToScore, Client, JudgePrompts, Model, PairToCompare, Rubric, RubricKind
from snellen.core.errors import InvalidArgument
from snellen.formats.estimates import verdict_agreement, vote_check
from snellen.formats.labels import PairLabels, RubricLabel, RubricLabels
from snellen.v1.judging_pb2 import JudgeCheck

T = TypeVar("T")
_RUBRICS_PER_CALL = 16  # about as many as in a job's call
_CALLS_PER_BATCH = 100


@dataclass(frozen=True, slots=True)
class Asking:
    client: Client
    judge: Model
    benchmark: str
    prompts: JudgePrompts | None
    fresh: bool

    def settings(self) -> dict[str, Any]:
        return {
            "judge": self.judge,
            "benchmark": self.benchmark,
            "judge_prompts": self.prompts,
            "fresh_verdicts": self.fresh,
        }


def _draw(labels: Sequence[T], size: int | None, rng: random.Random) -> list[T]:
    if size is not None and size > len(labels):
        raise InvalidArgument(
            f"The sample needs {size:,} labels of a kind of which the file has {len(labels):,}."
        )
    return list(labels) if size is None else rng.sample(labels, size)


def _in_batches(calls: Sequence[T]) -> Iterator[Sequence[T]]:
    with console(stderr=True).status("Judging") as status:
        for start in range(0, len(calls), _CALLS_PER_BATCH):
            status.update(f"Judging: {start:,} of {len(calls):,} calls")
            yield calls[start : start + _CALLS_PER_BATCH]


def _warn(unscored: Sequence[Any]) -> None:
    if unscored:
        say(f"Some labels got no verdict. One cause was {unscored[0].cause}: {unscored[0].detail}", "yellow")


def on_rubrics(
    asking: Asking,
    read: RubricLabels,
    rng: random.Random,
    size: int | None,
    *,
    balanced: bool,
    unanimous: bool,
) -> JudgeCheck:
    usable = [label for label in read.labels if label.met is not None]
    made = JudgeCheck(blank=read.blank, split=len(read.labels) - len(usable))
    usable = [label for label in usable if label.unanimous or not unanimous]
    if balanced:
        classes = [[label for label in usable if label.met is met] for met in (True, False)]
        usable = [
            label
            for each in classes
            for label in _draw(each, size // 2 if size else min(map(len, classes)), rng)
        ]
    else:
        usable = _draw(usable, size, rng)
    if not usable:
        raise InvalidArgument("No label is left to check: they are split, or all of one kind.")

    by_answer: dict[tuple[str, str], list[RubricLabel]] = defaultdict(list)
    for label in usable:
        by_answer[label.instruction, label.answer].append(label)
    calls = [
        each[i : i + _RUBRICS_PER_CALL]
        for each in by_answer.values()
        for i in range(0, len(each), _RUBRICS_PER_CALL)
    ]
    pairs, unscored = [], []
    for batch in _in_batches(calls):
        for labels, score in zip(
            batch, asking.client.score_answers(map(_question, batch), **asking.settings()), strict=True
        ):
            unscored += [score.unscored] * (not score.verdicts)
            for label, verdict in zip(labels, score.verdicts, strict=bool(score.verdicts)):
                pairs.append((label.id or label.answer, bool(label.met), verdict.met))
    _warn(unscored)
    made.labels, made.unscored = len(pairs), len(usable) - len(pairs)
    if found := verdict_agreement(pairs):
        made.rubric.CopyFrom(found)
    return made


def _question(labels: Sequence[RubricLabel]) -> AnswerToScore:
    rubrics = [
        Rubric(kind=RubricKind.RUBRIC_KIND_MUST_RIGHT, text=each.rubric, polarity=each.polarity)
        for each in labels
    ]
    return AnswerToScore(text=labels[0].answer, instruction=labels[0].instruction, rubrics=rubrics)


def on_pairs(
    asking: Asking, read: PairLabels, rng: random.Random, size: int | None, orders: int
) -> JudgeCheck:
    votes, unscored = [], []
    for batch in _in_batches(_draw(read.labels, size, rng)):
        # With one order the baseline is shown first, so A is the baseline.
        questions = [
            PairToCompare(
                answer=each.answer_b,
                baseline_answer=each.answer_a,
                item_id=each.item_id,
                instruction=each.instruction,
                images=each.images,
            )
            for each in batch
        ]
        for label, score in zip(
            batch, asking.client.compare_pairs(questions, orders=orders, **asking.settings()), strict=True
        ):
            if score.HasField("margin"):
                vote = "model_b" if score.margin > 0 else "model_a" if score.margin < 0 else "tie"
                votes.append((label.item_id or label.place, label.winner, vote))
            else:
                unscored.append(score.unscored)
    _warn(unscored)
    made = vote_check(votes)
    made.blank, made.unscored = read.blank, len(unscored)
    return made
