"""The arena's leaderboard and its heatmaps."""

from aiohttp import web

from snellen.formats.reports.arena import remarks
from snellen.gateway.pages.visit import Visit
from snellen.v1 import arena_pb2 as pb

_HEATMAP_MODELS = 30


async def _show(visit: Visit) -> web.Response:
    request = pb.GetRankingsRequest(
        category=visit.query("category"),
        domain=visit.query("domain"),
        style_control=bool(visit.query("style")),
    )
    found = await visit.call(request, pb.Rankings)
    ratings = found.ratings.ratings
    low = min((each.elo.low for each in ratings), default=0)
    span = max((each.elo.high for each in ratings), default=0) - low or 1
    return visit.page(
        "rankings",
        found=found,
        asked=request,
        remarks=remarks(found),
        place=lambda elo: round(100 * (elo - low) / span, 1),
        models=[each.model for each in ratings[:_HEATMAP_MODELS]],
        cells={(each.model, each.opponent): each for each in found.ratings.matchups},
        most=max((each.games for each in found.ratings.matchups), default=1),
    )


PAGES = {"GET /rankings": _show}
