"""What a method is: the calls that it plans for an item, how it reads them, and what it reports."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from snellen.core.calls import BY_RULE, CallKey, ItemInput, NewCall, Options, Result, failure
from snellen.core.chat import Prompt, Reply
from snellen.core.stats.score_table import Measure, Ratio, ScoreTable
from snellen.v1.jobs_pb2 import JobSpec, Protocol
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult
from snellen.v1.rubrics_pb2 import Item, Revision

# The gate's reference goes through the same stages as the model, under names that start with this.
REFERENCE_PREFIX = "against_"
GRADER = "grader"  # the role of the participant whose calls are computed, with no model
Results = Mapping[CallKey, Result | None]


@dataclass(frozen=True, slots=True)
class Call:
    """One call about an item, with the results of the calls that it needs, in the order planned."""

    item: ItemInput
    variant: int = 0
    needs: Sequence[Result] = ()
    options: Options = field(default_factory=Options)


@dataclass(frozen=True, slots=True, kw_only=True)
class CallKind:
    """How calls of one kind are made. The ledger stores `name`, so a name never changes its meaning.

    A kind has either `render` and `read`, to ask a model, or `compute`, which a worker runs in a thread.
    """

    name: str
    render: Callable[[Call], Prompt] | None = None  # without the item's pictures
    read: Callable[[Call, Prompt, Reply], Result] | None = None  # raises Unreadable to ask again
    compute: Callable[[Call], Result] | None = None
    shortcut: Callable[[Call], Result | None] | None = None  # the result, if the needs alone settle it
    shows_images: bool = False
    cached: bool = False  # whether one judge's reply to the same prompt is used again

    def by_rule(self, call: Call) -> Result | None:
        """Return the result of a call that takes no work, such as one about an answer that failed."""
        for need in call.needs:
            if need.failed:
                return failure(need.cause, need.detail, BY_RULE)
        return self.shortcut(call) if self.shortcut else None


@dataclass(frozen=True, slots=True)
class Stage:
    """A job's calls of one kind to one participant. The ledger stores `name`."""

    name: str
    role: str
    kind: CallKind
    title: str

    def of_reference(self) -> "Stage":
        """Return the same stage for the gate's reference, which shares the job's baseline and judge."""
        if self.role == "baseline":
            return self
        role = "against" if self.role == "model" else self.role
        return Stage(REFERENCE_PREFIX + self.name, role, self.kind, f"Reference's {self.title.lower()}")


@dataclass(slots=True)
class ItemPlan:
    """The calls of one item, to which each method adds its own."""

    item: ItemInput
    spec: JobSpec
    known: Mapping[CallKey, Result]  # results that exist already
    calls: dict[CallKey, NewCall] = field(default_factory=dict)
    for_reference: bool = False

    def add(self, stage: Stage, sample: int = 0, variant: int = 0, needs: Sequence[NewCall] = ()) -> NewCall:
        """Add a call, or return it if another method has added it. A known result finishes it at once."""
        if self.for_reference:
            stage = stage.of_reference()
        key = stage.name, sample, variant
        if key not in self.calls:
            result = self.known.get(key)
            finished = [need.result for need in needs if need.result]
            if result is None and needs and len(finished) == len(needs):
                result = stage.kind.by_rule(Call(self.item, variant, finished))
            self.calls[key] = NewCall(
                stage.role, stage.name, stage.kind.name, sample, variant, needs=tuple(needs), result=result
            )
        return self.calls[key]


