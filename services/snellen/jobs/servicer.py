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
    sharing,
    store,
    submissions,
    suite_views,
    suites,
    verdicts,
    views,
    webhooks,
)
from snellen.jobs.sweeper import sweep_for_ever
from snellen.platform.principal import Principal
from snellen.v1.jobs_pb2 import Job
from snellen.worker.node import Node
from snellen.worker.owner import Owner
from snellen.worker.service import Handler, Service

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
    "LabelJob": sharing.label,
    "OverrideVerdict": verdicts.override,
    "PublishJob": sharing.publish,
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
    "GetSuite": lambda node, who, request: suite_views.get(node, who, request.suite),
    "ListSuites": suite_views.list_page,
    "WatchSuite": suite_views.watch,
    "CancelSuite": suites.cancel,
    "RetrySuite": suites.retry,
    "DeleteSuite": deletion.delete_suite,
}


async def _handle(handler: Handler, node: Node, who: Principal, request: Message) -> Message:
    response: Message = await handler(node, who, request)
    return views.shown_to(who, response) if isinstance(response, Job) else response


def create(node: Node) -> Service:
    return Service(
        {name: partial(_handle, handler) for name, handler in _HANDLERS.items()},
        owners=[Owner(node, store.QUEUE, planner.step)],
        loops=[partial(sweep_for_ever, node), partial(webhooks.notify_for_ever, node)],
        last_steps=[partial(webhooks.notify_now, node)],
    )
