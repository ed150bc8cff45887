"""Which items a job covers, and the calls that each of them needs."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

import numpy as np

from snellen.core import limits
from snellen.core.calls import ItemInput, NewItem
from snellen.core.errors import InvalidArgument
from snellen.core.stats import sampling
from snellen.core.stats.intervals import Ints
from snellen.jobs.given import Given, Source, open_source
from snellen.methods import items
from snellen.methods.answering import ANSWER, BASELINE_ANSWER
from snellen.methods.base import REFERENCE_PREFIX
from snellen.methods.plans import Known, input_for, plan_for
from snellen.methods.tables import DOMAIN
from snellen.platform.database import Database
from snellen.v1 import jobs_pb2 as pb
from snellen.v1.results_pb2 import OUTCOME_FAILED, Answer
from snellen.v1.rubrics_pb2 import Item, ListItemsRequest, Revision
from snellen.worker.node import Node

# As columns, which no file can have.
_IMAGES = "\0images"
_ID = "\0id"
_PAGE_CALLS = 1_000
_NO_ANSWER = items.given_result(Answer(outcome=OUTCOME_FAILED))


@dataclass(slots=True)
class PlannedItem(NewItem):
    """It has no calls if a sample leaves it out."""

    input: ItemInput
    given: dict[str, dict[int, Given]]  # by role and sample
    methods: list[str]  # those that cover it


async def open_sources(
    database: Database, tenant: str, spec: pb.JobSpec, baseline_tenant: str
) -> dict[str, Source]:
    """Open the given answers that a spec names, by role. A default baseline is `baseline_tenant`'s job."""
    named = {
        role: getattr(spec, role).answers
        for role in ("model", "baseline")
        if getattr(spec, role).HasField("answers")
    }
    if spec.gate.HasField("against"):
        named["against"] = spec.gate.against
    return {
        role: await open_source(database, baseline_tenant if role == "baseline" else tenant, reference)
        for role, reference in named.items()
    }


