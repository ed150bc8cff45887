"""Reads a benchmark from a file or from the Hugging Face hub, an item at a time."""

import difflib
import json
import re
import tempfile
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from snellen.core import limits
from snellen.formats import hub
from snellen.formats.cells import ID, IMAGE, INSTRUCTION, first, is_blank, show, to_id, to_mapping, to_text
from snellen.formats.image_cells import MissingImage, read_images
from snellen.formats.problems import BadCell, Problems
from snellen.formats.rubric_cells import is_rubric_column, read_rubrics
from snellen.formats.tables import SUFFIXES, Row, read_rows, table_suffix
from snellen.v1 import rubrics_pb2

_DOMAIN = ("domain", "category")
# Columns that hold one reference answer, with the name that it is kept under.
_REFERENCES = {"claude3_sonnet": "claude3_sonnet", "reference_answer": "reference"}
_OTHERS = ("must_right", "easy_wrong", "reference_answers", "model_labelled", "metadata", "language")
_COLUMNS = (*ID, *IMAGE, *INSTRUCTION, *_DOMAIN, *_OTHERS, *_REFERENCES, "model_labeled")
_NUMBERED_IMAGE = re.compile(r"image_?(\d{1,3})")
_REFERENCE_CHARS = 64  # VLMEvalKit takes an image cell up to this long as another row's index


class ItemRow(NamedTuple):
    """`item.images` is empty; `images` holds the files' bytes."""

    place: str
    item: rubrics_pb2.Item
    images: list[bytes]


def is_source(text: str) -> bool:
    """Whether `text` names a file or a data set on the hub, rather than a stored benchmark."""
    if text.startswith(hub.PREFIX) or "/" in text or "\\" in text or table_suffix(text) in SUFFIXES:
        return True
    return len(text) <= limits.NAME_CHARS and Path(text).is_file()


def default_name(source: str) -> str:
    """A valid benchmark name that `is_source` will not take for a file."""
    name = hub.parse(source).repo if source.startswith(hub.PREFIX) else source
    name = name.replace("\\", "/").rstrip("/").rpartition("/")[2]
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", plain)
    name = name[: limits.NAME_CHARS].rstrip("._-")
    while Path(name).suffix.lower() in (*SUFFIXES, ".gz", ".txt") or name.lower() in SUFFIXES:
        name = name.rpartition(".")[0].rstrip("._-")
    return name.lstrip("._-") or "benchmark"


def read_benchmark(source: str, problems: Problems) -> Iterator[ItemRow]:
    """Bad rows are skipped and added to `problems`. A file that cannot be read at all raises."""
    root, paths = hub.download(source) if source.startswith(hub.PREFIX) else (None, [Path(source)])
    places: dict[str, str] = {}
    misspelt: set[str] = set()
    problems_before = len(problems)
    for path in paths:
        with ExitStack() as stack:
            images = _Images(path, root, stack)
            for row in read_rows(path, expected=_COLUMNS, problems=problems):
                if len(places) == limits.ITEMS:
                    problems.add(row.place, f"the benchmark is over the limit of {limits.ITEMS:,} items")
                    return
                try:
                    item_id = to_id(row.cells, ID)
                    if item_id in places:
                        raise BadCell(f"the id {show(item_id)} is already used at {places[item_id]}")
                    places[item_id] = row.place
                    if _is_well_spelt(row, misspelt, problems):
                        yield ItemRow(row.place, _item(item_id, row.cells), images.of(row.cells))
                except BadCell as error:
                    problems.add(row.place, str(error))
    if not places and len(problems) == problems_before:
        problems.add(source, "there are no items in it")


def _item(item_id: str, cells: Mapping[str, object]) -> rubrics_pb2.Item:
    item = rubrics_pb2.Item(
        id=item_id,
        instruction=to_text(first(cells, INSTRUCTION), "instruction").strip(),
        domain=to_text(first(cells, _DOMAIN), "domain").strip(),
        rubrics=read_rubrics(cells),
    )
    references = {model: cells[name] for name, model in _REFERENCES.items() if not is_blank(cells.get(name))}
    references |= to_mapping(cells.get("reference_answers"), "reference_answers")
    for model, answer in references.items():
        item.reference_answers[model] = to_text(answer, "a reference answer").strip()
    metadata = {"language": cells.get("language")} | to_mapping(cells.get("metadata"), "metadata")
    for key, value in metadata.items():
        if not is_blank(value):
            item.metadata[key] = _metadata_text(value)
    return item


