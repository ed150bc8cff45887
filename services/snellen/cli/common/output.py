"""Where the command writes: results on stdout or in a file, everything else on stderr."""

import sys
from collections.abc import Callable, Iterable
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from google.protobuf.message import Message

from snellen.core.messages import M
from snellen.formats.api_json import to_json
from snellen.formats.output_files import replacing
from snellen.reports.layout import WHERE_THE_REST_IS, Section

if TYPE_CHECKING:  # Rich is imported late, since JSON needs none of it
    from rich.console import Console

# Models' and users' text must not drive the terminal.
_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "\N{REPLACEMENT CHARACTER}")
_COLOURS = {"passed": "green", "failed": "red", "inconclusive": "yellow"}
VERDICT_STYLES = {
    f"{what}: {verdict}": f"bold {colour}"
    for what in ("Gate", "Suite")
    for verdict, colour in _COLOURS.items()
}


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


@cache
def console(*, stderr: bool = False) -> "Console":
    """Return a console on which text is never markup."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 160
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def plain(text: str) -> str:
    return text.replace("\r\n", "\n").translate(_CONTROLS)


def say(text: str, style: str = "") -> None:
    console(stderr=True).print(plain(text), style=style, soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}", "yellow")


def print_line(text: str, style: str = "") -> None:
    console().print(plain(text), style=style, soft_wrap=True)


def print_sections(sections: Iterable[Section]) -> None:
    for number, section in enumerate(section for section in sections if section.lines or section.rows):
        if number:
            print_line("")
        if section.title:
            print_line(section.title, VERDICT_STYLES.get(section.title, "bold"))
        for line in section.lines:
            print_line(line)
        if section.rows:
            _print_table(section)
        if section.rest:
            print_line(WHERE_THE_REST_IS)


def _print_table(section: Section) -> None:
    from rich import box
    from rich.table import Table

    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim"
    )
    for name, numbers in section.columns.items():
        whole = numbers or name in ("Job", "Suite", "Build", "Voter", "Key", "Flag")
        table.add_column(plain(name), justify="right" if numbers else "left", no_wrap=whole, overflow="fold")
    for row in section.rows:
        table.add_row(*map(plain, row))
    console().print(table)


def show(message: M, as_json: bool, sections_of: Callable[[M], Iterable[Section]]) -> None:
    if as_json:
        write_json(message)
    else:
        print_sections(sections_of(message))


def show_line(message: Message, as_json: bool, line: str) -> None:
    if as_json:
        write_json(message)
    else:
        print(plain(line))


def show_list(
    message: Message, as_json: bool, headings: Iterable[str], rows: list[list[str]], if_empty: str
) -> None:
    table = Section("", [] if rows else [if_empty], dict.fromkeys(headings, False), rows)
    show(message, as_json, lambda _: [table])


def write_json(message: Message, file: Path | None = None) -> None:
    write([to_json(message, indent=True).decode(), "\n"], file)


def write(pieces: Iterable[str], file: Path | None) -> None:
    """Write text to the file, whole or not at all, or else to stdout."""
    if file:
        with replacing(file) as out:
            out.writelines(piece.encode() for piece in pieces)
        return
    sys.stdout.flush()
    shown = plain if sys.stdout.isatty() else str
    sys.stdout.buffer.writelines(shown(piece).encode() for piece in pieces)
    sys.stdout.flush()
