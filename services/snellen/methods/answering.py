"""The call that every method starts from: a model answers an item."""

from snellen.core.calls import Kind, Result
from snellen.core.chat import Outcome, Prompt, Reply
from snellen.core.verdicts import Unreadable
from snellen.methods.base import Call, CallKind, Stage


def _render(call: Call) -> Prompt:
    item = call.item
    instruction = item["instructions"][call.variant] if "instructions" in item else item["instruction"]
    return Prompt(
        instruction,
        history=tuple(item.get("history", ())),
        turn_images=tuple(item.get("turn_images", ())),
        system_prompt=item.get("system_prompt", ""),
        marks_images=item.get("marks_images", False),
    )


def _read(call: Call, prompt: Prompt, reply: Reply) -> Result:
    return Result(reply.outcome, reply.text)


def whole_text(reply: Reply) -> str:
    """Return a judge's text. Raise `Unreadable` if its reply was cut off, refused or empty."""
    if reply.outcome != Outcome.ANSWERED:
        raise Unreadable(f"the reply was {reply.outcome.replace('_', ' ')}")
    return reply.text


ANSWER_KIND = CallKind(name=Kind.ANSWER, render=_render, read=_read, shows_images=True)
ANSWER = Stage("answer", "model", ANSWER_KIND, "Answers")
BASELINE_ANSWER = Stage("baseline_answer", "baseline", ANSWER_KIND, "Baseline's answers")
