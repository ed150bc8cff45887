"""Reads a folder of images, and the tables that go with it: captions, known values and domains."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import TypeVar

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.names import GOLDEN, clean_name
from snellen.core.text import storable
from snellen.formats.benchmarks.image_cells import IMAGE_SUFFIXES, read_file
from snellen.formats.benchmarks.sources import ItemRow
from snellen.formats.image_files import hash_of
from snellen.formats.problems import BadCell
from snellen.formats.tables.cells import ID, IMAGE, column, first, show, to_id, to_text, to_whole
from snellen.formats.tables.reader import read_each
from snellen.formats.tables.rows import Row, snake_case
from snellen.v1 import rubrics_pb2 as pb
from snellen.v1.builds_pb2 import Domain, UnreadFile

T = TypeVar("T")
Cells = dict[str, object]
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
_FILE = (*IMAGE, "file", "path", *ID)
_CAPTION = ("caption", "golden_caption", "golden", "description", "text")
_THRESHOLDS = ("min_complexity", "min_informativeness")
_TEMPLATE = "The response must state that the {name} is {value}."
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


class Folder:
    """`files` has each image by its item's id, which is its path within the folder."""

    def __init__(self, path: Path, tables: Collection[Path] = ()) -> None:
        if not path.is_dir():
            raise InvalidArgument(f"{path} is not a folder.")
        self.files: dict[str, Path] = {}
        self.unread: list[UnreadFile] = []
        own = {table.resolve() for table in tables}
        for file in _walk(path, frozenset()):
            name = unicodedata.normalize("NFC", storable(file.relative_to(path).as_posix()))
            if file.resolve() in own:
                continue
            if len(name) > limits.ID_CHARS or name in self.files:
                raise InvalidArgument(
                    f"{name}: the path is over {limits.ID_CHARS} characters, or two files have it."
                )
            if file.suffix.lower() in IMAGE_SUFFIXES:
                self.files[name] = file
            else:
                self.skip(name, "it is not named as a JPEG, PNG, WebP, AVIF, GIF, BMP, TIFF or PDF file")
            if len(self.files) + len(self.unread) > limits.BUILD_ITEMS:
                raise InvalidArgument(f"{path} is over the limit of {limits.BUILD_ITEMS:,} files.")
        if not self.files:
            raise InvalidArgument(f"{path} holds no images.")
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for name in self.files:
            inner = PurePosixPath(name.casefold())
            for spelling in (inner, inner.with_suffix(""), inner.name, inner.stem):
                self._spellings[str(spelling)].add(name)

    def skip(self, name: str, cause: str) -> None:
        self.unread.append(UnreadFile(name=name, reason=f"{cause[0].upper()}{cause[1:]}."))

    def rows(
        self, instruction: str, captions: Mapping[str, str], rubrics: Mapping[str, list[pb.Rubric]]
    ) -> Iterator[ItemRow]:
        """Yield an item for each image, and skip copies and the files that cannot be read."""
        firsts: dict[str, str] = {}  # by the hash of an image
        for name, file in self.files.items():
            item = pb.Item(id=name, instruction=instruction, rubrics=rubrics.get(name))
            item.domain = name.partition("/")[0] if "/" in name else ""
            if name in captions:
                item.reference_answers[GOLDEN] = captions[name]
            try:
                data = read_file(file, name)
                if (original := firsts.setdefault(hash_of(data), name)) != name:
                    raise BadCell(f"it is a copy of {original}")
                yield ItemRow(name, item, [data])
            except BadCell as error:
                self.skip(name, str(error))

    def item_of(self, cells: Mapping[str, object]) -> str:
        """Return the id of the image that a row names by a path from further up, its name or its stem."""
        given = unicodedata.normalize("NFC", to_id(cells, _FILE)).replace("\\", "/")
        parts = PurePosixPath(given).parts
        for tail in ("/".join(parts[start:]) for start in range(len(parts))):
            found = {tail} if tail in self.files else self._spellings.get(tail.casefold(), set())
            # A path into another sub-folder must not settle for a namesake.
            found = {name for name in found if tail == given or name.count("/") == tail.count("/")}
            if len(found) > 1:
                raise BadCell(f"{show(given)} may be {' or '.join(sorted(found)[:3])}; give its whole path")
            if found:
                return found.pop()
        raise BadCell(f"the folder has no image {show(given)}")


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith((".", "~$", "__MACOSX")) or entry.name.lower() in _SYSTEM_FILES:
            continue
        if entry.is_dir():
            if entry.resolve() not in above:  # a link may lead back up
                yield from _walk(entry, above | {folder.resolve()})
        elif entry.is_file() or not entry.exists():
            yield entry


