"""Fetches a data set's tables from the Hugging Face hub, into the hub's own cache."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any

from snellen.core.errors import InvalidArgument, Unavailable
from snellen.formats.benchmarks.image_cells import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from snellen.formats.benchmarks.recipe import Part
from snellen.formats.benchmarks.sources import parse_hub
from snellen.formats.tables.reader import SUFFIXES, table_suffix

_NOT_TABLES = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
_SHARD = re.compile(r"[-_]\d{5}-of-\d{5}(?:-[0-9a-f]+)?|(?<=/)\d{4,5}(?=\.)")
_MEDIA = [f"*{each}" for suffix in (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES) for each in (suffix, suffix.upper())]


def download(source: str, part: Part | None) -> tuple[Path, list[Path]]:
    """Return the data set's local folder, and the files of the chosen tables in order."""
    from huggingface_hub import HfApi, RepoFile, errors, snapshot_download

    repo, revision, path = parse_hub(source)
    part = None if path else part  # another copy of a benchmark may be laid out as the recipe's own is
    try:
        api = HfApi()
        info = api.dataset_info(repo, revision=revision)
        # The info's own list of files is cut short for a large data set. The tree comes in pages.
        tree = api.list_repo_tree(repo, repo_type="dataset", revision=info.sha, recursive=True)
        names = [entry.path for entry in tree if isinstance(entry, RepoFile)]
        card = (info.card_data.get("configs") if info.card_data else None) or []
        tables = files_of(source, names, card, part) if part else choose(source, names, path)
        media = part.files if part and "files" in part.model_fields_set else _MEDIA
        patterns = [re.sub(r"([\[*?])", r"[\1]", name) for name in tables] + media
        # By commit, so that the files belong together even if someone pushes meanwhile.
        root = Path(snapshot_download(repo, repo_type="dataset", revision=info.sha, allow_patterns=patterns))
        for name in _matching(names, media):
            if name.endswith(".zip"):
                _unpack(root / name)
    except InvalidArgument:
        raise
    except errors.GatedRepoError:
        raise InvalidArgument(f"{source} is gated; accept its terms on the hub and set HF_TOKEN") from None
    except errors.RevisionNotFoundError:
        raise InvalidArgument(f"{source}: the data set has no revision {revision!r}") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InvalidArgument(f"{source}: no such data set; if it is private, set HF_TOKEN") from None
    except Exception as error:  # the library passes on its HTTP client's errors, and has changed clients
        raise Unavailable(f"{source} could not be downloaded: {error}") from error
    return root, [root / name for name in tables]


def choose(source: str, names: list[str], path: str) -> list[str]:
    """Return the shards of the only table under `path`, or else of the only one in a `test` split.

    A path with `*` in it joins all the tables that it matches.
    """
    tables = {
        table: shards
        for table, shards in _tables(names).items()
        if not path or path in shards or _matching([table, *shards], [path, f"{path}/*"])
    }
    if not tables:
        raise InvalidArgument(f"{source} holds no table in JSONL, JSON, CSV, TSV, xlsx or Parquet")
    if "*" in path:
        return [name for shards in tables.values() for name in shards]
    chosen = [table for table in tables if "test" in re.split(r"[/._-]", table)] or list(tables)
    if len(chosen) > 1:
        base = source.rstrip("/").removesuffix("/" + path)
        options = "".join(f"\n  {base}/{table}" for table in chosen[:20])
        raise InvalidArgument(
            f"{source} holds {len(chosen):,} tables; join them with * in the path, or name one:{options}"
        )
    return tables[chosen[0]]


def files_of(source: str, names: list[str], card: Sequence[Mapping[str, Any]], part: Part) -> list[str]:
    """Return the files of each of a recipe's configs and splits. All must be there."""
    tables = _tables(names)
    if part.file:
        return choose(source, names, part.file if part.file in tables else f"*/{part.file}")
    shards = [name for names in tables.values() for name in names]
    files = []
    for config, split in product(part.configs or [""], part.split):
        found = _matching(shards, _patterns_in_card(card, config, split))
        files += found or _by_convention(source, tables, config, split)
    return files


def _patterns_in_card(card: Sequence[Mapping[str, Any]], config: str, split: str) -> list[str]:
    """Return where the data set's README says that a split's files are."""
    patterns: list[str] = []
    for entry in card:
        is_default = entry.get("default") or entry.get("config_name") == "default" or len(card) == 1
        if entry.get("config_name") == config or (is_default and not config):
            for files in entry.get("data_files") or ():
                if isinstance(files, dict) and files.get("split") == split:
                    patterns += [files["path"]] if isinstance(files["path"], str) else files["path"]
    return patterns


def _by_convention(source: str, tables: Mapping[str, list[str]], config: str, split: str) -> list[str]:
    """Return the one table such as CONFIG/SPLIT.parquet. With no config, its folder may be any."""
    found = [table for table in tables if split in re.split(r"[/.-]", table)]
    if config == "*" and found:
        return [name for table in found for name in tables[table]]
    if config:
        found = [table for table in found if config in table.split("/")]
    elif len(found) > 1:
        found = [table for table in found if re.match("data/|default/|[^/]*$", table)] or found
    if not (found or config) and len(tables) == 1 and not re.search("train|val|dev|test", min(tables)):
        found = list(tables)  # a data set of one file, with no splits
    if len(found) != 1:
        what = f"the split {split!r}" + f" of the config {config!r}" * bool(config)
        raise InvalidArgument(
            f"{source} has {len(found)} tables for {what}. Its tables are: {', '.join(list(tables)[:20])}"
        )
    return tables[found[0]]


def _tables(names: list[str]) -> dict[str, list[str]]:
    """Return each table's shards, by their common name."""
    tables: dict[str, list[str]] = {}
    for name in sorted(names):
        if table_suffix(name) in SUFFIXES and PurePosixPath(name).name not in _NOT_TABLES:
            tables.setdefault(_SHARD.sub("", name), []).append(name)
    return tables


def _matching(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]


def _unpack(archive: Path) -> None:
    """Unpack a zip file beside itself. What an earlier run unpacked whole is passed over."""
    with zipfile.ZipFile(archive) as files:
        for entry in files.infolist():
            target = archive.parent / entry.filename
            if not (target.is_file() and target.stat().st_size == entry.file_size):
                files.extract(entry, archive.parent)
