"""A job's Elo, as its leaderboard has it. A fit is kept until the jobs there, or their anchor, change."""

import asyncio

from psycopg.types.json import Jsonb

from snellen.core.errors import NotFound
from snellen.core.messages import from_dict, to_dict
from snellen.methods.estimates import metric_message
from snellen.scoring import ranked_jobs
from snellen.scoring.store import SQL
from snellen.v1.jobs_pb2 import Job, ListJobsRequest
from snellen.v1.report_pb2 import Report, Standing
from snellen.worker.node import Node


async def standing_of(node: Node, job: Job, report: Report) -> Standing | None:
    if report.partial or not report.complete:
        return None
    anchor = await _anchor(node, job)
    listing = ListJobsRequest(protocol_id=job.protocol.id, with_published=True, only_etag=True)
    # Read before the jobs themselves, so that a fit is never older than its etag.
    etag = (await node.peers.ask(node.peers.jobs.ListJobs, listing, job.tenant)).etag
    key = {"tenant": job.tenant, "protocol_id": report.protocol.id, "jobs_etag": f"{etag} {anchor}"}
    row = await SQL["get_standing"].first(node.database, job_id=job.id, **key)
    if row and row["known"]:
        return from_dict(Standing, row["standing"]) if row["standing"] else None

    has_row = ranked_jobs.Rows(job.id, anchor)
    fitted = await ranked_jobs.stored(
        node,
        job.tenant,
        job.spec.benchmark,
        lambda each: each.protocol.id == report.protocol.id and has_row(each),
    )
    standings = await asyncio.to_thread(_fit, fitted, anchor)
    # A job with no row on the leaderboard is fitted in addition, which would change the others' standings.
    if not has_row.extra - {anchor}:
        kept = dict.fromkeys([job.id, *(each.job.id for each in fitted)])
        kept |= {job_id: to_dict(standing) for job_id, standing in standings.items()}
        await SQL["put_standings"].run(node.database, standings=Jsonb(kept), **key)
    return standings.get(job.id)


async def _anchor(node: Node, job: Job) -> str:
    try:
        return (await node.peers.benchmark(job.tenant, job.spec.benchmark)).baseline_job
    except NotFound:
        return ""  # the benchmark is no longer shared


def _fit(jobs: list[ranked_jobs.RankedJob], anchor: str) -> dict[str, Standing]:
    rated = ranked_jobs.rate(jobs, anchor)
    return {
        job_id: Standing(
            elo=metric_message(own.elo),
            rank=own.rank,
            jobs=len(rated),
            anchor_job=anchor if anchor in rated else "",
            note=own.note,
        )
        for job_id, own in rated.items()
    }
