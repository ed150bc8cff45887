"""Each time a build's calls have all ended: moves its drafts on, and then pauses it or publishes."""

from itertools import count

from psycopg.types.json import Jsonb

from snellen.core import draws
from snellen.core.calls import NewItem
from snellen.core.messages import copy_of, from_dict, to_dict
from snellen.core.names import GOLDEN
from snellen.ledger import calls, runs
from snellen.ledger.records import Run, RunState
from snellen.platform.database import Connection, Row
from snellen.rubrics import changes, imports
from snellen.rubrics.builds import auditing, curation, pipeline, store
from snellen.rubrics.builds.steps import Context, Plan
from snellen.rubrics.builds.store import SQL
from snellen.v1 import builds_pb2 as pb
from snellen.v1.rubrics_pb2 import Item
from snellen.worker.node import Node

_REFRESHED = "A refresh has added rubrics to it."


async def step(node: Node, run: Run) -> None:
    """Take a build as far as it can go without further replies."""
    if not run.drained:
        return
    context = store.context_of(await SQL["find_build"].one(node.database, tenant=run.tenant, id=run.id))
    while joint_step := await _advance_all(node, context):
        await _run_together(node, context, joint_step)


async def _advance_all(node: Node, context: Context) -> str | None:
    """Move every working draft on, a page to a transaction. Return the step that they all wait at, if any."""
    start = 0
    while True:
        async with node.database.transaction() as connection:
            run = await runs.lock(connection, context.id)
            if run.state != RunState.RUNNING:
                return None
            page = await SQL["working_drafts"].all(connection, id=run.id, start=start, limit=store.PAGE)
            if not page:
                return await _pause_or_finish(connection, context)
            added_calls = await _advance_page(connection, context, page)
            # A stage's last calls can pass the maximum, and nothing else would stop the next stage's first.
            if added_calls and run.overspent:
                await runs.end(connection, run.id, RunState.FAILED, *run.overspent)
            wakes = await runs.endpoint_wakes(connection, run.id)
        node.broker.send(wakes)
        start = page[-1]["position"] + 1


async def _run_together(node: Node, context: Context, step: str) -> None:
    """Run a step that takes all the drafts at once."""
    drafts = await store.read_all(node.database, context.id, waiting_at=step)
    await pipeline.JOINT_STEPS[step](node, context, drafts)
    for draft in drafts:
        if draft.state != pb.DRAFT_STATE_DROPPED:
            pipeline.to_next_step(context, draft)
    async with node.database.transaction() as connection:
        await runs.lock(connection, context.id)
        if ("waiting", step) in await _places(connection, context):  # else another process was first
            await store.save(connection, context.id, drafts)


async def _places(connection: Connection, context: Context) -> set[tuple[str, str]]:
    """Return each state and step that a draft is at."""
    return {(row["state"], row["step"]) for row in await SQL["count_drafts"].all(connection, id=context.id)}


async def _advance_page(connection: Connection, context: Context, page: list[Row]) -> bool:
    """Move on the drafts whose calls have ended, and return whether that added calls."""
    calls_at = {row["position"]: row["calls_at"] for row in page if row["calls_at"] is not None}
    called = await calls.read_positions(connection, context.id, list(calls_at.values()))
    moved = []
    plans: dict[int, Plan] = {}
    for row in page:
        results = called[row["calls_at"]].results if row["position"] in calls_at else {}
        ended = {key: result for key, result in results.items() if result}
        if len(ended) < len(results):
            continue
        draft = from_dict(pb.Draft, row["draft"])
        moved.append(draft)
        if plan := pipeline.advance(context, draft, ended):
            plans[draft.position] = plan
        elif draft.state != pb.DRAFT_STATE_FAILED:  # a failed one keeps its calls, for a retry
            calls_at.pop(draft.position, None)
    if plans:
        taken = await SQL["take_positions"].one(connection, id=context.id, count=len(plans))
        calls_at.update(zip(plans, count(taken["first"])))
        added = [NewItem(calls_at[position], plan.input, plan.calls) for position, plan in plans.items()]
        await calls.add(connection, context.id, added)
    await store.save(connection, context.id, moved, calls_at)
    return bool(plans)


async def _pause_or_finish(connection: Connection, context: Context) -> str | None:
    """Once no draft is working: return a step that takes them together, or else pause or publish."""
    places = await _places(connection, context)
    if any(state == "working" for state, _ in places):
        return None
    for step in pipeline.steps_of(context.spec):
        if ("waiting", step) in places:
            if step in pipeline.JOINT_STEPS:
                return step
            await SQL["set_review"].run(connection, id=context.id, review=step)
            await runs.end(connection, context.id, RunState.PAUSED)
            return None
    drafts = await store.read_all(connection, context.id) if ("ready", "") in places else []
    published = await _publish(connection, context, _items(context, drafts)) if drafts else []
    scores = Jsonb({name: to_dict(metric) for name, metric in auditing.control_scores(drafts).items()})
    await SQL["set_published"].run(connection, id=context.id, published=published, control_scores=scores)
    await runs.end(connection, context.id, RunState.FINISHED)
    return None


async def _publish(connection: Connection, context: Context, items: list[Item]) -> list[str]:
    """Publish the items, a curation's in a public and a hidden part. Return each NAME@REVISION."""
    who, spec = context.who, context.spec
    if not spec.HasField("curation"):
        # Without the recipe, later jobs would be asked and scored otherwise.
        recipe = copy_of(context.recipe) if context.recipe.name else None
        if recipe and _REFRESHED not in recipe.departures:
            recipe.departures.append(_REFRESHED)
        return [await imports.publish(connection, who, spec.benchmark, items, recipe)]
    baseline = f"reference:{spec.curation.baseline.name}" if spec.curation.HasField("baseline") else ""
    # An item keeps the part that an earlier curation gave it, whatever the share is now.
    rows = await SQL["curated_parts"].all(connection, tenant=who.tenant, ids=[item.id for item in items])
    is_hidden = {item.id: draws.luck("hidden", item.id) < spec.curation.hidden_share for item in items}
    is_hidden |= {row["id"]: row["hidden"] for row in rows}
    names = {"published": spec.benchmark, "hidden": spec.benchmark + curation.HIDDEN_SUFFIX}
    published = []
    for visibility, name in names.items():
        if part := [item for item in items if is_hidden[item.id] == (visibility == "hidden")]:
            published.append(await imports.publish(connection, who, name, part))
            await changes.store_settings(
                connection, who.tenant, name, visibility=visibility, default_baseline=baseline
            )
    return published


def _items(context: Context, drafts: list[pb.Draft]) -> list[Item]:
    """Return the items to publish. A refresh loses none: one that it could not add to stays as it was."""
    items = []
    for draft in drafts:
        item = draft.item
        if draft.state == pb.DRAFT_STATE_READY:
            item.rubrics.sort(key=lambda rubric: rubric.kind)
            items.append(item)
        elif context.spec.HasField("refresh"):
            del item.rubrics[len(draft.fixed_rubrics) :]
            if draft.candidates:
                item.reference_answers.pop(GOLDEN, None)
            items.append(item)
    return items
