"""The forms in which a job's or a suite's report is written, and where it goes."""

import sys
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from pathlib import Path

from snellen.cli.common import output
from snellen.client import Client, Report
from snellen.formats.output_files import replacing

PicturesOf = Callable[[str], Sequence[bytes]]


class Format(StrEnum):
    text = "text"
    json = "json"
    md = "md"
    html = "html"
    csv = "csv"
    junit = "junit"


_BY_SUFFIX = {
    ".json": Format.json,
    ".md": Format.md,
    ".html": Format.html,
    ".csv": Format.csv,
    ".xml": Format.junit,
}


def format_for(file: Path | None, json: bool = False) -> Format:
    """Return the form that the file's name, or --json, asks for."""
    if json:
        return Format.json
    if file:
        return _BY_SUFFIX.get(file.suffix.lower(), Format.md)
    return Format.text


def pictures_in(client: Client, found: Report) -> PicturesOf:
    """Return a function that fetches the pictures of one of the job's images, by its hash."""
    return lambda sha: [picture.data for picture in client.get_image(found.protocol.revision, sha).pictures]


def write(pieces: Iterable[str], file: Path | None) -> None:
    """Write text to the file, whole or not at all, or else to stdout."""
    if file:
        with replacing(file) as out:
            out.writelines(piece.encode() for piece in pieces)
        return
    shown = output.plain if sys.stdout.isatty() else str
    sys.stdout.buffer.writelines(shown(piece).encode() for piece in pieces)
    sys.stdout.flush()
