"""The release gate's verdict, with what got worse."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from snellen.core.checks import check_range
from snellen.core.errors import FailedPrecondition
from snellen.core.stats import gate
from snellen.formats.estimates import metric_message
from snellen.scoring.judged import Judged, scored, tallies
from snellen.v1 import report_pb2 as pb
from snellen.v1.jobs_pb2 import GateSpec
from snellen.v1.model_pb2 import GivenAnswers

_LISTED_RUBRICS = 50


def threshold_of(spec: GateSpec) -> float:
    return spec.min_score if spec.HasField("min_score") else 0.0 - spec.tolerance


def decide(
    spec: GateSpec,
    answers: Sequence[Judged],
    against: Sequence[Judged],
    min_coverage: float,
    population: int | None = None,
) -> gate.Decision:
    """With `population`, the answers are a random sample of that many items, in the order drawn."""
    before = tallies(against) if spec.HasField("against") else None
    given = spec.metric, tallies(answers), before, threshold_of(spec)
    order = list(dict.fromkeys(answer.item for answer in answers))
    if population is None:
        decision = gate.decide(*given, drawn=len(order), min_coverage=min_coverage)
    else:
        decision = gate.decide_sequentially(
            *given, order=order, population=population, min_coverage=min_coverage
        )
    # An item counts as scored if any of its repeats is, which could hide an outage.
    count = len(scored(answers))
    if decision.verdict != gate.Verdict.inconclusive and count / len(answers) < min_coverage:
        reason = (
            f"Only {count:,} of {len(answers):,} answers were scored, "
            f"and a verdict needs {100 * min_coverage:g}%."
        )
        return replace(decision, verdict=gate.Verdict.inconclusive, reason=reason)
    return decision


def gate_message(
    spec: GateSpec, decision: gate.Decision, answers: Sequence[Judged], against: Sequence[Judged]
) -> pb.Gate:
    worse, better = _changed_rubrics(answers, against)
    return pb.Gate(
        verdict=pb.GateVerdict.Value(f"GATE_VERDICT_{decision.verdict.upper()}"),
        reason=decision.reason,
        metric=spec.metric,
        against=spec.against.job or spec.against.answer_set or spec.against.reference,
        estimate=metric_message(decision.estimate),
        threshold=threshold_of(spec),
        items=decision.items,
        items_needed=decision.items_needed,
        sequential=decision.sequential,
        worse_domains=_worse_domains(spec.metric, answers, against),
        worse_rubrics=worse[:_LISTED_RUBRICS],
        worse_rubric_count=len(worse),
        better_rubric_count=better,
    )


def compare(
    report: pb.Report,
    answers: Sequence[Judged],
    earlier: pb.Report,
    against: Sequence[Judged],
    tolerance: float,
    metric: str,
) -> pb.Gate:
    """The gate for two finished jobs. It is refused unless they were asked and judged alike."""
    check_range("The tolerance (a share: 0.02 is two points)", tolerance, 0, 1)
    for each in (report, earlier):
        if each.partial:
            raise FailedPrecondition(
                f"{each.job} stopped early, so its items are no fair sample.", "PARTIAL_JOB"
            )
    if not answers:
        raise FailedPrecondition(f"The items of {report.job} have no rubrics. A gate needs them.")
    inputs = {each.item: each.input_hash for each in against}
    if differing := sorted({each.item for each in answers if inputs.get(each.item) != each.input_hash}):
        raise FailedPrecondition(
            f"{earlier.job} was not asked what {report.job} was: {len(differing):,} of the items, such as "
            f"{differing[0]!r}, are missing from it or had other images or another prompt.",
            "INPUTS_DIFFER",
        )
    rubrics = {each.item: each.rubrics for each in scored(against)}
    judges = {(each.protocol.judge_id, each.protocol.rubric_prompt_hash) for each in (report, earlier)}
    if len(judges) > 1 or any(
        rubrics.get(each.item, each.rubrics) != each.rubrics for each in scored(answers)
    ):
        what = "another judge or judge's prompt" if len(judges) > 1 else "other rubrics"
        raise FailedPrecondition(
            f"{earlier.job} had {what}, so its answers have to be judged again first.", "JUDGED_DIFFERENTLY"
        )
    spec = GateSpec(
        against=GivenAnswers(job=earlier.job), tolerance=tolerance, metric=metric or "gated_score"
    )
    return gate_message(spec, decide(spec, answers, against, report.spec.min_coverage), answers, against)


def _worse_domains(
    metric: str, answers: Sequence[Judged], against: Sequence[Judged]
) -> list[pb.DomainChange]:
    earlier: dict[str, list[Judged]] = defaultdict(list)
    for answer in scored(against):
        earlier[answer.item].append(answer)
    by_domain: dict[str, list[Judged]] = defaultdict(list)
    for answer in scored(answers):
        if answer.domain and answer.item in earlier:
            by_domain[answer.domain].append(answer)
    changes = []
    for domain, now in by_domain.items():
        item_ids = dict.fromkeys(answer.item for answer in now)
        before = tallies(answer for item in item_ids for answer in earlier[item])
        if (change := gate.difference(metric, tallies(now), before)) and change.value < -1e-12:
            changes.append(
                pb.DomainChange(domain=domain, difference=metric_message(change), items=len(item_ids))
            )
    return sorted(changes, key=lambda each: (each.difference.value, each.domain))


def _shares_met(answers: Sequence[Judged]) -> dict[tuple[str, str, str, bool], float]:
    seen: dict[tuple[str, str, str, bool], list[bool]] = defaultdict(list)
    for answer in scored(answers):
        for rubric, met in zip(answer.rubrics, answer.met or (), strict=True):
            seen[answer.item, rubric["id"], rubric["text"], rubric["must_right"]].append(met)
    return {key: fmean(met) for key, met in seen.items()}


def _changed_rubrics(
    answers: Sequence[Judged], against: Sequence[Judged]
) -> tuple[list[pb.RubricChange], int]:
    """Those that got worse, worst first, and how many got better."""
    earlier, worse, better = _shares_met(against), [], 0
    for key, after in _shares_met(answers if against else ()).items():
        before, (item, rubric, text, must_right) = earlier.get(key, after), key
        better += after > before
        if after < before:
            worse.append(
                pb.RubricChange(
                    item_id=item,
                    rubric_id=rubric,
                    text=text,
                    must_right=must_right,
                    before=before,
                    after=after,
                )
            )
    return sorted(worse, key=lambda each: (not each.must_right, each.after - each.before)), better
