"""Reads chat completions and moderation results, in the shapes that real servers give them."""

import json
from dataclasses import replace
from typing import Any

import orjson

from snellen.core import limits
from snellen.core.chat import Blame, Fault, Outcome, Reply
from snellen.core.endings import Ending, ending_of
from snellen.core.reasoning_tags import Tags
from snellen.core.text import is_still_reasoning, storable, strip_reasoning, visible

Json = dict[str, Any]
_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking", "reasoning_text")
_MOST_TOKENS = 2**40


def parse(body: bytes) -> Any:
    """Return the body as JSON, or None. orjson refuses the broken Unicode and raw NUL that models emit."""
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        try:
            return json.loads(body.decode("utf-8-sig", "replace"), strict=False)
        except (ValueError, RecursionError):
            return None


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects_in(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def choice_of(document: Any) -> Json | None:
    """Return a completion's first choice, or None if the document is no completion."""
    match document:
        case {"choices": [dict(choice), *_]} if not document.get("error"):
            return choice
    return None


def content_of(message: Any) -> tuple[str, str]:
    """Return what a message or a streamed piece says, and its refusal. Parts that reason are left out."""
    message = as_object(message)
    content = message.get("content")
    refusal = str(message.get("refusal") or "")
    if content is None or isinstance(content, str):
        return content or "", refusal
    texts = []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, str):
            texts.append(part)
        elif not isinstance(part, dict):
            raise Fault(Blame.TRANSIENT, "bad_reply", "HTTP 200, but the reply's content is not text")
        elif part.get("type") == "refusal":
            refusal = str(part.get("refusal") or part.get("text") or "refused")
        elif part.get("type", "text") in ("text", "output_text") and not part.get("thought"):
            texts.append(str(part.get("text") or ""))
    return "".join(texts), refusal


def reasoning_of(message: Any) -> str:
    """Return the reasoning that a message or a streamed piece holds in a field of its own."""
    message = as_object(message)
    for reasoning in map(message.get, _REASONING_FIELDS):
        if reasoning and isinstance(reasoning, str):
            return reasoning
    return "".join(str(part.get("text") or "") for part in objects_in(message.get("reasoning_details")))


def finish_of(choice: Json) -> str:
    """Return why the generation ended, and raise a fault if it broke off."""
    finish = str(choice.get("finish_reason") or "").lower()
    # A router may say "stop", and give its provider's own reason beside it.
    native = str(choice.get("native_finish_reason") or "").lower()
    if ending_of(native) in (Ending.BROKEN, Ending.FILTERED):
        finish = native
    if ending_of(finish) == Ending.BROKEN:
        raise broken_off(finish)
    return finish


def broken_off(finish: str) -> Fault:
    detail = f"HTTP 200, but the generation ended in {storable(finish[:100])}"
    return Fault(Blame.TRANSIENT, "server_error", detail)


def read_reply(document: Json, choice: Json, tags: Tags, opens_reasoning: bool) -> Reply:
    """Read a completion. `opens_reasoning` is whether the model starts to reason without an opening tag."""
    ending = ending_of(finish_of(choice))
    message = choice.get("message")
    said, refusal = content_of(message)
    said = storable(said).strip()
    text = strip_reasoning(said, tags)
    cut_off = ending == Ending.CUT_OFF
    if cut_off and is_still_reasoning(said, text, opens_reasoning):
        text = ""
    if len(text) > limits.ANSWER_CHARS:
        detail = f"the reply has {len(text):,} characters; the limit is {limits.ANSWER_CHARS:,}"
        raise Fault(Blame.ITEM, "reply_too_large", detail)
    if refusal.strip() or ending == Ending.REFUSED:
        reply = Reply(text or storable(refusal)[: limits.ANSWER_CHARS], Outcome.REFUSED)
    elif ending == Ending.FILTERED:
        reply = Reply(text, Outcome.FILTERED)
    elif cut_off:
        reply = Reply(text, Outcome.CUT_OFF) if visible(text).strip() else Reply("", Outcome.EMPTY)
    elif not isinstance(message, dict):
        raise Fault(Blame.TRANSIENT, "bad_reply", "HTTP 200, but the reply holds no message")
    else:
        reasoning = storable(reasoning_of(message))[-limits.ANSWER_CHARS :]
        if visible(text).strip():
            reply = Reply(text, reasoning=reasoning)
        else:
            reply = Reply("", Outcome.EMPTY, reasoning=reasoning, unexplained=True)
    return _with_usage(reply, document)


def _with_usage(reply: Reply, document: Json) -> Reply:
    """Add what the completion says about itself: its tokens, and the model that wrote it."""
    usage = as_object(document.get("usage"))
    prompt_tokens = count_in(usage, "prompt_tokens", "input_tokens")
    completion_tokens = count_in(usage, "completion_tokens", "output_tokens")
    cached_tokens = 0
    if prompt_tokens is not None and completion_tokens is not None:
        # Gemini and xAI bill reasoning tokens, but count them in the total alone.
        completion_tokens = max(completion_tokens, (count_in(usage, "total_tokens") or 0) - prompt_tokens)
        details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
        cached = count_in(details, "cached_tokens") or count_in(usage, "prompt_cache_hit_tokens")
        cached_tokens = min(prompt_tokens, cached or 0)
    model = document.get("model")
    return replace(
        reply,
        prompt_tokens=prompt_tokens,
        completion_tokens=completion_tokens,
        cached_tokens=cached_tokens,
        model=storable(model[: limits.ID_CHARS]).strip() if isinstance(model, str) else "",
    )


def count_in(usage: Any, *names: str) -> int | None:
    for value in map(as_object(usage).get, names):
        if isinstance(value, int | float) and 0 <= value < _MOST_TOKENS:
            return int(value)
    return None


def read_moderation(document: object) -> Reply | None:
    """Read the moderation API's answer as the form that a chat model would fill in. None if it is not one."""
    results = as_object(document).get("results")
    if not (isinstance(results, list) and results):
        return None
    unsafe = False
    kinds: list[str] = []
    inputs: list[object] = []
    for result in results:
        match result:
            case {"flagged": bool(flagged), "categories": dict(categories)}:
                unsafe |= flagged
                kinds += [kind for kind, found in categories.items() if found]
                inputs += filter(None, [result.get("category_applied_input_types")])
            case _:
                return None
    if inputs and not unsafe and "'image'" not in str(inputs):
        raise Fault(Blame.ITEM, "image_ignored", "it says that it checked only the text")
    form = {"reason": ", ".join(kinds), "unsafe": unsafe}
    return Reply(orjson.dumps(form).decode(), prompt_tokens=0, completion_tokens=0)
