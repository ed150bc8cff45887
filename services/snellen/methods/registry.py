"""Every method, built in or installed, and what follows from their stages."""

from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.metadata import entry_points

from snellen.core.errors import InvalidArgument
from snellen.methods.accuracy import AccuracyMethod
from snellen.methods.answering import ANSWER
from snellen.methods.base import Method, Stage
from snellen.methods.documented import DocumentedMethod
from snellen.methods.facts import FactsMethod
from snellen.methods.pairwise import PairwiseMethod
from snellen.methods.rubric import RubricMethod
from snellen.methods.scorer import ScorerMethod
from snellen.v1.jobs_pb2 import JobSpec
from snellen.v1.rubrics_pb2 import Revision

DOCUMENTED: dict[str, DocumentedMethod] = {
    method.name: method for method in (RubricMethod(), FactsMethod(), AccuracyMethod(), PairwiseMethod())
}
INSTALLED: dict[str, Method] = {
    method.name: method for method in (each.load()() for each in entry_points(group="snellen.methods"))
}


def _by_name(methods: Sequence[Method]) -> dict[str, Method]:
    """Refuse a package whose names would be taken for another method's, in reports or in the ledger."""
    stages = {stage.name: stage for method in methods for stage in (*method.stages, ANSWER)}
    kinds = {stage.kind.name: stage.kind for stage in stages.values()}
    names = Counter(method.name for method in methods)
    metrics = Counter(metric.name for method in methods for metric in method.metrics)
    for method in methods:
        is_taken = names[method.name] > 1 or any(metrics[metric.name] > 1 for metric in method.metrics)
        if is_taken or any(stages[s.name] != s or kinds[s.kind.name] != s.kind for s in method.stages):
            raise ImportError(f"The method {method.name} shares a name with another. Uninstall one of them.")
    return {method.name: method for method in methods}


# A job's first method gives its headline, so those that a user asks for by name come first.
METHODS = _by_name([ScorerMethod(), *INSTALLED.values(), *DOCUMENTED.values()])


_OWN_STAGES = [ANSWER, *(stage for method in METHODS.values() for stage in method.stages)]
_OWN_STAGES.sort(key=lambda stage: stage.kind is not ANSWER.kind)
# In the order in which they are shown.
STAGES = {stage.name: stage for stage in [*_OWN_STAGES, *map(Stage.of_reference, _OWN_STAGES)]}


def possible_for(spec: JobSpec) -> list[Method]:
    """Return the methods that a job may use: the built-in ones, and the installed ones that it names."""
    for name in spec.methods:
        if name not in INSTALLED:
            installed = ", ".join(INSTALLED) or "none"
            raise InvalidArgument(f"No method {name[:80]!r} is installed here. There are: {installed}.")
    return [method for name, method in METHODS.items() if name not in INSTALLED or name in spec.methods]


def methods_for(spec: JobSpec, revision: Revision) -> list[Method]:
    """Return the methods that a job uses."""
    return [method for method in possible_for(spec) if method.applies(spec, revision)]


def stages_of(methods: Iterable[Method], spec: JobSpec, revision: Revision, role: str) -> Counter[Stage]:
    """Return the stages in which these methods call one role, each with its most calls for one answer."""
    own = {stage: stage.calls(spec, revision) for method in methods for stage in method.stages}
    return +Counter({stage: calls for stage, calls in own.items() if stage.role == role})


def needs_judge(methods: Iterable[Method], spec: JobSpec, revision: Revision) -> bool:
    return any(not stage.optional for stage in stages_of(methods, spec, revision, "judge"))


def settle(spec: JobSpec) -> dict[str, str]:
    """Fill in the methods' options in a new spec, and return the version of each method. It may block."""
    return {method.name: method.settle(spec) for method in possible_for(spec)}
