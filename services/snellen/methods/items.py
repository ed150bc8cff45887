"""Turns the API's items and answers into what the ledger stores, and back."""

import string
from collections.abc import Mapping, Sequence

from snellen.core import limits
from snellen.core.calls import CallKey, ItemInput, Result, RubricInput, failure
from snellen.core.chat import IMAGE_MARK, Outcome
from snellen.core.checks import check_count, check_name, check_range, check_text
from snellen.core.errors import InvalidArgument
from snellen.core.failure_markers import is_failure_marker
from snellen.core.messages import digest
from snellen.core.polarity import is_negative
from snellen.core.prompts import DEFAULT_INSTRUCTION
from snellen.core.text import storable, strip_reasoning, visible
from snellen.methods.templates import question_of
from snellen.v1 import results_pb2, rubrics_pb2
from snellen.v1.rubrics_pb2 import (
    POLARITY_NEGATIVE,
    POLARITY_POSITIVE,
    RUBRIC_KIND_EASY_WRONG,
    RUBRIC_KIND_MUST_RIGHT,
)

GIVEN = "given"  # the origin of an uploaded result
_MOST_USES = 16
_LETTERS = {RUBRIC_KIND_MUST_RIGHT: "M", RUBRIC_KIND_EASY_WRONG: "E"}


def complete_rubrics(rubrics: Sequence[rubrics_pb2.Rubric]) -> None:
    """Check one item's rubrics, and fill in their ids and polarities."""
    check_count("rubrics", rubrics, limits.RUBRICS_PER_ITEM)
    counts = {"M": 0, "E": 0}
    ids = set()
    for place, rubric in enumerate(rubrics, 1):
        if rubric.kind not in _LETTERS:
            raise InvalidArgument(f"Rubric {place} needs a kind: Must-Right or Easy-Wrong.")
        letter = _LETTERS[rubric.kind]
        counts[letter] += 1
        check_text(f"The id of rubric {place}", rubric.id, limits.ID_CHARS)
        rubric.id = rubric.id or f"{letter}{counts[letter]}"
        if rubric.id in ids:
            raise InvalidArgument(f"Two rubrics have the id {rubric.id!r}.")
        ids.add(rubric.id)
        check_text(f"The text of rubric {rubric.id}", rubric.text, limits.RUBRIC_CHARS, required=True)
        for name in ("author", "answer_model", "reviewer"):
            check_text(f"The {name} of rubric {rubric.id}", getattr(rubric.origin, name), limits.ID_CHARS)
        check_text(f"The origin of rubric {rubric.id}", rubric.origin.answer, limits.ANSWER_CHARS)
        if rubric.polarity not in (POLARITY_POSITIVE, POLARITY_NEGATIVE):
            rubric.polarity = POLARITY_NEGATIVE if is_negative(rubric.text) else POLARITY_POSITIVE
        if not rubric.origin.ByteSize():
            rubric.ClearField("origin")


def input_hash(images: Sequence[str], *instructions: str, before: Sequence[object] = ()) -> str:
    """Hash what a model is shown. Answers can be compared only if their hashes are equal."""
    return digest(["input 1", list(images), *(each or DEFAULT_INSTRUCTION for each in instructions), *before])


def hash_of(item: ItemInput) -> str:
    conversation = [item.get("system_prompt"), item.get("history"), item.get("turn_images")]
    instructions = item.get("instructions", [item["instruction"]])
    return input_hash(item["images"], *instructions, before=conversation if any(conversation) else ())


def rubric_input(rubric: rubrics_pb2.Rubric) -> RubricInput:
    return RubricInput(
        id=rubric.id,
        text=rubric.text,
        must_right=rubric.kind == RUBRIC_KIND_MUST_RIGHT,
        negative=rubric.polarity == POLARITY_NEGATIVE,
    )


