"""A benchmark's leaderboard: a table per protocol, with a row per model version and a floor."""

import asyncio
from collections.abc import Sequence

from psycopg.types.json import Jsonb

from snellen.core.errors import NotFound
from snellen.core.grouping import grouped
from snellen.core.messages import copy_of, from_dict, to_dict
from snellen.core.stats.elo import Standing
from snellen.methods.estimates import metric_message, set_metric
from snellen.methods.protocols import set_id
from snellen.methods.sections import SCORE_FIELDS, opened, row_of
from snellen.platform.principal import Principal
from snellen.scoring import ranked_jobs
from snellen.scoring.ranked_jobs import RankedJob
from snellen.scoring.store import SQL
from snellen.v1 import leaderboard_pb2 as pb
from snellen.v1 import report_pb2
from snellen.v1.jobs_pb2 import Job, ListJobsRequest, Protocol
from snellen.v1.metric_pb2 import Metric
from snellen.v1.report_pb2 import Report
from snellen.worker.node import Node

_FLOOR_FIELDS = ["answer_length", *SCORE_FIELDS]


async def leaderboard(node: Node, who: Principal, request: pb.GetLeaderboardRequest) -> pb.Leaderboard:
    benchmark = await node.peers.benchmark(who.tenant, request.benchmark)
    has_row = ranked_jobs.Rows(benchmark.baseline_job)
    jobs = await ranked_jobs.listed(
        node,
        who.tenant,
        request.benchmark,
        lambda job: (job.published or not request.only_published) and has_row(job),
    )
    tables = []
    # One protocol at a time, so that only one table's scores are in memory.
    for of_protocol in grouped(jobs, lambda job: job.protocol.id).values():
        if ranked := await ranked_jobs.with_scores(node, of_protocol):
            tables.append(await asyncio.to_thread(_table, ranked, benchmark.baseline_job))
    # A floor is a total, so the audit of a shared benchmark's owner may be shown to every tenant.
    auditors = [benchmark.tenant] if request.only_published else [benchmark.tenant, who.tenant]
    await _add_floors(node, tables, auditors)
    revisions = list(benchmark.revisions)
    tables.sort(key=lambda table: (revisions.index(table.protocol.revision), -len(table.rows)))
    return pb.Leaderboard(benchmark=benchmark.name, tables=tables)


def tables_of(jobs: Sequence[RankedJob]) -> list[pb.LeaderboardTable]:
    """Return a table per protocol, the longest first, from jobs that come newest first."""
    has_row = ranked_jobs.Rows()
    rows = [each for each in jobs if has_row(each.job)]
    tables = [_table(alike, "") for alike in grouped(rows, lambda each: each.job.protocol.id).values()]
    return sorted(tables, key=lambda table: -len(table.rows))


def _table(jobs: Sequence[RankedJob], anchor: str) -> pb.LeaderboardTable:
    rated = ranked_jobs.rate(jobs, anchor)
    ranking = ranked_jobs.ranking_metric(jobs[0].summary)
    headlines = {part.name: part.metrics[0] for each in jobs for part in each.summary.methods}
    table = pb.LeaderboardTable(
        protocol=jobs[0].job.protocol,
        anchor_job=anchor if anchor in rated else "",
        model_labelled=jobs[0].summary.model_labelled,
        metric=ranking.name if ranking else "",
        headlines=headlines.values(),
    )
    rows = [_row(ranked, rated.get(ranked.job.id)) for ranked in jobs]
    names = [table.metric, *(each.name for each in table.headlines)]
    scores = {row.job: [round(row.metrics.get(name, Metric()).value, 12) for name in names] for row in rows}
    for row in sorted(rows, key=lambda row: scores[row.job], reverse=True):
        if ranking:
            row.rank = 1 + sum(other[0] > scores[row.job][0] for other in scores.values())
        table.rows.append(row)
    return table


