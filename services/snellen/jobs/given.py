"""Answers that exist already: a finished job's, an uploaded set, or a benchmark's own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from psycopg.types.json import Jsonb

from snellen.core import limits
from snellen.core.calls import ItemInput, Result
from snellen.core.checks import check_count, check_name, check_range, check_text
from snellen.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound
from snellen.core.messages import from_dict, to_dict
from snellen.jobs import views
from snellen.jobs.store import SQL
from snellen.ledger import calls
from snellen.methods import items, protocols
from snellen.methods.answering import ANSWER, BASELINE_ANSWER
from snellen.methods.registry import METHODS
from snellen.methods.results import results_of
from snellen.platform import lookups
from snellen.platform.database import Connection, Database, to_jsonb
from snellen.platform.principal import Principal
from snellen.v1 import jobs_pb2 as pb
from snellen.v1.model_pb2 import GivenAnswers, Sampling
from snellen.v1.results_pb2 import Answer, ItemResult
from snellen.v1.rubrics_pb2 import Item
from snellen.worker.node import Node

# No name that a user gives a set has a colon, so an audit's sets cannot be added to or mistaken.
CONTROL_SET_PREFIX = "control:"


@dataclass(slots=True)
class Given:
    """One answer that exists already, with whatever a judge has made of it before."""

    replies: list[Result]  # one, or one per rotation of the options
    origin: str = items.GIVEN
    earlier: ItemResult = field(default_factory=ItemResult)
    earlier_protocol: pb.Protocol = field(default_factory=pb.Protocol)

    def fits(self, item: ItemInput) -> bool:
        """Return whether it answers the item as it is now, as far as anybody knows."""
        return self.earlier.answer.input_hash in ("", item["input_hash"])

    def standing_results(self, item: ItemInput, protocol: pb.Protocol) -> dict[str, Result]:
        """Return, by stage, the earlier verdicts that a job of this protocol need not ask for again."""
        return {
            stage: replace(result, origin=self.origin)
            for name, method in METHODS.items()
            if protocols.basis_of(self.earlier_protocol, name) == protocols.basis_of(protocol, name)
            for stage, result in method.reuse(self.earlier, item).items()
        }


@dataclass(slots=True)
class Source:
    """Where one participant's given answers are."""

    reference: GivenAnswers
    name: str
    samples: int
    job: pb.Job | None = None
    item_count: int = 0  # of an uploaded set
    hidden: bool = False  # whether it is from a job on a hidden benchmark
    summary: pb.AnswerSetSummary = field(default_factory=pb.AnswerSetSummary)

    @property
    def sampling(self) -> Sampling | None:
        """Return the settings that the answers were given under, if they are known."""
        return self.summary.protocol.sampling if self.summary.protocol.HasField("sampling") else None

    async def load(
        self, database: Database, tenant: str, page: Sequence[Item]
    ) -> dict[str, dict[int, Given]]:
        """Return the answers to these items, by item and sample. An item with no answer is absent."""
        ids = [item.id for item in page]
        if self.job:
            return await _of_job(database, self.job, ids)
        if self.reference.baseline_of:
            return await _of_baseline(database, self.reference.baseline_of, ids)
        if self.reference.answer_set:
            return await _of_set(database, tenant, self.reference.answer_set, ids)
        texts = {item.id: item.reference_answers.get(self.name) for item in page}
        return {
            item_id: {0: Given([items.given_result(Answer(text=text))])}
            for item_id, text in texts.items()
            if text is not None
        }


async def open_source(database: Database, tenant: str, reference: GivenAnswers) -> Source:
    """Find the answers that a reference names. A label becomes its job's id, so moving it changes nothing."""
    if reference.job or reference.baseline_of:
        job = await views.get(database, tenant, reference.job or reference.baseline_of)
        if job.state != pb.JOB_STATE_FINISHED:
            raise FailedPrecondition(
                f"{job.id} has not finished, so its answers cannot be used.", "JOB_UNFINISHED"
            )
        if job.spec.HasField("control") and not reference.baseline_of:
            raise FailedPrecondition(f"{job.id} is a control of an audit, so it has no model's answers.")
        if reference.baseline_of:
            if not job.spec.HasField("baseline"):
                raise FailedPrecondition(f"{job.id} had no baseline.")
            return Source(GivenAnswers(baseline_of=job.id), job.spec.baseline.name, 1, hidden=job.hidden)
        report = await lookups.outcome_of_job(database, job.id)
        assert report
        protocols.complete(report.protocol, job.spec, [])
        summary = pb.AnswerSetSummary(protocol=report.protocol, partial=report.partial)
        name = job.spec.model.name
        return Source(
            GivenAnswers(job=job.id), name, job.spec.repeats, job, hidden=job.hidden, summary=summary
        )
    if reference.answer_set:
        where = {"tenant": tenant, "id": reference.answer_set}
        answer_set = await SQL["close_answer_set"].first(database, **where)
        size = await SQL["measure_answer_set"].one(database, **where)
        if answer_set is None or not size["items"]:
            raise NotFound(f"There is no answer set {reference.answer_set[:100]!r}.", "ANSWER_SET_NOT_FOUND")
        summary = from_dict(pb.AnswerSetSummary, answer_set["summary"])
        return Source(
            reference, reference.answer_set, size["samples"], item_count=size["items"], summary=summary
        )
    if not reference.reference:
        raise InvalidArgument("Given answers need a job, an answer set or a reference model.")
    return Source(reference, reference.reference, 1)


