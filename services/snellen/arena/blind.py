"""The blind sample: battles on which experts and judges vote again, to measure the voters and the judges."""

from snellen.arena import views
from snellen.arena.store import SQL, voter_of
from snellen.core import draws, limits
from snellen.core.calls import ARENA, NewItem
from snellen.core.checks import check_range
from snellen.core.errors import FailedPrecondition, PermissionDenied
from snellen.core.grouping import grouped
from snellen.formats.estimates import vote_check
from snellen.formats.ratings.arena_votes import check_winner
from snellen.formats.ratings.winners import winner_by
from snellen.ledger import calls, runs
from snellen.methods import items, pairs
from snellen.methods.judge_options import judge_options
from snellen.methods.results import results_of
from snellen.platform.database import Connection, Database, Row
from snellen.platform.principal import Principal
from snellen.v1 import arena_pb2 as pb
from snellen.v1.jobs_pb2 import JudgePrompts
from snellen.v1.results_pb2 import Answer
from snellen.v1.rubrics_pb2 import Item
from snellen.worker import models
from snellen.worker.batch import run_batch
from snellen.worker.node import Node

_OTHER_SIDE = {"model_a": "model_b", "model_b": "model_a"}
_BATCH_SIZE = 50  # a batch's votes are stored before the next begins


def _expert_of(who: Principal) -> str:
    """Return the caller's id as a voter, or raise if it may not see other people's battles."""
    if who.is_vendor:
        raise PermissionDenied("The blind sample holds other people's battles, so it needs an internal key.")
    return voter_of(who)


def _is_swapped(battle: str, expert: str) -> bool:
    """Say whether an expert sees the sides swapped, so that a shared liking for one is no agreement."""
    return draws.luck("sides", battle, expert) < 0.5


async def draw(connection: Connection, who: Principal, request: pb.DrawSampleRequest) -> pb.Agreement:
    check_range("The sample's size", request.size, 1, limits.SAMPLE)
    await SQL["lock_arena"].run(connection)
    await SQL["draw_sample"].run(connection, size=request.size)
    return await agreement(connection, who, request)


async def next_battle(connection: Connection, who: Principal, _: object) -> pb.GetBlindBattleResponse:
    expert = _expert_of(who)
    remaining = await SQL["list_sample"].all(connection, voter=expert, browser=who.browser, is_judge=False)
    if not remaining:
        return pb.GetBlindBattleResponse()
    battle = await views.find(connection, who, remaining[0]["id"], or_sampled=True)
    if _is_swapped(battle["id"], expert):
        for answer in battle["answers"]:
            answer["side"] = "b" if answer["side"] == "a" else "a"
    return pb.GetBlindBattleResponse(battle=views.message(battle, blind=True), remaining=len(remaining))


async def vote(
    connection: Connection, who: Principal, request: pb.CastBlindVoteRequest
) -> pb.CastBlindVoteResponse:
    expert = _expert_of(who)
    battle = await views.find(connection, who, request.battle, or_sampled=True)
    winner = request.winner
    check_winner(winner)
    if views.is_own(battle, who):
        raise FailedPrecondition("That battle is your own.")
    if _is_swapped(battle["id"], expert):
        winner = _OTHER_SIDE.get(winner, winner)
    voter = {"voter": expert, "voter_name": who.key_name, "browser": who.browser, "is_judge": False}
    await SQL["add_blind_vote"].run(connection, battle=battle["id"], winner=winner, **voter)
    return pb.CastBlindVoteResponse()


def _as_one_text(turns: list[str]) -> str:
    if len(turns) == 1:
        return turns[0]
    return "\n\n".join(f"Turn {number}:\n{text}" for number, text in enumerate(turns, 1))


def _item_to_judge(position: int, battle: Row) -> NewItem:
    item = items.input_of(
        Item(id=battle["id"], images=[battle["image"]]), ARENA, _as_one_text(battle["questions"])
    )
    a, b = (items.given_result(Answer(text=_as_one_text(views.texts_of(battle, side)))) for side in "ab")
    return NewItem(position, item, pairs.calls_for_pair(item, a, b))


async def judge(node: Node, who: Principal, request: pb.JudgeSampleRequest) -> pb.Agreement:
    """Have a judge vote on the battles of the sample that it has not voted on yet."""
    model = models.judge_or_default(request.judge, "")
    async with node.database.connect() as connection:
        participant = await models.participant_for(node, connection, who.tenant, "judge", model)
        models.set_options(participant, judge_options([pairs.PAIRWISE], JudgePrompts(), fresh=False))
        judge_id = participant.options["judge_id"]
        voter = {"voter": judge_id, "voter_name": participant.model.name, "browser": "", "is_judge": True}
        remaining = await SQL["list_sample"].all(connection, **voter)
    participants = [models.given_participant("model"), models.given_participant("baseline"), participant]
    for start in range(0, len(remaining), _BATCH_SIZE):
        batch = []
        for position, row in enumerate(remaining[start : start + _BATCH_SIZE]):
            if battle := await SQL["get_battle"].first(node.database, id=row["id"]):
                batch.append(_item_to_judge(position, battle))
        run = await run_batch(node, who, participants, batch)
        participant.probed = False
        async with node.database.transaction() as connection:
            for item in await calls.read(connection, run.id, 0, _BATCH_SIZE, _BATCH_SIZE):
                margin = pairs.mean_margin(results_of(item)[0])
                winner = None if margin is None else winner_by(margin)
                await SQL["add_blind_vote"].run(
                    connection, battle=item.input["item_id"], winner=winner, **voter
                )
            await runs.delete(connection, [run.id])  # it holds a copy of people's words
    return await agreement(node.database, who, request)


def _vote_pairs(rows: list[Row]) -> list[tuple[str, str, str]]:
    """Return each battle with its voter's winner and the blind vote's."""
    return [(row["id"], row["original"], row["winner"]) for row in rows if row["winner"]]


async def agreement(connection: Connection | Database, who: Principal, _: object) -> pb.Agreement:
    """Return how far each expert, each judge, and all experts together agree with the voters."""
    _expert_of(who)
    rows = await SQL["list_blind_votes"].all(connection)
    found = pb.Agreement(sample_size=len({row["id"] for row in rows}))
    votes = [row for row in rows if row["voter"]]
    by_voter = grouped(votes, lambda row: (row["is_judge"], f"{row['voter_name']} ({row['voter']})".lstrip()))
    for (is_judge, name), own_rows in by_voter.items():
        check = found.by_judge[name] if is_judge else found.by_expert[name]
        check.CopyFrom(vote_check(_vote_pairs(own_rows)))
        check.unscored = len(own_rows) - check.labels
    if experts_votes := _vote_pairs([row for row in rows if not row["is_judge"]]):
        found.experts.CopyFrom(vote_check(experts_votes))
    return found
