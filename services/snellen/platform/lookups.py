"""The few facts that a service needs from one that calls it.

Services call each other one way only, so these are read from the other's tables. lookups.sql holds every
such read, and none of them writes. A change to one of the columns that it names must keep it working.
"""

from snellen.core.chat import Picture
from snellen.core.errors import NotFound
from snellen.core.messages import from_dict
from snellen.platform.database import Connection, Database, Row, load_queries
from snellen.v1.report_pb2 import Report

_SQL = load_queries(__file__)


async def job(connection: Connection | Database, tenant: str, reference: str) -> Row:
    """Find a tenant's job by id or label: its `id`, `model`, and whether it is `hidden` and `finished`."""
    row = await _SQL["job"].first(connection, tenant=tenant, reference=reference)
    if row is None:
        raise NotFound(f"There is no job or label {reference[:100]!r}.", "JOB_NOT_FOUND")
    return row


async def finished_jobs(
    connection: Connection, tenant: str, *, benchmark: str, revision: str, limit: int
) -> list[str]:
    """Return the ids of the latest finished jobs on a revision of the tenant's own benchmark.

    A job whose prompt is not the recipe's, or that another continues, is left out.
    """
    rows = await _SQL["finished_jobs"].all(
        connection, tenant=tenant, benchmark=benchmark, revision=revision, limit=limit
    )
    return [row["id"] for row in rows]


async def report_is_complete(connection: Connection, job_id: str) -> bool | None:
    """Return whether the job's report is complete, or None if the job has no report."""
    row = await _SQL["report_is_complete"].first(connection, job_id=job_id)
    return row["complete"] if row else None


async def outcome_of_job(connection: Connection | Database, job_id: str) -> Report | None:
    """Return the parts of a job's report that its suite's verdict or a gate needs, or None if it has none."""
    row = await _SQL["outcome_of_job"].first(connection, job_id=job_id)
    return from_dict(Report, row["report"]) if row else None


async def voted_battles(database: Database, limit: int) -> list[Row]:
    """Return the arena's latest voted battles, oldest first."""
    return (await _SQL["voted_battles"].all(database, limit=limit))[::-1]


async def unconverted_images(connection: Connection, tenant: str, hashes: list[str]) -> dict[str, str]:
    """Return the media type of each of these images that a model is sent byte for byte."""
    rows = await _SQL["unconverted_images"].all(connection, tenant=tenant, hashes=hashes)
    return {row["sha256"]: row["media_type"] for row in rows}


async def battle_picture(connection: Connection | Database, image: str) -> Picture | None:
    """Return the picture that has this hash, or None if its voter has had it deleted."""
    row = await _SQL["battle_picture"].first(connection, image=image)
    return Picture(**row) if row else None


async def jobs_on_benchmark(connection: Connection, tenant: str, benchmark: str) -> tuple[int, int]:
    """Return how many jobs the tenant's benchmark has, and how many of them are other tenants'."""
    row = await _SQL["jobs_on_benchmark"].one(connection, tenant=tenant, benchmark=benchmark)
    return row["count"], row["of_others"]


async def settings_that_name_endpoint(connection: Connection, name: str) -> list[str]:
    """Return a phrase for each setting, of any tenant's benchmark or of the arena, that names an endpoint."""
    return [row["use"] for row in await _SQL["settings_that_name_endpoint"].all(connection, name=name)]
