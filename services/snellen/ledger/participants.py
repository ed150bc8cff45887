"""Participants: one run's use of one model, with its settings, its key and what it has spent."""

from psycopg.types.json import Jsonb

from snellen.core.messages import from_dict
from snellen.ledger import options
from snellen.ledger.records import Participant, Usage
from snellen.platform.database import Connection, Database, Row, load_queries, to_jsonb
from snellen.platform.secrets import Sealed
from snellen.v1.model_pb2 import Model

_SQL = load_queries(__file__)


def _participant(row: Row) -> Participant:
    return Participant(
        role=row["role"],
        queue=row["queue"],
        model=from_dict(Model, row["model"]),
        endpoint_id=row["endpoint_id"],
        sealed=Sealed(row["key_id"], row["credentials"]),
        options=row["options"],
        adaptations=row["adaptations"],
        usage=Usage(**{name: row[name] for name in Usage.__slots__}),
    )


def _columns(participant: Participant) -> Row:
    as_json = {"model": to_jsonb(participant.model), "options": Jsonb(participant.options)}
    return vars(participant) | as_json | participant.sealed._asdict()


async def add(connection: Connection, run_id: str, participant: Participant) -> None:
    """Add a participant to a run. It starts with no usage."""
    await _SQL["add"].run(connection, run_id=run_id, **_columns(participant))


async def update(connection: Connection, run_id: str, participant: Participant) -> None:
    """Replace the participant's model and credentials. Workers notice at their next claim."""
    needed = list(options.set_in(participant.model))
    await _SQL["update"].run(connection, run_id=run_id, needed=needed, **_columns(participant))


async def of_run(connection: Connection | Database, run_id: str) -> dict[str, Participant]:
    """Return the run's participants, by role."""
    return {row["role"]: _participant(row) for row in await _SQL["of_run"].all(connection, run_id=run_id)}


async def with_tenant(database: Database, participant_id: int) -> tuple[Participant, str]:
    row = await _SQL["with_tenant"].one(database, id=participant_id)
    participant = _participant(row)
    participant.longest_answer = int(row["longest_answer"] or 0)
    return participant, row["tenant"]
