"""Reads an item's rubrics from its row."""

import difflib
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from snellen.formats.cells import is_blank, show, to_bool, to_mapping, to_text, unpack
from snellen.formats.problems import BadCell
from snellen.formats.rows import by_column, snake_case
from snellen.v1 import rubrics_pb2

_KINDS = {"mustright": rubrics_pb2.RUBRIC_KIND_MUST_RIGHT, "easywrong": rubrics_pb2.RUBRIC_KIND_EASY_WRONG}
_POLARITIES = {
    "": rubrics_pb2.POLARITY_UNSPECIFIED,
    "unspecified": rubrics_pb2.POLARITY_UNSPECIFIED,
    "positive": rubrics_pb2.POLARITY_POSITIVE,
    "negative": rubrics_pb2.POLARITY_NEGATIVE,
}
_FIELDS = ("text", "id", "kind", "polarity", "author", "model_labelled", "answer", "answer_model", "reviewer")
_COLUMN = re.compile(r"(mustright|easywrong)(?:s|rubrics?)?(\d{0,9})")
_BULLET = re.compile(r"[•◦▪‣●·\uf0b7]\s*|[-*\u2013\u2014](?:\s+|$)")
_NUMBER = re.compile(r"\(?(\d{1,3})[.)](?:\s+|$|(?=[A-Z]))")
# What people and programs put in a cell that has nothing in it.
_NOTHING = {"-", "\u2013", "\u2014", "n/a", "na", "nan", "none", "null"}


def read_rubrics(cells: Mapping[str, object]) -> list[rubrics_pb2.Rubric]:
    """Must-Right rubrics first, then Easy-Wrong, each in the order given."""
    model_labelled = bool(to_bool(cells.get("model_labelled", cells.get("model_labeled")), "model_labelled"))
    rubrics = [
        _rubric(entry, name, kind, model_labelled)
        for name, kind in _columns(tuple(cells))
        for entry in _entries(cells[name], name)
    ]
    return sorted(rubrics, key=lambda rubric: rubric.kind)


def is_rubric_column(name: str) -> bool:
    return name == "rubrics" or bool(_COLUMN.fullmatch(name.replace("_", "")))


def to_polarity(value: object) -> rubrics_pb2.Polarity.ValueType:
    word = to_text(value, "polarity").strip().lower().removeprefix("polarity_")
    if word not in _POLARITIES:
        raise BadCell(f"polarity must be positive or negative, not {show(value)}")
    return _POLARITIES[word]


@lru_cache(maxsize=64)
def _columns(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """The rubric columns with their kinds; must_right_2 comes before must_right_10."""
    found = [(_COLUMN.fullmatch(name.replace("_", "")), name) for name in names]
    ordered = sorted((int(match[2] or 0), name, match[1]) for match, name in found if match)
    return [(name, kind) for _, name, kind in ordered] + [("rubrics", "")] * ("rubrics" in names)


def _entries(value: object, name: str) -> Iterator[object]:
    value = unpack(value, name)
    if isinstance(value, str):
        if value.strip().lower() not in _NOTHING:
            yield from _lines(to_text(value, name))
    elif isinstance(value, list | tuple):
        yield from (entry for entry in value if not is_blank(entry))
    elif not is_blank(value):
        yield value


def _lines(text: str) -> list[str]:
    """One rubric per line, without bullets or numbering. An indented line goes on from a marked one."""
    rubrics: list[str] = []
    marked_indent = None
    for raw in text.splitlines():
        if not (line := raw.strip()):
            continue
        indent = len(raw) - len(raw.lstrip())
        number = _NUMBER.match(line)
        # "1999. is the date shown" is not numbered; a list starts from 1.
        counted = number if number and (marked_indent is not None or int(number[1]) == 1) else None
        if mark := counted or _BULLET.match(line):
            rubrics.append(line[mark.end() :])
            marked_indent = indent
        elif marked_indent is not None and indent > marked_indent:
            rubrics[-1] += " " + line
        else:
            rubrics.append(line)
    return [rubric for rubric in rubrics if rubric]


def _rubric(entry: object, name: str, kind: str, model_labelled: bool) -> rubrics_pb2.Rubric:
    if isinstance(entry, str) and kind:
        rubric = rubrics_pb2.Rubric(kind=_KINDS[kind], text=to_text(entry, name).strip())
    elif isinstance(entry, dict):
        rubric = _from_object(by_column(to_mapping(entry, name)), name, kind)
    elif kind:
        raise BadCell(f"a rubric in {name} must be text or an object with text, not {show(entry)}")
    else:
        raise BadCell("a rubric in rubrics needs a kind; or use the columns must_right and easy_wrong")
    if model_labelled:
        rubric.origin.model_labelled = True
    return rubric


def _from_object(fields: dict[str, object], name: str, kind: str) -> rubrics_pb2.Rubric:
    # The API nests these under "origin".
    fields |= by_column(to_mapping(fields.pop("origin", None), "origin"))
    for key in fields.keys() - _FIELDS:
        if meant := difflib.get_close_matches(key, _FIELDS, 1, 0.8):
            raise BadCell(f"a rubric in {name} has the unknown field {key!r}; did you mean {meant[0]!r}?")

    def text(key: str) -> str:
        return to_text(fields.get(key), f"a rubric's {key}").strip()

    given = snake_case(text("kind")).removeprefix("rubric_kind_").replace("_", "") or kind
    if given not in _KINDS or (kind and given != kind):
        wanted = f"that of its column, {name}" if kind else "must_right or easy_wrong"
        raise BadCell(f"a rubric's kind must be {wanted}, not {show(text('kind'))}")
    if not text("text"):
        raise BadCell(f"a rubric in {name} has no text: {show(fields)}")
    origin = rubrics_pb2.RubricOrigin(
        author=text("author"),
        model_labelled=bool(to_bool(fields.get("model_labelled"), "model_labelled")),
        answer=text("answer"),
        answer_model=text("answer_model"),
        reviewer=text("reviewer"),
    )
    return rubrics_pb2.Rubric(
        id=text("id"),
        kind=_KINDS[given],
        text=text("text"),
        polarity=to_polarity(fields.get("polarity")),
        # An empty origin would set this item apart from the same one written with plain strings.
        origin=origin if origin.ByteSize() else None,
    )
