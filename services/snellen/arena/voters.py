"""Voters and their votes: rates of messages, imports, lists, exclusion and deletion."""

import hashlib
import math

from psycopg.types.json import Jsonb

from snellen.arena.store import SQL, settings_of, voter_of
from snellen.core import limits, paging
from snellen.core.checks import check_count, check_text
from snellen.core.errors import InvalidArgument, NotFound, PermissionDenied, ResourceExhausted
from snellen.core.messages import from_row, to_dict
from snellen.formats.ratings.arena_votes import check_vote
from snellen.ledger import quotas
from snellen.platform.database import Connection
from snellen.platform.principal import DEFAULT_TENANT, OPERATOR, SERVICE, Principal
from snellen.v1 import arena_pb2 as pb


def _hash_of(voter: str) -> str:
    return hashlib.sha256(voter.encode()).hexdigest()


async def lock(connection: Connection, voter: str) -> None:
    """Lock a voter's row until the transaction ends, and add the row if there is none."""
    await SQL["lock_voter"].run(connection, voter=voter, voter_hash=_hash_of(voter))


async def book_message(connection: Connection, voter: str) -> None:
    """Count one question or retry, or raise if the voter or the whole arena is at its limit."""
    settings = await settings_of(connection)
    limit = settings.messages_per_hour
    booked = await SQL["book_message"].one(connection, voter=voter, limit=limit)
    if booked["wait"] > 0.001:
        minutes = math.ceil(booked["wait"] / 60)
        raise ResourceExhausted(
            f"You are at the limit of {limit:,} messages an hour. Try again in {minutes} min.", "VOTER_RATE"
        )
    whole_arena = Principal(DEFAULT_TENANT, SERVICE, {quotas.MESSAGES: settings.messages_per_day})
    try:
        await quotas.book(connection, whole_arena, quotas.MESSAGES, 1)
    except ResourceExhausted as error:
        raise ResourceExhausted("The arena has had all its messages for today.", error.reason) from None


async def list_voters(
    connection: Connection, who: Principal, request: pb.ListVotersRequest
) -> pb.ListVotersResponse:
    page = paging.Page(request, "voters")
    rows = await SQL["list_voters"].all(connection, after=page.key, limit=page.limit)
    voters, token = page.cut((pb.Voter(**row) for row in rows), [row["id"] for row in rows])
    return pb.ListVotersResponse(voters=voters, next_page_token=token)


async def exclude(
    connection: Connection, who: Principal, request: pb.ExcludeVoterRequest
) -> pb.ExcludeVoterResponse:
    if not await SQL["exclude_voter"].run(connection, voter=request.voter, excluded=not request.undo):
        raise NotFound(f"There is no voter {request.voter[:100]!r}.", "VOTER_NOT_FOUND")
    await SQL["outdate_ratings"].run(connection)
    return pb.ExcludeVoterResponse()


async def delete(
    connection: Connection, who: Principal, request: pb.DeleteVotesRequest
) -> pb.DeleteVotesResponse:
    """Delete one voter's data, the caller's own, or the votes of one import."""
    if [bool(request.voter), bool(request.source), request.own].count(True) != 1:
        raise InvalidArgument("Name either a `voter` or an import's `source`.")
    if request.own:
        # A person may have voted in this browser before signing in, or before signing out.
        return await _delete_data(connection, {voter_of(who), who.browser} - {""}, who.browser)
    if who.key_role != OPERATOR and request.voter != voter_of(who):
        raise PermissionDenied("Only an operator can delete what is not their own.")
    if request.voter:
        return await _delete_data(connection, {request.voter}, browser="")
    await SQL["outdate_ratings"].run(connection)
    return pb.DeleteVotesResponse(votes=await SQL["delete_import"].run(connection, source=request.source))


async def _delete_data(connection: Connection, voters: set[str], browser: str) -> pb.DeleteVotesResponse:
    """Delete all that the voters did, and every battle that was begun in the browser."""
    rows = await SQL["voters_in_browser"].all(connection, browser=browser)
    affected = sorted(voters | {row["voter"] for row in rows})
    for voter in affected:
        await lock(connection, voter)
    await SQL["outdate_ratings"].run(connection)
    blind_votes = await SQL["delete_blind_votes"].run(connection, voters=list(voters), browser=browser)
    votes = await SQL["delete_votes"].run(connection, voters=list(voters), browser=browser)
    battles = await SQL["delete_battles"].run(connection, voters=list(voters), browser=browser)
    for voter in affected:
        await SQL["forget_voter"].run(connection, voter=voter, voter_hash=_hash_of(voter))
    return pb.DeleteVotesResponse(votes=votes, battles=battles, blind_votes=blind_votes)


async def import_votes(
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


async def list_votes(
    connection: Connection, who: Principal, request: pb.ListVotesRequest
) -> pb.ListVotesResponse:
    page = paging.Page(request, f"votes/{request.only_battles}")
    cap = (await settings_of(connection)).voter_cap
    rows = await SQL["list_votes"].all(
        connection, after=page.number(0), only_battles=request.only_battles, cap=cap, limit=page.limit
    )
    votes, token = page.cut((from_row(pb.Vote, row) for row in rows), [row["number"] for row in rows])
    return pb.ListVotesResponse(votes=votes, next_page_token=token)
