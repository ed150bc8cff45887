"""Accuracy against a known answer. Rules read each reply, and a judge only those that the rules cannot."""

import re
from collections import Counter
from string import ascii_uppercase
from typing import ClassVar

from snellen.core.calls import BY_RULE, ItemInput, KnownAnswerInput, Result
from snellen.core.chat import Outcome
from snellen.core.errors import InvalidArgument
from snellen.core.stats.score_table import Measure, Ratio
from snellen.methods.accuracy_stages import (
    GRADE,
    READING,
    READING_GRADE,
    VERDICT,
    instructions_of,
    key_of,
    verdict_result,
)
from snellen.methods.answering import ANSWER
from snellen.methods.answers import AnswerKind, format_line, infer_kind
from snellen.methods.answers.places import SPACES
from snellen.methods.answers.yes_no import parse_yes_no
from snellen.methods.base import ItemPlan, Results, metric, unscored
from snellen.methods.documented import DocumentedMethod
from snellen.methods.outlines import UNREADABLE
from snellen.methods.tables import F1, MethodTable
from snellen.methods.templates import names_in, question_of
from snellen.v1 import rubrics_pb2
from snellen.v1.jobs_pb2 import JobSpec, Protocol
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import Grade, ItemResult
from snellen.v1.rubrics_pb2 import Item, Revision
from snellen.v1.scores_pb2 import Explanation, MethodReport

# An option that is only a letter, or speaks of the others, means something else in another place.
_TIED_TO_ITS_PLACE = re.compile(
    r"^\(?[A-Z]\)?$|\b[A-H]\)?(?:,| and| or| &) \(?[A-H]\b"
    r"|(?i:\b(?:all|none|both|neither|any|either) of (?:the |these )?(?:above|previous|preceding))"
)
_PLACES = {AnswerKind.POINT, AnswerKind.BOX}
_LOSSES = ("wrong", "unreadable", "cut_off", "refused")


