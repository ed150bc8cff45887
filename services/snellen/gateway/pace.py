"""A rate limit that one process keeps in memory."""

import time

_REMEMBERED = 100_000


class Pace:
    """Each call books its share of the period, and a caller can be booked at most one period ahead."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._clocks: dict[str, float] = {}

    def allows(self, caller: str, limit: int) -> bool:
        now = time.monotonic()
        booked = max(self._clocks.get(caller, now), now) + self._seconds / limit
        if booked > now + self._seconds + 0.001:
            return False
        self._clocks.pop(caller, None)
        self._clocks[caller] = booked
        if len(self._clocks) > _REMEMBERED:
            del self._clocks[next(iter(self._clocks))]
        return True
