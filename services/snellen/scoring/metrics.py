"""Statistics as the API's messages."""

from collections.abc import Sequence

from snellen.core.stats import agreement
from snellen.core.stats.intervals import Metric
from snellen.v1 import metric_pb2, report_pb2


def metric_message(metric: Metric | None) -> metric_pb2.Metric | None:
    return metric_pb2.Metric(value=metric.value, low=metric.low, high=metric.high) if metric else None


def verdict_agreement(pairs: Sequence[tuple[str, bool, bool]]) -> report_pb2.VerdictAgreement | None:
    """From verdicts of (cluster, reference, judge). None if there are none."""
    if (found := agreement.binary_agreement(pairs)) is None:
        return None
    return report_pb2.VerdictAgreement(
        verdicts=found.verdicts,
        accuracy=metric_message(found.accuracy),
        kappa=metric_message(found.kappa),
        both_met=found.both_met,
        both_failed=found.both_failed,
        only_reference_met=found.only_reference_met,
        only_judge_met=found.only_judge_met,
    )
