"""ScoringService."""

import asyncio

from cachetools import LRUCache

from snellen.core import limits
from snellen.core.checks import check_count, check_text
from snellen.core.errors import FailedPrecondition
from snellen.core.messages import from_dict
from snellen.methods.metrics import headline_of
from snellen.methods.sections import opened
from snellen.platform import lookups
from snellen.platform.principal import Principal
from snellen.reports.suite_verdicts import suite_report
from snellen.scoring import (
    audits,
    card,
    checks,
    comparisons,
    finish,
    hidden,
    history,
    item_changes,
    job_ratings,
    ranked_jobs,
    rankings,
    results,
    slices,
    store,
)
from snellen.scoring.calibration.servicer import HANDLERS as CALIBRATION_HANDLERS
from snellen.scoring.finished_jobs import FinishedJob, StoredJob, open_job
from snellen.v1 import history_pb2
from snellen.v1 import scoring_pb2 as pb
from snellen.v1.jobs_pb2 import JOB_STATE_FINISHED, Job, JobState
from snellen.v1.report_pb2 import Gate, Report
from snellen.v1.suites_pb2 import GetSuiteRequest, SuiteReport
from snellen.worker.node import Node
from snellen.worker.owner import Owner
from snellen.worker.service import Handler, Service

# A finished job never changes, so each page of a comparison need not read both jobs again.
_recent_changes: LRUCache[tuple[str, str], item_changes.Changes] = LRUCache(maxsize=8)


async def _get_report(node: Node, who: Principal, request: pb.GetReportRequest) -> Report:
    if request.job_file:
        exported = await open_job(node, who.tenant, "job", request.job, request.job_file)
        await slices.add_asked(exported, request.by)
        return exported.report
    job = await store.get_job(node, who.tenant, request.job)
    report, drawn = await store.get_report(node, job)
    if request.by:
        who.refuse_hidden(job.hidden, "slice its scores")
        await slices.add_asked(StoredJob(node, job, report, drawn), request.by)
    if standing := await rankings.standing_of(node, job, report):
        report.standing.CopyFrom(standing)
    if job.hidden and who.is_vendor:
        hidden.strip_report(report, job)
    return report


async def _summarize_reports(
    node: Node, who: Principal, request: pb.SummarizeReportsRequest
) -> pb.SummarizeReportsResponse:
    check_count("`jobs`", request.jobs, limits.BATCH_SIZE)
    for job in request.jobs:
        check_text("A job's id", job, limits.ID_CHARS)
    response = pb.SummarizeReportsResponse()
    rows = await store.SQL["get_short_reports"].all(node.database, tenant=who.tenant, ids=list(request.jobs))
    for report in (opened(from_dict(Report, row["report"])) for row in rows):
        if who.is_vendor and (await lookups.job(node.database, who.tenant, report.job))["hidden"]:
            hidden.strip_report(report, Job())
        response.summaries.add(
            job=report.job,
            verdict=report.gate.verdict,
            complete=report.complete,
            partial=report.partial,
            metric=report.headline,
            metric_spec=headline_of(report),
            score=report.scores.get(report.headline),
        )
    return response


async def _get_suite_report(node: Node, who: Principal, request: pb.GetSuiteReportRequest) -> SuiteReport:
    peers = node.peers
    suite = await peers.ask_as(peers.suites.GetSuite, GetSuiteRequest(suite=request.suite), who)
    if suite.state != JOB_STATE_FINISHED:
        state = JobState.Name(suite.state).removeprefix("JOB_STATE_").lower()
        raise FailedPrecondition(f"{suite.id} has no verdict yet; its state is {state}.", "SUITE_UNFINISHED")
    reports = {
        each.name: await _get_report(node, who, pb.GetReportRequest(job=each.job.id))
        for each in suite.jobs
        if each.job.state == JOB_STATE_FINISHED
    }
    return suite_report(suite, reports)


async def _compare_jobs(node: Node, who: Principal, request: pb.CompareJobsRequest) -> Gate:
    job, against = await _open_both(node, who, request)
    restricted = who.is_vendor and (job.hidden or against.hidden)
    alike = all(each.hidden and each.report.complete for each in (job, against))
    who.refuse_hidden(restricted and not alike, "compare a job on it, except with another, both complete")
    who.refuse_hidden(restricted and bool(request.by), "slice its scores")
    gate = await comparisons.compare(job, against, request)
    if restricted:
        hidden.strip_gate(gate)
    return gate


async def _compare_items(
    node: Node, who: Principal, request: pb.CompareItemsRequest
) -> pb.CompareItemsResponse:
    job, against = await _open_both(node, who, request)
    who.refuse_hidden(job.hidden or against.hidden, "read its answers and verdicts")
    changes = _recent_changes.get((job.key, against.key)) or await item_changes.find_changes(job, against)
    _recent_changes[job.key, against.key] = changes
    return await item_changes.page_of(changes, job, against, request)


async def _open_both(
    node: Node, who: Principal, request: pb.CompareJobsRequest | pb.CompareItemsRequest
) -> tuple[FinishedJob, FinishedJob]:
    job = await open_job(node, who.tenant, "job", request.job, request.job_file)
    against = await open_job(node, who.tenant, "against", request.against, request.against_file)
    return job, against


async def _get_model_card(
    node: Node, who: Principal, request: history_pb2.GetModelCardRequest
) -> history_pb2.ModelCard:
    cells = card.Cells(request, who.tenant)
    jobs = await ranked_jobs.stored(node, who.tenant, "", cells)
    return await asyncio.to_thread(card.card_of, jobs, cells)


_HANDLERS: dict[str, Handler] = {
    "GetReport": _get_report,
    "SummarizeReports": _summarize_reports,
    "GetSuiteReport": _get_suite_report,
    "ListItemResults": results.list_page,
    "CompareJobs": _compare_jobs,
    "CompareItems": _compare_items,
    "RateModels": job_ratings.rate,
    "GetLeaderboard": rankings.leaderboard,
    "GetHistory": history.stored_history,
    "GetModelCard": _get_model_card,
    "CheckBenchmark": checks.check,
    "GetAudit": audits.get,
    "TrimBenchmark": audits.trim,
}


def create(node: Node) -> Service:
    return Service(_HANDLERS | CALIBRATION_HANDLERS, owners=[Owner(node, "scoring", finish.step)])
