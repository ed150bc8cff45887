"""What a report says, as plain text and tables. The terminal, Markdown and HTML all show these."""

from typing import Any

from snellen.core.grouping import grouped
from snellen.core.messages import to_dict
from snellen.core.wording import how_many
from snellen.methods.metrics import prominent_metrics, shown_metrics
from snellen.methods.protocols import shown_setting
from snellen.methods.registry import STAGES
from snellen.reports.layout import Section, estimate, interval, with_interval
from snellen.v1 import report_pb2 as pb
from snellen.v1.metric_pb2 import Metric
from snellen.v1.scores_pb2 import MethodReport

STAGE_NAMES = {"probe": "Probes"} | {name: stage.title for name, stage in STAGES.items()}
_SHOWN_CHANGES = 10
_SHOWN_TAGS = 30


def title_of(report: pb.Report) -> str:
    return f"{report.model} {report.model_version}".strip() + f" on {report.benchmark}"


def answer_name(item_id: str, sample: int, report: pb.Report) -> str:
    """Return an item's id, with the answer's number if the job has repeats."""
    return f"{item_id} #{sample}" if report.spec.repeats > 1 else item_id


def verdict_of(gate: pb.Gate) -> str:
    return pb.GateVerdict.Name(gate.verdict).removeprefix("GATE_VERDICT_").lower()


def incompleteness(report: pb.Report) -> str:
    if report.incomplete_reasons:
        return f"Incomplete: {' '.join(report.incomplete_reasons)} These scores are not ranked."
    return (
        f"Incomplete: {report.coverage:.1%} of the answers were scored, and {report.spec.min_coverage:.1%} "
        "are needed. These scores are not ranked."
    )


def alert_text(alert: pb.Alert) -> str:
    return f"{alert.message} See {', '.join(alert.item_ids)}." if alert.item_ids else alert.message


def cautions(report: pb.Report) -> list[str]:
    """Return what a reader must know before believing the scores."""
    lines = [warning for warning in report.image_warnings if warning not in report.incomplete_reasons]
    lines += map(alert_text, report.alerts)
    if report.spec.HasField("control"):
        control = report.spec.control
        lines.insert(0, f"This is the control {control.name} of {control.audit}, and no model's own score.")
    if not report.complete:
        lines.append(incompleteness(report))
    if report.spec.sample:
        earlier = report.predicted_from
        helped = f", helped by {how_many(earlier, 'earlier job')}" if earlier else ""
        lines.append(
            f"Sample: the scores are estimates for all {report.protocol.item_count:,} items from a random "
            f"{report.spec.sample:,}{helped}. They are not ranked."
        )
    elif report.partial:
        lines.append(
            f"Partial: the gate stopped the job after {report.answers.total // report.spec.repeats:,} of "
            f"{report.protocol.item_count:,} items. Only the gate's own interval allows for that."
        )
    if report.model_labelled:
        lines.append("The rubrics are model-labelled: no person has checked them.")
    return lines


def sections_of(report: pb.Report) -> list[Section]:
    made = [
        *(gate_sections(report.gate) if report.HasField("gate") else []),
        *(_scores(report, method) for method in report.methods),
        _publication(report),
        *_slices(report),
        _standing(report),
        agreement_section("Agreement with the earlier verdicts", report.agreement, "Earlier", "Now"),
        _overrides(report),
        _answers(report),
        _judge(report),
        _usage(report),
        _notes(report),
        _protocol(report),
    ]
    return [section for section in made if section.lines or section.rows]


def _notes(report: pb.Report) -> Section:
    among_cautions = {*report.image_warnings, *(alert.message for alert in report.alerts)}
    return Section("Notes", [note for note in report.notes if note not in among_cautions])


def gate_sections(gate: pb.Gate) -> list[Section]:
    verdict = Section(f"Gate: {verdict_of(gate)}", [gate.reason])
    if gate.worse_rubric_count or gate.better_rubric_count:
        changes = f"Rubrics that got worse: {gate.worse_rubric_count:,}; better: {gate.better_rubric_count:,}"
    else:
        changes = f"Items that got worse: {gate.worse_item_count:,}; better: {gate.better_item_count:,}"
    if gate.against:
        verdict.lines.append(f"Against {gate.against}. {changes}.")
    worse = [(each.domain, each.difference, each.items) for each in gate.worse_domains]
    tables = [_changes("Domains that got worse", "domain", worse)]
    for by, slices in grouped(gate.slices, lambda each: each.by).items():
        rows = [(each.value, each.metrics[gate.metric], each.items) for each in slices]
        tables.append(_changes(f"Change by {by}", by, rows))
    return [section for section in (verdict, *tables, _worse(gate)) if section.lines or section.rows]


def _changes(title: str, by: str, slices: list[tuple[str, Metric, int]]) -> Section:
    section = Section(title, columns={by.capitalize(): False, "Change": True, "Items": True})
    for value, change, items in slices:
        section.rows.append([value, with_interval(change, "+.1%"), f"{items:,}"])
        section.links.append({"by": by, "value": value})
    return section


