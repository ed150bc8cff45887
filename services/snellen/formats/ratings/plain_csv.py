"""Reads a few columns of a large CSV with pyarrow, which is many times as fast as reading its rows."""

import zlib
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.formats.tables.reader import table_suffix
from snellen.formats.tables.rows import HEAD_CHARS, RowLimit, snake_case
from snellen.formats.tables.streams import unpacked

_LEAST_BYTES = 1 << 14  # under this, importing pyarrow takes longer than reading the rows
_PIECE_BYTES = 8 * limits.MIB  # read at once, and parsed on every core
_BLOCK_BYTES = 2 * limits.MIB
Column = tuple[list[str], NDArray[Any]]  # its distinct values, and each row's place among them


class NotPlain(Exception):
    """The file is no large CSV, or has a title, quotes, padding or a bad row. It must be read by rows."""


def column_blocks(
    path: Path, required: Collection[str], optional: Collection[str], limit: RowLimit
) -> Iterator[dict[str, Column]]:
    """Yield the named columns, a block of rows at a time."""
    # A pipe is left alone, since it can be read only once.
    if table_suffix(path.name) != ".csv" or not path.is_file() or path.stat().st_size < _LEAST_BYTES:
        raise NotPlain
    import pyarrow as pa
    from pyarrow import csv

    rows = 0
    try:
        with closing(_pieces(path)) as pieces:
            names = [snake_case(name) for name in str(next(pieces), "utf-8").split(",")]
            if not set(required) <= set(names) or "" in names or len(set(names)) < len(names):
                raise NotPlain
            types = dict.fromkeys({*required, *optional} & set(names), pa.dictionary(pa.int32(), pa.string()))
            options = (
                csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
                csv.ParseOptions(quote_char=False),
                # Each distinct value is checked when it is decoded.
                csv.ConvertOptions(include_columns=list(types), column_types=types, check_utf8=False),
            )
            for piece in pieces:
                for batch in csv.read_csv(pa.py_buffer(piece), *options).to_batches():
                    if (rows := rows + batch.num_rows) > limit.most:
                        raise InvalidArgument(f"{path.name}: {limit.error()}")
                    yield {name: _values_and_places(batch[name]) for name in types}
    except (pa.ArrowException, OSError, EOFError, zlib.error, ValueError):
        raise NotPlain from None
    if not rows:
        raise NotPlain


def _pieces(path: Path) -> Generator[memoryview, None, None]:
    """Yield the header's line, and then many whole lines at a time. Each piece overwrites the last."""
    buffer = bytearray(_PIECE_BYTES + HEAD_CHARS)
    view = memoryview(buffer)
    with path.open("rb") as file:
        stream = unpacked(file)
        yield memoryview(stream.readline(HEAD_CHARS))
        while size := stream.readinto(view[:_PIECE_BYTES]):
            rest_of_line = stream.readline(HEAD_CHARS)
            end = size + len(rest_of_line)
            view[size:end] = rest_of_line
            # A quoted cell, even in a column that is not read, may hold lines that look like rows.
            if b'"' in buffer or len(rest_of_line) == HEAD_CHARS:
                raise NotPlain
            yield view[:end]


def _values_and_places(column: Any) -> Column:
    values = column.dictionary.to_pylist()
    if "\0" in "".join(values) or values != list(map(str.strip, values)):
        raise NotPlain
    return values, np.from_dlpack(column.indices)  # to_numpy() would import pandas wherever that is installed
