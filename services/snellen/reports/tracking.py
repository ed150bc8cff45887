"""Logs a job's or a suite's report to MLflow, at the store that MLFLOW_TRACKING_URI names."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from snellen.core.errors import FailedPrecondition, Unavailable
from snellen.core.messages import digest, to_dict
from snellen.formats.api_json import to_json
from snellen.reports import markdown, suites
from snellen.reports.sections import title_of, verdict_of
from snellen.v1.metric_pb2 import Metric
from snellen.v1.report_pb2 import Report
from snellen.v1.suites_pb2 import SuiteReport

_NOT_IN_A_KEY = re.compile(r"[^\w. -]")
_KEY_CHARS = 240
_VALUE_CHARS = 6_000


def log_job(report: Report, experiment: str, name: str = "", parent: str = "") -> str:
    """Return the id of the job's run, which is made only if the experiment has none for it yet."""
    tags = {"snellen.job": report.job, "snellen.protocol": report.protocol.id}
    tags |= {"snellen.complete": str(report.complete), "snellen.partial": str(report.partial)}
    tags["snellen.key"] = digest(f"{report.job} {parent}")
    if parent:
        tags["mlflow.parentRunId"] = parent
    if report.HasField("gate"):
        tags["snellen.verdict"] = verdict_of(report.gate)
    # A chart would show an incomplete job's scores like any others.
    metrics = dict(report.scores) if report.complete else {}
    if report.complete and report.gate.against:
        metrics["change"] = report.gate.estimate
    return _log(experiment, name or title_of(report), report, metrics, tags)


def log_suite(suite: SuiteReport, experiment: str) -> str:
    """Return the id of the suite's run. Each of its jobs has a run under that one."""
    reports = suites.reports_in_order(suite)
    metrics = {name: each.scores[each.headline] for name, each in reports if each.complete}
    if suite.overall.HasField("change"):
        metrics |= {"overall": suite.overall.score, "overall_change": suite.overall.change}
    tags = {"snellen.suite": suite.suite, "snellen.verdict": suites.suite_verdict(suite)}
    # A retry gives a suite other jobs, and so another report.
    tags["snellen.key"] = digest(" ".join([suite.suite, *(report.job for _, report in reports)]))
    run_id = _log(experiment, suites.suite_title(suite), suite, metrics, tags)
    for name, report in reports:
        log_job(report, experiment, name, parent=run_id)
    return run_id


def require_mlflow() -> Any:
    try:
        import mlflow
    except ImportError:
        raise FailedPrecondition("Logging to MLflow needs an extra: pip install '.[mlflow]'") from None
    return mlflow


def _log(
    experiment: str, name: str, report: Report | SuiteReport, metrics: dict[str, Metric], tags: dict[str, str]
) -> str:
    """Make a run, unless a finished one has the same `snellen.key`."""
    mlflow = require_mlflow()
    try:
        client = mlflow.MlflowClient()
        found = client.get_experiment_by_name(experiment)
        experiment_id = found.experiment_id if found else client.create_experiment(experiment)
        finished = f"tags.`snellen.key` = '{tags['snellen.key']}' and status = 'FINISHED'"
        if earlier := client.search_runs([experiment_id], finished):
            return str(earlier[0].info.run_id)
        run = client.create_run(experiment_id, tags=tags, run_name=name[:_KEY_CHARS]).info
        values = [
            mlflow.entities.Metric(_key(metric + suffix), value, run.start_time, 0)
            for metric, each in metrics.items()
            for suffix, value in (("", each.value), ("_low", each.low), ("_high", each.high))
        ]
        settings = _flattened(to_dict(report.spec) if isinstance(report, Report) else {})
        params = [mlflow.entities.Param(_key(key), value[:_VALUE_CHARS]) for key, value in settings]
        client.log_batch(run.run_id, metrics=values, params=params)
        client.log_text(run.run_id, to_json(report, indent=True).decode(), "report.json")
        summary = markdown.render(report) if isinstance(report, Report) else markdown.render_suite(report)
        client.log_text(run.run_id, summary, "report.md")
        client.set_terminated(run.run_id)
    except mlflow.MlflowException as error:
        raise Unavailable(f"Cannot log to MLflow: {error}") from None
    return str(run.run_id)


def _key(name: str) -> str:
    return _NOT_IN_A_KEY.sub("_", name)[:_KEY_CHARS]


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", str(value)
