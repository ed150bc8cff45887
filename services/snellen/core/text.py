"""Models' text: made fit to store, and rid of reasoning."""

import re

_SURROGATE = re.compile("[\ud800-\udfff]")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]")

_NAMES = ("think", "thinking", "thought", "reasoning", "seed:think")
_CLOSING_OF = {f"<{name}>": f"</{name}>" for name in _NAMES} | {
    "◁think▷": "◁/think▷",
    "[THINK]": "[/THINK]",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_TAGS = (*_CLOSING_OF, *_CLOSING_OF.values())
REASONING_TAG = re.compile("|".join(map(re.escape, _TAGS)))
_LONGEST_TAG = max(map(len, _TAGS))
_TAG_OR_FENCE = re.compile(REASONING_TAG.pattern + "|^ {0,3}```", re.MULTILINE)
_BLANK = re.compile(r"[\s\u200b\ufeff]*")

# How far from a tag its quotation marks are looked for. A bound keeps the work linear.
_REACH = 2_000
_MOST_TAGS = 1_000
_QUOTES = {"`": "`", '"': '"', "'": "'", "“": "”", "\u2018": "\u2019", "(": ")"}
_OPEN_QUOTATION = re.compile(r"""(?:^|[\s:(\[,])(?:"(?:[^"\\]|\\.)*+|“[^“”]*+|`[^`]++)\Z""")
_CLOSED_QUOTATION = re.compile(r"""(?:[^"“”`\\\n]|\\.)*+["”`](?!\w)""")
_SENTENCE_BEFORE = re.compile(r"[\w:,] \Z")
_SENTENCE_AFTER = re.compile(r" [a-z(]|[.,;:)]")


def storable(text: str) -> str:
    """Drops NUL and replaces lone surrogates, both of which Postgres refuses."""
    if "\0" in text:
        text = text.replace("\0", "")
    if not text.isascii() and _SURROGATE.search(text):
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def visible(text: str) -> str:
    """Drops zero-width characters and direction marks."""
    return text if text.isascii() else _INVISIBLE.sub("", text)


def strip_reasoning(text: str) -> str:
    """What a model said, without what it thought and without the blanks around it.

    Reasoning is a tagged block, all that precedes a lone closing tag (the chat template opened it),
    or all that follows an opening tag that starts a line and is never closed (the tokens ran out).
    A tag that is quoted, in a code block or part of a sentence is the answer's own text.
    """
    if not REASONING_TAG.search(text):
        return text.strip()
    kept: list[str] = []
    start, fenced, first = 0, False, True
    position = lead = _after_blanks(text, 0)
    for _ in range(_MOST_TAGS):
        if not (tag := _TAG_OR_FENCE.search(text, position)):
            break
        position = tag.end()
        leads = tag.start() == lead and not any(kept)
        if tag[0].endswith("```"):
            fenced = not fenced
        elif fenced and text.find("```", position) >= 0 and _fence_closes(text, position):
            continue
        elif closing := _CLOSING_OF.get(tag[0]):
            if not leads and _mentioned(text, tag.start(), tag.end()):
                continue
            end = _block_end(text, position, closing, leads)
            if end is None and not leads and text[tag.start() - 1] != "\n":
                continue
            kept.append("" if leads else text[start : tag.start()])
            start = position = len(text) if end is None else end
            lead, first = _after_blanks(text, start), False
        elif leads or (first and not _mentioned(text, tag.start(), tag.end())):
            start, lead, first, fenced = position, _after_blanks(text, position), False, False
    return "".join([*kept, text[start:]]).strip()


def _after_blanks(text: str, position: int) -> int:
    blanks = _BLANK.match(text, position)
    return blanks.end() if blanks else position


def _fence_closes(text: str, position: int) -> bool:
    """False where the next fence opens a block: reasoning may end with one of its own left open."""
    after = text.find("```", position) + 3
    return not text[after : after + 1].isalpha()


def _block_end(text: str, position: int, closing: str, leads: bool) -> int | None:
    """Where the block ends. Reasoning may itself speak of the closing tag."""
    fallback = None
    for _ in range(16):
        if (found := text.find(closing, position)) < 0:
            break
        position = found + len(closing)
        if not _mentioned(text, found, position):
            return position
        fallback = fallback or position
    return fallback if leads else None


def _mentioned(text: str, start: int, end: int) -> bool:
    """Whether the tag at this place is spoken of rather than used."""
    before = text[max(0, start - _REACH) : start].rpartition("\n")[2]
    after = text[end : end + _REACH]
    if not before or not after:
        return False
    return bool(
        _QUOTES.get(before[-1]) == after[0]
        or (_SENTENCE_BEFORE.search(before[-2:]) and _SENTENCE_AFTER.match(after))
        or (_CLOSED_QUOTATION.match(after) and _OPEN_QUOTATION.search(before))
    )


class AnswerStream:
    """Takes a reply piece by piece and gives back its answer as early as that is known.

    Reasoning that only a closing tag marks cannot be told from an answer until that tag comes.
    """

    def __init__(self) -> None:
        self._given: list[str] = []
        self._held: list[str] = []
        self._tail = ""
        self._tagged = False

    def feed(self, piece: str) -> str:
        self._held.append(piece)
        recent, self._tail = self._tail + piece, (self._tail + piece)[-4 * _LONGEST_TAG :]
        if self._tagged and (self._given or not REASONING_TAG.search(recent)):
            return ""
        held = "".join(self._held)
        if not self._given:
            held = self._past_reasoning(held)
        if tag := REASONING_TAG.search(held):
            self._tagged, self._held = True, [held]
            return ""
        sure = held[: _partial_tag(held)].rstrip()
        self._tagged, self._held = bool(tag), [held[len(sure) :]]
        if sure:
            self._given.append(sure)
        return sure

    def finish(self) -> str:
        given = "".join(self._given)
        return strip_reasoning(given + "".join(self._held)).removeprefix(given)

    @staticmethod
    def _past_reasoning(held: str) -> str:
        held = held[_after_blanks(held, 0) :]
        tag = REASONING_TAG.match(held)
        if tag and (closing := _CLOSING_OF.get(tag[0])) and (found := held.find(closing)) >= 0:
            end = found + len(closing)
            if len(held) > end + 1 and not _mentioned(held, found, end):
                return held[end:].lstrip()
        return held


def _partial_tag(text: str) -> int:
    """Where what may become a tag starts, or the text's length."""
    for start in range(max(0, len(text) - _LONGEST_TAG), len(text)):
        if text[start] in "<[◁" and any(tag.startswith(text[start:]) for tag in _TAGS):
            return start
    return len(text)
