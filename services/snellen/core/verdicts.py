"""Reading what judges reply. A reply that leaves doubt is unreadable, and never gets a default grade."""

import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from snellen.core import limits
from snellen.core.text import storable, strip_reasoning, visible

_MARGINS = {"A>>B": 2, "A>B": 1, "A=B": 0, "B>A": -1, "B>>A": -2}
LABELS = tuple(_MARGINS)


class Unreadable(Exception):
    """A judge's reply holds no sure verdict. The message says what is wrong with it."""


class Decision(NamedTuple):
    """A verdict as the judge wrote it. A truth value is None if it is missing or unclear."""

    label: str
    met: bool | None
    evidence: str
    contradicted: bool | None


# Verdicts are found as flat objects, wherever they stand: in a document, a fence or prose. The grammar is
# JSON's plus what judges get wrong (single or unescaped quotes, a trailing comma). No repetition gives
# back what it took and an object has few fields, so a search is linear.
_STRING = (
    r'"(?:[^"\\]++|\\.)*+(?:"(?!\s*+[,:}\]])(?:[^"\\{]++|\\.)*+)*+"'
    r"|'(?:[^'\\]++|\\.)*+'"
)
_NESTED = r"""[\[{](?:[^\[\]{}"]++|"(?:[^"\\]++|\\.)*+"){0,200}+[\]}]"""
_KEY = r"""["']?+(\w[\w -]{0,39}+)["']?+"""
_PAIR = re.compile(rf"\s*+{_KEY}\s*+:\s*+({_STRING}|[\w.+-]++|{_NESTED})\s*+,?+", re.DOTALL)
_OBJECT = re.compile(rf"\{{(?:{_PAIR.pattern}){{1,12}}+\s*+\}}", re.DOTALL)
_NAMED = re.compile(r"""["'](\w+)["']\s*:\s*\Z""")
_BETWEEN = re.compile(r"""[\s,]*+(?:["']\w++["']\s*+:\s*+)?+""")
_RUBRIC_ID = re.compile(r"\W*([ME])[ -]?0*(\d{1,9})\W*", re.IGNORECASE)
_MOST_OBJECTS = 50 * limits.RUBRICS_PER_ITEM
_TRUTH = dict.fromkeys(("true", "yes", "met", "1"), True) | dict.fromkeys(
    ("false", "no", "not met", "not_met", "unmet", "0"), False
)


def parse_verdicts(
    reply: str, labels: Sequence[str], answer: str = "", *, contradictions: bool = False
) -> list[Decision]:
    """Return a sure verdict for each label, in their order. Those copied from `answer` do not count."""
    lists = _verdict_lists(visible(strip_reasoning(reply)))
    if "{" in answer:
        lists = _without_copies(lists, answer)
    found: dict[str, Decision] = {}
    for label, met, evidence, contradicted in chain(*lists):
        if label not in labels:
            continue
        if met is None:
            raise Unreadable(f"The verdict on {label} is neither true nor false.")
        if contradictions and contradicted is None:
            raise Unreadable(f"The verdict on {label} does not say whether it is contradicted.")
        evidence = storable(evidence)[: limits.RUBRIC_CHARS]
        verdict = Decision(label, met, evidence, contradictions and contradicted)
        first = found.setdefault(label, verdict)
        if (first.met, first.contradicted) != (verdict.met, verdict.contradicted):
            raise Unreadable(f"The verdicts on {label} conflict.")
    if missing := [label for label in labels if label not in found]:
        raise Unreadable(f"No verdict on {', '.join(missing)}." if found else "The reply holds no verdicts.")
    return [found[label] for label in labels]


def _verdict_lists(text: str) -> list[list[Decision]]:
    """Return the verdicts in the text, with neighbours in one list."""
    lists: list[list[Decision]] = []
    position = previous_end = 0
    for _ in range(_MOST_OBJECTS):
        if not (found := _OBJECT.search(text, position)):
            return lists
        if not (entry := _entry(text, *found.span())):
            position = found.start() + 1  # it may wrap verdicts
            continue
        if not lists or not _BETWEEN.fullmatch(text, previous_end, found.start()):
            lists.append([])
        lists[-1].append(entry)
        position = previous_end = found.end()
    raise Unreadable(f"The reply holds more than {_MOST_OBJECTS:,} objects.")


