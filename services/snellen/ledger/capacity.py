"""What an endpoint can take at the moment of one exchange, under its cap and its per-minute limits."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from psycopg.types.json import Jsonb

from snellen.core import limits
from snellen.ledger.records import Settlement
from snellen.ledger.slot_search import SlotSearch, Trial
from snellen.platform.database import Row

_DOUBLING_SECONDS = 10.0
_GUESSED_TOKENS = 2_000  # per call, until the endpoint has reported some
_FORGET_SECONDS = 600  # after so long without a call, there may be another server at the address
# Calls that a search may always have in flight: while they need no request, and under a maximum cost.
_SLOTS_WITHOUT_REQUESTS = 16
_SLOTS_UNDER_MAX_COST = 8
_OVERSPEND = 0.05  # of a maximum cost: what the calls in flight may add to it


@dataclass(slots=True)
class Pacing:
    """An endpoint's reasons to wait. Times are seconds since the epoch."""

    throttled_slots: int = 0
    throttle_end: float = 0.0
    pause_end: float = 0.0
    # The time at which what was sent so far is within the per-minute limit.
    request_clock: float = 0.0
    token_clock: float = 0.0

    def slots(self, cap: int, now: float) -> int:
        """Return the cap, or fewer slots after a 429. Those double every ten seconds until they are back."""
        if not self.throttled_slots:
            return cap
        doublings = min(max(now - self.throttle_end, 0) / _DOUBLING_SECONDS, 20)
        return min(cap, math.floor(self.throttled_slots * 2**doublings))

    def throttle(self, in_flight: int, seconds: float, now: float) -> None:
        """After a 429 that asks for a pause of `seconds`, go on with half as many slots as were in use."""
        # A burst of 429s has one cause, so only the first halves the slots.
        if now >= self.throttle_end:
            self.throttled_slots = max(1, in_flight // 2)
        self.throttle_end = max(self.throttle_end, now + seconds)


class Capacity:
    """Reads the rows of the queries `lock_endpoint` and `demand` in exchange.sql."""

    def __init__(self, endpoint: Row, participants: list[Row]) -> None:
        self.endpoint = endpoint
        self.participants = participants  # those of all running runs at the endpoint
        self.pacing = self._stored_pacing()
        self._now: float = endpoint["now"]
        self._in_flight: int = participants[0]["all_in_flight"] if participants else 0
        self._claimed = 0
        self.cap = self._limit("concurrency") or limits.CONCURRENCY
        is_searching = participants and not endpoint["hosted"] and not self._limit("concurrency")
        self._search = self._stored_search() if is_searching else None
        self._tokens_per_minute = self._limit("tokens_per_minute")
        # How much of each per-minute limit one call is expected to use, in seconds.
        self._request_seconds = 60 / (self._limit("requests_per_minute") or math.inf)
        self._token_seconds = 0.0
        self.tokens_per_call = 0.0
        if self._tokens_per_minute and participants:
            self.tokens_per_call = max(each["mean_tokens"] or _GUESSED_TOKENS for each in participants)
            self._token_seconds = self.tokens_per_call * 60 / self._tokens_per_minute

    def _stored_pacing(self) -> Pacing:
        return Pacing(**{name: self.endpoint[name] for name in Pacing.__slots__})

    def _stored_search(self) -> SlotSearch:
        stored = self.endpoint["slot_search"]
        if not stored or (self._now - stored["time"] > _FORGET_SECONDS and not self._in_flight):
            return SlotSearch(time=self._now)
        return SlotSearch(**stored | {"trial": Trial(**stored["trial"])})

    def _limit(self, name: str) -> int:
        """Return the operator's limit on a named endpoint, else the lowest among the runs. 0 means none."""
        if self.endpoint["hosted"]:
            return 0  # a hosted model's concurrency is per worker, and each worker keeps to it
        if self.endpoint["named"]:
            return _stated_limit(self.endpoint, name)
        stated = [_stated_limit(participant, name) for participant in self.participants]
        return min(filter(None, stated), default=0)

    def learn_from(self, settlements: Sequence[Settlement]) -> None:
        """Take in the pauses that replies asked for, and the tokens that they really used."""
        if not self.participants:
            return
        search = self._search
        for each in settlements:
            is_explained = search and _tell(search, each, self._now)
            if each.throttled and not is_explained:
                self.pacing.throttle(self._in_flight + len(settlements), each.pause, self._now)
            if each.pause:
                self.pacing.pause_end = max(self.pacing.pause_end, self._now + each.pause)
            if self._tokens_per_minute and not each.usage.replies_without_usage:
                used = each.usage.prompt_tokens + each.usage.completion_tokens
                self.pacing.token_clock += (used - each.claim.tokens_booked) * 60 / self._tokens_per_minute
        if search:
            self.cap = self._searched_cap(search, settlements)

    def _searched_cap(self, search: SlotSearch, settlements: Sequence[Settlement]) -> int:
        """Advance the search, and return how many calls may be in flight now."""
        timeouts = [(each["limits"] or {}).get("timeout_seconds") for each in self.participants]
        search.advance(min(filter(None, timeouts), default=math.inf))
        cap = search.slots
        if settlements and not any(each.usage.requests for each in settlements):
            cap = max(cap, min(2 * len(settlements), _SLOTS_WITHOUT_REQUESTS))
        for participant in self.participants:
            if affordable := participant["affordable_calls"]:
                cap = min(cap, max(int(_OVERSPEND * affordable), _SLOTS_UNDER_MAX_COST))
        return cap

    def next_load(self) -> int:
        """Return how many calls will be in flight once the next one that is claimed has started."""
        self._claimed += 1
        return min(self._in_flight + self._claimed, self.pacing.slots(self.cap, self._now))

    def free_slots(self) -> int:
        free = self.pacing.slots(self.cap, self._now) - self._in_flight
        if len(self.participants) == 1:
            free = min(free, room_of(self.participants[0]))
        return max(free, 0)

    def is_steady(self) -> bool:
        """Return whether the next free slot will surely go to the same participant's next call."""
        if len(self.participants) != 1 or self._request_seconds or self._token_seconds:
            return False
        (participant,) = self.participants
        if participant["may_stop_early"] or participant["suspect"]:
            return False
        is_throttled = self.pacing.slots(self.cap, self._now) < self.cap
        return not (is_throttled or self.seconds_to_wait() or self._in_flight > self.cap)

    def admit(self, wanted: int) -> int:
        """Return how many of the wanted calls may start now."""
        if self.seconds_to_wait():
            return 0
        slowest = max(self._request_seconds, self._token_seconds)
        # Calls that are due within a tenth of a second go together.
        return min(wanted, 1 + int(0.1 / slowest)) if slowest else wanted

    def spend(self, calls: int) -> None:
        """Count the calls that have been claimed against the per-minute limits."""
        pacing = self.pacing
        if seconds := self._request_seconds * calls:
            pacing.request_clock = max(pacing.request_clock, self._now) + seconds
        if seconds := self._token_seconds * calls:
            pacing.token_clock = max(pacing.token_clock, self._now) + seconds

    def seconds_to_wait(self) -> float:
        """Return how long it is until the next call may start."""
        pacing = self.pacing
        return max(self._now, pacing.pause_end, pacing.request_clock, pacing.token_clock) - self._now

    def changes(self) -> Row | None:
        """Return the columns of the endpoint's row, if they have changed."""
        search = asdict(self._search) if self._search else self.endpoint["slot_search"]
        if self.pacing == self._stored_pacing() and search == self.endpoint["slot_search"]:
            return None
        return asdict(self.pacing) | {"slot_search": Jsonb(search)}


def _tell(search: SlotSearch, call: Settlement, now: float) -> bool:
    """Tell the search how a call went. Return whether it was refused, and the search answers for that."""
    search.time = now
    # Only a 429, or a refusal that the probe has met too, pauses the endpoint.
    if call.refused and search.refused(call.claim.load, is_certain=call.pause > 0):
        return True
    if call.strained:
        search.failed(call.claim.load)
    elif call.usage.replies and call.result and call.result.seconds:
        # Reading a token of the prompt is far quicker than writing one, and any reply takes a moment.
        written = call.usage.completion_tokens or len(call.result.text) / 4
        search.replied(call.claim.load, call.result.seconds, written + call.usage.prompt_tokens / 20 + 10)
    return False


def room_of(participant: Row) -> int:
    """Return how many more calls the participant's own concurrency allows."""
    concurrency = _stated_limit(participant, "concurrency") or limits.CONCURRENCY
    return concurrency - int(participant["in_flight"])


def _stated_limit(row: Row, name: str) -> int:
    return int((row["limits"] or {}).get(name, 0))
