"""What a voter does: start a battle, ask on, stop, retry and vote. Each holds the voter's lock."""

import asyncio
import hashlib
import random
import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from psycopg.types.json import Jsonb

from snellen.arena import answers, pool, views, voters
from snellen.arena.store import SQL, admit, voter_of
from snellen.core import images, limits
from snellen.core.checks import check_text
from snellen.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from snellen.core.messages import to_dict
from snellen.core.stats import style
from snellen.formats.ratings.arena_votes import check_winner
from snellen.platform import metrics
from snellen.platform.database import Connection, Row, to_jsonb
from snellen.platform.principal import Principal
from snellen.v1 import arena_pb2 as pb
from snellen.v1.model_pb2 import Sampling
from snellen.worker import following
from snellen.worker.node import Node
from snellen.worker.service import Handler

_WHY_NOT_OPEN = {
    pb.BATTLE_STATE_WRITING: "The answers are still being written.",
    pb.BATTLE_STATE_FAILED: "An answer failed. Retry it first.",
    pb.BATTLE_STATE_VOTED: "This battle has had its vote.",
}
# Takes a battle, the request and the lease's seconds, and returns the answers that are now to be written.
_Change = Callable[[Connection, Row, Any, float], Awaitable[list[Row]]]


async def create(node: Node, who: Principal, request: pb.CreateBattleRequest) -> pb.Battle:
    settings = await admit(node.database, who)  # before a stranger's image is decoded
    check_text("The question", request.question, limits.QUESTION_CHARS, required=True)
    check_text("`request_id`", request.request_id, limits.ID_CHARS)
    if not request.image:
        raise InvalidArgument("A battle needs an image.")
    try:
        picture, fingerprint = await asyncio.to_thread(images.anonymous, request.image)
    except InvalidArgument as error:
        raise InvalidArgument(f"That file cannot be used: {error}.") from None
    image_hash = hashlib.sha256(picture.data).hexdigest()
    voter = voter_of(who)
    async with node.database.transaction() as connection:
        await voters.lock(connection, voter)
        earlier = await SQL["find_request"].first(connection, voter=voter, request_id=request.request_id)
        if earlier:
            _check_same_request(earlier, request, image_hash)
            return views.message(await views.find(connection, who, earlier["id"]))
        await voters.book_message(connection, voter)
        model_a, model_b = await _choose_models(connection, request)
        battle_id = f"battle-{secrets.token_hex(8)}"
        await SQL["add_battle"].run(
            connection,
            id=battle_id,
            voter=voter,
            browser=who.browser,
            request_id=request.request_id,
            model_a=model_a,
            model_b=model_b,
            named=bool(request.model_a),
            sampling=to_jsonb(Sampling(temperature=settings.temperature, max_tokens=settings.max_tokens)),
            image=image_hash,
            fingerprint=fingerprint,
            media_type=picture.media_type,
            picture=picture.data,
        )
        to_write = await SQL["add_turn"].all(
            connection, id=battle_id, question=request.question, seconds=node.settings.lease_seconds
        )
    answers.start(node, to_write)
    return views.message(await views.find(node.database, who, battle_id))


async def watch(node: Node, who: Principal, request: pb.WatchBattleRequest) -> pb.Battle:
    async def look() -> pb.Battle:
        return views.message(await views.find(node.database, who, request.battle))

    return await following.long_poll(look, request, pb.BATTLE_STATE_WRITING, gap=0.2)


def _changing(change: _Change) -> Handler:
    """Make a handler that changes one of the caller's battles. Whatever asks the models is a message."""

    async def handle(node: Node, who: Principal, request: Any) -> pb.Battle:
        async with node.database.transaction() as connection:
            await admit(connection, who)
            await voters.lock(connection, voter_of(who))
            battle = await views.find(connection, who, request.battle)
            if to_write := await change(connection, battle, request, node.settings.lease_seconds):
                await voters.book_message(connection, voter_of(who))
        answers.start(node, to_write)
        return views.message(await views.find(node.database, who, request.battle))

    return handle


