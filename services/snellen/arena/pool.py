"""The arena's settings, and the pool of models that play in it."""

import itertools
import random
from collections.abc import Mapping, Sequence

from snellen.arena.store import SQL, admit, settings_of, voter_of
from snellen.core import limits
from snellen.core.checks import check_count, check_range, check_text
from snellen.core.errors import FailedPrecondition, InvalidArgument, NotFound, PermissionDenied
from snellen.core.messages import from_dict, from_row
from snellen.ledger import endpoints
from snellen.platform.database import Connection, to_jsonb
from snellen.platform.principal import DEFAULT_TENANT, OPERATOR, VOTER, Principal
from snellen.v1 import arena_pb2 as pb
from snellen.v1.model_pb2 import Model
from snellen.worker import models
from snellen.worker.node import Node

_ALL_ENDPOINTS = 2**31 - 1
_MOST_ALIASES = 20


async def contenders(connection: Connection) -> dict[str, pb.Contender]:
    """Return every contender by its name, also those that do not play now."""
    named = {each.name: each for each in await endpoints.list_named(connection, "", _ALL_ENDPOINTS)}
    found = {}
    for row in await SQL["list_contenders"].all(connection):
        contender = from_row(pb.Contender, row | {"model": from_dict(Model, row["model"])})
        contender.absence = _why_absent(contender, named.get(contender.model.endpoint)) or ""
        found[contender.name] = contender
    return found


def _why_absent(contender: pb.Contender, endpoint: endpoints.NamedEndpoint | None) -> str | None:
    if not contender.owner_agreed:
        return f"Its owner, {contender.owner}, has not agreed."
    if not contender.admitted:
        return "No operator has admitted it."
    if contender.model.local:
        return None
    if endpoint is None:
        return "Its endpoint has been deleted."
    if endpoint.model.name != contender.model.name or endpoint.tenant != contender.owner:
        return "Its endpoint has moved on to another model or owner."
    if endpoint.hosted and not endpoint.live_workers:
        return "No live worker hosts it."
    return None


def draw_pair(models: Sequence[str], battles: Mapping[tuple[str, str], int], rng: random.Random) -> list[str]:
    """Draw two models, in any order. A pair n battles ahead of the least played is 1/(n+1) as likely."""
    pairs = list(itertools.combinations(sorted(models), 2))
    counts = [battles.get(pair, 0) for pair in pairs]
    least = min(counts)
    (pair,) = rng.choices(pairs, weights=[1 / (1 + count - least) for count in counts])
    return rng.sample(pair, 2)


async def get(connection: Connection, who: Principal, _: object) -> pb.Arena:
    """Return the arena. Of other tenants' contenders, only an operator sees more than the names."""
    arena = pb.Arena(settings=await admit(connection, who), voter=voter_of(who))
    for contender in (await contenders(connection)).values():
        if who.key_role == OPERATOR or (who.key_role != VOTER and who.tenant == contender.owner):
            arena.contenders.append(contender)
        elif not contender.absence:
            arena.contenders.add(name=contender.name)
    if who.key_role != OPERATOR:
        arena.settings.ClearField("labeller")
    return arena


async def update(node: Node, who: Principal, request: pb.UpdateArenaRequest) -> pb.Arena:
    """Check and store the settings that the request sets."""
    changes = request.settings
    check_range("`temperature`", changes.temperature, 0, 2)
    for field, value in changes.ListFields():
        if field.type == field.TYPE_INT32:
            check_range(f"`{field.name}`", value, 1, 10_000_000)
    for benchmark in (changes.rubric_benchmark, changes.pairwise_benchmark):
        if benchmark:
            await node.peers.benchmark(DEFAULT_TENANT, benchmark)  # raises if there is none
    async with node.database.transaction() as connection:
        if changes.labeller:
            await endpoints.get_named(connection, changes.labeller)
            if changes.labeller != (await settings_of(connection)).labeller:
                await SQL["relabel"].run(connection)  # the battles that the last one could not label
        await SQL["update_arena"].run(connection, settings=to_jsonb(changes))
        return await get(connection, who, request)


async def put(node: Node, who: Principal, request: pb.PutContenderRequest) -> pb.Contender:
    """Record that an operator admits a model, that its owner agrees, or that either withdraws it."""
    asked = request.contender
    name = asked.name.strip() or asked.model.endpoint or asked.model.local.rpartition("/")[2]
    check_text("A contender's name", name, limits.NAME_CHARS, required=True)
    check_count("`aliases`", asked.aliases, _MOST_ALIASES)
    for alias in asked.aliases:
        check_text("An alias", alias, limits.NAME_CHARS, required=True)
    async with node.database.transaction() as connection:
        await SQL["lock_arena"].run(connection)
        known = await contenders(connection)
        if not request.withdraw:
            model, owner = await _model_and_owner(node, connection, who, asked.model)
            contender = _joining(name, model, owner, known)
            contender.aliases[:] = dict.fromkeys([*contender.aliases, *asked.aliases])
        elif name in known and (who.key_role == OPERATOR or who.tenant == known[name].owner):
            contender = known[name]
        else:
            raise NotFound(f"You have no contender {name!r}.", "CONTENDER_NOT_FOUND")
        if who.key_role == OPERATOR:
            contender.admitted = not request.withdraw
        if who.tenant == contender.owner:
            contender.owner_agreed = not request.withdraw
        await SQL["put_contender"].run(
            connection,
            name=name,
            model=to_jsonb(contender.model),
            aliases=list(contender.aliases),
            owner=contender.owner,
            admitted=contender.admitted,
            owner_agreed=contender.owner_agreed,
        )
        return (await contenders(connection))[name]


async def _model_and_owner(
    node: Node, connection: Connection, who: Principal, asked: Model
) -> tuple[Model, str]:
    """Return a model as a contender stores it, and its tenant. Raise if the caller may not add it."""
    if asked.endpoint:
        endpoint = await endpoints.get_named(connection, asked.endpoint)
        model = Model(endpoint=endpoint.name, name=endpoint.model.name)
        owner = endpoint.tenant
    elif asked.local:
        model = Model(local=asked.local, name=asked.local)
        owner = who.tenant
    else:
        raise InvalidArgument("A contender is a named endpoint or a local model.")
    if who.key_role != OPERATOR and (who.tenant != owner or model.local):
        raise PermissionDenied("Only its owner or an operator can put a model in the arena.")
    await models.participant_for(node, connection, owner, "model", model)  # raises if it cannot be called
    return model, owner


def _joining(name: str, model: Model, owner: str, known: dict[str, pb.Contender]) -> pb.Contender:
    """Return the contender that a model joins as. One name stands for one model, and one model has one."""
    earlier = known.get(name)
    if earlier and (earlier.model.name != model.name or earlier.owner != owner):
        raise FailedPrecondition(
            f"The ratings of {name} are another model's. Give this one a name of its own."
        )
    for other in known.values():
        if other.name != name and other.model == model and other.admitted:
            raise FailedPrecondition(f"That model is in the arena already, as {other.name}.")
    if earlier is None:
        check_count("The arena", [*known, name], limits.CONTENDERS)
    elif earlier.model == model:
        return earlier
    return pb.Contender(model=model, owner=owner)
