"""Checks people's labels against their draws, and calibrates a job from them."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence

from cachetools import LRUCache

from snellen.core import limits
from snellen.core.checks import check_count, check_range
from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.core.messages import digest, from_dict, to_dict
from snellen.core.stats.score_table import ScoreTable
from snellen.platform.database import to_jsonb
from snellen.platform.principal import Principal
from snellen.scoring import store as reports
from snellen.scoring.calibration import draws, labelling
from snellen.scoring.calibration.draws import SQL, Drawn, Entry
from snellen.scoring.calibration.estimates import Decisions, Estimator, Items, reached_items
from snellen.scoring.calibration.questions import Questions, calibrated_metrics, majority, name_of
from snellen.scoring.calibration.result import fill
from snellen.v1 import calibration_pb2 as pb
from snellen.v1.jobs_pb2 import GateSpec
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult
from snellen.worker.node import Node

# The judge's scores for the latest draws, since a page asks again as each label comes in.
_populations: LRUCache[str, list[ScoreTable]] = LRUCache(4)


async def create(node: Node, who: Principal, request: pb.CreateCalibrationRequest) -> pb.Calibration:
    if bool(request.labels) == bool(request.draw):
        raise InvalidArgument("Give either `labels` or `draw`.")
    check_count("`labels`", request.labels, limits.LABELS)
    job = await draws.find_job(node, who, request.job)
    draw_ids = sorted({label.draw for label in request.labels}) or [request.draw]
    check_count("The labels' draws", draw_ids, limits.CALIBRATED_DRAWS)
    if "" in draw_ids:
        raise InvalidArgument("A label names no draw. Only labels on a random draw can calibrate.")
    found = [await draws.find(node, who, draw_id) for draw_id in draw_ids]
    for each in found:
        if each.job.id != job.id:
            raise InvalidArgument(
                f"The labels are on {each.draw.id}, which is from {each.job.id}, not {job.id}."
            )
    if len({(each.draw.method, each.draw.against, each.draw.gate) for each in found}) > 1:
        raise InvalidArgument("The labels are from draws of rubrics and of pairs, or against different jobs.")
    made = await _calibrate(node, found, request)
    if made is None:
        raise FailedPrecondition(
            "No drawn item is fully labelled. A score needs a label on every question of an answer, "
            "so a rubric that is not met needs a no, and not a blank.",
            "NO_WHOLE_ANSWER",
        )
    made.id = f"calibration-{digest(to_dict(made))[:16]}"
    made.create_time.GetCurrentTime()
    row = await SQL["add_calibration"].one(
        node.database, id=made.id, job_id=job.id, calibration=to_jsonb(made)
    )
    return from_dict(pb.Calibration, row["calibration"])


async def progress(node: Node, who: Principal, request: pb.GetDrawProgressRequest) -> pb.DrawProgress:
    drawn = await draws.find(node, who, request.draw)
    made = await labelling.progress(drawn)
    if calibration := await _calibrate(node, [drawn], pb.CreateCalibrationRequest()):
        calibration.ClearField("disagreements")
        made.calibration.CopyFrom(calibration)
    return made


async def _calibrate(
    node: Node, found: Sequence[Drawn], request: pb.CreateCalibrationRequest
) -> pb.Calibration | None:
    """Calibrate by the request's labels, else by the page's. Return None if no item is fully labelled."""
    drawn = found[0]
    entries = {each.draw.id: await each.entries() for each in found}
    all_entries = [entry for each in entries.values() for entry in each]
    results = await drawn.results(all_entries)
    if request.labels:
        decisions = _decisions_in(request.labels, drawn.questions, entries, results)
    else:
        decisions = await labelling.decisions(drawn, all_entries)
    reached: Items = {}
    for each in entries.values():
        reached |= reached_items(each, results, decisions)
    report, _ = await reports.get_report(node, drawn.job)
    spec = await _gate_spec(node, drawn, report, request)
    values = [[value for answer in answers for value in answer.values] for answers in reached.values()]
    if not any(each and None not in each for each in values):
        return None
    population = _populations.get(drawn.draw.id) or await drawn.population()
    _populations[drawn.draw.id] = population
    estimator = await asyncio.to_thread(Estimator, drawn.questions, population, reached)
    made = pb.Calibration(job=drawn.job.id, draws=entries, drawn=len({each.item_id for each in all_entries}))
    await asyncio.to_thread(fill, made, drawn, report, estimator, spec)
    return made


def _decisions_in(
    labels: Sequence[pb.Label],
    questions: Questions,
    entries: Mapping[str, list[Entry]],
    results: Mapping[str, ItemResult],
) -> Decisions:
    numbered = {(draw_id, entry.number): entry for draw_id, each in entries.items() for entry in each}
    votes: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for label in labels:
        entry = numbered.get((label.draw, label.number))
        if entry is None or not 1 <= label.question <= entry.questions:
            raise InvalidArgument(f"{name_of(label)} is on a question that the draw does not have.")
        votes[entry.key][label.question].append(questions.value_of(label, results[entry.key]))
    return {key: {question: majority(own[question]) for question in own} for key, own in votes.items()}


async def _gate_spec(
    node: Node, drawn: Drawn, report: Report, request: pb.CreateCalibrationRequest
) -> GateSpec:
    """Return the job's own gate, as far as it applies to the draw, with the request's changes."""
    own = drawn.job.spec.gate
    metrics = calibrated_metrics(report, drawn.draw.method)
    usable = {metric.name: metric for metric in metrics if metric.amount}
    name = request.metric or (own.metric if own.metric in usable else metrics[0].name)
    if name not in usable:
        raise InvalidArgument(f"`metric` must be one of {', '.join(usable)}, not {name[:80]!r}.")
    spec = GateSpec(metric=name, metric_spec=usable[name])
    if own.HasField("min_score") and spec.metric == own.metric:
        spec.min_score = own.min_score
    if not drawn.is_paired:
        if request.HasField("tolerance"):
            raise InvalidArgument("`tolerance` is for labels on a draw from two jobs.")
        return spec
    spec.tolerance = request.tolerance if request.HasField("tolerance") else own.tolerance
    check_range("`tolerance` (a share: 0.02 is two points)", spec.tolerance, 0, 1)
    if against := drawn.draw.against:
        spec.against.job = against
        spec.against_model = (await reports.get_job(node, drawn.job.tenant, against)).spec.model.name
    else:
        spec.against.CopyFrom(own.against)
        spec.against_model = own.against_model
    return spec
