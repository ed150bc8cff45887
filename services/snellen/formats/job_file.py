"""An exported job: a line with its report, then a line for each item result. It may be gzipped."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import orjson
from google.protobuf import json_format

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.messages import from_dict
from snellen.formats.api_json import with_defaults
from snellen.formats.output_files import write_lines
from snellen.formats.problems import BadFile
from snellen.formats.tables.streams import GZIP_MARK, decoded, filled_lines, unpacked
from snellen.v1.jobs_pb2 import AnswerSetSummary, StoredAnswer
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult

FORMAT = "snellen-job"
VERSION = 1
_MARK = re.compile(rf'\s*\{{.*"format"\s*:\s*"{FORMAT}"')
_HEADER_CHARS = 4 * limits.MIB
_JOB_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,60}", re.ASCII)


@dataclass(frozen=True, slots=True)
class JobFile:
    report: Report
    results: list[ItemResult]

    def stored_answers(self) -> list[StoredAnswer]:
        protocol = self.report.protocol
        return [
            StoredAnswer(
                answer=result.answer,
                verdicts=result.verdicts,
                judge_id=protocol.judge_id,
                rubric_prompt_hash=protocol.rubric_prompt_hash,
                methods=protocol.methods,
                scores=result.scores,
            )
            for result in self.results
        ]

    def summary(self) -> AnswerSetSummary:
        report = self.report
        summary = AnswerSetSummary(protocol=report.protocol, partial=report.partial)
        for usage in report.usage:
            replies = usage.requests - usage.replies_without_usage
            if replies > 1:  # one would be the probe
                summary.tokens[usage.role].prompt = usage.prompt_tokens / replies
                summary.tokens[usage.role].completion = usage.completion_tokens / replies
        return summary


def write_job_file(path: Path, report: Report, results: Iterable[ItemResult]) -> None:
    # The methods are imported late here and below, since they would slow every command's start.
    from snellen.methods.results import without_repetition

    header = {"format": FORMAT, "version": VERSION, "report": with_defaults(report)}
    rows = (with_defaults(without_repetition(result)) for result in results)
    write_lines(path, chain([header], rows))


@contextmanager
def _reading(name: object) -> Iterator[None]:
    """Turn whatever stops a file from being read into an error that names it."""
    try:
        yield
    except BadFile as error:
        raise InvalidArgument(f"{error.place}: {error}.") from None
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        why = getattr(error, "strerror", None) or "it is damaged, cut short or not UTF-8"
        raise InvalidArgument(f"{name} cannot be read: {why}.") from None


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    with _reading(path), path.open("rb") as file:
        yield decoded(unpacked(file))


def packed_job_file(path: Path) -> bytes:
    """Return an exported job's bytes for a request, gzipped if they are not yet."""
    if not is_job_file(path):
        read_job_file(path)  # which says what is wrong with it
    with _reading(path):
        data = path.read_bytes()
    return data if data.startswith(GZIP_MARK) else gzip.compress(data, compresslevel=1, mtime=0)


def parse_job_file(name: str, data: bytes) -> JobFile:
    """Read an exported job from the bytes in a request. Errors call it `name`."""
    with _reading(name):
        text = unpacked(io.BufferedReader(io.BytesIO(data))).read(limits.JOB_FILE_BYTES + 1)
        if len(text) > limits.JOB_FILE_BYTES:
            raise InvalidArgument(
                f"{name} unpacks to over the limit of {limits.JOB_FILE_BYTES // limits.MIB} MiB."
            )
        return _parse(name, decoded(io.BufferedReader(io.BytesIO(text))))


def is_job_file(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with _opened(path) as file:
            return bool(_MARK.match(file.read(_HEADER_CHARS).lstrip()))
    except InvalidArgument:
        return False


def read_job_file(path: Path) -> JobFile:
    with _opened(path) as file:
        return _parse(str(path), file)


def _parse(name: str, file: TextIO) -> JobFile:
    filled = filled_lines(file, name)
    place, line = next(filled, (name, ""))
    if not line:
        raise InvalidArgument(f"{name} is empty.")
    results = []
    try:
        report = _report(name, line)
        # One line too many is enough to refuse it.
        for place, line in islice(filled, min(report.answers.total, limits.ANSWERS) + 1):  # noqa: B007
            results.append(from_dict(ItemResult, orjson.loads(line)))
    except (ValueError, TypeError, KeyError, json_format.ParseError):
        raise InvalidArgument(f"{place}: it is damaged. Export the job again.") from None
    distinct = {
        (result.answer.item_id, result.answer.sample) for result in results if result.answer.input_hash
    }
    if not len(distinct) == len(results) == report.answers.total:
        raise InvalidArgument(
            f"{name} should hold {report.answers.total:,} answers, but it has {len(results):,} lines for "
            f"{len(distinct):,} answers. Export the job again."
        )
    from snellen.methods.results import with_scores
    from snellen.methods.sections import opened

    methods = opened(report).protocol.methods
    return JobFile(report, [with_scores(result, methods) for result in results])


def _report(name: str, line: str) -> Report:
    if not _MARK.match(line):
        raise InvalidArgument(f"{name} is not an exported job.", "NOT_A_JOB_FILE")
    header = orjson.loads(line)
    if header["version"] > VERSION:
        raise InvalidArgument(
            f"{name} has version {header['version']} of the format. Upgrade Snellen to read it."
        )
    report = from_dict(Report, header["report"])
    if not _JOB_ID.fullmatch(report.job):
        raise ValueError(report.job)
    return report