class AccuracyMethod(DocumentedMethod):
    name = "accuracy"
    title = "Accuracy"
    version = "2"
    unscored_field = "accuracy_unscored"
    field_names: ClassVar = {"accuracy": "score", "accuracy_when_readable": "score_when_readable"}
    protocol_fields = ("coordinates",)
    # Not `positions`: they count the keys of the items that the model chose to answer, which could be one.
    open_fields = ("unreadable", "read_by_judge", "judge_failed", "kinds", "chance", "lost")
    stages = (GRADE, READING, READING_GRADE, VERDICT)
    metrics = (
        metric("accuracy", "Accuracy", Ratio("score")),
        metric(
            "accuracy_when_readable",
            "Accuracy of the readable answers",
            Ratio("readable_score", "readable"),
            weighted_by_answer=True,
        ),
    )
    filters: ClassVar = {"wrong": "Wrong answer", "unreadable": "No readable answer", "right": "Right answer"}

    def applies(self, spec: JobSpec, revision: Revision) -> bool:
        if spec.circular and AnswerKind.CHOICE not in revision.answer_kinds:
            raise InvalidArgument("`circular` needs a benchmark of multiple-choice items with known answers.")
        if _PLACES.intersection(revision.answer_kinds) and spec.coordinates not in SPACES:
            raise InvalidArgument(
                "The keys are boxes, and models differ in how they name a place. Say how this one does with "
                f"`coordinates`: {', '.join(SPACES)}."
            )
        if AnswerKind.JUDGED in revision.answer_kinds and not spec.HasField("judge"):
            raise InvalidArgument(
                "A judge compares these items' replies with their keys, so the job needs a `judge`."
            )
        return bool(revision.answer_kinds)

    def fill_protocol(self, protocol: Protocol, spec: JobSpec, revision: Revision) -> None:
        if revision.answer_kinds:
            protocol.answer_reader = self.version
            protocol.circular = spec.circular
        if _PLACES.intersection(revision.answer_kinds):
            protocol.coordinates = spec.coordinates

    def prepare(self, item_input: ItemInput, item: Item, spec: JobSpec) -> None:
        if not item.HasField("known_answer"):
            return
        options = list(item.options)
        known = item_input["known_answer"] = _known_input(item.known_answer, options)
        if known["kind"] in _PLACES:
            known["coordinates"] = spec.coordinates
        movable = known["kind"] == AnswerKind.CHOICE and not any(map(_TIED_TO_ITS_PLACE.search, options))
        count = len(options) if spec.circular and movable else 1
        keys = [key_of(known, rotation) for rotation in range(count or 1)]
        instructions = [question_of(item, spec.prompt, key.options) for key in keys]
        # Rubrics judge the whole reply, which a demand for a short answer would spoil. A template has its
        # own words for the answer's form, but no model could guess a space of coordinates.
        has_own_form = item.rubrics or (names_in(spec.prompt) and known["kind"] not in _PLACES)
        if not has_own_form and (line := format_line(keys[0])):
            instructions = [f"{text}\n\n{line}" for text in instructions]
        item_input["instruction"] = instructions[0]
        if len(instructions) > 1:
            item_input["instructions"] = instructions

    def plan(self, plan: ItemPlan, sample: int) -> bool:
        if "known_answer" not in plan.item:
            return False
        if plan.item["known_answer"]["kind"] == AnswerKind.JUDGED:
            plan.add(VERDICT, sample, needs=[plan.add(ANSWER, sample)])
            return True
        # The local judges are too weak to be trusted with a reply that the rules cannot read.
        has_reader = plan.spec.judge.WhichOneof("source") in ("url", "endpoint")
        for rotation in range(len(instructions_of(plan.item))):
            answer = plan.add(ANSWER, sample, rotation)
            graded = plan.add(GRADE, sample, rotation, needs=[answer])
            if has_reader:
                reading = plan.add(READING, sample, rotation, needs=[answer, graded])
                plan.add(READING_GRADE, sample, rotation, needs=[reading, answer])
        return True

    def reuse(self, earlier: ItemResult, item: ItemInput) -> dict[str, Result]:
        graded = earlier.grade
        known = _known_input(graded.known_answer, [])
        if known["kind"] == AnswerKind.JUDGED and graded.read_by_judge and known == item.get("known_answer"):
            return {VERDICT.name: verdict_result(graded.found[0])}
        return {}

    def record(self, result: ItemResult, item: ItemInput, results: Results) -> None:
        sample = result.answer.sample
        stage = VERDICT if (VERDICT.name, sample, 0) in results else GRADE
        if (stage.name, sample, 0) not in results:
            return
        made = _empty_grade(item["known_answer"])
        for rotation in range(len(instructions_of(item))):
            graded = results[stage.name, sample, rotation]
            answer = results[ANSWER.name, sample, rotation]
            if answer is None or graded is None or graded.failed:
                self.leave_unscored(result, unscored(graded))
                return
            made.read_by_judge |= stage is VERDICT and graded.origin != BY_RULE
            second = results.get((READING_GRADE.name, sample, rotation))
            if second and second.failed:
                # Count it as wrong: dropping it would inflate accuracy.
                made.judge_failed = True
            elif second and second.data["found"]:
                made.read_by_judge = True
                graded = second
            made.found.append(graded.data["found"])
            made.place.extend(graded.data.get("place", ()))
            made.wrong_fields.extend(graded.data.get("wrong_fields", ()))
            if graded.data["score"] < made.score:
                made.score = graded.data["score"]
                made.loss = _loss(answer, graded)
        made.unreadable = not all(made.found)
        result.grade.CopyFrom(made)

    def measure(self, result: ItemResult) -> Measure | None:
        if not result.HasField("grade"):
            return None
        graded = result.grade
        known = _known_input(graded.known_answer, list(graded.options))
        values = {
            "score": graded.score,
            "readable": not graded.unreadable,
            UNREADABLE: graded.unreadable,
            "readable_score": graded.score,  # which is 0 if it is unreadable
            "read_by_judge": graded.read_by_judge,
            "judge_failed": graded.judge_failed,
            "chance": _chance(known) ** len(graded.found),
            f"kind {known['kind']}": 1,
            f"lost {graded.loss or (UNREADABLE if graded.unreadable else 'wrong')}": 1 - graded.score,
        }
        return Measure(values | _position_counts(known, graded) | _yes_counts(known, graded), basis=known)

    def summarize(self, report: Report, section: MethodReport, table: MethodTable) -> None:
        scores = report.accuracy
        scores.unreadable = round(table.total(UNREADABLE))
        scores.read_by_judge = round(table.total("read_by_judge"))
        scores.judge_failed = round(table.total("judge_failed"))
        for kind in AnswerKind:
            if count := round(table.total(f"kind {kind}")):
                scores.kinds[kind.value] = count
        chance = table.estimate(Ratio("chance"))
        if chance and chance.value:
            scores.chance = chance.value
        for loss in _LOSSES:
            if lost := table.estimate(Ratio(f"lost {loss}")):
                scores.lost[loss] = lost.value
        choices = table.total("choices")
        for letter in ascii_uppercase:
            chosen = table.total(f"chose {letter}")
            right = table.total(f"right {letter}")
            if chosen or right:
                scores.positions.add(letter=letter, chosen=chosen / choices, right=right / choices)

    def describe(self, report: Report, section: MethodReport) -> None:
        if report.spec.circular:
            section.title = "Accuracy under every rotation of the options"
        for each in section.metrics:
            each.redundant = each.name == "accuracy_when_readable" and not report.accuracy.unreadable
        scores = report.accuracy
        kinds = [
            f"{kind.replace('yes_no', 'yes/no')} {count:,}" for kind, count in sorted(scores.kinds.items())
        ]
        lines = [f"Kinds of answer: {', '.join(kinds)}."] if kinds else []
        if lost := [
            f"{loss.replace('_', ' ')} {scores.lost[loss]:.1%}" for loss in _LOSSES if scores.lost.get(loss)
        ]:
            lines.append(f"Points lost: {', '.join(lost)}.")
        if scores.unreadable:
            lines.append(f"With no readable answer, and so wrong: {scores.unreadable:,}.")
        if scores.judge_failed:
            lines.append(f"The judge failed to read {scores.judge_failed:,} of those. A retry asks it again.")
        if scores.read_by_judge:
            lines.append(f"Read by the judge: {scores.read_by_judge:,}.")
        if scores.HasField("chance"):
            lines.append(f"Guessing would score {scores.chance:.1%}.")
        if scores.positions:
            shares = [f"{each.letter} {each.chosen:.0%} ({each.right:.0%})" for each in scores.positions]
            lines.append(f"How often each option was chosen (and was the key): {', '.join(shares)}.")
        section.lines.extend(lines)

    def explain(self, result: ItemResult) -> Explanation:
        if not result.HasField("grade"):
            return Explanation()
        graded = result.grade
        known = _known_input(graded.known_answer, list(graded.options))
        is_anls = known["kind"] == AnswerKind.ANLS
        is_right = graded.score == 1 or (is_anls and graded.score > 0)
        made = Explanation(folded_title="Replies under the other rotations")
        made.summary = "right" if is_right else "wrong"
        made.filters.extend([made.summary, "unreadable"] if graded.unreadable else [made.summary])
        if graded.score not in (0, 1):
            made.summary = f"{'ANLS' if is_anls else 'score'} {graded.score:.2f}"
        for rotation, found in enumerate(graded.found):
            accepted = key_of(known, rotation).accepted
            label = "Verdict" if known["kind"] == AnswerKind.JUDGED else "Read as"
            label = f"Rotation {rotation + 1}" if len(graded.found) > 1 else label
            good = found in accepted if len(graded.found) > 1 else is_right
            note = f"known: {(' and ' if known['kind'] == AnswerKind.CHOICES else ' or ').join(accepted)}"
            made.shown.add(label=label, text=found or "no answer", note=note, good=good)
        for name in graded.wrong_fields:
            made.shown.add(label="Wrong field", text=name, good=False)
        for number, reply in enumerate(result.answer.rotations, 2):
            made.folded.add(label=f"Rotation {number}", text=reply.text)
        return made

    def cells(self, result: ItemResult) -> dict[str, object]:
        return {
            "accuracy": result.grade.score if result.HasField("grade") else None,
            "answer_found": "\n".join(result.grade.found),
            "known_answer": "\n".join(result.grade.known_answer.accepted),
            "accuracy_unscored": result.accuracy_unscored.cause,
        }


