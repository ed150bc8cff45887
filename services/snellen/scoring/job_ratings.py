"""Rates models by the votes in a request, or by stored jobs' games against their baselines."""

import asyncio

from snellen.core import limits
from snellen.core.checks import check_count
from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.core.names import clean_name, folded_name
from snellen.core.stats import style
from snellen.core.stats.games import VOTE_MARGINS, Game, Games
from snellen.formats.ratings.table import rate_games
from snellen.platform.principal import Principal
from snellen.scoring import store
from snellen.v1.jobs_pb2 import Job
from snellen.v1.ratings_pb2 import RateModelsRequest, Ratings, RatingVote
from snellen.v1.results_pb2 import Answer
from snellen.worker.node import Node


async def rate(node: Node, who: Principal, request: RateModelsRequest) -> Ratings:
    if not request.jobs:
        return await asyncio.to_thread(_rate_votes, request)
    if request.votes or request.answers:
        raise InvalidArgument("Give votes or jobs, not both.")
    check_count("jobs", request.jobs, limits.RANKED_JOBS)
    jobs = {job.id: job for job in [await store.get_job(node, who.tenant, each) for each in request.jobs]}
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
    request.baseline = request.baseline.strip() or (baselines.pop() if len(baselines) == 1 else "")
    return await asyncio.to_thread(
        rate_games, Games.of(games), request, styles=styles or None, unreadable=unreadable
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


def _rate_votes(request: RateModelsRequest) -> Ratings:
    if len(request.votes) > limits.VOTES:
        raise InvalidArgument(f"The request is over the limit of {limits.VOTES:,} votes.")
    games = Games.of(_game(vote, f"votes[{i}]") for i, vote in enumerate(request.votes))
    styles: dict[tuple[str, str], tuple[int, ...]] = {}
    for i, answer in enumerate(request.answers):
        measured = style.measure(answer.output)
        if styles.setdefault((folded_name(answer.model), answer.question_id.strip()), measured) != measured:
            raise InvalidArgument(f"answers[{i}]: the model already has a different answer to that question.")
    request.baseline = folded_name(request.baseline)
    return rate_games(games, request, styles=styles or None)


def _game(vote: RatingVote, place: str) -> Game:
    if (margin := VOTE_MARGINS.get(vote.winner)) is None:
        known = ", ".join(VOTE_MARGINS)
        raise InvalidArgument(f"{place}: unknown winner {vote.winner[:80]!r}. Use one of: {known}.")
    if vote.much_better and not margin:
        raise InvalidArgument(f"{place}: a tie cannot be much_better.")
    a, b = folded_name(vote.model_a), folded_name(vote.model_b)
    if not (0 < len(a) <= limits.ID_CHARS and 0 < len(b) <= limits.ID_CHARS):
        raise InvalidArgument(
            f"{place}: model_a and model_b must each have 1 to {limits.ID_CHARS} characters."
        )
    weight = 2 if vote.much_better else 1
    return Game(a, b, weight * margin, vote.question_id.strip(), clean_name(vote.category))
