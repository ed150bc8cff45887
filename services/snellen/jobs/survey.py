"""A pass over a job's items before it exists: to count its calls, forecast its gate, or refuse it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, variance

import numpy as np

from snellen.core.calls import ItemInput
from snellen.core.errors import FailedPrecondition, InvalidArgument, NotFound
from snellen.core.messages import digest
from snellen.core.stats import power
from snellen.core.stats.packed import PackedTexts
from snellen.core.wording import how_many
from snellen.jobs.given import Given
from snellen.jobs.plans import Plan
from snellen.methods.base import GRADER
from snellen.methods.outlines import outline_of
from snellen.methods.protocols import check_unchanged
from snellen.methods.results import value_of
from snellen.methods.tables import MethodTable
from snellen.methods.usage import USES, use_of
from snellen.v1.jobs_pb2 import GateForecast, JobSpec, TokensPerCall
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
    forecaster = _Forecaster(spec)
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
            check_unchanged(whose, source.summary.protocol, plan.protocol, unchanged, missing[role])
            found.tokens = source.summary.tokens if sees_scores else {}
            continue
        if not matched[role]:
            raise InvalidArgument(f"{whose} match none of the benchmark's ids, such as {item_ids[0]!r}.")
        if missing[role]:
            found.warnings.append(f"{whose} lack {_count(missing[role])}, which will be unscored.")
        if not is_narrowed and (extra := source.item_count - matched[role]) > 0:
            found.warnings.append(f"{whose}: ids that the benchmark lacks were passed over ({extra:,}).")
    if not (methods or spec.sample):  # a sample may have missed the items that can be scored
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


class _Forecaster:
    """Gathers the items that count towards a gate, with the scores that its reference had on them."""

    def __init__(self, spec: JobSpec) -> None:
        self._spec = spec
        self._metric = spec.gate.metric_spec
        self._items = 0
        self._answered = 0  # by the reference, if there is one
        self._known_uses: Counter[str] = Counter()  # on how many items the reference's can be compared
        self._scores = MethodTable(self._metric.method, [self._metric])
        self._noises: list[float] = []  # of each item that the reference answered more than once

    def add(self, item: ItemInput, answers: Sequence[Given]) -> None:
        """Add an item that the gate's method covers, with the reference's answers to it."""
        self._items += 1
        if not answers or not all(answer.replies[0].failed for answer in answers):
            self._answered += 1
        for name in self._spec.gate.max_ratios:
            use = use_of(name, [each.earlier.answer for each in answers], self._spec.model.limits.concurrency)
            self._known_uses[name] += use is not None
        method = self._metric.method
        results = [each.earlier for each in answers if method in each.earlier.scores]
        if scored := [each for each in results if not each.scores[method].unscored_cause]:
            outline = outline_of(scored)
            # An uploaded answer does not say which groups its item is in.
            outline["domain"] = item["domain"]
            outline["metadata"] = item.get("metadata", {})
            outline["images"] = item["images"]
            self._scores.add_items([outline])
        values = [value_of(self._metric, each.scores[method]) for each in results]
        if len(shares := [value for value in values if value is not None]) > 1:
            self._noises.append(variance(shares) * (1 / len(shares) + 1 / self._spec.repeats))

    def _reference(self) -> power.Reference | None:
        """Return what is known of the reference's scores."""
        terms = self._scores.terms_of(self._metric)
        if not (counted := int(np.count_nonzero(terms.weights))):
            return None
        draws = terms.by_cluster()
        weights = draws.weights[draws.weights > 0]
        values = draws.values()[draws.weights > 0].clip(0, 1)
        cluster_size = counted / len(weights)
        return power.Reference(
            # An item that the reference has no score on yet may get one when it is judged again.
            items=self._answered - (len(terms.weights) - counted),
            cluster_size=cluster_size,
            mean=float(np.average(values, weights=weights)),
            mean_square=float(np.average(values**2, weights=weights)),
            noise=fmean(self._noises) / cluster_size if self._noises else 0.0,
            evenness=float(weights.mean() ** 2 / np.mean(weights**2)),
        )

    def forecast(self, *, sees_scores: bool) -> GateForecast:
        """Return the forecast, which rests on the number of items alone if it may not use the scores."""
        self._check_uses()
        spec = self._spec
        known = self._reference() if sees_scores else None
        reference = known or power.Reference(self._answered)
        made = GateForecast(metric=spec.gate.metric, items=reference.items, can_pass=True)
        if reference.items < max(spec.min_coverage * self._items, 1):
            made.can_pass = False
            made.warnings.append(
                f"This gate cannot reach a verdict: the reference has no answer to "
                f"{self._items - self._answered:,} of the {how_many(self._items, 'item')}, and "
                f"{spec.min_coverage:.0%} must be scored in both jobs."
            )
            return made
        if spec.gate.HasField("against"):
            self._add_change(made, reference, is_known=known is not None)
        if spec.gate.min_score and (highest := power.highest_min_score(reference)) < spec.gate.min_score:
            made.can_pass = False
            whose = f"an unchanged model, whose score is {known.mean:.3f}" if known else "a perfect model"
            made.warnings.append(
                f"This gate cannot pass even {whose}: on {how_many(reference.items, 'item')} the interval "
                f"reaches down to {highest:.3f}, and the minimum score is {spec.gate.min_score:g}."
            )
        return made

    def _add_change(self, made: GateForecast, reference: power.Reference, *, is_known: bool) -> None:
        gate = self._spec.gate
        temperature = self._spec.model.sampling.temperature
        why = "The reference's answers vary"
        if is_known and temperature > 0 and not self._noises:
            why = f"At temperature {temperature:g} the answers may vary"
            # At worst, all of the difference between items is luck.
            reference = replace(reference, noise=reference.variance * (1 + 1 / self._spec.repeats))
        made.least_tolerance = power.least_tolerance(reference)
        if is_known and (drop := power.smallest_drop(reference, gate.tolerance, max(gate.gate_count, 1))):
            made.smallest_drop = drop
        chance = power.pass_chance(reference, gate.tolerance)
        if chance >= power.POWER or gate.in_overall:  # the overall gate can pass in its place
            return
        trouble = f"{why}, so this gate may pass an unchanged model in only {chance:.0%} of runs"
        if not power.pass_chance(replace(reference, noise=0), gate.tolerance):
            made.can_pass = False
            trouble = "This gate cannot pass even an unchanged model, and will be inconclusive for it"
        if needed := power.items_needed(reference, gate.tolerance):
            made.items_needed = needed
        made.warnings.append(
            f"{trouble}: it has {how_many(reference.items, 'item')} and a tolerance of {gate.tolerance:g}."
        )

    def _check_uses(self) -> None:
        """Raise if the gate limits a use that could not be compared with the reference's."""
        model = self._spec.model
        if "cost" in self._spec.gate.max_ratios and not (
            model.HasField("prices") or model.HasField("answers")
        ):
            raise InvalidArgument("A gate on cost needs `model.prices`.")
        for name, known in self._known_uses.items():
            if known < self._spec.min_coverage * self._answered:
                raise FailedPrecondition(
                    f"The reference's {name} can be compared on only {known:,} of {self._items:,} items. "
                    f"Both jobs need {USES[name]}. Evaluate the reference's model again.",
                    "USAGE_UNKNOWN",
                )
