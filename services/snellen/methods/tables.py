"""One method's numbers on a job's items, and the estimate of any metric that is made of them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from snellen.core.stats import aggregates, gate, intervals
from snellen.core.stats.intervals import Floats, Ints
from snellen.core.stats.packed import PackedNumbers
from snellen.core.stats.score_table import Measure, Ratio, ScoreTable, Terms
from snellen.methods.outlines import NO_TOTALS, Outline, Totals
from snellen.v1 import recipes_pb2 as kinds
from snellen.v1.metric_pb2 import Metric
from snellen.v1.recipes_pb2 import Aggregate
from snellen.v1.results_pb2 import ItemResult
from snellen.v1.scores_pb2 import MetricSpec

DOMAIN = "domain"
# A method whose answers can be yes or no counts these, for F1.
F1 = Ratio("twice_true_yes", "said_or_known_yes")
# Starts the weight of a score that an answer may lack, as one that a scorer returns only for some does.
HAS = "has "
LEADS = "leads "  # starts the count of the answers whose first score has that name
_IMAGES = ("\0images",)  # in place of columns, for the items that share their images
_POINTS_PER_TASK = 100
_MOST_VALUES = 256  # that differ in name, since each takes a column
_GROUPED = (kinds.AGGREGATE_KIND_ALL_RIGHT, kinds.AGGREGATE_KIND_ANY_RIGHT)
Columns = tuple[str, ...]
Rows = NDArray[np.bool_]


def ratio_of(metric: MetricSpec) -> Ratio:
    return Ratio(metric.amount, metric.weight)


def measures_of(method: str, results: Iterable[ItemResult]) -> list[Measure]:
    """Return the measure of each answer that the method covers."""
    found = [result.scores[method] for result in results if method in result.scores]
    return [Measure(each.values, each.unscored_cause) for each in found]


def column_of(item: Outline, column: str) -> str:
    """Return the item's domain, or the value of a key of its metadata."""
    return item["domain"] if column == DOMAIN else item["metadata"].get(column, "")


class MethodTable(ScoreTable):
    """Also keeps the groups that the `metrics` need, such as each item's task."""

    def __init__(self, method: str, metrics: Sequence[MetricSpec] = ()) -> None:
        super().__init__()
        self.method = method
        self.by_domain: dict[str, MethodTable] = {}  # only while a report is written
        self._groups = {columns: PackedNumbers() for metric in metrics for columns in _groupings(metric)}
        self._numbers: dict[Columns, dict[Hashable, int]] = defaultdict(dict)
        self._asked = PackedNumbers()
        self._right = PackedNumbers()
        self._weights = {part.weight: PackedNumbers() for part in _parts(metrics) if part.weight}

    def add_items(self, items: Iterable[Outline]) -> None:
        """Add a row for each of the items that the method covers."""
        covered = [item for item in items if self.method in item["methods"]]
        self.add_rows(covered, [item["methods"][self.method] for item in covered])

    def add_rows(self, items: Sequence[Outline], totals: Sequence[Totals]) -> None:
        """Add a row for each item, with these totals, which may be another job's on it."""
        if len(self._sums) > _MOST_VALUES:
            totals = [NO_TOTALS | {"causes": ["too_many_scores"] * len(each["endings"])} for each in totals]
        self.extend([item["id"] for item in items], [each["sums"] for each in totals])
        self.unscored_causes.update([cause for each in totals for cause in each["causes"]])
        if not self._groups:
            return
        self._asked.extend([max(len(each["endings"]), 1) for each in totals])
        self._right.extend([each["right"] for each in totals])
        for columns, groups in self._groups.items():
            groups.extend([self._group_of(item, columns) for item in items])
        for column, weights in self._weights.items():
            weights.extend([float(column_of(item, column) or 1) for item in items])

    def _group_of(self, item: Outline, columns: Columns) -> int:
        """Return the number of the item's group. That of the items with no value in the columns is 0."""
        values = tuple(item["images"] if columns == _IMAGES else [column_of(item, each) for each in columns])
        if not any(values):
            return 0
        numbers = self._numbers[columns]
        return numbers.setdefault(values, len(numbers) + 1)

    def terms_of(self, metric: MetricSpec, counted: Floats | None = None) -> Terms:
        """Return each item's part of a metric. Where `counted` is 0, the item's task does without it."""
        if not metric.clustered:
            return self.terms(ratio_of(metric))
        parts = _parts([metric])
        terms = aggregates.added([self._part(metric, part, counted) for part in parts])
        groupings = [self._together(columns) for columns in (_IMAGES, *(tuple(p.group_by) for p in parts))]
        return replace(terms, clusters=aggregates.joined(groupings))

    def _part(self, metric: MetricSpec, part: Aggregate, counted: Floats | None) -> Terms:
        if part.kind in _GROUPED:
            counts = self._right.unpack(), self.sums("scored"), self._asked.unpack()
            need_all = part.kind == kinds.AGGREGATE_KIND_ALL_RIGHT
            terms = aggregates.share_of_groups(
                *counts, self._together(tuple(part.group_by)), need_all=need_all
            )
        else:
            terms = self.terms(F1 if part.kind == kinds.AGGREGATE_KIND_F1 else ratio_of(metric))
        if part.weight:
            terms = aggregates.weighted(terms, self._weights[part.weight].unpack())
        if part.only_with:
            terms = aggregates.weighted(terms, np.minimum(self._groups[part.only_with,].unpack(), 1))
        if part.mean_over:
            terms = terms if counted is None else aggregates.weighted(terms, counted)
            terms = aggregates.mean_over(terms, self._groups[part.mean_over,].unpack().astype(np.intp))
        return terms

    def _together(self, columns: Columns) -> Ints:
        """Return each item's group, where an item with no value is a group of its own."""
        alone = np.arange(len(self.items))
        if not columns:
            return alone
        groups = self._groups[columns].unpack().astype(np.intp)
        return np.where(groups > 0, groups + len(alone), alone)

    def in_whole_groups(self, rows: Rows, metric: MetricSpec) -> Rows:
        """Return these rows, less those that the metric scores as one group with any other row."""
        for part in _parts([metric]):
            if part.kind in _GROUPED:
                groups = self._together(tuple(part.group_by))
                rows = rows & ~np.isin(groups, groups[~rows])
        return rows

    def groups_in(self, metric: MetricSpec) -> list[Hashable]:
        """Return a name for each group of several items that the metric scores as one."""
        groupings = {tuple(part.group_by) for part in _parts([metric]) if part.kind in _GROUPED}
        return [(columns, values) for columns in groupings for values in self._numbers[columns]]

    def lacks_a_task(self, metric: MetricSpec) -> bool:
        """Return whether the metric is over tasks, and none of one task's items counts as scored."""
        if not (column := metric.aggregate.mean_over):
            return False
        tasks = self._groups[column,].unpack()
        return bool(np.setdiff1d(tasks, tasks[self.terms_of(metric).scored > 0]).size)

    def score(self, metric: MetricSpec) -> Metric | None:
        """Return the metric with its interval, or None if it has nothing to count."""
        terms = self.terms_of(metric)
        sample = gate.sample_of(terms, None)
        return scaled(sample.interval(), scale_of(metric, terms)) if sample else None

    def scores(self, metrics: Iterable[MetricSpec]) -> dict[str, Metric]:
        return {
            each.name: score for each in metrics if each.amount and (score := self.score(each)) is not None
        }