@_changing
async def add_turn(
    connection: Connection, battle: Row, request: pb.AddTurnRequest, lease: float
) -> list[Row]:
    check_text("The question", request.question, limits.QUESTION_CHARS, required=True)
    questions = battle["questions"]
    if 0 < request.turn < len(questions) and questions[request.turn] == request.question:
        return []  # a repeat adds nothing
    if request.turn != len(questions):
        raise FailedPrecondition(f"The battle has moved on to turn {len(questions)}.")
    if request.turn >= limits.TURNS:
        raise FailedPrecondition(f"A battle has at most {limits.TURNS} turns. It is time to vote.")
    _check_open(battle)
    return await SQL["add_turn"].all(connection, id=battle["id"], question=request.question, seconds=lease)


@_changing
async def stop(connection: Connection, battle: Row, *_: object) -> list[Row]:
    await SQL["stop_answers"].run(connection, id=battle["id"])  # their writers notice when they next save
    return []


@_changing
async def retry(connection: Connection, battle: Row, _: object, lease: float) -> list[Row]:
    return await SQL["restart_answers"].all(connection, id=battle["id"], seconds=lease)


@_changing
async def cast_vote(connection: Connection, battle: Row, request: pb.CastVoteRequest, _: float) -> list[Row]:
    check_winner(request.winner)
    check_text("The reason", request.reason, limits.QUESTION_CHARS)
    if battle["winner"] != request.winner:
        await _vote(connection, battle, request)
    elif request.reason:
        await SQL["set_reason"].run(connection, id=battle["id"], reason=request.reason)
    return []


def _check_same_request(earlier: Row, request: pb.CreateBattleRequest, image_hash: str) -> None:
    chosen = (earlier["model_a"], earlier["model_b"]) if earlier["named"] else ("", "")
    same_content = earlier["image"] == image_hash and earlier["question"] == request.question
    if not same_content or chosen != (request.model_a, request.model_b):
        raise AlreadyExists(
            f"The request id {request.request_id!r} made {earlier['id']}, with another image, question or "
            "choice of models. Use a new id for a new battle.",
            "REQUEST_ID_REUSED",
        )


async def _choose_models(connection: Connection, request: pb.CreateBattleRequest) -> list[str]:
    contenders = await pool.contenders(connection)
    playing = [name for name, contender in contenders.items() if not contender.absence]
    if len(playing) < 2:
        raise FailedPrecondition("The arena needs two models.", "TOO_FEW_CONTENDERS")
    if request.model_a or request.model_b:
        if len({request.model_a, request.model_b} & set(playing)) < 2:
            raise InvalidArgument("Choose two different models from those that play.")
        return [request.model_a, request.model_b]
    rows = await SQL["list_pairings"].all(connection)
    played = {(row["first"], row["second"]): row["battles"] for row in rows}
    pair = pool.draw_pair(playing, played, random.SystemRandom())
    await SQL["count_pairing"].run(connection, first=min(pair), second=max(pair))
    return pair


def _check_open(battle: Row) -> None:
    """Raise unless the battle can be voted on or given another turn."""
    if why := _WHY_NOT_OPEN.get(views.message(battle).state):
        raise FailedPrecondition(why, "BATTLE_NOT_OPEN")


async def _vote(connection: Connection, battle: Row, request: pb.CastVoteRequest) -> None:
    _check_open(battle)
    text_a, text_b = ("\n\n".join(views.texts_of(battle, side)) for side in "ab")
    names = views.names_in(battle)
    cast = pb.Vote(
        id=battle["id"],
        question_id=battle["id"],
        voter=battle["voter"],
        model_a=battle["model_a"],
        model_b=battle["model_b"],
        winner=request.winner,
        reason=request.reason,
        style_a=style.measure(text_a),
        style_b=style.measure(text_b),
    )
    if battle["named"]:
        cast.left_out = "named"
    elif names.appear_in(text_a) or names.appear_in(text_b):
        cast.left_out = "named_itself"
    await SQL["outdate_ratings"].run(connection)
    await SQL["add_votes"].run(connection, battle=battle["id"], source="", votes=Jsonb([to_dict(cast)]))
    metrics.VOTES.labels(request.winner).inc()
