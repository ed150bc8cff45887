"""What a suite's report says, as plain text and tables. The terminal, Markdown and HTML all show these."""

from snellen.methods.metrics import metrics_of
from snellen.reports.layout import Section, with_interval
from snellen.reports.sections import cautions, gate_sections, verdict_of
from snellen.reports.suite_verdicts import is_left_open
from snellen.v1 import report_pb2
from snellen.v1.report_pb2 import Gate, Report
from snellen.v1.scores_pb2 import MetricSpec
from snellen.v1.suites_pb2 import SuiteReport

_WORDS = ("Benchmark", "Verdict", "Metric")
_FIGURES = ("Score", "Change", "Limit")
STOPPED = "It was stopped, since another benchmark had failed."


def suite_title(suite: SuiteReport) -> str:
    models = dict.fromkeys(
        f"{each.model} {each.model_version}".strip() for _, each in reports_in_order(suite)
    )
    return f"{', '.join(models)} on a suite of {len(suite.benchmarks):,}"


def suite_verdict(suite: SuiteReport) -> str:
    """Return passed, failed or inconclusive, or "done" if the suite has no gate."""
    return verdict_of(Gate(verdict=suite.verdict)) if suite.verdict else "done"


def reports_in_order(suite: SuiteReport) -> list[tuple[str, Report]]:
    return [(name, suite.reports[name]) for name in suite.benchmarks if name in suite.reports]


def outcome_of(report: Report) -> str:
    """Return one benchmark's part in the suite's verdict, in a word or two."""
    if not report.complete and report.gate.verdict != report_pb2.GATE_VERDICT_FAILED:
        return "incomplete"
    return verdict_of(report.gate) if report.HasField("gate") else "no gate"


def overview(suite: SuiteReport) -> Section:
    """Return the verdict, with a row for each benchmark."""
    section = Section(
        f"Suite: {suite_verdict(suite)}",
        [suite.reason],
        columns=dict.fromkeys(_WORDS, False) | dict.fromkeys(_FIGURES, True),
    )
    if suite.HasField("cost"):
        section.lines.append(f"The calls cost {suite.cost:.4g}.")
    if any(each.HasField("rubric") or each.HasField("pairwise") for each in suite.reports.values()):
        section.lines.append("The intervals leave out the judge's error, which people's labels can correct.")
    for name in suite.benchmarks:
        if name in suite.reports:
            section.rows.append([name, *_cells(suite.reports[name])])
        else:
            section.rows.append([name, "stopped", "-", "-", "-", "-"])
    if suite.overall.HasField("change"):
        overall = suite.overall
        figures = [with_interval(overall.score, ".1%"), with_interval(overall.change, "+.1%")]
        limit = f"{0.0 - overall.tolerance:+.1%}"
        section.rows.append(["Overall", verdict_of(Gate(verdict=overall.verdict)), "Mean", *figures, limit])
    return section


def trouble_sections(suite: SuiteReport) -> list[Section]:
    """Return why each benchmark that did not pass did not, and what got worse in it."""
    made = []
    for name, report in reports_in_order(suite):
        has_trouble = report.HasField("gate") and report.gate.verdict != report_pb2.GATE_VERDICT_PASSED
        if has_trouble and not is_left_open(suite, report):
            for section in gate_sections(report.gate):
                section.title = f"{name}: {section.title.removeprefix('Gate: ')}"
                made.append(section)
    return made


def suite_cautions(suite: SuiteReport) -> list[str]:
    return [f"{name}: {line}" for name, report in reports_in_order(suite) for line in cautions(report)]


def _cells(report: Report) -> list[str]:
    gate = report.gate
    metric = metrics_of(report).get(gate.metric or report.headline) or MetricSpec(title=gate.metric)
    change = with_interval(gate.estimate, "+.1%") if gate.against and gate.HasField("estimate") else "-"
    asked = report.spec.gate
    limits = []
    if asked.HasField("against"):
        limits.append(f"{0.0 - asked.tolerance:+.1%}")
    if asked.HasField("min_score"):
        limits.append(f"at least {asked.min_score:.1%}")
    limits += [f"{name} x{ratio:g}" for name, ratio in sorted(asked.max_ratios.items())]
    score = with_interval(report.scores.get(metric.name), metric.form)
    return [outcome_of(report), metric.title, score, change, ", ".join(limits) or "-"]
