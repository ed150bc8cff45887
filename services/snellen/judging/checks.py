"""Checks a judge: asks it what people were asked, and counts the agreement."""

import asyncio
from collections.abc import Sequence

from snellen.core import limits
from snellen.formats.ratings.winners import winner_by
from snellen.formats.sheets import judge_checks
from snellen.formats.sheets.judge_checks import Call
from snellen.judging import service
from snellen.platform.principal import Principal
from snellen.v1 import judging_pb2 as pb
from snellen.v1.rubrics_pb2 import RUBRIC_KIND_MUST_RIGHT, Rubric
from snellen.worker.node import Node


async def check_judge(node: Node, who: Principal, request: pb.CheckJudgeRequest) -> pb.CheckJudgeResponse:
    calls = await asyncio.to_thread(judge_checks.plan_calls, request)
    ask = _ask_about_pairs if request.pair_labels else _ask_about_rubrics
    verdicts: list[pb.LabelVerdict] = []
    for start in range(0, len(calls), limits.BATCH_SIZE):
        verdicts += await ask(node, who, request, calls[start : start + limits.BATCH_SIZE])
    check = await asyncio.to_thread(judge_checks.summarise, request, verdicts)
    return pb.CheckJudgeResponse(check=check, verdicts=verdicts)


async def _ask_about_rubrics(
    node: Node, who: Principal, request: pb.CheckJudgeRequest, calls: Sequence[Call]
) -> list[pb.LabelVerdict]:
    question = pb.ScoreAnswersRequest(
        judge=request.judge,
        benchmark=request.benchmark,
        judge_prompts=request.judge_prompts,
        fresh_verdicts=request.fresh_verdicts,
    )
    for call in calls:
        labels = [request.rubric_labels[place] for place in call]
        rubrics = [
            Rubric(kind=RUBRIC_KIND_MUST_RIGHT, text=label.rubric, polarity=label.polarity)
            for label in labels
        ]
        question.answers.add(text=labels[0].answer, instruction=labels[0].instruction, rubrics=rubrics)
    verdicts = []
    for call, score in zip(calls, await service.score_answers(node, who, question), strict=True):
        for number, place in enumerate(call):
            if score.verdicts:
                verdicts.append(pb.LabelVerdict(label=place, met=score.verdicts[number].met))
            else:
                verdicts.append(pb.LabelVerdict(label=place, unscored=score.unscored))
    return verdicts


async def _ask_about_pairs(
    node: Node, who: Principal, request: pb.CheckJudgeRequest, calls: Sequence[Call]
) -> list[pb.LabelVerdict]:
    question = pb.ComparePairsRequest(
        judge=request.judge,
        benchmark=request.benchmark,
        judge_prompts=request.judge_prompts,
        fresh_verdicts=request.fresh_verdicts,
        orders=request.orders,
    )
    for (place,) in calls:
        label = request.pair_labels[place]
        # With one order the baseline is shown first, so A is the baseline.
        question.pairs.add(
            answer=label.answer_b,
            baseline_answer=label.answer_a,
            item_id=label.item_id,
            instruction=label.instruction,
            images=label.images,
        )
    verdicts = []
    for (place,), score in zip(calls, await service.compare_pairs(node, who, question), strict=True):
        if score.HasField("margin"):
            verdicts.append(pb.LabelVerdict(label=place, winner=winner_by(-score.margin)))
        else:
            verdicts.append(pb.LabelVerdict(label=place, unscored=score.unscored))
    return verdicts
