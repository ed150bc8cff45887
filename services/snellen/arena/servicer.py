"""The methods of ArenaService."""

from functools import partial

from snellen.arena import answers, battles, blind, labels, pool, views, voters
from snellen.arena.rankings import Ranker
from snellen.arena.store import SQL
from snellen.worker.node import Node
from snellen.worker.service import Handler, Service, every, with_connection

_UPKEEP_SECONDS = 2
_HANDLERS: dict[str, Handler] = {
    "GetArena": with_connection(pool.get, transaction=False),
    "UpdateArena": pool.update,
    "PutContender": pool.put,
    "CreateBattle": battles.create,
    "WatchBattle": battles.watch,
    "GetBattleImage": with_connection(views.picture, transaction=False),
    "AddTurn": battles.add_turn,
    "StopBattle": battles.stop,
    "RetryBattle": battles.retry,
    "CastVote": battles.cast_vote,
    "ImportVotes": with_connection(voters.import_votes),
    "ListVotes": with_connection(voters.list_votes),
    "ListVoters": with_connection(voters.list_voters),
    "ExcludeVoter": with_connection(voters.exclude),
    "DeleteVotes": with_connection(voters.delete),
    "DrawSample": with_connection(blind.draw),
    "GetBlindBattle": with_connection(blind.next_battle),
    "CastBlindVote": with_connection(blind.vote),
    "JudgeSample": blind.judge,
    "GetAgreement": with_connection(blind.agreement, transaction=False),
}


async def _keep_up(node: Node) -> None:
    """Remove deleted voters' hashes once no rate needs them, and have voted battles labelled."""
    await SQL["sweep_deleted_voters"].run(node.database)
    async with node.database.transaction() as connection:
        wakes = await labels.collect_or_start(node, connection)
    node.broker.send(wakes)


def create(node: Node) -> Service:
    loops = [every(_UPKEEP_SECONDS, "label battles", partial(_keep_up, node))] if node.is_lasting else []
    return Service(_HANDLERS | {"GetRankings": Ranker()}, loops=loops, is_busy=answers.any_running)
