"""Named endpoints, as the API shows them."""

from collections.abc import Iterable

from snellen.core import limits, paging
from snellen.core.checks import check_text
from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.core.messages import copy_of
from snellen.ledger import endpoints
from snellen.ledger.records import Participant
from snellen.platform import lookups
from snellen.platform.database import Connection, load_queries
from snellen.platform.principal import OPERATOR, Principal
from snellen.v1 import jobs_pb2 as pb
from snellen.v1.model_pb2 import Model
from snellen.worker import models
from snellen.worker.node import Node

_SQL = load_queries(__file__)


def _message(named: endpoints.NamedEndpoint) -> pb.Endpoint:
    return pb.Endpoint(
        name=named.name, model=named.model, hosted=named.hosted, live_workers=named.live_workers
    )


async def put(node: Node, who: Principal, request: pb.PutEndpointRequest) -> pb.Endpoint:
    name = request.endpoint.name
    models.check_endpoint_name(name)
    model = copy_of(request.endpoint.model)
    if model.url:
        node.check_may_run(model, who.tenant)
        models.check_settings("endpoint", model)
        models.fill_limits(model)
    elif request.endpoint.hosted:
        check_text("The model's name", model.name, limits.ID_CHARS, required=True)
        if model != Model(name=model.name):
            raise InvalidArgument("A hosted endpoint takes only its model's name. Its workers set the rest.")
    else:
        raise InvalidArgument("A named endpoint needs a URL and a model's name.")
    async with node.database.transaction() as connection:
        # A deleted endpoint that is added again comes back, so that the jobs that called it can go on.
        await _SQL["restore"].run(connection, name=name, url=model.url or "hosted:", model=model.name)
        if not model.url:
            return _message(await endpoints.put_hosted(connection, who.tenant, name, model.name, 0))
        sealed = node.keyring.seal(model.credentials)
        model.ClearField("credentials")
        return _message(await endpoints.put_named(connection, who.tenant, name, model, sealed))


async def delete(node: Node, who: Principal, request: pb.DeleteEndpointRequest) -> pb.DeleteEndpointResponse:
    """Delete a named endpoint and its keys, unless something uses it."""
    name = request.name
    async with node.database.transaction() as connection:
        named = await endpoints.get_named(connection, name)
        running = await _SQL["running_users"].all(connection, name=name)
        uses = [f"{row['id']} is running and calls it" for row in running]
        uses += await lookups.settings_that_name_endpoint(connection, name)
        if named.live_workers:
            uses.append("workers host it")
        if uses:
            raise FailedPrecondition(f"{name} is in use: {'; '.join(uses)}.", "ENDPOINT_IN_USE")
        await _SQL["delete"].run(connection, name=name)
    return pb.DeleteEndpointResponse()


async def check_not_deleted(connection: Connection, participants: Iterable[Participant]) -> None:
    """Raise if one of the participants would call a named endpoint that has been deleted."""
    ids = [participant.endpoint_id for participant in participants if participant.model.endpoint]
    if ids and (row := await _SQL["deleted_among"].first(connection, ids=ids)):
        raise FailedPrecondition(
            f"The endpoint {row['name']} has been deleted. To go on, add it again with its URL and model.",
            "ENDPOINT_DELETED",
        )


async def list_page(node: Node, who: Principal, request: pb.ListEndpointsRequest) -> pb.ListEndpointsResponse:
    page = paging.Page(request, "endpoints")
    found = [_message(each) for each in await endpoints.list_named(node.database, page.key, page.limit)]
    if who.key_role != OPERATOR:  # where it is, is the operator's business
        for each in found:
            each.model.CopyFrom(Model(name=each.model.name, endpoint=each.name, limits=each.model.limits))
    shown, token = page.cut(found, [each.name for each in found], at_next=True)
    return pb.ListEndpointsResponse(endpoints=shown, next_page_token=token)
