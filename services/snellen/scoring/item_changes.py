"""Two finished jobs answer by answer, with the largest drop first."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from snellen.methods.changes import mark_newly_failed, newly_failed, shares_met
from snellen.methods.protocols import differences
from snellen.methods.results import explained
from snellen.platform.item_filters import Selection
from snellen.reports.items import CHANGE_FILTERS, KINDS
from snellen.scoring.comparisons import has_same_basis
from snellen.scoring.digests import DIGITS, ENTRIES, Entry
from snellen.scoring.finished_jobs import FinishedJob, side_by_side
from snellen.v1 import scoring_pb2 as pb
from snellen.v1.results_pb2 import ItemResult


class _Change(NamedTuple):
    item_id: str
    sample: int
    before: float | None
    after: float | None
    change: float | None
    domain: str
    metadata: dict[str, str]
    kinds: list[str]


@dataclass(slots=True)
class Changes:
    """The answers that both jobs gave to the same inputs, in order, without their texts."""

    listed: list[_Change] = field(default_factory=list)
    judged_differently: bool = False


async def find_changes(job: FinishedJob, against: FinishedJob) -> Changes:
    changes = Changes()
    alike = [
        each.name for each in job.report.methods if has_same_basis(job.report, against.report, each.name)
    ]
    async for page in side_by_side(job, against, ENTRIES):
        for item_id, entries, earlier in page:
            if earlier:
                _add_item(changes, item_id, entries, earlier, alike)
    # Changed answers come first, from the worst to the best.
    changes.listed.sort(key=lambda each: (not each.change, each.change or 0))
    return changes


def _pairs(entries: list[Entry], earlier: list[Entry]) -> Iterator[tuple[Entry, Entry]]:
    by_sample = {entry["sample"]: entry for entry in earlier}
    for after in entries:
        if (before := by_sample.get(after["sample"])) and before["input_hash"] == after["input_hash"]:
            yield before, after


def _add_item(
    changes: Changes, item_id: str, entries: list[Entry], earlier: list[Entry], alike: list[str]
) -> None:
    """Add each answer, with its scores by the first method that covers it in both jobs."""
    met_now = shares_met([entry["verdicts"] for entry in entries])
    met_earlier = shares_met([entry["verdicts"] for entry in earlier])
    for before, after in _pairs(entries, earlier):
        method = next(filter(before["scores"].__contains__, after["scores"]), "")
        old, old_basis = before["scores"].get(method, (None, ""))
        new, new_basis = after["scores"].get(method, (None, ""))
        kinds = [kind for kind in after["kinds"] if kind not in CHANGE_FILTERS]  # those are of its own gate
        if newly_failed(after["verdicts"], met_now, met_earlier):
            kinds.append("newly_failed")
        change = None
        if old is not None and new is not None:
            changes.judged_differently |= method not in alike or old_basis != new_basis
            if change := round(new - old, DIGITS):
                kinds.append("better" if change > 0 else "worse")
        changes.listed.append(
            _Change(item_id, after["sample"], old, new, change, after["domain"], after["metadata"], kinds)
        )


async def page_of(
    changes: Changes, job: FinishedJob, against: FinishedJob, request: pb.CompareItemsRequest
) -> pb.CompareItemsResponse:
    """Return the page that the request asks for, with the counts of the whole list."""
    selection = Selection[_Change](request, f"changes/{job.key}/{against.key}", KINDS)
    texts = await _matching_texts(selection, job, against) if selection.needs_texts else {}
    for each in changes.listed:
        selection.offer(
            each,
            item_id=each.item_id,
            domain=each.domain,
            kinds=each.kinds,
            metadata=each.metadata,
            texts=texts.get((each.item_id, each.sample), ()),
        )
    item_ids = list({each.item_id for each in selection.page})
    before = await against.read(item_ids)
    after = await job.read(item_ids)
    for item_id in item_ids:
        mark_newly_failed(after[item_id], before[item_id])
        mark_newly_failed(before[item_id], [])  # a file has the marks of its own gate
    listed = [
        pb.AnswerChange(
            before=_sample(before[each.item_id], each.sample, None),
            after=_sample(after[each.item_id], each.sample, each.change),
            before_score=each.before,
            after_score=each.after,
            change=each.change,
        )
        for each in selection.page
    ]
    page, token = selection.cut(listed)
    total = len(changes.listed)
    protocols = against.report.protocol, job.report.protocol
    settings = [each.sampling for each in protocols]
    scored = [each.change for each in changes.listed if each.change is not None]
    return pb.CompareItemsResponse(
        changes=page,
        counts=selection.counts(),
        next_page_token=token,
        total_size=total,
        worse=sum(change < 0 for change in scored),
        better=sum(change > 0 for change in scored),
        same=scored.count(0),
        unscored=total - len(scored),
        unmatched=job.report.answers.total + against.report.answers.total - 2 * total,
        judged_differently=changes.judged_differently,
        varied=differences(*settings).values()
        if all(each.HasField("sampling") for each in protocols)
        else (),
    )


async def _matching_texts(
    selection: Selection[_Change], job: FinishedJob, against: FinishedJob
) -> dict[tuple[str, int], list[str]]:
    """Return the texts of the answers that the search finds, by item and sample."""
    return {
        (item_id, after["sample"]): texts
        async for page in side_by_side(job, against, ENTRIES)
        for item_id, entries, earlier in page
        for before, after in _pairs(entries, earlier or [])
        if selection.finds(item_id, texts := [after["text"], before["text"]])
    }


def _sample(results: list[ItemResult], sample: int, change: float | None) -> ItemResult:
    result = next(each for each in results if each.answer.sample == sample)
    result.ClearField("score_change")
    if change is not None:
        result.score_change = change
    return explained(result)
