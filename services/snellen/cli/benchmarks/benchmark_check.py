"""The result of `snellen benchmark check`, as sections."""

from snellen.reports.layout import Section, estimate
from snellen.v1.leaderboard_pb2 import BenchmarkCheck

_SHOWN_RUBRICS = 20


def check_sections(check: BenchmarkCheck) -> list[Section]:
    sections = [_correlations(check), _judges(check), _stability(check), _uniform_rubrics(check)]
    return [*sections, Section("Notes", list(check.notes))]


def _correlations(check: BenchmarkCheck) -> Section:
    human = check.human_correlation
    return Section(
        f"{check.benchmark}: {len(check.jobs)} models, judged by {check.protocol.judge}",
        [
            f"Correlation with people's ratings: Spearman {estimate(human, 'spearman', '.3f')}, "
            f"Pearson {estimate(human, 'pearson', '.3f')}",
            f"Correlation with answer length: {estimate(check, 'length_correlation', '+.2f')}",
            f"R² of gate pass rate on Easy-Wrong accuracy: {estimate(check.gate_fit, 'r_squared', '.3f')}",
        ],
    )


def _judges(check: BenchmarkCheck) -> Section:
    rows = [
        [
            pair.job,
            f"{pair.reference_judge}, {pair.judge}",
            estimate(pair.agreement, "accuracy"),
            estimate(pair.agreement, "kappa", ".2f"),
        ]
        for pair in check.judge_agreement
    ]
    columns = {"Job": False, "Judges": False, "Agreement": True, "Kappa": True}
    return Section("Agreement between judges", columns=columns, rows=rows)


def _stability(check: BenchmarkCheck) -> Section:
    rows = []
    for draw in check.stability:
        ranking = ["-", "-"]
        if draw.HasField("same_ranking"):
            ranking = [f"{draw.rank_correlation:.3f}", f"{draw.same_ranking:.0%}"]
        rows.append([f"{draw.share:.0%}", f"{draw.score_deviation:.1%}", *ranking])
    columns = dict.fromkeys(("Share", "Score's deviation", "Rank correlation", "Same ranking"), True)
    return Section("With a random share of the rubrics", columns=columns, rows=rows)


def _uniform_rubrics(check: BenchmarkCheck) -> Section:
    summary = f"Failed by all: {check.always_failed:,}. Met by all: {check.always_met:,}."
    if len(check.uniform_rubrics) > _SHOWN_RUBRICS:
        summary += f" These are the first {_SHOWN_RUBRICS}; --json has more."
    rows = [
        [rubric.item_id, rubric.rubric_id, "met" if rubric.met else "failed", rubric.text]
        for rubric in check.uniform_rubrics[:_SHOWN_RUBRICS]
    ]
    return Section(
        "Rubrics that tell no models apart",
        [summary] if len(check.jobs) > 1 else [],
        columns=dict.fromkeys(("Item", "Id", "Always", "Rubric"), False),
        rows=rows,
    )
