"""Deals with the columns that were not read: refuses those that a model may need, and keeps the others."""

import difflib
import json
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath

from snellen.core import limits
from snellen.core.chat import IMAGE_MARK
from snellen.formats.benchmarks.columns import ALL_OTHERS, KNOWN_NAMES, SECOND_CHOICES, USUAL_NAMES, Fields
from snellen.formats.benchmarks.image_cells import IMAGE_SUFFIXES, VIDEO_SUFFIXES, holds_image
from snellen.formats.benchmarks.read_options import NO_RECIPE, ReadOptions
from snellen.formats.notes import Notes
from snellen.formats.problems import BadCell
from snellen.formats.tables.cells import (
    IMAGE,
    INSTRUCTION,
    is_blank,
    is_nothing,
    show,
    to_mapping,
    to_text,
    unpack,
)
from snellen.formats.tables.json_rows import ROW_KEY
from snellen.methods.columns import implied_columns
from snellen.v1.rubrics_pb2 import Item

_LIKE_AN_INSTRUCTION = re.compile(r"quer[yi]|question|prompt|instruction")
_REQUEST = re.compile(
    r"(?:please |describe|list|explain|identify|count|read|tell|write|find|answer|summari[sz]e|extract)\b",
    re.IGNORECASE,
)
_PART_OF_THE_QUESTION = (
    *("question", "prompt", "input", "hint", "table", "document", "documents", "article", "background"),
    *("transcript", "subtitle", "subtitles", "prefix", "suffix", "pre_prompt", "post_prompt", "tools"),
)
_LIKE_OPTIONS = re.compile("option|choice|candidate")
_LIKE_AN_IMAGE = re.compile(r"(?:^|_)(?:image|img|photo|picture|screenshot|frame)s?(?:_|\d|$)")
_LIKE_A_CREDIT = re.compile(r"(?:^|_)(?:id|name|source|src|url|link|orig|original|credit|title)(?:_|$)")
_SOUND_SUFFIXES = (".wav", ".mp3", ".flac", ".ogg", ".m4a")
_LIKE_A_RUBRIC = re.compile(r"rubric|criteri|(?:^|_)must(?:_|$)|easy.*wrong|wrong.*easy|^easy$")
_SCORED = ("must_right", "easy_wrong", "reference_answers", "model_labelled")
# Row numbers that pandas adds, which would make the same items a different revision.
_ROW_NUMBERS = re.compile(r"unnamed_0|index_level_0|")
_LONGEST_LIST = 10 * limits.METADATA_CHARS
_DEEPEST_IMAGE = 6  # in a part of a message of a conversation
# The item holds these whole, and they are large, so they are kept a second time only for a scorer.
_BULKY = (
    *("image", "images", "examples", "history", "messages"),
    *("must_right", "easy_wrong", "rubrics", "reference_answer", "reference_answers"),
)


def check_complete(item: Item, fields: Fields, options: ReadOptions, *, has_images: bool) -> None:
    """Refuse an item that seems to have lost its question or its image."""
    has_question = item.instruction or options.prompt
    is_quiz = item.options or item.HasField("known_answer")
    if is_quiz and not has_question and fields.chosen.get("instruction") != ():
        raise BadCell(
            "there are options or an answer but no question; give --column instruction=NAME or --prompt, "
            "or --column instruction= if a later job will bring the prompt"
        )
    if has_images or fields.chosen.get("image") == ():
        return
    if not has_question or IMAGE_MARK.search(item.instruction):
        raise BadCell("no image")
    cells = [fields.cells[name] for each in ("image", "images", "video") for name in fields.columns[each]]
    # A blank cell is easily left by mistake, unlike a null or an empty list.
    is_null = options.recipe in ("", NO_RECIPE) and all(cell is None for cell in cells)
    if not (is_null or [] in cells or "[]" in cells):
        raise BadCell("no image; if the question needs none, write [] in its place")


def unsent(item: Item, fields: Fields, path: str, *, has_images: bool) -> dict[str, str]:
    """Return the columns that models seem to need, each with what to do. `path` is the first image's."""
    return {
        name: f"models would not be shown the column {show(name)}. {advice}. "
        f"If they need not see it, give --column metadata={name}"
        for name, value in _unexplained(fields).items()
        if (advice := _advice(name, value, item, path, has_images))
    }


