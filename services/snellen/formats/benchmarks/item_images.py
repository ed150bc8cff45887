"""Reads the images of a benchmark's rows, and the frames of their videos."""

import dbm.dumb
import hashlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from shelve import Shelf

from snellen.formats.benchmarks.columns import Fields
from snellen.formats.benchmarks.image_cells import VIDEO_SUFFIXES, MissingImage, find_file, read_images
from snellen.formats.benchmarks.videos import read_frames
from snellen.formats.problems import BadCell
from snellen.formats.tables.cells import first, show, to_text, unpack
from snellen.formats.tables.rows import Row

_INDEX_CHARS = 64  # VLMEvalKit takes an image cell up to this long as another row's index
_DEFAULT_FRAMES = 8


class ItemImages:
    """Paths start from `folder` and may not leave `root`. `rows` goes through the file again."""

    def __init__(
        self,
        folder: Path,
        root: Path | None,
        rows: Callable[[], Iterator[Row]],
        frames: int | None,
        stack: ExitStack,
    ) -> None:
        self._folder = folder
        self._root = root
        self._rows = rows
        self._frames = frames or _DEFAULT_FRAMES
        self._stack = stack

    def of(self, fields: Fields) -> list[bytes]:
        """Return the row's images, and then its video's frames."""
        video = unpack(fields.take("video"), "video")
        videos = video if isinstance(video, list) else [video] * (video is not None)
        return self._images(fields) + [frame for each in videos for frame in self._frames_of(each)]

    def read(self, value: object) -> list[bytes]:
        return read_images(value, self._folder, self._root)

    def _images(self, fields: Fields) -> list[bytes]:
        value = fields.take("image")
        if numbered := list(fields.take_all("images").values()):
            _refuse_gap(fields)
            return self.read(value) + self.read(numbered)
        try:
            return self.read(value)
        except MissingImage as error:
            # In VLMEvalKit's files a cell may name the row that has the image.
            if "index" in fields.cells and (shared := self._shared.get(_as_index(value))):
                return shared
            raise BadCell(f"{error}; --images names the folder that paths start from") from None

    def _frames_of(self, cell: object) -> list[bytes]:
        """Decode a video only for the first of its questions."""
        if isinstance(cell, dict):
            cell = first(cell, ("bytes", "path"))
        if not isinstance(cell, str | int | bytes):
            raise BadCell(f"a video must be a path or bytes, not {show(cell)}")
        video = cell if isinstance(cell, bytes) else self._find_video(str(cell).strip())
        key = hashlib.sha256(bytes(video)).hexdigest()
        if key not in self._decoded:
            self._decoded[key] = read_frames(video, self._frames)
        return self._decoded[key]

    def _find_video(self, name: str) -> Path:
        for suffix in ("", *VIDEO_SUFFIXES, *map(str.upper, VIDEO_SUFFIXES)):
            with suppress(MissingImage):
                return find_file(name + suffix, self._folder, self._root, "video")
        raise BadCell(
            f"the video {show(name)} was not found in {self._folder.absolute()}; "
            "--images names the folder that paths start from"
        )

    @cached_property
    def _decoded(self) -> Shelf[list[bytes]]:
        return self._on_disk()

    @cached_property
    def _shared(self) -> Shelf[list[bytes]]:
        """Copy the images that are referred to. Their rows may come later, or be left out by a recipe."""
        wanted = {_as_index(row.cells.get("image")) for row in self._rows()} - {""}
        shared = self._on_disk()
        for row in self._rows():
            index = _as_index(row.cells.get("index"))
            if index in wanted and index not in shared:
                with suppress(BadCell):  # reported when its own row is read
                    shared[index] = self.read(row.cells.get("image"))
        return shared

    def _on_disk(self) -> Shelf[list[bytes]]:
        """Return a mapping for images that several rows use, which keeps them out of memory."""
        folder = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="snellen-"))
        return self._stack.enter_context(Shelf(dbm.dumb.open(f"{folder}/images")))  # type: ignore[arg-type]


def _refuse_gap(fields: Fields) -> None:
    """Without the image before it, a numbered image would stand at another's mark in the question."""
    if "<image" not in str(fields.peek("instruction")):
        return
    for earlier, later in pairwise(fields.columns["images"]):
        if earlier not in fields.read and later in fields.read:
            raise BadCell(
                f"{earlier} is blank, but {later} is not, so the question's image marks would not fit"
            )


def _as_index(value: object) -> str:
    if isinstance(value, int | float) or (isinstance(value, str) and len(value) <= _INDEX_CHARS):
        return to_text(value, "index").strip()
    return ""
