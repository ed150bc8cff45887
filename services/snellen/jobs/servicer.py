"""JobService and SuiteService."""

from functools import partial

from google.protobuf.message import Message

from snellen.jobs import (
    audits,
    deletion,
    endpoints,
    estimates,
    given,
    planner,
    rejudging,
    service,
    store,
    submissions,
    suites,
    verdicts,
    views,
    webhooks,
)
from snellen.ledger import runs, workers
from snellen.platform.principal import Principal
from snellen.v1.jobs_pb2 import Job
from snellen.worker.node import Node
from snellen.worker.owner import Owner
from snellen.worker.service import Handler, Service, every

_HANDLERS: dict[str, Handler] = {
    "CreateJob": service.create,
    "EstimateJob": estimates.of_request,
    "GetJob": views.get_asked,
    "ListJobs": views.list_page,
    "WatchJob": views.watch,
    "CancelJob": service.cancel,
    "RetryJob": service.retry,
    "RejudgeJob": rejudging.create,
    "CreateAudit": audits.create,
    "GetSubmissions": submissions.left,
    "LabelJob": service.label,
    "OverrideVerdict": verdicts.override,
    "PublishJob": service.publish,
    "DeleteJob": deletion.delete_job,
    "DeleteJobs": deletion.delete_jobs,
    "FlagVerdict": verdicts.flag,
    "ListFlags": verdicts.list_flags,
    "ResolveFlag": verdicts.resolve,
    "AddAnswers": given.add_answers,
    "PutEndpoint": endpoints.put,
    "ListEndpoints": endpoints.list_page,
    "DeleteEndpoint": endpoints.delete,
    "CreateSuite": suites.create,
    "EstimateSuite": suites.estimate,
    "GetSuite": suites.get,
    "ListSuites": suites.list_page,
    "WatchSuite": suites.watch,
    "CancelSuite": suites.cancel,
    "RetrySuite": suites.retry,
    "DeleteSuite": deletion.delete_suite,
}


async def _handle(handler: Handler, node: Node, who: Principal, request: Message) -> Message:
    response: Message = await handler(node, who, request)
    return views.shown_to(who, response) if isinstance(response, Job) else response


async def _sweep(node: Node, sweeper: workers.Sweeper) -> None:
    """Free the calls of workers that have died, and stop the runs of a home whose disk is full."""
    async with node.database.connect() as connection:
        if node.host and (why := node.database.why_full()):
            await runs.fail_all(connection, node.host, "disk_full", why)
        await sweeper.sweep(connection)


def create(node: Node) -> Service:
    sweeper = workers.Sweeper(node.settings.lease_seconds)
    return Service(
        {name: partial(_handle, handler) for name, handler in _HANDLERS.items()},
        owners=[Owner(node, store.QUEUE, planner.step)],
        loops=[
            every(workers.SWEEP_SECONDS, "sweep", partial(_sweep, node, sweeper)),
            every(1, "look for notices to send", partial(webhooks.send_due, node)),
        ],
        last_steps=[partial(webhooks.notify_now, node)],
    )
