"""Draws a job's items at random, and reads back the answers that were drawn."""

import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, dataclass

from psycopg.types.json import Jsonb

from snellen.core import limits
from snellen.core.calls import StoredItem
from snellen.core.checks import check_range, check_text
from snellen.core.draws import luck
from snellen.core.errors import FailedPrecondition, InvalidArgument, NotFound, Unauthenticated
from snellen.core.messages import digest, from_dict
from snellen.core.stats.score_table import ScoreTable
from snellen.ledger import calls
from snellen.methods import protocols
from snellen.methods.results import reference_results_of, results_of
from snellen.methods.tables import measures_of
from snellen.platform.database import Database, load_queries, to_jsonb
from snellen.platform.principal import Principal
from snellen.scoring import store as reports
from snellen.scoring.calibration.questions import QUESTIONS, Questions, is_scored, questions_for
from snellen.v1.calibration_pb2 import CreateDrawRequest, Draw
from snellen.v1.jobs_pb2 import Job
from snellen.v1.results_pb2 import ItemResult
from snellen.worker.node import Node

SQL = load_queries(__file__)
_PAGE_ITEMS = 500


@dataclass(frozen=True, slots=True)
class Entry:
    """One answer of a draw."""

    number: int
    key: str  # names the answer among all the job's draws
    item_id: str
    against: bool  # whether it is the other job's or the reference's
    sample: int
    questions: int


class Drawn:
    """Reads the answers of a draw, and those that it could have drawn."""

    def __init__(self, database: Database, draw: Draw, job: Job) -> None:
        self.database = database
        self.draw = draw
        self.job = job
        self.questions: Questions = QUESTIONS[draw.method]
        self.is_paired = bool(draw.against or draw.gate)

    async def entries(self, start: int = 1, limit: int = 2 * limits.DRAWN_ITEMS) -> list[Entry]:
        rows = await SQL["drawn_answers"].all(self.database, draw_id=self.draw.id, start=start, limit=limit)
        return [Entry(**row) for row in rows]

    async def answer(self, number: int) -> tuple[Entry, ItemResult]:
        entries = await self.entries(number, limit=1)
        if not entries or entries[0].number != number or not entries[0].questions:
            raise NotFound(f"{self.draw.id} has no answer {number} to label.")
        return entries[0], (await self.results(entries))[entries[0].key]

    async def results(self, entries: Sequence[Entry]) -> dict[str, ItemResult]:
        """Return the result of each of these answers, by its key."""
        items = await calls.read_items(self.database, self.job.id, list({each.item_id for each in entries}))
        sides = await self._sides(list(items.values()))
        return {
            entry.key: result
            for entry in entries
            for result in sides[entry.item_id][entry.against]
            if result.answer.sample == entry.sample
        }

    async def population(self) -> list[ScoreTable]:
        """Return the judge's scores of all that could have been drawn: the job's, then the other side's."""
        tables = [ScoreTable(), ScoreTable()] if self.is_paired else [ScoreTable()]
        async for item_id, sides in self.scored_items():
            for table, results in zip(tables, sides, strict=True):
                table.add(item_id, measures_of(self.draw.method, results))
        return tables

    async def scored_items(self) -> AsyncIterator[tuple[str, list[list[ItemResult]]]]:
        """Yield each item that every side has scored on the same task, with all of each side's answers."""
        method = self.draw.method
        for start in range(0, self.job.protocol.item_count, _PAGE_ITEMS):
            items = await calls.read(self.database, self.job.id, start, start + _PAGE_ITEMS, _PAGE_ITEMS)
            for item_id, all_sides in (await self._sides(items)).items():
                sides = [[result for result in side if is_scored(result, method)] for side in all_sides]
                tasks = {(side[0].answer.input_hash, side[0].scores[method].basis) for side in sides if side}
                if all(sides) and len(tasks) == 1:
                    yield item_id, all_sides

    async def _sides(self, items: Sequence[StoredItem]) -> dict[str, list[list[ItemResult]]]:
        """Return each item's answers: the job's, and in a paired draw the other side's after them."""
        sides = {item.input["item_id"]: [results_of(item)] for item in items}
        if self.draw.gate:
            for item in items:
                sides[item.input["item_id"]].append(reference_results_of(item))
        elif self.draw.against:
            others = await calls.read_items(self.database, self.draw.against, list(sides))
            for item_id, own in sides.items():
                own.append(results_of(others[item_id]) if item_id in others else [])
        return sides


async def find_job(node: Node, who: Principal, reference: str) -> Job:
    """Return a job whose answers the caller may read."""
    job = await reports.get_job(node, who.tenant, reference)
    who.refuse_hidden(job.hidden, "label its answers")
    return job


