"""Reads a question's options and its known answers from their cells."""

import json
import re
import string
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import TypeAlias

from snellen.core import limits
from snellen.core.names import clean_name
from snellen.formats.benchmarks.columns import INFERRED, Fields
from snellen.formats.problems import BadCell
from snellen.formats.tables.cells import is_blank, is_nothing, show, to_key, to_mapping, to_text, unpack
from snellen.formats.tables.rows import ClassNumber, snake_case
from snellen.v1 import rubrics_pb2

Kind: TypeAlias = rubrics_pb2.AnswerKind.ValueType
_LETTERS = string.ascii_uppercase
_LETTER = re.compile(r"(?:option\s+)?\(?([a-z])\)?[.:]?", re.IGNORECASE)
_LETTER_AND_TEXT = re.compile(r"(?:\(([A-Z])\)[.:]?\s*|([A-Z])(?:[.:]\s+|\)\s*))(\S.*)", re.DOTALL)
_LIST_OF_TEXTS = re.compile(r"""\s*\[\s*['"{]""")
_WITHHELD = "?"  # what MMMU has for the answers of its test split
_NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)")
_DECIMAL_COMMA = re.compile(r"-?\d+,(?!\d{3}\b)\d+ ?%?")
_VQA_ANSWERS = 10  # VQAv2, TextVQA and VizWiz list what each of ten people said
_KINDS = {
    name.removeprefix("ANSWER_KIND_").lower(): kind for name, kind in rubrics_pb2.AnswerKind.items() if kind
}
_KINDS[INFERRED] = rubrics_pb2.ANSWER_KIND_UNSPECIFIED
_NUMERIC_KINDS = (_KINDS[INFERRED], _KINDS["number"], _KINDS["relaxed"], _KINDS["expression"])


class Notation(StrEnum):
    """A way in which a file names the right option."""

    LETTER = "the option's letter"
    TEXT = "the option's text"
    FROM_0 = "an index from 0"
    FROM_1 = "an index from 1"


INDEXES = (Notation.FROM_0, Notation.FROM_1)
_NOTATIONS = dict(zip(("letter", "text", "index", "position"), Notation, strict=True))


def read_options(fields: Fields) -> list[str]:
    """Return the options' texts in the order of their letters."""
    if fields.columns["each_option"]:
        entries = [fields.cells[name] for name in fields.columns["each_option"]]
        for name in fields.take_all("each_option"):
            fields.read[name] = "options"
    else:
        entries = _listed_options(fields.take("options"))
    # "None" may be a real option, but "nan" is only ever how pandas prints a missing one.
    while entries and (is_blank(entries[-1]) or entries[-1] in ("nan", "NaN")):
        entries.pop()
    if len(entries) > limits.OPTIONS:
        raise BadCell(f"{len(entries):,} options are over the limit of {limits.OPTIONS}")
    options = [to_text(entry, "an option").strip() for entry in entries]
    if "" in options:
        raise BadCell(
            f"option {_LETTERS[options.index('')]} is blank, but a later one is not; "
            "if it was the word None, pandas may have read that as a missing value"
        )
    return _without_letters(options)


def _listed_options(cell: object) -> list[object]:
    value = unpack(cell, "options")
    if is_blank(value) or is_nothing(value):
        return []
    if isinstance(value, str) and "\n" in value.strip():
        return [line for line in value.split("\n", 10 * limits.OPTIONS) if line.strip()]
    if isinstance(value, list | tuple):
        # One of MMMU-Pro's rows has its options in a second list.
        return list(value[0] if len(value) == 1 and isinstance(value[0], list) else value)
    if isinstance(value, dict):
        if isinstance(value.get("text"), list):
            return list(value["text"])  # beside a list of labels
        by_letter = {str(key).strip("(). ").upper(): text for key, text in value.items()}
        if sorted(by_letter) == list(_LETTERS[: len(by_letter)]):
            return [by_letter[letter] for letter in sorted(by_letter)]
    raise BadCell(f"options must be a list, an object by letter or one to a line, not {show(cell)}")


