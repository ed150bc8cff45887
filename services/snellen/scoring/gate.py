"""The release gate: a job's results beside its reference's, the verdict, and what got worse."""

from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from snellen.core.errors import InvalidArgument
from snellen.core.stats import gate
from snellen.core.stats.intervals import Metric
from snellen.core.wording import how_many
from snellen.methods import protocols
from snellen.methods.changes import LISTED, FindingChanges
from snellen.methods.estimates import metric_message
from snellen.methods.metrics import gated_metric
from snellen.methods.outlines import NO_TOTALS, Outline, outline_of
from snellen.methods.tables import DOMAIN, MethodTable, paired_terms, ratio_of, scale_of, unpaired_terms
from snellen.methods.usage import USES, PairedUse
from snellen.scoring import gate_wording, slices
from snellen.v1 import report_pb2 as pb
from snellen.v1.jobs_pb2 import GateSpec
from snellen.v1.model_pb2 import Sampling
from snellen.v1.results_pb2 import ItemResult

_ROUNDING_ERROR = 1e-12
_Verdict: TypeAlias = pb.GateVerdict.ValueType


def threshold_of(spec: GateSpec) -> float:
    return 0.0 - spec.tolerance if spec.HasField("against") else spec.min_score


def together(*verdicts: _Verdict) -> _Verdict:
    """Return the verdict of a gate that must pass all of these tests."""
    for verdict in (pb.GATE_VERDICT_FAILED, pb.GATE_VERDICT_INCONCLUSIVE):
        if verdict in verdicts:
            return verdict
    return pb.GATE_VERDICT_PASSED


def verdict_message(verdict: gate.Verdict) -> _Verdict:
    return pb.GateVerdict.Value(f"GATE_VERDICT_{verdict.upper()}")


