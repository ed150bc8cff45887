"""The scoring service's table, and the jobs that its rows belong to."""

from collections.abc import AsyncIterator

from snellen.core.errors import FailedPrecondition
from snellen.core.messages import from_dict
from snellen.ledger import calls
from snellen.methods.results import results_of
from snellen.methods.sections import opened
from snellen.platform.database import load_queries
from snellen.v1 import jobs_pb2
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult
from snellen.worker.node import Node

SQL = load_queries(__file__)


async def get_job(node: Node, tenant: str, reference: str) -> jobs_pb2.Job:
    return await node.peers.ask(node.peers.jobs.GetJob, jobs_pb2.GetJobRequest(job=reference), tenant)


async def get_report(node: Node, job: jobs_pb2.Job) -> tuple[Report, int]:
    """Return the report without its standing, and how many items it covers."""
    row = await SQL["get_report"].first(node.database, job_id=job.id)
    if row is None:
        state = jobs_pb2.JobState.Name(job.state).removeprefix("JOB_STATE_").lower()
        raise FailedPrecondition(f"{job.id} has no report yet; its state is {state}.", "JOB_UNFINISHED")
    return opened(from_dict(Report, row["report"])), row["drawn"]


async def all_results(node: Node, job_id: str) -> AsyncIterator[ItemResult]:
    async for item in calls.read_all(node.database, job_id):
        for result in results_of(item):
            yield result
