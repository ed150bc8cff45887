"""CalibrationService."""

from functools import partial

from snellen.core import paging
from snellen.core.errors import NotFound, Unauthenticated
from snellen.platform.principal import Principal
from snellen.scoring import store as reports
from snellen.scoring.calibration import draws, labelling, store
from snellen.scoring.calibration.calibrations import Calibrator
from snellen.scoring.calibration.questions import QUESTIONS
from snellen.scoring.calibration.result import opened
from snellen.v1 import calibration_pb2 as pb
from snellen.v1.jobs_pb2 import Job
from snellen.v1.rubrics_pb2 import GetImageRequest, Image
from snellen.worker.node import Node
from snellen.worker.service import Handler


async def _list_draws(node: Node, who: Principal, request: pb.ListDrawsRequest) -> pb.ListDrawsResponse:
    job = await draws.find_job(node, who, request.job)
    found, token = await store.newest_first(node.database, "list_draws", pb.Draw, job.id, request)
    return pb.ListDrawsResponse(draws=found, next_page_token=token)


async def _list_drawn_answers(
    node: Node, who: Principal, request: pb.ListDrawnAnswersRequest
) -> pb.ListDrawnAnswersResponse:
    draw, _ = await _find_draw(node, who, request.draw)
    size = paging.page_size(request.page_size)
    start = paging.read_number(request.page_token, draw.id, 1)
    entries = [entry for entry in await store.entries_of(node.database, draw.id, start) if entry.questions]
    results = await draws.results_for(node.database, draw, entries[:size])
    answers = [QUESTIONS[draw.method].blind(results[entry.key], entry.number) for entry in entries[:size]]
    page = paging.fitting(answers, pb.DrawnAnswer.ByteSize)
    token = paging.make_token(entries[len(page)].number, draw.id) if len(entries) > len(page) else ""
    return pb.ListDrawnAnswersResponse(answers=page, next_page_token=token)


async def _take_drawn_answer(
    node: Node, who: Principal, request: pb.TakeDrawnAnswerRequest
) -> pb.TakeDrawnAnswerResponse:
    draw, _ = await _find_draw(node, who, request.draw)
    return await labelling.take(node.database, who, draw, request)


async def _put_labels(node: Node, who: Principal, request: pb.PutLabelsRequest) -> pb.PutLabelsResponse:
    draw, _ = await _find_draw(node, who, request.draw)
    return await labelling.put(node.database, who, draw, request)


async def _get_drawn_image(node: Node, who: Principal, request: pb.GetDrawnImageRequest) -> Image:
    draw, job = await _find_draw(node, who, request.draw)
    _, result = await labelling.find_answer(node.database, draw, request.number)
    images = result.images
    if not 0 <= request.index < len(images):
        raise NotFound(f"The item has no image {request.index}.")
    asked = GetImageRequest(revision=job.protocol.revision, sha256=images[request.index])
    return await node.peers.ask(node.peers.rubrics.GetImage, asked, who.tenant)


async def _settle_label(node: Node, who: Principal, request: pb.SettleLabelRequest) -> pb.Label:
    draw, _ = await _find_draw(node, who, request.label.draw)
    await labelling.settle(node.database, draw, request.label)
    return request.label


async def _get_draw_progress(
    calibrator: Calibrator, node: Node, who: Principal, request: pb.GetDrawProgressRequest
) -> pb.DrawProgress:
    draw, job = await _find_draw(node, who, request.draw)
    progress = await labelling.progress(node.database, draw)
    decisions = await labelling.stored_decisions(node.database, draw)
    calibration = await calibrator.estimate(job, [draw], decisions, pb.CreateCalibrationRequest())
    if calibration:
        calibration.ClearField("disagreements")
        progress.calibration.CopyFrom(calibration)
    return progress


async def _list_calibrations(
    node: Node, who: Principal, request: pb.ListCalibrationsRequest
) -> pb.ListCalibrationsResponse:
    job = await reports.get_job(node, who.tenant, request.job)
    # A calibration is of a few items, and a vendor may see only totals of a hidden benchmark.
    if job.hidden and who.is_vendor:
        return pb.ListCalibrationsResponse()
    found, token = await store.newest_first(
        node.database, "list_calibrations", pb.Calibration, job.id, request
    )
    return pb.ListCalibrationsResponse(calibrations=map(opened, found), next_page_token=token)


async def _find_draw(node: Node, who: Principal, draw_id: str) -> tuple[pb.Draw, Job]:
    # The gateway lets a browser with no key make a voter's calls.
    if who.is_visitor:
        raise Unauthenticated("Sign in first.", "NO_KEY")
    return await draws.find_draw(node, who, draw_id)


def handlers(node: Node) -> dict[str, Handler]:
    calibrator = Calibrator(node)
    return {
        "CreateDraw": draws.create,
        "ListDraws": _list_draws,
        "ListDrawnAnswers": _list_drawn_answers,
        "TakeDrawnAnswer": _take_drawn_answer,
        "PutLabels": _put_labels,
        "GetDrawnImage": _get_drawn_image,
        "SettleLabel": _settle_label,
        "GetDrawProgress": partial(_get_draw_progress, calibrator),
        "CreateCalibration": lambda _, who, request: calibrator.create(who, request),
        "ListCalibrations": _list_calibrations,
    }
