"""Makes one participant's calls, and turns each reply into a result."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from snellen.backends.adaptations import ONLY_BATCHES
from snellen.backends.base import Backend
from snellen.core import images
from snellen.core.calls import Kind, Result, failure
from snellen.core.chat import Blame, Fault, Outcome, Prompt, Reply, ReplyFacts
from snellen.core.messages import digest
from snellen.core.probe import names_the_colour, quoted, says_no_image
from snellen.core.text import storable
from snellen.core.verdicts import Unreadable
from snellen.ledger.records import Claim, Participant, Settlement, Usage
from snellen.methods import calls
from snellen.methods.calls import KINDS
from snellen.platform.metrics import EndpointMeter
from snellen.worker import costs
from snellen.worker.answering_model import AnsweringModel
from snellen.worker.faults import BATCH_ATTEMPTS, EMPTY_REPLY, IN_DOUBT, LIMITED, OTHER_MODEL, FaultPolicy
from snellen.worker.pictures import Pictures
from snellen.worker.ramp_up import RampUp

log = logging.getLogger(__name__)
OnText = Callable[[str], Awaitable[None]]
ASKS = 3  # of a judge whose verdict is unreadable
LOOP_TOKENS = 8_192  # the limit after a first timeout, unless the model has given longer replies
_FEWEST_LOOP_TOKENS = 256
_STREAM_SECONDS = 0.1


class Caller:
    def __init__(
        self,
        tenant: str,
        participant: Participant,
        backend: Backend,
        pictures: Pictures,
        outage_seconds: float,
    ) -> None:
        self.tenant = tenant
        self.participant = participant
        self.max_side = self.participant.model.sampling.max_image_side
        self.ramp_up = RampUp()
        self.backend = backend
        self.meter = EndpointMeter(participant.model.endpoint)
        self.faults = FaultPolicy(participant, outage_seconds, self._probe)
        self._answering = AnsweringModel(backend.model, self.participant.adaptations)
        self._pictures = pictures
        self._last_reply = (0.0, 0.0)  # when the latest request that has a reply was sent, and answered
        self._longest_reply = participant.longest_answer

    def cache_key(self, claim: Claim, prompt: Prompt) -> str | None:
        """Return a verdict's key in the cache. Answers have none, since the model behind a name changes."""
        if not KINDS[claim.kind].cached:
            return None
        shown = [claim.input["images"], claim.input.get("pictures")] if KINDS[claim.kind].shows_images else []
        polarities = [rubric.negative for rubric in prompt.rubrics]
        return digest(
            [self.tenant, self.participant.options["judge_id"], claim.kind, prompt.text, polarities, shown]
        )

    async def call(self, claim: Claim, prompt: Prompt, on_text: OnText | None = None) -> Settlement:
        """Ask the model once, and say how that leaves the call. `on_text` gets the answer as it grows."""
        if claim.timeouts == IN_DOUBT and (waiting := await self.faults.wait_unless_up(claim)):
            return waiting
        settlement = Settlement(claim, usage=Usage(requests=1))
        start = time.monotonic()
        try:
            if claim.kind == Kind.PROBE:
                reply = await self._first_probe()
            elif on_text:
                reply = await self._stream(prompt, on_text)
            else:
                reply = await self._complete(claim, prompt)
            seconds = reply.seconds or time.monotonic() - start
            self.ramp_up.on_reply(seconds)
            self.accept(settlement, prompt, reply, seconds=seconds)
        except Fault as fault:
            self.meter.fault(fault)
            if fault.cause == "no_direct_calls" and claim.kind == Kind.PROBE and self.participant.model.batch:
                self.backend.adaptations |= {ONLY_BATCHES}
                settlement.result = Result(Outcome.EMPTY, data={"warnings": []})
            elif fault.cause == "timeout" and self._was_queued(start):
                settlement.strained = settlement.throttled = True  # so it goes again, among fewer calls
            elif self._will_go_again(claim, fault, start):
                settlement.strained = fault.cause == "timeout"
            else:
                await self.faults.settle(settlement, fault, start)
        else:
            if claim.kind != Kind.PROBE:
                self.faults.on_reply(claim.id, start)
                self._last_reply = max(self._last_reply, (start, time.monotonic()))
        settlement.adaptations = self.backend.adaptations | self._answering.adaptations
        result = settlement.result
        if result is None and not settlement.stop:
            self.meter.retries.inc()
        elif result and result.failed:
            log.warning("A %s call is given up: %s", claim.kind, result.cause, extra={"job": claim.run_id})
        return settlement

    def render(self, claim: Claim) -> Prompt:
        """Return the call's prompt, which still lacks its pictures."""
        return KINDS[claim.kind].render(claim.call(self.participant.options))

    def fetch_ahead(self, claim: Claim, hashes: list[str]) -> None:
        """Start to fetch images that a call of this kind will need soon."""
        if self._shows_images(claim):
            self._pictures.fetch_ahead(self.tenant, claim.input["revision"], hashes, self.max_side)

    async def with_pictures(self, claim: Claim, prompt: Prompt) -> Prompt:
        if not self._shows_images(claim):
            return prompt
        return await self._pictures.add_to(prompt, self.tenant, claim.input, self.max_side)

    def _shows_images(self, claim: Claim) -> bool:
        return KINDS[claim.kind].shows_images and not self.participant.options.get("blind")

    def goes_in_batch(self, claim: Claim) -> bool:
        """Say whether a call is to be left for a batch, instead of being made now."""
        if not self.participant.model.batch or claim.kind == Kind.PROBE or claim.input.get("streamed"):
            return False
        return claim.attempts < BATCH_ATTEMPTS and not claim.timeouts

    async def _probe(self, prompt: Prompt | None = None) -> Reply:
        seconds = self.backend.probe_seconds
        try:
            async with asyncio.timeout(seconds):
                return await self.backend.complete(prompt or calls.probe_prompt(self.participant.options))
        except TimeoutError:
            raise Fault(Blame.TRANSIENT, "timeout", f"no reply in {seconds} s") from None

    async def _first_probe(self) -> Reply:
        """Probe the endpoint before its job, and raise `Fault` if that shows that pictures do not arrive."""
        prompt = calls.probe_prompt(self.participant.options)
        reply = await self._probe(prompt)
        if not prompt.pictures or prompt.moderation or names_the_colour(reply.text):
            return reply
        if says_no_image(reply.text):
            evidence = f"asked about a picture, it said {quoted(reply.text)}"
        elif await self._counts_no_picture(prompt, reply):
            evidence = "it cannot name a picture's colour, and counts as many tokens without the picture"
        else:
            return reply
        detail = f"images do not reach it: {evidence}. Check that the model, and any proxy, takes images"
        raise Fault(Blame.ENDPOINT, "images_dropped", detail)

    async def _counts_no_picture(self, prompt: Prompt, reply: Reply) -> bool:
        text_chars = len(self.participant.model.sampling.system_prompt + prompt.text)
        if reply.outcome != Outcome.ANSWERED or not 0 < (reply.prompt_tokens or 0) <= text_chars:
            return False  # there is no count, or it is too high to be that of the text alone
        return (await self._probe(replace(prompt, pictures=()))).prompt_tokens == reply.prompt_tokens

    async def _stream(self, prompt: Prompt, on_text: OnText) -> Reply:
        due = 0.0
        reply = Reply("", Outcome.EMPTY)
        async for reply in self.backend.stream_reply(prompt):
            if time.monotonic() >= due:
                due = time.monotonic() + _STREAM_SECONDS
                await on_text(reply.text)
        return reply

    async def _complete(self, claim: Claim, prompt: Prompt) -> Reply:
        """Ask for a whole reply. After a timeout of its own, a call gets a token limit, halved at each one.

        A model that loops would otherwise time out every time, and so escape being judged. A limit that the
        user gave ends loops already, and is never lowered.
        """
        prompt = calls.after_unreadable(prompt, claim.unreadable)
        if claim.timeouts < LIMITED or costs.token_limit(self.participant.model):
            return await self.backend.complete(prompt)
        limit = max(LOOP_TOKENS, 2 * self._longest_reply) >> (claim.timeouts - LIMITED)
        while True:
            try:
                reply = await self.backend.complete(replace(prompt, max_tokens=max(limit, 1)))
                return replace(reply, token_limit=limit)
            except Fault as fault:
                # The limit may be more than the model's context or the account's rate allows.
                if fault.blame != Blame.ITEM or limit <= _FEWEST_LOOP_TOKENS:
                    raise
            limit //= 2

    def _was_queued(self, start: float) -> bool:
        """Say whether a call that has timed out was still waiting its turn, and so is not to blame.

        It was, if the call just ahead of it was answered meanwhile, but slowly, and no later one has been.
        """
        sent, answered = self._last_reply
        return sent <= start < answered and answered - sent > (time.monotonic() - start) / 2

    def _will_go_again(self, claim: Claim, fault: Fault, start: float) -> bool:
        """Count a reply that would not end, and say whether that is no failure yet."""
        if claim.kind == Kind.PROBE or fault.cause not in ("timeout", "reply_too_large"):
            return False
        # If no later request was answered, the server may have hung, and a limit would cut off a good reply.
        is_own = fault.cause != "timeout" or self._last_reply[0] > start
        claim.timeouts = max(claim.timeouts + 1, LIMITED if is_own else IN_DOUBT)
        return claim.timeouts <= LIMITED

    def accept(
        self,
        settlement: Settlement,
        prompt: Prompt,
        reply: Reply,
        *,
        seconds: float | None = None,
        price_share: float = 1,
    ) -> None:
        """Pay for a reply and read it. Raises `Fault` if it is not this model's answer."""
        claim = settlement.claim
        usage = settlement.usage
        usage.prompt_tokens = reply.prompt_tokens or 0
        usage.completion_tokens = reply.completion_tokens or 0
        full_cost = costs.cost_of(reply, self.participant.model.prices)
        usage.cost = full_cost * price_share
        if not self._answering.accepts(reply.model) and claim.kind != Kind.PROBE:
            raise Fault(Blame.TRANSIENT, OTHER_MODEL, f"HTTP 200, but the reply is from {reply.model}")
        if reply.unexplained and claim.kind == Kind.ANSWER:
            raise Fault(Blame.TRANSIENT, EMPTY_REPLY, "HTTP 200, but the reply is empty")
        settlement.adaptations = self.backend.adaptations | self._answering.adaptations
        usage.replies = 1
        if reply.prompt_tokens is None or reply.completion_tokens is None:
            usage.replies_without_usage = 1
        self.meter.reply(seconds, usage.prompt_tokens, usage.completion_tokens)
        if reply.outcome == Outcome.ANSWERED:
            self._longest_reply = max(self._longest_reply, usage.completion_tokens)
        try:
            result = self._read(claim, prompt, reply)
        except Unreadable as why:
            self._on_unreadable(settlement, prompt, reply, why)
            return
        if claim.kind not in (Kind.ANSWER, Kind.PROBE):
            self.meter.readable.inc()
        facts = self._facts_of(claim, prompt, reply, usage, seconds)
        if price_share < 1:
            facts["batch_saving"] = full_cost - usage.cost
        if facts and claim.kind != Kind.FORM:  # a form's data is the form itself
            result = replace(result, data=result.data | {"reply": facts})
        settlement.result = replace(result, seconds=seconds)
        settlement.cache_key = None if result.failed else self.cache_key(claim, prompt)

    def _facts_of(
        self, claim: Claim, prompt: Prompt, reply: Reply, usage: Usage, seconds: float | None
    ) -> ReplyFacts:
        facts = ReplyFacts()
        if reply.model:
            facts["model"] = reply.model
        if reply.shrunk:
            facts["shrunk"] = True
        if sent := reply.shrunk or (prompt.pictures if self.max_side else ()):
            facts["image_size"] = list(images.size_of(sent[-1]))
        if reply.token_limit and reply.outcome in (Outcome.CUT_OFF, Outcome.EMPTY):
            facts["token_limit"] = reply.token_limit
        if claim.kind == Kind.PROBE:
            facts["prompt_tokens"] = usage.prompt_tokens
        if claim.kind == Kind.ANSWER:
            model = self.participant.model
            facts["usage"] = {"concurrency": model.limits.concurrency}
            if seconds is not None:
                facts["usage"]["latency"] = seconds
            if not usage.replies_without_usage:
                facts["usage"]["tokens"] = usage.completion_tokens
                if model.HasField("prices"):
                    facts["usage"]["cost"] = usage.cost
        return facts

    def _read(self, claim: Claim, prompt: Prompt, reply: Reply) -> Result:
        """Read a reply. Some servers put all that a judge says, verdicts too, in the field for reasoning."""
        if claim.kind == Kind.PROBE and prompt.schema and reply.unexplained and reply.reasoning:
            reply = _reasoning_as_text(reply)
        try:
            return KINDS[claim.kind].read(claim.call(), prompt, reply)
        except Unreadable:
            tries_verdicts = "{" in reply.text or "[[" in reply.text
            if claim.kind == Kind.ANSWER or tries_verdicts or not reply.reasoning:
                raise
            return KINDS[claim.kind].read(claim.call(), prompt, _reasoning_as_text(reply))

    def _on_unreadable(self, settlement: Settlement, prompt: Prompt, reply: Reply, why: Unreadable) -> None:
        self.meter.unreadable.inc()
        settlement.usage.unreadable = 1
        settlement.claim.unreadable += 1
        if settlement.claim.unreadable >= ASKS:
            cause = "unreadable_reply" if prompt.ask else "unreadable_verdict"
            detail = f"Asked {ASKS} times. The last reply: {why}. It began: {reply.text[:200]!r}"
            settlement.result = failure(cause, storable(detail))


def _reasoning_as_text(reply: Reply) -> Reply:
    return replace(reply, text=reply.reasoning, outcome=Outcome.ANSWERED)
