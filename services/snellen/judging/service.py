"""Judges a batch of answers or pairs that belong to no job."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from snellen.core import limits
from snellen.core.calls import ItemInput, NewItem, Result
from snellen.core.checks import check_count, check_range, check_text
from snellen.core.errors import InvalidArgument, NotFound
from snellen.ledger import calls, runs
from snellen.methods import items, pairs
from snellen.methods.answering import ANSWER
from snellen.methods.base import GRADER
from snellen.methods.judge_options import judge_options
from snellen.methods.known_answers import complete_known_answer
from snellen.methods.plans import calls_for, input_for
from snellen.methods.registry import STAGES, settle
from snellen.methods.results import results_of, score_of, unscored_in
from snellen.platform.principal import Principal
from snellen.v1 import judging_pb2 as pb
from snellen.v1.jobs_pb2 import JobSpec
from snellen.v1.results_pb2 import Answer, ItemResult, Unscored
from snellen.v1.rubrics_pb2 import VISIBILITY_HIDDEN, Benchmark, Item, ListItemsRequest
from snellen.worker import models, pictures
from snellen.worker.batch import run_batch
from snellen.worker.node import Node

Request = pb.ScoreAnswersRequest | pb.ComparePairsRequest
_TIMED_OUT = Unscored(cause="timeout", detail="No verdict came within the request's timeout.")


async def score_answers(
    node: Node, who: Principal, request: pb.ScoreAnswersRequest
) -> pb.ScoreAnswersResponse:
    check_count("`answers`", request.answers, limits.BATCH_SIZE)
    benchmark, stored = await _stored(node, who, request, [each.item_id for each in request.answers])
    spec = JobSpec(scorer=request.scorer, coordinates=request.coordinates)
    await asyncio.to_thread(settle, spec)
    if request.judge.ByteSize() or benchmark.default_judge:
        spec.judge.CopyFrom(models.judge_or_default(request.judge, benchmark.default_judge))
    new_items = []
    for position, each in enumerate(request.answers):
        try:
            item = input_for(_item_to_score(each, stored, spec), benchmark.revision.id, spec)
            known = {(ANSWER.name, 0, 0): _given(each.text)}
        except InvalidArgument as error:
            raise InvalidArgument(f"`answers[{position}]`: {error}") from None
        new_items.append(NewItem(position, item, calls_for(item, spec, known)))
    results = await _run(node, who, request, benchmark, new_items)
    return pb.ScoreAnswersResponse(scores=map(_answer_score, results))


async def compare_pairs(
    node: Node, who: Principal, request: pb.ComparePairsRequest
) -> pb.ComparePairsResponse:
    check_count("`pairs`", request.pairs, limits.BATCH_SIZE)
    check_range("`orders`", request.orders, 0, 2)
    benchmark, stored = await _stored(node, who, request, [each.item_id for each in request.pairs])
    new_items = []
    for position, each in enumerate(request.pairs):
        try:
            item = await _item_to_compare(each, stored, benchmark)
            planned = pairs.calls_for_pair(
                item, _given(each.answer), _given(each.baseline_answer), request.orders
            )
        except InvalidArgument as error:
            raise InvalidArgument(f"`pairs[{position}]`: {error}") from None
        new_items.append(NewItem(position, item, planned))
    results = await _run(node, who, request, benchmark, new_items)
    return pb.ComparePairsResponse(scores=map(_pair_score, results))


def _given(text: str) -> Result:
    answer = Answer(text=text)
    items.check_answer("The answer", answer)
    return items.given_result(answer)


async def _stored(
    node: Node, who: Principal, request: Request, item_ids: Sequence[str]
) -> tuple[Benchmark, dict[str, Item]]:
    """Return the request's benchmark, and those of its items that the request names."""
    wanted = set(item_ids) - {""}
    if not request.benchmark:
        if wanted:
            raise InvalidArgument("An item_id needs a `benchmark`.")
        return Benchmark(), {}
    benchmark = await node.peers.benchmark(who.tenant, request.benchmark)
    who.refuse_hidden(benchmark.visibility == VISIBILITY_HIDDEN, "have answers scored outside a job")
    found: dict[str, Item] = {}
    if wanted:
        listing = ListItemsRequest(
            benchmark=f"{benchmark.name}@{benchmark.revision.id}", item_ids=wanted, page_size=limits.PAGE_SIZE
        )
        async for page in node.peers.pages(node.peers.rubrics.ListItems, listing, who.tenant):
            found |= {item.id: item for item in page.items}
    if unknown := wanted - found.keys():
        raise NotFound(f"{benchmark.name} has no item {min(unknown)[:100]!r}.", "ITEM_NOT_FOUND")
    return benchmark, found


