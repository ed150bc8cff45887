"""Keeps the columns that have no other meaning as an item's metadata, and the row's own values beside it."""

import json
import re
from contextlib import suppress

from snellen.core import limits
from snellen.formats.benchmarks.columns import Fields
from snellen.formats.benchmarks.image_cells import holds_image
from snellen.formats.notes import Notes
from snellen.formats.problems import BadCell
from snellen.formats.tables.cells import (
    is_blank,
    show,
    to_mapping,
    to_text,
    unpack,
)
from snellen.formats.tables.json_rows import ROW_KEY
from snellen.methods.columns import implied_columns
from snellen.v1.rubrics_pb2 import Item

# Row numbers that pandas adds, which would make the same items a different revision.
_ROW_NUMBERS = re.compile(r"unnamed_0|index_level_0|")
_LONGEST_LIST = 10 * limits.METADATA_CHARS
_DEEPEST_IMAGE = 6  # in a part of a message of a conversation
# The item holds these whole, and they are large, so they are kept a second time only for a scorer.
_BULKY = (
    *("image", "images", "examples", "history", "messages"),
    *("must_right", "easy_wrong", "rubrics", "reference_answer", "reference_answers"),
)


def read_metadata(fields: Fields, notes: Notes) -> dict[str, str]:
    """Return the `metadata` object together with every column that has not been read. Call it last."""
    metadata = {}
    # A column of that name that holds plain text is kept like any other.
    if isinstance(unpack(fields.peek("metadata"), "metadata"), dict | list):
        given = to_mapping(fields.take("metadata"), "metadata")
        metadata = {key: _to_text(value) for key, value in given.items()}
    for name, value in fields.rest().items():
        if name in (ROW_KEY, "item_columns") or name in metadata or _ROW_NUMBERS.fullmatch(name):
            continue
        if holds_image(value):
            notes.add(f"The column {name!r} holds bytes, and is left out.")
        elif len(metadata) < limits.METADATA_ENTRIES and len(name) <= limits.ID_CHARS:
            fields.read[name] = "metadata"
            if not is_blank(value := _unpacked(value)):
                metadata[name] = _to_text(value)[: limits.METADATA_CHARS]
    return metadata


def keep_columns(item: Item, fields: Fields, *, are_used: bool) -> None:
    """Store the values that `columns_of` could not tell from the rest of the item.

    `are_used` says that a scorer or a template is known to read them.
    """
    if exported := fields.peek("item_columns"):
        kept = to_mapping(exported, "item_columns")
        item.columns = to_text(kept.get("columns"), "item_columns")
        item.columns_in_revision = bool(kept.get("in_revision"))
        return
    implied = implied_columns(item)
    bulky = () if are_used else {name for meaning in _BULKY for name in fields.columns[meaning]}
    differing = {}
    for name, cell in fields.cells.items():
        if name in bulky or (type(cell) is str and name != "answer" and cell == implied.get(name)):
            continue
        if name != ROW_KEY and not _ROW_NUMBERS.fullmatch(name) and not holds_image(cell):
            value = _without_images(_unpacked(cell))
            if name == "answer" or value != implied.get(name, ...):
                differing[name] = value
    if differing:
        item.columns = _to_json(differing, ensure_ascii=True)
        item.columns_in_revision = are_used


def _without_images(value: object, depth: int = _DEEPEST_IMAGE) -> object:
    """Return a value with None for each image within it, as in a conversation, and for pandas' NaN."""
    if isinstance(value, list) and depth:
        return [_without_images(entry, depth - 1) for entry in value]
    if isinstance(value, dict) and depth:
        return {key: _without_images(entry, depth - 1) for key, entry in value.items()}
    return None if holds_image(value) or (isinstance(value, float) and is_blank(value)) else value


def _unpacked(value: object) -> object:
    """Read a list that a CSV spells out, so that it is kept as the same list in JSON would be."""
    if isinstance(value, str) and len(value) <= _LONGEST_LIST:
        with suppress(BadCell):
            unpacked = unpack(value, "metadata")
            if isinstance(unpacked, list | dict):
                return unpacked
    return value


def _to_json(value: object, *, ensure_ascii: bool) -> str:
    try:
        return json.dumps(value, ensure_ascii=ensure_ascii, sort_keys=True, default=str)
    except (TypeError, RecursionError):
        raise BadCell(f"metadata must be JSON, not {show(value)}") from None


def _to_text(value: object) -> str:
    if isinstance(value, list | dict):
        value = _to_json(value, ensure_ascii=False)
    return to_text(value, "metadata").strip()
