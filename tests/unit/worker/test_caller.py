"""The caller and its policy for faults, with a backend that plays a script."""

import asyncio
import json
import time
from collections import Counter
from dataclasses import replace
from functools import partial

import pytest

from snellen.backends.base import Backend
from snellen.core.calls import Result
from snellen.core.chat import Blame, Fault, Outcome, Prompt, Reply, Rubric
from snellen.ledger.records import Claim, Participant
from snellen.v1.model_pb2 import Model
from snellen.worker import faults
from snellen.worker.caller import Caller
from tests.support.ledger import question

OUTAGE_SECONDS = 60
FINE = Reply("A cat.", prompt_tokens=1_000, completion_tokens=100, model="m")
EMPTY = replace(FINE, text="", outcome=Outcome.EMPTY, unexplained=True)
FALLBACK = replace(FINE, model="tiny")
TIMEOUT = Fault(Blame.TRANSIENT, "timeout", "no whole reply in 9 s")
UNAVAILABLE = Fault(Blame.TRANSIENT, "server_error", "HTTP 503", status=503)
CRASH = Fault(Blame.TRANSIENT, "server_error", "HTTP 500", status=500)
REFUSED = Fault(Blame.ITEM, "bad_request", "HTTP 400: No.", status=400, certain=False)
NO_CREDIT = Fault(Blame.ENDPOINT, "quota_exhausted", "HTTP 400: No credit.", status=400, certain=False)
QUOTA = Fault(Blame.THROTTLED, "quota_exhausted", "HTTP 429: Quota.", status=429)


class Scripted(Backend):
    """`script(item, prompt)` gives a reply, a fault, or None for a fine reply. A probe's item is None."""

    def __init__(self, model, script):
        super().__init__(model, None)
        self.script = script
        self.asked = Counter()

    async def complete(self, prompt):
        item = int(prompt.text.split()[1]) if prompt.text.startswith("item") else None
        self.asked[item] += 1
        await asyncio.sleep(0)
        reply = self.script(item, prompt) or FINE
        if isinstance(reply, Fault):
            raise reply
        return reply


class Job:
    """Makes calls in their order and as late as their settlements say, as the ledger does."""

    def __init__(self, script, role="model", **settings):
        model = Model(name="m", url="http://m.invalid", limits={"concurrency": 4}, **settings)
        self.backend = Scripted(model, script)
        participant = Participant(role, "inference", model)
        participant.options["judge_id"] = "judge"
        self.caller = Caller("default", participant, self.backend, None, OUTAGE_SECONDS)
        self.results, self.stalls, self.cost, self.stop = {}, [], 0, None

    async def run(self, count, kind="answer", rubrics=()):
        self.stop = (await self.caller.call(claim(-1, "probe"), Prompt(""))).stop
        ready = {item: (0, claim(item, kind, rubrics)) for item in range(count)}
        clock = asyncio.get_running_loop().time
        while ready and not self.stop:
            due = [each for when, each in ready.values() if when <= clock()][:4]
            ask = partial(Prompt, rubrics=tuple(Rubric("M1", each["text"]) for each in rubrics))
            for done in await asyncio.gather(
                *(self.caller.call(each, ask(f"item {each.id}")) for each in due)
            ):
                self.cost += done.usage.cost
                self.stop = self.stop or done.stop
                self.stalls += filter(None, [done.stall])
                ready[done.claim.id] = (clock() + done.delay + done.pause, done.claim)
                if done.result:
                    self.results[done.claim.id] = done.result
                    del ready[done.claim.id]
            await asyncio.sleep(0 if due else 0.1)
        return self

    @property
    def lost(self):
        return {item: result.cause for item, result in self.results.items() if result.failed}


def claim(item, kind, rubrics=()):
    return Claim(
        id=item,
        run_id="job",
        participant_id=1,
        participant_version=0,
        kind=kind,
        variant=0,
        attempts=0,
        unreadable=0,
        crashes=0,
        input=question(item) | {"rubrics": list(rubrics)},
        needs=[Result(Outcome.ANSWERED, "A cat.")] if rubrics else [],
        images_ahead=[],
        tokens_booked=0,
    )


@pytest.fixture(autouse=True)
async def skip_waits(monkeypatch):
    """Moves the clock on whenever the event loop would wait, so that a minute's outage takes no time."""
    selector = asyncio.get_running_loop()._selector
    select = selector.select
    now = time.monotonic()

    def monotonic():
        nonlocal now
        now += 1e-6
        return now

    def skip(timeout):
        nonlocal now
        now += timeout or 0
        return select(0)

    monkeypatch.setattr(selector, "select", skip)
    monkeypatch.setattr(time, "monotonic", monotonic)


def in_turn(*replies):
    """A script whose calls about items get these replies, and then fine ones."""
    left = list(replies)
    return lambda item, _: left.pop(0) if item is not None and left else None