def _metadata_text(value: object) -> str:
    if isinstance(value, list | dict):
        try:
            value = json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
        except TypeError:
            raise BadCell(f"metadata must be JSON, not {show(value)}") from None
    return to_text(value, "metadata").strip()


def _is_well_spelt(row: Row, reported: set[str], problems: Problems) -> bool:
    """Reports, once each, unknown columns whose loss would change the scores."""
    well_spelt = True
    for name, meant in _suspects(tuple(row.cells)):
        value = row.cells[name]
        # A count, such as must_right_total, is no rubric.
        if is_blank(value) or isinstance(value, int | float) or (isinstance(value, str) and value.isdigit()):
            continue
        well_spelt = False
        if name not in reported:
            reported.add(name)
            problems.add(
                row.place, f"the column {name!r} would be ignored; rename it to {meant} or remove it"
            )
    return well_spelt


@lru_cache(maxsize=64)
def _suspects(names: tuple[str, ...]) -> list[tuple[str, str]]:
    wanted = ["must_right", "easy_wrong", "reference_answers", "model_labelled"]
    wanted += [name for group in (INSTRUCTION, _DOMAIN) if not set(group) & set(names) for name in group]
    suspects = []
    for name in names:
        if name in _COLUMNS or is_rubric_column(name):
            continue
        if close := difflib.get_close_matches(name, wanted, 1, 0.75):
            suspects.append((name, close[0]))
        elif re.search(r"rubric|criteri|(?:^|_)must(?:_|$)|easy.*wrong|wrong.*easy|^easy$", name):
            suspects.append((name, "must_right or easy_wrong"))
    return suspects


class _Images:
    """Reads rows' images. In VLMEvalKit's files a cell may hold the index of the row that has them."""

    def __init__(self, path: Path, root: Path | None, stack: ExitStack) -> None:
        self._path, self._root, self._stack = path, root, stack
        self._shared: dict[str, Path] | None = None

    def of(self, cells: Mapping[str, object]) -> list[bytes]:
        value = first(cells, IMAGE)
        if more := [cells[name] for name in _numbered_images(tuple(cells)) if not is_blank(cells[name])]:
            return ([] if value is None else self._read(value)) + self._read(more)
        try:
            return self._read(value)
        except MissingImage:
            if "index" not in cells:
                raise
            if self._shared is None:
                self._shared = self._set_aside()
            if (kept := self._shared.get(_reference(value))) is None:
                raise
            return [file.read_bytes() for file in sorted(kept.iterdir())]

    def _read(self, value: object) -> list[bytes]:
        return read_images(value, self._path.parent, self._root)

    def _set_aside(self) -> dict[str, Path]:
        """Copies the images that are referred to onto disk, since a row may refer to a later one."""
        if not self._path.is_file():
            return {}  # a pipe cannot be read again
        wanted = {_reference(first(row.cells, IMAGE)) for row in self._rows()} - {""}
        folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="snellen-")))
        shared: dict[str, Path] = {}
        for row in self._rows():
            index = _reference(row.cells.get("index"))
            if index in wanted and index not in shared:
                try:
                    images = self._read(first(row.cells, IMAGE))
                except BadCell:
                    continue  # reported when its own turn comes
                shared[index] = folder / str(len(shared))
                shared[index].mkdir()
                for number, image in enumerate(images):
                    (shared[index] / f"{number:04}").write_bytes(image)
        return shared

    def _rows(self) -> Iterator[Row]:
        return read_rows(self._path, expected=_COLUMNS, problems=Problems())


@lru_cache(maxsize=64)
def _numbered_images(names: tuple[str, ...]) -> list[str]:
    found = [(int(match[1]), name) for name in names if (match := _NUMBERED_IMAGE.fullmatch(name))]
    return [name for _, name in sorted(found)]


def _reference(value: object) -> str:
    if isinstance(value, int | float) or (isinstance(value, str) and len(value) <= _REFERENCE_CHARS):
        return to_text(value, "index").strip()
    return ""
