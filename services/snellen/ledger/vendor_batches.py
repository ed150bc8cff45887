"""Batches of calls that are sent to a vendor together.

A call of a participant that uses batches is in the state `batched` from when a worker finds that it needs the
model until its outcome is committed. It is then the batch that holds it, not a lease, so a crash frees no
call to be sent again. A worker holds a batch only for one step, and saves each step before it takes the next.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from snellen.ledger import runs
from snellen.ledger.commit import commit, commit_alone
from snellen.ledger.records import Claim, ClaimScope, RunState, Settlement, claim_of
from snellen.platform.broker import Wake
from snellen.platform.database import Connection, Database, Row, is_outage, load_queries

_SQL = load_queries(__file__)


class Step(StrEnum):
    """How far a batch has come."""

    PACKING = "packing"
    UPLOADED = "uploaded"
    SUBMITTED = "submitted"
    COLLECTED = "collected"  # only its files are left to delete


class BatchLost(Exception):
    """The batch has passed to another worker, or its run has been deleted."""


@dataclass
class HeldBatch:
    """A batch as the worker that holds it found it, and what that can do to it. Ages are in seconds."""

    database: Database
    scope: ClaimScope
    id: int
    name: str  # of its upload, which no other batch anywhere has
    state: str
    run_id: str
    run_state: str
    role: str
    participant_id: int
    participant_version: int
    file_id: str  # the vendor's
    batch_id: str  # the vendor's
    size: int  # in calls
    most_calls: int | None  # that the vendor's queue is thought to take, unless it is 0 or None
    booked_cost: float  # the most that it can cost, if its run has a maximum
    probe_tokens: int  # in the prompt of its participant's probe
    replies: int  # that its participant has had so far
    answered: bool  # whether the vendor has answered any of its calls
    cancelled: bool  # whether the vendor has been asked to stop it
    created: float  # as Unix time
    age: float
    attempt_age: float | None  # of an upload or a submission that was begun, and whose outcome is not known
    trouble_age: float  # for how long its steps have been failing

    async def save(self, *, attempting: bool = False) -> None:
        """Store the batch. `attempting` records that a request follows whose outcome a crash could hide."""
        if not await _SQL["save"].run(self.database, attempting=attempting, **self._keys):
            raise BatchLost
        self.attempt_age = 0 if attempting else None

    async def move_on(self, step: Step) -> None:
        self.state = step
        await self.save()

    async def put_down(self, seconds: float, trouble: str = "") -> None:
        """Let go of the batch until its next step is due. `trouble` says why this one failed."""
        await _SQL["put_down"].run(self.database, seconds=seconds, trouble=trouble, **self._keys)

    async def close(self) -> None:
        await _SQL["close"].run(self.database, **self._keys)

    async def book_what_is_left(self) -> tuple[float, float]:
        """Book all that the run may still spend. Return that, and what other batches have booked."""
        async with self.database.transaction() as connection:
            await _SQL["lock_bookings"].run(connection, **self._keys)
            row = await _SQL["book"].first(connection, **self._keys)
        return (row["booked_cost"], row["others_booked"]) if row else (math.inf, 0)

    async def mark_accepted(self) -> None:
        """Record that the vendor's queue had room, so the next batch may have any size."""
        await _SQL["mark_accepted"].run(self.database, **self._keys)

    async def mark_refused(self) -> float:
        """Record that the vendor's queue had no room, and return for how many seconds that has been so."""
        return float((await _SQL["mark_refused"].one(self.database, **self._keys))["seconds"])

    async def add_calls(self, count: int) -> list[Claim]:
        """Put the participant's next calls into the batch, and return them."""
        rows = await _SQL["add_calls"].all(self.database, count=count, **self._keys)
        return await self.calls([row["id"] for row in rows])

    async def remove_calls(self, ids: list[int] | None = None) -> None:
        """Leave these calls for another batch, or all that the batch still holds."""
        await _SQL["remove_calls"].run(self.database, ids=ids, **self._keys)

    async def calls(self, ids: list[int]) -> list[Claim]:
        """Return those of these calls that the batch still holds."""
        rows = await _SQL["read_calls"].all(self.database, ids=ids, **self._keys)
        return [claim_of(row, participant_version=self.participant_version) for row in rows]

    async def settle(self, settlements: Sequence[Settlement]) -> list[Wake]:
        """Take calls out of the batch and commit their outcomes, in one transaction."""
        if not settlements:
            return []
        ids = [each.claim.id for each in settlements]
        try:
            async with self.database.transaction() as connection:
                await runs.lock(connection, self.run_id)
                await _SQL["lease_calls"].run(connection, ids=ids, **self._keys)
                return await commit(connection, self.scope, settlements)
        except Exception as error:
            if is_outage(error):
                raise
        if len(settlements) > 1:
            return [wake for each in settlements for wake in await self.settle([each])]
        await _SQL["lease_calls"].run(self.database, ids=ids, **self._keys)
        return await commit_alone(self.database, self.scope, settlements[0])

    async def stop_run(self, cause: str, detail: str) -> None:
        """Fail the batch's run, which can then be retried."""
        async with self.database.connect() as connection:
            await runs.end(connection, self.run_id, RunState.FAILED, cause, detail, role=self.role)

    @property
    def _keys(self) -> Row:
        """What every query about the batch may use."""
        return vars(self) | self.scope._asdict()


async def claim_due(
    database: Database, scope: ClaimScope, held: list[int], limit: int, *, only_stopped: bool
) -> list[HeldBatch]:
    """Claim the batches that are due for a step, other than those that the worker holds."""
    wanted = {"held": held, "limit": limit, "only_stopped": only_stopped}
    rows = await _SQL["claim_due"].all(database, **wanted, **scope._asdict())
    return [HeldBatch(database, scope, **row) for row in rows]


async def open_due(database: Database, scope: ClaimScope, quiet: float) -> None:
    """Open a batch where no call has come for `quiet` seconds and none is to come, or one has waited."""
    await _SQL["open_due"].run(database, quiet=quiet, **scope._asdict())


async def roles_at_vendor(connection: Connection, run_id: str) -> set[str]:
    """Return the roles of a run that have a batch whose results may yet come."""
    return {row["role"] for row in await _SQL["roles_at_vendor"].all(connection, run_id=run_id)}
