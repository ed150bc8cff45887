"""Decides which options a reply ends on. It may name one by its letter, its text or its value."""

import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from snellen.methods.answers import maths, numbers, yes_no
from snellen.methods.answers.finding import find_answer, thinks_again
from snellen.methods.answers.markup import comparable, plain, unify
from snellen.methods.answers.mentions import Claim, Mention, Rank
from snellen.methods.answers.reply import LONGEST_PASSAGE, Reply
from snellen.methods.answers.units import unit_at

_RUN_OF_LETTERS = re.compile(r"\W*([A-J]{2,}|[a-j](?:[, ]+[a-j])+)\W*")
_NEXT_LINE = re.compile(r"(?<=\b[A-Z])(\)?)\** *\n[-*( ]*(?=[A-Z]\)?\** *$)", re.MULTILINE)
_LETTER = re.compile(
    r"""(?:\b(?i:options?|choices?|letter):?\ |选项\ ?)?
        (?: (?<![A-Za-z\d]) [(\[]\ ?(?P<enclosed>[A-Za-z])\ ?[)\]]
          | ^\W*(?P<opening>[A-Za-z]) (?:\)|[.:](?=\ |$)|\W*$|(?=\ or\ [a-z]\b))
          | (?<![A-Za-z\d_^\\°/'-])(?<!\w\.) (?P<bare>[A-Z])
            (?![A-Za-z\d_^(=+*] | [-'.]\w | \ [=+] | (?<=N)/A)
          | (?<=[Oo]ption\ ) (?P<named>[a-z])(?=\W*$)
          | (?<=^[A-M]/) (?P<second>[A-Z])\b | (?<=^[a-z]\ or\ ) (?P<lower>[a-z])\b )""",
    re.VERBOSE,
)
# "A" and "I" are words, unless what follows could not follow the article or the pronoun.
_AS_A_WORD = re.compile(
    r"I (?!is\b)[a-z]|(?:^|(?<=[:.)\"] )|(?<=\"))A (?!(?:is|was|has|and|or|because|since|as|seems|fits"
    r"|matches|shows|would|should|must|appears|looks|which|with|but|over|[A-Z])(?![\w-]))[\w\"]"
)
# After one of these words a capital names a thing, as in "vitamin C" or "angle A".
_NAMES_A_THING = re.compile(
    r"\b(?:vitamin|point|vertex|angle|line|side|segment|circle|node|set|type|class|grade|plan) $",
    re.IGNORECASE,
)
_ENTRY = re.compile(r"(?<!\S)\(?([A-Z])[.):] +(.+?)(?=[,;]? \(?[A-Z][.):] |$)", re.MULTILINE)
_TOKEN = re.compile(r"\d+(?:[.,:]\d+)*|[^\W\d_\u3040-\u9fff]+|\S")
_ONE_LETTER = re.compile(r"\W*[A-Za-z]\W*")
_ARTICLE = re.compile(r"^(?:[Tt]he|[Aa]n?) (?!(?:is|and|or|to)\b)")


