"""A benchmark's leaderboard: a table per protocol, and in it a row per model version."""

import asyncio
from collections.abc import Sequence

from snellen.core.grouping import grouped
from snellen.core.stats.elo import Standing
from snellen.methods.estimates import set_metric
from snellen.methods.sections import row_of
from snellen.platform.principal import Principal
from snellen.scoring import floors, ranked_jobs
from snellen.scoring.ranked_jobs import RankedJob
from snellen.v1 import leaderboard_pb2 as pb
from snellen.v1.metric_pb2 import Metric
from snellen.worker.node import Node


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
    await floors.add_floors(node, tables, auditors)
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
