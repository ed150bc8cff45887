"""JudgingService, and the worker that gets verdicts. To check a judge, it asks what people were asked."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any

from snellen.core import limits
from snellen.formats.ratings.winners import winner_by
from snellen.formats.sheets import judge_checks
from snellen.judging import service
from snellen.platform.principal import Principal
from snellen.v1 import judging_pb2 as pb
from snellen.v1.rubrics_pb2 import RUBRIC_KIND_MUST_RIGHT, Rubric
from snellen.worker.node import Node
from snellen.worker.queue_worker import QueueWorker
from snellen.worker.service import Handler, Service


async def _check_judge(node: Node, who: Principal, request: pb.CheckJudgeRequest) -> pb.CheckJudgeResponse:
    planned = await asyncio.to_thread(judge_checks.plan_calls, request)
    settings: dict[str, Any] = {
        "judge": request.judge,
        "benchmark": request.benchmark,
        "judge_prompts": request.judge_prompts,
        "fresh_verdicts": request.fresh_verdicts,
    }
    verdicts: list[pb.LabelVerdict] = []
    for start in range(0, len(planned), limits.BATCH_SIZE):
        calls = planned[start : start + limits.BATCH_SIZE]
        if request.pair_labels:
            pairs = [_pair_of(request.pair_labels[place]) for (place,) in calls]
            comparing = pb.ComparePairsRequest(pairs=pairs, orders=request.orders, **settings)
            verdicts += map(_winner, calls, (await service.compare_pairs(node, who, comparing)).scores)
        else:
            answers = [_answer_of([request.rubric_labels[place] for place in call]) for call in calls]
            scored = await service.score_answers(
                node, who, pb.ScoreAnswersRequest(answers=answers, **settings)
            )
            for call, score in zip(calls, scored.scores, strict=True):
                verdicts += _verdicts(call, score)
    check = await asyncio.to_thread(judge_checks.summarise, request, verdicts)
    return pb.CheckJudgeResponse(check=check, verdicts=verdicts)


def _answer_of(labels: Sequence[pb.RubricLabel]) -> pb.AnswerToScore:
    rubrics = [
        Rubric(kind=RUBRIC_KIND_MUST_RIGHT, text=each.rubric, polarity=each.polarity) for each in labels
    ]
    return pb.AnswerToScore(text=labels[0].answer, instruction=labels[0].instruction, rubrics=rubrics)


def _verdicts(call: judge_checks.Call, score: pb.AnswerScore) -> Iterator[pb.LabelVerdict]:
    for number, place in enumerate(call):
        if score.verdicts:
            yield pb.LabelVerdict(label=place, met=score.verdicts[number].met)
        else:
            yield pb.LabelVerdict(label=place, unscored=score.unscored)


def _pair_of(label: pb.PairLabel) -> pb.PairToCompare:
    """With one order the baseline is shown first, so A is the baseline."""
    return pb.PairToCompare(
        answer=label.answer_b,
        baseline_answer=label.answer_a,
        item_id=label.item_id,
        instruction=label.instruction,
        images=label.images,
    )


def _winner(call: judge_checks.Call, score: pb.PairScore) -> pb.LabelVerdict:
    if score.HasField("margin"):
        return pb.LabelVerdict(label=call[0], winner=winner_by(-score.margin))
    return pb.LabelVerdict(label=call[0], unscored=score.unscored)


def create(node: Node) -> Service:
    handlers: dict[str, Handler] = {
        "ScoreAnswers": service.score_answers,
        "ComparePairs": service.compare_pairs,
        "CheckJudge": _check_judge,
    }
    return Service(handlers, workers=[QueueWorker(node, "judging", node.settings.worker_slots)])
