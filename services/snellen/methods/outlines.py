"""An item's results without their texts: what scores, slices and gates are made of, in plain JSON types."""

from collections.abc import Sequence
from typing import TypedDict

from snellen.core.stats.score_table import sums_of
from snellen.methods.changes import shares_met, verdicts_of
from snellen.methods.items import outcome_of
from snellen.v1.results_pb2 import ItemResult

# A method that counts the replies with no readable answer does so under this name, which a gate reports.
UNREADABLE = "unreadable"
_HASH_CHARS = 16  # enough to tell two apart. Whole hashes would be half of a compressed outline.


class Totals(TypedDict):
    """What one method found in an item's answers."""

    sums: dict[str, float]  # over the scored answers
    by_tag: dict[str, dict[str, float]]
    right: int  # how many answers have a full score
    causes: list[str]  # one for each unscored answer
    endings: list[str]  # how each reply ended, or that it held no readable answer
    bases: list[str]  # what the scored answers were held against


class Outline(TypedDict):
    id: str
    input_hash: str
    domain: str
    metadata: dict[str, str]
    images: list[str]
    methods: dict[str, Totals]
    rubrics: dict[str, float]  # the share of the answers that meet each


NO_TOTALS = Totals(sums={}, by_tag={}, right=0, causes=[], endings=[], bases=[])


def outline_of(results: Sequence[ItemResult]) -> Outline:
    """Sum up the results of one item's answers."""
    item = results[0]
    return Outline(
        id=item.answer.item_id,
        input_hash=item.answer.input_hash[:_HASH_CHARS],
        domain=item.domain,
        metadata=dict(item.metadata),
        images=[sha256[:_HASH_CHARS] for sha256 in item.images],
        methods={method: _totals(method, results) for method in item.scores},
        rubrics=shares_met([verdicts_of(result) for result in results]),
    )


def _totals(method: str, results: Sequence[ItemResult]) -> Totals:
    found = [result.scores[method] for result in results if method in result.scores]
    scored = [each for each in found if not each.unscored_cause]
    tags = dict.fromkeys(tag for each in scored for tag in each.by_tag)
    return Totals(
        sums=sums_of([each.values for each in scored]),
        by_tag={
            tag: sums_of([each.by_tag[tag].values for each in scored if tag in each.by_tag]) for tag in tags
        },
        right=sum(each.score >= 1 for each in scored),
        causes=[each.unscored_cause for each in found if each.unscored_cause],
        endings=[_ending(method, result) for result in results],
        bases=list({each.basis for each in scored}),
    )


def _ending(method: str, result: ItemResult) -> str:
    outcome = outcome_of(result.answer)
    own = result.scores.get(method)
    return UNREADABLE if outcome == "answered" and own and own.values.get(UNREADABLE) else outcome.value
