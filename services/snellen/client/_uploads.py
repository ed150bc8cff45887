"""Sends benchmarks and answers in batches, so that memory stays flat."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import TypeVar

from snellen.client._base import new_request_id
from snellen.client._channel import Channel
from snellen.core import limits
from snellen.formats import image_files
from snellen.formats.answers.answer_ids import ItemKey
from snellen.formats.benchmarks.read_options import ReadOptions
from snellen.formats.benchmarks.sources import ItemRow, Source, is_source, needs_import
from snellen.formats.notes import WARNING, Notes, counted_kinds
from snellen.formats.problems import Problems
from snellen.methods.columns import columns_of
from snellen.v1 import jobs_pb2, rubrics_pb2

T = TypeVar("T")
_BATCH_BYTES = 8 * limits.MIB
_log = logging.getLogger("snellen.client")


def batches(entries: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Group entries so that each group fits in one request."""
    batch: list[T] = []
    total = 0
    for entry in entries:
        size = size_of(entry)
        if batch and (total + size > _BATCH_BYTES or len(batch) == limits.BATCH_SIZE):
            yield batch
            batch = []
            total = 0
        batch.append(entry)
        total += size
    if batch:
        yield batch


def import_benchmark(
    channel: Channel,
    source: Source,
    name: str,
    options: ReadOptions | None = None,
    on_progress: Callable[[int], None] | None = None,
    on_note: Callable[[str], None] | None = None,
) -> rubrics_pb2.Benchmark:
    """Upload a benchmark. After a bad row it goes on to find the others, but commits nothing."""
    # The reader is imported late, here and below, since it would slow every command's start.
    from snellen.formats.benchmarks.reader import BenchmarkReader

    problems = Problems()
    notes = Notes()
    import_id = begin_import(channel, name)
    with ExitStack() as stack:
        reader = BenchmarkReader(source, problems, options, notes, stack)
        rows = put_images(channel, reader.items(), problems.add, on_progress)
        count = add_items(channel, import_id, rows, problems)
    commit = rubrics_pb2.CommitImportRequest(import_id=import_id, item_count=count, recipe=reader.rules())
    benchmark = channel.call(channel.rubrics.CommitImport, commit)
    if kinds := benchmark.revision.answer_kinds:
        notes.add(f"Known answers: {counted_kinds(kinds)}.")
    tell(notes, on_note)
    return benchmark


def fetch_recipe(channel: Channel, name: str) -> None:
    """If a shipped recipe has this name and no stored benchmark does, import the recipe's benchmark."""

    def get_benchmark(text: str) -> rubrics_pb2.Benchmark:
        return channel.call(channel.rubrics.GetBenchmark, rubrics_pb2.GetBenchmarkRequest(benchmark=text))

    if not is_source(name) and needs_import(name, None, get_benchmark):
        import_benchmark(channel, name, name)


def begin_import(channel: Channel, name: str) -> str:
    request = rubrics_pb2.CreateImportRequest(benchmark=name, request_id=new_request_id())
    return channel.call(channel.rubrics.CreateImport, request).id


def add_items(channel: Channel, import_id: str, rows: Iterable[ItemRow], problems: Problems) -> int:
    """Stage the rows' items and return their count. At the end, raise if there are any problems."""
    count = 0
    for batch in batches(rows, lambda row: row.item.ByteSize()):
        items = [row.item for row in batch]
        request = rubrics_pb2.AddItemsRequest(import_id=import_id, offset=count, items=items)
        for problem in channel.call(channel.rubrics.AddItems, request).problems:
            problems.add(batch[problem.position - count].place, problem.problem)
        count += len(batch)
    problems.raise_any()
    return count


def put_images(
    channel: Channel,
    rows: Iterable[ItemRow],
    refuse: Callable[[str, str], None],
    on_progress: Callable[[int], None] | None = None,
) -> Iterator[ItemRow]:
    """Upload the rows' images, and yield the rows with their hashes in place of their bytes.

    A row with a bad image is left out, and `refuse` gets its place and the cause.
    """
    count = 0
    for batch in batches(rows, lambda row: row.item.ByteSize() + sum(map(len, row.images))):
        files: dict[str, bytes] = {}
        for row in batch:
            row.item.images.extend(map(image_files.hash_of, row.images))
            files.update(zip(row.item.images, row.images, strict=True))
            row.images.clear()
        refused = _put_missing(channel, files)
        del files  # or it would be held while the next batch is read
        for row in batch:
            for number, sha in enumerate(row.item.images, 1):
                if sha in refused:
                    which = f"image {number}: " if len(row.item.images) > 1 else ""
                    refuse(row.place, which + refused[sha])
            if refused.keys().isdisjoint(row.item.images):
                count += 1
                yield row
        if on_progress:
            on_progress(count)


def _put_missing(channel: Channel, files: dict[str, bytes]) -> dict[str, str]:
    """Upload the images that the server lacks, and return why any of them was refused, by hash."""
    refused: dict[str, str] = {}
    for hashes in batches(files, lambda sha: len(files[sha])):
        request = rubrics_pb2.FindMissingImagesRequest(sha256=hashes)
        if missing := channel.call(channel.rubrics.FindMissingImages, request).sha256:
            put = rubrics_pb2.PutImagesRequest(images=[files[sha] for sha in missing])
            results = channel.call(channel.rubrics.PutImages, put).results
            refused |= {result.sha256: result.problem for result in results if result.problem}
    return refused


def item_keys(channel: Channel, benchmark: str, options: ReadOptions | None) -> Iterator[ItemKey]:
    """Yield what answers may know each item by. Only a file has the names of its images."""
    if is_source(benchmark):
        from snellen.formats.benchmarks.reader import read_benchmark

        for row in read_benchmark(benchmark, Problems(), options, with_images=False):
            yield _key(row.item, row.image_path)
        return
    for page in channel.pages(channel.rubrics.ListItems, rubrics_pb2.ListItemsRequest(benchmark=benchmark)):
        for item in page.items:
            yield _key(item, item.id)


def _key(item: rubrics_pb2.Item, image_path: str) -> ItemKey:
    names = (image_path, item.metadata.get("image_id"))
    # Another tool's log has the row's own question, without the context or the hint that the item has.
    question = columns_of(item)["question"]
    return ItemKey(
        item.id, question if isinstance(question, str) else item.instruction, tuple(filter(None, names))
    )


def tell(notes: Notes, on_note: Callable[[str], None] | None) -> None:
    """Give each note to `on_note`, or else to the log, where Python shows warnings by default."""
    for line in notes.lines():
        if on_note:
            on_note(line)
        else:
            _log.log(logging.WARNING if line.startswith(WARNING) else logging.INFO, "%s", line)


def add_answers(channel: Channel, prefix: str, answers: Sequence[jobs_pb2.StoredAnswer]) -> str:
    """Upload answers as a set and return its name, which is the same for the same answers."""
    content = hashlib.sha256()
    for answer in answers:
        content.update(hashlib.sha256(answer.SerializeToString(deterministic=True)).digest())
    name = f"{prefix}-{content.hexdigest()[:16]}"
    for batch in batches(answers, jobs_pb2.StoredAnswer.ByteSize):
        channel.call(channel.jobs.AddAnswers, jobs_pb2.AddAnswersRequest(answer_set=name, answers=batch))
    return name