def sums_for(metric: MetricSpec) -> set[str]:
    """Return the names of the only sums that a metric can need."""
    return {"scored", metric.amount, metric.weight, F1.amount, F1.weight}


def scaled(found: intervals.Metric, scale: float) -> Metric:
    return Metric(value=scale * found.value, low=scale * found.low, high=scale * found.high)


def scale_of(metric: MetricSpec, terms: Terms) -> int:
    """Return the metric's value if every answer were right, which is 1 unless it is in points."""
    # Each task of each part has a weight of 1.
    return _POINTS_PER_TASK * round(terms.weights.sum()) if metric.parts else 1


def unpaired_terms(table: MethodTable, metric: MetricSpec) -> Terms:
    """Return a metric's terms for a gate with no reference, in which an answer that lacks it is unscored."""
    terms = table.terms_of(metric)
    return replace(terms, scored=np.floor(terms.weights)) if metric.weight.startswith(HAS) else terms


def paired_terms(
    table: MethodTable, reference: MethodTable, metric: MetricSpec, rows: Rows | None = None
) -> tuple[Terms, Terms]:
    """Return the terms of two tables of the same items, on those of the `rows` that the metric compares."""
    # A task's weight goes to what both scored.
    both = table.terms_of(metric).scored * reference.terms_of(metric).scored if metric.clustered else None
    after = table.terms_of(metric, both)
    before = reference.terms_of(metric, both)
    rows = np.ones(len(table.items), bool) if rows is None else table.in_whole_groups(rows, metric)
    if metric.weight.startswith(HAS):
        lacks_it_in_both = (after.scored * before.scored > 0) & (after.weights + before.weights == 0)
        rows = rows & ~lacks_it_in_both
        # Or a model could hide its worst answers by giving ones that get no such score.
        after = replace(after, scored=after.scored * np.isclose(after.weights, before.weights))
    else:
        # First scores under different names measure different things.
        for name in (each for each in table.columns if each.startswith(LEADS)):
            after = replace(after, scored=after.scored * np.isclose(table.means(name), reference.means(name)))
    return after.take(rows), before.take(rows)


def _groupings(metric: MetricSpec) -> list[Columns]:
    if not metric.clustered:
        return []
    found: list[Columns] = [_IMAGES]
    for part in _parts([metric]):
        found += [tuple(part.group_by), (part.mean_over,), (part.only_with,)]
    return [columns for columns in found if any(columns)]


def _parts(metrics: Iterable[MetricSpec]) -> list[Aggregate]:
    return [part for metric in metrics for part in metric.parts or [metric.aggregate]]