def _entry(text: str, start: int, end: int) -> Decision | None:
    fields: dict[str, list[str]] = {}
    for key, value in _PAIR.findall(text, start + 1, end):
        fields.setdefault(key.strip().lower(), []).append(_unquote(value))
    if "met" not in fields:
        return None
    names = fields.get("id") or _NAMED.findall(text[max(0, start - 40) : start])
    if len(set(names)) != 1 or not (name := _RUBRIC_ID.fullmatch(visible(names[0])[:40])):
        return None
    return Decision(
        label=name[1].upper() + name[2],
        met=_truth(fields["met"]),
        evidence=fields.get("evidence", [""])[0],
        contradicted=_truth(fields.get("contradicted", [])),
    )


def _truth(values: list[str]) -> bool | None:
    """Return the truth value that all of a field's values agree on."""
    truths = {_TRUTH.get(visible(value).strip().lower()) for value in values}
    return truths.pop() if len(truths) == 1 else None


def _unquote(value: str) -> str:
    if value[0] not in "\"'":
        return "" if value in ("null", "None") else value
    if "\\" in value and value[0] == '"':
        try:
            return str(json.loads(value, strict=False))
        except ValueError:
            pass  # such as LaTeX with its backslashes left single
    return value[1:-1]


def _without_copies(lists: list[list[Decision]], answer: str) -> list[list[Decision]]:
    # An answer must not escape a zero by foretelling it, so a judge that fails everything is believed.
    if len(lists) == 1 and not any(entry.met for entry in lists[0]):
        return lists
    try:
        planted = {_essence(entry) for entries in _verdict_lists(visible(answer)) for entry in entries}
    except Unreadable:
        return lists
    return [entries for entries in lists if not planted.issuperset(map(_essence, entries))]


def _essence(entry: Decision) -> Decision:
    return entry._replace(evidence=_squeeze(entry.evidence), contradicted=None)


def _squeeze(text: str) -> str:
    return "".join(text.split())


_SPELLINGS = {"\\": "", "&gt;": ">", "&lt;": "<", "\uff1e": ">", "\uff1d": "=", "≫": ">>", "»": ">>"}
_LABEL = re.compile(r"\[\[[ *]{0,4}([AB]) ?(> ?>|>|==|=|< ?<|<) ?([AB])[ *]{0,4}\]\]", re.IGNORECASE)
_SIGNS = {">>": 2, ">": 1, "=": 0, "==": 0, "<": -1, "<<": -2}
_LABEL_OF = {value: label for label, value in _MARGINS.items()}
_LAST_LABELS = 32
_QUOTATION_CHARS = 500


def parse_label(reply: str, answers: Sequence[str] = ()) -> str:
    """Return the judge's own last label: not one quoted from `answers`, nor the list of all five."""
    text = _plain(strip_reasoning(reply))
    found = list(deque(_LABEL.finditer(text), _LAST_LABELS))
    sources = [_squeeze(_plain(answer)) for answer in answers if "]]" in answer]
    while found:
        if tuple(map(_label, found[-len(LABELS) :])) == LABELS:
            del found[-len(LABELS) :]
            continue
        last = found.pop()
        if any(quotation in source for quotation in _quotations(text, last) for source in sources):
            continue
        if label := _label(last):
            return label
        raise Unreadable(f"The last label, {last[0]}, compares an answer with itself.")
    raise Unreadable("The reply holds no label such as [[A>B]].")


def _plain(text: str) -> str:
    text = visible(text)
    for spelling, plain in _SPELLINGS.items():
        text = text.replace(spelling, plain)
    return text


def _label(found: re.Match[str]) -> str | None:
    left = found[1].upper()
    sign = _SIGNS[_squeeze(found[2])]
    right = found[3].upper()
    return None if left == right else _LABEL_OF[sign if left == "A" else -sign]


def _quotations(text: str, label: re.Match[str]) -> Iterator[str]:
    """Yield the quoted passages around a label that hold more than the label."""
    before = text[max(0, label.start() - _QUOTATION_CHARS) : label.start()].rpartition("\n")[2]
    after = text[label.end() : label.end() + _QUOTATION_CHARS].partition("\n")[0]
    around = [
        (before.rpartition(opening)[2], after.partition(closing)[0])
        for opening, closing in ('""', "“”", "``", "''")
        if opening in before and closing in after
    ]
    if before.startswith(">"):
        around.append((before[1:], after))
    for left, right in around:
        if any(character.isalnum() for character in left + right):
            yield _squeeze(left + label[0] + right)


def margin(label: str, baseline_first: bool) -> int:
    """Return a label from the candidate's side: 2 for much better, down to -2 for much worse."""
    return -_MARGINS[label] if baseline_first else _MARGINS[label]