def on(items, reply):
    return lambda item, _: reply if item in items else None


async def test_an_empty_reply_or_another_models_is_paid_for_and_asked_again():
    job = await Job(in_turn(EMPTY, FALLBACK), prices={"prompt": 1_000}).run(1)
    assert (job.results[0].text, job.results[0].data["reply"]["model"], job.cost) == ("A cat.", "m", 3)


async def test_an_answer_that_is_always_empty_is_the_models_own():
    for items in ([3], range(8)):
        job = await Job(on(items, EMPTY)).run(8)
        assert (job.results[3].outcome, job.backend.asked[3], job.lost) == (
            Outcome.EMPTY,
            faults.ATTEMPTS,
            {},
        )


async def test_an_answer_that_is_empty_at_its_token_limit_is_not_asked_for_again():
    job = await Job(in_turn(replace(EMPTY, unexplained=False))).run(1)
    assert (job.results[0].outcome, job.backend.asked[0]) == (Outcome.EMPTY, 1)


async def test_what_another_model_keeps_answering_is_unscored_with_that_cause():
    job = await Job(on([2], FALLBACK), role="judge").run(8)
    assert job.lost == {2: "judge_other_model"}
    assert "from tiny" in job.results[2].detail


async def test_a_looping_answer_gets_a_lower_limit_until_it_ends():
    limits = []

    def loops(item, prompt):
        if item is None:
            return None
        limits.append(prompt.max_tokens)
        if prompt.max_tokens == 8_192:
            return Fault(Blame.ITEM, "context_overflow", "HTTP 400")
        return replace(FINE, outcome=Outcome.CUT_OFF) if prompt.max_tokens == 2_048 else TIMEOUT

    result = (await Job(loops).run(1)).results[0]
    assert (limits[:4], limits[-1]) == ([None, None, 8_192, 4_096], 2_048)
    assert (result.outcome, result.data["reply"]["token_limit"]) == (Outcome.CUT_OFF, 2_048)


async def test_a_call_that_timed_out_in_a_queue_gets_no_token_limit_and_uses_no_attempt():
    job = Job(None)

    async def complete(prompt):
        await asyncio.sleep(int(prompt.text))
        if prompt.text == "9":
            raise TIMEOUT
        return FINE

    job.backend.complete = complete
    for ahead, was_queued in [("8", True), ("1", False)]:
        calls = [job.caller.call(claim(0, "answer"), Prompt(seconds)) for seconds in (ahead, "9")]
        _, late = await asyncio.gather(*calls)
        assert (late.throttled, late.claim.timeouts, late.claim.attempts) == (was_queued, not was_queued, 0)


@pytest.mark.parametrize("seconds", [5, 15, 25, 50])
async def test_replies_get_no_token_limit_because_the_server_hung(seconds):
    job = Job(None)
    end = time.monotonic() + seconds

    async def complete(prompt):
        if time.monotonic() < end and (prompt.text or job.backend.asked):
            job.backend.asked["any"] += 1
            await asyncio.sleep(9)
            raise TIMEOUT
        return replace(FINE, text=f"limit {prompt.max_tokens or 0}")

    job.backend.complete = complete
    await job.run(8)
    assert [result.text for result in job.results.values()] == ["limit 0"] * 8


async def test_a_loop_that_keeps_the_only_slot_busy_after_its_timeout_still_gets_a_limit():
    busy_until = 0

    def one_slot(item, prompt):
        nonlocal busy_until
        if time.monotonic() < busy_until:
            return UNAVAILABLE
        if item is None or prompt.max_tokens:
            return replace(FINE, text=f"limit {prompt.max_tokens}")
        busy_until = time.monotonic() + 20
        return TIMEOUT

    assert (await Job(one_slot).run(1)).results[0].text == "limit 8192"


async def test_a_limit_that_the_user_gave_is_not_lowered_after_a_timeout():
    job = await Job(
        lambda item, prompt: TIMEOUT if item == 1 and not prompt.max_tokens else None,
        sampling={"max_tokens": 30_000},
    ).run(4)
    assert job.lost == {1: "timeout"}


@pytest.mark.parametrize(
    ("probe", "cause"),
    [
        (lambda _: replace(FINE, text="I don't see any image."), "images_dropped"),
        (lambda _: replace(FINE, text="Blue.", prompt_tokens=20), "images_dropped"),
        (lambda prompt: replace(FINE, text="Blue.", prompt_tokens=20 + 16 * len(prompt.pictures)), None),
        (lambda _: replace(FINE, text="Green.", prompt_tokens=20), None),
        (
            lambda _: Fault(Blame.ITEM, "context_overflow", "HTTP 400: max_tokens is too large"),
            "setting_refused",
        ),
    ],
)
async def test_the_probe_stops_a_job_that_can_measure_nothing_but_not_a_poor_model(probe, cause):
    job = await Job(lambda item, prompt: probe(prompt) if item is None else None).run(1)
    assert (job.stop and job.stop[0], job.backend.asked[0]) == (cause, 0 if cause else 1)


