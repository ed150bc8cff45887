"""Endpoints: what a concurrency cap belongs to."""

from dataclasses import dataclass

from snellen.core.errors import NotFound
from snellen.core.messages import from_dict
from snellen.platform.database import Connection, Database, load_queries, to_jsonb
from snellen.platform.secrets import Sealed
from snellen.v1.model_pb2 import Limits, Model

_SQL = load_queries(__file__)


@dataclass(slots=True)
class NamedEndpoint:
    """An endpoint that an operator has named, for every tenant to use."""

    id: int
    name: str
    hosted: bool
    model: Model
    live_workers: int
    tenant: str


def hosted_queue(name: str) -> str:
    return f"hosted.{name}"


async def endpoint_id(connection: Connection, tenant: str, url: str, model: str) -> int:
    """Return the id of the tenant's unnamed endpoint at this address, and add it if it is new."""
    address = {"tenant": tenant, "url": url, "model": model}
    if not (row := await _SQL["find"].first(connection, **address)):
        await _SQL["add"].run(connection, **address)
        row = await _SQL["find"].one(connection, **address)
    return int(row["id"])


async def put_named(
    connection: Connection, tenant: str, name: str, model: Model, sealed: Sealed, *, hosted: bool = False
) -> NamedEndpoint:
    """Add or change a named endpoint.

    A name that moves to another model gets a new row, so that running jobs keep the one they had.
    """
    fields = {"name": name, "url": model.url, "model": model.name, "hosted": hosted}
    await _SQL["lock_name"].run(connection, name=name)
    await _SQL["retire_if_other"].run(connection, **fields)
    await _SQL["put_named"].run(
        connection, tenant=tenant, settings=to_jsonb(model), **fields, **sealed._asdict()
    )
    return await get_named(connection, name)


async def put_hosted(
    connection: Connection, tenant: str, name: str, model: str, concurrency: int
) -> NamedEndpoint:
    """Add or change a named endpoint whose model the workers host."""
    settings = Model(url="hosted:", name=model, limits=Limits(concurrency=concurrency))
    return await put_named(connection, tenant, name, settings, Sealed(), hosted=True)


async def list_named(connection: Connection | Database, first: str, limit: int) -> list[NamedEndpoint]:
    """Return the named endpoints in order of name, from `first` on."""
    rows = await _SQL["list_named"].all(connection, first=first, limit=limit)
    return [NamedEndpoint(model=from_dict(Model, row.pop("settings")), **row) for row in rows]


async def access(database: Database, named_id: int | None) -> tuple[Model, Sealed]:
    """Return a named endpoint's settings and credentials as they are now, even if its name has moved on."""
    row = await _SQL["access"].one(database, id=named_id)
    return from_dict(Model, row["settings"]), Sealed(row["key_id"], row["credentials"])


async def get_named(connection: Connection | Database, name: str) -> NamedEndpoint:
    found = await list_named(connection, name, 1)
    if not found or found[0].name != name:
        raise NotFound(f"There is no endpoint named {name!r}.", "ENDPOINT_NOT_FOUND")
    return found[0]
