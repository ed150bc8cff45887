"""The budget of submissions to a hidden benchmark, which limits what its totals can give away."""

from datetime import datetime

from snellen.core.errors import NotFound, ResourceExhausted
from snellen.core.wording import how_many
from snellen.jobs import store
from snellen.platform.database import Connection, Database, load_queries
from snellen.platform.principal import Principal
from snellen.v1.jobs_pb2 import GetSubmissionsRequest, Submissions
from snellen.v1.rubrics_pb2 import VISIBILITY_HIDDEN, Benchmark
from snellen.worker.node import Node

_SQL = load_queries(__file__)
_PERIOD_DAYS = 30


async def benchmark_of(node: Node, who: Principal, job: str) -> Benchmark | None:
    """Return the benchmark of a vendor's job on a hidden one, and otherwise None."""
    if not who.is_vendor:
        return None
    row = await store.find(node.database, who.tenant, job)
    if not row["hidden"]:
        return None
    try:
        return await node.peers.benchmark(who.tenant, row["spec"]["benchmark"])
    except NotFound:
        return None  # it is no longer shared


async def book(connection: Connection, who: Principal, benchmark: Benchmark | None, job_id: str) -> None:
    """Count a vendor's job as a submission, or raise if its tenant has none left.

    Call it in the transaction that starts the job. Once an item has been asked, nothing gives it back.
    """
    if not (benchmark and (budget := _budget(who, benchmark))):
        return
    where = _where(who.tenant, benchmark)
    await _SQL["lock"].run(connection, **where)
    await give_back_unasked(connection, who.tenant)
    expiries = await _expiries(connection, who.tenant, benchmark)
    if len(expiries) >= budget:
        raise ResourceExhausted(
            f"{benchmark.name} is hidden, and takes {how_many(budget, 'submission')} from a tenant in any "
            f"{_PERIOD_DAYS} days. {who.tenant} can submit again at "
            f"{expiries[budget - 1]:%Y-%m-%d %H:%M} UTC.",
            "SUBMISSION_BUDGET",
        )
    await _SQL["add"].run(connection, job_id=job_id, **where)


async def left(node: Node, who: Principal, request: GetSubmissionsRequest) -> Submissions:
    benchmark = await node.peers.benchmark(who.tenant, request.benchmark)
    if not (budget := _budget(who, benchmark)):
        return Submissions()
    counted = (await _expiries(node.database, who.tenant, benchmark))[:budget]
    made = Submissions(budget=budget, left=budget - len(counted))
    if counted:
        made.next_time.FromDatetime(counted[-1])
    return made


def _budget(who: Principal, benchmark: Benchmark) -> int:
    """Return how many submissions the caller gets, or 0 if its jobs are not counted."""
    is_counted = who.is_vendor and benchmark.visibility == VISIBILITY_HIDDEN
    return benchmark.submission_budget if is_counted else 0


def _where(tenant: str, benchmark: Benchmark) -> dict[str, str]:
    return {"tenant": tenant, "benchmark_tenant": benchmark.tenant, "benchmark": benchmark.name}


async def _expiries(connection: Connection | Database, tenant: str, benchmark: Benchmark) -> list[datetime]:
    """Return when, in UTC, each of a tenant's submissions stops counting. The latest comes first."""
    rows = await _SQL["expiries"].all(connection, days=_PERIOD_DAYS, **_where(tenant, benchmark))
    return [row["expiry"] for row in rows]


async def give_back_unasked(connection: Connection, tenant: str) -> None:
    """Forget the submissions whose jobs stopped before they asked an item, as with a wrong key."""
    await _SQL["forget_unasked"].run(connection, tenant=tenant)
