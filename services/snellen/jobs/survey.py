"""A pass over a job's items before it exists: to count its calls, and to refuse it before any is made."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from snellen.core.errors import FailedPrecondition, InvalidArgument, NotFound
from snellen.core.messages import digest
from snellen.core.stats.packed import PackedTexts
from snellen.core.wording import how_many
from snellen.jobs.forecasts import Forecaster
from snellen.jobs.plans import Plan
from snellen.methods.base import GRADER
from snellen.methods.protocols import check_unchanged
from snellen.v1.jobs_pb2 import GateForecast, TokensPerCall
from snellen.v1.rubrics_pb2 import Benchmark
from snellen.worker.node import Node

_WHOSE = {
    "model": "The given answers",
    "baseline": "The baseline's answers",
    "against": "The gate's reference",
}


@dataclass(slots=True)
class Survey:
    calls: Counter[str] = field(default_factory=Counter)  # by stage
    reused: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    forecast: GateForecast | None = None
    tokens: Mapping[str, TokensPerCall] = field(default_factory=dict)  # the gate's reference's, by role


async def survey(node: Node, plan: Plan, benchmark: Benchmark, *, sees_scores: bool) -> Survey:
    """Count a job's calls, and narrow its protocol to its items. Raise if its given answers do not fit.

    `sees_scores` is whether the forecast may use the scores of the gate's reference.
    """
    spec = plan.spec
    found = Survey()
    item_ids = PackedTexts()
    methods: set[str] = set()  # those that cover any of the items
    missing: dict[str, list[str]] = {role: [] for role in plan.sources}
    differing: dict[str, list[str]] = {role: [] for role in plan.sources}
    matched: Counter[str] = Counter()
    unchanged = 0  # of the gate's items, those that a sample leaves out too
    forecaster = Forecaster(spec)
    gated = spec.gate.metric_spec.method
    async for page, _ in plan.pages(node):
        for item in page:
            item_id = item.input["item_id"]
            item_ids.append(item_id)
            methods.update(item.methods)
            if gated in item.methods and item.given.get("against") != {}:
                unchanged += 1
                if plan.asks(item.position):
                    forecaster.add(item.input, list(item.given.get("against", {}).values()))
            for call in item.calls:
                if call.role != GRADER:  # which calls no model
                    (found.reused if call.result else found.calls)[call.stage] += 1
            for role, given in item.given.items():
                matched[role] += bool(given)
                if not all(each.fits(item.input) for each in given.values()):
                    differing[role].append(item_id)
                elif not given and (gated in item.methods if role == "against" else item.calls):
                    missing[role].append(item_id)

    if unknown := sorted(set(spec.item_ids).difference(item_ids)):
        raise NotFound(f"The benchmark lacks {_count(unknown)}.", "ITEM_NOT_FOUND")
    if is_narrowed := len(item_ids) < plan.protocol.item_count:
        plan.protocol.item_count = len(item_ids)
        plan.protocol.selection = digest(list(item_ids))[:16]
    for role, source in plan.sources.items():
        whose = f"{_WHOSE[role]} ({source.job.id})" if source.job else _WHOSE[role]
        if differing[role]:
            raise FailedPrecondition(
                f"{whose}: the images or the prompt differ on {_count(differing[role])}, so the answers "
                "cannot be compared. Use the benchmark revision, the prompt and the `circular` setting "
                "that they were made with.",
                "INPUTS_DIFFER",
            )
        if role == "against":
            edited = source.summary.protocol.revision not in ("", plan.protocol.revision)
            check_unchanged(whose, unchanged, missing[role], edited=edited)
            found.tokens = source.summary.tokens if sees_scores else {}
            continue
        if not matched[role]:
            raise InvalidArgument(f"{whose} match none of the benchmark's ids, such as {item_ids[0]!r}.")
        if missing[role]:
            found.warnings.append(f"{whose} lack {_count(missing[role])}, which will be unscored.")
        if not is_narrowed and (extra := source.item_count - matched[role]) > 0:
            found.warnings.append(f"{whose}: ids that the benchmark lacks were passed over ({extra:,}).")
    if not methods:
        raise nothing_to_score(benchmark)
    if spec.HasField("gate"):
        if gated not in methods:
            raise InvalidArgument(f"None of the chosen items counts towards the gate's {spec.gate.metric}.")
        found.forecast = forecaster.forecast(sees_scores=sees_scores)
        found.warnings += found.forecast.warnings
    return found


def nothing_to_score(benchmark: Benchmark) -> InvalidArgument:
    return InvalidArgument(
        f"The items of {benchmark.name} have no rubrics and no known answers. "
        "Give a `scorer`, or name a baseline to compare the answers with."
    )


def _count(ids: list[str]) -> str:
    shown = ", ".join(map(repr, ids[:3])) + (", ..." if len(ids) > 3 else "")
    return f"{how_many(len(ids), 'item')} ({shown})"
