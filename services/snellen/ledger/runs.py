"""A run's life: created, stopped, resumed, finished."""

import logging
import secrets
from collections.abc import Sequence

from google.protobuf.message import Message

from snellen.core.calls import Kind, NewCall, NewItem
from snellen.core.errors import NotFound
from snellen.ledger import calls, options, participants
from snellen.ledger.delays import delays_of
from snellen.ledger.records import Participant, Run, RunState
from snellen.platform import metrics
from snellen.platform.broker import Wake
from snellen.platform.database import Connection, Database, Row, load_queries
from snellen.v1.jobs_pb2 import Stage

log = logging.getLogger(__name__)
_SQL = load_queries(__file__)
PROBE_POSITION = -1


def new_id(prefix: str) -> str:
    return f"{prefix}-{secrets.token_hex(6)}"


async def create(
    connection: Connection,
    run_id: str,
    tenant: str,
    new_participants: Sequence[Participant],
    *,
    owner: str | None,
    host: str,
    horizon: int | None = None,
    max_cost: float | None = None,
    group_id: str | None = None,
    settings: Sequence[Message] = (),
) -> None:
    """Add the run, its participants, and a probe for each participant that wants one.

    Only a worker that knows every option in `settings`, and in the participants, will work on it.
    """
    messages = [*settings, *(each.model for each in new_participants)]
    needed = {name for message in messages for name in options.set_in(message)}
    needed |= options.known() & {name for each in new_participants for name in each.options}
    await _SQL["create"].run(
        connection,
        id=run_id,
        tenant=tenant,
        owner=owner,
        host=host,
        horizon=horizon,
        max_cost=max_cost,
        group_id=group_id,
        options=sorted(needed),
    )
    if owner:
        log.info("%s starts, for %s", run_id, tenant, extra={"job": run_id})
    for participant in new_participants:
        await participants.add(connection, run_id, participant)
    probes = [NewCall(each.role, "probe", Kind.PROBE) for each in new_participants if each.probed]
    if probes:
        await calls.add(connection, run_id, [NewItem(PROBE_POSITION, None, probes)])


async def get_many(connection: Connection | Database, run_ids: list[str]) -> dict[str, Run]:
    """Return the runs by id. One that does not exist is left out."""
    return {row["id"]: _run_of(row) for row in await _SQL["get"].all(connection, ids=run_ids)}


def _run_of(row: Row) -> Run:
    state = RunState(row["state"])
    is_worked_on = state == RunState.RUNNING and row["attended"]
    # The model starts with a backlog, and the judge has one if it lags.
    with_backlog = [each["role"] for each in row["participants"] if each["has_backlog"]]
    derived: Row = {
        "state": state,
        "stages": [Stage(**stage) for stage in row["stages"]],
        "delays": delays_of(row) if is_worked_on else [],
        "unknown_options": options.unknown(row["options"]),
        "slowest_role": with_backlog[-1] if with_backlog else "",
    }
    return Run(**{name: value for name, value in (row | derived).items() if name in Run.__slots__})


async def get(connection: Connection | Database, run_id: str) -> Run:
    """Return the run. It may have been deleted since its id was read, which raises NotFound."""
    if run := (await get_many(connection, [run_id])).get(run_id):
        return run
    kind = _kind_of(run_id)
    raise NotFound(f"The {kind} {run_id} has been deleted.", f"{kind.upper()}_NOT_FOUND")


def _kind_of(run_id: str) -> str:
    return run_id.partition("-")[0]


async def lock(connection: Connection, run_id: str) -> Run:
    """Lock the run and return it. None of its calls is committed until the transaction ends."""
    await _SQL["lock"].run(connection, id=run_id)
    return await get(connection, run_id)


