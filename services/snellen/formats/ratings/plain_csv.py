"""Reads a few columns of a large CSV with pyarrow, which is many times as fast as reading its rows."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.formats.tables.reader import table_suffix
from snellen.formats.tables.rows import RowLimit, snake_case

_LEAST_BYTES = 1 << 14  # under this, importing pyarrow takes longer than reading the rows
_MOST_BYTES_AT_ONCE = 64 * limits.MIB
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
        header = pa.input_stream(path).read(_LEAST_BYTES).splitlines()[0].decode()
        names = [snake_case(name) for name in header.split(",")]
        if not set(required) <= set(names) or "" in names or len(set(names)) < len(names):
            raise NotPlain
        types = dict.fromkeys({*required, *optional} & set(names), pa.dictionary(pa.int32(), pa.string()))
        options = (
            csv.ReadOptions(column_names=names, skip_rows=1, block_size=1 << 21),
            csv.ParseOptions(quote_char=False),
            # Each distinct value is checked when it is decoded.
            csv.ConvertOptions(include_columns=list(types), column_types=types, check_utf8=False),
        )
        # A whole file is parsed on every core, but a stream on only one.
        if path.suffix == ".csv" and path.stat().st_size <= _MOST_BYTES_AT_ONCE:
            batches = csv.read_csv(path, *options).to_batches()
        else:
            batches = csv.open_csv(path, *options)
        for batch in batches:
            if (rows := rows + batch.num_rows) > limit.most:
                raise InvalidArgument(f"{path.name}: {limit.error()}")
            yield {name: _values_and_places(batch[name]) for name in types}
    except (pa.ArrowException, OSError, ValueError, IndexError):
        raise NotPlain from None
    if not rows:
        raise NotPlain


def _values_and_places(column: Any) -> Column:
    values = column.dictionary.to_pylist()
    text = "".join(values)
    if '"' in text or "\0" in text or values != list(map(str.strip, values)):
        raise NotPlain
    return values, np.from_dlpack(column.indices)  # to_numpy() would import pandas wherever that is installed
