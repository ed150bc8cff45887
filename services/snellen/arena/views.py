"""Finds a battle, and shows it as its voter may see it."""

from snellen.arena.anonymity import Names
from snellen.arena.store import SQL, voter_of
from snellen.core.errors import NotFound
from snellen.core.messages import digest, to_dict
from snellen.platform.database import Connection, Database, Row
from snellen.platform.principal import Principal
from snellen.v1 import arena_pb2 as pb
from snellen.v1.rubrics_pb2 import Picture

# A battle is in the first of these states that any of its answers is in.
_STATES = {
    "writing": pb.BATTLE_STATE_WRITING,
    "failed": pb.BATTLE_STATE_FAILED,
    "answered": pb.BATTLE_STATE_ANSWERED,
}


def is_own(battle: Row, who: Principal) -> bool:
    """Say whether the caller began the battle, be it before signing in or out in the same browser."""
    return battle["voter"] == voter_of(who) or bool(who.browser and battle["browser"] == who.browser)


async def find(
    connection: Connection | Database, who: Principal, battle_id: str, *, or_sampled: bool = False
) -> Row:
    """Return one of the caller's battles or, with `or_sampled`, one of the blind sample."""
    battle = await SQL["get_battle"].first(connection, id=battle_id)
    if battle and (is_own(battle, who) or (or_sampled and battle["sampled"])):
        return battle
    raise NotFound("There is no such battle of yours.", "BATTLE_NOT_FOUND")


def names_in(battle: Row) -> Names:
    """Return the names of both models. Hiding a name on one side alone would tell whose it is."""
    return Names([battle["model_a"], battle["model_b"], *battle["model_names"]], battle["aliases"])


def texts_of(battle: Row, side: str) -> list[str]:
    """Return one side's answers, turn by turn."""
    answers = sorted(battle["answers"], key=lambda answer: answer["turn"])
    return [answer["text"] for answer in answers if answer["side"] == side]


def message(battle: Row, *, blind: bool = False) -> pb.Battle:
    """Make the API's message. With `blind`, a voted battle is shown as it was before the vote."""
    shown = pb.Battle(id=battle["id"], named=battle["named"])
    shown.turns.extend(pb.BattleTurn(question=question) for question in battle["questions"])
    if battle["winner"] and not blind:
        shown.state = pb.BATTLE_STATE_VOTED
        shown.winner = battle["winner"]
        shown.left_out = battle["left_out"]
    else:
        states = {answer["state"] for answer in battle["answers"]}
        shown.state = next(state for word, state in _STATES.items() if word in states)
    names = None  # those to hide
    if shown.winner or shown.named:
        shown.model_a = battle["model_a"]
        shown.model_b = battle["model_b"]
    else:
        names = names_in(battle)
    for answer in battle["answers"]:
        side = getattr(shown.turns[answer["turn"]], answer["side"])
        side.state = _STATES[answer["state"]]
        if answer["state"] != "failed":
            is_unfinished = answer["state"] == "writing"
            side.text = names.hide(answer["text"], unfinished=is_unfinished) if names else answer["text"]
            side.outcome = answer["outcome"]
    shown.etag = digest(to_dict(shown))[:16]
    return shown


async def picture(connection: Connection, who: Principal, request: pb.GetBattleImageRequest) -> Picture:
    battle = await find(connection, who, request.battle, or_sampled=not who.is_vendor)
    return Picture(**await SQL["get_picture"].one(connection, image=battle["image"]))
