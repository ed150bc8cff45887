"""Rows from Parquet files, a few at a time."""

import errno
import json
from collections.abc import Iterator
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from snellen.core import limits
from snellen.core.errors import Unavailable
from snellen.formats.problems import BadCell, BadFile
from snellen.formats.tables.parquet_pages import SlimGroup, has_large_pages
from snellen.formats.tables.rows import ClassNumber, Row, RowLimit, by_column, column_names
from snellen.formats.tables.streams import TOO_MANY_VALUES

_BATCH_ROWS = 256
_BATCH_BYTES = 4 * limits.MIB
_USUAL_LIST_VALUES = 10_000


def read_parquet(file: IO[bytes], name: str, limit: RowLimit) -> Iterator[Row]:
    number = 0
    try:
        table = _open(file)
        column_names(table.schema_arrow.names)  # refuses a name that is given twice
        if table.metadata.num_rows > limit.most:
            raise limit.error()
        classes = _class_names(table.schema_arrow)
        for index in range(table.num_row_groups):
            for record in _group_records(file, table, index):
                number += 1
                for column, names in classes.items():
                    if isinstance(stored := record.get(column), int):
                        record[column] = cell = ClassNumber(stored)
                        cell.names = names
                yield Row(f"{name} row {number}", by_column(record))
    except BadCell as error:
        raise BadFile(str(error), f"{name} row {number + 1}") from None
    except (pa.ArrowException, OSError, ValueError, OverflowError, LookupError, RecursionError) as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise Unavailable(
                f"The disk of {gettempdir()} is too full to unpack {name}.", "DISK_FULL"
            ) from None
        raise BadFile(f"the Parquet data is damaged or cut short ({error})") from None


def _class_names(schema: Any) -> dict[str, list[str]]:
    """Return the names of each ClassLabel column, which Hugging Face's `datasets` notes in the schema."""
    match json.loads((schema.metadata or {}).get(b"huggingface", "{}")):
        case {"info": {"features": dict(features)}}:
            labels = {column: kind for column, kind in features.items() if isinstance(kind, dict)}
            return {
                column: kind["names"]
                for column, kind in labels.items()
                if isinstance(kind.get("names"), list)
            }
    return {}


def _open(file: IO[bytes], metadata: Any = None) -> Any:
    # With a buffer, a row group is read page by page instead of whole.
    return pq.ParquetFile(file, metadata=metadata, buffer_size=limits.MIB, pre_buffer=False)


def _group_records(file: IO[bytes], table: Any, index: int) -> Iterator[dict[str, object]]:
    group = table.metadata.row_group(index)
    if not any(has_large_pages(group.column(number)) for number in range(group.num_columns)):
        yield from _records(table, index)
        return
    with TemporaryFile() as copy, TemporaryFile() as values:
        slim = SlimGroup(file, group, table.schema, copy, values)
        yield from map(slim.restored, _records(_open(copy, table.metadata), index))


def _records(table: Any, index: int) -> Iterator[dict[str, object]]:
    size = _batch_rows(table.metadata.row_group(index))
    for batch in table.iter_batches(size, row_groups=[index], use_threads=False):
        if _list_values(batch) > limits.ROW_VALUES:
            raise BadCell(TOO_MANY_VALUES)
        yield from batch.to_pylist()


def _batch_rows(group: Any) -> int:
    """Return how many of a row group's rows to read at once, going by what its metadata says they hold."""
    values = max((group.column(index).num_values for index in range(group.num_columns)), default=0)
    if values > limits.ROW_VALUES + _USUAL_LIST_VALUES * group.num_rows:
        raise BadCell(TOO_MANY_VALUES)
    if values > limits.ROW_VALUES + group.num_rows:
        return 1  # so that a batch with too many values is one row that has too many
    return max(1, min(_BATCH_ROWS, _BATCH_BYTES * group.num_rows // max(1, group.total_byte_size)))


def _list_values(batch: Any) -> int:
    """Return the number of entries in the batch's fullest column of lists."""
    lists = [column for column in batch.columns if isinstance(column, pa.ListArray | pa.LargeListArray)]
    return max((column.offsets[-1].as_py() - column.offsets[0].as_py() for column in lists), default=0)
