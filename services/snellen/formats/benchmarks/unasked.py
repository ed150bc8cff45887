"""Refuses a row that seems to have lost a part: one that is absent, misspelt or would not be sent."""

import difflib
import re
from functools import lru_cache
from pathlib import PurePosixPath

from snellen.core.chat import IMAGE_MARK
from snellen.formats.benchmarks.columns import ALL_OTHERS, KNOWN_NAMES, SECOND_CHOICES, USUAL_NAMES, Fields
from snellen.formats.benchmarks.image_cells import IMAGE_SUFFIXES, VIDEO_SUFFIXES, holds_image
from snellen.formats.benchmarks.read_options import NO_RECIPE, ReadOptions
from snellen.formats.problems import BadCell
from snellen.formats.tables.cells import (
    IMAGE,
    INSTRUCTION,
    is_nothing,
    show,
)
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
