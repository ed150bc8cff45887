"""Metrics for the parts of a benchmark: by domain, by rubric tag, or by any key of the items' metadata."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from snellen.core import limits
from snellen.core.checks import check_count
from snellen.core.errors import InvalidArgument
from snellen.core.stats import gate
from snellen.methods.estimates import metric_message
from snellen.methods.outlines import NO_TOTALS, Outline, Totals
from snellen.methods.tables import DOMAIN, MethodTable, column_of, paired_terms
from snellen.scoring.digests import OUTLINES
from snellen.scoring.finished_jobs import FinishedJob
from snellen.v1.report_pb2 import Report, Slice
from snellen.v1.scores_pb2 import MetricSpec

TAG = "tag"
_SHOWN_KEYS = 20


class Slices:
    """One method's scores under each value of one key, for a job and perhaps for its reference."""

    def __init__(self, method: str, metrics: Sequence[MetricSpec], by: str) -> None:
        self.method = method
        self.by = by
        self.tables: dict[str, MethodTable] = defaultdict(lambda: MethodTable(method, metrics))
        self._reference_tables: dict[str, MethodTable] = defaultdict(lambda: MethodTable(method, metrics))
        self._in_no_slice = MethodTable(method, metrics)  # which may be in a group with items that are in one
        self._has_groups = any(each.aggregate.group_by or each.parts for each in metrics)
        self.keys_seen: set[str] = set()
        self.overflows = False

    def add(self, items: Sequence[Outline], references: Sequence[Outline] = ()) -> None:
        """Add items, and the reference's outline of each if there is a reference."""
        places = defaultdict(list)
        for place, item in enumerate(items):
            self.keys_seen.update(item["metadata"])
            if totals := item["methods"].get(self.method):
                for value in totals["by_tag"] if self.by == TAG else [column_of(item, self.by)]:
                    places[value].append(place)
        if (rest := places.pop("", None)) and self._has_groups:
            self._in_no_slice.add_items([items[place] for place in rest])
        for value, own in places.items():
            if value not in self.tables and len(self.tables) == limits.DOMAINS:
                self.overflows = True
                continue
            in_slice = [items[place] for place in own]
            self.tables[value].add_rows(in_slice, [self._totals(item, value) for item in in_slice])
            if references:
                earlier = [self._totals(references[place], value) for place in own]
                self._reference_tables[value].add_rows(in_slice, earlier)

    def _totals(self, item: Outline, value: str) -> Totals:
        totals = item["methods"].get(self.method, NO_TOTALS)
        return totals | {"sums": totals["by_tag"].get(value, {}), "causes": []} if self.by == TAG else totals

    def estimates(self, metrics: Iterable[MetricSpec]) -> list[Slice]:
        """Return, for each slice, those of the metrics that are the method's."""
        own = [each for each in metrics if each.method == self.method and (each.by_tag or self.by != TAG)]
        whole = {each.name: self._with_whole_groups(each) for each in own}
        return [
            Slice(by=self.by, value=value, items=round(table.means("scored").sum()), metrics=scores)
            for value, table in self.tables.items()
            if (scores := table.scores(each for each in own if value in whole[each.name]))
        ]

    def _with_whole_groups(self, metric: MetricSpec) -> dict[str, MethodTable]:
        """Return the slices that split none of the metric's groups. A part is all right too easily."""
        tables = (*self.tables.values(), self._in_no_slice)
        places = Counter(group for table in tables for group in table.groups_in(metric))
        return {
            value: table
            for value, table in self.tables.items()
            if all(places[group] == 1 for group in table.groups_in(metric))
        }

    def changes(self, metric: MetricSpec) -> list[Slice]:
        """Return one metric's change from the reference in each slice, the largest drop first."""
        slices = []
        for value, table in self._with_whole_groups(metric).items():
            after, before = paired_terms(table, self._reference_tables[value], metric)
            if change := metric_message(gate.difference(after, before)):
                items = round((after.scored * before.scored).sum())
                slices.append(Slice(by=self.by, value=value, items=items, metrics={metric.name: change}))
        return sorted(slices, key=lambda each: (each.metrics[metric.name].value, each.value))


async def add_asked(job: FinishedJob, by: Sequence[str]) -> None:
    """Add slices by these keys to a finished job's report."""
    report = job.report
    keys = [key for key in checked_keys(by) if key not in {each.by for each in report.slices}]
    if not keys or not report.methods:
        return
    asked = [[Slices(each.name, each.metrics, key) for each in report.methods] for key in keys]
    async for page in job.pages(OUTLINES):
        for slices in chain(*asked):
            slices.add(list(page.values()))
    for of_one_key in asked:
        check_found(of_one_key)
        add_to(report, of_one_key)


def checked_keys(by: Sequence[str]) -> list[str]:
    check_count("`by`", by, limits.METADATA_ENTRIES)
    return list(dict.fromkeys(by))


def check_found(asked: Sequence[Slices]) -> None:
    """Raise unless the key that a user asked for, which all of these share, gave a usable set of slices."""
    by = asked[0].by
    if any(slices.overflows for slices in asked):
        raise InvalidArgument(f"{by[:100]!r} has over {limits.DOMAINS:,} values, too many to slice by.")
    if not any(slices.tables for slices in asked):
        keys = ", ".join([DOMAIN, TAG, *sorted(asked[0].keys_seen)[:_SHOWN_KEYS]])
        raise InvalidArgument(f"No scored item of the job has a {by[:100]!r}. `by` can be: {keys}.")


def add_to(report: Report, all_slices: Sequence[Slices]) -> None:
    """Add a slice per key and value, with the metrics of all the methods together."""
    metrics = [metric for section in report.methods for metric in section.metrics]
    made: dict[tuple[str, str], Slice] = {}
    for slices in all_slices:
        for each in slices.estimates(metrics):
            together = made.setdefault((each.by, each.value), Slice())
            items = max(together.items, each.items)
            together.MergeFrom(each)
            together.items = items
    report.slices.extend(sorted(made.values(), key=_in_natural_order))


def _in_natural_order(each: Slice) -> tuple[str, str]:
    """Return a key that sorts level 2 before level 10."""
    return each.by, re.sub(r"\d+", lambda digits: digits[0].zfill(20), each.value)
