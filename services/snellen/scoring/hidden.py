"""What a vendor may see of a job on a hidden benchmark: totals, and nothing about any item or rubric.

Only the fields that are listed here are shown, so a field that is added later is withheld until it is.
"""

from collections.abc import Collection

from google.protobuf.message import Message

from snellen.methods.registry import DOCUMENTED
from snellen.methods.tables import DOMAIN
from snellen.v1.jobs_pb2 import Job
from snellen.v1.report_pb2 import GATE_VERDICT_INCONCLUSIVE, Gate, Report

_OF_ANY_REPORT = {
    *("job", "benchmark", "model", "model_version", "complete", "coverage", "partial", "standing", "gate"),
    *("answers", "baseline_answers", "usage", "cost", "protocol", "spec", "snellen_version", "create_time"),
    *("model_labelled", "agreement", "image_warnings", "answer_length"),
    *("methods", "publication", "incomplete_reasons", *DOCUMENTED),
}
_OF_A_COMPLETE_REPORT = _OF_ANY_REPORT | {"headline", "scores", "domains", "slices", "judge_health", "alerts"}
_OF_A_METHOD = {"name", "title", "scored", "unscored", "unscored_causes", "metrics", "baseline", "judged"}
_OF_AN_ALERT = {"kind", "message", "count", "checked"}
_OF_A_GATE = {
    *("verdict", "reason", "metric", "against", "against_model", "value", "against_value", "estimate"),
    *("threshold", "items", "items_needed", "sequential", "on_min_score", "worse_domains"),
    *("worse_rubric_count", "better_rubric_count", "worse_item_count", "better_item_count"),
    *("varied", "changed_items", "lacks_coverage", "ratios", "scale"),
}


def strip_gate(gate: Gate) -> None:
    _keep_only(gate, _OF_A_GATE)


def strip_report(report: Report, job: Job) -> None:
    # By failing every other item, an endpoint could single one out, so an incomplete job shows no score.
    _keep_only(report, _OF_A_COMPLETE_REPORT if report.complete else _OF_ANY_REPORT)
    by_domain = [each for each in report.slices if each.by == DOMAIN]  # a tag describes a rubric
    report.ClearField("slices")
    report.slices.extend(by_domain)
    for name, method in DOCUMENTED.items():
        _keep_only(getattr(report, name), method.fields_for_vendors(complete=report.complete))
    for section in report.methods:
        _keep_only(section, _OF_A_METHOD)
        if not report.complete:
            del section.metrics[:]  # a scorer's names could tell which items were scored
        elif section.name in DOCUMENTED:
            DOCUMENTED[section.name].describe(report, section)
    for alert in report.alerts:
        _keep_only(alert, _OF_AN_ALERT)
        report.notes.append(alert.message)
    # The other notes may quote the judge.
    report.notes.extend([*job.warnings, *(note for usage in report.usage for note in usage.notes)])
    if report.HasField("gate"):
        strip_gate(report.gate)
    if not report.complete:
        # Its retries are free, and the judge's tokens on one redone item would hint at that item's verdicts.
        report.ClearField("cost")
        for usage in report.usage:
            if usage.role == "judge":
                _keep_only(usage, {"role", "model"})
        if report.HasField("gate"):
            report.gate.CopyFrom(
                Gate(verdict=GATE_VERDICT_INCONCLUSIVE, reason="The job is incomplete.", lacks_coverage=True)
            )


def _keep_only(message: Message, names: Collection[str]) -> None:
    for field, _ in message.ListFields():
        if field.name not in names:
            message.ClearField(field.name)
