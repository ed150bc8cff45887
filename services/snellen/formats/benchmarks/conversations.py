"""Reads what a model is asked: a row's question, context, system prompt and earlier turns."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from snellen.formats.benchmarks.columns import Fields
from snellen.formats.problems import BadCell
from snellen.formats.tables.cells import INSTRUCTION, first, is_nothing, show, to_text, unpack
from snellen.v1.rubrics_pb2 import Item

_MARK = "<image>"
_FIRST_MARK = re.compile(r"<image[ _]?1>")
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model"), "assistant"),
}
_IMAGE_KEYS = ("image_url", "image", "images", "url", "path")


@dataclass
class _Message:
    """`images` has a cell for each image, or None where that is the next of the row's own images."""

    role: str
    text: str
    images: list[object] = field(default_factory=list)


class Conversation:
    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        examples = _messages(fields, "examples")
        messages = [*examples, *_messages(fields, "history"), *_messages(fields, "messages")]
        question = to_text(fields.take("instruction"), "instruction").strip()
        if not (messages and messages[-1].role == "user"):
            if fields.source("messages") in fields.read and not question:
                raise BadCell(
                    "the conversation must end with the user's question; the right reply goes in `answer`"
                )
            said = [each.text.replace(_MARK, "").strip() for each in messages[len(examples) :]]
            if fields.source("messages") in fields.read and question in said:
                raise BadCell(
                    "the conversation holds the question's answer, so models would be shown it; "
                    f"give --column metadata={fields.source('messages')}"
                )
            messages.append(_with_marks("user", question))
        elif question not in messages[-1].text:
            raise BadCell(
                "the conversation ends with one question and the row has another; to ask the conversation's, "
                f"give --column metadata={fields.source('instruction')}"
            )
        system = [to_text(fields.take("system"), "system").strip()]
        system += [message.text for message in messages if message.role == "system"]
        self._system = "\n\n".join(filter(None, system))
        self._turns = [message for message in messages if message.role != "system"]
        if [turn.role for turn in self._turns[:-1]] != ["user", "assistant"] * (len(self._turns) // 2):
            raise BadCell("the conversation's turns must alternate between the user and the assistant")
        self._example_turns = sum(message.role != "system" for message in examples)

    def fill(self, item: Item) -> None:
        """Give an item that has its options its system prompt, earlier turns and question."""
        item.system_prompt = self._system
        # Beside a multiple-choice question a hint is its context. Elsewhere it may give the answer away.
        has_hint = bool(item.options) or "hint" in self._fields.chosen
        item.instruction = _with_context(self._turns[-1].text, self._fields, has_hint=has_hint)
        if self._fields.source("video"):
            item.instruction = item.instruction.replace("<video>", "").strip()
        for asked, answered in zip(self._turns[:-1:2], self._turns[1::2], strict=True):
            item.turns.add(question=asked.text, answer=answered.text)

    def place_images(
        self, item: Item, own: list[bytes], read: Callable[[object], list[bytes]]
    ) -> list[bytes]:
        """Return all the item's images in order, and record which turn each goes with.

        Those of the row's `own` that no mark places go with the first question after the examples.
        """
        questions = self._turns[::2]
        if len(questions) == 1 and all(cell is None for cell in questions[0].images):
            return own
        left = list(own)
        by_turn: list[list[bytes]] = []
        for question in questions:
            by_turn.append([])
            for cell in question.images:
                if cell is None and not left:
                    raise BadCell(f"the conversation has more {_MARK} marks than the row has images")
                by_turn[-1] += [left.pop(0)] if cell is None else read(cell)
        by_turn[self._example_turns // 2] += left
        if any(by_turn[: self._example_turns // 2]) and (mark := _FIRST_MARK.search(item.instruction)):
            raise BadCell(f"{mark[0]} would be an example's image; write {_MARK} for the question's own")
        for turn, images in zip(item.turns, by_turn, strict=False):
            turn.image_count = len(images)
        return [image for images in by_turn for image in images]


def _with_context(question: str, fields: Fields, *, has_hint: bool) -> str:
    """Put the row's context, and its hint if that is to be sent, before the question."""
    if has_hint and fields.source("hint") and not is_nothing(fields.peek("hint")):
        question = f"Hint: {to_text(fields.take('hint'), 'hint').strip()}\n{question}".strip()
    parts = []
    for name in fields.columns["context"]:
        cell = fields.cells[name]
        text = "\n\n".join(
            to_text(each, name).strip() for each in (cell if isinstance(cell, list) else [cell])
        )
        if text and not is_nothing(text) and text not in question:
            fields.take_column(name, "context")
            parts.append(text)
    return "\n\n".join([*parts, question]).strip()


def _messages(fields: Fields, meaning: str) -> list[_Message]:
    name = fields.source(meaning)
    if name is None:
        return []
    cell = fields.cells[name]
    is_count = isinstance(cell, int | float) or (isinstance(cell, str) and cell.strip().isdigit())
    if is_nothing(cell) or is_count:
        return []
    entries = unpack(fields.take(meaning), name)
    try:
        if not isinstance(entries, list | tuple):
            raise BadCell(f"must be a list of turns, not {show(entries)}")
        return [message for entry in entries for message in _entry(entry)]
    except BadCell as error:
        raise BadCell(f"{name}: {error}. If models need not see it, give --column metadata={name}") from None


def _entry(entry: object) -> list[_Message]:
    """Read a message in OpenAI's or LLaVA's form, or a question with its answer."""
    match entry:
        case {"role": role, "content": content} | {"from": role, "value": content}:
            if str(role).lower() not in _ROLES:
                raise BadCell(f"the role {show(role)} cannot be sent")
            return [_message(_ROLES[str(role).lower()], content)]
        case [question, answer]:
            return [_message("user", question), _message("assistant", answer)]
        case {"answer": answer} if isinstance(entry, dict) and first(entry, INSTRUCTION):
            if unsent := [
                key for key in entry.keys() - {"id", "answer", *INSTRUCTION, *_IMAGE_KEYS} if entry[key]
            ]:
                raise BadCell(
                    f"an example's {show(min(unsent))} cannot be sent; make it part of its question"
                )
            asked = _message("user", first(entry, INSTRUCTION))
            if image := first(entry, _IMAGE_KEYS):
                asked.images = [image]
            return [asked, _message("assistant", answer)]
    raise BadCell(f"a turn must have a role and content, or a question and an answer, not {show(entry)}")


def _message(role: str, content: object) -> _Message:
    if not isinstance(content, list):
        return _with_marks(role, to_text(content, "a turn").strip())
    parts = [_part(role, part) for part in content]
    images = [cell for part in parts for cell in part.images]
    if images and role != "user":
        raise BadCell("only the user's turns can have images")
    return _Message(role, "\n".join(part.text for part in parts), images)


def _part(role: str, part: object) -> _Message:
    kind = part.get("type") if isinstance(part, dict) else None
    if isinstance(part, dict) and kind in ("text", "input_text", "output_text"):
        return _with_marks(role, to_text(part.get("text"), "a turn").strip())
    if isinstance(part, dict) and kind in ("image", "image_url", "input_image"):
        return _Message(role, _MARK, [first(part, _IMAGE_KEYS)])
    raise BadCell(f"a part of a turn must be a text or an image, not {show(part)}")


def _with_marks(role: str, text: str) -> _Message:
    return _Message(role, text, [None] * text.count(_MARK) if role == "user" else [])
