"""Reads any table that users bring, as rows with their places."""

import codecs
import gzip
import io
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from snellen.core import limits
from snellen.formats import grid_rows, json_rows
from snellen.formats.problems import BadCell, BadFile, Problems
from snellen.formats.rows import Row, by_column, refuse_doubles, snake_case

__all__ = ["SUFFIXES", "Row", "read_rows", "snake_case", "table_stem", "table_suffix"]

_JSON_LINES = (".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv")
SUFFIXES = (".parquet", *_JSON_LINES, ".json", *_DELIMITED, ".xlsx", ".xlsm", ".xls", ".ods")

_GZIP, _PARQUET, _ZIP, _OLE = b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_PEEK_BYTES = 4096


def read_rows(path: Path, *, expected: Collection[str], problems: Problems | None = None) -> Iterator[Row]:
    """Yields the rows of a JSONL, JSON, CSV, TSV, spreadsheet or Parquet file, gzipped or not.

    The header is the row that has most of the `expected` names. Bad rows are skipped and added to
    `problems`, or else raised at the end. A file that cannot be read on raises at once, with the
    problems so far.
    """
    found = Problems() if problems is None else problems
    try:
        with ExitStack() as stack:
            yield from _read(path, expected, found, stack)
    except BadFile as error:
        found.add(error.place or path.name, str(error))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        found.add(path.name, f"the gzip data is damaged or cut short ({error})")
    except UnicodeError as error:
        found.add(path.name, f"the text is damaged ({error})")
    except OSError as error:
        found.add(str(path), f"cannot be read: {error.strerror or error}")
    else:
        if problems is None:
            found.raise_any()
        return
    raise found.error()


def table_suffix(name: str) -> str:
    """The suffix in lower case, looking past `.gz`."""
    return Path(name.lower().removesuffix(".gz")).suffix


def table_stem(name: str) -> str:
    """The name without its format's suffixes."""
    while Path(name).suffix.lower() in (*SUFFIXES, ".gz", ".txt"):
        name = name.rpartition(".")[0]
    return name


def _read(path: Path, expected: Collection[str], problems: Problems, stack: ExitStack) -> Iterator[Row]:
    stream = stack.enter_context(path.open("rb"))
    if zipped := stream.peek(2).startswith(_GZIP):
        stream = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=stream)))
    start = stream.peek(_PEEK_BYTES)[:_PEEK_BYTES]

    if start.startswith((_PARQUET, _ZIP, _OLE)):
        file: IO[bytes] = stream
        # These formats are read from the end.
        if zipped or not stream.seekable():
            file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(stream, file)
            file.seek(0)
        if start.startswith(_PARQUET):
            return _read_parquet(file, path.name)
        return grid_rows.read_workbook(file, path.name, expected, problems)

    encoding = next((name for bom, name in _BOMS.items() if start.startswith(bom)), "utf-8-sig")
    opening = start.decode(encoding, "ignore").lstrip()
    if "\0" in opening[:16]:
        raise BadFile("not a table in JSONL, JSON, CSV, TSV, xlsx or Parquet; save text as UTF-8")
    if opening.startswith("version https://git-lfs"):
        raise BadFile("this is a Git LFS pointer; fetch the file with `git lfs pull`")
    text = stack.enter_context(io.TextIOWrapper(stream, encoding, "surrogateescape"))
    suffix = table_suffix(path.name)
    if suffix in _JSON_LINES and not _is_document(opening):
        return json_rows.read_lines(text, path.name, problems)
    if suffix == ".json" or opening.startswith('{"' if suffix in _DELIMITED else ("{", "[")):
        return json_rows.read_document(text, path.name, expected, problems)
    text.reconfigure(newline="")  # line ends inside a cell are part of it
    return grid_rows.read_delimited(text, path.name, expected, problems)


def _is_document(opening: str) -> bool:
    """Whether a file that is named as JSON Lines really holds a list, or objects spread over lines."""
    return opening.startswith("[") or opening.partition("\n")[0].strip() == "{"


def _read_parquet(file: IO[bytes], name: str) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    number = 0
    try:
        # With a buffer, a row group is read page by page instead of whole.
        table = pq.ParquetFile(file, buffer_size=limits.MIB, pre_buffer=False)
        refuse_doubles(map(snake_case, table.schema_arrow.names))
        for index in range(table.num_row_groups):
            group = table.metadata.row_group(index)
            size = max(1, min(256, 4 * limits.MIB * group.num_rows // max(1, group.total_byte_size)))
            for batch in table.iter_batches(size, row_groups=[index], use_threads=False):
                for record in batch.to_pylist():
                    number += 1
                    yield Row(f"{name} row {number}", by_column(record))
    except BadCell as error:
        raise BadFile(f"the column {error}") from None
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise BadFile(f"the Parquet data is damaged or cut short ({error})") from None
