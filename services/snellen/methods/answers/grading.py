"""Scores a reply against a key: first finds the final answer, and only then compares it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from string import ascii_uppercase

from snellen.methods.answers import maths
from snellen.methods.answers.choices import find_choice, find_unoffered_value
from snellen.methods.answers.keys import AnswerKind, Key
from snellen.methods.answers.markup import comparable, plain, unify
from snellen.methods.answers.numbers import find_number, parse_number, parse_quantity
from snellen.methods.answers.passages import Reply
from snellen.methods.answers.phrases import anls, find_expression, find_phrase, same_text
from snellen.methods.answers.units import same_measurement
from snellen.methods.answers.yes_no import find_yes_no, parse_yes_no

# A wrong phrase of more words than this, beyond the key's own, is prose whose answer was not found.
_SPARE_WORDS = 5
_SMALL_K = re.compile(r"(?<=\d)k\b(?! ?[-+*/=^])")
_SPELT_PI = re.compile(r"(?<![\\A-Za-z])pi\b")
_TRAILING_UNIT = re.compile(
    r"(?:(?<=[\d})])|(?<=\\pi)) (?:square |cubic )?"
    r"(?:[mcdk]?m|kg|ft|feet|inches|units?|degrees|(?:centi)?met(?:er|re)s?)(?:\^[23])?$"
)


@dataclass(frozen=True)
class Grade:
    """The final answer that was read, and its score from 0 to 1. An unreadable reply has None and 0.

    For a choice, `found` is a letter, or else a value such as "17" that is none of the options.
    """

    found: str | None
    score: float


_UNREADABLE = Grade(None, 0.0)


def grade(reply: str, key: Key) -> Grade:
    """Find the reply's final answer and score it.

    This may block for seconds on a maths expression, so call it from a thread. It raises `MathsUndecided`
    if the comparison could not be finished.
    """
    return _GRADERS[key.kind](Reply(reply).own_turn().standing(), key)


def _grade_choice(reply: Reply, key: Key) -> Grade:
    # Without options, the letters refer to the question's own text or to the picture.
    letter = find_choice(reply, key.options or [""] * len(ascii_uppercase))
    if letter is None:
        return Grade(find_unoffered_value(reply, key.options), 0.0)
    return Grade(letter, float(letter in (accepted.strip().upper() for accepted in key.accepted)))


def _grade_yes_no(reply: Reply, key: Key) -> Grade:
    verdict = find_yes_no(reply)
    if verdict is None:
        return _UNREADABLE
    return Grade(verdict, float(verdict in map(parse_yes_no, key.accepted)))


def _grade_number(reply: Reply, key: Key) -> Grade:
    if _SMALL_K.search(reply.text):  # where a number was asked for, the k of "12k" is no variable
        reply = Reply(_SMALL_K.sub("K", reply.text))
    return _grade_value(find_number(reply), key)


def _grade_expression(reply: Reply, key: Key) -> Grade:
    return _grade_value(find_expression(reply), key)


def _grade_value(found: str | None, key: Key) -> Grade:
    """Compare numbers and identical texts here, and leave only the rest to math-verify."""
    if not found:
        return _UNREADABLE
    number = parse_number(found)
    unsettled = []
    for accepted in key.accepted:
        expected = parse_quantity(accepted)
        if number and expected and (key.kind == AnswerKind.NUMBER or not expected.unit):
            if number.matches(expected.number, key.tolerance):
                return Grade(found, 1.0)
        elif comparable(found) in (comparable(accepted), _without_list_brackets(comparable(accepted))):
            return Grade(found, 1.0)
        else:
            unsettled.append(_as_latex(plain(accepted)))
    latex = _as_latex(found)
    return Grade(found, float(any(maths.equivalent(latex, unsettled, key.tolerance))))


def _as_latex(text: str) -> str:
    """Spell "pi" as LaTeX does, and drop a unit, which math-verify would take for variables."""
    return _TRAILING_UNIT.sub("", _SPELT_PI.sub(r"\\pi", text))


def _without_list_brackets(text: str) -> str:
    return text[1:-1] if text.startswith("[") and text.endswith("]") else text


def _grade_text(reply: Reply, key: Key) -> Grade:
    if all(re.fullmatch("[A-Z]", accepted) for accepted in key.accepted):
        as_choice = _grade_choice(reply, key)
        if as_choice.found:
            return as_choice
    return _grade_phrase(reply, key, _same_text_or_measurement)


def _same_text_or_measurement(found: str, expected: str) -> bool:
    return same_text(found, expected) or same_measurement(found, expected)


def _grade_anls(reply: Reply, key: Key) -> Grade:
    return _grade_phrase(reply, key, anls)


def _grade_phrase(reply: Reply, key: Key, compare: Callable[[str, str], float]) -> Grade:
    wordings = find_phrase(reply)
    if not wordings or not key.accepted:
        return _UNREADABLE
    grades = [
        Grade(wording, float(compare(wording, unify(accepted))))
        for wording in reversed(wordings)
        for accepted in key.accepted
    ]
    best = max(grades, key=lambda candidate: candidate.score)
    if best.score > 0:
        return best
    longest = max(len(accepted.split()) for accepted in key.accepted)
    is_prose = reply.declines or len(wordings[-1].split()) > longest + _SPARE_WORDS
    return _UNREADABLE if is_prose else best


_GRADERS = {
    AnswerKind.CHOICE: _grade_choice,
    AnswerKind.YES_NO: _grade_yes_no,
    AnswerKind.NUMBER: _grade_number,
    AnswerKind.EXPRESSION: _grade_expression,
    AnswerKind.TEXT: _grade_text,
    AnswerKind.ANLS: _grade_anls,
}