def _read_table(
    path: Path, expected: Collection[str], name_of: Callable[[Cells], str], read: Callable[[Cells], T]
) -> dict[str, T]:
    """Return what `read` makes of each row, by the name of what the row is about."""
    places: dict[str, str] = {}

    def read_row(row: Row) -> Iterator[tuple[str, T]]:
        name = name_of(row.cells)
        if places.setdefault(name, row.place) != row.place:
            raise BadCell(f"{name} is in {places[name]} already")
        yield name, read(row.cells)

    return dict(read_each(path, expected, read_row))


def read_captions(path: Path, folder: Folder) -> dict[str, str]:
    """Return the captions by item id. A blank one is left out, for the jury to write."""
    captions = _read_table(path, (*_FILE, *_CAPTION), folder.item_of, _caption)
    return {name: caption for name, caption in captions.items() if caption}


def _caption(cells: Cells) -> str:
    if column(cells, _CAPTION) is None:
        raise BadCell(f"no caption; the row has {show(list(cells))}")
    caption = to_text(first(cells, _CAPTION), "caption").strip()
    if len(caption) > limits.CAPTION_CHARS:
        raise BadCell(f"the caption is over the limit of {limits.CAPTION_CHARS:,} characters")
    return caption


def read_fields(
    path: Path, folder: Folder, templates: Mapping[str, str], easy_wrong: Collection[str]
) -> dict[str, list[pb.Rubric]]:
    """Return a rubric for each known value, by item id. An empty template leaves its column out."""
    templates = {snake_case(name): text for name, text in templates.items()}
    details = set(map(snake_case, easy_wrong))
    columns: set[str] = set()

    def rubrics_of(cells: Cells) -> list[pb.Rubric]:
        del cells[column(cells, _FILE) or ""]
        columns.update(cells)
        made = (_rubric(each, cells, templates.get(each, _TEMPLATE), each in details) for each in cells)
        return [rubric for rubric in made if rubric]

    rubrics = _read_table(path, (*_FILE, *templates, *details), folder.item_of, rubrics_of)
    named = {snake_case(each) for text in templates.values() for each in _PLACEHOLDER.findall(text)}
    if unknown := (templates.keys() | details | named - {"name", "value"}) - columns:
        raise InvalidArgument(
            f"{path.name} has no column {min(unknown)!r}. It has: {', '.join(sorted(columns))}."
        )
    return rubrics


def _rubric(field: str, cells: Mapping[str, object], template: str, is_detail: bool) -> pb.Rubric | None:
    """Fill in the template for one field. Return None if it, or a value that it needs, is blank."""
    values = {**cells, "value": cells[field]}
    # In a user's own template, {name} is the column of that name if there is one.
    if template == _TEMPLATE or "name" not in cells:
        values["name"] = field.replace("_", " ")
    used = {
        name: " ".join(to_text(values.get(snake_case(name)), name).split())
        for name in (*_PLACEHOLDER.findall(template), "value")
    }
    if not (template and field and all(used.values())):
        return None
    text = _PLACEHOLDER.sub(lambda found: used[found[1]], template)
    if len(text) > limits.RUBRIC_CHARS:
        raise BadCell(f"the rubric on {field} is over the limit of {limits.RUBRIC_CHARS:,} characters")
    kind = pb.RUBRIC_KIND_EASY_WRONG if is_detail else pb.RUBRIC_KIND_MUST_RIGHT
    return pb.Rubric(id=field, kind=kind, text=text, origin=pb.RubricOrigin(author="template"))


def read_domains(path: Path) -> list[Domain]:
    expected = ("domain", "name", "guidance", *_THRESHOLDS)
    return list(_read_table(path, expected, lambda cells: _domain(cells).name.casefold(), _domain).values())


def _domain(cells: Cells) -> Domain:
    if unknown := [each for each in cells if each.startswith("min") and each not in _THRESHOLDS]:
        raise BadCell(f"the column {unknown[0]!r} is unknown; use {' and '.join(_THRESHOLDS)}")
    name = clean_name(to_id(cells, ("domain", "name")))
    domain = Domain(name=name, guidance=to_text(cells.get("guidance"), "guidance").strip())
    for threshold in _THRESHOLDS:
        if (level := to_whole(cells.get(threshold), threshold, 1, 10)) is not None:
            setattr(domain, threshold, level)
    return domain
