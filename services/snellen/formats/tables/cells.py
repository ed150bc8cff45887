"""Turns cells into values, the same whichever format they came from, and text into cells."""

import ast
import math
import re
import reprlib
import warnings
from array import array
from collections.abc import Iterable, Mapping

from snellen.core import limits
from snellen.core.text import storable
from snellen.formats.problems import BadCell
from snellen.formats.tables.json_rows import DECODER, ROW_KEY
from snellen.formats.tables.rows import FormattedCell, SemicolonCell

# A field is read from the first of its names that a row has.
ID = (
    "id",
    "item_id",
    "question_id",
    "index",
    "uid",
    "pid",
    "qid",
    "uuid",
    "sample_id",
    "problem_id",
    ROW_KEY,
)
IMAGE = (
    *("image", "images", "image_path", "image_paths", "image_file", "file_name", "filename", "image_url"),
    *("img_path", "img", "imgname", "img_name", "imagename", "image_name", "image_filename"),
    *("file_names", "image_file_name"),
)
INSTRUCTION = ("instruction", "instructions", "question", "prompt")

_TRUE = {"true", "yes", "y", "t", "1", "1.0"}
_FALSE = {"false", "no", "n", "f", "0", "0.0"}
_NOTHING = {"-", "\u2013", "\u2014", "n/a", "na", "nan", "none", "null"}
_FORMULA = re.compile(r"['\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# What a spreadsheet would turn into a number, a date or a truth value: 007, 1e3, 3-4, MAR1, TRUE.
_CONVERTED = re.compile(
    r"\s*(?:[$€£(.]?\d[\d\s.,:/%)+e-]*(?:[ap]m)?|true|false|#\S+"
    r"|(?:\d+[ /-]?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[ /-]?\d[\d ,/-]*"
    r"|\d+[ /-]?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})",
    re.IGNORECASE,
)
_CONVERTED_CHARS = 300
# What spreadsheets show for a failed formula, in the common languages, or in too narrow a column.
_ERROR = re.compile(
    r"#(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|ERROR|WERT|BEZUG|ZAHL|VALEUR|NOMBRE|¡\w+(?:/0)?)!"
    r"|#(?:NAME|NOM|¿NOMBRE)\?|#N/A|#N/D|#NV|Err:5\d\d|#{5,}"
)
_DECIMAL_COMMA = re.compile(r"[-+]?(?:\d+|\d{1,3}(?:\.\d{3})+),\d+ ?%?")
_THOUSANDS_COMMA = re.compile(r"[-+]?[1-9]\d{0,2},\d{3} ?%?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)? ?%?")
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%?)")
_LONG_DECIMAL = re.compile(r"-?(?=.{15,25}$)\d+\.\d+")
_NOISE_DIGITS = 4  # rounding a number such as a third saves fewer
_MOST_LISTED = 100_000  # Python's parser takes about a kilobyte for each
_PYTHON_STRING = r"""b?(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""
_ELEMENT_END = re.compile(rf"""({_PYTHON_STRING}|\}})(\s+(?=b?['"]|\{{))?""", re.DOTALL)

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80


def show(value: object) -> str:
    """Return a value, quoted and cut to fit in a message."""
    return _short.repr(value)


def as_text(text: str) -> str:
    """Return a cell that a spreadsheet neither runs as a formula nor converts. `from_text` undoes it."""
    converted = len(text) <= _CONVERTED_CHARS and _CONVERTED.fullmatch(text.rstrip())
    return "'" + text if converted or _FORMULA.match(text) else text


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or value == [] or (isinstance(value, float) and math.isnan(value))


def is_nothing(value: object) -> bool:
    """Say whether a cell holds what people and programs put in one that has nothing in it, such as "n/a"."""
    return isinstance(value, str) and len(value) < 20 and value.strip().lower() in _NOTHING


def column(cells: Mapping[str, object], names: Iterable[str]) -> str | None:
    """Return the first of `names` that the row has, blank or not."""
    return next((name for name in names if name in cells), None)


def first(cells: Mapping[str, object], names: Iterable[str]) -> object:
    """Return the first value under `names` that is not blank."""
    for name in names:
        if name in cells and not is_blank(cells[name]):
            return cells[name]
    return None


def to_text(value: object, what: str) -> str:
    """Return text that Postgres can store, with Unix line ends. Blank gives ""."""
    if isinstance(value, str):
        if "\r" in value:
            value = value.replace("\r\n", "\n").replace("\r", "\n")
        return storable(value)
    if is_blank(value):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        try:
            return to_text(value.decode(), what)
        except UnicodeDecodeError:
            raise BadCell(f"{what} is not UTF-8 text") from None
    if isinstance(value, list | tuple | dict):
        raise BadCell(f"{what} must be text, not {show(value)}")
    return str(value)


def to_key(value: object, what: str, *, is_text: bool = False) -> list[str]:
    """Return the spellings of one known answer, any of which is right. Blank gives none.

    Pass the cell as it was read. `is_text` says that it is compared as text, so that its commas stay.
    """
    text = to_text(value, what).strip()
    if _ERROR.fullmatch(text):
        raise BadCell(f"{what} is {text}, a spreadsheet's error; mend the cell")
    if isinstance(value, SemicolonCell) and not is_text:
        text = _with_decimal_point(text, what)
    spellings = list(value.spellings) if isinstance(value, FormattedCell) else [text]
    if not is_text and _LONG_DECIMAL.fullmatch(text):
        meant = _without_noise(float(text))
        if len(meant) <= len(text) - _NOISE_DIGITS:
            spellings.append(meant)
    return spellings if text else []


def _with_decimal_point(text: str, what: str) -> str:
    """Return 1234.5 for 1.234,5, and any text that has no decimal comma as it is."""
    decimal = text.replace(".", "").replace(",", ".")
    if _THOUSANDS_COMMA.fullmatch(text):
        raise BadCell(
            f"{what} is {text}, which may be {decimal} or {text.replace(',', '')}; write one of those"
        )
    return decimal if _DECIMAL_COMMA.fullmatch(text) else text


def _without_noise(number: float) -> str:
    """Return 0.3 for a sum's 0.30000000000000004, and for a 32-bit float's 0.30000001192092896."""
    short = f"{number:.7g}"
    is_32_bit = array("f", [float(short)])[0] == number
    return short if is_32_bit else f"{number:.15g}"


def to_id(cells: Mapping[str, object], names: tuple[str, ...]) -> str:
    """Return the id or name in the first of `names` that the row has."""
    name = column(cells, names)
    if name is None:
        raise BadCell(f"no {names[0]}; the row has {show(list(cells))}")
    if not (text := to_text(cells[name], name).strip()):
        raise BadCell(f"{name} is blank")
    if len(text) > limits.ID_CHARS:
        raise BadCell(f"{name} is over the limit of {limits.ID_CHARS} characters")
    return text


def to_number(value: object, what: str) -> float:
    """Read 0.05, 0,05, 5% or 1,234.5."""
    text = _with_decimal_point(to_text(value, what).strip().replace("\N{MINUS SIGN}", "-"), what)
    number = _NUMBER.fullmatch(text.replace(",", "") if _GROUPED.fullmatch(text) else text)
    if not number or not math.isfinite(float(number[1])):
        raise BadCell(f"{what} must be a number, not {show(value)}")
    return float(number[1]) / (100 if number[2] else 1)


def to_whole(value: object, what: str, least: int, most: int) -> int | None:
    """Return None if the cell is blank."""
    if is_blank(value):
        return None
    if (number := to_number(value, what)) not in range(least, most + 1):
        raise BadCell(f"{what} must be a whole number from {least} to {most}, not {show(value)}")
    return int(number)


def to_tolerance(value: object) -> float:
    if not 0 <= (share := to_number(value, "a tolerance")) < 1:
        raise BadCell(f"a tolerance must be a share below 1, such as 0.05 or 5%, not {show(value)}")
    return share


def to_bool(value: object, what: str) -> bool | None:
    """Return None if the cell is blank."""
    if isinstance(value, bool):
        return value
    word = to_text(value, what).strip().lower()
    if word and word not in _TRUE and word not in _FALSE:
        raise BadCell(f"{what} must be true or false, yes or no, or 1 or 0, not {show(value)}")
    return word in _TRUE if word else None


def unpack(value: object, what: str) -> object:
    """Return the list or object that a cell spells out in JSON or Python, and any other value as it is."""
    if not isinstance(value, str) or not re.match(r"\s*[\[{]", value):
        return value
    if len(value) > _MOST_LISTED and max(map(value.count, ",'\"")) > _MOST_LISTED:
        raise BadCell(f"{what} is over the limit of {_MOST_LISTED:,} values in a cell")
    text = value.strip()
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            # NumPy prints lists without commas, and Python would read ['a' 'b'] as ['ab'].
            return ast.literal_eval(_ELEMENT_END.sub(lambda m: m[1] + ("," if m[2] else ""), text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if re.fullmatch(r"\[[^\]]*\]", text) or re.match(r"""[\[{]\s*['"{“”]""", text):
            raise BadCell(f"{what} starts like JSON but is not valid JSON: {show(text)}") from None
        return value


def to_mapping(value: object, what: str) -> dict[str, object]:
    """Return an object without its blank entries, which Parquet adds for other rows' keys."""
    value = unpack(value, what)
    if is_blank(value):
        return {}
    if isinstance(value, list) and all(isinstance(pair, tuple) and len(pair) == 2 for pair in value):
        value = dict(value)  # a Parquet map
    if not isinstance(value, dict):
        raise BadCell(f"{what} must be a JSON object, not {show(value)}")
    return {to_text(key, what): entry for key, entry in value.items() if not is_blank(entry)}
