"""What changed between two revisions."""

from snellen.core import paging
from snellen.core.errors import FailedPrecondition
from snellen.core.messages import from_dict
from snellen.platform.database import Connection, Row
from snellen.platform.principal import Principal
from snellen.rubrics import benchmarks
from snellen.rubrics.store import SQL
from snellen.v1 import builds_pb2 as pb
from snellen.v1.rubrics_pb2 import Item


async def list_page(
    connection: Connection, who: Principal, request: pb.DiffRevisionsRequest
) -> pb.DiffRevisionsResponse:
    """Return a page of the items that differ. By default a revision is compared with the one before it."""
    later, after = await benchmarks.find(connection, who.tenant, request.after)
    if request.before:
        earlier, before = await benchmarks.find(connection, who.tenant, request.before)
    elif older := later["revisions"][later["revisions"].index(after) + 1 :]:
        earlier = later
        before = older[0]
    else:
        raise FailedPrecondition(f"{later['name']} has no earlier revision. Name another to compare with.")
    who.refuse_hidden("hidden" in (earlier["visibility"], later["visibility"]), "read its items")
    size = paging.page_size(request.page_size)
    listing = f"{before}/{after}"
    last = paging.read_token(request.page_token, listing)
    tenants = {"before_tenant": earlier["tenant"], "after_tenant": later["tenant"]}
    rows = await SQL["changed_items"].all(
        connection, before=before, after=after, last=last, limit=size + 1, **tenants
    )
    page = paging.fitting([_change(row) for row in rows[:size]], pb.ItemChange.ByteSize)
    return pb.DiffRevisionsResponse(
        before=f"{earlier['name']}@{before}",
        after=f"{later['name']}@{after}",
        changes=page,
        next_page_token=paging.make_token(page[-1].item_id, listing) if len(rows) > len(page) else "",
    )


def _change(row: Row) -> pb.ItemChange:
    before = row["before"] or {}
    after = row["after"] or {}
    change = pb.ItemChange(item_id=row["id"], change="removed" if before else "added")
    old = {rubric.id: rubric for rubric in from_dict(Item, before).rubrics}
    new = {rubric.id: rubric for rubric in from_dict(Item, after).rubrics}
    for name in old | new:
        if old.get(name) != new.get(name):
            change.rubrics.add(before=old.get(name), after=new.get(name))
    if before and after:
        change.change = "changed"
        differing = {name for name in before | after if before.get(name) != after.get(name)}
        change.fields.extend(sorted(differing - {"rubrics"} if change.rubrics else differing))
    return change
