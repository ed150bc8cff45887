"""The named endpoints, and checking a judge against people's labels."""

import asyncio
import tempfile
from pathlib import Path

from aiohttp import web

from snellen.core.errors import InvalidArgument
from snellen.formats.sheets import judge_checks
from snellen.formats.sheets.labels import read_labels
from snellen.gateway.pages.listing import neighbours
from snellen.gateway.pages.model_fields import endpoint_names, read_model
from snellen.gateway.pages.visit import Visit, page, redirect
from snellen.reports.judge_check import check_sections
from snellen.v1 import jobs_pb2
from snellen.v1.judging_pb2 import CheckJudgeRequest, CheckJudgeResponse, JudgeCheck

# A compressed file could unpack to far more than the limit on uploads.
_COMPRESSED = (b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0")


@page("GET /endpoints")
async def _endpoints(visit: Visit) -> web.Response:
    listed = await visit.forward(jobs_pb2.ListEndpointsRequest, jobs_pb2.ListEndpointsResponse)
    return visit.show("endpoints", endpoints=listed.endpoints, neighbours=neighbours(visit, listed))


@page("POST /endpoints", errors_on=_endpoints)
async def _delete_endpoint(visit: Visit) -> web.Response:
    await visit.act(delete=jobs_pb2.DeleteEndpointRequest)
    return redirect("/endpoints")


@page("GET /check-judge")
async def _check_form(visit: Visit, check: JudgeCheck | None = None) -> web.Response:
    sections = check_sections(check) if check else []
    return visit.show("check_judge", endpoints=await endpoint_names(visit), check=check, sections=sections)


def _add_labels(request: CheckJudgeRequest, data: bytes) -> None:
    if not data:
        raise InvalidArgument("Choose a file of labels.")
    if data.startswith(_COMPRESSED):
        raise InvalidArgument("This page takes labels as plain CSV or JSON. Save the file as one of those.")
    is_json = data.removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"{", b"["))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / ("labels.json" if is_json else "labels.csv")
        path.write_bytes(data)
        judge_checks.add_labels(request, read_labels(path, uploaded=True))


@page("POST /check-judge", errors_on=_check_form)
async def _check(visit: Visit) -> web.Response:
    request = visit.read(CheckJudgeRequest, judge=read_model(visit, "judge"))
    await asyncio.to_thread(_add_labels, request, visit.form.file("labels"))
    return await _check_form(visit, (await visit.call(request, CheckJudgeResponse)).check)