class Options:
    """The options of one question. With none, letters refer to the question's own list or to the picture."""

    def __init__(self, options: Sequence[str], question: str) -> None:
        texts = [plain(option[:LONGEST_PASSAGE]) for option in options or _listed_in(question)]
        self._letters = dict(zip(ascii_uppercase, texts, strict=False))
        self._texts = {each: text for each, text in self._letters.items() if not _ONE_LETTER.fullmatch(text)}
        parsed = {letter: numbers.parse_quantity(text) for letter, text in self._texts.items()}
        self._quantities = {letter: quantity for letter, quantity in parsed.items() if quantity}
        bare = {letter: _ARTICLE.sub("", text).casefold().rstrip(".") for letter, text in self._texts.items()}
        self._words = {letter: _TOKEN.findall(text) for letter, text in bare.items() if text.strip()}
        self._are_values = all(numbers.is_value(text) and "<image" not in text for text in texts)
        has_letters = any(re.search(r"\b[B-Z]\b", text) for text in self._texts.values())
        self._has_only_words = len(self._texts) == len(self._letters) and not has_letters

    @property
    def have_values(self) -> bool:
        """Whether most options hold a number, so that a reply may fairly answer with one."""
        with_digits = [text for text in self._texts.values() if re.search(r"(?<!image)\d", text)]
        return 2 * len(with_digits) > len(self._letters)

    def mentions(self, text: str) -> Iterator[Mention]:
        whole = [letter for letter, option in self._texts.items() if option.rstrip(".") == text.rstrip(".")]
        if len(whole) == 1:
            yield Mention(0, len(text), whole[0], Rank.MARKED)
        letters = list(self.letters(text))
        for start, end, letter, _ in letters:
            # "(B) dog" is one mention, and as plain as any.
            own = self._letters[letter].rstrip(".").lower()
            rest = text[end:].lstrip(" .:)-")
            if own and rest.lower().startswith(own) and not rest[len(own) :][:1].isalnum():
                yield Mention(start, len(text) - len(rest) + len(own), letter, Rank.MARKED)
        yield from sorted(self._quoted(text), key=lambda mention: mention.start - mention.end)
        yield from letters
        if not letters and self._are_values:
            # Else "The base is 3, so the area is 17" would choose the option 3.
            yield from numbers.mentions(text)

    def letters(self, text: str) -> Iterator[Mention]:
        found = [(match, match[match.lastgroup or 0].upper()) for match in _LETTER.finditer(text)]
        # A reply that has a "(C)" where there are two options uses letters as labels of its own.
        if any(match["enclosed"] == letter and letter not in self._letters for match, letter in found):
            return
        for match, letter in found:
            has_bracket = text.startswith(")", match.end()) and "(" not in text[: match.start()]
            is_bare = match["bare"] == match[0] and not has_bracket
            is_a_word = is_bare and _AS_A_WORD.match(text, match.start())
            is_a_name = is_bare and self._has_only_words and _NAMES_A_THING.search(text, 0, match.start())
            if letter in self._letters and not is_a_word and not is_a_name:
                yield Mention(*match.span(), letter, Rank.BARE if is_bare else Rank.MARKED)

    def equal_to(self, expression: str) -> set[str]:
        """Return the options that are the same mathematics, written another way."""
        same = {each for each, text in self._texts.items() if comparable(text) == comparable(expression)}
        is_number = numbers.parse_quantity(expression)
        offered = {
            letter: text
            for letter, text in self._texts.items()
            if numbers.is_value(text) and not (is_number and letter in self._quantities)
        }
        verdicts = [] if same else maths.equivalent(expression, list(offered.values()))
        return same | {letter for letter, is_equal in zip(offered, verdicts, strict=False) if is_equal}

    def _quoted(self, text: str) -> Iterator[Mention]:
        """Find options' texts. A text that two options share is an answer that is neither."""
        places: dict[tuple[int, int], str] = {}
        for start, end, letter in self._places(text):
            places[start, end] = places.get((start, end), "").replace(letter, "") + letter
        for (start, end), letters in places.items():
            exact = [each for each in letters if self._texts[each] == text[start:end]]
            yield Mention(start, end, exact[0] if len(exact) == 1 else letters)

    def _places(self, text: str) -> Iterator[tuple[int, int, str]]:
        tokens = list(_TOKEN.finditer(text))
        words = [token[0].casefold() for token in tokens]
        values = list(numbers.mentions(text)) if self._quantities else []
        for letter, wanted in self._words.items():
            if quantity := self._quantities.get(letter):
                for start, end, written, rank in values:
                    number, unit = numbers.parse_number(written), unit_at(text, end)
                    is_same_unit = not unit or unit_at(quantity.unit) in ("", unit)
                    is_same = number and number.matches(quantity, 0) and is_same_unit
                    if is_same and rank > Rank.BARE:
                        yield start, end, letter
            if wanted in (["yes"], ["no"]):
                yield from ((*each[:2], letter) for each in yes_no.mentions(text) if [each.answer] == wanted)
            elif not quantity or quantity.unit:
                for index, word in enumerate(words):
                    if word == wanted[0] and words[index : index + len(wanted)] == wanted:
                        yield tokens[index].start(), tokens[index + len(wanted) - 1].end(), letter


