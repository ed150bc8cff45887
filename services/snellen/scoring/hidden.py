"""What a vendor may see of a job on a hidden benchmark: totals, and nothing about any item."""

from snellen.scoring.report import EXAMPLE
from snellen.v1.report_pb2 import GATE_VERDICT_INCONCLUSIVE, Gate, Report


def strip_gate(gate: Gate) -> None:
    del gate.worse_rubrics[:]


def strip_report(report: Report) -> None:
    if report.HasField("gate"):
        strip_gate(report.gate)
    del report.overrides[:]
    # Examples quote the judge.
    report.notes[:] = [note for note in report.notes if not note.startswith(EXAMPLE)]
    if not report.complete:  # by failing every other item, an endpoint could single one out
        for scores in (report.rubric, report.pairwise):
            for field, _ in scores.ListFields():
                if field.name not in ("baseline", "scored", "unscored", "unscored_causes"):
                    scores.ClearField(field.name)  # type: ignore[arg-type]
        report.ClearField("domains")
        report.ClearField("judge_health")
        if report.HasField("gate"):
            report.gate.CopyFrom(Gate(verdict=GATE_VERDICT_INCONCLUSIVE, reason="The job is incomplete."))
