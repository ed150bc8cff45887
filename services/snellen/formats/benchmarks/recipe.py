"""Recipes: TOML files that say where a benchmark is, how its rows are read and how it is scored."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import pydantic
from google.protobuf import json_format

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.formats.benchmarks.columns import INFERRED
from snellen.formats.benchmarks.read_options import NO_RECIPE, ReadOptions
from snellen.formats.benchmarks.sources import SHIPPED, is_recipe, shipped_names
from snellen.formats.tables.rows import snake_case
from snellen.v1 import recipes_pb2

_RULES = recipes_pb2.Recipe.DESCRIPTOR.fields_by_name.keys()

Names = Annotated[list[str], pydantic.BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Column = Annotated[str, pydantic.AfterValidator(snake_case)]
Pattern = Annotated[re.Pattern[str], pydantic.BeforeValidator(lambda text: f"(?s){text}")]


class _Table(pydantic.BaseModel, extra="forbid", defer_build=True, arbitrary_types_allowed=True):
    pass


class Part(_Table):
    """Where a benchmark's rows are."""

    hub: str = ""  # OWNER/NAME[@REVISION]
    configs: Names = []
    split: Names = ["test"]
    file: str = ""  # in the hub's data set, or else beside the recipe
    files: Names = []  # patterns of the images and videos to download. Zip files are unpacked.


class Case(_Table):
    """Changes the rows whose columns match every pattern in `when`."""

    when: dict[Column, Pattern] = {}
    skip: bool = False
    each: Column = ""  # a list, each of whose entries becomes an item
    box_with_size: Column = ""  # a box as [left, top, width, height]
    set: dict[Column, str] = {}
    rotated: bool = False  # the row is a copy of another, with its options rotated
    departure: str = ""  # how a file with such a row differs from the paper's


class Recipe(_Table):
    """`rules` is what the revision keeps. The rest says how to find and read the rows."""

    rules: recipes_pb2.Recipe
    folder: Path
    title: str = ""
    real_data: str = ""
    signs: list[list[str]] = []
    signs_give_rules: bool = True
    source: Part | None = None
    images: str = ""
    columns: dict[str, Names] = {}
    cases: list[Case] = []
    answer_kind: str = ""
    answer_tolerance: float | None = None
    answer_as: str = ""
    only_marked_images: bool = False
    boxes_may_be_shares: bool = False

    def fill(self, given: ReadOptions) -> ReadOptions:
        """Return the options with the recipe's in place of those that the user left out."""
        has_rule = given.answer_kind or given.answer_tolerance is not None
        return replace(
            given,
            recipe=self.rules.name,
            answer_kind=given.answer_kind or (INFERRED if has_rule else self.answer_kind),
            answer_tolerance=given.answer_tolerance if has_rule else self.answer_tolerance,
            answer_as=given.answer_as or self.answer_as,
            frames=(self.rules.frames or None) if given.frames is None else given.frames,
            prompt=given.prompt or self.rules.prompt,
        )


def path_of(name_or_file: str | os.PathLike[str]) -> Path:
    text = os.fspath(name_or_file)
    if text.lower() in shipped_names():
        return SHIPPED / f"{text.lower()}.toml"
    if not is_recipe(text):
        (nearest,) = difflib.get_close_matches(text.lower(), shipped_names(), n=1, cutoff=0)
        raise InvalidArgument(
            f"There is no recipe {text[:100]!r}. The nearest is {nearest}; `snellen recipes` lists them. "
            "A recipe of your own is a file that ends in .toml."
        )
    return Path(text)


def load_recipe(name_or_file: str | os.PathLike[str]) -> Recipe:
    path = path_of(name_or_file)
    document = _parse(path)
    rules = {"name": path.stem} | {key: document.pop(key) for key in _RULES & document.keys()}
    try:
        return Recipe.model_validate({"rules": _to_rules(rules), "folder": path.parent} | document)
    except json_format.ParseError as error:
        raise InvalidArgument(f"{path}: {' '.join(str(error).split())}") from None
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        cause = "there is no such key" if problem["type"] == "extra_forbidden" else problem["msg"].lower()
        raise InvalidArgument(f"{path}: {'.'.join(map(str, problem['loc']))}: {cause}.") from None


def named_recipe(source: object, given: ReadOptions) -> Recipe | None:
    if isinstance(source, str) and is_recipe(source):
        if given.recipe and given.recipe != source:
            raise InvalidArgument(f"{source} is a recipe itself. --recipe goes with a benchmark's file.")
        return load_recipe(source)
    return load_recipe(given.recipe) if given.recipe not in ("", NO_RECIPE) else None


def recognise(file_name: str, cells: Mapping[str, object]) -> Recipe | None:
    """Return the recipe of a file whose first row shows it to be a published benchmark.

    Refuse a file that may be one of several, or that only its name gives away.
    """
    found = [name for name, signs in _signs().items() if any(_shows(sign, cells) for sign in signs)]
    # VLMEvalKit's files all have the same columns, and it picks their rules by their names.
    named = _named_in(file_name) if {"index", "answer"} <= cells.keys() else []
    if len(found) == 1 and named in ([], found):
        return load_recipe(found[0])
    if suspects := named or found:
        raise InvalidArgument(
            f"{file_name} looks like a published benchmark, which has rules of its own. Give "
            f"{' or '.join(f'--recipe {name}' for name in suspects)}, or --recipe {NO_RECIPE} to go without."
        )
    return None


def _shows(sign: list[str], cells: Mapping[str, object]) -> bool:
    """Say whether the row has each of the sign's columns. One may have a pattern, as in "split=dev|val"."""
    parts = [entry.partition("=") for entry in sign]
    return all(
        name in cells and (not pattern or re.fullmatch(pattern, str(cells[name])[:2_000].strip(), re.DOTALL))
        for name, _, pattern in parts
    )


def _named_in(file_name: str) -> list[str]:
    words = re.findall(r"[a-z]+|\d+", file_name.lower())
    runs = {"".join(words[start:end]) for start in range(len(words)) for end in range(start, start + 4)}
    return sorted((name for name in shipped_names() if name.replace("-", "") in runs), key=len)[-1:]


@cache
def _signs() -> dict[str, list[list[str]]]:
    return {name: _parse(path_of(name)).get("signs", []) for name in shipped_names()}


def _parse(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > limits.MIB:
            raise InvalidArgument(f"{path} is over a recipe's limit of 1 MiB.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InvalidArgument(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise InvalidArgument(f"{path} is not valid TOML in UTF-8: {error}.") from None


def _to_rules(fields: dict[str, Any]) -> recipes_pb2.Recipe:
    aggregates = fields.get("aggregates")
    for aggregate in aggregates if isinstance(aggregates, list) else ():
        if isinstance(aggregate, dict):
            aggregate["kind"] = f"AGGREGATE_KIND_{aggregate.get('kind', 'mean')}".upper()
    rules = json_format.ParseDict(fields, recipes_pb2.Recipe())
    for each in rules.aggregates:
        each.group_by[:] = map(snake_case, each.group_by)
        for field in ("mean_over", "only_with", "weight"):
            setattr(each, field, snake_case(getattr(each, field)))
    return rules
