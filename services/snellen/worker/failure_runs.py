"""Tells an endpoint that is failing from items that are bad, by what else it answers meanwhile."""

RUN_LENGTH = 4  # failed calls in a row, from which on the endpoint is suspected rather than the items


class FailureRun:
    """The calls that have failed with no later call answered. Times are from the monotonic clock.

    A failure is the call's own once the endpoint has answered a request that was sent after it.
    """

    def __init__(self, longest_gap: float) -> None:
        """A run in which nothing has failed for `longest_gap` seconds is forgotten: its job had stopped."""
        self._longest_gap = longest_gap
        self.unexplained: dict[int, float] = {}  # for each call, when its first failed request was sent
        self.own: set[int] = set()  # the calls whose failures are their own
        self._last_run: set[int] = set()
        self.given_up: set[int] = set()
        self._last_answered_start = float("-inf")
        self._last_failure = 0.0
        self.start = 0.0  # of the present run

    @property
    def is_on(self) -> bool:
        return len(self.unexplained) >= RUN_LENGTH

    def failed(self, call: int, start: float, now: float) -> None:
        """Record that a call's request, sent at `start`, has just failed."""
        if start - self._last_failure > self._longest_gap:
            self.unexplained.clear()
        self._last_failure = now
        if start <= self._last_answered_start:
            self.own.add(call)
        if call in self.own:
            return
        if not self.is_on:
            self.start = now
        self.unexplained.setdefault(call, start)

    def answered(self, call: int, start: float) -> None:
        """Record that a call's request, sent at `start`, has been answered."""
        self._last_answered_start = max(self._last_answered_start, start)
        if self.is_on:
            self._last_run |= self.unexplained.keys()
        if self.unexplained:
            self.own |= {each for each, sent in self.unexplained.items() if sent <= start}
            self.unexplained = {each: sent for each, sent in self.unexplained.items() if sent > start}
        if call in self._last_run:
            # So that run was the endpoint's doing, and says nothing about the others that were in it.
            self.own -= self._last_run
            self.given_up -= self._last_run
            self._last_run.clear()
        self.forget(call)

    def give_up(self) -> None:
        """End the run by taking its calls for bad items."""
        self.own |= self.unexplained.keys()
        self.given_up |= self.unexplained.keys()
        self._last_run |= self.unexplained.keys()
        self.unexplained.clear()

    def forget(self, call: int) -> None:
        """Drop what is known of a call that has its result. Its failure still counts towards a run."""
        self.own.discard(call)
        self.given_up.discard(call)
