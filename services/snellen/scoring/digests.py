"""What comparisons, slices and searches read of a job, which is far quicker to read than its calls.

A finished job's digests are stored with its report, some items to a row. They are only a cache: a row that
is missing, or that another release wrote, is made again from the ledger.
"""

import zlib
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Generic, TypedDict, TypeVar

import orjson

from snellen import __version__
from snellen.core.calls import StoredItem
from snellen.ledger import calls
from snellen.methods.changes import mark_newly_failed, verdicts_of
from snellen.methods.outlines import Outline, outline_of
from snellen.methods.results import methods_in, reference_results_of, results_of, score_of
from snellen.platform.database import Connection, Database
from snellen.reports.items import view_of
from snellen.scoring.store import SQL
from snellen.v1.jobs_pb2 import Job
from snellen.v1.results_pb2 import ItemResult

T = TypeVar("T")
DIGITS = 12  # beyond which a change is a rounding error
_ANSWERS_PER_ROW = 1_000
_MOST_HELD_BYTES = 16 << 20  # while a report is written. The rest of a larger job waits for its first reader.


class Entry(TypedDict):
    """One answer in a list that can be filtered and searched."""

    sample: int
    input_hash: str
    domain: str
    metadata: dict[str, str]
    kinds: list[str]
    scores: dict[str, tuple[float | None, str]]  # each method's score and basis, the first method first
    verdicts: dict[str, float]
    text: str


def entries_of(results: Sequence[ItemResult]) -> list[Entry]:
    entries = []
    for result in results:
        view = view_of(result)
        scores = {name: result.scores[name] for name in methods_in(result)}
        entry = Entry(
            sample=result.answer.sample,
            input_hash=result.answer.input_hash,
            domain=result.domain,
            metadata=dict(result.metadata),
            kinds=view.filters,
            scores={name: (score_of(own), own.basis) for name, own in scores.items()},
            verdicts={f"{zlib.crc32(key.encode()):x}": met for key, met in verdicts_of(result).items()},
            text=view.text,
        )
        entries.append(entry)
    return entries


@dataclass(frozen=True, slots=True)
class Digest(Generic[T]):
    name: str
    of: Callable[[Sequence[ItemResult]], T]  # from one item's results


OUTLINES = Digest("outlines", outline_of)
ENTRIES = Digest("entries", entries_of)


def compared_results_of(item: StoredItem) -> list[ItemResult]:
    """Return an item's results, each marked with how it differs from a gate's reference."""
    results = results_of(item)
    if references := reference_results_of(item):
        mark_newly_failed(results, references)
        now, before = (
            [each.score for each in side if each.HasField("score")] for side in (results, references)
        )
        for result in results if now and before else ():
            result.score_change = round(fmean(now) - fmean(before), DIGITS)
    return results


async def pages(database: Database, job: Job, drawn: int, digest: Digest[T]) -> AsyncIterator[dict[str, T]]:
    """Yield the digests of a job's first `drawn` items by id, some at a time. An unfinished job has `END`."""
    size = _ANSWERS_PER_ROW // job.spec.repeats
    for start in range(0, min(drawn, job.protocol.item_count), size):
        key = {"job_id": job.id, "name": digest.name, "start": start, "version": __version__}
        if row := await SQL["get_digests"].first(database, **key):
            page = orjson.loads(zlib.decompress(row["data"]))
        else:
            items = await calls.read(database, job.id, start, min(start + size, drawn), size)
            found = {item.input["item_id"]: compared_results_of(item) for item in items}
            page = {item_id: digest.of(results) for item_id, results in found.items() if results}
            if drawn != calls.END:
                await SQL["put_digests"].run(database, data=_packed(page), **key)
        yield page


class Writer:
    """Takes a job's items in order while its report is written, so that no reader need read them again."""

    def __init__(self, repeats: int) -> None:
        self._size = _ANSWERS_PER_ROW // repeats
        self._start = 0
        self._pages: dict[str, dict[str, object]] = {OUTLINES.name: {}, ENTRIES.name: {}}
        self._rows: dict[tuple[str, int], bytes] = {}
        self._is_full = False

    def add(self, position: int, results: Sequence[ItemResult], outline: Outline) -> None:
        if (start := position - position % self._size) != self._start:
            self._end_row()
            self._start = start
        if not self._is_full:
            self._pages[OUTLINES.name][outline["id"]] = outline
            self._pages[ENTRIES.name][outline["id"]] = entries_of(results)

    def _end_row(self) -> None:
        for name, page in self._pages.items():
            if page:
                self._rows[name, self._start] = _packed(page)
                page.clear()
        self._is_full = sum(map(len, self._rows.values())) > _MOST_HELD_BYTES

    async def store(self, connection: Connection, job_id: str) -> None:
        """Call this in the transaction that stores the report."""
        self._end_row()
        for (name, start), data in self._rows.items():
            await SQL["put_digests"].run(
                connection, job_id=job_id, name=name, start=start, version=__version__, data=data
            )


def _packed(page: object) -> bytes:
    return zlib.compress(orjson.dumps(page), 1)