class Comparison:
    """Gathers what a gate needs, an item at a time. `by` names more keys to slice the change by."""

    def __init__(self, spec: GateSpec, by: Sequence[str] = ()) -> None:
        self._spec = spec
        self._has_reference = spec.HasField("against")
        self._has_both = self._has_reference and spec.HasField("min_score")
        self._gates = max(spec.gate_count, 2 if self._has_both else 1)
        self.metric = metric = gated_metric(spec)
        if slices.TAG in by and not metric.by_tag:
            raise InvalidArgument(f"{metric.name} has no value for a tag. Set `metric` to atomic_accuracy.")
        self.table = MethodTable(metric.method, [metric])
        self._reference_table = MethodTable(metric.method, [metric])
        self._is_unchanged = array("B")  # whether the reference answered each item as it is now
        self._domains = slices.Slices(metric.method, [metric], DOMAIN)
        self._asked_slices = [slices.Slices(metric.method, [metric], key) for key in slices.checked_keys(by)]
        self._findings = FindingChanges()
        self._uses = [PairedUse(name) for name in USES if name in spec.max_ratios]
        self._troubles: Counter[str] = Counter()
        self._reference_troubles: Counter[str] = Counter()

    def add(self, results: Sequence[ItemResult], reference: Sequence[ItemResult]) -> None:
        """Add the job's results on one item, and the reference's, of which a new or edited item has none."""
        if not results or self.metric.method not in results[0].scores:
            return
        self.add_outlines([(outline_of(results), outline_of(reference) if reference else None)])
        self.add_uses(results, reference)

    def add_uses(self, results: Sequence[ItemResult], reference: Sequence[ItemResult]) -> None:
        for use in self._uses if reference else ():
            use.add([each.answer for each in results], [each.answer for each in reference])

    def add_outlines(self, pairs: Sequence[tuple[Outline, Outline | None]]) -> None:
        """Add items that the metric's method covers, each with the reference's outline if it has one."""
        method = self.metric.method
        items = [item for item, _ in pairs]
        self.table.add_items(items)
        self._troubles.update([ending for item in items for ending in item["methods"][method]["endings"]])
        if not self._has_reference:
            return
        earlier = [before["methods"].get(method, NO_TOTALS) if before else NO_TOTALS for _, before in pairs]
        self._reference_table.add_rows(items, earlier)
        self._reference_troubles.update([ending for each in earlier for ending in each["endings"]])
        self._is_unchanged.extend(bool(before) for _, before in pairs)
        unchanged = [(item, before) for item, before in pairs if before]
        for each in (self._domains, *self._asked_slices):
            each.add([item for item, _ in unchanged], [before for _, before in unchanged])
        for item, before in unchanged:
            self._findings.add(item["id"], item["rubrics"], before["rubrics"])

    def verdict(self, min_coverage: float, population: int | None = None) -> _Verdict:
        """Decide. With `population`, the items so far are a random sample of that many, as drawn."""
        tests = (True, False) if self._has_both else (self._has_reference,)
        decisions = [self._decide(min_coverage, population, of_change=each) for each in tests]
        return together(*(verdict_message(decision.verdict) for decision in decisions))

    def _decide(self, min_coverage: float, population: int | None, *, of_change: bool) -> gate.Decision:
        """Judge the change from the reference, or else the score against its minimum."""
        if of_change:
            unchanged = np.array(self._is_unchanged, bool)
            after, before = paired_terms(self.table, self._reference_table, self.metric, unchanged)
        else:
            after, before = unpaired_terms(self.table, self.metric), None
        threshold = -self._spec.tolerance if of_change else self._spec.min_score
        decide = partial(gate.decide_sequentially, population=population) if population else gate.decide
        decision = decide(after, before, threshold, min_coverage=min_coverage, gates=self._gates)
        # An item counts as scored if any of its repeats is, which could hide an outage.
        for table in (self.table, self._reference_table) if of_change else (self.table,):
            answers = table.scored + table.unscored
            if decision.covered and table.scored < min_coverage * answers - _ROUNDING_ERROR:
                undecided = replace(decision, verdict=gate.Verdict.inconclusive, items_needed=None)
                return replace(undecided, covered=False, scored=table.scored, drawn=answers)
        return decision

    def message(
        self, min_coverage: float, population: int | None, sampling: Sampling | None, unasked: float = 0
    ) -> pb.Gate:
        """Decide, and return the verdict with its reason and what got worse.

        `sampling` is the model's, and `unasked` the share of the items that a partial job left out.
        """
        spec = self._spec
        made = pb.Gate(
            against=spec.against.job or spec.against.answer_set or spec.against.reference,
            against_model=spec.against_model,
            threshold=threshold_of(spec),
            scale=scale_of(self.metric, self.table.terms_of(self.metric)),
        )
        decision = self._decide(min_coverage, population, of_change=self._has_reference)
        self._describe(made, decision, min_coverage)
        if self._has_reference:
            self._add_changes(made)
        if self._has_both:
            made.on_min_score.threshold = spec.min_score
            on_min_score = self._decide(min_coverage, population, of_change=False)
            self._describe(made.on_min_score, on_min_score, min_coverage)
            made.verdict = together(made.verdict, made.on_min_score.verdict)
            if on_min_score.covered:
                made.reason += f" {made.on_min_score.reason}"
        gate_wording.add_trouble(made, self._troubles, self._reference_troubles)
        for use in self._uses:
            self._add_use(made, use, min_coverage, unasked)
        if sampling is not None and spec.HasField("against_sampling"):
            self._add_varied(made, sampling)
        return made

    def _add_use(self, made: pb.Gate, use: PairedUse, min_coverage: float, unasked: float) -> None:
        limit = self._spec.max_ratios[use.name]
        ratio = use.ratio(unasked)
        items = self._is_unchanged.count(True)
        if ratio is None or len(use.after) < min_coverage * items - _ROUNDING_ERROR:
            verdict = gate.Verdict.inconclusive
            sentence = gate_wording.unknown_use(use, items)
            made.lacks_coverage = True
        else:
            # A ratio passes below its limit, where a score passes above.
            verdict = gate.verdict_for(
                Metric(-ratio.value, -ratio.high, -ratio.low), -limit - _ROUNDING_ERROR
            )
            sentence = gate_wording.use_figures(use, ratio, limit)
            made.ratios[use.name].CopyFrom(metric_message(ratio))
        so_far = made.verdict
        made.verdict = together(so_far, verdict_message(verdict))
        made.reason = f"{made.reason} {sentence}" if made.verdict == so_far else f"{sentence} {made.reason}"

    def _add_varied(self, made: pb.Gate, sampling: Sampling) -> None:
        before = self._spec.against_sampling
        # A new job is refused for this. Only its probe can show that an endpoint refuses the temperature.
        if why := protocols.unlike(before, sampling, self._spec.vary):
            withhold(made, why)
        elif varied := protocols.differences(before, sampling):
            made.varied.extend(varied.values())
            made.reason += f" This compares two settings: {'; '.join(made.varied)}."

    def _describe(self, made: pb.Gate, decision: gate.Decision, min_coverage: float) -> None:
        """Fill in a gate's verdict, its numbers and its reason."""
        made.MergeFrom(
            pb.Gate(
                verdict=verdict_message(decision.verdict),
                metric=self.metric.name,
                against_value=decision.reference_value,
                estimate=metric_message(decision.estimate),
                items=decision.items,
                items_needed=decision.items_needed,
                sequential=decision.sequential,
                lacks_coverage=not (decision.covered and decision.estimate),
            )
        )
        if decision.estimate:
            made.value = decision.estimate.value + (decision.reference_value or 0)
        made.reason = gate_wording.reason_for(made, self.metric, decision, min_coverage, self._gates)

    def _add_changes(self, made: pb.Gate) -> None:
        if changed := self._is_unchanged.count(False):
            made.changed_items = changed
            made.reason += (
                f" It leaves out {how_many(changed, 'item')} that the reference was not asked as it is now."
            )
        for each in self._domains.changes(self.metric):
            if (change := each.metrics[self.metric.name]).value < -_ROUNDING_ERROR:
                made.worse_domains.add(domain=each.value, difference=change, items=each.items)
        for asked in self._asked_slices:
            slices.check_found([asked])
            made.slices.extend(asked.changes(self.metric))
        self._findings.fill(made)
        self._add_item_changes(made)

    def _add_item_changes(self, made: pb.Gate) -> None:
        values = self.table.values(ratio_of(self.metric))
        earlier = self._reference_table.values(ratio_of(self.metric))
        changes = np.nan_to_num(values - earlier)
        made.worse_item_count = int(np.sum(changes < -_ROUNDING_ERROR))
        made.better_item_count = int(np.sum(changes > _ROUNDING_ERROR))
        for row in np.argsort(changes, kind="stable")[: min(made.worse_item_count, LISTED)]:
            made.worse_items.add(item_id=self.table.items[row], before=earlier[row], after=values[row])


def withhold(made: pb.Gate, reason: str) -> None:
    """Replace a verdict whose numbers do not measure what it is about."""
    kept = {name: getattr(made, name) for name in ("metric", "against", "against_model", "threshold")}
    made.CopyFrom(pb.Gate(verdict=pb.GATE_VERDICT_INCONCLUSIVE, reason=reason, lacks_coverage=True, **kept))