def _without_letters(options: list[str]) -> list[str]:
    """Drop "A. " and "(B) " where each option starts with its own letter, since the prompt adds them."""
    texts = []
    for letter, option in zip(_LETTERS, options, strict=False):
        match = _LETTER_AND_TEXT.fullmatch(option)
        if not match or letter != (match[1] or match[2]):
            return options
        texts.append(match[3])
    return texts


def read_reference_answers(fields: Fields) -> dict[str, str]:
    """Return other models' answers, by model. A column of them is named after its model."""
    answers = {
        "reference" if name == "reference_answer" else name: answer
        for name, answer in fields.take_all("reference_answer").items()
    }
    answers |= to_mapping(fields.take("reference_answers"), "reference_answers")
    return {clean_name(model): to_text(text, "a reference answer").strip() for model, text in answers.items()}


def read_accepted(fields: Fields, kind: Kind, options: Sequence[str]) -> list[str]:
    """Return the accepted answers as the file spells them, repeats included. The column is not taken."""
    if kind in (_KINDS["point"], _KINDS["box"], _KINDS["json"]):
        return _structures(unpack(fields.peek("answer"), "answer"))
    accepted: list[str] = []
    for entry in _entries(fields, kind):
        if isinstance(entry, dict):
            raise BadCell(f"the answer {show(entry)} is an object; give --answer-kind json, or a scorer")
        # Beside options that are not its classes, a ClassLabel's number is the right option's index.
        if isinstance(entry, ClassNumber) and set(options).issubset(entry.names):
            entry = dict(enumerate(entry.names)).get(entry)
        spellings = to_key(entry, "an answer", is_text=bool(options) or kind not in _NUMERIC_KINDS)
        if kind == _KINDS["vqa"]:
            accepted += spellings[:1] or [""]
            continue
        for text in spellings[: 1 if options else None]:
            accepted += filter(None, (_joined(each, kind) for each in text.split("<OR>")))
    is_withheld = accepted == [_WITHHELD] and _WITHHELD not in options
    return [] if is_withheld or not any(accepted) else accepted


def _entries(fields: Fields, kind: Kind) -> list[object]:
    value = fields.peek("answer")
    # "[2014, 2016]" is one answer, and not a choice of two, unless the column's name is a plural.
    is_plural = fields.source("answer") == "answers" or kind == _KINDS["choices"]
    if kind in (_KINDS["contains"], _KINDS["contains_formula"]):
        is_list = isinstance(value, str) and value.startswith(("['", '["'))  # a formula may be in brackets
    else:
        is_list = isinstance(value, str) and (is_plural or bool(_LIST_OF_TEXTS.match(value)))
    if is_list:
        value = unpack(value, "answer")
    if not isinstance(value, list | tuple):
        return [value]
    # VQA gives each person's answer with their confidence.
    return [each["answer"] if isinstance(each, dict) and "answer" in each else each for each in value]


def _structures(value: object) -> list[str]:
    """Return a box or an object as JSON. A list of them is any of them."""
    entries = [value]
    if isinstance(value, list) and all(isinstance(each, list | tuple | dict | str) for each in value):
        entries = value
    return [
        each.strip() if isinstance(each, str) else json.dumps(each, ensure_ascii=False, default=str)
        for each in entries
        if not is_blank(each)
    ]


def _joined(answer: str, kind: Kind) -> str:
    """MM-Vet writes <OR> between alternatives, and <AND> between parts that a reply must all give."""
    if "<AND>" in answer and kind != _KINDS["judged"]:
        raise BadCell("the answer joins parts with <AND>, which needs a judge; give --answer-kind judged")
    return " and ".join(part.strip() for part in answer.split("<AND>"))


