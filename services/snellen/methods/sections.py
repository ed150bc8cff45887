"""Writes each method's scores into a report, and opens a report that an earlier release wrote."""

from collections.abc import Iterable, Sequence

from snellen.methods import protocols
from snellen.methods.base import Method
from snellen.methods.documented import copy_counts
from snellen.methods.metrics import metrics_of, own_metrics
from snellen.methods.registry import DOCUMENTED, METHODS
from snellen.methods.tables import DOMAIN, MethodTable
from snellen.v1.leaderboard_pb2 import LeaderboardRow
from snellen.v1.report_pb2 import Report
from snellen.v1.scores_pb2 import MethodReport, MetricSpec

# The fields of a stored report that `opened` needs, for a query that reads only some.
SCORE_FIELDS = ("protocol", "spec", "headline", "scores", "methods", *DOCUMENTED)


def add_scores(report: Report, metrics: Sequence[MetricSpec], tables: Iterable[MethodTable]) -> None:
    """Add a section for each table's method. `metrics` are the job's, with its headline first."""
    order = [metric.method for metric in metrics]
    taken = {metric.name for metric in metrics}
    for table in sorted(tables, key=lambda table: order.index(table.method)):
        method = METHODS[table.method]
        planned = [metric for metric in metrics if metric.method == method.name]
        section = _add_section(report, method, planned, table)
        method.summarize(report, section, table)
        for metric in section.metrics:
            metric.method = method.name
            metric.clustered = planned[0].clustered
            # A scorer may give a name that is in use.
            if metric.name in taken and _identity(metric) not in map(_identity, planned):
                metric.name = metric.title = f"{method.name}_{metric.name}"
        for name, score in table.scores(section.metrics).items():
            report.scores[name].CopyFrom(score)
        if documented := DOCUMENTED.get(method.name):
            documented.fill(getattr(report, method.name), section, report.scores)
            documented.describe(report, section)
    report.headline = report.methods[0].metrics[0].name if report.methods else ""


def _identity(metric: MetricSpec) -> tuple[str, str, str]:
    return metric.name, metric.amount, metric.aggregate.name


def _add_section(
    report: Report, method: Method, metrics: Sequence[MetricSpec], counts: object
) -> MethodReport:
    section = report.methods.add(name=method.name, title=method.title, metrics=metrics)
    copy_counts(counts, section)
    for name, title in method.filters.items():
        section.filters.add(name=name, title=title)
    roles = {stage.role for stage in method.stages}
    section.judged = "judge" in roles
    if "baseline" in roles:
        section.baseline = report.spec.baseline.name
    return section


def opened(report: Report) -> Report:
    """Fill in the scores by name of a report that has only the built-in methods' own fields."""
    if report.methods:
        return report
    for name, method in DOCUMENTED.items():
        if report.HasField(name):  # type: ignore[arg-type]
            message = getattr(report, name)
            section = _add_section(report, method, own_metrics(method), message)
            for metric, score in method.scores_in(message).items():
                report.scores[metric].CopyFrom(score)
            method.describe(report, section)
            report.headline = report.headline or section.metrics[0].name
    if not report.slices:
        for domain, scores in sorted(report.domains.items()):
            metrics = DOCUMENTED["rubric"].scores_in(scores)
            report.slices.add(by=DOMAIN, value=domain, items=scores.scored, metrics=metrics)
    protocols.complete(report.protocol, report.spec, [section.name for section in report.methods])
    return report


def row_of(report: Report) -> LeaderboardRow:
    """Return a report's scores as a leaderboard has them."""
    gateable = [metric.name for metric in metrics_of(report).values() if metric.amount]
    return LeaderboardRow(
        metrics={name: report.scores[name] for name in gateable if name in report.scores},
        baseline=max((section.baseline for section in report.methods), default=""),
        answer_length=report.answer_length if report.HasField("answer_length") else None,
        gated_score=report.rubric.gated_score if report.HasField("rubric") else None,
        pairwise=report.pairwise if report.HasField("pairwise") else None,
    )