def find_choice(reply: Reply, texts: Sequence[str], question: str) -> str | None:
    """Return the letter of the option that the reply ends on, or else a value that is none of them.

    A reply with such a value was read well enough. It is wrong, and says nothing about the model's formats.
    """
    if len(copied := _copied(reply.text, texts)) == 1:
        return copied[0]
    options = Options(texts, question)
    stated = reply.statements[0].sentence if reply.statements else plain(reply.text[:100])
    value = (stated.rpartition("=")[2] if reply.statements else stated).strip(" .")
    if not numbers.is_value(value) or _leading_letters(stated, options):
        found = find_answer(reply, options.mentions, question)
        if not found and (verdict := yes_no.restated(reply.sentences, question)):
            found = find_answer(Reply(verdict), options.mentions)
        is_twins = found and len(found) > 1 and found.isupper()
        return None if is_twins else found
    letters = _leading_letters(value, options) or options.equal_to(value) or _letters_beside(reply, options)
    if letters:
        return min(letters) if len("".join(letters)) == 1 else None
    return value if options.have_values and "," not in value else None


def find_choices(reply: Reply, texts: Sequence[str], question: str) -> str | None:
    """Return all the options that the reply ticks, as "A, C". A list of them is read as one answer."""
    options = Options(texts, question)

    def lists(text: str) -> Iterator[Mention]:
        if run := _RUN_OF_LETTERS.fullmatch(text):
            ticked = ", ".join(sorted(set(re.findall(r"\w", run[1].upper()))))
            yield Mention(*run.span(1), ticked, Rank.MARKED)
        yield from Claim(text, options.mentions).lists

    text = reply.text
    for letter, option in zip(ascii_uppercase, texts, strict=False):
        text = text.replace(f"{letter}. {option}", letter).replace(f"{letter}) {option}", f"{letter})")
    return find_answer(Reply(_NEXT_LINE.sub(r"\1, ", text)), lists, question)


def _copied(reply: str, texts: Sequence[str]) -> list[str]:
    """Return the options that the reply is a copy of. Their texts may hold anything, other letters too."""
    said = reply.removeprefix("Answer:").strip()
    is_a_letter = re.fullmatch(r"\(?[A-Za-z][.)]?", said)
    return [
        letter
        for letter, text in zip(ascii_uppercase, map(unify, texts), strict=False)
        if said in (text.strip(), f"{letter}. {text.strip()}") and not is_a_letter
    ]


def _leading_letters(text: str, options: Options) -> set[str]:
    return set(filter(str.isalpha, Claim(text, options.mentions).leading))


def _letters_beside(reply: Reply, options: Options) -> set[str]:
    """Return the letter that a reply gives beside a value that is no option's text."""

    def marked(text: str) -> Iterator[Mention]:
        return (letter for letter in options.letters(text) if letter.rank == Rank.MARKED)

    if not reply.statements:
        return set()
    value = reply.statements[0]
    before = reply.text[: min(each.start for each in reply.statements if each.text == value.text)]
    letter = find_answer(Reply(reply.text[value.end :]), marked)
    if not letter and not thinks_again(before):
        letter = find_answer(Reply(before), marked)
    return {letter} if letter else set()


def _listed_in(question: str) -> list[str]:
    """Return a text for every letter: its entry in a list such as "A: cat, B: dog", or else the letter."""
    entries = dict(_ENTRY.findall(question))
    is_list = {"A", "B"} <= entries.keys()
    return [entries.get(letter, letter) if is_list else letter for letter in ascii_uppercase]
