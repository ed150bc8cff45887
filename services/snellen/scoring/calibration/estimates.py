"""Estimates a metric, or its change between two jobs, from people's labels and the judge's scores."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from snellen.core.grouping import grouped
from snellen.core.messages import copy_of
from snellen.core.stats.calibration import Calibrated, Evidence, calibrate, difference
from snellen.core.stats.intervals import SHARE, Bounds, Metric
from snellen.core.stats.score_table import Ratio, ScoreTable
from snellen.methods.tables import measures_of
from snellen.scoring.calibration.draws import Entry
from snellen.scoring.calibration.questions import Questions
from snellen.v1.results_pb2 import ItemResult

# People's decision on each question that they labelled, by the answer's key and the question's number.
# It is None where they are split evenly.
Decisions = Mapping[str, Mapping[int, int | None]]
_Side = Callable[[Ratio], Evidence]  # what is known of any metric of one job


class Estimate(NamedTuple):
    fit: Calibrated  # from the fully labelled items
    metric: Metric  # its estimate, widened for the skipped ones


class LabelledAnswer(NamedTuple):
    result: ItemResult
    values: list[int | None]  # people's, for each question, or None where they have not decided it


Items = dict[str, list[LabelledAnswer]]  # each has the job's answer, and then the other side's if any


def reached_items(entries: Sequence[Entry], results: Mapping[str, ItemResult], decisions: Decisions) -> Items:
    """Return the items of a draw that people have come past, with those that a rule decides right after them.

    A draw is in random order, so whoever stops early has still labelled a random sample.
    """
    items = list(grouped(entries, lambda entry: entry.item_id).values())
    begun = [place for place, item in enumerate(items, 1) if any(decisions.get(each.key) for each in item)]
    reach = max(begun, default=0)
    while reach < len(items) and not any(entry.questions for entry in items[reach]):
        reach += 1

    def answer(entry: Entry) -> LabelledAnswer:
        decided = decisions.get(entry.key, {})
        return LabelledAnswer(results[entry.key], [decided.get(n) for n in range(1, entry.questions + 1)])

    return {item[0].item_id: [*map(answer, sorted(item, key=lambda e: e.against))] for item in items[:reach]}


class Estimator:
    """Estimates from the items that are `whole`, with intervals that hold for any labels on the `skipped`.

    What is missing before the last label may be missing for a reason.
    """

    def __init__(self, questions: Questions, population: Sequence[ScoreTable], reached: Items) -> None:
        self.questions = questions
        self.population = population
        self.skipped = {key: both for key, both in reached.items() if any(None in a.values for a in both)}
        self.whole = {key: both for key, both in reached.items() if key not in self.skipped}
        self._sides = [self._side(self.whole, side, 0) for side in range(len(population))]
        # The job at its worst and the other side at its best, and the other way round.
        ends = (questions.worst, questions.best), (questions.best, questions.worst)
        self._extremes = [
            [self._side(self.whole | self.skipped, side, undecided[side]) for side in range(len(population))]
            for undecided in (ends if self.skipped else ())
        ]

    def metric(self, ratio: Ratio, bounds: Bounds = SHARE) -> Estimate | None:
        return self._widened(lambda sides: calibrate(sides[0](ratio), bounds))

    def change(self, ratio: Ratio) -> Estimate | None:
        """Estimate the job's metric less the other side's."""
        return self._widened(lambda sides: difference(sides[0](ratio), sides[1](ratio), paired=True))

    def gap(self, first: Ratio, second: Ratio) -> Metric | None:
        """Estimate one of the job's metrics less another. The extremes of skipped items do not bound that."""
        fit = difference(self._sides[0](first), self._sides[0](second), paired=False)
        return fit.estimate if fit and not self.skipped else None

    def _side(self, items: Items, side: int, undecided: int) -> _Side:
        """Score one side as the judge did, and as people did with `undecided` for a missing label."""
        people = ScoreTable()
        judge = ScoreTable()
        for item_id, answers in items.items():
            result, values = answers[side]
            judge.add(item_id, measures_of(self.questions.method.name, [result]))
            if values:
                result = copy_of(result)
                self.questions.relabel(result, [undecided if value is None else value for value in values])
            measure = self.questions.method.measure(result)
            assert measure
            people.add(item_id, [measure])
        everything = self.population[side]
        is_unlabelled = np.array([item_id not in items for item_id in everything.items])
        return lambda r: Evidence(people.terms(r), judge.terms(r), everything.terms(r).take(is_unlabelled))

    def _widened(self, estimate: Callable[[list[_Side]], Calibrated | None]) -> Estimate | None:
        if (fit := estimate(self._sides)) is None:
            return None
        extremes = [extreme for sides in self._extremes if (extreme := estimate(sides))] or [fit]
        low = min(each.estimate.low for each in extremes)
        high = max(each.estimate.high for each in extremes)
        return Estimate(fit, Metric(min(max(fit.estimate.value, low), high), low, high))