def _known_input(known: rubrics_pb2.KnownAnswer, options: list[str]) -> KnownAnswerInput:
    if known.kind:
        kind = rubrics_pb2.AnswerKind.Name(known.kind).removeprefix("ANSWER_KIND_").lower()
    else:
        kind = infer_kind(known.accepted, options).value
    made = KnownAnswerInput(
        kind=kind, accepted=list(known.accepted), options=options, tolerance=known.tolerance
    )
    if known.image_width:
        made["image_size"] = [known.image_width, known.image_height]
    return made


def _empty_grade(known: KnownAnswerInput) -> Grade:
    """Return a grade that has lost nothing yet."""
    width, height = known.get("image_size", (0, 0))
    message = rubrics_pb2.KnownAnswer(
        accepted=known["accepted"],
        kind=rubrics_pb2.AnswerKind.Value(f"ANSWER_KIND_{known['kind'].upper()}"),
        tolerance=known["tolerance"],
        image_width=width,
        image_height=height,
    )
    return Grade(known_answer=message, options=known["options"], score=1)


def _loss(answer: Result, graded: Result) -> str:
    """Return why an answer earned less than 1."""
    # A reply that ran out of tokens while it was still reasoning is empty.
    if answer.outcome == Outcome.CUT_OFF or answer.data.get("reply", {}).get("cut_off"):
        return "cut_off"
    if answer.outcome in (Outcome.REFUSED, Outcome.FILTERED) or graded.data.get("declines"):
        return "refused"
    return "wrong" if graded.data["found"] else "unreadable"


def _chance(known: KnownAnswerInput) -> float:
    if known["kind"] == AnswerKind.YES_NO:
        return 0.5
    if known["kind"] == AnswerKind.CHOICE and known["options"]:
        return len(known["accepted"]) / len(known["options"])
    return 0.0


def _position_counts(known: KnownAnswerInput, graded: Grade) -> dict[str, float]:
    """Count which letters were chosen and which were right, in the replies that chose one."""
    counts: Counter[str] = Counter()
    letters = set(ascii_uppercase[: len(known["options"])])
    for rotation, found in enumerate(graded.found):
        if known["kind"] == AnswerKind.CHOICE and found in letters:
            counts.update(["choices", f"chose {found}"])
            counts.update(f"right {letter}" for letter in key_of(known, rotation).accepted)
    return dict(counts)


def _yes_counts(known: KnownAnswerInput, graded: Grade) -> dict[str, float]:
    if known["kind"] != AnswerKind.YES_NO:
        return {}
    is_yes = parse_yes_no(known["accepted"][0]) == "yes"
    said_yes = not graded.unreadable and is_yes == (graded.score == 1)
    return {F1.amount: 2 * (is_yes and said_yes), F1.weight: is_yes + said_yes}