def _worse(gate: pb.Gate) -> Section:
    """List the rubrics that got worse, or else the items."""
    if gate.worse_rubrics:
        section, count = Section("Rubrics that got worse", rest="newly_failed"), gate.worse_rubric_count
        section.columns = {"Item": False, "Id": False, "Rubric": False, "Before": True, "After": True}
    else:
        section, count = Section("Items that got worse", rest="worse"), gate.worse_item_count
        section.columns = {"Item": False, "Before": True, "After": True}
    for each in (gate.worse_rubrics or gate.worse_items)[:_SHOWN_CHANGES]:
        rubric = [each.rubric_id, each.text] if isinstance(each, pb.RubricChange) else []
        section.rows.append([each.item_id, *rubric, f"{each.before:.0%}", f"{each.after:.0%}"])
        section.links.append({"item": each.item_id})
    if count > _SHOWN_CHANGES:
        section.title += f" ({_SHOWN_CHANGES} of {count:,})"
    else:
        section.rest = ""
    return section


def agreement_section(title: str, found: pb.VerdictAgreement, reference: str, judge: str) -> Section:
    if not found.verdicts:
        return Section(title)
    agree = f"{estimate(found, 'accuracy')} of {found.verdicts:,} verdicts agree."
    columns = {"": False, f"{judge}: met": True, f"{judge}: not met": True}
    rows = [
        [f"{reference}: met", f"{found.both_met:,}", f"{found.only_reference_met:,}"],
        [f"{reference}: not met", f"{found.only_judge_met:,}", f"{found.both_failed:,}"],
    ]
    return Section(title, [f"{agree} Kappa: {estimate(found, 'kappa', '.2f')}."], columns, rows)


def _metric_row(title: str, metric: Metric, form: str) -> list[str]:
    return [title, f"{metric.value:{form}}", interval(metric, form)]


_METRIC_COLUMNS = {"Metric": False, "Value": True, "95% interval": True}


def _scores(report: pb.Report, method: MethodReport) -> Section:
    counts = f"Answers scored: {method.scored:,}"
    if method.unscored:
        causes = ", ".join(f"{cause} {count:,}" for cause, count in sorted(method.unscored_causes.items()))
        counts += f"; unscored: {method.unscored:,} ({causes})"
    rows = [_metric_row(m.title, report.scores[m.name], m.form) for m in shown_metrics(report, [method])]
    return Section(method.title, [f"{counts}.", *method.lines], _METRIC_COLUMNS, rows)


def _publication(report: pb.Report) -> Section:
    published = report.publication
    licence = f"Licence: {published.licence}" if published.licence else ""
    lines = [*published.departures, f"{published.citation} {licence}".strip()]
    return Section(f"Beside the published {published.recipe}", list(filter(None, lines)))


def slices_of(report: pb.Report) -> dict[str, list[pb.Slice]]:
    return grouped(report.slices, lambda each: each.by)


def _slices(report: pb.Report) -> list[Section]:
    sections = []
    for by, slices in slices_of(report).items():
        prominent = prominent_metrics(report)
        metrics = [metric for metric in prominent if any(metric.name in each.metrics for each in slices)]
        columns = {by.capitalize(): False}
        for metric in metrics:
            is_taken = metric.title in (*columns, "Items")
            columns[f"{metric.title} ({metric.name})" if is_taken else metric.title] = True
        section = Section(f"By {by}", columns=columns | {"Items": True})
        if by == "tag" and len(slices) > _SHOWN_TAGS:
            section.lines.append(f"The commonest {_SHOWN_TAGS} of {len(slices):,}. The JSON has them all.")
            slices = sorted(slices, key=lambda each: -each.items)[:_SHOWN_TAGS]
        for each in slices:
            scores = [(each.metrics.get(metric.name), metric.form) for metric in metrics]
            values = ["-" if score is None else f"{score.value:{form}}" for score, form in scores[1:]]
            section.rows.append(
                [each.value, *(with_interval(*first) for first in scores[:1]), *values, f"{each.items:,}"]
            )
            section.links.append({"by": by, "value": each.value})
        if metrics:
            sections.append(section)
    return sections


def _standing(report: pb.Report) -> Section:
    standing = report.standing
    line = (
        f"Elo {estimate(standing, 'elo', '.0f')}: rank {standing.rank} of {standing.jobs} "
        f"jobs of this protocol, with {standing.anchor_job or 'the mean'} at 1000. {standing.note}"
    )
    return Section("Standing", [line.strip()] if report.HasField("standing") else [])


