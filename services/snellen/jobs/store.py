"""The jobs service's tables."""

from snellen.core.errors import NotFound
from snellen.platform.database import Connection, Database, Row, load_queries

SQL = load_queries(__file__)
QUEUE = "jobs"
ID_PREFIX = "job"


async def find(connection: Connection | Database, tenant: str, reference: str) -> Row:
    """Return the row of the job that has this id or label."""
    row = await SQL["find_job"].first(connection, tenant=tenant, reference=reference)
    if row is None:
        raise NotFound(f"There is no job or label {reference[:100]!r}.", "JOB_NOT_FOUND")
    return row


async def family(connection: Connection, job_id: str) -> list[str]:
    """Return the ids of a job and of those before and after it, oldest first."""
    return [row["id"] for row in await SQL["family"].all(connection, id=job_id)]
