"""A worker's one transaction with the ledger: hand in finished calls, take new ones.

A slot is free only once its call is committed, and claims are made under the endpoint's lock. So
the cap holds across all workers, and a crash repeats at most the cap.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace

from snellen.core import limits
from snellen.core.calls import Kind
from snellen.core.slots import Demand, Pacing, share
from snellen.runtime.broker import Wake
from snellen.runtime.database import Connection, Row, load_queries
from snellen.runtime.ledger.commit import commit
from snellen.runtime.ledger.records import Claim, Settlement, result_of

_SQL = load_queries(__file__)
_PACING = [each.name for each in fields(Pacing)]
_GUESSED_TOKENS = 2_000  # per call, until the endpoint has reported some
_MOST_AHEAD = 64


@dataclass(frozen=True, slots=True)
class Desk:
    """One worker's place at one endpoint."""

    worker_id: str
    host: str
    queue: str
    endpoint_id: int
    outage_seconds: float


@dataclass(slots=True)
class Exchanged:
    claims: list[Claim] = field(default_factory=list)
    wakes: list[Wake] = field(default_factory=list)
    wait: float = 0.0  # if set, the endpoint can take more after this many seconds


async def exchange(
    connection: Connection,
    desk: Desk,
    settlements: Sequence[Settlement],
    room: int,
    held: list[int] | None = None,
) -> Exchanged:
    """Claims at most `room` calls. After a failed exchange, pass the ids still `held`: its claims
    may have been committed without reaching the worker.
    """
    endpoint = await _SQL["lock_endpoint"].one(connection, id=desk.endpoint_id)
    pacing = Pacing(*(endpoint[name] for name in _PACING))
    before, now, done = replace(pacing), endpoint["now"], Exchanged()
    where = asdict(desk)
    if settlements:
        done.wakes = await commit(connection, desk.worker_id, settlements, desk.outage_seconds)
    if held is not None:
        await _SQL["release_unknown"].run(connection, held=held, **where)
    if lanes := await _SQL["demand"].all(connection, **where):
        tokens_per_minute = _limit("tokens_per_minute", endpoint, lanes)
        for each in settlements:
            if each.throttled:
                pacing.throttle(lanes[0]["all_in_flight"] + len(settlements), each.pause, now)
            elif each.pause:
                pacing.pause(each.pause, now)
            if tokens_per_minute and not each.usage.replies_without_usage:
                used = each.usage.prompt_tokens + each.usage.completion_tokens
                pacing.token_clock += (used - each.claim.tokens_booked) * 60 / tokens_per_minute
        if room and lanes[0]["mine"] and lanes[0]["leased"]:
            await _claim(connection, desk, endpoint, lanes, pacing, room, done)
            done.wait = pacing.wait(now)
    if pacing != before:
        await _SQL["save_pacing"].run(connection, id=desk.endpoint_id, **asdict(pacing))
    return done


def _own_limit(name: str, row: Row) -> int:
    return int((row["limits"] or {}).get(name, 0))


def _limit(name: str, endpoint: Row, lanes: list[Row]) -> int:
    """The operator's limit on a named endpoint, else the lowest among the running jobs. 0 is none."""
    if endpoint["named"]:
        # A hosted model's concurrency is per worker, and each worker keeps to it.
        return 0 if endpoint["hosted"] else _own_limit(name, endpoint)
    return min(filter(None, (_own_limit(name, lane) for lane in lanes)), default=0)


async def _claim(
    connection: Connection,
    desk: Desk,
    endpoint: Row,
    lanes: list[Row],
    pacing: Pacing,
    room: int,
    done: Exchanged,
) -> None:
    now = endpoint["now"]
    cap = _limit("concurrency", endpoint, lanes) or limits.CONCURRENCY
    requests, tokens = (_limit(f"{unit}_per_minute", endpoint, lanes) for unit in ("requests", "tokens"))
    booked = max(lane["mean_tokens"] or _GUESSED_TOKENS for lane in lanes) if tokens else 0
    request_seconds = 60 / requests if requests else 0
    token_seconds = booked * 60 / tokens if tokens else 0
    free = min(room, pacing.slots(cap, now) - lanes[0]["all_in_flight"])
    if free <= 0 or not (free := pacing.admit(free, now, request_seconds, token_seconds)):
        return
    shares = await _shares(connection, lanes, free)
    for lane in lanes:
        if not (count := shares.get(lane["id"])):
            continue
        if not lane["mine"]:
            if lane["reachable"]:
                done.wakes.append(Wake(lane["queue"], str(desk.endpoint_id)))
            continue
        rows = await _SQL["claim"].all(
            connection,
            worker_id=desk.worker_id,
            lane_id=lane["id"],
            horizon=lane["horizon"],
            count=count,
            suspect=lane["suspect"],
            ahead=min(cap, _MOST_AHEAD),
        )
        done.claims += [_claim_of(row, lane, endpoint, booked) for row in rows]
    pacing.spend(now, request_seconds * len(done.claims), token_seconds * len(done.claims))


async def _shares(connection: Connection, lanes: list[Row], free: int) -> dict[int, int]:
    ready = {lanes[0]["id"]: free}
    if len(lanes) > 1:  # a lane that is alone simply takes what it has
        ids, horizons = [lane["id"] for lane in lanes], [lane["horizon"] for lane in lanes]
        rows = await _SQL["count_ready"].all(connection, ids=ids, horizons=horizons, most=free)
        ready = {row["id"]: row["ready"] for row in rows}
    demands = []
    for lane in lanes:
        own_room = (_own_limit("concurrency", lane) or limits.CONCURRENCY) - lane["in_flight"]
        wanted = min(ready[lane["id"]], own_room)
        demands.append(Demand(lane["id"], lane["tenant"], lane["run_id"], lane["in_flight"], wanted))
    return share(free, demands)


def _claim_of(row: Row, lane: Row, endpoint: Row, booked: float) -> Claim:
    return Claim(
        id=row["id"],
        run_id=lane["run_id"],
        lane_id=lane["id"],
        lane_version=(lane["version"], endpoint["version"]),
        kind=Kind(row["kind"]),
        variant=row["variant"],
        attempts=row["attempts"],
        unreadable=row["unreadable"],
        crashes=row["crashes"],
        input=row["input"],
        needs=[result_of(need) for need in row["needs"]],
        images_ahead=row["images_ahead"] or [],
        tokens_booked=booked,
    )
