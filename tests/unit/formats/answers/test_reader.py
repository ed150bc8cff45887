import json

import pytest

from snellen.core.errors import InvalidArgument, PermissionDenied
from snellen.formats.answers.answer_ids import ItemKey
from snellen.formats.answers.reader import read_answers
from snellen.formats.benchmarks.read_options import ReadOptions
from snellen.formats.notes import Notes
from snellen.v1.results_pb2 import (
    OUTCOME_ANSWERED,
    OUTCOME_CUT_OFF,
    OUTCOME_EMPTY,
    OUTCOME_FAILED,
    OUTCOME_FILTERED,
    OUTCOME_REFUSED,
)

ITEMS = [
    ItemKey("1", "<image 1> How many cats?", ("a/cat.jpg",)),
    ItemKey("2", "Which dog?", ("dog.v2.png",)),
]


def texts(path, **columns):
    answers = read_answers(path, ReadOptions(columns=columns), list_items=lambda: ITEMS).answers
    return {answer.item_id: answer.text for answer in answers}


def test_a_null_prediction_is_unscored_and_a_blank_one_is_empty(write):
    rows = [
        {"id": 1, "prediction": "A cat.", "answer": "the truth"},
        {"id": 2, "prediction": ""},
        {"id": 3, "prediction": None},
    ]
    name, answers = read_answers(write("mine.jsonl", rows))
    assert (name, answers[0].item_id, answers[0].text) == ("mine", "1", "A cat.")
    assert [each.outcome for each in answers] == [OUTCOME_ANSWERED, OUTCOME_EMPTY, OUTCOME_FAILED]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({}, "line 2: the id 'q' is already answered"),
        ({"question_id": "r", "model": "n"}, "one file for each model"),
    ],
)
def test_answers_that_contradict_each_other_are_refused(write, second, message):
    row = {"question_id": "q", "output": "A cat.", "model": "m"}
    with pytest.raises(InvalidArgument, match=message):
        read_answers(write("a.jsonl", [row, row | second]))


@pytest.mark.parametrize(
    "row",
    [
        {"prediction": "$ERROR$"},
        {"prediction": "ERROR"},
        {"prediction": "__ERROR__ timeout"},
        {"prediction": "[ERROR] upstream closed"},
        {"prediction": "Error: Connection error."},
        {"prediction": "**API REQUEST ERROR** Reason: status code 500."},
        {"prediction": "**NETWORK ERROR DUE TO HIGH TRAFFIC.**\n\n(CUDA out of memory)"},
        {"prediction": "Failed to obtain answer via API. HTTP 500"},
        {"prediction": "[LMMS_EVAL_REQUEST_FAILED after 5 retries] timeout"},
        {"prediction": "Error code: 429 - {'error': {'message': 'Slow down'}}"},
        {"prediction": "", "error": "HTTP 503"},
        {"prediction": "timed out", "error": "timed out"},
        {"prediction": "", "success": False},
        {"prediction": "A ca", "finish_reason": "network_error"},
        {"error": {"code": 500}},
        {"prediction": "Error: 429 Too Many Requests"},
        {"prediction": "ERROR: request timed out"},
        {"prediction": "API call failed after 3 retries"},
        {"prediction": "litellm.RateLimitError: slow down"},
        {"prediction": "Error: HTTPSConnectionPool(host='x', port=443): Read timed out."},
        {"prediction": "None", "error": "HTTP 503"},
        {"prediction": "", "status_code": 429},
        {"prediction": "", "failed": True},
        {"prediction": "", "errors": ["timeout"]},
        {"prediction": "A ca", "finish_reason": "abort"},
        {"prediction": "A ca", "finish_reason": "insufficient_system_resource"},
        {"prediction": {"choices": [{"message": {"content": "A ca"}, "finish_reason": "error"}]}},
    ],
    ids=str,
)
def test_another_tools_failure_is_unscored_and_counted(write, row):
    notes = Notes()
    answers = read_answers(
        write("a.jsonl", [{"id": 1} | row, {"id": 2, "prediction": "A"}]), notes=notes
    ).answers
    assert [answer.outcome for answer in answers] == [OUTCOME_FAILED, OUTCOME_ANSWERED]
    assert "1 failed call" in notes.lines()[-1]


@pytest.mark.parametrize(
    ("row", "outcome"),
    [
        ({"prediction": "The screen says $ERROR$."}, OUTCOME_ANSWERED),
        ({"prediction": "ERROR is written on the sign."}, OUTCOME_ANSWERED),
        ({"prediction": "<error>The sum is off.</error>"}, OUTCOME_ANSWERED),
        ({"prediction": "Error: 404 is shown."}, OUTCOME_ANSWERED),
        ({"prediction": "A cat.", "error": "retried twice"}, OUTCOME_ANSWERED),
        ({"prediction": "Error: 503 is on the screen."}, OUTCOME_ANSWERED),
        ({"prediction": "", "status_code": 200, "errors": []}, OUTCOME_EMPTY),
        ({"prediction": "A ca", "stop_reason": "max_tokens"}, OUTCOME_CUT_OFF),
        ({"prediction": "", "error": None}, OUTCOME_EMPTY),
        ({"prediction": "", "error": "False"}, OUTCOME_EMPTY),
        ({"prediction": "A ca", "finish_reason": "length"}, OUTCOME_CUT_OFF),
        ({"prediction": "A ca", "finish_reason": "MAX_OUTPUT_TOKENS"}, OUTCOME_CUT_OFF),
        ({"prediction": "A ca", "finish_reason": "SAFETY"}, OUTCOME_FILTERED),
        ({"prediction": None, "stop_reason": "refusal"}, OUTCOME_REFUSED),
        ({"prediction": "A cat.", "stop_reason": "end_turn"}, OUTCOME_ANSWERED),
    ],
    ids=str,
)
def test_an_answer_near_a_failure_is_still_an_answer(write, row, outcome):
    assert read_answers(write("a.jsonl", [{"id": 1} | row])).answers[0].outcome == outcome


