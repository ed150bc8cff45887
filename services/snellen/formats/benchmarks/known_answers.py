"""Turns a benchmark's answer column into known answers, in the light of the whole column."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from string import ascii_uppercase

from snellen.core.errors import InvalidArgument
from snellen.formats.benchmarks import answer_cells
from snellen.formats.benchmarks.answer_cells import Kind, Notation
from snellen.formats.benchmarks.columns import Fields
from snellen.formats.benchmarks.read_options import ReadOptions
from snellen.formats.notes import Notes
from snellen.formats.problems import BadCell
from snellen.formats.tables.cells import show, to_text, to_tolerance
from snellen.methods.known_answers import complete_known_answer
from snellen.v1 import rubrics_pb2 as pb

_SHORT_CHARS = 80
_SHORT_WORDS_BESIDE_RUBRICS = 4
_MOST_DECIMALS = 15
_ONE_LETTER = re.compile(r"\(?([A-Z])\)?")
_SEVERAL_LETTERS = re.compile(r"[A-Z](?:[ ,;]*[A-Z])+")
_CHOICE_KINDS = (pb.ANSWER_KIND_CHOICE, pb.ANSWER_KIND_CHOICES)


class KnownAnswers:
    """`rows` goes through the file again. `is_chosen` says that the user or a recipe named the column."""

    def __init__(
        self, options: ReadOptions, notes: Notes, rows: Callable[[], Iterable[Fields]], *, is_chosen: bool
    ) -> None:
        self._options = options
        self._notes = notes
        self._rows = rows
        self._is_meant = is_chosen or bool(options.answer_kind)
        self._kind, self._tolerance = given_rules(options)

    def fit_all(self) -> bool:
        """Say whether every row has a key that a built-in kind can grade."""
        try:
            for fields in self._rows():
                item = pb.Item(options=answer_cells.read_options(fields))
                self.fill(item, fields)
                if not item.HasField("known_answer"):
                    return False
                complete_known_answer(item)
        except (BadCell, InvalidArgument):
            return False
        return True

    def fill(self, item: pb.Item, fields: Fields) -> None:
        """Give an item that has its options its known answer, if the row has one."""
        name = fields.source("answer")
        options = list(item.options)
        if name and not (self._is_meant or options or fields.source("answer_kind")) and self._is_prose:
            self._notes.add(
                f"The column {name!r} holds texts that no reply would match word for word, so it is kept as "
                "metadata. With --answer-kind judged, a judge compares replies with them."
            )
            return
        kind = self._kind_of(fields)
        if options and kind not in _CHOICE_KINDS and not fields.source("answer_kind"):
            kind = pb.ANSWER_KIND_UNSPECIFIED
        accepted = answer_cells.read_accepted(fields, kind, options)
        if not accepted:
            return
        fields.take("answer")
        if options:
            accepted = [each for answer in accepted for each in self._letters(answer, options, kind, fields)]
        if not (fields.take("answer_kind") or self._options.answer_kind):
            answer_cells.refuse_doubtful(fields, accepted, options)
        may_be_listed = not options and kind in (pb.ANSWER_KIND_UNSPECIFIED, pb.ANSWER_KIND_CHOICE)
        if may_be_listed and (letters := _letters_in_question(accepted, fields)):
            self._notes.add("Some questions list their options in their own text, so those are not rotated.")
            kind = pb.ANSWER_KIND_CHOICE
            accepted = letters
        item.known_answer.kind = kind
        item.known_answer.accepted[:] = accepted if kind == pb.ANSWER_KIND_VQA else dict.fromkeys(accepted)
        if not options and kind in (pb.ANSWER_KIND_UNSPECIFIED, pb.ANSWER_KIND_NUMBER):
            item.known_answer.tolerance = self._tolerance_of(fields, accepted[0])

    def _kind_of(self, fields: Fields) -> Kind:
        own = fields.peek("answer_kind")
        return answer_cells.to_kind(own) if own else self._kind

    def _keys(self) -> Iterator[tuple[Fields, list[str], list[str]]]:
        """Yield each row that has a key with its options and its key. Bad ones are reported elsewhere."""
        for fields in self._rows():
            with suppress(BadCell):
                options = answer_cells.read_options(fields)
                if accepted := answer_cells.read_accepted(fields, self._kind_of(fields), options):
                    yield fields, options, accepted

    @cached_property
    def _is_prose(self) -> bool:
        """Say whether the column holds model answers rather than keys."""
        long_over_short = 0
        for fields, options, accepted in self._keys():
            shortest = min(accepted, key=len)
            if not options:
                if _is_description_beside_rubrics(shortest, fields):
                    return True
                long_over_short += 1 if len(shortest) > _SHORT_CHARS else -1
        return long_over_short > 0

    @cached_property
    def _notations(self) -> list[Notation]:
        """Return the notations in which every answer to a multiple-choice question names an option."""
        fitting = set(Notation)
        for fields, options, accepted in self._keys():
            if options and str(fields.source("answer")).endswith(("_index", "_idx")):
                fitting.intersection_update(answer_cells.INDEXES)
            for answer in accepted if options else ():
                # An answer that names no option is reported by itself, and says nothing about the others.
                fitting.intersection_update(answer_cells.readings(answer, options) or Notation)
        return [notation for notation in Notation if notation in fitting]

    def _letters(self, answer: str, options: Sequence[str], kind: Kind, fields: Fields) -> list[str]:
        """Return the letter of the option that the answer names, or of each option that has its text."""
        found = answer_cells.readings(answer, options)
        if not found and _SEVERAL_LETTERS.fullmatch(answer):
            if kind == pb.ANSWER_KIND_CHOICES:
                return [answer]
            raise BadCell(
                f"the answer {show(answer)} is not one option; to tick several, give --answer-kind choices"
            )
        told = answer_cells.to_notation(fields.take("answer_as") or self._options.answer_as)
        if not told and found.keys() == {Notation.LETTER}:
            told = Notation.LETTER  # which saves going through the file
        notation = told or answer_cells.pick_notation(answer, found, self._notations)
        if notation not in found:
            raise BadCell(f"the answer {show(answer)} is not {notation}")
        if notation != Notation.LETTER:
            self._notes.add(f"The right option is given as {notation}.")
        if notation == Notation.TEXT and options.count(answer) > 1:
            return [letter for letter, text in zip(ascii_uppercase, options, strict=False) if text == answer]
        return [found[notation]]

    def _tolerance_of(self, fields: Fields, answer: str) -> float:
        if fields.source("tolerance"):
            return to_tolerance(fields.take("tolerance"))
        return _rounding_tolerance(fields, answer) if self._tolerance is None else self._tolerance


def _is_description_beside_rubrics(answer: str, fields: Fields) -> bool:
    if not any(fields.source(meaning) for meaning in ("must_right", "easy_wrong", "rubrics")):
        return False
    if fields.source("instruction") is None:
        return True  # it answers "Describe the image in detail."
    return len(answer) > _SHORT_CHARS or len(answer.split()) > _SHORT_WORDS_BESIDE_RUBRICS


def _letters_in_question(accepted: Sequence[str], fields: Fields) -> list[str]:
    """Return the answers as letters, if each names an option that the question lists, as MMStar's do."""
    matches = [_ONE_LETTER.fullmatch(answer) for answer in accepted]
    letters = [match[1] for match in matches if match]
    if len(letters) < len(accepted):
        return []
    question = str(fields.peek("instruction") or fields.peek("messages")).replace("\\n", "\n")
    is_listed = all(re.search(rf"(?<!\w){letter}(?:[).] |:)", question) for letter in ("A", "B", *letters))
    return letters if is_listed else []


def given_rules(options: ReadOptions) -> tuple[Kind, float | None]:
    """Check and return the kind and the tolerance that the user gave for the whole file."""
    try:
        answer_cells.to_notation(options.answer_as)
        kind = answer_cells.to_kind(options.answer_kind)
        if options.answer_tolerance is None:
            return kind, None
        if kind not in (pb.ANSWER_KIND_UNSPECIFIED, pb.ANSWER_KIND_NUMBER):
            raise BadCell("only numbers have a tolerance")
        return kind, to_tolerance(str(options.answer_tolerance))
    except BadCell as error:
        raise InvalidArgument(f"{str(error).capitalize()}.") from None


def _rounding_tolerance(fields: Fields, answer: str) -> float:
    """A reply is rounded to `precision` decimals, so half a unit of the last one is still right."""
    try:
        decimals = float(to_text(fields.peek("precision"), "precision"))
        size = abs(float(answer))
    except ValueError:
        return 0
    if not (decimals.is_integer() and 0 <= decimals <= _MOST_DECIMALS and size > 0):
        return 0
    fields.take("precision")
    return min(0.5, 0.5 * 10**-decimals / size)
