"""Sends benchmarks and answers in batches, so that memory stays flat."""

import hashlib
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from snellen.client._channel import Channel
from snellen.core import limits
from snellen.formats.benchmarks import ItemRow, read_benchmark
from snellen.formats.problems import Problems
from snellen.v1 import jobs_pb2, rubrics_pb2

T = TypeVar("T")
_BATCH_BYTES = 8 * limits.MIB


def batches(entries: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    batch: list[T] = []
    total = 0
    for entry in entries:
        size = size_of(entry)
        if batch and (total + size > _BATCH_BYTES or len(batch) == limits.BATCH_SIZE):
            yield batch
            batch, total = [], 0
        batch.append(entry)
        total += size
    if batch:
        yield batch


def import_benchmark(
    channel: Channel, source: str, name: str, on_progress: Callable[[int], None] | None
) -> rubrics_pb2.Benchmark:
    """Goes on after a bad row, so that one error lists them all. Nothing shows until the commit."""
    rubrics, problems, count = channel.rubrics, Problems(), 0
    request = rubrics_pb2.CreateImportRequest(benchmark=name, request_id=uuid.uuid4().hex)
    import_id = channel.call(rubrics.CreateImport, request).id
    for rows in batches(
        read_benchmark(source, problems), lambda row: row.item.ByteSize() + sum(map(len, row.images))
    ):
        refused, sound = put_images(channel, rows), []
        for row in rows:
            bad = [(number, refused[sha]) for number, sha in enumerate(row.item.images, 1) if sha in refused]
            for number, why in bad:
                problems.add(row.place, f"image {number}: {why}" if len(row.images) > 1 else why)
            if not bad:
                sound.append(row)
        added = rubrics_pb2.AddItemsRequest(
            import_id=import_id, offset=count, items=[row.item for row in sound]
        )
        for problem in channel.call(rubrics.AddItems, added).problems:
            problems.add(sound[problem.position - count].place, problem.problem)
        count += len(sound)
        if on_progress:
            on_progress(count)
    problems.raise_any()
    return channel.call(
        rubrics.CommitImport, rubrics_pb2.CommitImportRequest(import_id=import_id, item_count=count)
    )


def put_images(channel: Channel, rows: Sequence[ItemRow]) -> dict[str, str]:
    """Names each item's images by their hashes. Returns why any of them was refused."""
    files: dict[str, bytes] = {}
    for row in rows:
        for data in row.images:
            row.item.images.append(sha := hashlib.sha256(data).hexdigest())
            files[sha] = data
    refused: dict[str, str] = {}
    for hashes in batches(files, lambda sha: len(files[sha])):
        request = rubrics_pb2.FindMissingImagesRequest(sha256=hashes)
        if missing := channel.call(channel.rubrics.FindMissingImages, request).sha256:
            put = rubrics_pb2.PutImagesRequest(images=[files[sha] for sha in missing])
            refused |= {
                r.sha256: r.problem for r in channel.call(channel.rubrics.PutImages, put).results if r.problem
            }
    return refused


def add_answers(channel: Channel, prefix: str, answers: Sequence[jobs_pb2.StoredAnswer]) -> str:
    """Returns the set's name, which is the same for the same answers."""
    content = hashlib.sha256()
    for answer in answers:
        content.update(hashlib.sha256(answer.SerializeToString(deterministic=True)).digest())
    name = f"{prefix}-{content.hexdigest()[:16]}"
    for batch in batches(answers, jobs_pb2.StoredAnswer.ByteSize):
        channel.call(channel.jobs.AddAnswers, jobs_pb2.AddAnswersRequest(answer_set=name, answers=batch))
    return name
