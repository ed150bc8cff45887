"""The worker loop, between a real ledger and a simulated endpoint."""

import asyncio
import re
from collections import Counter

import pytest

from snellen.core.calls import Result
from snellen.core.chat import Outcome
from snellen.ledger import participants, runs
from snellen.ledger.records import RunState
from snellen.worker import endpoint_worker
from snellen.worker.queue_worker import CRASHES, QueueWorker
from tests.support.ledger import QUEUE, Ledger, answered, eventually
from tests.support.simulator import completion


class Endpoint:
    """Answers `item N` with `answer N`. While it is not open, it holds its replies back."""

    def __init__(self, sim):
        self.asked = Counter()
        self.is_open = True
        self.traffic = sim.traffic("model-80")
        sim.script("model-80", self._reply)

    async def _reply(self, exchange):
        position = int(re.search(r"item (\d+)", str(exchange.body["messages"]))[1])
        self.asked[position] += 1
        await asyncio.sleep(0.005)
        while not self.is_open:
            await asyncio.sleep(0.005)
        return completion(f"answer {position}")

    async def holds(self, count):
        async def is_holding():
            return self.traffic.in_flight == count

        await eventually(is_holding)


@pytest.fixture
def endpoint(sim):
    return Endpoint(sim)


@pytest.fixture
def ledger(node, sim):
    return Ledger(node.database, sim.url)


@pytest.fixture
async def start(node, ledger):
    """Starts a worker on the ledger's endpoint."""
    started = []

    async def start_worker(slots=100):
        await node.renew_lease()
        started.append(QueueWorker(node, QUEUE, slots))
        started[-1].wake(str(ledger.endpoint_id))
        return started[-1]

    yield start_worker
    for worker in started:
        worker.stop_claiming()
        worker.abandon()


async def becomes_idle(worker):
    async def is_idle():
        return worker.idle

    await eventually(is_idle)


async def outcomes(ledger, run_id):
    await ledger.ended(run_id)
    return [result.cause or result.text for result in await ledger.answers(run_id)]


async def test_one_wake_up_leads_to_every_call_once_within_the_cap(ledger, endpoint, start):
    run_id = await ledger.add_run(40, limits={"concurrency": 4})
    await start()
    assert await outcomes(ledger, run_id) == [f"answer {position}" for position in range(40)]
    assert endpoint.asked == Counter(range(40))
    assert endpoint.traffic.peak <= 4


async def test_a_worker_holds_no_more_calls_than_it_has_slots(ledger, endpoint, start):
    run_id = await ledger.add_run(12, limits={"concurrency": 8})
    await start(slots=2)
    await ledger.ended(run_id)
    assert endpoint.traffic.peak <= 2


async def test_slots_that_fall_vacant_during_an_exchange_take_its_standby_calls(
    ledger, endpoint, start, monkeypatch
):
    run_id = await ledger.add_run(8, limits={"concurrency": 2})
    endpoint.is_open = False
    worker = await start()
    await endpoint.holds(2)
    permits = asyncio.Semaphore(0)
    exchange = endpoint_worker.exchange

    async def exchange_when_permitted(*arguments):
        await permits.acquire()
        return await exchange(*arguments)

    monkeypatch.setattr(endpoint_worker, "exchange", exchange_when_permitted)
    monkeypatch.setattr(endpoint_worker, "_FRESH_SECONDS", 60)
    worker.wake(str(ledger.endpoint_id))
    await asyncio.sleep(0.05)
    endpoint.is_open = True
    await endpoint.holds(0)
    endpoint.is_open = False
    await asyncio.sleep(0.1)
    permits.release()
    await endpoint.holds(2)
    assert (endpoint.asked, (await ledger.run(run_id)).stages[0].done) == (Counter(range(4)), 0)

    monkeypatch.setattr(endpoint_worker, "exchange", exchange)
    permits.release()
    endpoint.is_open = True
    await ledger.ended(run_id)
    assert (endpoint.asked, endpoint.traffic.peak) == (Counter(range(8)), 2)


async def test_a_draining_worker_commits_what_is_in_flight_and_starts_nothing(ledger, endpoint, start):
    run_id = await ledger.add_run(10, limits={"concurrency": 3})
    endpoint.is_open = False
    worker = await start()
    await endpoint.holds(3)
    worker.stop_claiming()
    endpoint.is_open = True
    await becomes_idle(worker)
    assert ((await ledger.run(run_id)).stages[0].done, endpoint.asked.total()) == (3, 3)


