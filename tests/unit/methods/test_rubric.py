from snellen.reports.items import filters_of
from snellen.v1.report_pb2 import Report


def test_the_filter_for_a_failed_must_right_is_offered_only_if_there_is_such_a_rubric():
    report = Report()
    report.rubric.gated_score.value = 0.5
    assert "missed" in filters_of(report)
    assert "gate" not in filters_of(report)
    report.rubric.must_right_accuracy.value = 0
    assert "gate" in filters_of(report)
