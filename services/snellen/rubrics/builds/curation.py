"""The steps that turn an arena's battles into a pairwise benchmark."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping

from snellen.core import draws, fingerprints
from snellen.platform import lookups
from snellen.rubrics import images
from snellen.rubrics.builds import build_prompts
from snellen.rubrics.builds.steps import Calls, Context, Dropped, drop, succeeded
from snellen.v1.builds_pb2 import Draft
from snellen.v1.rubrics_pb2 import PutImagesRequest
from snellen.worker.node import Node

HIDDEN_SUFFIX = "-hidden"


def moderate(context: Context, draft: Draft) -> Calls:
    (result,) = yield context.plan(draft).ask("moderator", build_prompts.safety(draft.item.instruction))
    if result.failed:
        # This is not left to a retry, after which the sample would have to be drawn again.
        raise Dropped(f"It could not be checked ({result.cause}): {result.detail}")
    if result.data["unsafe"]:
        raise Dropped(f"It is unsafe: {result.data['reason'] or 'no reason was given'}")


async def _picture_of(node: Node, draft: Draft) -> bytes | None:
    """Return a battle's picture, unless its voter has had it deleted."""
    picture = await lookups.battle_picture(node.database, draft.item.images[0])
    return picture.data if picture else None


async def _is_copy(node: Node, draft: Draft, other: Draft) -> bool:
    first, second = await _picture_of(node, draft), await _picture_of(node, other)
    return bool(first and second and await asyncio.to_thread(fingerprints.is_copy, first, second))


async def drop_copies(node: Node, context: Context, drafts: list[Draft]) -> None:
    lookalikes = await asyncio.to_thread(fingerprints.lookalikes, [draft.fingerprint for draft in drafts])
    originals: dict[str, Draft] = {}  # by the hash of an image
    for draft, indexes in zip(drafts, lookalikes, strict=True):
        image = draft.item.images[0]
        for other in (drafts[index] for index in indexes):
            if image not in originals and await _is_copy(node, draft, other):
                originals[image] = originals[other.item.images[0]]
        original = originals.setdefault(image, draft)
        if original is not draft:
            drop(draft, f"Its image is a copy of that of {original.item.id}.")


def diverse(labels: Mapping[str, tuple[str, str]], size: int) -> set[str]:
    """Choose ids, spread evenly over their categories and then over their domains.

    `labels` has each id's category and domain.
    """
    ids_by_label: dict[tuple[str, str], list[str]] = defaultdict(list)
    for item_id in sorted(labels, key=lambda each: draws.luck("sample", each)):
        ids_by_label[labels[item_id]].append(item_id)
    categories: Counter[str] = Counter()
    domains: Counter[str] = Counter()
    chosen: set[str] = set()
    while ids_by_label and len(chosen) < size:
        rarest = min(ids_by_label, key=lambda label: (categories[label[0]], domains[label[1]]))
        chosen.add(ids_by_label[rarest].pop())
        category, domain = rarest
        categories[category] += 1
        domains[domain] += 1
        if not ids_by_label[rarest]:
            del ids_by_label[rarest]
    return chosen


async def sample(node: Node, context: Context, drafts: list[Draft]) -> None:
    """Draw the sample, and copy only its images out of the arena."""
    labels = {draft.item.id: (draft.item.metadata.get("category", ""), draft.item.domain) for draft in drafts}
    chosen = await asyncio.to_thread(diverse, labels, context.spec.curation.size)
    for draft in drafts:
        if draft.item.id not in chosen:
            drop(draft, "It was not drawn.")
        elif picture := await _picture_of(node, draft):
            await images.put(node, context.who, PutImagesRequest(images=[picture]))
        else:
            drop(draft, "Its voter has had it deleted.")


def ask_baseline(context: Context, draft: Draft) -> Calls:
    if context.spec.curation.HasField("baseline"):
        (result,) = yield context.plan(draft).answer("baseline")
        text = "" if succeeded(result, "The baseline's answer").outcome.forfeits else result.text
        draft.item.reference_answers[context.spec.curation.baseline.name] = text
