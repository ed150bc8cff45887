"""Which metrics a job has, and where a report keeps them."""

from collections.abc import Iterable, Sequence

from snellen.core.errors import InvalidArgument
from snellen.core.messages import copy_of
from snellen.methods import scorer
from snellen.methods.base import Method
from snellen.methods.registry import DOCUMENTED
from snellen.v1.jobs_pb2 import GateSpec
from snellen.v1.recipes_pb2 import AGGREGATE_KIND_MEAN, AGGREGATE_KIND_POINTS, Aggregate, Recipe
from snellen.v1.report_pb2 import Report
from snellen.v1.rubrics_pb2 import Revision
from snellen.v1.scores_pb2 import MethodReport, MetricSpec

_FEWEST_CLUSTERS = 30  # fewer images are taken for a fixed set, and not for a draw


def own_metrics(method: Method) -> list[MetricSpec]:
    metrics = [copy_of(metric) for metric in method.metrics]
    for metric in metrics:
        metric.method = method.name
    return metrics


def metrics_for(methods: Sequence[Method], revision: Revision) -> list[MetricSpec]:
    """Return a job's metrics, with its headline first."""
    recipe = revision.recipe
    metrics = {metric.name: metric for method in methods for metric in own_metrics(method)}
    # A recipe's aggregates are made of the benchmark's own grades, if it has any.
    graded = next((method for method in methods if method.name in DOCUMENTED), methods[0])
    grade = metrics[graded.metrics[0].name]
    metrics |= {each.name: _aggregated(grade, each, recipe) for each in recipe.aggregates}
    for metric in metrics.values():
        metric.clustered = (
            bool(recipe.name) or _FEWEST_CLUSTERS <= revision.cluster_count < revision.item_count
        )
    has_headline = graded is methods[0] and recipe.headline in metrics
    return sorted(metrics.values(), key=lambda metric: not (has_headline and metric.name == recipe.headline))


def _aggregated(grade: MetricSpec, aggregate: Aggregate, recipe: Recipe) -> MetricSpec:
    metric = copy_of(grade)
    metric.name = aggregate.name
    metric.title = aggregate.title or aggregate.name
    metric.prominent = True
    metric.aggregate.CopyFrom(aggregate)
    metric.weighted_by_answer |= aggregate.kind != AGGREGATE_KIND_MEAN or bool(aggregate.mean_over)
    if aggregate.kind == AGGREGATE_KIND_POINTS:
        metric.form = ",.1f"
        metric.parts.extend(each for each in recipe.aggregates if each.name in aggregate.parts)
        for part in metric.parts:
            part.mean_over = aggregate.mean_over
    return metric


def find_metric(name: str, metrics: Sequence[MetricSpec]) -> MetricSpec:
    """Return the metric that a new job's gate names, or its headline if it names none."""
    usable = {metric.name: metric for metric in metrics if metric.amount}
    if not name or name in usable:
        return usable[name or metrics[0].name]
    if metrics[0].method == scorer.ScorerMethod.name:  # whose names are known only once it has run
        unprefixed = name.removeprefix(f"{metrics[0].method}_")
        metric = scorer.named_metric(unprefixed if unprefixed in usable else name)
        metric.name = metric.title = name
        metric.clustered = metrics[0].clustered
        return metric
    raise InvalidArgument(f"This job has no {name[:80]}. `gate.metric` can be: {', '.join(usable)}.")


def gated_metric(gate: GateSpec) -> MetricSpec:
    """Return the metric of a job's gate. A job that an earlier release began has only its name."""
    if gate.HasField("metric_spec"):
        return gate.metric_spec
    return find_metric(gate.metric, [each for method in DOCUMENTED.values() for each in own_metrics(method)])


def metrics_of(report: Report) -> dict[str, MetricSpec]:
    """Return a report's metrics by name, with its headline first."""
    return {metric.name: metric for section in report.methods for metric in section.metrics}


def why_not_gateable(report: Report, metric: MetricSpec) -> str:
    """Return why a name that a gate was given before a scorer had run is not one score's, or ""."""
    names = [name for name, each in metrics_of(report).items() if each.amount]
    scorers_own = f"{scorer.ScorerMethod.name}_{metric.name}"
    if scorers_own in names:
        return (
            f"The scorer also gives a score named {metric.name}. To gate on that one, name {scorers_own}. "
            "To gate on the other, rename the scorer's."
        )
    if report.complete and metric.name not in names:
        return f"This job has no {metric.name[:80]}. It has: {', '.join(names)}."
    return ""


def headline_of(report: Report) -> MetricSpec:
    return metrics_of(report).get(report.headline, MetricSpec())


def section_of(report: Report, method: str) -> MethodReport:
    """Return a method's part of a report, which is empty if the job did not use it."""
    return next((section for section in report.methods if section.name == method), MethodReport())


def shown_metrics(report: Report, sections: Iterable[MethodReport]) -> list[MetricSpec]:
    """Return those of the sections' metrics that have a score, and that mean something in this report."""
    metrics = [metric for section in sections for metric in section.metrics]
    return [each for each in metrics if each.name in report.scores and not each.redundant]


def prominent_metrics(report: Report) -> list[MetricSpec]:
    """Return the few metrics that sum a report up, with its headline first."""
    headlines = [section.metrics[0].name for section in report.methods if section.metrics]
    return [
        each for each in shown_metrics(report, report.methods) if each.prominent or each.name in headlines
    ]
