"""Writes a file whole or not at all."""

import errno
import gzip
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import orjson

from snellen.core.errors import InvalidArgument, Unavailable


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a draft that replaces the file at the end, so that a failure leaves what was there before.

    A device or a pipe is written to directly.
    """
    direct = path.exists() and not path.is_file()
    target = path if direct else path.resolve()
    draft = target if direct else target.with_name(f".{target.name[:100]}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
        if not direct:
            draft.replace(target)
    except OSError as error:
        message = f"{path} cannot be written: {error.strerror}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise Unavailable(message, "DISK_FULL") from None
        raise InvalidArgument(message) from None
    finally:
        if not direct and draft.exists():
            draft.unlink()


def write_lines(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    """Write the rows as JSON Lines, gzipped if the file's name says so."""
    lines = (orjson.dumps(row) + b"\n" for row in rows)
    with replacing(path) as file:
        if path.suffix == ".gz":
            # With no name or time in it, the same rows give the same bytes.
            with gzip.GzipFile("", "wb", fileobj=file, mtime=0) as packed:
                packed.writelines(lines)
        else:
            file.writelines(lines)