def page_size(spec: pb.JobSpec) -> int:
    """Return how many items to plan at once: so few that the first calls start while the rest are planned."""
    calls_per_answer = 2 + spec.orders if spec.HasField("baseline") else 2
    return max(1, min(_PAGE_CALLS // (spec.repeats * calls_per_answer), 250))


async def item_pages(
    node: Node, tenant: str, spec: pb.JobSpec, seen: int = 0, token: str = ""
) -> AsyncIterator[tuple[Sequence[Item], str]]:
    """Yield the job's items after the first `seen`, each page with the next one's token."""
    request = ListItemsRequest(
        benchmark=spec.benchmark, item_ids=spec.item_ids, page_size=page_size(spec), page_token=token
    )
    async for page in node.peers.pages(node.peers.rubrics.ListItems, request, tenant):
        taken = page.items[: spec.limit - seen] if spec.limit else page.items
        seen += len(taken)
        yield taken, page.next_page_token
        if seen == spec.limit:
            return


async def _rows(node: Node, tenant: str, spec: pb.JobSpec) -> list[dict[str, str]]:
    return [
        {**item.metadata, DOMAIN: item.domain, _IMAGES: " ".join(item.images), _ID: item.id}
        async for page, _ in item_pages(node, tenant, spec)
        for item in page
    ]


def _groupings(revision: Revision) -> list[Sequence[str]]:
    return [each.group_by for each in revision.recipe.aggregates if each.group_by]


async def with_whole_groups(node: Node, tenant: str, spec: pb.JobSpec, revision: Revision) -> list[str]:
    """Return the items to ask in place of a job's `limit` or `item_ids`, if those would split a group."""
    if not ((spec.limit or spec.item_ids) and (groupings := _groupings(revision))):
        return []
    rows = await _rows(node, tenant, pb.JobSpec(benchmark=spec.benchmark, repeats=1))
    ids = np.array([row[_ID] for row in rows])
    units = sampling.units_of(rows, groupings)
    named = np.flatnonzero(np.isin(ids, list(spec.item_ids))) if spec.item_ids else np.arange(len(ids))
    asked = named[: spec.limit or None]
    if np.isin(units, units[asked]).sum() == len(asked):
        return []
    by_unit = named[np.argsort(units[named], kind="stable")]
    whole: list[str] = ids[np.isin(units, units[by_unit[: len(asked)]])].tolist()
    if len(whole) > limits.BATCH_SIZE:
        raise InvalidArgument("The benchmark scores groups of items, and these split one. Use `sample`.")
    return whole + sorted(set(spec.item_ids).difference(ids))  # the survey refuses unknown ids


async def draw(node: Node, tenant: str, spec: pb.JobSpec) -> tuple[Ints, int]:
    """Return each item's position in a sample's run, and how many are asked so that no group is split."""
    revision = (await node.peers.benchmark(tenant, spec.benchmark)).revision
    units = np.arange(revision.item_count)
    if groupings := _groupings(revision):
        units = sampling.units_of(await _rows(node, tenant, spec), groupings)
    order = sampling.random_order(units, f"{revision.id}/{spec.seed}")
    return np.argsort(order), int(np.isin(units, units[order[: spec.sample]]).sum())


@dataclass(slots=True)
class Plan:
    """Turns a benchmark's items into a job's calls."""

    tenant: str
    spec: pb.JobSpec
    protocol: pb.Protocol
    sources: dict[str, Source]

    async def pages(
        self, node: Node, seen: int = 0, token: str = ""
    ) -> AsyncIterator[tuple[list[PlannedItem], str]]:
        """Yield the planned items after the first `seen`, each page with the next one's token."""
        positions = iter((await self._positions(node))[seen:])
        async for page, next_token in item_pages(node, self.tenant, self.spec, seen, token):
            loaded = {
                role: await source.load(node.database, self.tenant, page)
                for role, source in self.sources.items()
            }
            yield [self._item(item, int(next(positions)), loaded) for item in page], next_token

    def asks(self, position: int) -> bool:
        return not self.spec.sample or position < self.spec.sample

    async def _positions(self, node: Node) -> Ints:
        """Return each item's position in the run. To stop early, any prefix has to be a random sample."""
        if self.spec.sample:
            return (await draw(node, self.tenant, self.spec))[0]
        places = np.arange(self.protocol.item_count)
        if not self.spec.gate.stop_early:
            return places
        metric = self.spec.gate.metric_spec
        if not metric.clustered:
            return sampling.random_order(places, self.protocol.revision)
        rows = await _rows(node, self.tenant, self.spec)
        units = sampling.units_of(rows, [[_IMAGES], metric.aggregate.group_by])
        return np.argsort(sampling.random_order(units, self.protocol.revision))

    def _item(self, item: Item, position: int, loaded: dict[str, dict[str, dict[int, Given]]]) -> PlannedItem:
        item_input = input_for(item, self.protocol.revision, self.spec)
        given = {role: found.get(item.id, {}) for role, found in loaded.items()}
        # The reference's answer to an item that has been edited since is to another question.
        if not all(each.fits(item_input) for each in given.get("against", {}).values()):
            given["against"] = {}
        # Only a gate's forecast and the checks of given answers look at the items that a sample leaves out.
        if not (self.asks(position) or self.sources or self.spec.HasField("gate")):
            return PlannedItem(position, item_input, [], given, [])
        methods, calls = plan_for(item_input, self.spec, self._known(item_input, given))
        return PlannedItem(position, item_input, calls if self.asks(position) else [], given, methods)

    def _known(self, item: ItemInput, given: dict[str, dict[int, Given]]) -> Known:
        """Return the results that the given answers bring with them."""
        known: Known = {}
        if "model" in given:
            # Uploaded verdicts never count towards a job's own score, since that is ranked.
            trusted = self.sources["model"].job is not None
            for sample in range(self.spec.repeats):
                known |= self._results(item, sample, given["model"].get(sample), trusted=trusted)
        if "baseline" in given:
            baseline = given["baseline"].get(0)
            known[BASELINE_ANSWER.name, 0, 0] = baseline.replies[0] if baseline else _NO_ANSWER
        for sample, answer in given.get("against", {}).items():
            for (stage, _, variant), result in self._results(item, sample, answer, trusted=True).items():
                known[REFERENCE_PREFIX + stage, sample, variant] = result
        return known

    def _results(self, item: ItemInput, sample: int, given: Given | None, *, trusted: bool) -> Known:
        asked = len(item.get("instructions", [item["instruction"]]))
        replies = given.replies if given else [_NO_ANSWER] * asked
        if len(replies) < asked:
            raise InvalidArgument(
                f"`circular` needs an answer under each rotation, but {item['item_id']!r} has only one. "
                "Ask the model itself, or give the answers of a circular job."
            )
        known: Known = {(ANSWER.name, sample, variant): reply for variant, reply in enumerate(replies)}
        if given and trusted and not self.spec.fresh_verdicts:
            for stage, result in given.standing_results(item, self.protocol).items():
                known[stage, sample, 0] = result
        return known
