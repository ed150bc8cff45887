"""A build's first drafts: its items, with the answers that stored jobs gave to them."""

from collections import defaultdict
from collections.abc import Mapping

from snellen.core import limits
from snellen.core.calls import ARENA
from snellen.core.chat import Outcome
from snellen.core.checks import check_text
from snellen.core.errors import FailedPrecondition, InvalidArgument, PermissionDenied
from snellen.core.messages import from_dict
from snellen.ledger import calls
from snellen.methods.items import hash_of
from snellen.platform import lookups
from snellen.platform.database import Connection
from snellen.platform.principal import OPERATOR, Principal
from snellen.rubrics import benchmarks, imports
from snellen.rubrics.builds import pipeline
from snellen.rubrics.builds.captions import needs_jury
from snellen.rubrics.builds.specs import domain_named
from snellen.rubrics.builds.steps import Context, drop, golden_caption
from snellen.rubrics.builds.writing import add_to_pool, new_rubrics
from snellen.rubrics.store import SQL
from snellen.v1 import builds_pb2 as pb
from snellen.v1.rubrics_pb2 import RUBRIC_KIND_EASY_WRONG, Item, Revision
from snellen.worker.node import Node

_ANSWERED = (Outcome.ANSWERED, Outcome.CUT_OFF)


async def revision_of(connection: Connection, who: Principal, spec: pb.BuildSpec) -> Revision:
    """Return the revision that holds a build's images, if the caller may build from it."""
    if spec.HasField("curation"):
        if who.key_role != OPERATOR:
            raise PermissionDenied("Only an operator can curate the arena's battles.")
        return Revision(id=ARENA)
    if spec.HasField("images"):
        found = await imports.freeze(connection, who.tenant, spec.images.import_id, spec.images.item_count)
    else:
        _, found = await benchmarks.find_own(connection, who, spec.benchmark)
    return await benchmarks.revision_of(connection, who.tenant, found)


async def load(node: Node, context: Context, warnings: list[str]) -> list[pb.Draft]:
    """Make the first drafts, and add to `warnings`. A label in the spec's `pool_jobs` becomes a job's id."""
    from_source = _from_battles if context.revision == ARENA else _from_items
    drafts = await from_source(node, context, warnings)
    for position, draft in enumerate(drafts):
        draft.position = position
        draft.state = draft.state or pb.DRAFT_STATE_WORKING
        draft.step = pipeline.READ
    return drafts


async def _from_battles(node: Node, context: Context, warnings: list[str]) -> list[pb.Draft]:
    latest = await lookups.voted_battles(node.database, limits.BUILD_ITEMS)
    if not latest:
        raise FailedPrecondition("The arena has no voted battle yet. Imported votes have no images.")
    drafts = []
    for battle in latest:
        item = Item(
            id=battle["id"], images=[battle["image"]], instruction=battle["question"], domain=battle["domain"]
        )
        if battle["category"]:
            item.metadata["category"] = battle["category"]
        drafts.append(pb.Draft(item=item, fingerprint=battle["fingerprint"]))
        if battle["voter_is_excluded"]:
            drop(drafts[-1], "Its voter is excluded.")
    if unlabelled := sum(not battle["category"] for battle in latest):
        warnings.append(
            f"Battles with no category, which are sampled as one: {unlabelled:,}. "
            "The arena's labeller gives them one."
        )
    return drafts


async def _from_items(node: Node, context: Context, warnings: list[str]) -> list[pb.Draft]:
    spec = context.spec
    where = {"tenant": context.who.tenant, "revision": context.revision}
    rows = await SQL["list_items"].all(node.database, after=-1, limit=limits.BUILD_ITEMS + 1, **where)
    if len(rows) > limits.BUILD_ITEMS:
        raise InvalidArgument(f"A build takes at most {limits.BUILD_ITEMS:,} items.")
    drafts = [pb.Draft(item=from_dict(Item, row["item"])) for row in rows]
    by_question = defaultdict(list)
    for draft in drafts:
        if spec.HasField("refresh"):
            draft.fixed_rubrics.extend(rubric.id for rubric in draft.item.rubrics)
        else:
            draft.item.domain = domain_named(draft.item.domain, context.domains)
        # This also refuses a recipe's prompt that does not fit the item, before any call.
        by_question[context.plan(draft).input["input_hash"]].append(draft)
    _check_models(spec, drafts)
    domains = {draft.item.domain for draft in drafts if not draft.item.rubrics}
    if unguided := sorted(domains - {"", *context.domains}):
        warnings.append(
            f"There is no guidance for {', '.join(unguided[:10])}, so each such image gets that of the "
            "domain that the writer picks. The build's own domains can add to them."
        )
    for index, reference in enumerate(spec.pool_jobs):
        spec.pool_jobs[index], answered = await _add_answers(node, context.who, reference, by_question)
        if answered < len(drafts):
            missing = len(drafts) - answered
            warnings.append(f"{spec.pool_jobs[index]} has no answer to {missing:,} of the images.")
    taken = {draft.item.id for draft in drafts}
    for unread in spec.images.unread:
        check_text("A file's name", unread.name, limits.ID_CHARS, required=True)
        if unread.name in taken:
            raise InvalidArgument(f"{unread.name!r} is named twice.")
        taken.add(unread.name)
        drafts.append(pb.Draft(item=Item(id=unread.name)))
        drop(drafts[-1], unread.reason)
    return drafts


def _check_models(spec: pb.BuildSpec, drafts: list[pb.Draft]) -> None:
    """Raise if the drafts need a jury, a writer or a judge that the spec lacks."""
    if not spec.jury and all(map(needs_jury, drafts)):
        raise InvalidArgument("No image has a trusted caption, so the build needs a jury: `jury`.")
    captioned = [draft for draft in drafts if golden_caption(draft)]
    if not spec.HasField("writer") and not all(map(new_rubrics, captioned)):
        raise InvalidArgument("The build needs a model to write the rubrics: `writer`.")
    has_easy_wrong = RUBRIC_KIND_EASY_WRONG in (each.kind for draft in drafts for each in draft.item.rubrics)
    if not spec.HasField("judge") and (captioned or (has_easy_wrong and (spec.pool or spec.pool_jobs))):
        raise InvalidArgument("The build needs a judge to check the rubrics: `judge`.")


async def _add_answers(
    node: Node, who: Principal, reference: str, by_question: Mapping[str, list[pb.Draft]]
) -> tuple[str, int]:
    """Add a job's answers to the drafts that ask the same. Return its id, and the count of those drafts."""
    job = await lookups.job(node.database, who.tenant, reference)
    who.refuse_hidden(job["hidden"], "use a job on it elsewhere")
    if not job["finished"]:
        raise FailedPrecondition(f"{job['id']} has not finished, so it cannot be the pool.", "JOB_UNFINISHED")
    matched = set()
    async for item in calls.read_all(node.database, job["id"]):
        if (answer := item.results.get(("answer", 0, 0))) is None:
            continue
        # Of a question with rotated options, this answer is to the first order.
        for draft in by_question.get(hash_of(item.input | {"instructions": [item.input["instruction"]]}), ()):
            matched.add(draft.item.id)
            if answer.outcome in _ANSWERED:
                add_to_pool(draft, job["model"][: limits.ID_CHARS], answer.text)
    if not matched:
        raise FailedPrecondition(
            f"{job['id']} was asked about other images, or with another instruction than the new revision "
            "has, so its answers cannot be the pool. Name the models with `pool`.",
            "INPUTS_DIFFER",
        )
    return job["id"], len(matched)
