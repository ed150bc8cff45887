"""Reads any table that users bring, as rows with their places."""

import gzip
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TypeVar

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.formats.problems import BadCell, BadFile, Problems
from snellen.formats.tables import csv_rows, json_rows
from snellen.formats.tables.rows import Row, RowLimit
from snellen.formats.tables.streams import decoded, unpacked

T = TypeVar("T")
_JSON_LINES = (".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv")
SUFFIXES = (".parquet", *_JSON_LINES, ".json", *_DELIMITED, ".xlsx", ".xlsm", ".xls", ".ods")

# How each format starts.
_PARQUET = b"PAR1"
_ZIP = b"PK\x03\x04"
_OLE = b"\xd0\xcf\x11\xe0"
_PEEK_BYTES = 4096
USUAL_LIMIT = RowLimit(limits.ITEMS, "rows")


def read_rows(
    path: Path, expected: Collection[str], problems: Problems, limit: RowLimit = USUAL_LIMIT
) -> Iterator[Row]:
    """Yield the rows of a JSONL, JSON, CSV, TSV, spreadsheet or Parquet file, gzipped or not.

    The header is the row that has most of the `expected` names. Bad rows are skipped and added to
    `problems`. A file that cannot be read on raises at once, with the problems so far.
    """
    try:
        with ExitStack() as stack:
            for count, row in enumerate(_read(path, expected, problems, limit, stack)):
                if count == limit.most:
                    raise limit.error()
                yield row
    except BadFile as error:
        problems.add(error.place or path.name, str(error))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        problems.add(path.name, f"the gzip data is damaged or cut short ({error})")
    except UnicodeError as error:
        problems.add(path.name, f"the text is damaged ({error})")
    except OSError as error:
        problems.add(str(path), f"cannot be read: {error.strerror or error}")
    else:
        return
    raise problems.error()


def read_each(
    path: Path,
    expected: Collection[str],
    read_row: Callable[[Row], Iterable[T]],
    limit: RowLimit = USUAL_LIMIT,
) -> Iterator[T]:
    """Yield what `read_row` makes of each row. At the end, refuse any bad rows, or a file with no rows."""
    problems = Problems()
    row = None
    for row in read_rows(path, expected, problems, limit):
        try:
            yield from read_row(row)
        except BadCell as error:
            problems.add(row.place, str(error))
    problems.raise_any()
    if row is None:
        raise InvalidArgument(f"{path.name}: the file has no {limit.noun}")


def table_suffix(name: str) -> str:
    """Return the suffix in lower case, looking past `.gz`."""
    return Path(name.lower().removesuffix(".gz")).suffix


def table_stem(name: str) -> str:
    """Return the name without its format's suffixes."""
    while Path(name).suffix.lower() in (*SUFFIXES, ".gz", ".txt"):
        name = name.rpartition(".")[0]
    return name


def _read(
    path: Path, expected: Collection[str], problems: Problems, limit: RowLimit, stack: ExitStack
) -> Iterator[Row]:
    file = stack.enter_context(path.open("rb"))
    stream = unpacked(file)
    start = stream.peek(_PEEK_BYTES)[:_PEEK_BYTES]

    if start.startswith((_PARQUET, _ZIP, _OLE)):
        # These formats are read from the end.
        whole = file if stream is file and file.seekable() else _copied(stream, stack)
        if start.startswith(_PARQUET):
            from snellen.formats.tables.parquet_rows import read_parquet

            return read_parquet(whole, path.name, limit)
        from snellen.formats.tables.workbook_rows import read_workbook

        return read_workbook(whole, path.name, expected, problems)

    text = stack.enter_context(decoded(stream))
    opening = start.decode(text.encoding, "ignore").lstrip()
    if "\0" in opening[:16]:
        raise BadFile("not a table in JSONL, JSON, CSV, TSV, xlsx or Parquet; save text as UTF-8")
    if opening.startswith("version https://git-lfs"):
        raise BadFile("this is a Git LFS pointer; fetch the file with `git lfs pull`")
    suffix = table_suffix(path.name)
    json_starts = '{"' if suffix in _DELIMITED else ("{", "[")
    if suffix in _JSON_LINES and not _is_document(opening):
        return json_rows.read_lines(text, path.name, problems)
    if suffix in (*_JSON_LINES, ".json") or opening.startswith(json_starts):
        return json_rows.read_document(text, path.name, expected, problems)
    return csv_rows.read_delimited(text, path.name, expected, problems)


def _copied(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while chunk := stream.read(limits.MIB):
        file.write(chunk)
        if file.tell() > limits.UNPACKED_BYTES:
            raise BadFile(
                f"gzipped or piped, such a file may have {limits.UNPACKED_BYTES // limits.MIB:,} MiB; "
                "give the plain file"
            )
    file.seek(0)
    return file


def _is_document(opening: str) -> bool:
    """Say whether a file that is named as JSON Lines really holds a list, or objects spread over lines."""
    return opening.startswith("[") or opening.partition("\n")[0].strip() == "{"
