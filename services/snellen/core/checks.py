"""Checks of a request's fields. Each names the field and its limit."""

import re
from collections.abc import Mapping, Sized

from snellen.core import limits
from snellen.core.errors import InvalidArgument

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")


def check_name(field: str, name: str) -> None:
    if len(name) > limits.NAME_CHARS or not _NAME.fullmatch(name):
        raise InvalidArgument(
            f"{field} must be 1 to {limits.NAME_CHARS} letters, digits, dots, dashes and underscores, "
            f"starting with a letter or a digit, not {name[:120]!r}."
        )


def check_text(field: str, text: str, most: int, *, required: bool = False) -> None:
    if required and not text.strip():
        raise InvalidArgument(f"{field} is required.")
    if len(text) > most:
        raise InvalidArgument(f"{field} has {len(text):,} characters; the limit is {most:,}.")
    if "\0" in text:
        raise InvalidArgument(f"{field} holds a NUL character.")


def check_range(field: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:  # NaN fails too
        raise InvalidArgument(f"{field} must be from {least:,} to {most:,}, not {value:,}.")


def check_count(field: str, entries: Sized, most: int) -> None:
    if len(entries) > most:
        raise InvalidArgument(f"{field} has {len(entries):,} entries; the limit is {most:,}.")


def check_metadata(field: str, metadata: Mapping[str, str]) -> None:
    check_count(field, metadata, limits.METADATA_ENTRIES)
    for key, value in metadata.items():
        check_text(f"A key of {field}", key, limits.ID_CHARS, required=True)
        check_text(f"{field}[{key!r}]", value, limits.METADATA_CHARS)
