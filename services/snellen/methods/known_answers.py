"""Checks an item's options and known answer, and brings them into their stored form."""

import re
import string

from snellen.core import limits
from snellen.core.checks import check_count, check_text
from snellen.core.errors import InvalidArgument
from snellen.methods.answers import infer_kind
from snellen.methods.answers.fields import parse_object
from snellen.methods.answers.numbers import parse_quantity
from snellen.methods.answers.places import parse_box
from snellen.methods.answers.published import VQA_AGREEMENT
from snellen.methods.answers.yes_no import parse_yes_no
from snellen.v1 import rubrics_pb2 as pb


def complete_known_answer(item: pb.Item) -> None:
    """Fill in the answer's kind, and name a choice's accepted options by their letters."""
    _check_options(item)
    if not item.HasField("known_answer"):
        return
    known = item.known_answer
    if not known.accepted:
        raise InvalidArgument("A known answer needs at least one accepted answer.")
    check_count("The list of accepted answers", known.accepted, limits.ACCEPTED_ANSWERS)
    # Of the ten people who answer a VQA question, one may have left it blank.
    may_be_blank = known.kind == pb.ANSWER_KIND_VQA and any(answer.strip() for answer in known.accepted)
    for answer in known.accepted:
        check_text("An accepted answer", answer, limits.KNOWN_ANSWER_CHARS, required=not may_be_blank)
    if not 0 <= known.tolerance < 1:  # NaN fails too
        raise InvalidArgument(f"A tolerance must be a share from 0 to below 1, not {known.tolerance}.")
    if known.kind not in pb.AnswerKind.values():
        raise InvalidArgument("The known answer has an unknown kind.")

    accepted = [answer.strip() for answer in known.accepted]
    if not known.kind:
        known.kind = pb.AnswerKind.Value(f"ANSWER_KIND_{infer_kind(accepted, item.options).name}")
    if known.kind == pb.ANSWER_KIND_CHOICES:
        accepted = [part for answer in accepted for part in _split_letters(answer, list(item.options))]
    if known.kind in (pb.ANSWER_KIND_CHOICE, pb.ANSWER_KIND_CHOICES):
        accepted = sorted(_letter(answer, list(item.options)) for answer in accepted)
    elif item.options:
        raise InvalidArgument("The item has options, so its answer's kind must be choice or choices.")
    for answer in accepted:
        _check_kind(answer, known.kind)
    if known.kind != pb.ANSWER_KIND_VQA:
        accepted = list(dict.fromkeys(accepted))
    elif len(accepted) <= VQA_AGREEMENT:
        raise InvalidArgument(
            f"The VQA rule needs each person's answer, from at least {VQA_AGREEMENT + 1} people. "
            f"This item has {len(accepted)}."
        )
    known.accepted[:] = accepted
    # A tolerance may be given for a whole benchmark, of which only some answers are numbers.
    if known.kind != pb.ANSWER_KIND_NUMBER:
        known.tolerance = 0


def set_image_size(known: pb.KnownAnswer, width: int, height: int) -> None:
    """Record the size of the image that a box is on, so that a reply can be in any coordinates."""
    known.image_width = width
    known.image_height = height
    for box in filter(None, map(parse_box, known.accepted)):
        if box[0] >= width or box[1] >= height:
            shown = ", ".join(f"{side:g}" for side in box)
            raise InvalidArgument(f"The box [{shown}] is outside its image of {width} by {height} pixels.")


def _check_options(item: pb.Item) -> None:
    check_count("The list of options", item.options, limits.OPTIONS)
    if len(item.options) == 1:
        raise InvalidArgument("A multiple-choice question needs at least two options.")
    for letter, option in zip(string.ascii_uppercase, item.options, strict=False):
        check_text(f"Option {letter}", option, limits.KNOWN_ANSWER_CHARS, required=True)


def _split_letters(answer: str, options: list[str]) -> list[str]:
    """Take "AC" or "A, C" apart, unless it is an option's text."""
    if answer in options or not re.fullmatch(r"[A-Z](?:[ ,;]*[A-Z])+", answer):
        return [answer]
    return re.findall("[A-Z]", answer)


def _letter(answer: str, options: list[str]) -> str:
    # Without options, the letters refer to the question's own text or to the picture.
    letters = list(string.ascii_uppercase[: len(options) or None])
    if answer in letters:
        return answer
    if answer in options:
        return letters[options.index(answer)]
    if answer.upper() in letters:
        return answer.upper()
    raise InvalidArgument(
        f"The answer {answer[:100]!r} is neither a letter from A to {letters[-1]} nor an option."
    )


def _check_kind(answer: str, kind: pb.AnswerKind.ValueType) -> None:
    """Refuse an answer that no reply could match under its kind."""
    if kind == pb.ANSWER_KIND_NUMBER and not parse_quantity(answer):
        raise InvalidArgument(f"The answer {answer[:100]!r} is not a number, as its kind says.")
    if kind == pb.ANSWER_KIND_YES_NO and not parse_yes_no(answer):
        raise InvalidArgument(f"The answer {answer[:100]!r} is not yes or no, as its kind says.")
    if kind == pb.ANSWER_KIND_JSON and not parse_object(answer):
        raise InvalidArgument(f"The answer {answer[:100]!r} is not a JSON object with fields.")
    if kind not in (pb.ANSWER_KIND_POINT, pb.ANSWER_KIND_BOX):
        return
    box = parse_box(answer)
    if not box or box[0] >= box[2] or box[1] >= box[3]:
        raise InvalidArgument(f"The answer {answer[:100]!r} is not a box, [left, top, right, bottom].")
    if max(box) <= 1:
        raise InvalidArgument(f"The box {answer[:100]} is in shares of the image. Give it in pixels.")
