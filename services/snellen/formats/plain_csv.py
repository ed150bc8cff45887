"""Reads a few columns of a large, plain CSV at once, many times faster than row by row."""

import codecs
import gzip
import re
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np

from snellen.core import limits
from snellen.core.stats.games import Labels
from snellen.formats.tables import snake_case, table_suffix

# Under this, importing pyarrow takes longer than reading the rows.
_LEAST_BYTES = 1 << 16
_MOST_BYTES = 1024 * limits.MIB
_PLAIN_HEADER = re.compile(rb"(\w+(?:,\w+)+)\r?\n")


def read_columns(
    path: Path, required: Collection[str], optional: Collection[str]
) -> dict[str, Labels] | None:
    """The named columns, or None unless `read_rows` is sure to see the same cells.

    That means UTF-8 with commas, a header on the first line, no quotes and no padding.
    """
    data = _read_bytes(path)
    if not (header := _PLAIN_HEADER.match(data)) or b'"' in data or b"\0" in data:
        return None
    names = [snake_case(name) for name in header[1].decode().split(",")]
    if "" in names or len(set(names)) < len(names) or not set(required) <= set(names):
        return None

    import pyarrow as pa
    from pyarrow import csv

    wanted = [name for name in names if name in required or name in optional]
    try:
        if not data.isascii():
            data.decode()
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, skip_rows=1),
            convert_options=csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.dictionary(pa.int32(), pa.string())),
            ),
        )
    except (pa.ArrowException, UnicodeDecodeError):
        return None
    if not table.num_rows:
        return None
    columns = {}
    for name in wanted:
        array = table[name].combine_chunks()
        values = array.dictionary.to_pylist()
        if values != list(map(str.strip, values)):
            return None
        # to_numpy() would import pandas wherever that is installed.
        columns[name] = Labels(values, np.from_dlpack(array.indices).astype(np.intp))
    return columns


def _read_bytes(path: Path) -> bytes:
    """Nothing if the file is not for this reader. A pipe is left unread, since it can be read only once."""
    try:
        if table_suffix(path.name) != ".csv" or not path.is_file() or path.stat().st_size > _MOST_BYTES:
            return b""
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as stream:
                data = stream.read(_MOST_BYTES + 1)
        else:
            data = path.read_bytes()
    except (OSError, EOFError, zlib.error):
        return b""
    return data.removeprefix(codecs.BOM_UTF8) if _LEAST_BYTES <= len(data) <= _MOST_BYTES else b""
