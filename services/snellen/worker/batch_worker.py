"""Finds one queue's vendor batches that are due for a step, and takes those steps."""

import asyncio
import logging
from contextlib import suppress

import psycopg

from snellen.ledger import vendor_batches
from snellen.ledger.vendor_batches import BatchLost, HeldBatch
from snellen.platform.database import is_outage
from snellen.platform.rpc import explain
from snellen.worker.batch_steps import BatchSteps
from snellen.worker.queue_worker import QueueWorker

log = logging.getLogger(__name__)
_POLL_SECONDS = 1.0
_QUIET_SECONDS = 0.5
_AT_ONCE = 4


class BatchWorker:
    def __init__(self, worker: QueueWorker) -> None:
        self._worker = worker
        self._node = worker.node
        self._steps: dict[int, asyncio.Task[None]] = {}  # by the batch's id

    def is_busy(self) -> bool:
        return bool(self._steps)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                if self._worker.is_claiming:
                    await self.poll()
            except psycopg.Error as error:
                log.warning("Cannot look for batches: %s", error)

    async def poll(self) -> None:
        """Open the batches whose calls have gathered, and start the steps that are due."""
        await vendor_batches.open_due(self._node.database, self._worker.scope, _QUIET_SECONDS)
        await self._start_steps(only_stopped=False)

    async def tidy_up(self) -> None:
        """Before the process ends, cancel the batches of the runs that it has just cancelled."""
        while await self._start_steps(only_stopped=True):
            _, unfinished = await asyncio.wait(
                self._steps.values(), timeout=self._node.settings.drain_seconds
            )
            if unfinished:
                return

    async def _start_steps(self, *, only_stopped: bool) -> bool:
        held = list(self._steps)
        due = await vendor_batches.claim_due(
            self._node.database, self._worker.scope, held, _AT_ONCE - len(held), only_stopped=only_stopped
        )
        for batch in due:
            self._steps[batch.id] = self._node.spawn(self._step(batch))
        return bool(due)

    async def _step(self, batch: HeldBatch) -> None:
        try:
            with suppress(BatchLost):
                await self._advance(batch)
        except psycopg.Error as error:
            log.warning("A batch waits for the ledger: %s", error, extra={"job": batch.run_id})
        finally:
            del self._steps[batch.id]

    async def _advance(self, batch: HeldBatch) -> None:
        try:
            caller = await self._worker.caller_for(batch.participant_id, batch.participant_version)
            await BatchSteps(self._node.broker, caller, batch).advance()
        except Exception as raised:
            if is_outage(raised) or isinstance(raised, BatchLost):
                raise
            error = explain(raised)
            await batch.stop_run(error.reason.lower(), str(error))
            await batch.put_down(batch.scope.outage_seconds)
