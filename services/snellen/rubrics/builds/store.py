"""The tables of builds and their drafts."""

from collections.abc import Mapping, Sequence

from psycopg.types.json import Jsonb

from snellen.core.messages import from_dict, to_dict
from snellen.platform.database import Connection, Database, Row, load_queries
from snellen.platform.principal import Principal
from snellen.rubrics.builds.steps import Context
from snellen.v1 import builds_pb2 as pb
from snellen.v1.recipes_pb2 import Recipe

SQL = load_queries(__file__)
QUEUE = "rubrics"
PAGE = 100


def context_of(build: Row) -> Context:
    who = Principal(build["tenant"], build["role"])
    spec = from_dict(pb.BuildSpec, build["spec"])
    return Context(build["id"], who, spec, build["source_revision"], from_dict(Recipe, build["recipe"] or {}))


async def save(
    connection: Connection, build_id: str, drafts: Sequence[pb.Draft], calls_at: Mapping[int, int] = {}
) -> None:
    """Store drafts. For those whose step has calls, `calls_at` maps their position to the ledger's."""
    for start in range(0, len(drafts), PAGE):
        rows = [
            {
                "position": draft.position,
                "item_id": draft.item.id,
                "draft": to_dict(draft),
                "calls_at": calls_at.get(draft.position),
                "state": pb.DraftState.Name(draft.state).removeprefix("DRAFT_STATE_").lower(),
                "step": draft.step,
                "decided": bool(draft.review.decision),
                "rubrics": len(draft.item.rubrics) - len(draft.fixed_rubrics),
                "dropped_rubrics": len(draft.dropped_rubrics),
                "model_labelled": any(rubric.origin.model_labelled for rubric in draft.item.rubrics),
            }
            for draft in drafts[start : start + PAGE]
        ]
        await SQL["save_drafts"].run(connection, id=build_id, drafts=Jsonb(rows))


async def read(connection: Connection | Database, query: str, **arguments: object) -> list[pb.Draft]:
    """Return the drafts that a query finds."""
    return [from_dict(pb.Draft, row["draft"]) for row in await SQL[query].all(connection, **arguments)]


async def read_all(connection: Connection | Database, build_id: str, waiting_at: str = "") -> list[pb.Draft]:
    """Return all the drafts, or those that wait at a step. Parsing them by pages lets other work go on."""
    which = {"id": build_id, "waiting_at": waiting_at, "undecided": False, "limit": PAGE}
    drafts: list[pb.Draft] = []
    start = 0
    while page := await read(connection, "list_drafts", start=start, **which):
        drafts += page
        start = page[-1].position + 1
    return drafts
