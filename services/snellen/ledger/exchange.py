"""A worker's one transaction with the ledger: it hands in finished calls and takes new ones.

Slots are given out under the endpoint's lock, so the cap holds across all workers. While one job has an
endpoint to itself, a worker also gets a standby call for each of its slots, which it starts the moment
that slot's reply comes. So a slot does not wait for a commit, and a crash repeats at most twice the cap.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from snellen.ledger.capacity import Capacity, room_of
from snellen.ledger.commit import commit
from snellen.ledger.records import Claim, ClaimScope, Settlement, claim_of
from snellen.methods.calls import KINDS
from snellen.platform.broker import Wake
from snellen.platform.database import Connection, Row, load_queries

_SQL = load_queries(__file__)
_MOST_AHEAD = 64  # how many positions ahead of its calls a worker may fetch images
_KINDS = list(KINDS)
_KINDS_WITH_IMAGES = [name for name, kind in KINDS.items() if kind.shows_images]


@dataclass(frozen=True, slots=True, kw_only=True)
class ExchangeRequest:
    """What a worker brings to an exchange."""

    endpoint_id: int
    settlements: Sequence[Settlement] = ()
    room: int = 0  # how many more calls the worker can have in flight
    in_flight: int = 0
    standby: int = 0
    started_standby: Sequence[int] = ()  # standby calls that have taken a slot since the last exchange
    wants_standby: bool = False
    # If its last exchange failed, that one's claims may have been committed without reaching the worker.
    last_failed: bool = False
    # Makes the worker give up its standby calls, and returns the ids of the calls that it still holds.
    drop_standby: Callable[[], list[int]] = list


@dataclass(slots=True)
class ExchangeResult:
    claims: list[Claim] = field(default_factory=list)
    wakes: list[Wake] = field(default_factory=list)
    wait: float = 0.0  # if set, the endpoint can take more after this many seconds
    # Set if one job has the endpoint to itself, and had fewer calls ready than the worker wanted.
    nothing_more_ready: bool = False


async def exchange(connection: Connection, scope: ClaimScope, request: ExchangeRequest) -> ExchangeResult:
    """Commit the worker's settlements and claim the calls that it may make next, in the open transaction."""
    keys = scope._asdict() | {"endpoint_id": request.endpoint_id}
    endpoint = await _SQL["lock_endpoint"].one(connection, **keys)
    result = ExchangeResult()
    if request.settlements:
        result.wakes = await commit(connection, scope, request.settlements)
    if request.last_failed:
        await _SQL["release_unheld"].run(connection, held=request.drop_standby(), **keys)
    if request.started_standby:
        await _SQL["start_standby"].run(connection, ids=list(request.started_standby), **keys)

    participants = await _SQL["demand"].all(connection, **keys)
    capacity = Capacity(endpoint, participants)
    capacity.learn_from(request.settlements)
    # The query puts the worker's own participants first.
    may_claim = bool(participants) and participants[0]["mine"] and participants[0]["worker_is_live"]
    free = min(request.room, capacity.free_slots()) if may_claim else 0
    allows_standby = may_claim and request.wants_standby and capacity.is_steady()

    # Standby calls start only when a reply comes, so they would wait beside a free slot.
    standby = request.standby
    if standby and (free or not allows_standby or not request.in_flight):
        await _SQL["release_unheld"].run(connection, held=request.drop_standby(), **keys)
        standby = 0
    if may_claim:
        more_standby = max(request.in_flight + free - standby, 0) if allows_standby else 0
        result.claims, wakes = await _claim(connection, scope.worker_id, capacity, free, more_standby)
        result.wakes += wakes
        result.wait = capacity.seconds_to_wait()
        result.nothing_more_ready = allows_standby and len(result.claims) < free + more_standby
    if changes := capacity.changes():
        await _SQL["save_pacing"].run(connection, **keys, **changes)
    return result


async def _claim(
    connection: Connection, worker_id: str, capacity: Capacity, free: int, standby: int
) -> tuple[list[Claim], list[Wake]]:
    """Share out the free slots. Claim this worker's share, and wake the workers of the other shares."""
    claims: list[Claim] = []
    wakes = []
    shares = await _shares(connection, capacity.participants, capacity.admit(free))
    for participant in capacity.participants:
        count = shares.get(participant["id"], 0)
        if not count and not standby:
            continue
        if not participant["mine"]:
            if participant["of_another_queue"]:
                wakes.append(Wake(participant["queue"], str(capacity.endpoint["id"])))
            continue
        rows = await _SQL["claim"].all(
            connection,
            worker_id=worker_id,
            participant_id=participant["id"],
            horizon=participant["horizon"],
            count=count,
            standby=standby,
            kinds=_KINDS,
            kinds_with_images=_KINDS_WITH_IMAGES,
            suspect=participant["suspect"],
            ahead=min(capacity.cap, _MOST_AHEAD),
        )
        version = participant["version"] + capacity.endpoint["version"]
        shared = {"participant_version": version, "tokens_booked": capacity.tokens_per_call}
        claims += [claim_of(row, load=capacity.next_load(), **shared) for row in rows]
    capacity.spend(len(claims))
    return claims, wakes


async def _shares(connection: Connection, participants: list[Row], free: int) -> dict[int, int]:
    """Return how many of the free slots each participant gets, by its id."""
    if not free:
        return {}
    if len(participants) == 1:
        return {participants[0]["id"]: free}  # it takes what it has ready, with no need to count
    rows = await _SQL["count_ready"].all(
        connection,
        ids=[participant["id"] for participant in participants],
        horizons=[participant["horizon"] for participant in participants],
        most=free,
    )
    return share(free, participants, {row["id"]: row["ready"] for row in rows})


def share(free: int, participants: list[Row], ready: dict[int, int]) -> Counter[int]:
    """Give each slot to the tenant, then the run, with the fewest calls in flight. Ties go to the first."""
    tenants: Counter[str] = Counter()
    runs: Counter[str] = Counter()
    for each in participants:
        tenants[each["tenant"]] += each["in_flight"]
        runs[each["run_id"]] += each["in_flight"]
    wanted = {each["id"]: min(ready[each["id"]], room_of(each)) for each in participants}
    given: Counter[int] = Counter()

    def load(each: Row) -> tuple[int, int, int]:
        return tenants[each["tenant"]], runs[each["run_id"]], each["in_flight"] + given[each["id"]]

    for _ in range(free):
        asking = [each for each in participants if given[each["id"]] < wanted[each["id"]]]
        if not asking:
            break
        next_up = min(asking, key=load)
        given[next_up["id"]] += 1
        tenants[next_up["tenant"]] += 1
        runs[next_up["run_id"]] += 1
    return given
