"""Keeps one endpoint's slots full from one worker."""

import asyncio
import logging
from typing import TYPE_CHECKING

import psycopg

from snellen.core.calls import failure
from snellen.runtime.ledger.exchange import Desk, exchange
from snellen.runtime.ledger.records import Claim, Settlement

if TYPE_CHECKING:
    from snellen.runtime.worker import Worker

log = logging.getLogger(__name__)
_RETRY_SECONDS = 0.5


class Pump:
    """Each wake-up and each finished call leads to an exchange; those that come meanwhile share the next."""

    def __init__(self, worker: "Worker", desk: Desk) -> None:
        self._worker, self._node, self._desk = worker, worker.node, desk
        self._calling: dict[asyncio.Task[Settlement], Claim] = {}
        self._settlements: list[Settlement] = []
        self._due = False
        self._unsure = False  # whether the ledger may hold leases that this pump does not know of
        self._task: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    @property
    def held(self) -> int:
        return len(self._calling) + len(self._settlements)

    @property
    def idle(self) -> bool:
        return not self.held and (self._task is None or self._task.done())

    def nudge(self) -> None:
        self._due = True
        if self._task is None or self._task.done():
            self._task = self._node.spawn(self._run())

    def abandon(self) -> None:
        for task in self._calling:
            task.cancel()

    async def _run(self) -> None:
        while self._due:
            self._due = False
            try:
                await self._exchange()
            except Exception as error:
                if isinstance(error, psycopg.OperationalError):
                    log.warning(
                        "The ledger is unavailable; %d replies wait: %s", len(self._settlements), error
                    )
                else:
                    log.exception("An exchange failed")
                if isinstance(error, psycopg.DataError | TypeError):
                    self._drop_contents(error)
                self._due = self._unsure = True
                await asyncio.sleep(_RETRY_SECONDS)

    def _drop_contents(self, error: Exception) -> None:
        """A reply that cannot be stored must not hold its slot for ever."""
        detail = f"A reply could not be stored ({type(error).__name__})."
        self._settlements = [
            Settlement(each.claim, failure("internal", detail)) for each in self._settlements
        ]

    async def _exchange(self) -> None:
        settlements = self._settlements[:]
        held = [claim.id for claim in self._calling.values()] if self._unsure else None
        room = self._worker.room(freed=len(settlements))
        lease_end = self._node.lease_end
        async with self._node.database.transaction() as connection:
            done = await exchange(connection, self._desk, settlements, room, held)
        del self._settlements[: len(settlements)]
        self._unsure = False
        self._node.broker.pass_on(done.wakes)
        for each in settlements:
            if each.delay:
                asyncio.get_running_loop().call_later(each.delay, self._wake)
        if done.wait:
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(done.wait + 0.001, self._wake)
        for claim, work in await self._worker.prepare(done.claims):
            claim.lease_end = lease_end
            task = asyncio.create_task(work)
            self._calling[task] = claim
            task.add_done_callback(self._on_settled)

    def _wake(self) -> None:
        self._worker.wake(str(self._desk.endpoint_id))

    def _on_settled(self, task: asyncio.Task[Settlement]) -> None:
        claim = self._calling.pop(task)
        if task.cancelled():
            return
        if error := task.exception():
            log.error("A call of %s failed", claim.run_id, exc_info=error)
            detail = f"Snellen met an internal error ({type(error).__name__}); its log has the details."
            self._settlements.append(Settlement(claim, failure("internal", detail)))
        else:
            self._settlements.append(task.result())
        self.nudge()