async def end(
    connection: Connection, run_id: str, state: RunState, cause: str = "", detail: str = "", *, role: str = ""
) -> bool:
    """Stop the run, and return whether it was still running. Calls in flight are committed all the same.

    `role` names the participant whose calls stopped it.
    """
    row = await _SQL["end"].first(
        connection, id=run_id, state=state.value, cause=cause, detail=detail, role=role
    )
    if row and row["owner"]:
        log.info("%s is %s", run_id, f"{state}: {cause}" if cause else state, extra={"job": run_id})
        if state != RunState.PAUSED:
            metrics.RUN_SECONDS.labels(_kind_of(run_id), state).observe(row["seconds"])
    return row is not None


async def end_group(connection: Connection, group_id: str, state: RunState, cause: str = "") -> None:
    """Stop every run of a group that is still running. The transaction must hold no run's lock yet."""
    for row in await _SQL["lock_group"].all(connection, group_id=group_id):
        await end(connection, row["id"], state, cause)


async def fail_spending_in_group(connection: Connection, group_id: str, cause: str, detail: str) -> None:
    """Stop the runs of a group that have calls to make, since it has reached its maximum cost.

    A run that is locked is passed over, for fear of a deadlock. It finds out at its own next commit.
    """
    for row in await _SQL["lock_spending_in_group"].all(connection, group_id=group_id):
        await end(connection, row["id"], RunState.FAILED, cause, detail)


async def fail_all(connection: Connection, host: str, cause: str, detail: str) -> None:
    """Stop every run of one embedded stack. Each can be retried."""
    for row in await _SQL["running_on_host"].all(connection, host=host):
        await end(connection, row["id"], RunState.FAILED, cause, detail)


async def resume(connection: Connection, run_id: str, host: str) -> None:
    """Set the run running again, as the work of this host."""
    await _SQL["resume"].run(connection, id=run_id, host=host)


async def set_max_cost(connection: Connection, run_id: str, max_cost: float) -> None:
    """Change the run's maximum cost. 0 means that it has none."""
    await _SQL["set_max_cost"].run(connection, id=run_id, max_cost=max_cost or None)


async def count_running(connection: Connection, tenant: str) -> int:
    """Count the tenant's running jobs and builds."""
    return int((await _SQL["count_running"].one(connection, tenant=tenant))["count"])


async def let_go(connection: Connection, run_ids: list[str]) -> bool:
    """Return whether these runs, which must be locked and have ended, can be deleted yet.

    They cannot while a call is in flight, or a vendor still has one of their batches. This tells the workers
    to remove such a batch and its files, so commit the transaction and try again later.
    """
    if await _SQL["abandon_batches"].run(connection, ids=run_ids):
        return False
    return not await _SQL["any_leased"].first(connection, ids=run_ids)


async def delete(connection: Connection, run_ids: list[str]) -> bool:
    """Delete the runs if `let_go` allows it, and return whether it did."""
    if not await let_go(connection, run_ids):
        return False
    await _SQL["delete"].run(connection, ids=run_ids)
    return True


async def set_waiting(database: Database, run_id: str, detail: str) -> None:
    """Record why the run's owner cannot go on, or "" once it can."""
    await _SQL["set_waiting"].run(database, id=run_id, detail=detail)


async def hand_over(connection: Connection, run_id: str, owner: str) -> None:
    """Make another queue the run's owner."""
    await _SQL["hand_over"].run(connection, id=run_id, owner=owner)


async def set_horizon(connection: Connection | Database, run_id: str, horizon: int) -> None:
    """Allow the calls at the positions below `horizon`. It never moves back."""
    await _SQL["set_horizon"].run(connection, id=run_id, horizon=horizon)


async def wakes(connection: Connection, run_id: str) -> list[Wake]:
    """Return the wake-ups for the run's endpoints and for its owner, to send after the commit."""
    rows = await _SQL["owner"].all(connection, id=run_id)
    return [*await endpoint_wakes(connection, run_id), *(Wake(row["owner"], run_id) for row in rows)]


async def endpoint_wakes(connection: Connection | Database, run_id: str) -> list[Wake]:
    """Return the wake-ups for the endpoints at which the run has ready calls, to send after the commit."""
    rows = await _SQL["ready_endpoints"].all(connection, id=run_id)
    return [Wake(row["queue"], str(row["endpoint_id"])) for row in rows]
