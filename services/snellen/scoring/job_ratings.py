"""Rates stored jobs by their games against their baselines."""

import asyncio

from snellen.core import limits
from snellen.core.checks import check_count
from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.core.stats import style
from snellen.core.stats.games import Game, Games
from snellen.formats.ratings.ratings import rate_games
from snellen.scoring import store
from snellen.v1.jobs_pb2 import Job
from snellen.v1.ratings_pb2 import RateModelsRequest, Ratings
from snellen.v1.results_pb2 import Answer
from snellen.worker.node import Node


async def rate_jobs(node: Node, tenant: str, request: RateModelsRequest) -> Ratings:
    if request.votes or request.answers:
        raise InvalidArgument("Give votes or jobs, not both.")
    check_count("jobs", request.jobs, limits.RANKED_JOBS)
    jobs = {job.id: job for job in [await store.get_job(node, tenant, each) for each in request.jobs]}
    games: list[Game] = []
    styles: dict[tuple[str, str], tuple[int, ...]] = {}
    unreadable = 0
    for job in jobs.values():
        await _check(node, job, next(iter(jobs.values())))
        model = f"{job.spec.model.name} {job.spec.model_version}".strip()
        baseline = job.spec.baseline.name
        async for result in store.all_results(node, job.id):
            if result.HasField("pairwise_unscored"):
                unreadable += len(result.games)
            else:
                item_id = result.answer.item_id
                games += [Game(model, baseline, game.margin, item_id, result.domain) for game in result.games]
            if request.style_control:
                _add_style(styles, model, result.answer)
                _add_style(styles, baseline, result.baseline_answer)
    baselines = {job.spec.baseline.name for job in jobs.values()}
    return await asyncio.to_thread(
        rate_games,
        Games.of(games),
        baseline=request.baseline.strip() or (baselines.pop() if len(baselines) == 1 else None),
        by_category=request.by_category,
        matrices=request.matrices,
        online=request.online,
        styles=styles or None,
        unreadable=unreadable,
    )


def _add_style(styles: dict[tuple[str, str], tuple[int, ...]], model: str, answer: Answer) -> None:
    measured = style.measure(answer.text)
    if answer.sample > 0 or styles.setdefault((model, answer.item_id), measured) != measured:
        raise FailedPrecondition(
            f"Style control needs one answer per model and item, but {model} has several to "
            f"{answer.item_id!r}. Jobs can share one job's answers as their baseline."
        )


async def _check(node: Node, job: Job, first: Job) -> None:
    report, _ = await store.get_report(node, job)
    if not report.HasField("pairwise"):
        raise FailedPrecondition(f"{job.id} had no baseline, so it has no games.", "NO_GAMES")
    if report.partial or not report.complete:
        raise FailedPrecondition(f"{job.id} is partial or incomplete, so it cannot be rated.")
    if job.protocol.id != first.protocol.id:
        raise FailedPrecondition(
            f"{job.id} and {first.id} differ in their items, prompt, sampling or judge.", "PROTOCOLS_DIFFER"
        )