async def test_a_cancelled_run_gets_no_more_calls(ledger, endpoint, start):
    run_id = await ledger.add_run(10, limits={"concurrency": 2})
    endpoint.is_open = False
    worker = await start()
    await endpoint.holds(2)
    async with ledger.database.connect() as connection:
        await runs.end(connection, run_id, RunState.CANCELLED)
    endpoint.is_open = True
    await becomes_idle(worker)
    assert endpoint.asked == Counter(range(2))


async def test_one_reply_that_postgres_refuses_does_not_cost_those_beside_it(ledger, endpoint, start):
    run_id = await ledger.add_run(6, limits={"concurrency": 6})
    await ledger.sql("alter table results add check (text <> 'answer 3')")
    endpoint.is_open = False
    worker = await start()
    await endpoint.holds(6)
    # While the endpoint's row is locked no exchange can end, so the replies gather into one batch.
    async with ledger.database.transaction() as connection:
        await connection.execute("select from endpoints for update")
        worker.wake(str(ledger.endpoint_id))
        endpoint.is_open = True
        await endpoint.holds(0)
        await asyncio.sleep(0.1)
    expected = ["answer 0", "answer 1", "answer 2", "internal", "answer 4", "answer 5"]
    assert await outcomes(ledger, run_id) == expected
    assert endpoint.asked == Counter(range(6))


async def test_replies_wait_out_an_outage_of_the_database(ledger, endpoint, start):
    run_id = await ledger.add_run(6, limits={"concurrency": 3})
    # A sequence counts through a rollback, so only the first commit meets the outage.
    await ledger.sql("create sequence commits")
    await ledger.sql(
        """create function fail_once() returns trigger language plpgsql as $$ begin
           if nextval('commits') = 1 then perform pg_terminate_backend(pg_backend_pid()); end if;
           return new; end $$"""
    )
    await ledger.sql(
        "create trigger outage before insert on results for each row execute function fail_once()"
    )
    await start()
    assert await outcomes(ledger, run_id) == [f"answer {position}" for position in range(6)]
    assert endpoint.asked == Counter(range(6))


async def test_a_call_that_cannot_be_prepared_fails_alone(ledger, endpoint, start):
    run_id = await ledger.add_run(3)
    await ledger.sql("update inputs set input = input - 'instruction' where position = 1")
    await start()
    assert await outcomes(ledger, run_id) == ["answer 0", "internal", "answer 2"]


async def test_a_participant_that_cannot_be_set_up_stops_its_own_run_only(node, ledger, endpoint, start):
    broken = await ledger.add_run(3)
    await ledger.sql("update participants set key_id = %s, credentials = 'garbled'", node.keyring.key_id)
    sound = await ledger.add_run(2)
    await start()
    assert await outcomes(ledger, sound) == ["answer 0", "answer 1"]
    run = await ledger.ended(broken)
    assert (run.state, run.cause, run.stages[0].failed) == ("failed", "internal", 0)


async def test_a_call_that_has_crashed_too_many_workers_is_set_aside_unasked(ledger, endpoint, start):
    run_id = await ledger.add_run(2)
    await ledger.sql("update calls set crashes = %s where position = 0", CRASHES)
    await start()
    assert await outcomes(ledger, run_id) == ["crashed_workers", "answer 1"]
    assert endpoint.asked == Counter([1])


async def test_a_worker_that_takes_a_run_up_knows_how_long_its_replies_have_been(ledger, node):
    await ledger.add_run(3)
    claims = await ledger.claim()
    outcomes = [(Outcome.ANSWERED, 12_000), (Outcome.ANSWERED, 5), (Outcome.CUT_OFF, 99_000)]
    settlements = [answered(claim) for claim in claims]
    for settlement, (outcome, tokens) in zip(settlements, outcomes, strict=True):
        settlement.result = Result(outcome, "A cat.", {"reply": {"usage": {"tokens": tokens}}})
    await ledger.exchange("a", settlements)
    participant, _ = await participants.with_tenant(node.database, claims[0].participant_id)
    assert participant.longest_answer == 12_000
