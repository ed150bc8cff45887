"""A sample's scores: estimates for the whole benchmark, helped by the tenant's earlier jobs on it."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from snellen.core.calls import ItemInput
from snellen.core.stats import sampling
from snellen.core.stats.score_table import Terms
from snellen.methods.outlines import Outline, Totals, outline_of
from snellen.methods.tables import DOMAIN, MethodTable, scale_of, scaled
from snellen.scoring import ranked_jobs
from snellen.v1.jobs_pb2 import Job
from snellen.v1.metric_pb2 import Metric
from snellen.v1.results_pb2 import ItemResult
from snellen.v1.scores_pb2 import MethodResult, MetricSpec
from snellen.worker.node import Node

_MOST_EARLIER_JOBS = 50


async def history_of(node: Node, job: Job) -> list[Terms]:
    """Return the items' scores in the tenant's latest complete jobs on all of the job's revision."""
    taken = count()

    def helps(other: Job) -> bool:
        has_same_items = other.protocol.revision == job.protocol.revision and not other.protocol.selection
        return other.tenant == job.tenant and has_same_items and next(taken) < _MOST_EARLIER_JOBS

    return [each.terms for each in await ranked_jobs.stored(node, job.tenant, job.spec.benchmark, helps)]


class SampledTable(MethodTable):
    """Holds the items that were asked, and estimates its scores over those and the ones added after them."""

    def __init__(self, method: str, metrics: Sequence[MetricSpec], history: Sequence[Terms]) -> None:
        super().__init__(method, metrics)
        # A task weighs by its size in the benchmark, also if the sample holds few of its items or none.
        self.whole = MethodTable(method, metrics)
        self._history = history
        self._groupings = {tuple(each.aggregate.group_by) for each in metrics} - {()}
        self._rows: list[dict[str, str]] = []
        self._blank = outline_of([ItemResult(scores={method: MethodResult()})])

    def add_rows(self, items: Sequence[Outline], totals: Sequence[Totals]) -> None:
        super().add_rows(items, totals)
        self._add_to_whole(items, totals)

    def add_unasked(self, item: ItemInput) -> None:
        outline = self._blank | {"id": item["item_id"], "domain": item["domain"]}
        outline["metadata"] = item.get("metadata", {})
        self._add_to_whole([outline], [outline["methods"][self.method]])

    def _add_to_whole(self, items: Sequence[Outline], totals: Sequence[Totals]) -> None:
        self.whole.add_rows(items, totals)
        self._rows += [
            {**item["metadata"], DOMAIN: item["domain"]} if self._groupings else {} for item in items
        ]

    def predictors(self) -> list[Terms]:
        """Return the earlier jobs that scored as many items as this method covers."""
        return [each for each in self._history if len(each.weights) == len(self._rows)]

    def score(self, metric: MetricSpec) -> Metric | None:
        terms = self.whole.terms_of(metric)
        units = sampling.units_of(self._rows, list(self._groupings))
        found = sampling.estimate(terms, self._predicted(), units, len(self.items))
        return scaled(found, scale_of(metric, terms)) if found else None

    def _predicted(self) -> Terms:
        """Return the mean of the earlier jobs, whose items are in order of id."""
        amounts, weights = np.zeros((2, len(self._rows)))
        by_id = np.argsort(np.fromiter(self.whole.items, np.dtypes.StringDType(), len(self._rows)))
        predictors = self.predictors()
        for each in predictors:
            amounts[by_id] += each.amounts / len(predictors)
            weights[by_id] += each.weights / len(predictors)
        return Terms(amounts, weights, np.ones(len(weights)))
