"""Finds how many calls an endpoint should have in flight, when nobody has said.

The search tries one number of slots at a time, and measures the throughput: calls in flight, times the tokens
that a call gets through in a second (Little's law). Counting tokens keeps a long reply from looking like a
queue. It also watches the quickest reply, which a queue would have delayed like all the others.

It goes on in one direction for as long as that pays, then takes a step back, rests, and tries the other. So
it stays a little above the capacity, where a short queue keeps the server full, and follows it if it changes.
A server that has no queue turns calls away, and the search then rests just below the load that it refused.
"""

import math
from dataclasses import dataclass, field

MOST_SLOTS = 512
_FIRST_SLOTS = 2
_STEP = 1.4
_LONGEST_STRIDE = 128  # while nothing slows down, the slots multiply, but gain no more than this at once
# How throughput must follow the slots for more to be taken, and how little for some to be given back.
_GAIN_TO_RISE = 0.2
_GAIN_TO_FALL = 0.1
_PLAIN_GAIN = 0.6  # above this, a short trial will do
_FULL = 0.72  # a call tells about the slots only if it started with more than this share of them in use
# Shares of a call's speed at an idle server.
_UNSLOWED = 0.7
_QUEUEING = 0.5
_JAMMED = 0.2  # below this, a quick reply can only have gone around the queue
_AS_QUICK = 1.3  # times the quickest reply so far
# Replies from a cache or a filter skip the server's queue, so they must not lead to ever more slots.
_INSTANT_SECONDS_PER_SLOT = 0.001
_SLOTS_FOR_INSTANT_REPLIES = 32
_BELOW_REFUSED = 0.97  # a load also counts calls that have ended but are not committed, so it is a bit high
_LONGEST_REST = 16  # in rounds, each of which ends a call in every slot
_LONGEST_REST_SECONDS = 30  # where that is longer, since a refused trial pauses the endpoint


@dataclass(slots=True)
class Trial:
    """Sums over the calls that have ended at one number of slots."""

    to_skip: int = 0  # replies that belong to the larger number of slots before
    replies: int = 0
    failures: int = 0
    refusals: int = 0
    lowest_refused: int = MOST_SLOTS  # the load
    seconds: float = 0.0
    tokens: float = 0.0
    quickest: float = 0.0  # the seconds of its quickest reply


