"""Each model's score on a benchmark by checkpoint, with the places where it truly changed."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from snellen.core.grouping import grouped
from snellen.core.stats import changes
from snellen.methods.metrics import headline_of
from snellen.methods.tables import scale_of, scaled
from snellen.platform.principal import Principal
from snellen.scoring import ranked_jobs
from snellen.scoring.ranked_jobs import RankedJob
from snellen.v1 import history_pb2 as pb
from snellen.v1.jobs_pb2 import Job
from snellen.worker.node import Node

CHECKPOINTS = 100  # the latest of one series
_NUMBER = re.compile(r"\d+")
_TRENDS = {0: pb.TREND_STEADY, 1: pb.TREND_ROSE, -1: pb.TREND_FELL}


async def stored_history(node: Node, who: Principal, request: pb.GetHistoryRequest) -> pb.History:
    history = pb.History(benchmark=(await node.peers.benchmark(who.tenant, request.benchmark)).name)
    counts: Counter[object] = Counter()

    def is_shown(job: Job) -> bool:
        series = _model_and_protocol(job), job.spec.baseline.name
        counts[series] += 1
        return request.model in ("", job.spec.model.name) and counts[series] <= CHECKPOINTS

    jobs = await ranked_jobs.listed(node, who.tenant, request.benchmark, is_shown)
    # One model and protocol at a time, so that only their scores are in memory.
    for alike in grouped(jobs, _model_and_protocol).values():
        ranked = await ranked_jobs.with_scores(node, alike)
        history.MergeFrom(await asyncio.to_thread(history_of, "", ranked))
    return history


def history_of(benchmark: str, jobs: Iterable[RankedJob]) -> pb.History:
    """Return the history of every model, from jobs that come newest first."""
    groups = grouped(jobs, lambda each: (_model_and_protocol(each.job), each.summary.methods[0].baseline))
    return pb.History(benchmark=benchmark, series=map(_series, groups.values()))


def _model_and_protocol(job: Job) -> tuple[str, str, str]:
    return job.tenant, job.spec.model.name, job.protocol.id


def _series(newest_first: list[RankedJob]) -> pb.HistorySeries:
    checkpoints = in_order(newest_first)[-CHECKPOINTS:]
    latest = checkpoints[-1]
    metric = headline_of(latest.summary)
    baseline = latest.summary.methods[0].baseline
    steps = changes.steps([each.terms for each in checkpoints])
    return pb.HistorySeries(
        tenant=latest.job.tenant,
        model=latest.job.spec.model.name,
        protocol=latest.job.protocol,
        metric=metric.name,
        metric_spec=metric,
        baseline=baseline,
        checkpoints=map(checkpoint_of, checkpoints) if baseline else map(checkpoint_of, checkpoints, steps),
    )


def checkpoint_of(ranked: RankedJob, step: changes.Step | None = None) -> pb.Checkpoint:
    checkpoint = pb.Checkpoint(
        job=ranked.job.id,
        model_version=ranked.job.spec.model_version,
        create_time=ranked.job.create_time,
        score=ranked.summary.scores[ranked.summary.headline],
        published=ranked.job.published,
    )
    if step and step.difference:
        scale = scale_of(headline_of(ranked.summary), ranked.terms)
        checkpoint.difference.CopyFrom(scaled(step.difference, scale))
        checkpoint.trend = _TRENDS[step.direction]
    return checkpoint


def in_order(newest_first: list[RankedJob]) -> list[RankedJob]:
    """Return the latest job of each version, in the order in which the versions were first evaluated.

    Versions that differ only in their numbers, such as step-500 and step-1000, go by those among themselves.
    """
    by_version = {each.job.spec.model_version or each.job.id: each for each in reversed(newest_first)}
    patterns = [_NUMBER.sub("#", each.job.spec.model_version) or each.job.id for each in by_version.values()]
    alike: dict[str, list[str]] = defaultdict(list)
    for pattern, version in zip(patterns, by_version, strict=True):
        alike[pattern].append(version)
    for versions in alike.values():
        versions.sort(key=lambda version: [int(number) for number in _NUMBER.findall(version)])
    return [by_version[alike[pattern].pop(0)] for pattern in patterns]
