"""Decides what a failed request means: to try again, to wait, to give the item up or to stop the job."""

import asyncio
import random
import re
import time
from collections.abc import Awaitable, Callable, Set

from snellen.backends.adaptations import ONLY_BATCHES
from snellen.core.calls import Kind, Result, failure
from snellen.core.chat import Blame, Fault, Outcome
from snellen.core.text import storable
from snellen.ledger.records import Claim, Participant, Settlement
from snellen.worker.failure_runs import RUN_LENGTH, FailureRun

ATTEMPTS = 5
REFUSED_ATTEMPTS = 3  # after a 4xx that does not say whose fault it is
BATCH_ATTEMPTS = 3  # after these, a call is sent directly
# Values of `Claim.timeouts`.
IN_DOUBT = 1  # its timeout may have been the server's, so it goes again as it was, once the probe passes
LIMITED = 2  # its timeout was its own, so it gets a token limit
EMPTY_REPLY = "empty_reply"
OTHER_MODEL = "other_model"
_BACKOFF_SECONDS = 0.5
_PROBE_ATTEMPTS = 3
_PROBE_SHARED_SECONDS = 2.0
_LONGEST_WAIT = 900.0
_UNAVAILABLE_STATUSES = (429, 502, 503, 529)  # by which a server speaks of itself, and not of the request
_BUSY_STATUSES = (429, 503, 529)
_STRAIN_CAUSES = ("timeout", "server_error", "broken_connection")
_MOST_BAD_ITEMS = 64  # in a row, unless the endpoint says that the requests are at fault


