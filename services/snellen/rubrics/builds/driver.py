"""Each time a build's calls have drained: moves its drafts on, and then pauses it or publishes."""

from snellen.rubrics import imports
from snellen.rubrics.builds import pipeline, store
from snellen.rubrics.builds.steps import GOLDEN, Context
from snellen.rubrics.builds.store import SQL
from snellen.runtime.database import Connection, Row
from snellen.runtime.ledger import calls, runs
from snellen.runtime.ledger.records import NewPosition, Run, RunState
from snellen.runtime.node import Node
from snellen.runtime.principal import Principal
from snellen.v1 import builds_pb2 as pb
from snellen.v1.rubrics_pb2 import Item


async def step(node: Node, run: Run) -> None:
    if not run.drained:
        return
    async with node.database.connect() as connection:
        row = await store.find(connection, run.tenant, run.id)
    context, start = store.context_of(row), 0
    while True:
        async with node.database.transaction() as connection:
            if (locked := await runs.lock(connection, run.id)).state != RunState.RUNNING:
                return
            page = await store.drafts(connection, run.id, start, state="working")
            if not page:
                await _conclude(connection, row, context)
                return
            # A stage's last calls can pass the maximum, and nothing else would stop the next stage's first.
            if await _advance(connection, run.id, context, page) and locked.overspent:
                await runs.end(connection, run.id, RunState.FAILED, *locked.overspent)
            wakes = await runs.endpoint_wakes(connection, run.id)
        node.broker.send(wakes)
        start = page[-1][0].position + 1


async def _advance(
    connection: Connection, build_id: str, context: Context, page: list[tuple[pb.Draft, int | None]]
) -> bool:
    """Returns whether it added calls."""
    made = await calls.read_positions(connection, build_id, [at for _, at in page if at is not None])
    moved, plans, calls_at = [], {}, {}
    for draft, at in page:
        results = None if at is None else {key: each for key, each in made[at].results.items() if each}
        if at is not None and len(results or ()) < len(made[at].results):
            continue
        moved.append(draft)
        if plan := pipeline.advance(context, draft, results):
            plans[draft.position] = plan
        elif at is not None and draft.state == pb.DRAFT_STATE_FAILED:
            calls_at[draft.position] = at
    if plans:
        first = (await SQL["take_positions"].one(connection, id=build_id, count=len(plans)))["first"]
        calls_at |= {position: at for at, position in enumerate(plans, first)}
        added = [NewPosition(calls_at[position], plan.input, plan.calls) for position, plan in plans.items()]
        await calls.add(connection, build_id, added)
    await store.save(connection, build_id, moved, calls_at)
    return bool(plans)


async def _conclude(connection: Connection, row: Row, context: Context) -> None:
    build_id = row["id"]
    groups = await SQL["count_drafts"].all(connection, id=build_id)
    if any(group["state"] == "working" for group in groups):
        return
    waiting = {group["step"] for group in groups if group["state"] == "waiting"}
    if first := next((name for name in pipeline.steps_of(context.spec) if name in waiting), None):
        await SQL["set_review"].run(connection, id=build_id, review=first)
        await runs.end(connection, build_id, RunState.PAUSED)
        return
    published = []
    if any(group["state"] == "ready" for group in groups):
        items = [item async for page in store.pages(connection, build_id) for item in _items(context, page)]
        who = Principal(row["tenant"], row["role"])
        published = [await imports.publish(connection, who, row["benchmark"], items)]
    await SQL["set_published"].run(connection, id=build_id, published=published)
    await runs.end(connection, build_id, RunState.FINISHED)


def _items(context: Context, drafts: list[pb.Draft]) -> list[Item]:
    """A refresh loses no item: one that it could not add to stays as it was."""
    items = []
    for draft in drafts:
        item = draft.item
        if draft.state == pb.DRAFT_STATE_READY:
            item.rubrics.sort(key=lambda rubric: rubric.kind)
        elif context.spec.HasField("refresh"):
            del item.rubrics[len(draft.fixed_rubrics) :]
            if draft.candidates:
                item.reference_answers.pop(GOLDEN, None)
        else:
            continue
        items.append(item)
    return items
