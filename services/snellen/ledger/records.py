"""What goes into the ledger and what comes out. docs/glossary.md defines the words."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from snellen.core.calls import ItemInput, Options, Result
from snellen.core.chat import Outcome
from snellen.methods.base import Call
from snellen.platform.secrets import Sealed
from snellen.v1.jobs_pb2 import JobDelay, Stage
from snellen.v1.model_pb2 import Model

# The cause with which a group's other runs are cancelled, once one has decided the outcome of them all.
GROUP_DECIDED = "group_decided"


class RunState(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(slots=True)
class Usage:
    """What calls have used. Each field is a column of `participants`."""

    requests: int = 0
    replies: int = 0
    replies_without_usage: int = 0
    unreadable: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float = 0.0


@dataclass
class Participant:
    """One run's use of one model."""

    role: str
    queue: str
    model: Model  # without credentials
    endpoint_id: int | None = None  # None for given answers, which call nothing
    sealed: Sealed = field(default_factory=Sealed)
    options: Options = field(default_factory=Options)
    probed: bool = False  # whether the run starts by probing its endpoint
    adaptations: list[str] = field(default_factory=list)  # what its endpoint was found to need
    usage: Usage = field(default_factory=Usage)
    longest_answer: int = 0  # in tokens, of those that ended by themselves. Only a worker reads it.


@dataclass(slots=True)
class Run:
    """A job, a build or a batch, as the ledger knows it."""

    id: str
    tenant: str
    owner: str | None  # the queue that moves it on; a run with none ends when its calls do
    state: RunState
    attended: bool  # false if its embedded stack has ended
    cause: str
    detail: str
    failed_role: str  # the participant whose calls stopped it, if any did
    horizon: int | None  # no call is made at or past this position
    max_cost: float | None
    group_id: str | None
    cost: float  # of its whole group, if it is in one
    create_time: datetime
    end_time: datetime | None
    stages: list[Stage]
    delays: list[JobDelay]
    warnings: list[str]
    unknown_options: list[str]  # those that it sets and this release does not know
    slowest_role: str = ""  # the participant whose endpoint holds it back, if one does

    @property
    def waiting_for(self) -> str:
        """Why the run is not advancing, or "" if it is."""
        return " ".join(delay.detail for delay in self.delays)

    @property
    def state_word(self) -> str:
        """The last word of its state in the API. It is INTERRUPTED if the command that ran it has ended."""
        if self.state == RunState.RUNNING and not self.attended:
            return "INTERRUPTED"
        return self.state.name

    @property
    def overspent(self) -> tuple[str, str] | None:
        """The cause and detail with which to stop it, if it has reached its maximum cost."""
        if self.max_cost is None or self.cost < self.max_cost:
            return None
        return "max_cost", (
            f"The calls have cost {self.cost:.4g}, and the maximum is {self.max_cost:.4g}. "
            "Retry with a higher maximum cost to go on."
        )

    @property
    def drained(self) -> bool:
        """Whether every call that has been added so far is finished."""
        return all(stage.done + stage.failed >= stage.total for stage in self.stages)


class ClaimScope(NamedTuple):
    """A worker, and which calls it claims: those of one queue, in its own host's runs."""

    worker_id: str
    host: str
    queue: str
    outage_seconds: float


@dataclass(slots=True)
class Claim:
    """A call that one worker holds under its lease."""

    id: int
    run_id: str
    participant_id: int
    participant_version: int  # rises with the participant's settings, or its endpoint's
    kind: str
    variant: int
    attempts: int
    unreadable: int  # how many of its replies could not be read
    crashes: int  # how many workers ended while they held it
    input: ItemInput
    needs: list[Result]  # the results of the calls that it depends on
    images_ahead: list[str] = field(default_factory=list)  # the images of a call that will be claimed soon
    tokens_booked: float = 0  # what it was expected to use of a per-minute limit
    timeouts: int = 0  # rises each time that one of its requests times out
    load: int = 0  # how many calls its endpoint had in flight once it started
    standby: bool = False  # whether the ledger counts it as holding no slot
    lease_end: float = 0.0  # until when, by the monotonic clock, it is surely this worker's

    def call(self, options: Options | None = None) -> Call:
        """Return the call as its kind sees it, with the participant's options if it asks a model."""
        return Call(self.input, self.variant, self.needs, options or Options())


@dataclass(slots=True)
class Settlement:
    """What came of a claim, for the ledger to commit. Without a result, the call is made again."""

    claim: Claim
    result: Result | None = None
    cache_key: str | None = None
    delay: float = 0.0  # how many seconds the call waits before it is made again
    usage: Usage = field(default_factory=Usage)
    adaptations: frozenset[str] = frozenset()
    pause: float = 0.0  # how many seconds the whole endpoint waits
    throttled: bool = False  # whether the endpoint has fewer slots after the pause
    strained: bool = False  # whether it failed as it might at a server with too much to do
    refused: bool = False  # whether the server said that it was too busy
    stall: str = ""  # why the participant makes no progress
    outage_cause: str = ""  # the run stops with this cause if the stall has lasted too long
    stop: tuple[str, str] | None = None  # the run stops now, with this cause and detail
    for_batch: bool = False  # whether the call is left for a vendor batch, in place of being made again


def result_of(row: dict[str, Any]) -> Result:
    """Read a row of `results`."""
    row = row | {"outcome": Outcome(row["outcome"]), "data": row["data"] or {}}
    return Result(**{name: row[name] for name in Result.__slots__})


def result_fields(result: Result) -> dict[str, Any]:
    """Return the result as columns of `results`."""
    return {name: getattr(result, name) for name in Result.__slots__} | {"data": result.data or None}


def claim_of(row: dict[str, Any], **more: Any) -> Claim:
    needs = [result_of(need) for need in row.pop("needs")]
    return Claim(**row, needs=needs, **more)
