"""`snellen endpoint`."""

from typing import Annotated

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import connect
from snellen.cli.flags import options
from snellen.cli.flags.model_flags import ModelFlags, with_model_flags
from snellen.cli.flags.options import Json
from snellen.core.errors import InvalidArgument
from snellen.reports.layout import Section
from snellen.v1.jobs_pb2 import Endpoint, ListEndpointsResponse


def _row(endpoint: Endpoint) -> list[str]:
    model = endpoint.model
    where = model.url or "-"
    concurrency = str(model.limits.concurrency or "auto")
    if endpoint.hosted:
        where = f"vLLM, live workers: {endpoint.live_workers}"
    if endpoint.hosted and model.limits.concurrency:
        concurrency += " each"
    return [endpoint.name, model.name, where, concurrency]


def _show(message: Endpoint | ListEndpointsResponse, json: bool, endpoints: list[Endpoint]) -> None:
    rows = [_row(endpoint) for endpoint in endpoints]
    columns = {"Endpoint": False, "Model": False, "Where": False, "Concurrency": True}
    table = Section("", [] if rows else ["There are no named endpoints."], columns, rows)
    output.show(message, json, lambda _: [table])


@with_model_flags(without=("endpoint", "local"))
def add(
    name: Annotated[str, typer.Argument(help="What --endpoint and --judge will know it by.")],
    *,
    model: ModelFlags,
    vllm: Annotated[
        str, typer.Option(metavar="MODEL", help="Workers will host this model. Until then its jobs wait.")
    ] = "",
    json: Json = False,
) -> None:
    """Name an endpoint, or replace one. Its key is stored encrypted. Its concurrency caps all jobs together.

    Example: snellen endpoint add oss --url http://judge:8000/v1 --model gpt-oss-120b --concurrency 64
    """
    if vllm and model.is_given():
        raise InvalidArgument("--vllm takes no other option. The workers set the rest.")
    settings = model.to_model()
    settings.name = vllm or settings.name
    added = connect().put_endpoint(name, settings, hosted=bool(vllm))
    _show(added, json, [added])


def list_endpoints(json: Json = False) -> None:
    """List the named endpoints, hosted ones included.

    Example: snellen endpoint list --json
    """
    found = list(connect().list_endpoints())
    _show(ListEndpointsResponse(endpoints=found), json, found)


@with_model_flags()
def probe(*, model: ModelFlags, json: Json = False) -> None:
    """Ask an endpoint the colour of one green picture, as a job does before it starts.

    Example: snellen endpoint probe --url http://localhost:8000/v1 --model my-model
    """
    settings = model.to_model()
    probed = connect().probe_endpoint(settings)
    output.show_line(probed, json, f"It replied: {probed.reply[:500]!r}")
    output.warn(probed.warnings)


def delete(
    name: Annotated[str, typer.Argument(help="The endpoint's name.")], yes: options.Yes = False
) -> None:
    """Delete a named endpoint and its key, unless a running job, a benchmark or the arena uses it.

    Example: snellen endpoint delete oss --yes
    """
    options.confirm_deletion(f"the endpoint {name}", yes)
    connect().delete_endpoint(name)
    print(f"Deleted {name}")
