"""Checks a benchmark against the jobs that have run on it."""

import asyncio
from collections.abc import Mapping, Sequence
from statistics import fmean

from snellen.core import limits
from snellen.core.checks import check_count, check_range
from snellen.core.errors import FailedPrecondition
from snellen.core.grouping import grouped
from snellen.core.stats import correlation
from snellen.formats.ratings.leaderboards import Scores, correlate
from snellen.methods.estimates import set_metric
from snellen.platform.principal import Principal
from snellen.scoring import ranked_jobs, store
from snellen.scoring.ranked_jobs import RankedJob
from snellen.scoring.verdict_table import SHARES, Judged, Verdicts
from snellen.v1 import leaderboard_pb2 as pb
from snellen.v1.jobs_pb2 import Job
from snellen.v1.rubrics_pb2 import POLARITY_NEGATIVE, RUBRIC_KIND_MUST_RIGHT, VISIBILITY_HIDDEN, Rubric
from snellen.worker.node import Node

_MOST_JOBS = 100
_LISTED_RUBRICS = 1_000


async def check(node: Node, who: Principal, request: pb.CheckBenchmarkRequest) -> pb.BenchmarkCheck:
    check_count("human_ratings", request.human_ratings, limits.RATED_MODELS)
    for model, rating in request.human_ratings.items():
        check_range(f"The rating of {model[:100]!r}", rating, -1e12, 1e12)
    benchmark = await node.peers.benchmark(who.tenant, request.benchmark)
    revision = f"{benchmark.name}@{benchmark.revision.id}"
    found = await ranked_jobs.stored(node, who.tenant, revision, lambda job: job.tenant == who.tenant)
    found = [each for each in found if ranked_jobs.ranking_metric(each.summary)]
    has_row = ranked_jobs.Rows()
    who.refuse_hidden(
        benchmark.visibility == VISIBILITY_HIDDEN or any(each.job.hidden for each in found), "check it"
    )
    rows = [each for each in found if has_row(each.job) and request.protocol_id in ("", each.job.protocol.id)]
    tables = grouped(rows, lambda each: each.job.protocol.id).values()
    if not tables:
        which = " with that protocol" if request.protocol_id else ""
        raise FailedPrecondition(
            f"No complete job can be ranked on this revision of {benchmark.name}{which}. "
            "Evaluate a few models first."
        )
    entries = max(tables, key=lambda table: (table[0].summary.HasField("rubric"), len(table)))[:_MOST_JOBS]
    metric = ranked_jobs.ranking_metric(entries[0].summary)
    assert metric
    scores = [each.summary.scores[metric.name].value for each in entries]
    made = pb.BenchmarkCheck(
        benchmark=benchmark.name, protocol=entries[0].job.protocol, jobs=[each.job.id for each in entries]
    )
    if human := request.human_ratings:
        # Of a model's versions that people rated under one name, the latest counts.
        by_name = {
            _name_in(human, each.job): score for each, score in zip(entries[::-1], scores[::-1], strict=True)
        }
        made.human_correlation.CopyFrom(
            correlate(Scores(metric.name, by_name), Scores("human rating", human))
        )
    else:
        made.notes.append("The correlation with people's ratings needs those ratings.")
    rubrics: dict[str, list[Rubric]] = {}
    answers, lengths = zip(*[await _read(node, job_id, rubrics) for job_id in made.jobs], strict=True)
    if len(entries) > 2 and (with_length := correlation.spearman(lengths, scores)):
        set_metric(made, "length_correlation", with_length)
    else:
        made.notes.append("The correlation with length needs three models that differ in both.")
    _compare_judges(made, found)
    await asyncio.to_thread(_check_rubrics, made, answers, rubrics)
    return made


async def _read(node: Node, job_id: str, rubrics: dict[str, list[Rubric]]) -> tuple[list[Judged], float]:
    """Return a job's verdicts and its answers' mean length. Add each item's rubrics, Must-Right first."""
    answers = []
    lengths = []
    async for result in store.all_results(node, job_id):
        if result.verdicts:
            must = [each for each in result.verdicts if each.rubric.kind == RUBRIC_KIND_MUST_RIGHT]
            easy = [each for each in result.verdicts if each.rubric.kind != RUBRIC_KIND_MUST_RIGHT]
            rubrics.setdefault(result.answer.item_id, [each.rubric for each in must + easy])
            answers.append(Judged(result.answer.item_id, [v.met for v in must], [v.met for v in easy]))
        if any(not each.unscored_cause for each in result.scores.values()):
            lengths.append(len(result.answer.text))
    return answers, fmean(lengths)


def _name_in(ratings_by_name: Mapping[str, float], job: Job) -> str:
    versioned = f"{job.spec.model.name} {job.spec.model_version}"
    return versioned if versioned in ratings_by_name else job.spec.model.name


def _compare_judges(made: pb.BenchmarkCheck, entries: Sequence[RankedJob]) -> None:
    jobs = {entry.job.id: entry.job for entry in entries}
    for entry in entries:
        job, agreement = entry.job, entry.summary.agreement
        earlier = jobs.get(job.spec.model.answers.job)
        if earlier and earlier.protocol.judge_id != job.protocol.judge_id and agreement.verdicts:
            made.judge_agreement.add(
                job=job.id,
                judge=job.protocol.judge,
                reference_job=earlier.id,
                reference_judge=earlier.protocol.judge,
                agreement=agreement,
            )
    if not made.judge_agreement:
        made.notes.append(
            "Agreement between judges needs a job whose answers another judge has judged again."
        )


def _check_rubrics(
    made: pb.BenchmarkCheck, jobs: Sequence[list[Judged]], rubrics: dict[str, list[Rubric]]
) -> None:
    verdicts = Verdicts(jobs)
    if not verdicts.rubrics:
        made.notes.append("The checks of rubrics need items whose rubrics were scored for all the models.")
        return
    made.stability.extend(map(verdicts.stability, SHARES))
    if fit := verdicts.gate_fit():
        made.gate_fit.CopyFrom(fit)
    else:
        made.notes.append(
            "The fit of Easy-Wrong accuracy to the gate pass rate needs three models that differ."
        )
    if len(jobs) < 2:
        made.notes.append("Finding rubrics that tell no models apart needs two models.")
        return
    missed = verdicts.missed_shares()
    failed, met = (missed == 1).nonzero()[0], (missed == 0).nonzero()[0]
    made.always_failed, made.always_met = len(failed), len(met)
    for number in [*failed, *met][:_LISTED_RUBRICS]:
        item_id, place = verdicts.rubrics[number]
        rubric = rubrics[item_id][place]
        made.uniform_rubrics.add(
            item_id=item_id, rubric_id=rubric.id, text=rubric.text, met=not missed[number]
        )


async def shared_verdicts(node: Node, reference: str, job_id: str) -> list[tuple[str, bool, bool]]:
    """Return two jobs' verdicts on each rubric that reads the same in both, as (item, reference, other)."""

    async def verdicts_of(job_id: str) -> dict[tuple[str, int, str, bool], bool]:
        met = {}
        async for result in store.all_results(node, job_id):
            for verdict in result.verdicts:
                wording = verdict.rubric.text, verdict.rubric.polarity == POLARITY_NEGATIVE
                met[result.answer.item_id, result.answer.sample, *wording] = verdict.met
        return met

    earlier = await verdicts_of(reference)
    return [(key[0], earlier[key], met) for key, met in (await verdicts_of(job_id)).items() if key in earlier]
