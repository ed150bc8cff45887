"""What a method is: the calls that it plans for an item, how it reads them, and what it reports."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from snellen.core.calls import BY_RULE, CallKey, ItemInput, NewCall, Options, Result, failure
from snellen.core.chat import Prompt, Reply
from snellen.core.stats.score_table import Measure, Ratio
from snellen.v1.jobs_pb2 import JobSpec
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult
from snellen.v1.rubrics_pb2 import Item, Revision
from snellen.v1.scores_pb2 import Explanation, MethodReport, MetricSpec

if TYPE_CHECKING:
    from snellen.methods.tables import MethodTable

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


def _asks_no_model(*_: object) -> NoReturn:
    raise TypeError("A call that is computed has no prompt and no reply.")


@dataclass(frozen=True, slots=True, kw_only=True)
class CallKind:
    """How calls of one kind are made. The ledger stores `name`, so a name never changes its meaning.

    A kind has either `render` and `read`, to ask a model, or `compute`, which a worker runs in a thread.
    """

    name: str
    render: Callable[[Call], Prompt] = _asks_no_model  # without the item's pictures
    read: Callable[[Call, Prompt, Reply], Result] = _asks_no_model  # raises Unreadable to ask again
    compute: Callable[[Call], Result] | None = None
    shortcut: Callable[[Call], Result | None] | None = None  # the result, if the needs alone settle it
    shows_images: bool = False
    gives_verdicts: bool = False  # whether it asks about rubrics, which is all that a local judge can do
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
    # The most calls that one answer takes, which are booked against the tenant's quota.
    calls: Callable[[JobSpec, Revision], int] = lambda spec, revision: 1
    optional: bool = False  # whether a job can do without its participant

    def of_reference(self) -> "Stage":
        """Return the same stage for the gate's reference, which shares the job's baseline and judge."""
        if self.role == "baseline":
            return self
        role = "against" if self.role == "model" else self.role
        title = f"Reference's {self.title.lower()}"
        return replace(self, name=REFERENCE_PREFIX + self.name, role=role, title=title)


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


def metric(name: str, title: str, ratio: Ratio | None = None, form: str = ".1%", **flags: Any) -> MetricSpec:
    """Describe a metric. One with a `ratio` is estimated for its method, and can gate and be sliced."""
    made = MetricSpec(name=name, title=title, form=form, **flags)
    if ratio:
        made.amount = ratio.amount
        made.weight = ratio.weight
    return made


def unscored(result: Result | None) -> Measure:
    """Return the measure of an answer whose call is unfinished or has failed."""
    if result is None:
        return Measure(cause="pending", detail="The call has not been made yet.")
    return Measure(cause=result.cause, detail=result.detail)


class Method(ABC):
    """A way to score answers. It has no state, and only its calls do any I/O.

    The participants that a job needs, the quota that it books and the images that are sent all follow
    from `stages`.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    version: ClassVar[str]  # part of a job's protocol: raise it with any change that could alter a score
    metrics: ClassVar[Sequence[MetricSpec]]  # its headline first, which must have a ratio
    stages: ClassVar[Sequence[Stage]] = ()  # apart from the model's answer
    filters: ClassVar[Mapping[str, str]] = {}  # ways to narrow a list of answers, with their titles

    def applies(self, spec: JobSpec, revision: Revision) -> bool:
        """Return whether a job with this spec uses the method. Raise if the spec misuses its options."""
        return self.name in spec.methods

    def settle(self, spec: JobSpec) -> str:
        """Fill in the method's options in a new job's spec, and return its version there. It may block."""
        return self.version

    def prepare(self, item_input: ItemInput, item: Item, spec: JobSpec) -> None:  # noqa: B027
        """Add what the method's calls need to know of an item, and change its instruction if need be."""

    @abstractmethod
    def plan(self, plan: ItemPlan, sample: int) -> bool:
        """Add the calls that get and score one answer, or return False if the item is not the method's."""

    def reuse(self, earlier: ItemResult, item: ItemInput) -> dict[str, Result]:
        """Return, by stage, what still stands of an answer's result by this version and judge."""
        return {}

    @abstractmethod
    def score(self, result: ItemResult, item: ItemInput, results: Results) -> Measure | None:
        """Return the numbers of one answer from its item's calls, or None if it has none of the method's."""

    def summarize(self, report: Report, section: MethodReport, table: "MethodTable") -> None:  # noqa: B027
        """Add metrics and lines to the method's section of a report, beyond the ratios of `metrics`."""

    def explain(self, result: ItemResult) -> Explanation:
        """Return why one answer scored as it did."""
        return Explanation(summary=f"{self.title.lower()} {result.scores[self.name].score:.0%}")
