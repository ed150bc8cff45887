"""Works on one queue's calls: it keeps a loop for each endpoint, and turns claims into requests."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import psycopg
from cachetools import LRUCache

from snellen.core.calls import Kind, Result, failure
from snellen.core.chat import Prompt
from snellen.core.errors import SnellenError
from snellen.core.isolation import Turns
from snellen.ledger import calls as ledger_calls
from snellen.ledger import participants
from snellen.ledger.records import Claim, ClaimScope, Settlement
from snellen.methods.calls import KINDS
from snellen.platform.database import is_outage
from snellen.platform.rpc import explain
from snellen.platform.status import is_passing
from snellen.worker.caller import Caller
from snellen.worker.endpoint_worker import EndpointWorker, PreparedCall, internal_failure
from snellen.worker.node import Node

log = logging.getLogger(__name__)
CRASHES = 5  # a call is set aside after this many workers ended while they held it
_CALLERS_KEPT = 256
_FETCH_AHEAD_SECONDS = 0.15


class QueueWorker:
    """`slots` is the most calls that it holds at once, over all endpoints."""

    def __init__(self, node: Node, queue: str, slots: int) -> None:
        self.node = node
        self.queue = queue
        self.scope = ClaimScope(node.worker_id, node.host, queue, node.settings.outage_seconds)
        self._slots = slots
        self._endpoint_workers: dict[str, EndpointWorker] = {}
        self._callers: LRUCache[tuple[int, int], Caller] = LRUCache(_CALLERS_KEPT)
        self._images_ahead: list[tuple[Caller, Claim]] = []
        self._turns = Turns()
        self._draining = False

    def wake(self, endpoint_id: str) -> None:
        """Look for work at this endpoint."""
        if self._draining:
            return
        if endpoint_id not in self._endpoint_workers:
            self._endpoint_workers = {
                key: each for key, each in self._endpoint_workers.items() if not each.idle
            }
            self._endpoint_workers[endpoint_id] = EndpointWorker(self, int(endpoint_id))
        self._endpoint_workers[endpoint_id].wake()

    @property
    def held(self) -> int:
        """How many calls are in flight, or have ended and are not yet committed."""
        return sum(each.held for each in self._endpoint_workers.values())

    @property
    def idle(self) -> bool:
        return all(each.idle for each in self._endpoint_workers.values())

    @property
    def is_claiming(self) -> bool:
        return not self._draining

    def room(self, freed: int) -> int:
        """Return how many more calls it can take, once `freed` of those that it holds are committed."""
        if not self.is_claiming:
            return 0
        return max(0, self._slots - self.held + freed)

    def stop_claiming(self) -> None:
        self._draining = True

    def abandon(self) -> None:
        """Cancel the calls in flight. Their replies are lost."""
        for each in self._endpoint_workers.values():
            each.abandon()

    async def prepare(self, claims: Sequence[Claim], endpoint_id: int) -> list[PreparedCall]:
        """Return how to settle each claim. This raises only in an outage of the database."""
        prepared = []
        for claim in claims:
            try:
                prepared.append(await self._prepare_one(claim, endpoint_id))
            except Exception as error:
                if is_outage(error):
                    raise
                prepared.append(_settled(internal_failure(claim, error)))
        cached = await self._cached_results([call.cache_key for call in prepared if call.cache_key])
        return [
            _settled(Settlement(call.claim, cached[call.cache_key])) if call.cache_key in cached else call
            for call in prepared
        ]

    async def _prepare_one(self, claim: Claim, endpoint_id: int) -> PreparedCall:
        if claim.crashes >= CRASHES:
            detail = f"Set aside after {CRASHES} workers ended while holding it."
            return _settled(Settlement(claim, failure("crashed_workers", detail)))
        if result := KINDS[claim.kind].by_rule(claim.call()):
            return _settled(Settlement(claim, result))
        if KINDS[claim.kind].compute:
            return PreparedCall(claim, partial(self._compute, claim, endpoint_id))
        try:
            caller = await self.caller_for(claim.participant_id, claim.participant_version)
        except Exception as raised:
            if is_outage(raised):
                raise
            # All the participant's calls would fail alike, so the run stops, and can be retried.
            error = explain(raised)
            return _settled(Settlement(claim, stop=(error.reason.lower(), str(error))))
        prompt = caller.render(claim)
        if not caller.goes_in_batch(claim):
            self._fetch_soon(caller, claim)
        wants_fresh = caller.participant.options.get("fresh_verdicts")
        cache_key = None if wants_fresh else caller.cache_key(claim, prompt)
        return PreparedCall(claim, partial(self._call, caller, claim, prompt), cache_key)

    async def _cached_results(self, keys: list[str]) -> dict[str, Result]:
        if not keys:
            return {}
        try:
            return await ledger_calls.cached(self.node.database, keys)
        except Exception as error:
            if is_outage(error):
                raise
            log.exception("The verdict cache cannot be read, so the judge is asked")
            return {}

    async def caller_for(self, participant_id: int, version: int) -> Caller:
        """Return the participant's caller, which is made anew when its settings have changed."""
        key = (participant_id, version)
        if caller := self._callers.get(key):
            return caller
        participant, tenant = await participants.with_tenant(self.node.database, participant_id)
        backend = await self.node.backend(tenant, participant)
        caller = Caller(tenant, participant, backend, self.node.pictures, self.node.settings.outage_seconds)
        self._callers[key] = caller
        return caller

    async def _call(self, caller: Caller, claim: Claim, prompt: Prompt) -> Settlement:
        """Fetch the call's pictures, and make it."""
        if caller.goes_in_batch(claim):
            return Settlement(claim, for_batch=True)
        try:
            prompt = await caller.with_pictures(claim, prompt)
        except SnellenError as error:
            if is_passing(error):
                return Settlement(claim, delay=1, pause=1, stall=f"Cannot fetch images. {error}")
            return Settlement(claim, failure("image_missing", str(error)))
        await caller.ramp_up.wait_for_turn()
        if time.monotonic() > claim.lease_end:
            return Settlement(claim)  # this process was frozen, and another may have made the call since
        on_text = None
        if claim.kind == Kind.ANSWER and claim.input.get("streamed"):
            on_text = partial(self._save_partial, claim)
        return await caller.call(claim, prompt, on_text)

    async def _compute(self, claim: Claim, endpoint_id: int) -> Settlement:
        """Settle a call that needs no model. Each tenant has one grading endpoint, so tenants take turns."""
        compute = KINDS[claim.kind].compute
        assert compute
        result = await self._turns.run(endpoint_id, claim.run_id, partial(compute, claim.call()))
        return Settlement(claim, result)

    async def _save_partial(self, claim: Claim, text: str) -> None:
        with suppress(psycopg.Error):  # the whole answer follows in any case
            await ledger_calls.save_partial(self.node.database, claim.run_id, text)

    def _fetch_soon(self, caller: Caller, claim: Claim) -> None:
        """Fetch images a little later, so that the requests go out first and the fetches make a batch."""
        if not self._images_ahead:
            asyncio.get_running_loop().call_later(_FETCH_AHEAD_SECONDS, self._fetch_ahead)
        self._images_ahead.append((caller, claim))

    def _fetch_ahead(self) -> None:
        if not self._draining:
            for caller, claim in self._images_ahead:
                caller.fetch_ahead(claim, claim.input["images"] if claim.standby else claim.images_ahead)
        self._images_ahead = []


def _settled(settlement: Settlement) -> PreparedCall:
    """Return a call that has nothing left to do."""
    return PreparedCall(settlement.claim, lambda: asyncio.sleep(0, settlement))
