"""Lanes: one run's use of one model, with its settings, its key and what it has spent."""

from dataclasses import dataclass, fields

from psycopg.types.json import Jsonb

from snellen.runtime.database import Connection, Row, load_queries
from snellen.runtime.ledger.records import NewLane, Usage
from snellen.runtime.messages import from_dict, to_jsonb
from snellen.runtime.secrets import Sealed
from snellen.v1.model_pb2 import Model

_SQL = load_queries(__file__)


@dataclass(slots=True)
class Lane:
    id: int
    settings: NewLane
    usage: Usage
    endpoint: str = ""  # its name, if it has one


def _lane(row: Row) -> Lane:
    sealed = Sealed(row["key_id"], row["credentials"])
    model = from_dict(Model, row["model"])
    settings = NewLane(row["role"], row["queue"], model, row["endpoint_id"], sealed, row["options"])
    settings.adaptations = row["adaptations"]
    return Lane(row["id"], settings, Usage(*(row[each.name] for each in fields(Usage))))


async def add(connection: Connection, run_id: str, lane: NewLane) -> None:
    await _SQL["add"].run(
        connection,
        run_id=run_id,
        role=lane.role,
        endpoint_id=lane.endpoint_id,
        queue=lane.queue,
        model=to_jsonb(lane.model),
        options=Jsonb(lane.options),
        adaptations=lane.adaptations,
        **lane.sealed._asdict(),
    )


async def update(connection: Connection, run_id: str, lane: NewLane) -> None:
    model = to_jsonb(lane.model)
    await _SQL["update"].run(connection, run_id=run_id, role=lane.role, model=model, **lane.sealed._asdict())


async def of_run(connection: Connection, run_id: str) -> dict[str, Lane]:
    return {row["role"]: _lane(row) for row in await _SQL["of_run"].all(connection, run_id=run_id)}


async def for_worker(connection: Connection, lane_id: int) -> tuple[str, Lane]:
    """The tenant, and the lane with its named endpoint's address and key as they are now."""
    row = await _SQL["with_endpoint"].one(connection, id=lane_id)
    lane = _lane(row)
    if row["settings"] is not None:
        lane.endpoint = lane.settings.model.endpoint
        reach_through(lane.settings.model, from_dict(Model, row["settings"]))
        lane.settings.sealed = Sealed(row["endpoint_key_id"], row["endpoint_credentials"])
    return row["tenant"], lane


def reach_through(model: Model, named: Model) -> None:
    """Gives a model the address of the named endpoint that it refers to."""
    model.url = named.url
    model.limits.timeout_seconds = named.limits.timeout_seconds  # or one job could feign an outage for all
    model.connection.CopyFrom(named.connection)