def _row(ranked: RankedJob, rated: Standing | None) -> pb.LeaderboardRow:
    job = ranked.job
    row = row_of(ranked.summary)
    row.job = job.id
    row.model = job.spec.model.name
    row.model_version = job.spec.model_version
    row.tenant = job.tenant
    row.published = job.published
    row.alerts.extend(alert.kind for alert in ranked.summary.alerts)
    if rated:
        set_metric(row, "elo", rated.elo)
        row.elo_rank = rated.rank
        row.elo_rank_low = rated.rank_low
        row.elo_rank_high = rated.rank_high
        row.note = rated.note
    return row


async def _add_floors(node: Node, tables: Sequence[pb.LeaderboardTable], tenants: Sequence[str]) -> None:
    """Give each table its floor: the most that a control scored in these tenants' audits of its protocol."""
    revisions = [table.protocol.revision for table in tables]
    rows = await SQL["latest_controls"].all(
        node.database, tenants=tenants, revisions=revisions, fields=_FLOOR_FIELDS
    )
    reports = [opened(from_dict(Report, row["summary"])) for row in rows]
    for table in tables:
        metric = table.metric or table.headlines[0].name
        baselines = {row.baseline for row in table.rows}
        alike = [
            _control_row(each) for each in reports if _scoring(each.protocol) == _scoring(table.protocol)
        ]
        alike = [
            row for row in alike if metric in row.metrics and (table.metric or row.baseline in baselines)
        ]
        if alike:
            table.floor.CopyFrom(max(alike, key=lambda row: row.metrics[metric].value))


def _scoring(protocol: Protocol) -> str:
    """Hash how a job is scored. A control's score holds for any model's settings and number of repeats."""
    rest = copy_of(protocol)
    rest.ClearField("repeats")
    rest.ClearField("sampling")
    set_id(rest)
    return rest.id


def _control_row(control: Report) -> pb.LeaderboardRow:
    row = row_of(control)
    row.model = control.spec.control.name
    return row


async def standing_of(node: Node, job: Job, report: Report) -> report_pb2.Standing | None:
    """Return a job's Elo on its leaderboard. A fit is kept until the jobs there, or their anchor, change."""
    if report.partial or not report.complete:
        return None
    anchor = await _anchor(node, job)
    listing = ListJobsRequest(protocol_id=job.protocol.id, with_published=True, only_etag=True)
    # Read before the jobs themselves, so that a fit is never older than its etag.
    etag = (await node.peers.ask(node.peers.jobs.ListJobs, listing, job.tenant)).etag
    key = {"tenant": job.tenant, "protocol_id": report.protocol.id, "jobs_etag": f"{etag} {anchor}"}
    row = await SQL["get_standing"].first(node.database, job_id=job.id, **key)
    if row and row["known"]:
        return from_dict(report_pb2.Standing, row["standing"]) if row["standing"] else None

    has_row = ranked_jobs.Rows(job.id, anchor)
    fitted = await ranked_jobs.stored(
        node,
        job.tenant,
        job.spec.benchmark,
        lambda each: each.protocol.id == report.protocol.id and has_row(each),
    )
    standings = await asyncio.to_thread(_fit, fitted, anchor)
    # A job with no row on the leaderboard is fitted in addition, which would change the others' standings.
    others = [] if has_row.extra - {anchor} else [each.job.id for each in fitted]
    kept = {each: to_dict(standings[each]) if each in standings else None for each in (job.id, *others)}
    await SQL["put_standings"].run(node.database, standings=Jsonb(kept), **key)
    return standings.get(job.id)


async def _anchor(node: Node, job: Job) -> str:
    try:
        return (await node.peers.benchmark(job.tenant, job.spec.benchmark)).baseline_job
    except NotFound:
        return ""  # the benchmark is no longer shared


def _fit(jobs: list[RankedJob], anchor: str) -> dict[str, report_pb2.Standing]:
    rated = ranked_jobs.rate(jobs, anchor)
    return {
        job_id: report_pb2.Standing(
            elo=metric_message(own.elo),
            rank=own.rank,
            jobs=len(rated),
            anchor_job=anchor if anchor in rated else "",
            note=own.note,
        )
        for job_id, own in rated.items()
    }