class FaultPolicy:
    """Settles one participant's failed requests. An outage uses up no attempts, so it costs no item."""

    def __init__(
        self, participant: Participant, outage_seconds: float, probe: Callable[[], Awaitable[object]]
    ) -> None:
        """`probe` sends the small request that tests the endpoint, and raises `Fault` if that fails."""
        self._role = participant.role
        self._name = participant.model.name
        self._slots = participant.model.limits.concurrency
        self._outage_seconds = outage_seconds
        self._probe = probe
        self._has_answered = participant.usage.replies > 1  # the first reply is to the probe
        self._run = FailureRun(longest_gap=outage_seconds)
        self._throttled_since: float | None = None
        self._throttle_end = 0.0
        self._check: asyncio.Task[Fault | None] | None = None
        self._check_time = 0.0

    def on_reply(self, call: int, start: float) -> None:
        """Record that an item's request, sent at `start` by the monotonic clock, was answered."""
        self._has_answered = True
        self._throttled_since = None
        self._run.answered(call, start)

    async def settle(self, settlement: Settlement, fault: Fault, start: float) -> None:
        """Fill in the settlement of a call whose request, sent at `start`, has failed."""
        if settlement.claim.kind == Kind.PROBE:
            self._settle_probe(settlement, fault)
        elif fault.blame == Blame.THROTTLED:
            await self._wait_as_told(settlement, fault, start)
        elif fault.blame == Blame.ENDPOINT:
            await self._stop_if_confirmed(settlement, fault, start)
        elif fault.blame == Blame.ITEM and fault.certain:
            settlement.result = self.given_up(fault)
        elif fault.cause == "unreachable":
            self._wait_for_endpoint(settlement, fault)
        else:
            await self._try_again(settlement, fault, start)
            settlement.strained = fault.cause in _STRAIN_CAUSES and not settlement.stall
        settlement.refused = fault.status in _BUSY_STATUSES
        if settlement.result:
            self._run.forget(settlement.claim.id)
        if settlement.stop:
            self._run.unexplained.clear()
            self._throttled_since = None

    async def wait_unless_up(self, claim: Claim) -> Settlement | None:
        """Probe the endpoint. Return a settlement that makes the call wait, or None if it can be sent."""
        fault = await self._probe_fault()
        if fault is None or not fault.will_pass:
            return None
        settlement = Settlement(claim, refused=fault.status in _BUSY_STATUSES)
        self._wait_for_endpoint(settlement, fault)
        return settlement

    def settle_batched(self, settlement: Settlement, fault: Fault, adaptations: Set[str]) -> None:
        """Fill in the settlement of a call whose line of a batch has failed."""
        claim = settlement.claim
        if fault.blame == Blame.ENDPOINT and fault.certain:
            settlement.stop = fault.cause, self.describe(fault.detail)
            return
        # Sent directly, a refused request can be changed to suit the endpoint, or its fault confirmed.
        claim.attempts = claim.attempts + 1 if fault.will_pass else BATCH_ATTEMPTS
        if claim.attempts >= BATCH_ATTEMPTS and ONLY_BATCHES in adaptations:
            settlement.result = self.given_up(fault)

    def given_up(self, fault: Fault) -> Result:
        """Return the result of a call that is given up."""
        if fault.cause == EMPTY_REPLY:
            return Result(Outcome.EMPTY)  # the model's own answer after all, which fails its rubrics
        cause = fault.cause if self._role == "model" else f"{self._role}_{fault.cause}"
        return failure(cause, storable(fault.detail))

    def describe(self, detail: str) -> str:
        """Return a fault's detail as a sentence that says whose it is."""
        return storable(f"The {self._role} {self._name}: {detail.rstrip('.')}.")

    def _settle_probe(self, settlement: Settlement, fault: Fault) -> None:
        claim = settlement.claim
        if fault.blame == Blame.ENDPOINT:
            settlement.stop = fault.cause, self.describe(fault.detail)
        elif fault.cause in ("context_overflow", "over_rate_limit"):
            # The probe is tiny, so the settings are at fault, and every item would fail too.
            detail = f"it refuses even the probe as too long, so lower its max_tokens. {fault.detail}"
            settlement.stop = "setting_refused", self.describe(detail)
        elif fault.cause == "unreachable":
            claim.attempts += 1
            settlement.delay = 0.5
            if claim.attempts >= _PROBE_ATTEMPTS:
                claim.attempts = 0
                settlement.stop = fault.cause, self.describe(fault.detail)
        else:
            warnings = [] if fault.blame == Blame.THROTTLED else [f"the probe failed: {fault.detail}"]
            settlement.result = Result(Outcome.EMPTY, data={"warnings": warnings})

    async def _stop_if_confirmed(self, settlement: Settlement, fault: Fault, start: float) -> None:
        """Stop the job, unless the fault is uncertain and the probe shows that it is about this request."""
        confirmed = fault.certain
        if not confirmed:
            probe_fault = await self._probe_fault()
            confirmed = probe_fault is not None and probe_fault.blame == Blame.ENDPOINT
        # A spending limit may let the tiny probe through, but several items will not all quote one.
        if confirmed or (fault.cause == "quota_exhausted" and self._run.is_on):
            settlement.stop = fault.cause, self.describe(fault.detail)
            return
        cause = fault.cause if fault.cause in ("forbidden", "wrong_url") else "bad_request"
        await self._try_again(settlement, Fault(Blame.ITEM, cause, fault.detail, status=fault.status), start)

    async def _wait_as_told(self, settlement: Settlement, fault: Fault, start: float) -> None:
        now = time.monotonic()
        # A wait that ended long ago belongs to a time before the job was stopped and resumed.
        if self._throttled_since is None or start > self._throttle_end + self._outage_seconds:
            self._throttled_since = now
        waited = now - self._throttled_since
        # A limit per minute is common, so a minute without progress is no cause for alarm.
        is_quota = fault.cause == "quota_exhausted"
        patience = self._outage_seconds * (1.1 if is_quota else 2)
        seconds = fault.retry_after
        if seconds is None:
            seconds = min(max(1.0, waited / 2), patience / 8)
        self._throttle_end = now + min(seconds, _LONGEST_WAIT)
        why = self.describe(fault.detail)
        if seconds > _LONGEST_WAIT:
            settlement.stop = fault.cause, f"{why} It asks for a wait of {seconds:,.0f} s."
        elif waited > patience and (is_quota or await self._probe_fault()):
            settlement.stop = fault.cause, f"No progress for {waited:.0f} s. {why}"
            settlement.outage_cause = "" if is_quota else fault.cause
        elif waited > patience:
            await self._try_again(settlement, fault, start)
        else:
            settlement.throttled = True
            settlement.pause = max(seconds, 0.05)
            settlement.stall = why

    def _wait_for_endpoint(self, settlement: Settlement, fault: Fault) -> None:
        """Pause an endpoint that fails the probe too. The ledger stops the job if that lasts."""
        claim = settlement.claim
        claim.attempts = 0
        claim.timeouts = min(claim.timeouts, LIMITED)
        settlement.pause = min(2.0, self._outage_seconds / 4)
        if fault.status in _BUSY_STATUSES:
            # A server that is only full refuses the probe too, so the pauses start short.
            settlement.pause = min(settlement.pause, max(time.monotonic() - self._run.start, 0.1))
        settlement.stall = self.describe(fault.detail)
        settlement.outage_cause = "endpoint_down"

    async def _try_again(self, settlement: Settlement, fault: Fault, start: float) -> None:
        """Settle a failure that may be the item's or the endpoint's."""
        claim = settlement.claim
        now = time.monotonic()
        # A model that has never said anything is more likely broken than down, and is scored as it is.
        is_silent_model = fault.cause == EMPTY_REPLY and not self._has_answered
        if not is_silent_model:
            self._run.failed(claim.id, start, now)
        attempts = REFUSED_ATTEMPTS if fault.blame == Blame.ITEM else ATTEMPTS
        is_last = claim.attempts + 1 >= attempts or claim.id in self._run.given_up
        if (is_last or self._run.is_on) and await self._fails_probe_too(claim.id, fault):
            if fault.blame == Blame.ITEM and not self._has_answered:
                why = self.describe(fault.detail)
                settlement.stop = "requests_refused", f"Even the probe is refused. {why}"
            else:
                self._wait_for_endpoint(settlement, fault)
        elif self._run.is_on:
            await self._wait_out_run(settlement, fault)
        elif is_last:
            settlement.result = self.given_up(fault)
        else:
            claim.attempts += 1
            first_backoff = min(_BACKOFF_SECONDS, self._outage_seconds / 30)
            backoff = first_backoff * 2 ** (claim.attempts - 1) * random.uniform(0.5, 1.5)
            # Long enough for other calls to be tried meanwhile, which shows whose fault this was.
            others_tried = min(RUN_LENGTH * (now - start), self._outage_seconds / 4)
            settlement.delay = max(backoff, others_tried, min(fault.retry_after or 0, _LONGEST_WAIT))

    async def _wait_out_run(self, settlement: Settlement, fault: Fault) -> None:
        """Slow down while calls keep failing but the probe passes, and decide once that has lasted."""
        claim = settlement.claim
        claim.attempts = 0
        claim.timeouts = min(claim.timeouts, LIMITED)
        seconds = time.monotonic() - self._run.start
        failures = f"{len(self._run.unexplained):,} calls in a row have failed, though the probe passes."
        stall = f"{failures} {self.describe(fault.detail)}"
        if seconds >= self._outage_seconds:
            if self._is_down(fault):
                settlement.stop = "endpoint_down", f"No progress for {seconds:.0f} s. {stall}"
            else:
                self._run.give_up()
            return
        settlement.stall = stall
        step = self._outage_seconds / 60
        slots = self._slots or max(claim.load, 1)
        # The failed calls take half the slots at most, so that the job gets past a run of bad items.
        settlement.delay = min(2 * step * len(self._run.unexplained) / slots, self._outage_seconds / 2)
        # Waiting in the slot slows only this job, where a pause would hold up all who share the endpoint.
        is_billed = fault.cause in (EMPTY_REPLY, OTHER_MODEL)
        wait = max(5 * step if is_billed else step, fault.retry_after or 0)
        if fault.status in _BUSY_STATUSES and not self._slots:
            wait = min(wait, seconds)  # the search for slots must hear of it before it takes more
        await asyncio.sleep(min(wait, self._outage_seconds / 10))

    def _is_down(self, fault: Fault) -> bool:
        """Say whether a run of failures that has lasted is the endpoint's, or else a run of bad items."""
        if fault.status in _UNAVAILABLE_STATUSES or not self._has_answered:
            return True
        return fault.blame != Blame.ITEM and len(self._run.unexplained) > _MOST_BAD_ITEMS

    async def _fails_probe_too(self, call: int, fault: Fault) -> bool:
        probe_fault = await self._probe_fault()
        if probe_fault is None:
            return False
        if probe_fault.blame != Blame.ITEM:
            return True
        # The probe may be refused for reasons of its own. An account's error is the same for every request.
        return call not in self._run.own and _gist(probe_fault) == _gist(fault)

    async def _probe_fault(self) -> Fault | None:
        """Probe the endpoint in the failed call's slot. Calls that fail together share one probe."""
        is_stale = time.monotonic() - self._check_time > _PROBE_SHARED_SECONDS
        if self._check is None or (self._check.done() and is_stale):
            self._check = asyncio.create_task(self._send_probe())
        return await asyncio.shield(self._check)

    async def _send_probe(self) -> Fault | None:
        try:
            await self._probe()
        except Fault as fault:
            return fault
        finally:
            self._check_time = time.monotonic()
        return None


def _gist(fault: Fault) -> str:
    """Return an error's text without its figures and request ids."""
    return re.sub(r"\S*\d\S*", "", fault.detail)
