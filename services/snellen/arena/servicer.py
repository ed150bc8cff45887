"""The methods of ArenaService."""

import asyncio
import logging
from functools import partial
from typing import Any

import psycopg

from snellen.arena import battles, blind, labels, pool, views, voters, votes
from snellen.arena.answers import AnswerWriter
from snellen.arena.rankings import Ranker
from snellen.arena.store import SQL
from snellen.core.errors import SnellenError
from snellen.platform.principal import Principal
from snellen.v1 import arena_pb2 as pb
from snellen.worker.node import Node
from snellen.worker.service import Handler, Service, with_connection

log = logging.getLogger(__name__)
_UPKEEP_SECONDS = 2
_get_arena = with_connection(pool.get, transaction=False)
_get_agreement = with_connection(blind.agreement, transaction=False)


async def _update_arena(node: Node, who: Principal, request: pb.UpdateArenaRequest) -> Any:
    await pool.update(node, request.settings)
    return await _get_arena(node, who, request)


async def _put_contender(node: Node, who: Principal, request: pb.PutContenderRequest) -> pb.Contender:
    async with node.database.transaction() as connection:
        return await pool.put(node, connection, who, request)


async def _judge_sample(node: Node, who: Principal, request: pb.JudgeSampleRequest) -> Any:
    await blind.judge(node, who, request.judge)
    return await _get_agreement(node, who, request)


async def _keep_up(node: Node) -> None:
    """Remove deleted voters' hashes once no rate needs them, and have voted battles labelled."""
    while True:
        await asyncio.sleep(_UPKEEP_SECONDS)
        try:
            async with node.database.connect() as connection:
                await SQL["sweep_deleted_voters"].run(connection)
            async with node.database.transaction() as connection:
                wakes = await labels.collect_or_start(node, connection)
            node.broker.send(wakes)
        except (psycopg.Error, SnellenError) as error:
            log.warning("Cannot label battles: %s", error)


def create(node: Node) -> Service:
    writer = AnswerWriter(node)
    ranker = Ranker(node)
    handlers: dict[str, Handler] = {
        "GetArena": _get_arena,
        "GetBattleImage": with_connection(views.picture, transaction=False),
        "ImportVotes": with_connection(votes.add),
        "ListVotes": with_connection(votes.list_page),
        "ListVoters": with_connection(voters.list_page),
        "ExcludeVoter": with_connection(voters.exclude),
        "DeleteVotes": with_connection(voters.delete),
        "DrawSample": with_connection(blind.draw),
        "GetBlindBattle": with_connection(blind.next_battle),
        "CastBlindVote": with_connection(blind.vote),
        "GetAgreement": _get_agreement,
        "CreateBattle": partial(battles.create, writer),
        "WatchBattle": battles.watch,
        "AddTurn": partial(battles.add_turn, writer),
        "StopBattle": battles.stop,
        "RetryBattle": partial(battles.retry, writer),
        "CastVote": battles.cast_vote,
        "UpdateArena": _update_arena,
        "PutContender": _put_contender,
        "JudgeSample": _judge_sample,
        "GetRankings": lambda _, who, request: ranker.rankings(request, who),
    }
    loops = [partial(_keep_up, node)] if node.is_lasting else []
    return Service(handlers, loops=loops, is_busy=writer.is_writing)
