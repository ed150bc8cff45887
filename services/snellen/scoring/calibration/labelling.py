"""Labels that people give on the server: who is on which answer, what each said, and where they differ.

Each person has a row of their own on an answer, so nobody can overwrite another's labels.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import combinations

from psycopg.types.json import Jsonb

from snellen.core import limits
from snellen.core.checks import check_count, check_text
from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.formats.estimates import vote_agreement
from snellen.platform.database import Connection, Database, Row
from snellen.platform.principal import Principal
from snellen.scoring.calibration import draws
from snellen.scoring.calibration.draws import SQL, Drawn, Entry
from snellen.scoring.calibration.estimates import Decisions
from snellen.scoring.calibration.questions import majority, sign
from snellen.v1 import calibration_pb2 as pb
from snellen.v1.results_pb2 import ItemResult
from snellen.worker.node import Node

# An answer is left to whoever has it open for this long after their last label.
_LEASE = timedelta(minutes=10)
# Every fifth answer goes to two people, so that their agreement can be measured.
_SECOND_OPINION_EVERY = 5
_LISTED_CONFLICTS = 100


@dataclass(slots=True)
class _Answer:
    """All the labels on one answer. Each person's `labels`, like `settled`, go by the question's number."""

    by_labeller: dict[str, Row] = field(default_factory=dict)
    settled: dict[int, int] = field(default_factory=dict)

    @property
    def finished(self) -> list[Row]:
        return [work for work in self.by_labeller.values() if work["finished"]]

    def votes(self, question: int) -> list[int]:
        return [work["labels"][question] for work in self.finished]

    def is_disputed(self, question: int) -> bool:
        return len(set(map(sign, self.votes(question)))) > 1

    def decision(self, question: int) -> int | None:
        """A settlement counts only while the labellers differ, which is also while it is shown."""
        if self.is_disputed(question) and question in self.settled:
            return self.settled[question]
        return majority(self.votes(question))


async def take(node: Node, who: Principal, request: pb.TakeDrawnAnswerRequest) -> pb.TakeDrawnAnswerResponse:
    drawn = await draws.find(node, who, request.draw)
    labeller, name = _identify(who, request.labeller)
    entries = [entry for entry in await drawn.entries() if entry.questions]
    entry = (await drawn.answer(request.number))[0] if request.number else None
    async with node.database.transaction() as connection:
        await SQL["lock_draw"].run(connection, id=drawn.draw.id)
        answers = await _read(connection, drawn)
        if entry := entry or _next_for(labeller, name, entries, answers):
            await SQL["take"].run(
                connection, job_id=drawn.job.id, key=entry.key, labeller=labeller, name=name
            )

    own = {n: each.by_labeller[labeller] for n, each in answers.items() if labeller in each.by_labeller}
    finished = sorted((n for n in own if own[n]["finished"]), key=lambda n: own[n]["take_time"])
    earlier = finished[: finished.index(entry.number)] if entry and entry.number in finished else finished
    response = pb.TakeDrawnAnswerResponse(
        answers=len(entries),
        finished=sum(1 for answer in answers.values() if answer.finished),
        finished_by_labeller=len(finished),
        previous_number=earlier[-1] if earlier else 0,
    )
    if entry:
        _, result = await drawn.answer(entry.number)
        response.answer.CopyFrom(drawn.questions.blind(result, entry.number))
        for question, value in sorted(own[entry.number]["labels"].items() if entry.number in own else ()):
            response.labels.append(_label(drawn, entry, result, question, value))
    return response


async def put(node: Node, who: Principal, request: pb.PutLabelsRequest) -> pb.PutLabelsResponse:
    drawn = await draws.find(node, who, request.draw)
    labeller, name = _identify(who, request.labeller)
    check_count("`labels`", request.labels, limits.RUBRICS_PER_ITEM)
    entry, result = await drawn.answer(request.number)
    values = {}
    for label in request.labels:
        label.draw = drawn.draw.id
        label.number = entry.number
        _check_question(entry, label.question)
        values[str(label.question)] = drawn.questions.value_of(label, result)
    still_open = [question for question in range(1, entry.questions + 1) if str(question) not in values]
    whose = {"job_id": drawn.job.id, "key": entry.key, "labeller": labeller, "name": name}
    await SQL["put_labels"].run(node.database, **whose, labels=Jsonb(values), finished=not still_open)
    return pb.PutLabelsResponse(open_questions=still_open)


async def settle(node: Node, who: Principal, request: pb.SettleLabelRequest) -> pb.Label:
    label = request.label
    drawn = await draws.find(node, who, label.draw)
    entry, result = await drawn.answer(label.number)
    _check_question(entry, label.question)
    value = drawn.questions.value_of(label, result) if label.WhichOneof("value") else None
    answers = await _read(node.database, drawn)
    if value is not None and not answers[entry.number].is_disputed(label.question):
        raise FailedPrecondition("The labellers do not differ here, so there is nothing to settle.")
    labels = Jsonb({str(label.question): value})
    await SQL["settle"].run(node.database, job_id=drawn.job.id, key=entry.key, labels=labels)
    return label


async def decisions(drawn: Drawn, entries: Sequence[Entry]) -> Decisions:
    """Return what was settled, or else what most of those who finished the answer said."""
    answers = await _read(drawn.database, drawn)
    return {
        entry.key: {n: answers[entry.number].decision(n) for n in range(1, entry.questions + 1)}
        for entry in entries
        if answers[entry.number].finished
    }


async def progress(drawn: Drawn) -> pb.DrawProgress:
    """Count who has labelled what, and find where they differ."""
    answers = await _read(drawn.database, drawn)
    votes = []
    conflicts = []
    for entry in await drawn.entries():
        answer = answers[entry.number]
        for question in range(1, entry.questions + 1):
            votes += [(entry.item_id, *two) for two in combinations(map(sign, answer.votes(question)), 2)]
            if answer.is_disputed(question):
                conflicts.append((question in answer.settled, entry, question))
    made = pb.DrawProgress(
        draw=drawn.draw,
        finished=sum(1 for answer in answers.values() if answer.finished),
        labellers=Counter(work["name"] for answer in answers.values() for work in answer.finished),
        agreement=vote_agreement(votes),
        unsettled=sum(1 for is_settled, _, _ in conflicts if not is_settled),
    )
    listed = sorted(conflicts, key=lambda conflict: conflict[0])[:_LISTED_CONFLICTS]
    results = await drawn.results([entry for _, entry, _ in listed])
    for is_settled, entry, question in listed:
        answer, result = answers[entry.number], results[entry.key]
        conflict = made.conflicts.add(answer=drawn.questions.blind(result, entry.number), question=question)
        for work in answer.finished:
            conflict.labels.append(_label(drawn, entry, result, question, work["labels"][question]))
            conflict.labels[-1].labeller = work["name"]
        if is_settled:
            conflict.settlement.CopyFrom(_label(drawn, entry, result, question, answer.settled[question]))
        if made.ByteSize() > limits.PAGE_BYTES // 2:
            break
    return made


def _next_for(labeller: str, name: str, entries: list[Entry], answers: dict[int, _Answer]) -> Entry | None:
    """Choose the answer that this person had begun, else the first that needs somebody, else any open one."""
    wanted = []
    taken_by_others = []
    for place, entry in enumerate(entries, 1):
        answer = answers[entry.number]
        own = answer.by_labeller.get(labeller)
        # By name, so that nobody is their own second opinion under another key.
        if any(work["name"].casefold() == name.casefold() for work in answer.finished):
            continue
        if own and (own["labels"] or not answer.finished):
            return entry
        others = [work for work in answer.by_labeller.values() if work is not own]
        opinions = sum(work["finished"] or work["recent"] for work in others)
        if opinions < (2 if place % _SECOND_OPINION_EVERY == 0 else 1):
            wanted.append(entry)
        elif not answer.finished:
            taken_by_others.append(entry)
    return next(iter(wanted + taken_by_others), None)


async def _read(connection: Connection | Database, drawn: Drawn) -> dict[int, _Answer]:
    answers: dict[int, _Answer] = defaultdict(_Answer)
    for row in await SQL["labels"].all(connection, draw_id=drawn.draw.id, job_id=drawn.job.id, lease=_LEASE):
        row["labels"] = {int(question): value for question, value in row["labels"].items()}
        if row["labeller"]:
            answers[row["number"]].by_labeller[row["labeller"]] = row
        else:
            answers[row["number"]].settled = row["labels"]
    return answers


def _identify(who: Principal, name: str) -> tuple[str, str]:
    check_text("`labeller`", name, limits.NAME_CHARS)
    return who.person(name)


def _check_question(entry: Entry, question: int) -> None:
    if not 1 <= question <= entry.questions:
        raise InvalidArgument(
            f"Answer {entry.number} has the questions 1 to {entry.questions}, not {question}."
        )


def _label(drawn: Drawn, entry: Entry, result: ItemResult, question: int, value: int) -> pb.Label:
    label = drawn.questions.label_of(value, result)
    label.MergeFrom(pb.Label(draw=drawn.draw.id, number=entry.number, question=question))
    return label
