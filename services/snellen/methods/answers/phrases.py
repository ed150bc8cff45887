"""Finds a reply's final phrase, and compares short texts."""

import re
import unicodedata
from collections.abc import Iterator

from snellen.methods.answers.finding import concludes
from snellen.methods.answers.markup import plain
from snellen.methods.answers.mentions import Mention
from snellen.methods.answers.numbers import NUMBER_WORDS, parse_quantity
from snellen.methods.answers.reply import Reply
from snellen.methods.answers.units import unit_at

_ARTICLES = {"a", "an", "the"}
_LINK = re.compile(r"\b(?:is|are|was|were|it's|says|reads|shows|equals)\b:? |[是为]", re.IGNORECASE)
_REASON = re.compile(r",? (?:because|since)\b|, (?:as|at|which|with)\b| \((?=[^()]*\d[^()]*\)\.?$)")
_VERB = re.compile(r" (?:is|are|was|were|has|have|had) ")
_QUOTED = re.compile(r'"([^"\n]{1,200})"')
TIME = re.compile(r"(?<![\d:])0?(\d\d?:\d\d)(?!\d|:\d)")
_PHRASE_WORDS = 3


def find_phrase(reply: Reply, question: str, *, in_prose: bool) -> list[str]:
    """Return the reply's final answer, from its fullest wording to its barest.

    These are never rival answers. "The sign says STOP" gives that sentence and then, `in_prose`, "STOP".
    """
    if reply.statements:
        statement = reply.statements[0]
        wordings = [statement.text, plain(statement.text), statement.sentence]
        if in_prose and not statement.delimited:
            wordings += _barer(statement.sentence, reply.bold, question)
    else:
        wordings = [reply.text, plain(reply.text)] if "\n" not in reply.text else []
        if in_prose and reply.sentences and not reply.declines:
            wordings += _in_prose(reply.sentences, reply.bold, question)
    forms = [form for wording in wordings for form in (wording.strip(), wording.strip(" .。\"'*"))]
    return [form for form in dict.fromkeys(forms) if form]


def same_text(found: str, expected: str) -> bool:
    """Compare two short texts, whatever their case, punctuation, articles and way to write a number."""
    words = _words(expected)
    if not words:
        return found.strip() == expected.strip()
    return _words(found) == words or _same_measurement(found, expected)


def holds(found: str, expected: str) -> bool:
    """Tell whether a text of several words has the expected ones among them."""
    return " " in found and f" {' '.join(_words(expected))} " in f" {' '.join(_words(found))} "


def times(text: str) -> Iterator[Mention]:
    return (Mention(*match.span(), match[1]) for match in TIME.finditer(text))


def _same_measurement(found: str, expected: str) -> bool:
    """Tell whether the number is the expected one, with any spelling of its unit or with none."""
    given, known = parse_quantity(found), parse_quantity(expected)
    if not (given and known and unit_at(known.unit)):
        return False
    return given.matches(known, 0) and unit_at(given.unit or known.unit) == unit_at(known.unit)


def _in_prose(sentences: list[str], bold: set[str], question: str) -> list[str]:
    first, last = sentences[0], sentences[-1]
    if len(sentences) == 1 or concludes(last):
        return [last, *_barer(last, bold, question)]
    if len(bold) == 1:
        return list(bold)
    if len(last.split()) <= _PHRASE_WORDS:
        follows_prose = len(sentences[-2].split()) > _PHRASE_WORDS or sentences[-2].endswith(":")
        return [last] if follows_prose else []
    if len(sentences) == 2 or len(first.split()) <= _PHRASE_WORDS:
        return [first, *_barer(first, set(), question)]
    return []


def _barer(sentence: str, bold: set[str], question: str) -> list[str]:
    """Return the part of a sentence that answers: what is in bold, in quotes, or after its last "is"."""
    sentence = _REASON.split(sentence)[0]
    if re.search(r"\b(?:or|not)\b|n't", sentence):
        return [sentence]
    marked = {passage for passage in bold if passage in sentence} or set(_QUOTED.findall(sentence))
    if len(marked) == 1:
        return [sentence, *marked]
    # In "Norway has the most", the part that does not repeat the question comes first.
    subject, *rest = _VERB.split(sentence, maxsplit=1)
    asked = {word for word in _words(question) if len(word) > 3}
    if rest and len(asked.intersection(_words(rest[0]))) > len(asked.intersection(_words(subject))):
        return [sentence, subject]
    return [sentence, _LINK.split(sentence)[-1]]


def _words(text: str) -> list[str]:
    text = plain(text).casefold().replace("'", "").replace("&", " and ")
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    # A sign and a decimal point belong to their number, and "C++" is not "C".
    tokens = re.findall(r"(?:(?<!\w)-)?\d+(?:\.\d+)?|[^\W\d_]+|\S", text)
    words = [token for token in tokens if token == "#" or not _is_punctuation(token)]
    words = [str(NUMBER_WORDS.get(word, word)) for word in words]
    return words[1:] if len(words) > 1 and words[0] in _ARTICLES else words


def _is_punctuation(token: str) -> bool:
    return len(token) == 1 and unicodedata.category(token).startswith("P")
