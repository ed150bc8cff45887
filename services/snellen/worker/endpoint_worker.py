"""The worker loop: it keeps one endpoint's slots full from one process."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from snellen.core.calls import Kind, failure
from snellen.ledger.commit import commit_alone
from snellen.ledger.exchange import ExchangeRequest, ExchangeResult, exchange
from snellen.ledger.records import Claim, ClaimScope, Settlement
from snellen.platform.database import is_outage
from snellen.worker.node import Node

log = logging.getLogger(__name__)
_RETRY_SECONDS = 0.5
_FRESH_SECONDS = 1.0  # how long after an exchange a standby call may start, since its job may have stopped
# How long a reply waits for others to share its commit, if no slot is waiting too.
_SHORTEST_GATHER_SECONDS = 0.03
_LONGEST_GATHER_SECONDS = 0.25


class PreparedCall(NamedTuple):
    claim: Claim
    make: Callable[[], Coroutine[Any, Any, Settlement]]
    cache_key: str | None = None  # under which a result may be stored already


class Queue(Protocol):
    """What the loop needs from the worker of its queue."""

    node: Node
    scope: ClaimScope

    @property
    def is_claiming(self) -> bool: ...

    def room(self, freed: int) -> int: ...

    def wake(self, endpoint_id: str) -> None: ...

    async def prepare(self, claims: Sequence[Claim], endpoint_id: int) -> list[PreparedCall]: ...


class EndpointWorker:
    """Each wake-up and each finished call leads to an exchange. Those that come during one share the next."""

    def __init__(self, worker: Queue, endpoint_id: int) -> None:
        self._worker = worker
        self._node = worker.node
        self._endpoint_id = endpoint_id
        self._in_flight: dict[asyncio.Task[Settlement], Claim] = {}
        self._uncommitted: list[Settlement] = []
        self._standby: deque[PreparedCall] = deque()
        self._may_start_standby = False
        self._vacant_slots = 0  # those of the calls that have ended since the last exchange began
        self._nothing_more_ready = False
        self._last_exchange_time = 0.0
        self._last_exchange_failed = False
        self._exchange_due = False
        self._exchanging: asyncio.Task[None] | None = None
        self._pause_timer: asyncio.TimerHandle | None = None
        self._gather_timer: asyncio.TimerHandle | None = None

    @property
    def held(self) -> int:
        """How many calls are in flight, or have ended and are not yet committed."""
        return len(self._in_flight) + len(self._uncommitted)

    @property
    def idle(self) -> bool:
        return not self.held and not self._is_exchanging

    @property
    def _is_exchanging(self) -> bool:
        return self._exchanging is not None and not self._exchanging.done()

    @property
    def _exchange_is_fresh(self) -> bool:
        return time.monotonic() - self._last_exchange_time < _FRESH_SECONDS

    def wake(self) -> None:
        """Take note that there is more work. That can wait while most slots have a standby call."""
        self._nothing_more_ready = False
        if self._may_start_standby and 2 * len(self._standby) > len(self._in_flight):
            self._exchange_soon()
        else:
            self._exchange_now()

    def abandon(self) -> None:
        """Cancel the calls in flight. Their replies are lost."""
        for task in self._in_flight:
            task.cancel()

    def _exchange_now(self) -> None:
        self._exchange_due = True
        if not self._is_exchanging:
            self._exchanging = self._node.spawn(self._exchange_while_due())

    def _exchange_soon(self, seconds: float = _SHORTEST_GATHER_SECONDS) -> None:
        loop = asyncio.get_running_loop()
        if self._gather_timer:
            if self._gather_timer.when() <= loop.time() + seconds:
                return
            self._gather_timer.cancel()
        self._gather_timer = loop.call_later(seconds, self._exchange_now)

    async def _exchange_while_due(self) -> None:
        while self._exchange_due:
            self._exchange_due = False
            try:
                await self._exchange()
            except Exception as error:
                self._exchange_due = True
                self._last_exchange_failed = True
                self._standby.clear()
                await self._recover_from(error)

    async def _recover_from(self, error: Exception) -> None:
        """Keep the replies through an outage. After any other error, commit them one by one."""
        if is_outage(error):
            log.warning("The ledger is unavailable; %d replies wait: %s", len(self._uncommitted), error)
        elif not self._uncommitted:
            log.error("An exchange failed", exc_info=error)
        elif await self._commit_one_by_one():
            return
        await asyncio.sleep(_RETRY_SECONDS)

    async def _commit_one_by_one(self) -> bool:
        """Return whether every settlement was committed. The others stay, for the next exchange."""
        all_committed = True
        for settlement in list(self._uncommitted):
            try:
                wakes = await commit_alone(self._node.database, self._worker.scope, settlement)
            except Exception as error:
                if is_outage(error):
                    return False
                log.exception("A call cannot be committed", extra={"job": settlement.claim.run_id})
                all_committed = False
            else:
                self._uncommitted.remove(settlement)
                self._node.broker.pass_on(wakes)
        return all_committed

    async def _exchange(self) -> None:
        if self._gather_timer:
            self._gather_timer.cancel()
            self._gather_timer = None
        request = ExchangeRequest(
            endpoint_id=self._endpoint_id,
            settlements=list(self._uncommitted),
            room=self._worker.room(freed=len(self._uncommitted)),
            in_flight=len(self._in_flight),
            standby=len(self._standby),
            started_standby=[claim.id for claim in self._in_flight.values() if claim.standby],
            wants_standby=self._exchange_is_fresh and self._worker.is_claiming,
            last_failed=self._last_exchange_failed,
            drop_standby=self._drop_standby,
        )
        self._vacant_slots = 0  # the exchange gives them back
        lease_end = self._node.lease_end
        start = time.monotonic()
        async with self._node.database.transaction() as connection:
            result = await exchange(connection, self._worker.scope, request)

        del self._uncommitted[: len(request.settlements)]  # later ones came during the exchange
        started = set(request.started_standby)
        for claim in self._in_flight.values():
            if claim.id in started:
                claim.standby = False
        self._last_exchange_failed = False
        self._last_exchange_time = start
        self._nothing_more_ready = result.nothing_more_ready
        self._may_start_standby = all(_went_well(each) for each in self._uncommitted)
        self._node.broker.pass_on(result.wakes)
        self._set_timers(request, result)
        for call in await self._worker.prepare(result.claims, self._endpoint_id):
            call.claim.lease_end = lease_end
            if call.claim.standby:
                self._standby.append(call)
            else:
                self._start(call)
        self._start_standby()

    def _drop_standby(self) -> list[int]:
        """Give up the standby calls, and return the ids of the calls that are still held."""
        self._standby.clear()
        held = [*self._in_flight.values(), *(each.claim for each in self._uncommitted)]
        return [claim.id for claim in held]

    def _set_timers(self, request: ExchangeRequest, result: ExchangeResult) -> None:
        """Come back when a delayed call is ready again, and when the endpoint's pause ends."""
        loop = asyncio.get_running_loop()
        # The queue's worker forgets an idle endpoint worker, so by then there may be another.
        wake = partial(self._worker.wake, str(self._endpoint_id))
        for each in request.settlements:
            if each.delay:
                loop.call_later(each.delay, wake)
        if result.wait:
            if self._pause_timer:
                self._pause_timer.cancel()
            self._pause_timer = loop.call_later(result.wait + 0.001, wake)

    def _start(self, call: PreparedCall) -> None:
        task = asyncio.create_task(call.make())
        self._in_flight[task] = call.claim
        task.add_done_callback(self._on_call_ended)

    def _on_call_ended(self, task: asyncio.Task[Settlement]) -> None:
        claim = self._in_flight.pop(task)
        if task.cancelled():
            return
        error = task.exception()
        settlement = internal_failure(claim, error) if error else task.result()
        self._uncommitted.append(settlement)
        if not (_went_well(settlement) and self._exchange_is_fresh):
            self._may_start_standby = False
        self._vacant_slots += 1
        self._start_standby()
        # If there is no call for a vacant slot, a new one will bring a wake-up.
        no_slot_waits = not self._vacant_slots or self._nothing_more_ready
        if no_slot_waits and self._in_flight and self._may_start_standby and self._worker.is_claiming:
            self._exchange_soon(_seconds_to_gather(settlement))
        else:
            self._exchange_now()

    def _start_standby(self) -> None:
        """Start a standby call in each vacant slot, which the ledger still counts as this worker's."""
        if not (self._may_start_standby and self._exchange_is_fresh and self._worker.is_claiming):
            return
        while self._vacant_slots and self._standby:
            self._vacant_slots -= 1
            self._start(self._standby.popleft())


def internal_failure(claim: Claim, error: BaseException) -> Settlement:
    """Log an unexpected error, and fail only the call that met it. Retrying its job makes the call again."""
    log.error("A call of %s failed", claim.run_id, exc_info=error, extra={"job": claim.run_id})
    detail = f"Snellen met an internal error ({type(error).__name__}); its log has the details."
    return Settlement(claim, failure("internal", detail))


def _went_well(settlement: Settlement) -> bool:
    return settlement.result is not None and not settlement.result.failed


def _seconds_to_gather(settlement: Settlement) -> float:
    """Return how long a reply may wait for its commit. An answer waits least, since a judge needs it."""
    seconds = settlement.result.seconds if settlement.result else None
    if settlement.claim.kind == Kind.ANSWER or not seconds:
        return _SHORTEST_GATHER_SECONDS
    # Standby calls keep the slots full for about as long as a call takes.
    return min(max(seconds / 3, _SHORTEST_GATHER_SECONDS), _LONGEST_GATHER_SECONDS)
