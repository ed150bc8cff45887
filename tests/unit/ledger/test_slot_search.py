"""The search for an endpoint's capacity, against simulated servers on a simulated clock."""

import heapq
import random

import pytest

from snellen.ledger.slot_search import MOST_SLOTS, SlotSearch


def even(_):
    return 1.0, 600


def hundredfold(rng):
    tokens = 10 * 100 ** rng.random()
    return 0.05 + tokens / 225, tokens


def slow_to_start(rng):
    seconds, tokens = hundredfold(rng)
    return seconds + 0.3, tokens


def long_tail(rng):
    return 7.0 if rng.random() < 0.05 else 0.7, 600


def untold(rng):
    """The same spread of times, which the tokens do not explain."""
    return hundredfold(rng)[0], 600


def jittery(rng):
    return rng.lognormvariate(0, 0.7), 600


def misleading(rng):
    """The same time for each call, whatever its tokens."""
    return 1.0, rng.randint(100, 1_100)


def serve(calls, slots, lengths, *, fixed=0, timeout=600, batching=False, cached=0.0, seed=0):
    """Return the seconds that the calls take, the most in flight, and how many timed out.

    The server takes `slots` at once, and queues the others. With `batching`, it slows down as it fills, too.
    A cache in front of it answers the share `cached` at once.
    """
    rng = random.Random(seed)
    waiting = [lengths(rng) for _ in range(calls)]
    search = SlotSearch()
    free_at = [0.0] * slots
    ends = []
    now = peak = timeouts = 0
    while waiting or ends:
        while waiting and len(ends) < (fixed or search.slots):
            seconds, _ = call = waiting.pop()
            load = len(ends) + 1
            if cached and rng.random() < cached:
                end = now + 0.025
            else:
                end = max(now, free_at[0]) + seconds * (1 + batching * 3 * min(load / slots, 1))
                heapq.heapreplace(free_at, end)
            heapq.heappush(ends, (min(end, now + timeout), end, now, load, call))
        peak = max(peak, len(ends))
        now, end, start, load, call = heapq.heappop(ends)
        if end > now:
            timeouts += 1
            waiting.append(call)
            search.failed(load)
        else:
            search.replied(load, now - start, call[1] + 10)
        search.advance(timeout)
    return now, peak, timeouts


def pace(calls, slots, lengths, **options):
    return (
        serve(calls, slots, lengths, fixed=slots, **options)[0] / serve(calls, slots, lengths, **options)[0]
    )


@pytest.mark.parametrize("lengths", [even, hundredfold, slow_to_start, long_tail])
@pytest.mark.parametrize("slots", [3, 20, 128])
def test_a_short_job_reaches_three_quarters_of_the_best_pace(slots, lengths):
    assert pace(3_000, slots, lengths) > 0.75


@pytest.mark.parametrize("batching", [False, True])
@pytest.mark.parametrize("lengths", [even, slow_to_start, long_tail])
def test_a_long_job_reaches_nine_tenths_of_the_best_pace(lengths, batching):
    assert pace(20_000, 100, lengths, batching=batching) > 0.9


def test_a_server_is_not_flooded():
    assert serve(3_000, 128, even)[1] <= 3 * 128
    assert serve(9_000, 5_000, even)[1] == MOST_SLOTS


@pytest.mark.parametrize("seed", range(4))
def test_the_first_replys_length_does_not_decide_the_search(seed):
    assert serve(3_000, 128, misleading, seed=seed)[1] <= 3 * 128
    assert pace(3_000, 128, misleading, seed=seed) > 0.75


@pytest.mark.parametrize("lengths", [untold, jittery])
def test_times_that_the_tokens_do_not_explain_never_stall_the_search(lengths):
    assert min(pace(3_000, 128, lengths, seed=seed) for seed in range(20)) > 0.75


@pytest.mark.parametrize("cached", [0.03, 0.3, 0.7])
@pytest.mark.parametrize("lengths", [even, hundredfold])
def test_a_cache_in_front_of_a_small_server_does_not_get_it_flooded(lengths, cached):
    assert max(serve(1_500, 2, lengths, cached=cached, seed=seed)[1] for seed in range(5)) <= 128


def test_few_calls_time_out_in_a_small_servers_queue():
    assert serve(100, 2, even, timeout=3.5)[2] <= 5


def serve_without_queue(calls, slots):
    """Return the seconds that calls of a second take, if each one over `slots` gets a 429 and a pause."""
    search = SlotSearch()
    ends = []
    now = pause_end = 0
    while calls or ends:
        if calls and now >= pause_end:
            for load in range(len(ends) + 1, search.slots + 1)[:calls]:
                if load <= slots:
                    calls -= 1
                    heapq.heappush(ends, (now + 1, load))
                else:
                    assert search.refused(load, is_certain=True)
                    pause_end = now + 1
        if not ends:
            now = pause_end
            continue
        now, load = heapq.heappop(ends)
        search.replied(load, 1, 600)
        search.advance(600)
    return now


@pytest.mark.parametrize("slots", [5, 20, 50, 100])
def test_a_server_that_refuses_in_place_of_queueing_stays_full(slots):
    assert 3_000 / slots / serve_without_queue(3_000, slots) > 0.75
    assert 30_000 / slots / serve_without_queue(30_000, slots) > 0.9


def test_a_few_refusals_that_may_be_chance_take_no_slots():
    search = SlotSearch(slots=128, last_slots=32)
    for load in range(60, 128, 10):
        search.refused(load, is_certain=False)
    assert search.slots == 128
    for load in range(128, 80, -1):
        search.refused(load, is_certain=False)
    assert 50 < search.slots < 60


def test_refusals_at_a_load_that_has_worked_are_left_to_the_rate_limit():
    search = SlotSearch(slots=128, last_slots=32)
    assert not search.refused(3, is_certain=True)
    assert search.slots == 128
