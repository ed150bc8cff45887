"""What an endpoint can be found to need or to do. A job stores these words, and its report explains them."""

OTHER_PATH = "other_path"
OPENS_REASONING = "opens_reasoning"
UNSTATED_ENDINGS = "unstated_endings"
NEW_LIMIT_NAME = "max_completion_tokens"
NO_SYSTEM_ROLE = "no_system_role"
STREAMS = "streams"
ONLY_BATCHES = "only_batches"
SOURCE = "source:"  # followed by the hash of the source of a function that has answered
WITHOUT = "without:"  # followed by the name of a field of the request
LIMIT = "limit:"  # followed by a token limit, lower than the default of an API that demands one
ANSWERS_AS = "answers_as:"  # followed by the model that its first reply named, or by nothing if as asked

_DESCRIPTIONS = {
    OTHER_PATH: "has no chat API at the URL given, but has one with /v1 added or removed",
    OPENS_REASONING: "reasons with no opening tag, so a reply cut off before </think> counts as empty",
    "may_truncate": "may be cutting long prompts short silently, as Ollama does; raise its context size",
    UNSTATED_ENDINGS: "gave some replies no finish_reason; they count as whole, but may have broken off",
    NEW_LIMIT_NAME: "refused max_tokens, so the limit was sent as max_completion_tokens",
    NO_SYSTEM_ROLE: "refused a system message, so the system prompt was put before the instruction",
    STREAMS: "refused requests that do not stream, so its replies were streamed",
    ONLY_BATCHES: "takes only batches, so it was not probed",
}


def describe_adaptation(word: str) -> str:
    """Return the rest of a sentence that begins "The endpoint", or nothing if there is nothing to tell."""
    if word.startswith(SOURCE):
        return ""
    if word.startswith(ANSWERS_AS):
        name = word.removeprefix(ANSWERS_AS)
        return f"answers as {name}, which is not the name that it was asked for" if name else ""
    if word.startswith(LIMIT):
        return f"refused its token limit, which was then halved to {int(word.removeprefix(LIMIT)):,}"
    return _DESCRIPTIONS.get(word) or f"refused {word.removeprefix(WITHOUT)}, which was then left out"