@pytest.mark.parametrize(
    "row",
    [
        {"question_id": 1, "prompt": "Why?", "text": "Two.", "answer_id": "x"},
        {"index": 1, "question": "Why?", "answer": "Three.", "prediction": "Two."},
        {"id": 1, "answer": "Three.", "model_answer": "Two."},
        {"id": 1, "question": "Why?", "text": "Two.", "output_tokens": 2},
        {"id": 1, "answer": "Two.", "output_tokens": "2"},
        {"doc_id": 7, "doc": {"id": 1, "answer": "3"}, "resps": [["Two."]], "filtered_resps": ["2"]},
        {"doc_id": 0, "target": "3", "input": "How many cats?\nAnswer briefly.", "filtered_resps": ["Two."]},
        {"uid": 1, "messages": [{"role": "user"}, {"role": "assistant", "content": {"answer": "Two."}}]},
        {"question_id": 1, "choices": [{"index": 0, "turns": [{"content": "Two.", "token_len": 2}]}]},
        {
            "id": "batch_req_7",
            "custom_id": 1,
            "response": {"body": {"choices": [{"message": {"content": "Two."}}]}},
            "error": None,
        },
        {"image_id": "cat.jpg", "caption": "Two."},
        {"id": 1, "response": [{"type": "thinking", "thinking": "One?"}, {"type": "text", "text": "Two."}]},
        {"image_id": "cat", "caption": "Two."},
        {"file_name": "C:\\data\\a\\cat.jpg", "caption": "Two.", "gt_caption": "Three."},
        {"id": 1, "img_path": "dog.v2.png", "gt_caption": "Two."},
    ],
    ids=lambda row: ",".join(row),
)
def test_other_tools_layouts_give_the_models_reply(write, row):
    assert texts(write("a.jsonl", [row])) == {"1": "Two."}


@pytest.mark.parametrize("other", ["answer", "caption", "llava_output", "result", "gpt4o"])
def test_a_reply_that_may_be_in_two_columns_needs_a_choice(write, other):
    path = write("a.jsonl", [{"key": 1, "text": "Two.", other: "How many?"}])
    with pytest.raises(InvalidArgument, match="say which with --column prediction=NAME"):
        texts(path, id="key")
    assert texts(path, id="key", prediction="Text") == {"1": "Two."}


@pytest.mark.parametrize(
    "row",
    [
        {"text": "How many cats?", "final": "Two."},
        {"prompt": "Be brief.", "text": "How many cats?", "answer": "Two."},
        {"question": "Why?", "text": "Why?"},
        {"output": "Three.", "predict": "Two."},
        {"question": "Why?", "answer": "The key."},
        {"image": "1.png", "answer": "The key."},
        {"gt_caption": "The truth.", "generated_caption": "Two."},
    ],
)
def test_a_column_that_may_not_be_the_reply_is_not_scored(write, row):
    with pytest.raises(InvalidArgument, match="--column prediction=NAME"):
        texts(write("a.jsonl", [{"id": 1} | row]))


def test_answers_to_a_hidden_benchmark_need_not_see_its_questions(write):
    def refuse():
        raise PermissionDenied("It is hidden.")

    path = write("a.jsonl", [{"id": 1, "text": "Two."}])
    assert read_answers(path, list_items=refuse).answers[0].text == "Two."


def test_answers_by_place_are_refused_if_their_questions_are_in_another_order(write):
    rows = [
        {"doc_id": n, "input": text, "filtered_resps": ["A"]}
        for n, text in enumerate(["Which dog?", "Cats?"])
    ]
    with pytest.raises(InvalidArgument, match="asks another question"):
        texts(write("a.jsonl", rows))
    assert len(texts(write("a.jsonl", rows), place="doc_id")) == 2


def test_an_image_that_several_items_share_does_not_name_one(write):
    items = [*ITEMS, ItemKey("3", "", ("a/cat.jpg",))]
    with pytest.raises(InvalidArgument, match="belongs to the items 1, 3"):
        read_answers(write("a.jsonl", [{"image_id": "cat.jpg", "caption": "A"}]), list_items=lambda: items)


def test_a_document_may_wrap_its_rows(write):
    document = json.dumps({"model": "m", "predictions": [{"doc_id": "scan-7", "prediction": "Two."}]})
    assert texts(write("a.json", document)) == {"scan-7": "Two."}
