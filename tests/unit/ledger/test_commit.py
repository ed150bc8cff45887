import pytest

from snellen.core.calls import failure
from snellen.ledger import calls, participants
from snellen.ledger.commit import commit_alone
from snellen.ledger.records import ClaimScope, Settlement
from snellen.platform.broker import Wake
from tests.support.ledger import answered, positions

SCOPE = ClaimScope("a", "", "inference", outage_seconds=60)


async def usage_of(ledger, run_id):
    async with ledger.database.connect() as connection:
        return (await participants.of_run(connection, run_id))["model"].usage


async def test_results_are_counted_by_stage_and_a_run_with_no_owner_ends_with_them(ledger):
    run_id = await ledger.add_run(3)
    first, second, third = await ledger.claim()
    await ledger.exchange("a", [answered(first, cost=0.25), Settlement(second, failure("timeout", "Slow."))])
    run = await ledger.run(run_id)
    assert (run.state, [(s.total, s.done, s.failed) for s in run.stages]) == ("running", [(3, 1, 1)])
    await ledger.exchange("a", [answered(third, cost=0.5)])
    run = await ledger.run(run_id)
    assert (run.state, run.cost) == ("finished", 0.75)


async def test_an_owner_is_woken_when_its_runs_last_call_ends(ledger):
    run_id = await ledger.add_run(2, owner="scoring")
    first, second = await ledger.claim()
    assert (await ledger.exchange("a", [answered(first)])).wakes == []
    assert (await ledger.exchange("a", [answered(second)])).wakes == [Wake("scoring", run_id)]


async def test_a_settlement_that_is_sent_twice_counts_once(ledger):
    run_id = await ledger.add_run(2)
    settlement = answered((await ledger.claim())[0], prompt_tokens=100)
    for _ in range(2):
        await ledger.exchange("a", [settlement])
    assert (await ledger.run(run_id)).stages[0].done == 1
    assert (await usage_of(ledger, run_id)).prompt_tokens == 100


async def test_a_run_stops_at_its_maximum_cost(ledger):
    run_id = await ledger.add_run(5, limits={"concurrency": 1}, max_cost=1)
    (claim,) = await ledger.claim()
    (claim,) = await ledger.claim("a", [answered(claim, cost=0.6)])
    assert await ledger.claim("a", [answered(claim, cost=0.6)]) == []
    assert (await ledger.run(run_id)).cause == "max_cost"


async def test_a_stop_records_whose_calls_caused_it(ledger):
    run_id = await ledger.add_run(1)
    (claim,) = await ledger.claim()
    await ledger.exchange("a", [Settlement(claim, stop=("bad_key", "HTTP 401."))])
    run = await ledger.run(run_id)
    assert (run.state, run.cause, run.failed_role) == ("failed", "bad_key", "model")


async def test_a_stall_stops_the_run_only_once_it_has_lasted(ledger):
    run_id = await ledger.add_run(1)
    (claim,) = await ledger.claim()
    stalled = Settlement(claim, stall="HTTP 503.", outage_cause="endpoint_down")
    await ledger.exchange("a", [stalled])
    assert (await ledger.run(run_id)).waiting_for == "HTTP 503."
    await ledger.sql("update participants set stall_time = now() - interval '61 seconds'")
    await ledger.exchange("a", [stalled], outage_seconds=60)
    assert (await ledger.run(run_id)).cause == "endpoint_down"


async def test_reopening_makes_again_only_the_calls_that_failed(ledger):
    run_id = await ledger.add_run(2, owner="scoring")
    first, second = await ledger.claim()
    await ledger.exchange("a", [answered(first), Settlement(second, failure("timeout", "Slow."))])
    async with ledger.database.transaction() as connection:
        await calls.reopen_failed(connection, run_id)
    assert positions(await ledger.claim()) == [1]
    assert (await ledger.run(run_id)).stages[0].failed == 0


@pytest.mark.parametrize("text", ["a NUL: \0", "half a pair: \ud83d"], ids=["NUL", "surrogate"])
async def test_a_reply_that_cannot_be_stored_fails_its_call_and_is_still_paid_for(ledger, text):
    run_id = await ledger.add_run(1)
    (claim,) = await ledger.claim()
    await commit_alone(ledger.database, SCOPE, answered(claim, text, cost=0.5))
    assert [result.cause for result in await ledger.answers(run_id)] == ["internal"]
    assert (await ledger.run(run_id)).cost == 0.5


@pytest.mark.parametrize("tokens", [2**63, 10**30])
async def test_a_reply_whose_usage_cannot_be_stored_is_kept_without_it(ledger, tokens):
    run_id = await ledger.add_run(1)
    (claim,) = await ledger.claim()
    await commit_alone(ledger.database, SCOPE, answered(claim, "Good.", prompt_tokens=tokens))
    assert [result.text for result in await ledger.answers(run_id)] == ["Good."]
    assert (await usage_of(ledger, run_id)).replies_without_usage == 1
