"""Suites as the API shows them: one, a page, or the next change. A suite's state follows from its jobs'."""

from contextlib import suppress

from snellen.core import paging
from snellen.core.errors import NotFound
from snellen.core.messages import digest, from_row
from snellen.jobs import store, views
from snellen.ledger import runs
from snellen.ledger.records import GROUP_DECIDED
from snellen.platform import lookups
from snellen.platform.database import Connection, load_queries
from snellen.platform.principal import Principal
from snellen.reports.suite_verdicts import suite_report
from snellen.v1 import jobs_pb2
from snellen.v1 import suites_pb2 as pb
from snellen.v1.report_pb2 import Report
from snellen.worker import following
from snellen.worker.node import Node

_SQL = load_queries(__file__)
_LARGEST_PAGE = 100
_UNENDED = (jobs_pb2.JOB_STATE_INTERRUPTED, jobs_pb2.JOB_STATE_RUNNING)
_STOPPED = (jobs_pb2.JOB_STATE_FAILED, jobs_pb2.JOB_STATE_CANCELLED)


async def get(node: Node, who: Principal, suite_id: str) -> pb.Suite:
    async with node.database.connect() as connection:
        return await _read(connection, who, suite_id)


async def _read(connection: Connection, who: Principal, suite_id: str) -> pb.Suite:
    row = await _SQL["find_suite"].first(connection, tenant=who.tenant, id=suite_id)
    members = await _SQL["latest_jobs"].all(connection, id=suite_id) if row else []
    if row is None or not members:
        raise NotFound(f"There is no suite {suite_id[:100]!r}.", "SUITE_NOT_FOUND")
    suite = from_row(pb.Suite, row)
    is_decided = False
    shows_cost = True
    outcomes = {}
    for member in members:
        run = await runs.get(connection, member["job_id"])
        job = views.shown_to(who, views.message(await store.find(connection, run.tenant, run.id), run))
        suite.jobs.add(name=member["name"], job=job, weight=member["weight"], reference=member["reference"])
        suite.cost = run.cost  # which is the whole group's
        is_decided |= run.cause == GROUP_DECIDED
        outcome = await lookups.outcome_of_job(connection, job.id)
        if job.hidden and who.is_vendor and not (outcome and outcome.complete):
            shows_cost = False  # it would give away the judge's tokens, which that job's report withholds
            outcome = outcome and Report()
        if outcome:
            outcomes[member["name"]] = outcome
    if not shows_cost:
        suite.ClearField("cost")
    states = {each.job.state for each in suite.jobs}
    by_priority = _UNENDED if is_decided else (*_UNENDED, *_STOPPED)
    suite.state = next((state for state in by_priority if state in states), jobs_pb2.JOB_STATE_FINISHED)
    if suite.state == jobs_pb2.JOB_STATE_FINISHED:
        suite.verdict = suite_report(suite, outcomes).verdict
    suite.etag = digest([each.job.etag for each in suite.jobs])[:16]
    return suite


async def list_page(node: Node, who: Principal, request: pb.ListSuitesRequest) -> pb.ListSuitesResponse:
    size = min(paging.page_size(request.page_size), _LARGEST_PAGE)
    before = paging.read_number(request.page_token, "suites", paging.NEWEST)
    async with node.database.connect() as connection:
        rows = await _SQL["list_suites"].all(connection, tenant=who.tenant, before=before, limit=size + 1)
    found: list[tuple[int, pb.Suite]] = []
    for row in rows:
        with suppress(NotFound):  # it has just been deleted
            found.append((row["number"], await get(node, who, row["id"])))
    page = paging.fitting(found[:size], lambda each: each[1].ByteSize())
    token = paging.make_token(page[-1][0], "suites") if page and len(rows) > len(page) else ""
    return pb.ListSuitesResponse(suites=[suite for _, suite in page], next_page_token=token)


async def watch(node: Node, who: Principal, request: pb.WatchSuiteRequest) -> pb.Suite:
    async def look(is_last: bool) -> pb.Suite | None:
        suite = await get(node, who, request.suite)
        if suite.state == jobs_pb2.JOB_STATE_INTERRUPTED:
            suite = await woken(node, who, suite)
        has_news = suite.state != jobs_pb2.JOB_STATE_RUNNING or suite.etag != request.etag
        return suite if has_news or is_last else None

    return await following.long_poll(look, request.timeout_seconds)


async def woken(node: Node, who: Principal, suite: pb.Suite) -> pb.Suite:
    """Wake a suite's jobs, take over those that were interrupted, and return the suite as it is then."""
    for each in suite.jobs:
        if each.job.state in _UNENDED:
            await following.adopt(node, each.job.id)
    return await get(node, who, suite.id)