async def find(node: Node, who: Principal, draw_id: str) -> Drawn:
    if who.is_visitor:  # the gateway lets a browser with no key make a voter's calls
        raise Unauthenticated("Sign in first.", "NO_KEY")
    check_text("`draw`", draw_id, limits.ID_CHARS, required=True)
    row = await SQL["get_draw"].first(node.database, id=draw_id)
    if row is None or row["tenant"] != who.tenant:
        raise NotFound(f"There is no draw {draw_id!r}.", "DRAW_NOT_FOUND")
    draw = from_dict(Draw, row["draw"])
    if draw.against:
        await find_job(node, who, draw.against)
    return Drawn(node.database, draw, await find_job(node, who, draw.job))


async def create(node: Node, who: Principal, request: CreateDrawRequest) -> Draw:
    check_range("`answers`", request.answers, 1, limits.DRAWN_ITEMS)
    drawn = await _planned(node, who, request)
    draw = drawn.draw
    identity = digest([draw.method, draw.seed, draw.against, draw.gate, request.answers])
    entries = await _choose(drawn, request.answers)
    draw.id = f"draw-{secrets.token_hex(8)}"
    draw.answers = sum(1 for entry in entries if entry.questions)
    draw.questions = sum(entry.questions for entry in entries)
    draw.create_time.GetCurrentTime()
    async with node.database.transaction() as connection:
        is_new = await SQL["add_draw"].run(
            connection, id=draw.id, job_id=draw.job, tenant=who.tenant, identity=identity, draw=to_jsonb(draw)
        )
        if is_new:
            rows = Jsonb([asdict(entry) for entry in entries])
            await SQL["add_drawn_answers"].run(connection, draw_id=draw.id, answers=rows)
        row = await SQL["find_draw"].one(connection, job_id=draw.job, identity=identity)
    return from_dict(Draw, row["draw"])


async def _planned(node: Node, who: Principal, request: CreateDrawRequest) -> Drawn:
    """Check what the request names, and return the draw without its items."""
    if request.against and request.gate:
        raise InvalidArgument("`against` cannot go with `gate`.")
    references = [request.job, request.against] if request.against else [request.job]
    jobs = [await find_job(node, who, reference) for reference in references]
    if request.gate and not jobs[0].spec.gate.HasField("against"):
        raise FailedPrecondition(f"{jobs[0].id} was not gated against a reference, so `gate` cannot be used.")
    finished = [(await reports.get_report(node, job))[0] for job in jobs]
    for report in reversed(finished):
        if report.partial:
            raise FailedPrecondition(
                f"{report.job} is a sample or stopped early, so it cannot be calibrated.", "PARTIAL_JOB"
            )
        method = questions_for(report, pairs=request.pairs, method=request.method).method.name
    if request.against and all(each.protocol.HasField("sampling") for each in finished):
        after, before = (each.protocol.sampling for each in finished)
        protocols.check_alike(before, after, jobs[0].spec.gate.vary)
    against = jobs[1].id if request.against else ""
    draw = Draw(job=jobs[0].id, method=method, seed=request.seed, against=against, gate=request.gate)
    return Drawn(node.database, draw, jobs[0])


async def _choose(drawn: Drawn, size: int) -> list[Entry]:
    """Choose the items, and set the draw's counts of them. Any first part of the entries is random too."""
    draw = drawn.draw
    candidates = {}  # for each item and side, an answer's sample and how many questions it has
    async for item_id, all_sides in drawn.scored_items():
        sides = [[result for result in side if is_scored(result, draw.method)] for side in all_sides]
        # Among repeats the choice ignores the seed, so that all draws share an item's labels.
        results = [side[int(luck("repeat", item_id) * len(side))] for side in sides]
        candidates[item_id] = [(result.answer.sample, drawn.questions.count(result)) for result in results]
    if not candidates:
        both = " in both jobs, with the same images, prompt and rubrics or baseline"
        raise FailedPrecondition(f"No item of {draw.job} is scored{both if drawn.is_paired else ''}.")
    chosen = sorted(candidates, key=lambda item_id: luck("draw", str(draw.seed), item_id))[:size]
    draw.population = len(candidates)
    draw.items = len(chosen)

    entries: list[Entry] = []
    for item_id in chosen:
        answers_by_side = list(enumerate(candidates[item_id]))
        if luck("first", draw.job, item_id) < 0.5:
            answers_by_side.reverse()
        for side, (sample, count) in answers_by_side:
            source = (draw.against or "reference") if side else "own"
            key = f"{draw.method}/{source}/{sample}/{item_id}"
            entries.append(Entry(len(entries) + 1, key, item_id, bool(side), sample, count))
    return entries