def refuse_doubtful(fields: Fields, accepted: Sequence[str], options: Sequence[str]) -> None:
    """Refuse a key that could be read in two ways, where nobody has told its kind."""
    entries = _entries(fields, _KINDS[INFERRED])
    shown = show(fields.peek("answer"))
    if len(entries) == _VQA_ANSWERS and len(set(accepted)) < _VQA_ANSWERS:
        raise BadCell(
            "ten answers look like ten people's, as in TextVQA; give --recipe textvqa or --answer-kind vqa, "
            f"or --answer-kind {INFERRED} if any one is right"
        )
    if len(entries) > 1 and len(set(accepted)) > 1:
        if all(re.fullmatch("[A-Z]", each) for each in accepted):
            raise BadCell(
                f"the answer {shown} has several options; give --answer-kind choices if a reply must tick "
                "them all, or --answer-kind choice if any one is right"
            )
        if all(map(_NUMBER.fullmatch, accepted)) and len(set(map(float, accepted))) > 1:
            raise BadCell(
                f"the answer {shown} has several numbers; give --answer-kind point or box if it is a box, "
                f"--answer-kind {INFERRED} if any one is right, or a scorer"
            )
    if not options and any(map(_DECIMAL_COMMA.fullmatch, accepted)):
        raise BadCell(
            f"the answer {shown} may have a decimal comma; write a point in its place, "
            f"or give --answer-kind {INFERRED} to compare it as text"
        )


def readings(answer: str, options: Sequence[str]) -> dict[Notation, str]:
    """Return the letter that the answer stands for in each notation in which it names an option."""
    letters = list(_LETTERS[: len(options)])
    found = {}
    if (match := _LETTER.fullmatch(answer)) and match[1].upper() in letters:
        found[Notation.LETTER] = match[1].upper()
    elif match := _LETTER_AND_TEXT.fullmatch(answer):
        letter = match[1] or match[2]
        if letter in letters and options[letters.index(letter)] == match[3]:
            found[Notation.LETTER] = letter
    if answer in options:
        found[Notation.TEXT] = letters[options.index(answer)]
    elif answer.casefold() in (folded := [option.casefold() for option in options]):
        found[Notation.TEXT] = letters[folded.index(answer.casefold())]
    # pandas writes whole numbers as 2.0 in a column that has gaps.
    if index := re.fullmatch(r"([0-9]{1,2})(?:\.0)?", answer):
        for notation, place in ((Notation.FROM_0, int(index[1])), (Notation.FROM_1, int(index[1]) - 1)):
            if 0 <= place < len(options):
                found[notation] = letters[place]
    return found


def pick_notation(answer: str, found: Mapping[Notation, str], in_file: Sequence[Notation]) -> Notation:
    """Pick among an answer's `readings`. `in_file` has the notations that fit every answer in the file."""
    if not found:
        raise BadCell(f"the answer {show(answer)} is not one option's letter, text or index")
    fitting = list(in_file or found)
    if len({found[notation] for notation in fitting}) > 1:
        words = {notation: word for word, notation in _NOTATIONS.items()}
        choices = " or ".join(f"{found[notation]} (as {notation})" for notation in fitting)
        flags = " or ".join(words[notation] for notation in fitting)
        raise BadCell(f"the answer {show(answer)} may be {choices}; give --answer-as {flags}")
    if not in_file and fitting[0] in INDEXES:
        raise BadCell(f"the answer {show(answer)} is an index, unlike other rows'; give its letter")
    return fitting[0]


def to_notation(value: object) -> Notation | None:
    word = to_text(value, "answer_as").strip().lower()
    if word and word not in _NOTATIONS:
        raise BadCell(f"answer_as must be one of {', '.join(_NOTATIONS)}, not {show(value)}")
    return _NOTATIONS.get(word)


def to_kind(value: object) -> Kind:
    word = snake_case(to_text(value, "answer_kind")).removeprefix("answer_kind_").replace("yesno", "yes_no")
    if word and word not in _KINDS:
        raise BadCell(f"an answer's kind must be one of {', '.join(_KINDS)}, not {show(value)}")
    return _KINDS[word or INFERRED]