def misspelt(fields: Fields) -> dict[str, str]:
    """Return the columns that seem to be meant as others, each with what to do."""
    causes = {}
    for name, value in _unexplained(fields).items():
        meant = _meant(name)
        is_missed = meant in _SCORED or (meant and not fields.columns[meant] and meant not in fields.chosen)
        # A count, such as must_right_total, is no rubric.
        is_count = isinstance(value, int | float) or (isinstance(value, str) and value.isdigit())
        if is_missed and (meant == "answer" or not is_count):
            causes[name] = (
                f"the column {name!r} would be ignored; rename it to {meant}, or say what it is "
                f"with --column {meant}={name} or --column metadata={name}"
            )
    return causes


def _unexplained(fields: Fields) -> dict[str, object]:
    """Return the cells that were not read, and that nobody has spoken for."""
    kept = fields.chosen["metadata"]
    return {} if ALL_OTHERS in kept else {n: value for n, value in fields.rest().items() if n not in kept}


@lru_cache(maxsize=1024)
def _meant(name: str) -> str:
    """Return the meaning that a name seems to be a slip for, or else ""."""
    if name in KNOWN_NAMES:
        return ""
    if close := difflib.get_close_matches(name, _SCORED, 1, 0.75):
        return close[0]
    if _LIKE_A_RUBRIC.search(name):
        return "must_right"
    if difflib.get_close_matches(name, INSTRUCTION, 1, 0.75):
        return "instruction"
    for meaning in ("domain", "answer", "options", "system", "history", "messages"):
        # One slip away, unlike `captions`, `answered` or `answer2`.
        near = [each for each in USUAL_NAMES[meaning] if each.isalpha() and abs(len(each) - len(name)) <= 1]
        if name.isalpha() and difflib.get_close_matches(name, near, 1, 0.81):
            return meaning
    return ""


def _advice(name: str, value: object, item: Item, path: str, has_images: bool) -> str:
    if name in ("audio", "audio_path") or _file_name(value).endswith(_SOUND_SUFFIXES):
        return "Sound cannot be sent"
    if _is_image(name, value, path, has_images):
        return f"To show it, give --column image={name}" + " beside the other images'" * has_images
    if not has_images and _file_name(value).endswith(VIDEO_SUFFIXES):
        return f"To show it, give --column video={name}"
    if not isinstance(value, str | list | dict) or is_nothing(value):
        return ""
    text = str(value).strip()
    if not item.instruction:
        return f"To ask it, give --column instruction={name}" if _is_question(name, text) else ""
    if name in _PART_OF_THE_QUESTION and len(text.split()) > 1 and text not in item.instruction:
        return (
            f"To send it, give --column context={name} or --column instruction={name}, or name it in --prompt"
        )
    is_list = text.startswith("[") and "," in text
    if is_list and _LIKE_OPTIONS.search(name) and item.HasField("known_answer") and not item.options:
        return f"To show it, give --column options={name}"
    return ""


def _file_name(value: object) -> str:
    if isinstance(value, list) and value:
        value = value[0]
    return value.lower().rstrip("\"'] ") if isinstance(value, str) and len(value) < 1000 else ""


def _is_image(name: str, value: object, path: str, has_images: bool) -> bool:
    if has_images and name in IMAGE:
        return False  # another form of the same image
    if holds_image(value):
        return True
    file_name = _file_name(value)
    if not file_name.endswith(IMAGE_SUFFIXES):
        return not has_images and bool(_LIKE_AN_IMAGE.search(name)) and "type" not in name
    if not has_images:
        return True
    is_another = PurePosixPath(file_name).name != PurePosixPath(path.lower()).name
    return is_another and bool(_LIKE_AN_IMAGE.search(name)) and not _LIKE_A_CREDIT.search(name)


def _is_question(name: str, text: str) -> bool:
    if text.endswith(("?", "\N{FULLWIDTH QUESTION MARK}")) and len(text) > 1:
        return True
    is_named_so = name in SECOND_CHOICES["instruction"] or _LIKE_AN_INSTRUCTION.search(name)
    return bool(is_named_so or _REQUEST.match(text)) and len(text.split()) > 2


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
