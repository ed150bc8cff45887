"""Calibration: a job's draws, the page on which people label one, and the owner's view of how that goes."""

from typing import Any

from aiohttp import web

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.gateway.pages.images import picture_response
from snellen.gateway.pages.listing import neighbours
from snellen.gateway.pages.rendering import link
from snellen.gateway.pages.visit import Visit, page, redirect
from snellen.reports.calibration import calibration_sections
from snellen.v1 import calibration_pb2 as pb
from snellen.v1.jobs_pb2 import GetJobRequest, Job
from snellen.v1.rubrics_pb2 import Image

# Each choice has its value in a form, its words and its key.
_RUBRIC_CHOICES = [("yes", "Met", "y"), ("no", "Not met", "n")]
_PAIR_CHOICES = [
    ("2", "A is much better", "1"),
    ("1", "A is better", "2"),
    ("0", "About equal", "3"),
    ("-1", "B is better", "4"),
    ("-2", "B is much better", "5"),
]
# The field of a label that each choice sets. An empty choice sets none.
_VALUES: dict[str, dict[str, Any]] = {"": {}, "yes": {"met": True}, "no": {"met": False}}
_VALUES |= {value: {"margin": int(value)} for value, _, _ in _PAIR_CHOICES}


@page("GET /jobs/{job}/draws")
async def _list(visit: Visit) -> web.Response:
    job = await visit.forward(GetJobRequest, Job)
    found = await visit.forward(pb.ListDrawsRequest, pb.ListDrawsResponse)
    return visit.show("draws", job=job, found=found, neighbours=neighbours(visit, found))


@page("POST /jobs/{job}/draws", errors_on=_list)
async def _create(visit: Visit) -> web.Response:
    against = "" if visit.field("gate") else visit.field("against")
    draw = await visit.forward(pb.CreateDrawRequest, pb.Draw, against=against)
    return redirect(link("draws", draw.id))


@page("GET /draws/{draw}", live=True)
async def _progress(visit: Visit) -> web.Response:
    progress = await visit.forward(pb.GetDrawProgressRequest, pb.DrawProgress)
    sections = calibration_sections(progress.calibration) if progress.HasField("calibration") else []
    return visit.show(
        "draw", progress=progress, sections=sections, choices_of=_choices_of, choice_of=_choice_of
    )


@page("POST /draws/{draw}")
async def _store(visit: Visit) -> web.Response:
    calibration = await visit.forward(pb.CreateCalibrationRequest, pb.Calibration)
    return redirect(link("jobs", calibration.job))


@page("POST /draws/{draw}/settle")
async def _settle(visit: Visit) -> web.Response:
    label = visit.read(pb.Label, **_value_of(visit.field("choice")))
    await visit.send(pb.SettleLabelRequest(label=label))
    return redirect(link("draws", label.draw) + "#conflicts")


@page("GET /draws/{draw}/label")
async def _answer(visit: Visit) -> web.Response:
    """Show one answer to label. Without a number, take the next one and go to its own address."""
    draw = visit.query("draw")
    name = visit.who.key_name if visit.who.work else visit.query("name").strip()
    if not name:
        if visit.who.is_visitor:
            return redirect(link("sign-in", next=visit.request.path))
        return visit.show("labeller")
    number = visit.number("number")
    taken = await visit.forward(pb.TakeDrawnAnswerRequest, pb.TakeDrawnAnswerResponse, labeller=name)
    if taken.answer.number != number:
        return redirect(link("draws", draw, "label", name=name, number=taken.answer.number))
    pictures = []
    for index in range(taken.answer.image_count):
        image = await visit.forward(pb.GetDrawnImageRequest, Image, index=index)
        pictures += [link("draws", draw, "images", number, index, n) for n in range(len(image.pictures))]
    chosen = {label.question: _choice_of(label) for label in taken.labels}
    choices = _choices_of(taken.answer)
    return visit.show("label", name=name, taken=taken, pictures=pictures, choices=choices, chosen=chosen)


@page("POST /draws/{draw}/label")
async def _save(visit: Visit) -> web.Response:
    request = visit.read(pb.PutLabelsRequest, labeller=visit.field("name"))
    for question in range(1, min(visit.number("questions"), limits.RUBRICS_PER_ITEM) + 1):
        if choice := visit.field(f"question-{question}"):
            request.labels.add(question=question, **_value_of(choice))
    await visit.send(request)
    if visit.field("stay"):
        return web.Response(status=204)
    return redirect(link("draws", request.draw, "label", name=request.labeller))


@page("GET /draws/{draw}/images/{number}/{index}/{page}", in_background=True)
async def _picture(visit: Visit) -> web.Response:
    return await picture_response(visit, await visit.forward(pb.GetDrawnImageRequest, Image))


def _choices_of(answer: pb.DrawnAnswer) -> list[tuple[str, str, str]]:
    return _RUBRIC_CHOICES if answer.rubrics else _PAIR_CHOICES


def _choice_of(label: pb.Label) -> str:
    if label.HasField("met"):
        return "yes" if label.met else "no"
    return str(label.margin) if label.HasField("margin") else ""


def _value_of(choice: str) -> dict[str, Any]:
    if choice not in _VALUES:
        raise InvalidArgument("The form is damaged.")
    return _VALUES[choice]
