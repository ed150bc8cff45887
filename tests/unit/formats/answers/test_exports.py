import hashlib
import json

import pytest

from snellen.core.errors import InvalidArgument
from snellen.formats.answers.exports import write_answers
from snellen.formats.benchmarks.benchmark_exports import write_benchmark
from snellen.formats.benchmarks.reader import read_benchmark
from snellen.formats.job_file import read_job_file, write_job_file
from snellen.formats.problems import Problems
from snellen.v1 import results_pb2
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult
from snellen.v1.rubrics_pb2 import Item
from tests.support.world import picture

IMAGE = picture(1)
SHA = hashlib.sha256(IMAGE).hexdigest()


def item(name, **fields):
    return Item(id=name, images=[SHA], instruction="Which?", **fields)


QUIZ = [
    item("1", options=["B", "A"], known_answer={"accepted": ["A"], "kind": "ANSWER_KIND_CHOICE"}),
    item("2", known_answer={"accepted": ["1.5"], "kind": "ANSWER_KIND_NUMBER", "tolerance": 1 / 30}),
    item("3", known_answer={"accepted": ["A long name. " * 9 + "Ltd", "x"], "kind": "ANSWER_KIND_ANLS"}),
]
RUBRIC = {"id": "E1", "text": "It must.", "kind": 2, "polarity": 1, "tags": ["a, b", "c"]}
TAGGED = item("4", rubrics=[RUBRIC], metadata={"level": "3"})
CHAT = item("5", system_prompt="Be brief.", turns=[{"question": "And?", "answer": "So.", "image_count": 1}])
TEXT = Item(id="6", instruction="Why?", rubrics=[RUBRIC])
CHAT.rubrics.add(**RUBRIC)


@pytest.mark.parametrize(
    ("name", "layout", "items"),
    [("a.jsonl", "native", [*QUIZ, TAGGED, CHAT, TEXT]), ("a.tsv", "vlmevalkit", QUIZ)],
)
def test_an_exported_benchmark_reads_back_as_it_was(tmp_path, name, layout, items):
    assert write_benchmark(tmp_path / name, layout, items, lambda _: IMAGE) == []
    rows = list(read_benchmark(str(tmp_path / name), Problems()))
    for row in rows:
        row.item.ClearField("columns")
        row.item.images.extend(hashlib.sha256(data).hexdigest() for data in row.images)
    assert [row.item for row in rows] == items


def test_an_export_names_what_its_layout_cannot_hold(tmp_path):
    lost = write_benchmark(tmp_path / "a.parquet", "perceptionrubrics", [*QUIZ, TAGGED], lambda _: IMAGE)
    assert lost == ["rubrics' tags", "options", "known answers", "metadata"]


def test_wildvisions_script_can_sum_the_exported_token_counts(tmp_path):
    answers = [{"text": "A grey cat sleeps on a sofa."}, {"outcome": results_pb2.OUTCOME_FAILED}]
    write_answers(tmp_path / "a.jsonl", "wildvision", Report(), [ItemResult(answer=each) for each in answers])
    assert [json.loads(line)["token_len"] for line in (tmp_path / "a.jsonl").read_text().splitlines()] == [
        6,
        0,
    ]


def test_an_exported_job_spells_out_a_rubric_that_was_not_met(tmp_path):
    result = ItemResult(answer={"item_id": "a", "input_hash": "h"}, verdicts=[{"met": False}])
    write_job_file(tmp_path / "job.jsonl", Report(job="job-1", answers={"total": 1}), [result])
    assert json.loads((tmp_path / "job.jsonl").read_text().splitlines()[1])["verdicts"][0]["met"] is False
    assert read_job_file(tmp_path / "job.jsonl").results == [result]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: ["", " "], "is empty"),
        (lambda lines: lines[:1], "should hold 1 answers, but it has 0 lines"),
        (lambda lines: lines + lines[1:] * 5, "should hold 1 answers, but it has 2 lines"),
        (lambda lines: [lines[0], "", lines[1][:-1]], "line 3: it is damaged"),
    ],
)
def test_an_exported_job_that_was_changed_is_refused(tmp_path, change, message):
    path = tmp_path / "job.jsonl"
    result = ItemResult(answer={"item_id": "a", "input_hash": "h"})
    write_job_file(path, Report(job="job-1", answers={"total": 1}), [result])
    path.write_text("\n".join(change(path.read_text().splitlines())))
    with pytest.raises(InvalidArgument, match=message):
        read_job_file(path)
