"""Finds the item that each row of an answers file is for: by its id, its image or its place."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from snellen.core.errors import InvalidArgument, PermissionDenied
from snellen.formats.benchmarks.image_cells import IMAGE_SUFFIXES
from snellen.formats.notes import Notes, listed
from snellen.formats.problems import BadCell
from snellen.formats.tables.cells import ID, IMAGE, INSTRUCTION, column, first, show, to_id
from snellen.formats.tables.rows import by_column

_IMAGE = ("image_id", *IMAGE)
_PLACE = "doc_id"  # lmms-eval's number for a row of the data set, from 0
_COMPARED_CHARS = 60


class ItemKey(NamedTuple):
    """What an answer may know an item by."""

    id: str
    instruction: str
    image_names: tuple[str, ...]


ListItems = Callable[[], Iterable[ItemKey]]


class AnswerIds:
    """`list_items` is called only if the rows need it. `column` is the one that the last row was known by."""

    def __init__(
        self, chosen: tuple[str, ...], place: tuple[str, ...], list_items: ListItems | None, notes: Notes
    ) -> None:
        """`chosen` and `place` are the columns that the user named for the ids, or for the items' places."""
        self._chosen = chosen
        self._place = place
        self._list_items = list_items
        self._notes = notes
        self.column = ""
        self._unconfirmed = 0  # answers matched by place, whose question is absent or another

    def of(self, cells: Mapping[str, object]) -> str:
        """Return the id of the row's item."""
        if self._place:
            self.column = self._place[0]
            return self._at_place(to_id(cells, self._place)).id
        # lmms-eval's logs may hold the benchmark's own row.
        doc = cells.get("doc")
        if isinstance(doc, dict):
            cells = by_column(doc) | {name: cells[name] for name in cells if name != "doc"}
        # In a batch's results, `id` is the vendor's own.
        usual: tuple[str, ...] = (*ID, "custom_id", _PLACE, *_IMAGE)
        if str(cells.get("id")).startswith("batch_req_"):
            usual = ("custom_id", *usual)
        name = column(cells, (*self._chosen, *usual))
        if name is None:
            raise BadCell(f"no id; the row has {listed(cells)}. --column id=NAME names the column of the ids")
        if self._chosen and name not in self._chosen:
            self._notes.add(f"The answers have no column {listed(self._chosen)}.")
        self.column = name
        given = to_id(cells, (name,))
        if name == _PLACE and name not in self._chosen and ("filtered_resps" in cells or "resps" in cells):
            item = self._at_place(given)
            self._unconfirmed += not _asks(first(cells, ("input", *INSTRUCTION)), item.instruction)
            return item.id
        if self._list_items and (name in _IMAGE or given.lower().endswith(IMAGE_SUFFIXES)):
            return self._with_image(given)
        return given

    def is_question(self, text: str, item_id: str, cells: Mapping[str, object]) -> bool:
        """Say whether the text is what the row, or the benchmark, asks of this item."""
        if text == first(cells, INSTRUCTION):
            return True
        question = self._questions.get(item_id)
        return bool(question) and question == _letters(text)

    def check(self, file_name: str) -> None:
        """Refuse answers that were matched by place, unless their questions show the order to be the same."""
        if self._unconfirmed:
            raise InvalidArgument(
                f"{file_name} has no ids, and at {self._unconfirmed:,} of its {_PLACE}s it asks another "
                "question than the benchmark, or none. Use the file that lmms-eval read, or give "
                f"--column id=NAME. If the order is the same, give --column place={_PLACE}."
            )

    @cached_property
    def _items(self) -> list[ItemKey]:
        if self._list_items is None:
            raise InvalidArgument(
                f"The answers have only a {_PLACE}, so they need their benchmark to be read."
            )
        return list(self._list_items())

    @cached_property
    def _questions(self) -> dict[str, str]:
        if self._list_items is None:
            return {}
        try:
            return {item.id: _letters(item.instruction) for item in self._items}
        except PermissionDenied:
            return {}  # a hidden benchmark takes answers, but does not show its questions

    @cached_property
    def _by_image(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for item in self._items:
            for name in item.image_names:
                for spelling in _spellings(name):
                    found[spelling].add(item.id)
        return found

    def _with_image(self, given: str) -> str:
        """Return the id of the item with this image, or else `given`, which the job reports as unknown."""
        if self.column not in _IMAGE and given in self._questions:
            return given
        for spelling in _spellings(given):
            found = self._by_image.get(spelling, ())
            if len(found) > 1:
                raise BadCell(
                    f"the image {show(given)} belongs to the items {listed(sorted(found))}; give an id"
                )
            if found:
                return next(iter(found))
        # A stored benchmark has no file names, but its ids are often made from them.
        return next((spelling for spelling in _spellings(given) if spelling in self._questions), given)

    def _at_place(self, given: str) -> ItemKey:
        if not (given.isdecimal() and len(given) < 10 and int(given) < len(self._items)):
            raise BadCell(
                f"{self.column} is {show(given)}, but the benchmark's rows are 0 to {len(self._items) - 1:,}"
            )
        return self._items[int(given)]


def _asks(asked: object, question: str) -> bool:
    if not isinstance(asked, str) or not question:
        return False
    return _letters(max(question.splitlines(), key=len))[-_COMPARED_CHARS:] in _letters(asked)


def _spellings(name: str) -> list[str]:
    """Return a path as it is, then its file name, then that without its suffix."""
    path = PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))
    stem = path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name
    return [str(path), path.name, stem]


def _letters(text: str) -> str:
    """Return the text without the image marks, spaces and punctuation that tools change."""
    return re.sub(r"<image ?\d*>|\W", "", text).casefold()