@dataclass(slots=True)
class SlotSearch:
    slots: int = _FIRST_SLOTS
    trial: Trial = field(default_factory=Trial)
    # What the last trial found.
    last_slots: int = 0
    last_speed: float = 0.0
    last_seconds: float = 0.0  # of its mean call
    idle_speed: float = 0.0  # in tokens a second, of the first calls
    quickest: float = 0.0  # the seconds of the quickest reply of any trial
    direction: int = 1  # -1 while fewer slots are tried
    is_resting: bool = False
    rests: int = 0  # less the steps that paid. Each makes the next rest twice as long.
    time: float = 0.0  # of its last call, in seconds since the epoch

    def replied(self, load: int, seconds: float, tokens: float) -> None:
        """Count a reply to a call that started as one of `load` in flight."""
        is_instant = seconds < _INSTANT_SECONDS_PER_SLOT * self.slots
        has_enough_slots = is_instant and self.slots >= _SLOTS_FOR_INSTANT_REPLIES
        if self.trial.to_skip:
            self.trial.to_skip -= 1
        elif load > _FULL * self.slots and not has_enough_slots:
            self.trial.replies += 1
            self.trial.seconds += seconds
            self.trial.tokens += tokens
            self.trial.quickest = min(self.trial.quickest or seconds, seconds)

    def failed(self, load: int) -> None:
        """Count a call that timed out, or met an error that an overloaded server may give."""
        if _FULL * self.slots < load <= self.slots:
            self.trial.failures += 1

    def refused(self, load: int, *, is_certain: bool) -> bool:
        """Count a call that the server was too busy for. Return whether too many slots can explain that."""
        if load <= _FULL * self.last_slots:
            return False
        if load > self.slots:
            return True  # it has gone below that since
        trial = self.trial
        trial.refusals += 1
        trial.lowest_refused = min(trial.lowest_refused, load)
        if is_certain or trial.refusals > max(trial.replies, self.slots / 3):
            fewer = math.floor(_BELOW_REFUSED * trial.lowest_refused)
            if self.is_resting:
                self._move(fewer)
            else:
                self._rest(fewer)
            self.direction = 1
        return True

    def advance(self, timeout: float) -> None:
        """Move to another number of slots, if the trial has seen enough. `timeout` is that of a call."""
        trial = self.trial
        slots = self.slots
        if trial.failures > max(trial.replies, slots / 3, 1):
            self._rest(slots / 2)
            self.direction = 1
            return
        if not trial.replies:
            return
        speed = trial.tokens / max(trial.seconds, 1e-6) * trial.replies / (trial.replies + trial.failures)
        self.idle_speed = self.idle_speed or speed
        rounds = trial.replies / (slots + 4)
        seconds = trial.seconds / trial.replies
        # If all the extra calls only queued, they should still not time out.
        step = min(_STEP**self.direction, max(0.9 * timeout / max(seconds, 1e-6), 1))
        is_as_quick = trial.quickest <= _AS_QUICK * self.quickest
        is_unslowed = speed >= (_JAMMED if is_as_quick else _UNSLOWED) * self.idle_speed
        if self.is_resting:
            longest = max(_LONGEST_REST, _LONGEST_REST_SECONDS / max(seconds, 1e-6))
            if rounds < min(2**self.rests / 2, longest):
                return
            self.is_resting = False
            self._move(slots * step)
        elif self.direction > 0 and is_unslowed and slots < MOST_SLOTS:
            on_the_way_up = min(slots / 4, max(16, slots - _LONGEST_STRIDE))
            if trial.replies < (min(slots + 4, 32) if self.rests else on_the_way_up):
                return
            if not self.rests:  # the very first replies are too few to go by
                self.idle_speed = (self.idle_speed + speed) / 2
            speed = min(speed, self.idle_speed)  # the first calls to end are the quickest
            times = 4 if seconds < timeout / 8 and not self.rests else 2
            self._move(min(times * slots, slots + _LONGEST_STRIDE) if seconds < timeout / 2 else slots * step)
        elif rounds < (1 if self._gain(speed) > _PLAIN_GAIN else 3):
            return
        elif self._has_paid(self._gain(speed)):
            self.rests = max(self.rests - 1, 0)
            self._move(slots * step)
        else:
            self._rest(slots / _STEP**self.direction)
        self.last_slots = slots
        self.last_speed = speed
        self.last_seconds = seconds
        self.quickest = min(self.quickest or trial.quickest, trial.quickest)

    def _gain(self, speed: float) -> float:
        """Return how throughput followed the slots since the last trial: 1 in proportion, 0 not at all."""
        if self.slots == self.last_slots:
            return 1 if self.direction < 0 else 0  # it could go no further
        change = speed / self.last_speed
        if self.direction > 0 and speed < _QUEUEING * self.idle_speed:
            # In a queue, a call's time hardly depends on its tokens, which then only add noise.
            change = min(change, self.last_seconds * self.trial.replies / self.trial.seconds)
        return 1 + math.log(change) / math.log(self.slots / self.last_slots)

    def _has_paid(self, gain: float) -> bool:
        return gain > _GAIN_TO_RISE if self.direction > 0 else gain < _GAIN_TO_FALL

    def _rest(self, slots: float) -> None:
        if self.rests:  # the first stop may be chance, so the way up is tried again
            self.direction = -self.direction
        self.rests = min(self.rests + 1, _LONGEST_REST)
        self.is_resting = True
        self._move(slots)

    def _move(self, slots: float) -> None:
        self.trial = Trial(to_skip=self.slots if slots < self.slots else 0)
        rounded = 2 if slots > self.slots == 1 else round(slots)
        self.slots = min(max(rounded, 1), MOST_SLOTS)
