"""Works on one queue's calls."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import psycopg

from snellen.core import calls
from snellen.core.calls import Kind, Result
from snellen.core.chat import Prompt
from snellen.core.errors import SnellenError
from snellen.runtime import pictures
from snellen.runtime.caller import Caller
from snellen.runtime.ledger import calls as ledger_calls
from snellen.runtime.ledger import lanes
from snellen.runtime.ledger.exchange import Desk
from snellen.runtime.ledger.records import Claim, Settlement, Work
from snellen.runtime.messages import copy_of
from snellen.runtime.node import Node
from snellen.runtime.pump import Pump
from snellen.runtime.status import is_passing
from snellen.v1.model_pb2 import Model

CRASHES = 5
_CALLERS = 256
_AHEAD_SECONDS = 0.15


async def _settled(settlement: Settlement) -> Settlement:
    return settlement


class Worker:
    def __init__(self, node: Node, queue: str, slots: int) -> None:
        self.node, self.queue, self._slots = node, queue, slots
        self._pumps: dict[str, Pump] = {}
        self._callers: OrderedDict[tuple[int, tuple[int, int]], Caller] = OrderedDict()
        self._ahead: list[tuple[str, str, list[str]]] = []
        self._draining = False

    def wake(self, endpoint_id: str) -> None:
        if self._draining:
            return
        if endpoint_id not in self._pumps:
            self._pumps = {key: pump for key, pump in self._pumps.items() if not pump.idle}
            node = self.node
            desk = Desk(node.worker_id, node.host, self.queue, int(endpoint_id), node.settings.outage_seconds)
            self._pumps[endpoint_id] = Pump(self, desk)
        self._pumps[endpoint_id].wake()

    @property
    def held(self) -> int:
        return sum(pump.held for pump in self._pumps.values())

    @property
    def is_claiming(self) -> bool:
        return not self._draining

    def room(self, freed: int) -> int:
        return max(0, self._slots - self.held + freed) if self.is_claiming else 0

    def stop_claiming(self) -> None:
        self._draining = True

    @property
    def idle(self) -> bool:
        return all(pump.idle for pump in self._pumps.values())

    def abandon(self) -> None:
        for pump in self._pumps.values():
            pump.abandon()

    async def prepare(self, claims: Sequence[Claim]) -> list[tuple[Claim, Work]]:
        """The work that settles each claim. Looks the whole batch up in the verdict cache at once."""
        settled: list[Settlement] = []
        to_call: list[tuple[Caller, Claim, Prompt, str | None]] = []
        for claim in claims:
            if result := _without_call(claim):
                settled.append(Settlement(claim, result))
                continue
            try:
                caller = await self._caller(claim)
            except SnellenError as error:
                settled.append(Settlement(claim, stop=(error.reason.lower(), str(error))))
                continue
            options = caller.lane.options
            if claim.kind == Kind.PROBE:
                prompt = calls.probe_prompt(options)
            else:
                prompt = calls.render(claim.kind, claim.input, claim.variant, claim.needs, options)
            if calls.shows_images(claim.kind):
                ahead = claim.input["images"] if claim.standby else claim.images_ahead
                self._plan_fetch(caller.tenant, claim.input["revision"], ahead)
            to_call.append((caller, claim, prompt, caller.cache_key(claim, prompt)))

        cached: dict[str | None, Result] = {}
        if keys := [
            key for caller, _, _, key in to_call if key and not caller.lane.options["fresh_verdicts"]
        ]:
            async with self.node.database.connect() as connection:
                cached.update(await ledger_calls.cached(connection, keys))
        works: list[tuple[Claim, Work]] = []
        for caller, claim, prompt, key in to_call:
            if key in cached and not caller.lane.options["fresh_verdicts"]:
                settled.append(Settlement(claim, cached[key]))
            else:
                works.append((claim, partial(self._call, caller, claim, prompt, key)))
        return works + [(each.claim, partial(_settled, each)) for each in settled]

    async def _caller(self, claim: Claim) -> Caller:
        key = claim.lane_id, claim.lane_version
        if key not in self._callers:
            async with self.node.database.connect() as connection:
                tenant, lane = await lanes.for_worker(connection, claim.lane_id)
            model = copy_of(lane.settings.model)
            model.credentials.CopyFrom(self.node.keyring.unseal(lane.settings.sealed))
            backend = self.node.backend(
                self._addressed(model), lane.settings.adaptations, named=bool(lane.endpoint)
            )
            self._callers[key] = Caller(tenant, lane, backend, self.node.settings.outage_seconds)
            if len(self._callers) > _CALLERS:
                self._callers.popitem(last=False)
        self._callers.move_to_end(key)
        return self._callers[key]

    def _addressed(self, model: Model) -> Model:
        return model

    async def _call(self, caller: Caller, claim: Claim, prompt: Prompt, cache_key: str | None) -> Settlement:
        if calls.shows_images(claim.kind):
            try:
                shown = await self.node.pictures.of(caller.tenant, claim.input)
            except SnellenError as error:
                if is_passing(error):
                    return Settlement(claim, delay=1, pause=1, stall=f"Cannot fetch images. {error}")
                return Settlement(claim, calls.failure("image_missing", str(error)))
            prompt = replace(
                prompt, pictures=await pictures.fit(shown, caller.lane.model.sampling.max_image_side)
            )
        if time.monotonic() > claim.lease_end:
            return Settlement(claim)  # this process was frozen, and another may have made the call since
        streamed = claim.kind == Kind.ANSWER and claim.input.get("streamed")
        settlement = await caller.call(claim, prompt, partial(self._share, claim) if streamed else None)
        if settlement.result and not settlement.result.failed:
            settlement.cache_key = cache_key
        return settlement

    async def _share(self, claim: Claim, text: str) -> None:
        with suppress(psycopg.Error):  # the whole answer follows in any case
            async with self.node.database.connect() as connection:
                await ledger_calls.save_partial(connection, claim.run_id, text)

    def _plan_fetch(self, tenant: str, revision: str, hashes: list[str]) -> None:
        """A little later, so that the requests go out first and the fetches make a batch."""
        if not self._ahead:
            asyncio.get_running_loop().call_later(_AHEAD_SECONDS, self._fetch_ahead)
        self._ahead.append((tenant, revision, hashes))

    def _fetch_ahead(self) -> None:
        planned, self._ahead = self._ahead, []
        for each in () if self._draining else planned:
            self.node.pictures.fetch_ahead(*each)


def _without_call(claim: Claim) -> Result | None:
    if claim.crashes >= CRASHES:
        return calls.failure("crashed_workers", f"Set aside after {CRASHES} workers ended while holding it.")
    return calls.by_rule(claim.kind, claim.input, claim.variant, claim.needs)
