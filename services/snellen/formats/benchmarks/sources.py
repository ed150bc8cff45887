"""Tells what a user names as a benchmark: a file, a data set on the hub, a recipe or a stored one.

Every command imports this, so it imports none of the readers.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from snellen.core import limits
from snellen.core.errors import InvalidArgument, NotFound
from snellen.formats.benchmarks.columns import is_for_benchmark
from snellen.formats.benchmarks.read_options import ReadOptions
from snellen.formats.tables.reader import SUFFIXES, table_suffix
from snellen.v1.rubrics_pb2 import Benchmark, Item

Source = str | Iterable[Mapping[str, Any]]
"""A file, `hf:OWNER/NAME` or a recipe; or else dicts, a DataFrame or a Hugging Face Dataset."""

HUB_PREFIX = "hf:"
SHIPPED = Path(__file__).parents[2] / "recipes"
_SOURCE_SUFFIXES = (*SUFFIXES, ".toml")
_ON_THE_HUB = re.compile(
    r"hf:(?://datasets/)?([\w.-]+/[\w.-]+)(?:@(refs/(?:pr|convert|heads|tags)/[\w.-]+|[\w.%-]+))?(?:/(.*))?",
    re.ASCII,
)


class ItemRow(NamedTuple):
    """`item.images` is empty. `images` holds the files' bytes, and `image_path` the first one's path."""

    place: str
    item: Item
    images: list[bytes]
    image_path: str = ""


@cache
def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def is_recipe(text: str) -> bool:
    return text in shipped_names() or text.lower().endswith(".toml")


def parse_hub(source: str) -> tuple[str, str | None, str]:
    """Return the data set's name, its revision and the path within it."""
    if not (match := _ON_THE_HUB.fullmatch(source)):
        raise InvalidArgument(f"{source!r} must have the form hf:OWNER/NAME[@REVISION][/PATH]")
    return match[1], match[2] and unquote(match[2]), (match[3] or "").strip("/")


def is_source(text: str) -> bool:
    """Say whether `text` names a file or a data set on the hub, rather than a stored benchmark."""
    if text.startswith(HUB_PREFIX) or "/" in text or "\\" in text or table_suffix(text) in _SOURCE_SUFFIXES:
        return True
    return len(text) <= limits.NAME_CHARS and Path(text).is_file()


def needs_import(text: str, options: ReadOptions | None, get_benchmark: Callable[[str], Benchmark]) -> bool:
    """Say whether `text` is to be imported. A stored benchmark comes before a recipe of the same name."""
    if is_source(text):
        return True
    options = options or ReadOptions()
    if text in shipped_names():
        try:
            recipe = get_benchmark(text).revision.recipe
        except NotFound:
            return True
        if recipe.name == text:
            has_other_frames = recipe.frames > 0 and options.frames not in (None, recipe.frames)
            return has_other_frames or is_for_benchmark(options)
    if options.frames:
        raise InvalidArgument(f"{text} is stored with its videos' frames, so --frames needs its file.")
    return False


def default_name(source: Source) -> str:
    """Return a valid benchmark name that `is_source` will not take for a file."""
    if not isinstance(source, str):
        return "rows"
    name = parse_hub(source)[0] if source.startswith(HUB_PREFIX) else source
    name = name.replace("\\", "/").rstrip("/").rpartition("/")[2]
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", plain)
    name = name[: limits.NAME_CHARS].rstrip("._-")
    while Path(name).suffix.lower() in (*_SOURCE_SUFFIXES, ".gz", ".txt") or name.lower() in SUFFIXES:
        name = name.rpartition(".")[0].rstrip("._-")
    return name.lstrip("._-") or "benchmark"
