import asyncio

from snellen.ledger import workers
from snellen.platform.broker import Wake
from tests.support.ledger import QUEUE, answered, positions


async def lose(ledger, worker):
    """Let the worker's lease run out, and sweep."""
    await ledger.renew(worker, seconds=-1)
    async with ledger.database.connect() as connection:
        await workers.Sweeper(lease_seconds=0).sweep(connection)


async def due(ledger, *queues, host=""):
    async with ledger.database.connect() as connection:
        return await workers.due_work(connection, host, list(queues))


async def test_a_lost_workers_calls_go_to_another_and_its_late_replies_are_dropped(ledger):
    run_id = await ledger.add_run(1)
    (late,) = await ledger.claim("a")
    await lose(ledger, "a")
    (again,) = await ledger.claim("b")
    await ledger.exchange("a", [answered(late, "Late.")])
    await ledger.exchange("b", [answered(again, "In time.")])
    assert (again.crashes, [result.text for result in await ledger.answers(run_id)]) == (1, ["In time."])


async def test_after_a_gap_between_sweeps_workers_get_a_whole_lease_to_come_back(ledger):
    await ledger.add_run(1)
    await ledger.claim("a")
    sweeper = workers.Sweeper(lease_seconds=0.2)

    async def claims_after_a_sweep():
        async with ledger.database.connect() as connection:
            await sweeper.sweep(connection)
        return len(await ledger.claim("b"))

    assert await claims_after_a_sweep() == 0
    await ledger.renew("a", seconds=0)
    await asyncio.sleep(1.6)
    assert await claims_after_a_sweep() == 0
    await asyncio.sleep(0.2)
    assert await claims_after_a_sweep() == 1


async def test_calls_that_were_in_flight_at_two_crashes_go_one_at_a_time(ledger):
    await ledger.add_run(3)
    for worker in "ab":
        assert len(await ledger.claim(worker)) == 3
        await lose(ledger, worker)
    (first,) = await ledger.claim("c")
    assert positions(await ledger.claim("c", [answered(first)])) == [1]


async def test_an_orderly_end_counts_as_no_crash(ledger):
    await ledger.add_run(1)
    await ledger.claim("a")
    async with ledger.database.connect() as connection:
        await workers.retire(connection, "a", crashed=False)
    assert [claim.crashes for claim in await ledger.claim("b")] == [0]


async def test_a_poll_finds_ready_calls_and_then_the_drained_run(ledger):
    run_id = await ledger.add_run(1, owner="scoring")
    assert await due(ledger, QUEUE, "scoring") == [Wake(QUEUE, str(ledger.endpoint_id))]
    assert await due(ledger, "judging") == []
    assert await due(ledger, QUEUE, host="another command") == []
    (claim,) = await ledger.claim()
    assert await due(ledger, QUEUE, "scoring") == []
    await ledger.exchange("a", [answered(claim)])
    assert await due(ledger, QUEUE, "scoring") == [Wake("scoring", run_id)]


async def test_a_worker_leaves_a_run_alone_if_it_does_not_know_one_of_its_options(ledger):
    capped = await ledger.add_run(1, limits={"tokens_per_minute": 10**9})
    plain = await ledger.add_run(1)
    await ledger.renew("older")
    await ledger.sql(
        "update workers set known_options = array_remove(known_options, %s)",
        "snellen.v1.Limits.tokens_per_minute",
    )
    exchanged = await ledger.exchange("older")
    assert ([claim.run_id for claim in exchanged.claims], exchanged.wakes) == ([plain], [])
    assert "No inference worker that knows all its options" in (await ledger.run(capped)).waiting_for
    assert [claim.run_id for claim in await ledger.claim("newer")] == [capped]