def input_of(item: rubrics_pb2.Item, revision: str, prompt: str = "") -> ItemInput:
    """Return an item as the ledger stores it. A job's methods may add to that: see `plans.input_for`."""
    instruction = question_of(item, prompt)
    item_input = ItemInput(
        item_id=item.id,
        instruction=instruction,
        rubrics=[rubric_input(rubric) for rubric in item.rubrics],
        images=list(item.images),
        revision=revision,
        domain=item.domain,
        input_hash="",
    )
    if item.system_prompt:
        item_input["system_prompt"] = item.system_prompt
    if item.turns:
        item_input["history"] = [(turn.question, turn.answer) for turn in item.turns]
        item_input["turn_images"] = [turn.image_count for turn in item.turns]
    if item.images and any(map(IMAGE_MARK.search, [instruction, *(turn.question for turn in item.turns)])):
        item_input["marks_images"] = True
    item_input["input_hash"] = hash_of(item_input)
    if tags := {rubric.id: list(rubric.tags) for rubric in item.rubrics if rubric.tags}:
        item_input["tags"] = tags
    # A long value, such as a worked solution, is nothing to slice a report by.
    if metadata := {key: value for key, value in item.metadata.items() if len(value) <= limits.ID_CHARS}:
        item_input["metadata"] = metadata
    return item_input


def inline_input(instruction: str, *, pictures: Sequence[tuple[str, str]]) -> ItemInput:
    """Return the input for a question that is in no benchmark, and so brings its own pictures."""
    check_text("The instruction", instruction, limits.PROMPT_CHARS)
    item_input = input_of(rubrics_pb2.Item(instruction=instruction), "")
    item_input["pictures"] = list(pictures)
    return item_input


def answer_message(
    item: ItemInput, results: Mapping[CallKey, Result | None], stage: str, sample: int
) -> results_pb2.Answer:
    """Return the answer of one stage and sample, with its answers to the item's other instructions."""
    answer = results_pb2.Answer(item_id=item["item_id"], sample=sample, input_hash=item["input_hash"])
    variant = 0
    while (stage, sample, variant) in results:
        message = answer.rotations.add() if variant else answer
        if result := results[stage, sample, variant]:
            message.text = result.text
            facts = result.data.get("reply", {})
            message.usage.update(facts.get("usage", {}))
            message.image_size.extend(facts.get("image_size", ()))
            message.outcome = results_pb2.Outcome.Value(f"OUTCOME_{result.outcome.name}")
        variant += 1
    return answer


def outcome_of(answer: results_pb2.Answer) -> Outcome:
    if not answer.outcome:
        return Outcome.ANSWERED
    return Outcome[results_pb2.Outcome.Name(answer.outcome).removeprefix("OUTCOME_")]


def given_result(answer: results_pb2.Answer) -> Result:
    """Read an answer that exists already by the same rules as an endpoint's."""
    outcome = outcome_of(answer)
    if outcome == Outcome.FAILED:
        return failure("no_answer", "The given answers have none for this item.", GIVEN)
    if not answer.outcome and is_failure_marker(answer.text):
        return failure("no_answer", f"The given answer is a failure's message: {answer.text[:100]!r}", GIVEN)
    text = strip_reasoning(storable(answer.text))
    if not visible(text).strip() and not outcome.forfeits:
        outcome = Outcome.EMPTY
    facts = {"usage": dict(answer.usage), "image_size": list(answer.image_size)}
    data = {"reply": {name: fact for name, fact in facts.items() if fact}} if any(facts.values()) else {}
    return Result(outcome, text, data, origin=GIVEN)


def check_answer(field: str, answer: results_pb2.Answer) -> None:
    """Raise if a given answer is over a limit, and make its text fit to store."""
    check_count(f"{field}'s rotations", answer.rotations, len(string.ascii_uppercase))
    for each in (answer, *answer.rotations):
        if each.outcome not in results_pb2.Outcome.values():
            raise InvalidArgument(f"{field} has an unknown outcome.")
        if each.image_size and (len(each.image_size) != 2 or min(each.image_size) < 1):
            raise InvalidArgument(f"{field}'s image_size must be a width and a height.")
        check_count(f"{field}'s usage", each.usage, _MOST_USES)
        for name, value in each.usage.items():
            check_name(f"A name in {field}'s usage", name)
            check_range(f"{field}'s {name}", value, 0, 10**9)
        each.text = storable(each.text)
        check_text(field, each.text, limits.ANSWER_CHARS)
