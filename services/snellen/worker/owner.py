"""Moves runs on between their calls: a job's owner plans its calls, and its next owner writes its report."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

import psycopg

from snellen.core.errors import SnellenError
from snellen.ledger import runs
from snellen.ledger.records import Run, RunState
from snellen.platform.log_context import JOB
from snellen.platform.rpc import explain
from snellen.platform.status import is_passing
from snellen.worker.node import Node

log = logging.getLogger(__name__)


class Owner:
    """Calls `step` with each run of one queue that is woken.

    The step must be safe to repeat, to interrupt and to run in two processes at once: every process
    that works on the queue polls for a run until it moves on.
    """

    def __init__(self, node: Node, queue: str, step: Callable[[Node, Run], Awaitable[None]]) -> None:
        self.queue = queue
        self._node = node
        self._step = step
        self._working_on: set[str] = set()
        self._woken: set[str] = set()

    def wake(self, run_id: str) -> None:
        """Take a step for the run. Wake-ups that come during a step lead to one more."""
        self._woken.add(run_id)
        if run_id not in self._working_on:
            self._working_on.add(run_id)
            self._node.spawn(self._step_while_woken(run_id))

    async def _step_while_woken(self, run_id: str) -> None:
        JOB.set(run_id)
        try:
            while run_id in self._woken:
                self._woken.remove(run_id)
                try:
                    await self._take_step(run_id)
                except Exception as error:
                    await self._record_error(run_id, explain(error))
        finally:
            self._working_on.remove(run_id)

    async def _take_step(self, run_id: str) -> None:
        run = (await runs.get_many(self._node.database, [run_id])).get(run_id)
        if run is None or run.state != RunState.RUNNING or run.owner != self.queue or run.unknown_options:
            return
        await self._step(self._node, run)
        if run.detail:
            await runs.set_waiting(self._node.database, run_id, "")

    async def _record_error(self, run_id: str, error: SnellenError) -> None:
        """Make the run wait if the error will pass, and fail it otherwise."""
        with suppress(psycopg.OperationalError):
            if is_passing(error):
                log.warning("%s has to wait: %s", run_id, error)
                await runs.set_waiting(self._node.database, run_id, str(error))
            else:
                async with self._node.database.connect() as connection:
                    await runs.end(connection, run_id, RunState.FAILED, error.reason.lower(), str(error))
