"""JudgingService, and the worker that gets verdicts."""

from snellen.judging import service
from snellen.runtime.node import Node
from snellen.runtime.principal import Principal
from snellen.runtime.role import Role
from snellen.runtime.worker import Worker
from snellen.v1 import judging_pb2 as pb


class Servicer:
    def __init__(self, node: Node) -> None:
        self._node = node

    async def ScoreAnswers(self, request: pb.ScoreAnswersRequest, who: Principal) -> pb.ScoreAnswersResponse:
        return pb.ScoreAnswersResponse(scores=await service.score_answers(self._node, who, request))

    async def ComparePairs(self, request: pb.ComparePairsRequest, who: Principal) -> pb.ComparePairsResponse:
        return pb.ComparePairsResponse(scores=await service.compare_pairs(self._node, who, request))


def role(node: Node) -> Role:
    worker = Worker(node, "judging", node.settings.worker_slots)
    return Role({"JudgingService": Servicer(node)}, workers=[worker])