@dataclass(frozen=True, slots=True)
class MetricSpec:
    """One of a method's metrics. One with a `ratio` is estimated for it, and can gate and be sliced."""

    name: str  # unique among all methods, as a gate names it
    title: str
    ratio: Ratio | None = None
    field: str = ""  # in the method's message, if that differs from `name`
    form: str = ".1%"
    prominent: bool = False  # shown in a tile and in the tables of slices, as the headline always is
    by_tag: bool = False  # whether it means something for only the rubrics with one tag
    # Whether an item's weight depends on its answer, which rules out a sequential test of a change.
    weighted_by_answer: bool = False

    @property
    def field_name(self) -> str:
        return self.field or self.name


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that a method found in an answer, such as a verdict. `good` is None if it is neutral."""

    label: str
    text: str
    note: str = ""
    good: bool | None = None


@dataclass(frozen=True, slots=True)
class Explanation:
    """Why one answer scored as it did, for people."""

    summary: str = ""
    shown: Sequence[Finding] = ()
    folded_title: str = ""
    folded: Sequence[Finding] = ()  # shown on request
    filters: Sequence[str] = ()  # those of the method's `filters` that the answer passes


class Method(ABC):
    """A way to score answers. It has no state and does no I/O."""

    name: ClassVar[str]  # its field in Report, whose message has `scored`, `unscored` and `unscored_causes`
    unscored_field: ClassVar[str]  # the field of ItemResult that says why it could not score an answer
    metrics: ClassVar[Sequence[MetricSpec]]  # the headline first
    stages: ClassVar[Sequence[Stage]] = ()
    filters: ClassVar[Mapping[str, str]] = {}  # ways to narrow a list of answers, with their titles
    needs_judge: ClassVar[bool] = True
    ranks: ClassVar[bool] = True  # whether its headline compares between all the jobs of a protocol

    # Planning

    @abstractmethod
    def applies(self, spec: JobSpec, revision: Revision) -> bool:
        """Return whether a job with this spec uses the method on any of the revision's items."""

    def check_spec(self, spec: JobSpec, revision: Revision) -> None:  # noqa: B027
        """Raise if the spec has an option of this method's that cannot work."""

    def fill_protocol(self, protocol: Protocol, spec: JobSpec, revision: Revision) -> None:  # noqa: B027
        """Record whatever of the method must be equal for two jobs to be ranked together."""

    def fill_input(self, item_input: ItemInput, item: Item, spec: JobSpec) -> None:  # noqa: B027
        """Add what the method's calls need to know of an item, and change its instruction if need be."""

    @abstractmethod
    def covers(self, item: ItemInput, spec: JobSpec) -> bool:
        """Return whether the method scores this item."""

    @abstractmethod
    def plan(self, plan: ItemPlan, sample: int) -> None:
        """Add the calls that get and score one answer to the item."""

    def reuse(
        self, earlier: ItemResult, earlier_protocol: Protocol, item: ItemInput, protocol: Protocol
    ) -> dict[str, Result]:
        """Return, by stage, the results from an earlier job that still stand for the same answer."""
        return {}

    # Scoring

    def describe(self, result: ItemResult, item: ItemInput, results: Results) -> None:  # noqa: B027
        """Fill in the method's fields of an answer's result, from the item's calls."""

    @abstractmethod
    def measure(self, result: ItemResult) -> Measure | None:
        """Return the numbers of one answer, or None if the method does not cover its item."""

    @abstractmethod
    def basis(self, result: ItemResult, protocol: Protocol) -> Hashable:
        """Return all that decided a scored answer's score, other than the answer and the question."""

    def summarize(self, table: ScoreTable, report: Report, domains: Mapping[str, ScoreTable]) -> None:  # noqa: B027
        """Add to a report what its counts and ratios, which are filled in already, do not say."""

    def gate_note(self, after: ScoreTable, before: ScoreTable) -> str:
        """Return a sentence that a reader of the gate's verdict should also know, if there is one."""
        return ""

    # Showing

    @abstractmethod
    def title(self, report: Report) -> str:
        """Return the title of the method's section in a report."""

    def lines(self, report: Report) -> list[str]:
        """Return what that section says besides its metrics."""
        return []

    def shown_metrics(self, report: Report) -> list[MetricSpec]:
        """Return the metrics that mean something in this report."""
        return [metric for metric in self.metrics if self.scores(report).HasField(metric.field_name)]

    def shown_filters(self, report: Report) -> Mapping[str, str]:
        """Return the filters that an answer in this report could pass."""
        return self.filters

    def explain(self, result: ItemResult) -> Explanation:
        return Explanation()

    def cells(self, result: ItemResult) -> dict[str, object]:
        """Return the method's columns of a spreadsheet. They are the same for every result."""
        return {}

    # The same for every method

    @property
    def headline(self) -> MetricSpec:
        return self.metrics[0]

    def scores(self, report: Report) -> Any:
        """Return the method's message in a report."""
        return getattr(report, self.name)

    def value(self, result: ItemResult) -> float | None:
        """Return one answer's own value of the headline metric, or None if it has none."""
        measure = self.measure(result)
        ratio = self.headline.ratio
        if measure is None or measure.cause or ratio is None:
            return None
        weight = measure.values.get(ratio.weight, 1)
        return measure.values[ratio.amount] / weight if weight else None
