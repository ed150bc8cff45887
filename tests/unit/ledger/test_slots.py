from dataclasses import asdict

from snellen.ledger.capacity import Capacity, Pacing
from snellen.ledger.exchange import share
from snellen.ledger.records import Settlement


def test_a_burst_of_429s_halves_the_slots_once_and_they_recover():
    endpoint = asdict(Pacing()) | {"hosted": False, "named": True, "limits": {"concurrency": 32}, "now": 100}
    for in_flight in (15, 4):
        capacity = Capacity(endpoint, [{"all_in_flight": in_flight}])
        capacity.learn_from([Settlement(None, pause=2, throttled=True)])
        endpoint |= asdict(capacity.pacing)
    later = Capacity(endpoint | {"now": 101}, [])
    assert (later.seconds_to_wait(), later.admit(4)) == (1, 0)
    assert [later.pacing.slots(32, now) for now in (102, 112, 122, 10**9)] == [8, 16, 32, 32]


def test_slots_go_to_the_tenant_and_then_the_run_with_the_fewest_in_flight():
    participants = [
        {"id": 1, "tenant": "big", "run_id": "a", "in_flight": 4, "limits": None},
        {"id": 2, "tenant": "big", "run_id": "b", "in_flight": 0, "limits": None},
        {"id": 3, "tenant": "small", "run_id": "c", "in_flight": 0, "limits": None},
    ]
    assert share(8, participants, {1: 99, 2: 99, 3: 5}) == {2: 3, 3: 5}