async def _of_job(database: Database, job: pb.Job, ids: list[str]) -> dict[str, dict[int, Given]]:
    found: dict[str, dict[int, Given]] = defaultdict(dict)
    for item_id, item in (await calls.read_items(database, job.id, ids)).items():
        for earlier in results_of(item):
            sample = earlier.answer.sample
            rotations = range(1 + len(earlier.answer.rotations))
            stored = [item.results[ANSWER.name, sample, rotation] for rotation in rotations]
            replies = [replace(reply, origin=job.id, seconds=None) for reply in stored if reply]
            if len(replies) == len(stored):
                found[item_id][sample] = Given(replies, job.id, earlier, job.protocol)
    return dict(found)


async def _of_baseline(database: Database, job_id: str, ids: list[str]) -> dict[str, dict[int, Given]]:
    found = {}
    for item_id, item in (await calls.read_items(database, job_id, ids)).items():
        if reply := item.results[BASELINE_ANSWER.name, 0, 0]:
            earlier = ItemResult(answer=Answer(input_hash=item.input["input_hash"]))
            found[item_id] = {0: Given([replace(reply, origin=job_id, seconds=None)], job_id, earlier)}
    return found


async def _of_set(
    database: Database, tenant: str, set_id: str, ids: list[str]
) -> dict[str, dict[int, Given]]:
    found: dict[str, dict[int, Given]] = defaultdict(dict)
    for row in await SQL["read_answers"].all(database, tenant=tenant, id=set_id, item_ids=ids):
        stored = from_dict(pb.StoredAnswer, row["answer"])
        answer = stored.answer
        found[answer.item_id][answer.sample] = Given(
            replies=[items.given_result(reply) for reply in (answer, *answer.rotations)],
            earlier=ItemResult(answer=answer, verdicts=stored.verdicts, scores=stored.scores),
            earlier_protocol=pb.Protocol(
                judge_id=stored.judge_id, rubric_prompt_hash=stored.rubric_prompt_hash, methods=stored.methods
            ),
        )
    return dict(found)


async def add_answers(node: Node, who: Principal, request: pb.AddAnswersRequest) -> pb.AddAnswersResponse:
    check_name("An answer set's name", request.answer_set)
    check_count("answers", request.answers, limits.BATCH_SIZE)
    for place, stored in enumerate(request.answers):
        answer = stored.answer
        check_text(f"answers[{place}]'s item_id", answer.item_id, limits.ID_CHARS, required=True)
        check_range(f"answers[{place}]'s sample", answer.sample, 0, limits.REPEATS - 1)
        check_count(f"answers[{place}]'s verdicts", stored.verdicts, limits.RUBRICS_PER_ITEM)
        for found in stored.scores.values():
            for value in found.values.values():
                check_range(f"Each of answers[{place}]'s scores", value, -(10**9), 10**9)
        items.check_answer(f"answers[{place}]", answer)
    check_range("The size of `summary`", request.summary.ByteSize(), 0, limits.MIB)
    for tokens in request.summary.tokens.values():
        for count in (tokens.prompt, tokens.completion):
            check_range("Each of `summary.tokens`", count, 0, 10**9)
    rows = answer_rows(request.answers)
    where = {"tenant": who.tenant, "id": request.answer_set}
    async with node.database.transaction() as connection:
        is_open = await store_answers(connection, who.tenant, request.answer_set, rows)
        if other := await SQL["differing_answer"].first(connection, answers=rows, **where):
            why = "the set has a different one" if is_open else "a job has used the set, so it cannot change"
            raise AlreadyExists(
                f"Cannot add the answer to {other['item_id']!r}: {why}.", "ANSWER_SET_CHANGED"
            )
        if request.HasField("summary"):
            await SQL["summarise_answer_set"].run(connection, summary=to_jsonb(request.summary), **where)
    return pb.AddAnswersResponse()


def answer_rows(answers: Sequence[pb.StoredAnswer]) -> Jsonb:
    rows = [{"item_id": a.answer.item_id, "sample": a.answer.sample, "answer": to_dict(a)} for a in answers]
    return Jsonb(rows)


async def store_answers(connection: Connection, tenant: str, answer_set: str, rows: Jsonb) -> bool:
    """Add the answers that a set lacks, unless a job has used it. Return whether the set is still open."""
    where = {"tenant": tenant, "id": answer_set}
    if (await SQL["open_answer_set"].one(connection, **where))["closed"]:
        return False
    await SQL["add_answers"].run(connection, answers=rows, **where)
    return True
