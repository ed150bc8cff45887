"""A job's answers with their verdicts and games, filtered and searched, a page at a time."""

from itertools import chain

from snellen.core import paging
from snellen.core.messages import from_dict
from snellen.ledger import calls
from snellen.methods.results import explained
from snellen.methods.sections import opened
from snellen.platform.item_filters import Selection
from snellen.platform.principal import Principal
from snellen.reports.items import KINDS
from snellen.scoring import digests, store
from snellen.v1 import scoring_pb2 as pb
from snellen.v1.jobs_pb2 import Job
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult
from snellen.worker.node import Node


async def list_page(
    node: Node, who: Principal, request: pb.ListItemResultsRequest
) -> pb.ListItemResultsResponse:
    job = await store.get_job(node, who.tenant, request.job)
    who.refuse_hidden(job.hidden, "read its answers and verdicts")
    if request.HasField("filter"):
        return await _filtered_page(node, job, request)
    page = paging.Page(request, job.id)
    size = max(page.size // job.spec.repeats, 1)  # an item's repeats stay together
    row = await store.SQL["get_drawn"].first(node.database, job_id=job.id)
    items = await calls.read(
        node.database, job.id, page.number(0), row["drawn"] if row else calls.END, size + 1
    )
    by_item = [list(map(explained, digests.compared_results_of(item))) for item in items[:size]]
    shown = paging.fitting(by_item, lambda results: sum(map(ItemResult.ByteSize, results)))
    token = page.token(items[len(shown)].position) if len(items) > len(shown) else ""
    return pb.ListItemResultsResponse(results=chain(*shown), next_page_token=token)


async def _filtered_page(
    node: Node, job: Job, request: pb.ListItemResultsRequest
) -> pb.ListItemResultsResponse:
    selection = Selection[tuple[str, int]](request, job.id, KINDS)
    row = await store.SQL["get_report"].first(node.database, job_id=job.id)
    drawn = row["drawn"] if row else calls.END
    if row:
        slices = opened(from_dict(Report, row["report"])).slices
        selection.set_whole(drawn * job.spec.repeats, (each.value for each in slices if each.by == "domain"))
    indexes = selection.range_if_unfiltered()
    if indexes is not None:
        found = await _answers_at(node, job, indexes)
    else:
        if row and request.filter.item_id:
            answers = await _read(node, job, [request.filter.item_id], drawn)
            _offer(selection, {item_id: digests.entries_of(results) for item_id, results in answers.items()})
        else:
            async for entries in digests.pages(node.database, job, drawn, digests.ENTRIES):
                _offer(selection, entries)
        answers = await _read(node, job, list({item_id for item_id, _ in selection.page}), drawn)
        found = [answers[item_id][place] for item_id, place in selection.page]
    results, token = selection.cut(map(explained, found))
    return pb.ListItemResultsResponse(results=results, counts=selection.counts(), next_page_token=token)


def _offer(selection: Selection[tuple[str, int]], by_item: dict[str, list[digests.Entry]]) -> None:
    for item_id, entries in by_item.items():
        for place, entry in enumerate(entries):
            selection.offer(
                (item_id, place),
                item_id=item_id,
                domain=entry["domain"],
                kinds=entry["kinds"],
                texts=[entry["text"]],
                metadata=entry["metadata"],
            )


async def _read(node: Node, job: Job, item_ids: list[str], drawn: int) -> dict[str, list[ItemResult]]:
    items = await calls.read_items(node.database, job.id, item_ids)
    return {
        item_id: digests.compared_results_of(item) for item_id, item in items.items() if item.position < drawn
    }


async def _answers_at(node: Node, job: Job, indexes: range) -> list[ItemResult]:
    """Return a finished job's answers at these indexes, in the list of all its items' repeats."""
    if not indexes:
        return []
    first_item, passed_over = divmod(indexes[0], job.spec.repeats)
    stop = indexes[-1] // job.spec.repeats + 1
    items = await calls.read(node.database, job.id, first_item, stop, stop - first_item)
    answers = [result for item in items for result in digests.compared_results_of(item)]
    return answers[passed_over : passed_over + len(indexes)]