def _overrides(report: pb.Report) -> Section:
    columns = dict.fromkeys(("Item", "Rubric", "Set to", "By", "On", "Reason"), False)
    section = Section("Overridden verdicts", columns=columns)
    for each in report.overrides:
        name = answer_name(each.item_id, each.sample, report)
        day = f"{each.create_time.ToDatetime():%Y-%m-%d}"
        verdict = "met" if each.met else "not met"
        section.rows.append([name, each.rubric_id, verdict, each.author, day, each.reason])
        section.links.append({"item": each.item_id})
    return section


def _answers(report: pb.Report) -> Section:
    lines = []
    for whose, counts in (("Model", report.answers), ("Baseline", report.baseline_answers)):
        parts = [f"{f.name.replace('_', ' ')} {n:,}" for f, n in counts.ListFields() if f.name != "total"]
        if parts:
            lines.append(f"{whose}: {', '.join(parts)}.")
    if report.HasField("answer_length"):
        length = report.answer_length
        lines.append(
            f"The model's answers have {length.mean:,.0f} characters on average; median {length.median:,}."
        )
    ordinary = all(counts.answered == counts.total for counts in (report.answers, report.baseline_answers))
    return Section("Answers", lines, detail=ordinary)


def _judge(report: pb.Report) -> Section:
    if not report.HasField("judge_health"):
        return Section("")
    health: Any = report.judge_health
    names = {
        "order_flip_rate": ("Winner changes with the order", ".1%"),
        "first_position_rate": ("Wins for the first position", ".1%"),
        "length_correlation": ("Gated score's correlation with length", "+.2f"),
        "pairwise_length_correlation": ("Margin's correlation with extra length", "+.2f"),
    }
    share = f" ({health.unreadable_rate:.1%} of its replies)" if health.unreadable_verdicts else ""
    lines = [f"Unreadable verdicts: {health.unreadable_verdicts:,}{share}."]
    if health.unfounded_quotations:
        counts = f"{health.unfounded_quotations:,} of {health.quotations:,}"
        lines.append(f"Quotations that the answer does not hold: {counts}.")
    rows = [
        _metric_row(title, getattr(health, name), form)
        for name, (title, form) in names.items()
        if health.HasField(name)
    ]
    return Section(f"Health of the judge, {report.protocol.judge}", lines, _METRIC_COLUMNS, rows)


def _usage(report: pb.Report) -> Section:
    priced = any(usage.HasField("cost") for usage in report.usage)
    headings = ["Requests", "Reused", "Tokens in", "Tokens out", "p50", "p95"]
    if priced:
        headings.append("Cost")
    section = Section("Usage", columns={"Role": False} | dict.fromkeys(headings, True))
    for usage in report.usage:
        row = [usage.role, f"{usage.requests:,}", f"{usage.reused:,}"]
        at_least = "+" if usage.replies_without_usage else ""
        row += [f"{tokens:,.0f}{at_least}" for tokens in (usage.prompt_tokens, usage.completion_tokens)]
        row += [
            f"{s:.2f} s" if usage.HasField("latency") else "-" for s in (usage.latency.p50, usage.latency.p95)
        ]
        if priced:
            row.append(f"{usage.cost:,.4f}" if usage.HasField("cost") else "-")
        section.rows.append(row)
    if report.HasField("cost"):
        section.lines.append(f"Cost: {report.cost:,.4f}.")
    for usage in report.usage:
        if usage.batched:
            saving = f", which saved {usage.batch_saving:,.4f}" if usage.HasField("batch_saving") else ""
            section.lines.append(f"Of the {usage.role}'s results, {usage.batched:,} came in batches{saving}.")
        if usage.answered_by.keys() - {usage.model}:
            section.lines.append(f"The {usage.role} answered as {', '.join(sorted(usage.answered_by))}.")
    if any(usage.replies_without_usage for usage in report.usage):
        section.lines.append("A + means that some replies did not say how many tokens they used.")
    return section


def _protocol(report: pb.Report) -> Section:
    protocol = report.protocol
    spec = report.spec
    items = f"{protocol.item_count:,}"
    if protocol.repeats > 1:
        items += f", {protocol.repeats} answers each"
    rows = [
        ["Job", report.job],
        ["Benchmark", spec.benchmark],
        ["Items", items],
        ["Protocol", protocol.id],
        ["Prompt", protocol.prompt or "each item's own"],
        ["Methods", ", ".join(f"{name} {version}" for name, version in sorted(protocol.methods.items()))],
    ]
    if protocol.judge:
        hashes = f"rubric {protocol.rubric_prompt_hash}, pairwise {protocol.pairwise_prompt_hash}"
        rows.append(["Judge's prompts", hashes])
    for role in ("model", "baseline", "judge"):
        if (model := getattr(spec, role)).name:
            settings = [f"{name} {shown_setting(value)}" for name, value in to_dict(model.sampling).items()]
            rows.append([role.capitalize(), ", ".join([model.name, *settings])])
    rows += [[key, value] for key, value in sorted(spec.metadata.items())]
    rows.append(["Snellen", report.snellen_version])
    return Section("To repeat it", columns={"Setting": False, "Value": False}, rows=rows, detail=True)
