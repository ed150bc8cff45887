"""The arena's ratings, with the benchmarks' automatic scores beside them."""

import asyncio
from collections import Counter
from contextlib import suppress

from cachetools import LRUCache

from snellen.arena import pool
from snellen.arena.store import SQL, admit
from snellen.core.errors import InvalidArgument, NotFound
from snellen.core.messages import copy_of
from snellen.core.stats import style
from snellen.core.stats.games import VOTE_MARGINS, Game, Games
from snellen.formats.ratings.leaderboards import Scores, correlate
from snellen.formats.ratings.table import rate_games
from snellen.platform.database import Row
from snellen.platform.principal import VOTER, Principal
from snellen.v1 import arena_pb2 as pb
from snellen.v1.leaderboard_pb2 import GetLeaderboardRequest, LeaderboardRow, LeaderboardTable
from snellen.v1.metric_pb2 import Metric
from snellen.v1.ratings_pb2 import RateModelsRequest
from snellen.worker.node import Node

_FEWEST_VOTERS = 20  # with fewer, the spread between voters cannot be estimated
_CACHED_RATINGS = 256
_Scores = list[tuple[LeaderboardRow, Metric]]


class Ranker:
    """Gives the rankings, and fits them anew only when a vote, a label or a setting has changed."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        # By the arena's version and the request.
        self._fitted: LRUCache[tuple[int, bytes], pb.Rankings] = LRUCache(_CACHED_RATINGS)

    async def __call__(self, node: Node, who: Principal, request: pb.GetRankingsRequest) -> pb.Rankings:
        async with node.database.connect() as connection:
            key = (await SQL["get_arena"].one(connection))["version"], request.SerializeToString()
            settings = await admit(connection, who)  # after the version, so that no fit is older than its key
            contenders = await pool.contenders(connection)
        async with self._lock:
            if key not in self._fitted:
                votes = await SQL["all_votes"].all(node.database, cap=settings.voter_cap)
                self._fitted[key] = await asyncio.to_thread(_rate, votes, request)
            rankings = copy_of(self._fitted[key])
        for kind, benchmark, scores_in in (
            ("gated", settings.rubric_benchmark, _headlines),
            ("bench", settings.pairwise_benchmark, _bench_scores),
        ):
            if benchmark and (table := await _leaderboard(node, who, benchmark)):
                _add_scores(rankings, kind, benchmark, scores_in(rankings, benchmark, table), contenders)
        return rankings


async def _leaderboard(node: Node, who: Principal, benchmark: str) -> LeaderboardTable | None:
    """Return the first table of a benchmark's leaderboard, if the caller can see one."""
    request = GetLeaderboardRequest(benchmark=benchmark, only_published=who.key_role == VOTER)
    try:
        leaderboard = await node.peers.ask(node.peers.scoring.GetLeaderboard, request, who.tenant)
    except NotFound:
        return None
    return next(iter(leaderboard.tables), None)


def _rate(votes: list[Row], request: pb.GetRankingsRequest) -> pb.Rankings:
    counted = [vote for vote in votes if not vote["left_out"]]
    rankings = pb.Rankings()
    rankings.categories.update(Counter(vote["category"] for vote in counted if vote["category"]))
    rankings.domains.update(Counter(vote["domain"] for vote in counted if vote["domain"]))
    rated = []
    for vote in votes:
        if request.category not in ("", vote["category"]) or request.domain not in ("", vote["domain"]):
            continue
        if vote["left_out"]:
            rankings.left_out[vote["left_out"]] += 1
        elif request.style_control and not vote["style_a"]:
            rankings.left_out["no_style"] += 1
        elif vote["model_a"] != vote["model_b"]:
            rated.append(vote)
    if not rated:
        return rankings
    voters = len({vote["voter"] for vote in rated if vote["voter"]})
    if 0 < voters < _FEWEST_VOTERS:
        rankings.notes.append(
            f"Fewer than {_FEWEST_VOTERS} voters are known, so the intervals ignore differences of taste."
        )
    games = Games.of([_game(vote, by_voter=voters >= _FEWEST_VOTERS) for vote in rated])
    contrasts = None
    if request.style_control:
        contrasts = style.contrast([vote["style_a"] for vote in rated], [vote["style_b"] for vote in rated])
    rankings.ratings.CopyFrom(rate_games(games, RateModelsRequest(matrices=True), contrasts=contrasts))
    return rankings


def _game(vote: Row, *, by_voter: bool) -> Game:
    """Make a game of a vote. The intervals treat the games of one voter, or one question, as alike."""
    cluster = vote["voter"] if by_voter and vote["voter"] else vote["question_id"]
    return Game(vote["model_a"], vote["model_b"], VOTE_MARGINS[vote["winner"]], cluster)


def _headlines(rankings: pb.Rankings, benchmark: str, table: LeaderboardTable) -> _Scores:
    """Return the scores that the table is ranked by, and note what they are."""
    headline = next((each for each in table.headlines if each.name == table.metric), None)
    if headline is None:
        return []
    rankings.headline.CopyFrom(headline)
    labelled = ", whose rubrics are model-labelled" if table.model_labelled else ""
    judged = f", judged by {table.protocol.judge}" if table.protocol.judge else ""
    rankings.notes.append(f"{headline.title} is on {benchmark}{labelled}{judged}.")
    return [(row, row.metrics[table.metric]) for row in table.rows if table.metric in row.metrics]


def _bench_scores(rankings: pb.Rankings, benchmark: str, table: LeaderboardTable) -> _Scores:
    """Return the pairwise scores against the table's commonest baseline, and note where they are from."""
    rows = [row for row in table.rows if row.pairwise.scored]
    if not rows:
        return []
    ((baseline, _),) = Counter(row.pairwise.baseline for row in rows).most_common(1)
    rankings.notes.append(f"Bench scores are on {benchmark}, against {baseline}.")
    return [(row, row.pairwise.score) for row in rows if row.pairwise.baseline == baseline]


def _add_scores(
    rankings: pb.Rankings, kind: str, benchmark: str, scores: _Scores, contenders: dict[str, pb.Contender]
) -> None:
    """Fill in `KIND_scores` and `KIND_correlation`.

    A model that has several rows gets no score, since nothing says which version was in the arena.
    """
    by_model = getattr(rankings, f"{kind}_scores")
    for rating in rankings.ratings.ratings:
        names = {rating.model}
        if rating.model in contenders:
            names.add(contenders[rating.model].model.name)
        found = [score for row, score in scores if f"{row.model} {row.model_version}" == rating.model]
        if not found:
            found = [score for row, score in scores if row.model in names]
        if len(found) == 1:
            by_model[rating.model].CopyFrom(found[0])
        elif found:
            rankings.notes.append(
                f"{rating.model} has no score here, as {benchmark} ranks {len(found)} versions of it."
            )
    elos = {rating.model: rating.elo.value for rating in rankings.ratings.ratings if rating.group == 1}
    values = {model: score.value for model, score in by_model.items()}
    with suppress(InvalidArgument):  # too few models have both
        correlation = correlate(Scores("elo", elos), Scores(f"{kind}_score", values))
        getattr(rankings, f"{kind}_correlation").CopyFrom(correlation)
