"""Imports and lists votes, for an operator."""

from psycopg.types.json import Jsonb

from snellen.arena.store import SQL, settings_of
from snellen.core import limits, paging
from snellen.core.checks import check_count, check_text
from snellen.core.errors import InvalidArgument
from snellen.core.messages import from_row, to_dict
from snellen.formats.ratings.arena_votes import check_vote
from snellen.platform.database import Connection
from snellen.platform.principal import Principal
from snellen.v1 import arena_pb2 as pb


async def add(
    connection: Connection, who: Principal, request: pb.ImportVotesRequest
) -> pb.ImportVotesResponse:
    """Store the votes whose ids are new, and return how many those are."""
    check_text("`source`", request.source, limits.ID_CHARS, required=True)
    check_count("`votes`", request.votes, limits.BATCH_SIZE)
    for index, vote in enumerate(request.votes):
        try:
            check_vote(vote)
        except InvalidArgument as error:
            raise InvalidArgument(f"votes[{index}]: {error}") from None
        if vote.left_out == "over_cap":
            vote.left_out = ""  # this arena has a cap of its own
    await SQL["add_voters"].run(connection, voters=list({vote.voter for vote in request.votes} - {""}))
    await SQL["outdate_ratings"].run(connection)
    votes = Jsonb([to_dict(vote) for vote in request.votes])
    added = await SQL["add_votes"].run(connection, battle=None, source=request.source, votes=votes)
    return pb.ImportVotesResponse(added=added)


async def list_page(
    connection: Connection, who: Principal, request: pb.ListVotesRequest
) -> pb.ListVotesResponse:
    size = paging.page_size(request.page_size)
    listing = f"votes/{request.only_battles}"
    after = paging.read_number(request.page_token, listing, 0)
    cap = (await settings_of(connection)).voter_cap
    rows = await SQL["list_votes"].all(
        connection, after=after, only_battles=request.only_battles, cap=cap, limit=size + 1
    )
    page = paging.fitting([from_row(pb.Vote, row) for row in rows[:size]], pb.Vote.ByteSize)
    token = paging.make_token(rows[len(page) - 1]["number"], listing) if len(rows) > len(page) else ""
    return pb.ListVotesResponse(votes=page, next_page_token=token)
