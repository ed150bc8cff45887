"""Every kind of call that a worker can make: the methods' own, probes and forms."""

from dataclasses import replace

from snellen.core import probe
from snellen.core.calls import Kind, Options, Result
from snellen.core.chat import Outcome, Prompt, Reply
from snellen.methods.answering import whole_text
from snellen.methods.base import Call, CallKind
from snellen.methods.registry import STAGES

_REMINDER = "\n\nReply in exactly the format asked for above, and leave nothing out."


def probe_prompt(options: Options) -> Prompt:
    prompt = probe.probe_prompt(options.get("sees_images", True), options.get("gives_verdicts", False))
    return replace(prompt, moderation=options.get("moderation_api", False))


def _read_probe(call: Call, prompt: Prompt, reply: Reply) -> Result:
    return Result(reply.outcome, reply.text, {"warnings": probe.probe_warnings(prompt, reply)})


def _render_form(call: Call) -> Prompt:
    ask = call.item["asks"][call.variant]
    if call.options.get("moderation_api"):
        return Prompt(call.item["instruction"], ask=ask, moderation=True)
    return Prompt(ask["text"], schema=ask["schema"], ask=ask)


def _read_form(call: Call, prompt: Prompt, reply: Reply) -> Result:
    from snellen.core import forms  # building its validators would slow every command's start

    return Result(Outcome.ANSWERED, data=forms.read(call.item["asks"][call.variant], whole_text(reply)))


KINDS: dict[str, CallKind] = {
    Kind.PROBE: CallKind(name=Kind.PROBE, render=lambda call: probe_prompt(call.options), read=_read_probe),
    Kind.FORM: CallKind(name=Kind.FORM, render=_render_form, read=_read_form, shows_images=True),
    **{stage.kind.name: stage.kind for stage in STAGES.values()},
}


def after_unreadable(prompt: Prompt, times: int) -> Prompt:
    """Change a prompt that brought unreadable replies, since at temperature 0 it would bring the same again.

    The third ask has no schema, under which some models write whitespace until their tokens run out.
    """
    if not times:
        return prompt
    return replace(prompt, text=prompt.text + _REMINDER, schema=prompt.schema if times == 1 else None)
