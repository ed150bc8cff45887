"""The complete jobs that standings, leaderboards and histories are made of, stored or exported."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from snellen.core import limits
from snellen.core.errors import FailedPrecondition
from snellen.core.grouping import grouped
from snellen.core.messages import copy_of, from_dict
from snellen.core.stats.elo import Standing
from snellen.core.stats.intervals import Floats, Ints
from snellen.core.stats.score_table import Terms
from snellen.core.stats.standing import standings
from snellen.methods import protocols
from snellen.methods.outlines import outline_of
from snellen.methods.sections import SCORE_FIELDS, opened
from snellen.methods.tables import MethodTable, ratio_of
from snellen.platform.database import Row
from snellen.scoring.store import SQL
from snellen.v1.jobs_pb2 import JOB_STATE_FINISHED, Job, ListJobsRequest, Protocol
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult
from snellen.v1.scores_pb2 import MetricSpec
from snellen.worker.node import Node

SUMMARY_FIELDS = ["agreement", "model_labelled", "answer_length", "alerts", "publication", *SCORE_FIELDS]


@dataclass(slots=True, eq=False)
class RankedJob:
    """Its items are in order of id, which every job of a protocol shares. One that cannot rank has none."""

    job: Job
    summary: Report  # has at least SUMMARY_FIELDS
    item_scores: Floats  # each item's own score, or NaN
    terms: Terms  # each item's part of `ranking_metric`

    @classmethod
    def from_row(cls, job: Job, row: Row) -> "RankedJob":
        return cls.from_columns(job, opened(from_dict(Report, row["summary"])), row)

    @classmethod
    def from_columns(cls, job: Job, summary: Report, columns: Mapping[str, bytes | None]) -> "RankedJob":
        job.protocol.CopyFrom(summary.protocol)
        scores = np.frombuffer(columns["item_scores"] or b"", "<f8")
        if not (packed := columns["headline_terms"]):
            return cls(job, summary, scores, Terms.of_scores(scores))
        amounts, weights, scored, clusters = np.frombuffer(packed, "<f8").reshape(4, -1)
        return cls(job, summary, scores, Terms(amounts, weights, scored, clusters.astype(np.intp)))


def ranking_metric(report: Report) -> MetricSpec | None:
    """Return the headline of the first method whose scores are not relative to a baseline."""
    return next((section.metrics[0] for section in report.methods if not section.baseline), None)


def columns_of(report: Report, tables: Mapping[str, MethodTable]) -> dict[str, bytes | None]:
    """Return what is stored beside a report for rankings. Terms are left out where the scores imply them."""
    metric = ranking_metric(report)
    if metric is None:
        return {"item_scores": b"", "headline_terms": None}
    table = tables[metric.method]
    order: Ints = np.argsort(np.fromiter(table.items, np.dtypes.StringDType(), len(table.items)))
    packed = None
    if metric.clustered or metric.weight != "scored":
        terms = table.terms_of(metric)
        clusters = np.arange(len(order)) if terms.clusters is None else terms.clusters
        columns = np.array([terms.amounts, terms.weights, terms.scored, clusters], "<f8")
        packed = columns[:, order].tobytes()
    scores = table.values(ratio_of(metric))[order]
    return {"item_scores": scores.astype("<f8", copy=False).tobytes(), "headline_terms": packed}


async def stored(node: Node, tenant: str, benchmark: str, wanted: Callable[[Job], bool]) -> list[RankedJob]:
    return await with_scores(node, await listed(node, tenant, benchmark, wanted))


async def listed(node: Node, tenant: str, benchmark: str, wanted: Callable[[Job], bool]) -> list[Job]:
    """Return the tenant's and the published complete jobs, newest first, less those that others replace.

    `wanted` is asked about each in that order.
    """
    request = ListJobsRequest(benchmark=benchmark, state=JOB_STATE_FINISHED, page_size=limits.PAGE_SIZE)
    request.with_published = True
    jobs = []
    successors = set()
    async for page in node.peers.pages(node.peers.jobs.ListJobs, request, tenant):
        rows = await SQL["get_ranked_protocols"].all(node.database, ids=[job.id for job in page.jobs])
        ranked = {row["job_id"]: row["protocol"] for row in rows}
        for job in (job for job in page.jobs if job.id in ranked):
            if job.parent_job:
                successors.add(job.id)
            job.protocol.CopyFrom(from_dict(Protocol, ranked[job.id]))
            protocols.complete(job.protocol, job.spec, [])
            if job.superseded_by not in successors and wanted(job):
                jobs.append(copy_of(job))  # which lets go of its page
    return jobs


async def with_scores(node: Node, jobs: Sequence[Job]) -> list[RankedJob]:
    rows = await SQL["get_ranked"].all(node.database, ids=[job.id for job in jobs], fields=SUMMARY_FIELDS)
    by_id = {row["job_id"]: row for row in rows}
    return [RankedJob.from_row(job, by_id[job.id]) for job in jobs if job.id in by_id]


def exported(report: Report, results: Iterable[ItemResult]) -> RankedJob:
    """Return an exported job as it would be ranked if it were stored."""
    if report.partial or not report.complete:
        raise FailedPrecondition(f"{report.job} is incomplete, partial or a sample, so it is not ranked.")
    if report.spec.HasField("control"):
        raise FailedPrecondition(f"{report.job} is a control of an audit, so it cannot be ranked.")
    tables = {section.name: MethodTable(section.name, section.metrics) for section in report.methods}
    items = [outline_of(each) for each in grouped(results, lambda result: result.answer.item_id).values()]
    for table in tables.values():
        table.add_items(items)
    job = Job(id=report.job, spec=report.spec, create_time=report.create_time)
    return RankedJob.from_columns(job, report, columns_of(report, tables))


class Rows:
    """Takes the jobs that have a row on a leaderboard: each protocol's latest of every model version.

    It must be offered the newest first. The jobs with the ids `kept` have a row in any case.
    """

    def __init__(self, *kept: str) -> None:
        self._kept = kept
        self._versions: dict[str, set[tuple[str, str, str]]] = defaultdict(set)  # by protocol
        self.extra: set[str] = set()  # those that have a row only for being kept

    def __call__(self, job: Job) -> bool:
        versions = self._versions[job.protocol.id]
        version = job.tenant, job.spec.model.name, job.spec.model_version
        if version not in versions and len(versions) < limits.RANKED_JOBS:
            versions.add(version)
            return True
        if job.id in self._kept:
            self.extra.add(job.id)
        return job.id in self._kept


def rate(jobs: Sequence[RankedJob], anchor: str) -> dict[str, Standing]:
    """Return the Elo of each of one protocol's jobs, or nothing if they cannot play each other."""
    if len(jobs) < 2 or not len(jobs[0].item_scores):
        return {}
    return standings({each.job.id: each.item_scores for each in jobs}, anchor or None)
