"""ScoringService."""

import asyncio

from snellen.runtime.node import Node
from snellen.runtime.owner import Owner
from snellen.runtime.role import Role
from snellen.scoring import checks, gate, job_ratings, judged, rankings, ratings, results, store
from snellen.scoring.finish import Finisher
from snellen.v1 import leaderboard_pb2, ratings_pb2
from snellen.v1 import scoring_pb2 as pb
from snellen.v1.report_pb2 import Gate, Report


class Servicer:
    def __init__(self, node: Node) -> None:
        self._node = node

    async def GetReport(self, request: pb.GetReportRequest, tenant: str) -> Report:
        job = await store.get_job(self._node, tenant, request.job)
        report, _ = await store.get_report(self._node, job)
        if standing := await rankings.standing_of(self._node, job):
            report.standing.CopyFrom(standing)
        return report

    async def ListItemResults(
        self, request: pb.ListItemResultsRequest, tenant: str
    ) -> pb.ListItemResultsResponse:
        return await results.list_page(self._node, tenant, request)

    async def CompareJobs(self, request: pb.CompareJobsRequest, tenant: str) -> Gate:
        now, before = await self._judged(tenant, request.job), await self._judged(tenant, request.against)
        return await asyncio.to_thread(gate.compare, *now, *before, request.tolerance, request.metric)

    async def _judged(self, tenant: str, reference: str) -> tuple[Report, list[judged.Judged]]:
        report, drawn = await store.get_report(self._node, await store.get_job(self._node, tenant, reference))
        return report, await judged.of_job(self._node.database, report.job, drawn)

    async def RateModels(self, request: ratings_pb2.RateModelsRequest, tenant: str) -> ratings_pb2.Ratings:
        if request.jobs:
            return await job_ratings.rate_jobs(self._node, tenant, request)
        return await asyncio.to_thread(ratings.rate_models, request)

    async def GetLeaderboard(
        self, request: leaderboard_pb2.GetLeaderboardRequest, tenant: str
    ) -> leaderboard_pb2.Leaderboard:
        return await rankings.leaderboard(self._node, tenant, request.benchmark)

    async def CheckBenchmark(
        self, request: leaderboard_pb2.CheckBenchmarkRequest, tenant: str
    ) -> leaderboard_pb2.BenchmarkCheck:
        return await checks.check(self._node, tenant, request)


def role(node: Node) -> Role:
    owner = Owner(node, "scoring", Finisher().step)
    return Role(pb.DESCRIPTOR.services_by_name["ScoringService"], Servicer(node), owners=[owner])
