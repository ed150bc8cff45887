"""Gives each row its id. Those in use are kept on disk, since a million would take 200 MB of memory."""

import sqlite3
from contextlib import ExitStack, closing

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.text import storable
from snellen.formats.benchmarks.columns import Fields
from snellen.formats.notes import Notes
from snellen.formats.problems import BadCell
from snellen.formats.tables.cells import show, to_id

_MMBENCH_COPIES = 1_000_000  # MMBench adds this to a question's index for each rotation of its options


class ItemIds:
    def __init__(self, notes: Notes, stack: ExitStack) -> None:
        # With no name, the database is a temporary file, which is made only when its cache is full.
        self._database = stack.enter_context(closing(sqlite3.connect("", check_same_thread=False)))
        self._database.execute("create table ids (id text primary key, place text, uses int) without rowid")
        self._notes = notes
        self._has_ids: bool | None = None

    def of(self, fields: Fields, path: str, number: int, place: str) -> str:
        """Return the row's id. In a file without ids it is the image's path, or else the row's number."""
        names = fields.columns["id"]
        if self._has_ids is None:
            self._has_ids = bool(names)
        if self._has_ids:
            item_id = to_id(fields.cells, names or fields.chosen.get("id") or ("id",))
            fields.take_column(names[0], "id")
            if self._count(item_id, place) > 1:
                raise BadCell(f"the id {show(item_id)} is already used at {self._place_of(item_id)}")
            return item_id
        if names:
            raise BadCell(f"the row has {names[0]!r}, but the first row has no id")
        if not path or len(path) > limits.ID_CHARS - 10:
            self._notes.add("There are no ids, so items are numbered from 0.")
            return str(number)
        self._notes.add("There are no ids, so each item is named after its image.")
        uses = self._count(path, place)
        return path if uses == 1 else f"{path}#{uses}"

    def refuse_rotated_copy(self, index: str) -> None:
        original = int(index) - _MMBENCH_COPIES if index.isdecimal() else -1
        if 0 <= original < _MMBENCH_COPIES and self._place_of(str(original)):
            raise InvalidArgument(
                f"The index {index} looks like one of MMBench's rotated copies, which count as one question. "
                "Give --recipe mmbench, or --recipe none to score each row by itself."
            )

    def _count(self, name: str, place: str) -> int:
        """Count one more use of an id or a path, and return how many there are."""
        run = self._database.execute
        if run("insert or ignore into ids values (?, ?, 1)", (name, storable(place))).rowcount:
            return 1
        run("update ids set uses = uses + 1 where id = ?", (name,))
        return int(run("select uses from ids where id = ?", (name,)).fetchone()[0])

    def _place_of(self, name: str) -> str:
        found = self._database.execute("select place from ids where id = ?", (name,)).fetchone()
        return str(found[0]) if found else ""
