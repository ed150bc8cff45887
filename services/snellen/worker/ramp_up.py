"""Starts a participant's first calls a moment apart.

Calls that start together end together, round after round, and each reply then waits while the others are
read and committed. Calls that start apart stay apart.
"""

import asyncio
import time

_FIRST_CALLS = 64
_LONGEST_GAP_SECONDS = 0.002  # about what one call costs the machine
_SHARE_OF_A_CALL = 0.25  # the most that the ramp takes of a call's time, so that it slows no fast endpoint


class RampUp:
    def __init__(self) -> None:
        self._calls_left = _FIRST_CALLS
        self._gap_seconds = 0.0
        self._next_start = 0.0

    def on_reply(self, seconds: float) -> None:
        """Take note of how long a call took. The first is usually the probe."""
        self._gap_seconds = min(_LONGEST_GAP_SECONDS, _SHARE_OF_A_CALL * seconds / _FIRST_CALLS)

    async def wait_for_turn(self) -> None:
        if not self._calls_left:
            return
        self._calls_left -= 1
        now = time.monotonic()
        start = max(now, self._next_start)
        self._next_start = start + self._gap_seconds
        await asyncio.sleep(start - now)
