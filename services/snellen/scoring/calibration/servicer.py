"""CalibrationService."""

from snellen.core import paging
from snellen.core.errors import NotFound
from snellen.core.messages import from_dict
from snellen.platform.principal import Principal
from snellen.scoring import store as reports
from snellen.scoring.calibration import calibrations, draws, labelling
from snellen.scoring.calibration.draws import SQL
from snellen.scoring.calibration.result import opened
from snellen.v1 import calibration_pb2 as pb
from snellen.v1.rubrics_pb2 import GetImageRequest, Image
from snellen.worker.node import Node
from snellen.worker.service import Handler


async def _list_draws(node: Node, who: Principal, request: pb.ListDrawsRequest) -> pb.ListDrawsResponse:
    job = await draws.find_job(node, who, request.job)
    page = paging.Page(request, f"list_draws/{job.id}")
    rows = await SQL["list_draws"].all(node.database, job_id=job.id, before=page.number(), limit=page.limit)
    found, token = page.cut(
        (from_dict(pb.Draw, row["draw"]) for row in rows), [row["number"] for row in rows]
    )
    return pb.ListDrawsResponse(draws=found, next_page_token=token)


async def _list_calibrations(
    node: Node, who: Principal, request: pb.ListCalibrationsRequest
) -> pb.ListCalibrationsResponse:
    job = await reports.get_job(node, who.tenant, request.job)
    # A calibration is of a few items, and a vendor may see only totals of a hidden benchmark.
    if job.hidden and who.is_vendor:
        return pb.ListCalibrationsResponse()
    page = paging.Page(request, f"list_calibrations/{job.id}")
    rows = await SQL["list_calibrations"].all(
        node.database, job_id=job.id, before=page.number(), limit=page.limit
    )
    found, token = page.cut((opened(row["calibration"]) for row in rows), [row["number"] for row in rows])
    return pb.ListCalibrationsResponse(calibrations=found, next_page_token=token)


async def _list_drawn_answers(
    node: Node, who: Principal, request: pb.ListDrawnAnswersRequest
) -> pb.ListDrawnAnswersResponse:
    drawn = await draws.find(node, who, request.draw)
    page = paging.Page(request, request.draw)
    entries = [entry for entry in await drawn.entries(page.number(1)) if entry.questions]
    results = await drawn.results(entries[: page.size])
    answers = (drawn.questions.blind(results[entry.key], entry.number) for entry in entries)
    shown, token = page.cut(answers, [entry.number for entry in entries], at_next=True)
    return pb.ListDrawnAnswersResponse(answers=shown, next_page_token=token)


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