async def test_the_limit_after_a_timeout_leaves_room_for_replies_as_long_as_the_model_gives():
    def script(item, prompt):
        if item == 5:
            return replace(FINE, text=str(prompt.max_tokens)) if prompt.max_tokens else TIMEOUT
        return replace(FINE, completion_tokens=20_000)

    assert (await Job(script).run(6)).results[5].text == "40000"


@pytest.mark.parametrize("said", ["", "I have given my verdicts."])
async def test_verdicts_that_come_only_as_reasoning_are_used(said):
    rubrics = [{"id": "a", "text": "A cat.", "must_right": True, "negative": False}]
    verdicts = json.dumps({"verdicts": [{"id": "M1", "evidence": "cat", "met": True}]})
    reply = replace(FINE if said else EMPTY, text=said, reasoning=verdicts)
    job = await Job(in_turn(reply), role="judge").run(1, "rubric", rubrics)
    assert (job.results[0].data["verdicts"], job.backend.asked[0]) == ([[True, "cat"]], 1)


async def test_cached_prompt_tokens_have_their_own_price():
    reply = replace(FINE, cached_tokens=600)
    prices = {"prompt": 1_000, "completion": 10_000}
    assert (await Job(in_turn(reply), prices=prices).run(1)).cost == pytest.approx(1 + 1)
    prices["cached_prompt"] = 100
    assert (await Job(in_turn(reply), prices=prices).run(1)).cost == pytest.approx(0.4 + 0.06 + 1)


@pytest.mark.parametrize("failure", [UNAVAILABLE, CRASH, REFUSED, EMPTY, FALLBACK])
async def test_a_run_of_failures_that_passes_costs_no_item_whatever_its_status(failure):
    end = time.monotonic() + 45
    job = await Job(lambda item, _: failure if item and item >= 4 and time.monotonic() < end else None).run(
        40
    )
    assert [result.text for result in job.results.values()] == ["A cat."] * 40
    assert "calls in a row have failed" in job.stalls[0]
    assert job.backend.asked.total() < 300


@pytest.mark.parametrize("failure", [CRASH, REFUSED, FALLBACK])
@pytest.mark.parametrize("bad", [range(4, 16), range(12, 20)], ids=["middle", "end"])
async def test_a_job_with_a_run_of_bad_items_ends_and_loses_only_those(failure, bad):
    job = await Job(on(bad, failure)).run(20)
    assert (job.stop, sorted(job.lost), len(job.results)) == (None, list(bad), 20)


@pytest.mark.parametrize(
    ("failing", "failure", "cause"),
    [
        (range(4, 20), UNAVAILABLE, "endpoint_down"),
        (range(20), CRASH, "endpoint_down"),
        (range(4, 20), QUOTA, "quota_exhausted"),
        (range(4, 20), NO_CREDIT, "quota_exhausted"),
        ([None], NO_CREDIT, "quota_exhausted"),
        ([None, *range(20)], REFUSED, "requests_refused"),
    ],
)
async def test_an_endpoint_that_keeps_failing_stops_the_job_and_loses_no_item(failing, failure, cause):
    job = await Job(on(failing, failure)).run(20)
    assert (job.stop[0], job.lost) == (cause, {})
    assert failure.detail in job.stop[1]


async def test_a_job_gets_past_more_bad_items_than_it_waits_for():
    job = await Job(on(range(4, 400), REFUSED)).run(410)
    assert (job.stop, len(job.lost), len(job.results)) == (None, 396, 410)


async def test_a_long_outage_with_status_500_stops_a_large_job():
    job = await Job(on(range(4, 400), CRASH)).run(400)
    assert (job.stop[0], job.lost) == ("endpoint_down", {})


async def test_a_quota_that_comes_back_within_a_minute_costs_nothing():
    end = time.monotonic() + 60
    job = await Job(lambda item, _: QUOTA if time.monotonic() < end else None).run(4)
    assert (job.stop, job.lost, len(job.results)) == (None, {}, 4)


async def test_one_items_talk_of_credit_does_not_stop_the_job():
    job = await Job(on([2], NO_CREDIT)).run(8)
    assert (job.stop, job.lost) == (None, {2: "bad_request"})


async def test_a_request_that_can_never_succeed_is_sent_once():
    job = await Job(on([2], Fault(Blame.ITEM, "over_rate_limit", "HTTP 429"))).run(8)
    assert (job.lost, job.backend.asked[2]) == ({2: "over_rate_limit"}, 1)
