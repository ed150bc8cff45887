"""JudgingService, and the worker that gets verdicts."""

from snellen.judging import checks, service
from snellen.platform.principal import Principal
from snellen.v1 import judging_pb2 as pb
from snellen.worker.node import Node
from snellen.worker.queue_worker import QueueWorker
from snellen.worker.service import Handler, Service


async def _score_answers(
    node: Node, who: Principal, request: pb.ScoreAnswersRequest
) -> pb.ScoreAnswersResponse:
    return pb.ScoreAnswersResponse(scores=await service.score_answers(node, who, request))


async def _compare_pairs(
    node: Node, who: Principal, request: pb.ComparePairsRequest
) -> pb.ComparePairsResponse:
    return pb.ComparePairsResponse(scores=await service.compare_pairs(node, who, request))


_HANDLERS: dict[str, Handler] = {
    "ScoreAnswers": _score_answers,
    "ComparePairs": _compare_pairs,
    "CheckJudge": checks.check_judge,
}


def create(node: Node) -> Service:
    worker = QueueWorker(node, "judging", node.settings.worker_slots)
    return Service(_HANDLERS, workers=[worker])
