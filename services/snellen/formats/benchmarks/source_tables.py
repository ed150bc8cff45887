"""Finds the tables behind a benchmark's source: a file, a data set on the hub, or a program's rows."""

import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.formats.benchmarks import hub
from snellen.formats.benchmarks.recipe import Recipe
from snellen.formats.benchmarks.sources import HUB_PREFIX, Source, is_recipe
from snellen.formats.problems import BadCell, Problems
from snellen.formats.tables.reader import read_rows
from snellen.formats.tables.rows import Row, RowLimit, by_column

# What Hugging Face's imagefolder layout calls its table.
_FOLDER_TABLES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_ROWS_AT_ONCE = 16
_read_items = partial(read_rows, limit=RowLimit(limits.ITEMS, "items"))


class Table(NamedTuple):
    """Rows that can be read more than once. Their paths start from `folder`, and stay within `root`."""

    name: str
    rows: Callable[[Collection[str], Problems], Iterator[Row]]  # takes what `read_rows` does
    folder: Path
    root: Path | None = None


def find_tables(source: Source, recipe: Recipe | None, stack: ExitStack) -> list[Table]:
    """Return the source's tables in order. A copy of a pipe's content lasts as long as `stack`."""
    if not isinstance(source, str):
        return [_held_table(source)]
    part = recipe.source if recipe else None
    if recipe and is_recipe(source):
        if not (part and (part.hub or part.file)):
            raise InvalidArgument(
                f"The recipe {recipe.rules.name} has no [source]. "
                "Name the benchmark's file, and the recipe with --recipe."
            )
        source = HUB_PREFIX + part.hub if part.hub else str(recipe.folder / part.file)
    if source.startswith(HUB_PREFIX):
        root, paths = hub.download(source, part)
        return [Table(path.name, partial(_read_items, path), path.parent, root) for path in paths]
    path = Path(source)
    if path.is_dir():
        path = _table_in(path)
    folder = path.parent
    if path.is_fifo():
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="snellen-"))) / path.name
        with path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        path = copy
    return [Table(path.name, partial(_read_items, path), folder)]


def with_images_in(table: Table, given: Path | None, usual: str) -> Table:
    """Start the table's paths from the folder that the user has `given`, or else the recipe's `usual` one."""
    if given is None:
        # Authors often keep their tables in one folder and their images in the one beside it.
        folders = (table.folder / usual, (table.root or table.folder / "..") / usual) if usual else ()
        return table._replace(folder=next(filter(Path.is_dir, folders), table.folder))
    if not given.is_dir():
        raise InvalidArgument(f"The images' folder, {given}, is not a folder.")
    return table._replace(folder=given.resolve(), root=table.root and given.resolve())


def _table_in(folder: Path) -> Path:
    for parent in (folder, folder / "test"):
        for name in _FOLDER_TABLES:
            if (parent / name).is_file():
                return parent / name
    raise InvalidArgument(
        f"{folder} is a folder with no metadata.jsonl or metadata.csv. Name the benchmark's file."
    )


def _held_table(rows: Any) -> Table:
    """Make a table of dicts, a pandas or Polars DataFrame, or a Hugging Face Dataset."""
    if isinstance(rows, Mapping):
        raise InvalidArgument(
            f"Give a list of rows, or one split of a data set, not a mapping of {list(rows)[:5]}."
        )
    if hasattr(rows, "iloc"):
        rows = (rows.reset_index() if any(rows.index.names) else rows).to_dict("records")
    elif hasattr(rows, "to_dicts"):
        rows = rows.to_dicts()
    elif isinstance(rows, Iterator):  # which could be read only once
        rows = list(islice(rows, limits.ITEMS + 1))
    return Table("the rows", partial(_held_rows, rows), Path())


def _held_rows(rows: Any, expected: Collection[str], problems: Problems) -> Iterator[Row]:
    # A Dataset stores a ClassLabel as its number, or as -1 if there is none.
    labels = {
        name: {-1: None, **dict(enumerate(feature.names))}
        for name, feature in (getattr(rows, "features", None) or {}).items()
        if hasattr(feature, "int2str")
    }
    # As Arrow, a Dataset gives its images' own bytes, and decodes nothing.
    if hasattr(rows, "num_rows") and hasattr(rows, "with_format") and rows.format["type"] != "custom":
        rows = (row for batch in rows.with_format("arrow").iter(_ROWS_AT_ONCE) for row in batch.to_pylist())
    for number, record in enumerate(rows):
        place = f"row {number}"
        with problems.at(place):
            if not isinstance(record, Mapping):
                raise BadCell(f"a row must be a dict, not {type(record).__name__}")
            cells: dict[str, Any] = {str(name): _plain(record[name]) for name in record}
            for name in labels.keys() & cells.keys():
                cells[name] = labels[name].get(cells[name], cells[name])
            yield Row(place, by_column(cells))


def _plain(value: Any) -> object:
    """Return NumPy's and pandas' values, and paths, as a JSON file would have them."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, dict):
        return {name: _plain(entry) for name, entry in value.items()}
    return None if type(value).__name__ in ("NAType", "NaTType") else value
