"""Scores a reply against a key: first finds the final answer, and only then compares it."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from snellen.core.json_objects import objects_with
from snellen.methods.answers import fields, maths, numbers, places, published, yes_no
from snellen.methods.answers.choices import find_choice, find_choices
from snellen.methods.answers.finding import find_answer
from snellen.methods.answers.keys import AnswerKind, Key
from snellen.methods.answers.markup import comparable, plain, unify
from snellen.methods.answers.phrases import TIME, find_phrase, holds, same_text, times
from snellen.methods.answers.reply import Reply

Rule = Callable[[str, Sequence[str]], float]

# A wrong phrase of more words than this, beyond the key's own, is prose whose answer was not found.
_SPARE_WORDS = 5
_LONGEST_FOUND = 1_000


@dataclass(frozen=True)
class Grade:
    """The final answer that was read, and its score from 0 to 1. An unreadable reply has None and 0.

    For a choice, `found` is a letter, or else a value such as "17" that is none of the options.
    """

    found: str | None
    score: float
    place: places.Place = ()  # of a point or a box, in the key's pixels
    wrong_fields: tuple[str, ...] = ()


_UNREADABLE = Grade(None, 0.0)


def grade(reply: str, key: Key) -> Grade:
    """Find the reply's final answer and score it. No rule grades the kind that is judged.

    This may block for seconds on a maths expression, so call it from a thread. It raises `MathsUndecided`
    if the comparison could not be finished.
    """
    # A key may look like anything, such as "2 . 5" or "x or y". Whoever writes just that is right.
    for copy in (reply.strip(), reply.split("Answer:", 1)[-1].strip()):
        if key.kind in _COPYABLE and copy in key.accepted:
            return Grade(copy[:_LONGEST_FOUND], 1.0)
    return _GRADERS[key.kind](reply, key) if reply.strip() else _UNREADABLE


def _grade_choice(reply: str, key: Key) -> Grade:
    found = find_choice(Reply(reply), key.options, key.question)
    return Grade(found, float(found in key.accepted))


def _grade_choices(reply: str, key: Key) -> Grade:
    found = find_choices(Reply(reply), key.options, key.question)
    return Grade(found, float(found == ", ".join(sorted(key.accepted))))


def _grade_yes_no(reply: str, key: Key) -> Grade:
    parts = Reply(reply)
    found = find_answer(parts, yes_no.mentions, key.question)
    found = found or yes_no.restated(parts.sentences, key.question)
    return Grade(found, float(found in map(yes_no.parse_yes_no, key.accepted))) if found else _UNREADABLE


def _grade_number(reply: str, key: Key) -> Grade:
    parts = Reply(numbers.with_usual_marks(reply))
    return _grade_value(find_answer(parts, numbers.mentions, key.question), key)


def _grade_expression(reply: str, key: Key) -> Grade:
    parts = Reply(reply)
    if parts.statements and parts.statements[0].delimited:
        return _grade_value(parts.statements[0].sentence, key)
    return _grade_value(find_answer(parts, numbers.formulas, key.question), key)


def _grade_value(found: str | None, key: Key) -> Grade:
    """Compare numbers and identical texts here, and leave only the rest to math-verify."""
    if not found:
        return _UNREADABLE
    number = numbers.parse_number(found)
    unsettled = []
    for accepted in key.accepted:
        expected = numbers.parse_quantity(accepted)
        if number and expected and (key.kind == AnswerKind.NUMBER or not expected.unit):
            if number.matches(expected, key.tolerance):
                return Grade(found, 1.0)
        elif comparable(accepted) in (comparable(found), comparable(f"[{found}]")):
            return Grade(found, 1.0)
        else:
            unsettled.append(plain(accepted))
    return Grade(found, float(any(maths.equivalent(found, unsettled, key.tolerance))))


def _grade_text(reply: str, key: Key) -> Grade:
    if all(re.fullmatch("[A-Z]", accepted) for accepted in key.accepted):
        as_choice = _grade_choice(reply, key)
        if as_choice.found:
            return as_choice
    if all(TIME.fullmatch(accepted) for accepted in key.accepted):
        known = [each.answer for text in key.accepted for each in times(text)]
        if time := find_answer(Reply(reply), times, key.question):
            return Grade(time, float(time in known))
    graded = _grade_phrase(_is_any_text, reply, key, in_prose=True)
    # More words around the key may deny it or confirm it, which is for a judge to read.
    if not graded.score and any(holds(graded.found or "", accepted) for accepted in key.accepted):
        return _UNREADABLE
    return graded


def _is_any_text(text: str, accepted: Sequence[str]) -> float:
    return float(any(same_text(text, each) for each in accepted))


def _grade_phrase(rule: Rule, reply: str, key: Key, *, in_prose: bool = False) -> Grade:
    parts = Reply(reply)
    wordings = find_phrase(parts, key.question, in_prose=in_prose)
    accepted = [unify(each) for each in key.accepted]
    grades = [Grade(wording, rule(wording, accepted)) for wording in reversed(wordings)]
    grades.append(Grade(reply.strip(), rule(reply.strip(), key.accepted)))
    best = max(grades, key=lambda candidate: candidate.score)
    if best.score > 0:
        return best
    most_words = max(len(each.split()) for each in accepted) + _SPARE_WORDS
    is_prose = not wordings or parts.declines or len(wordings[-1].split()) > most_words
    return _UNREADABLE if is_prose else best


def _grade_whole(rule: Rule, reply: str, key: Key) -> Grade:
    return Grade(reply.strip()[:_LONGEST_FOUND], rule(reply.strip(), key.accepted))


def _grade_stated_or_whole(rule: Rule, reply: str, key: Key) -> Grade:
    return _grade_phrase(rule, reply, key) if Reply(reply).statements else _grade_whole(rule, reply, key)


def _grade_place(reply: str, key: Key) -> Grade:
    """For a point, a reply may give a box, whose centre then counts."""
    parts = Reply(reply.replace("**", ""))
    stated = (places.find_places(parts.text[each.start :]) for each in parts.statements)
    found = next(filter(None, stated), None) or places.find_places(parts.text)
    size = 2 if key.kind == AnswerKind.POINT else 4
    fitting = {place for place in found if len(place) == size}
    if not fitting and key.kind == AnswerKind.POINT:
        fitting = set(map(places.centre, found))
    if len(fitting) != 1:
        return _UNREADABLE
    written = fitting.pop()
    place = places.scaled(written, key.scale)
    is_hit = any(places.is_hit(place, box) for box in map(places.parse_box, key.accepted) if box)
    return Grade(f"({', '.join(f'{value:g}' for value in written)})", float(is_hit), place=place)


def _grade_json(reply: str, key: Key) -> Grade:
    expected = [json.loads(accepted) for accepted in key.accepted]
    given = objects_with({name for each in expected for name in each}, reply)
    if not given or any(other != given[0] for other in given[1:]):
        return _UNREADABLE
    found = json.dumps(given[0], ensure_ascii=False)[:_LONGEST_FOUND]
    grades = []
    for each in expected:
        checked = fields.check_fields(given[0], each)
        wrong = tuple(name for name, is_right in checked.items() if not is_right)
        grades.append(Grade(found, sum(checked.values()) / len(checked), wrong_fields=wrong))
    return max(grades, key=lambda candidate: candidate.score)


_COPYABLE = {AnswerKind.NUMBER, AnswerKind.EXPRESSION, AnswerKind.TEXT}
_GRADERS: dict[AnswerKind, Callable[[str, Key], Grade]] = {
    AnswerKind.CHOICE: _grade_choice,
    AnswerKind.CHOICES: _grade_choices,
    AnswerKind.YES_NO: _grade_yes_no,
    AnswerKind.NUMBER: _grade_number,
    AnswerKind.EXPRESSION: _grade_expression,
    AnswerKind.TEXT: _grade_text,
    AnswerKind.POINT: _grade_place,
    AnswerKind.BOX: _grade_place,
    AnswerKind.JSON: _grade_json,
    # The published scorers compare the whole reply, so no answer is dug out of a sentence for these.
    AnswerKind.ANLS: partial(_grade_phrase, published.anls),
    AnswerKind.VQA: partial(_grade_stated_or_whole, published.vqa),
    AnswerKind.RELAXED: partial(_grade_stated_or_whole, published.relaxed),
    AnswerKind.CONTAINS: partial(_grade_whole, published.contains),
    AnswerKind.CONTAINS_FORMULA: partial(_grade_whole, published.contains_formula),
}
