"""CalibrationService."""

from typing import Any

from snellen.core import paging
from snellen.core.errors import NotFound
from snellen.core.messages import from_dict
from snellen.platform.principal import Principal
from snellen.scoring import store as reports
from snellen.scoring.calibration import calibrations, draws, labelling
from snellen.scoring.calibration.result import opened
from snellen.v1 import calibration_pb2 as pb
from snellen.v1.rubrics_pb2 import GetImageRequest, Image
from snellen.worker.node import Node
from snellen.worker.service import Handler


async def _list_draws(node: Node, who: Principal, request: pb.ListDrawsRequest) -> pb.ListDrawsResponse:
    job = await draws.find_job(node, who, request.job)
    found, token = await _newest_first(node, "list_draws", job.id, request)
    return pb.ListDrawsResponse(draws=[from_dict(pb.Draw, each) for each in found], next_page_token=token)


async def _list_calibrations(
    node: Node, who: Principal, request: pb.ListCalibrationsRequest
) -> pb.ListCalibrationsResponse:
    job = await reports.get_job(node, who.tenant, request.job)
    # A calibration is of a few items, and a vendor may see only totals of a hidden benchmark.
    if job.hidden and who.is_vendor:
        return pb.ListCalibrationsResponse()
    found, token = await _newest_first(node, "list_calibrations", job.id, request)
    return pb.ListCalibrationsResponse(calibrations=map(opened, found), next_page_token=token)


async def _newest_first(node: Node, query: str, job_id: str, request: Any) -> tuple[list[Any], str]:
    """Return a page of a job's draws or calibrations as they are stored, and the token of the next page."""
    listing = f"{query}/{job_id}"
    size = paging.page_size(request.page_size)
    before = paging.read_number(request.page_token, listing, paging.NEWEST)
    rows = await draws.SQL[query].all(node.database, job_id=job_id, before=before, limit=size + 1)
    token = paging.make_token(rows[size - 1]["number"], listing) if len(rows) > size else ""
    return [row["message"] for row in rows[:size]], token


async def _list_drawn_answers(
    node: Node, who: Principal, request: pb.ListDrawnAnswersRequest
) -> pb.ListDrawnAnswersResponse:
    drawn = await draws.find(node, who, request.draw)
    size = paging.page_size(request.page_size)
    start = paging.read_number(request.page_token, request.draw, 1)
    entries = [entry for entry in await drawn.entries(start) if entry.questions]
    results = await drawn.results(entries[:size])
    answers = [drawn.questions.blind(results[entry.key], entry.number) for entry in entries[:size]]
    page = paging.fitting(answers, pb.DrawnAnswer.ByteSize)
    token = paging.make_token(entries[len(page)].number, request.draw) if len(entries) > len(page) else ""
    return pb.ListDrawnAnswersResponse(answers=page, next_page_token=token)


async def _get_drawn_image(node: Node, who: Principal, request: pb.GetDrawnImageRequest) -> Image:
    drawn = await draws.find(node, who, request.draw)
    _, result = await drawn.answer(request.number)
    if not 0 <= request.index < len(result.images):
        raise NotFound(f"The item has no image {request.index}.")
    asked = GetImageRequest(revision=drawn.job.protocol.revision, sha256=result.images[request.index])
    return await node.peers.ask(node.peers.rubrics.GetImage, asked, who.tenant)


HANDLERS: dict[str, Handler] = {
    "CreateDraw": draws.create,
    "ListDraws": _list_draws,
    "ListDrawnAnswers": _list_drawn_answers,
    "TakeDrawnAnswer": labelling.take,
    "PutLabels": labelling.put,
    "GetDrawnImage": _get_drawn_image,
    "SettleLabel": labelling.settle,
    "GetDrawProgress": calibrations.progress,
    "CreateCalibration": calibrations.create,
    "ListCalibrations": _list_calibrations,
}
