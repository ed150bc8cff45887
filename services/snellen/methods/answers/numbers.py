"""Reads numbers as people and models write them, and finds those that a text mentions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from snellen.methods.answers.markup import plain
from snellen.methods.answers.mentions import Mention, Rank

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
NUMBER_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
_SCALES = {
    "%": Fraction(1, 100),
    "percent": Fraction(1, 100),
    "hundred": Fraction(100),
    "thousand": Fraction(10**3),
    "million": Fraction(10**6),
    "billion": Fraction(10**9),
    "trillion": Fraction(10**12),
}
# These stand right behind the digits, as in "$1.2M". A small k or m is more often a variable or metres.
_SHORT_SCALES = {"K": Fraction(10**3), "M": Fraction(10**6), "B": Fraction(10**9), "bn": Fraction(10**9)}
_DECIMAL = r"(?:\d{1,3}(?:(?:,\d{3}){1,12}|(?:[ ]\d{3}){1,12})(?!\d)|\d{1,40})(?:\.\d{1,40})?|\.\d{1,40}"
_DIGIT_WORD = "|".join(_SMALL.split()[1:10])
_COMPOUND = rf"(?:{'|'.join(_TENS.split())})[-\ ](?:{_DIGIT_WORD})"
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_NUMBER = re.compile(
    rf"""(?<![A-Za-z\d_^.\\]) (?P<minus>(?<![)}}])-|minus\ |negative\ )? [+€£¥]?
        (?: (?:(?P<whole>\d{{1,9}})\ ?)?
            \\frac\ ?\{{(?P<above>-?(?:{_DECIMAL}))\}}\ ?\{{(?P<below>{_DECIMAL})\}}
          | (?:(?P<mixed>\d{{1,9}})\ )? (?P<top>{_DECIMAL})\ ?/\ ?(?P<bottom>{_DECIMAL})
          | (?P<decimal>{_DECIMAL})
            (?: (?:e|\ ?(?:\\times|\\cdot|x|\*)\ ?10\^\{{?) (?P<power>[-+]?\d{{1,3}})\}}? )?
          | (?:(?P<hundreds>{_DIGIT_WORD})\ hundred\ (?:and\ )?)?
            (?P<words>{_COMPOUND}|{"|".join(NUMBER_WORDS)})\b
            # With a space, "three quarters" may be coins.
            (?: (?:-|\ (?!quarters))(?P<part>{"|".join(_PARTS)})s?\b | (?P<half>\ and\ a\ half) )?
        )(?!\d)
        (?: \ ?(?P<scale>{"|".join(_SCALES)})(?![a-z])
          | (?<=\d)(?P<short_scale>(?-i:{"|".join(_SHORT_SCALES)}))\b )?""",
    re.VERBOSE | re.IGNORECASE,
)
_UNIT = re.compile(r"|°[CF]?|(?:[A-Za-z]{2,}|[mgslLNVWJ])(?:[ /][A-Za-z]+)?(?:\^[23])?|[\u4e00-\u9fff]{1,4}")
# A stretch of mathematics among words: commands, digits, signs, and letters that stand alone.
_SYMBOL = (
    r"(?:\\[a-zA-Z]+|\d+(?:[.,:]\d+)*|[-+*/=≈^_{}()\[\]<>|°%]|,(?=[^()\[\]]*[)\]])|(?<![a-zA-Z'])"
    r"(?:pi|exp|sqrt|sin|cos|tan|log|ln|[A-Z]{2,3}(?= ?[-+*/=^])|(?![aAI] [a-z\d])[a-zA-Z])(?![a-zA-Z']))"
)
_FORMULA = re.compile(rf"{_SYMBOL}(?: ?{_SYMBOL})*")
_EQUALS = re.compile(r".*(?:=|≈|\\approx) ?")
_OPERATION = re.compile(
    r"\\(?:[a-z]*frac|sqrt|pi|cdot|times|div|log|ln|binom)|\bpi\b|(?<![a-z])\^|[\w)%] ?[+*/] ?[\w(]"
    r"|\d(?: - |:)\d|\d(?![mgslx])[a-z]\b"
)
# These look like numbers and are not: a mark for an image, a step's number, the size in "the 3x3 grid".
_NOT_A_VALUE = re.compile(
    r"<image ?\d+>|\b(?:step|image|figure) \d+|\b\d+(?: ?(?:x|\\times) ?\d+){1,2}(?= [a-z]{3})"
    r"|\b(?:the|this|that|which|each|no|any|other) one\b|\bone (?:of|another|can)\b"
    r"|(?<=\d) (?:out of|of the) \d+",
    re.IGNORECASE,
)
_CHINESE_DIGITS = dict(zip("零一二三四五六七八九两", [*range(10), 2], strict=True))
_CHINESE = re.compile(
    r"(?<![百千万第十零])(?:([二三四五六七八九]?)(十))?([零一二三四五六七八九两]?)(?=$|[。个只条张人辆])"
)
_PROSE = re.compile(r"(?<![\\a-z])(?!sqrt)[a-z]{4}|\bor\b", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?<![\d,.(\[])(?:(\d+),(?=\d\d?(?!\d|[,.]\d))|(0),(?=\d))")
_DECIMAL_PLACES = 6


@dataclass(frozen=True)
class Number:
    """A number, and the factor that a word such as "million" or a percent sign puts on it."""

    value: Fraction
    scale: Fraction = Fraction(1)
    unit: str = ""  # which `matches` does not compare

    def matches(self, expected: "Number", tolerance: float) -> bool:
        """Tell whether this is the expected number. "50%" is both 0.5 and, in a chart of percentages, 50."""
        if _is_close(self.value * self.scale, expected.value * expected.scale, tolerance):
            return True
        return 1 in (self.scale, expected.scale) and _is_close(self.value, expected.value, tolerance)


def parse_number(text: str) -> Number | None:
    """Return the number that the whole text is, such as `1,187.50`, `\\frac{1}{2}`, `12%` or `seven`."""
    match = _NUMBER.fullmatch(plain(text).rstrip(".°"))
    return _evaluate(match) if match else None


def parse_quantity(text: str) -> Number | None:
    """Return the number that the text starts with, with its unit, if it holds nothing else."""
    text = plain(text).rstrip(".")
    match = _NUMBER.match(text)
    if not match or not (number := _evaluate(match)):
        return None
    unit = text[match.end() :].strip()
    return replace(number, unit=unit) if _UNIT.fullmatch(unit) else None


def with_usual_marks(text: str) -> str:
    """Where a number was asked for, the k of "12k" is no variable, and "4,2" is no list."""
    text = re.sub(r"(?<=\d)k\b(?! ?[-+*/=^])", "K", text.replace("{,}", ","))
    text = re.sub(r"(?<=\d)(?:'(?=\d{3}\b)|\.(?=\d{3}(?:\.\d{3})*,\d\d?\b(?!\.\d)))", "", text)
    return _DECIMAL_COMMA.sub(r"\1\2.", text)


def is_value(text: str) -> bool:
    """Tell whether the text is one number or expression, with at most a unit."""
    return bool(parse_quantity(text) or (re.search(r"\d|\\pi", text) and not _PROSE.search(text)))


def mentions(text: str) -> Iterator[Mention]:
    """Find the numbers in a text. Of an equation only the last side counts, which may be one like 2\\pi."""
    text = _NOT_A_VALUE.sub(lambda match: "#" * len(match[0]), text)
    for formula in _FORMULA.finditer(text):
        left = _EQUALS.match(formula[0])
        start = formula.start() + (left.end() if left else 0)
        side = text[start : formula.end()]
        end = start
        if _OPERATION.search(side) and not parse_quantity(side.strip("()")):
            end = formula.end()
            yield Mention(start, end, side)
        text = text[: formula.start()].ljust(end, "#") + text[end:]
    for match in _NUMBER.finditer(text):
        is_weak = match[0].casefold() == "one" or text.startswith(("st", "nd", "rd", "th"), match.end())
        yield Mention(*match.span(), _usual_spelling(match), Rank.BARE if is_weak else Rank.VALUE)
    for match in _CHINESE.finditer(text):
        tens = _CHINESE_DIGITS.get(match[1], 1) if match[2] else 0
        if match[0]:
            yield Mention(*match.span(), str(10 * tens + _CHINESE_DIGITS.get(match[3], 0)), Rank.BARE)


def formulas(text: str) -> Iterator[Mention]:
    """Find the expressions in a text. One that has no words is a single expression, commas and all."""
    if text and not _PROSE.search(text) and not re.search(r"\b(?:is|of|so|we|it|the|and)\b", text, re.I):
        yield Mention(0, len(text), text.rstrip(".。"))
    for formula in _FORMULA.finditer(text):
        if re.search(r"[\d\\=+^]", formula[0]):
            yield Mention(*formula.span(), formula[0])


def _usual_spelling(match: re.Match[str]) -> str:
    """Write a number in its plainest digits, so that "seven" and "7.0" are one answer."""
    number = _evaluate(match)
    if number and number.value.denominator == number.scale == 1:
        return str(number.value)
    return re.sub(r"(\.\d*[1-9])0+$", r"\1", match[0])


def _evaluate(match: re.Match[str]) -> Number | None:
    if match["words"]:
        words = re.split("[- ]", match["words"].casefold())
        value = Fraction(sum(NUMBER_WORDS.get(word, 0) for word in words))
        value += 100 * NUMBER_WORDS.get((match["hundreds"] or "").casefold(), 0)
        value /= _PARTS.get((match["part"] or "").casefold(), 1)
        if match["half"]:
            value += Fraction(1, 2)
    elif match["decimal"]:
        value = _fraction(match["decimal"]) * Fraction(10) ** int(match["power"] or 0)
    else:
        denominator = _fraction(match["below"] or match["bottom"])
        if denominator == 0:
            return None
        whole = int(match["whole"] or match["mixed"] or 0)
        value = whole + _fraction(match["above"] or match["top"]) / denominator
    if match["minus"]:
        value = -value
    if match["short_scale"]:
        return Number(value, _SHORT_SCALES[match["short_scale"]])
    return Number(value, _SCALES.get((match["scale"] or "").casefold(), Fraction(1)))


def _fraction(digits: str) -> Fraction:
    return Fraction(digits.replace(",", "").replace(" ", ""))


def _is_close(value: Fraction, expected: Fraction, tolerance: float) -> bool:
    if abs(value - expected) <= Fraction(str(tolerance)) * abs(expected):
        return True
    # A third has no exact decimal form, so six places of it count, as they do in math-verify.
    recurs = any(10**40 % number.denominator for number in (value, expected))
    rounded = round(expected, _DECIMAL_PLACES)
    return recurs and rounded != 0 and round(value, _DECIMAL_PLACES) == rounded