def _item_to_score(answer: pb.AnswerToScore, stored: dict[str, Item], spec: JobSpec) -> Item:
    if bool(answer.item_id) == bool(answer.rubrics or answer.HasField("known_answer")):
        raise InvalidArgument("Give either an item_id or rubrics or a known answer.")
    if answer.item_id:
        item = stored[answer.item_id]
        if not (item.rubrics or item.HasField("known_answer") or spec.scorer):
            raise InvalidArgument(f"The item {answer.item_id!r} has no rubrics and no known answer.")
        return item
    check_text("The instruction", answer.instruction, limits.PROMPT_CHARS)
    item = Item(instruction=answer.instruction, rubrics=answer.rubrics, options=answer.options)
    if answer.HasField("known_answer"):
        item.known_answer.CopyFrom(answer.known_answer)
    items.complete_rubrics(item.rubrics)
    complete_known_answer(item)
    return item


async def _item_to_compare(
    pair: pb.PairToCompare, stored: dict[str, Item], benchmark: Benchmark
) -> ItemInput:
    if bool(pair.item_id) == bool(pair.images):
        raise InvalidArgument("Give either an item_id or images.")
    if pair.item_id:
        return input_for(stored[pair.item_id], benchmark.revision.id, JobSpec())
    check_count("images", pair.images, limits.IMAGES_PER_ITEM)
    return items.inline_input(
        pair.instruction, pictures=pictures.as_input(await pictures.inline(pair.images))
    )


async def _run(
    node: Node, who: Principal, request: Request, benchmark: Benchmark, new_items: list[NewItem]
) -> list[ItemResult | None]:
    """Make the items' calls, and return the result of each one's answer, or None where the time ran out."""
    check_range("`timeout_seconds`", request.timeout_seconds, 0, 86_400)
    models.check_may_judge(who, request.judge)
    roles = {call.role for item in new_items for call in item.calls}
    participants = [models.given_participant("model"), models.given_participant("baseline")]
    async with node.database.connect() as connection:
        if GRADER in roles:
            participants.append(await models.grader(connection, who.tenant))
        if "judge" in roles:
            model = models.judge_or_default(request.judge, benchmark.default_judge)
            judge = await models.participant_for(node, connection, who.tenant, "judge", model)
            stages = {STAGES[call.stage] for item in new_items for call in item.calls if call.role == "judge"}
            models.set_options(
                judge, judge_options(stages, request.judge_prompts, fresh=request.fresh_verdicts)
            )
            judge.probed = False  # a training loop would pay for it at every step
            participants.append(judge)
    run_id = runs.new_id("batch")
    with suppress(TimeoutError):
        async with asyncio.timeout(request.timeout_seconds or None):
            await run_batch(node, who, participants, new_items, run_id)
    finished = {
        item.position: results_of(item)[0]
        async for item in calls.read_all(node.database, run_id)
        if None not in item.results.values()
    }
    return [finished.get(item.position) for item in new_items]


def _answer_score(result: ItemResult | None) -> pb.AnswerScore:
    if result is None:
        return pb.AnswerScore(unscored=_TIMED_OUT)
    if unscored := unscored_in(result):
        return pb.AnswerScore(unscored=unscored[0])
    score = pb.AnswerScore(score=score_of(result), scores=result.scores, verdicts=result.verdicts)
    if result.verdicts:
        score.gated_score = result.gated_score
        score.ungated_score = sum(verdict.met for verdict in result.verdicts) / len(result.verdicts)
    if result.HasField("grade"):
        score.grade.CopyFrom(result.grade)
    return score


def _pair_score(result: ItemResult | None) -> pb.PairScore:
    if result is None:
        return pb.PairScore(unscored=_TIMED_OUT)
    if result.HasField("pairwise_unscored"):
        return pb.PairScore(games=result.games, unscored=result.pairwise_unscored)
    return pb.PairScore(games=result.games, margin=pairs.mean_margin(result))
