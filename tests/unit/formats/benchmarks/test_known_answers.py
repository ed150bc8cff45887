import base64
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from snellen.core.errors import InvalidArgument
from snellen.formats.benchmarks.answer_cells import Notation, readings
from snellen.formats.benchmarks.reader import read_benchmark
from snellen.formats.problems import Problems
from snellen.methods.columns import columns_of
from snellen.v1.rubrics_pb2 import (
    ANSWER_KIND_CHOICE,
    ANSWER_KIND_TEXT,
    ANSWER_KIND_UNSPECIFIED,
)
from tests.support.world import picture

IMAGE = base64.b64encode(picture(1)).decode()
PETS = ["cat", "dog", "fish"]


def accepted(items):
    return [list(item.known_answer.accepted) for item in items]


@pytest.mark.parametrize(
    "row",
    [
        {"options": PETS, "answer": "B"},
        {"options": repr(PETS), "answer": "(b)"},
        {"options": "['cat' 'dog' 'fish']", "answer": "B. dog"},
        {"choices": PETS, "answer": "Dog"},
        {"options": ["A. cat", "B) dog", "(C) fish"], "correct_answer": ["B"]},
        {"options": "cat\ndog\nfish", "answer": "dog"},
        {"options": {"B": "dog", "A": "cat", "C": "fish"}, "answer": "B"},
        {"choices": {"text": PETS, "label": ["A", "B", "C"]}, "answer": "B"},
        {"A": "cat", "B": "dog", "C": "fish", "D": None, "answer": "B"},
        {"choices": [*PETS, "nan"], "label": "B"},
        {"Option 1": "cat", "Option 2": "dog", "Option 3": "fish", "answer": "B"},
    ],
    ids=str,
)
def test_every_way_to_write_a_choice_gives_the_same_item(read, row):
    (item,) = read(row)
    assert (item.options, item.known_answer.accepted, item.instruction) == (PETS, ["B"], "Which?")
    assert not item.metadata


@pytest.mark.parametrize(("answers", "letters"), [([1, 0], "BA"), ([1, "3.0"], "AC")])
def test_an_index_counts_from_where_the_whole_column_shows(read, answers, letters):
    assert accepted(read(*({"options": PETS, "answer": each} for each in answers))) == [*map(list, letters)]


def test_options_that_look_like_letters_or_indexes_follow_the_rest_of_the_column(read):
    tricky = {"options": ["B", "A", "0"]}
    assert accepted(read(tricky | {"answer": "A"}, {"options": PETS, "answer": "C"}))[0] == ["A"]
    assert accepted(read(tricky | {"answer": "A"}, {"options": PETS, "answer": "cat"}))[0] == ["B"]
    assert accepted(read(tricky | {"answer": "0"}, {"options": PETS, "answer": "2"}))[0] == ["A"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"options": PETS, "answer": 1}, r"may be B \(as an index from 0\) or A \(as an index from 1\)"),
        ({"options": PETS, "answer": "E"}, "not one option's letter, text or index"),
        ({"options": PETS, "answer": "AB"}, "--answer-kind choices"),
        ({"options": PETS, "answer": ["A", "C"]}, "has several options"),
        ({"answer": ["A", "C"]}, "has several options"),
        ({"answer": [10, 20, 110, 60]}, "has several numbers"),
        ({"answer": {"total": 4}}, "--answer-kind json"),
        ({"answer": "#DIV/0!"}, "a spreadsheet's error"),
        ({"answer": "3,5"}, "may have a decimal comma"),
        ({"answer": "-1<AND>-5"}, "--answer-kind judged"),
        ({"answers": ["a"] * 9 + ["b"]}, "--recipe textvqa"),
        ({"options": ["2", "3", "1"], "answer": 1}, "--answer-as text or index or position"),
        ({"question": None, "answer": "cat"}, "no question"),
        ({"A": "cat", "B": "", "C": "fish", "answer": "C"}, "option B is blank"),
        ({"question": "<image 2>?", "image_1": None, "image_2": IMAGE}, "image_1 is blank"),
        ({"options": "cat, dog"}, "options must be a list"),
        ({"options": ["x"] * 27}, "over the limit of 26"),
        ({"answer": 4, "tolerance": 5}, "a share below 1"),
        ({"answer": 4, "answer_kind": "numeral"}, "kind must be one of choice, yes_no"),
    ],
    ids=str,
)
def test_a_doubtful_answer_is_refused_with_its_place(read, row, message):
    with pytest.raises(InvalidArgument, match=f"quiz.jsonl line 1: .*{message}"):
        read(row)


def test_a_list_in_a_cell_is_several_answers_only_if_it_lists_texts(read):
    cells = ["['24/7', '3.429']", "[2014, 2016]", "[Peru, Chile]", 0, False]
    expected = [["24/7", "3.429"], ["[2014, 2016]"], ["[Peru, Chile]"], ["0"], ["false"]]
    assert accepted(read(*({"answer": cell} for cell in cells))) == expected


@pytest.mark.parametrize(
    "row",
    [
        {"answer": "A grey cat sleeps on a sofa.", "must_right": ["It must name a cat."]},
        {"answer": "A cat.", "question": "", "must_right": ["It must name a cat."]},
        {"answer": "The picture shows a grey cat. " * 5},
    ],
)
def test_reference_texts_do_not_become_known_answers_unless_the_user_says_so(read, notes, row):
    (item,) = read(row)
    assert (item.HasField("known_answer"), item.metadata["answer"]) == (False, row["answer"].strip())
    assert "--answer-kind judged" in notes.lines()[-1]
    assert read(row, answer_kind="judged", prompt="Say.")[0].HasField("known_answer")
    assert read(row, columns={"reference_answer": "answer"})[0].reference_answers


@pytest.mark.parametrize("answer", [None, "?"])
def test_a_question_that_the_score_would_leave_out_is_refused(read, answer):
    with pytest.raises(InvalidArgument, match=r"1 of the 2 items have neither .* quiz.jsonl line 2"):
        read({"answer": 1}, {"answer": answer})


@pytest.mark.parametrize(
    ("row", "told", "answers"),
    [
        ({"answer": [10, 20, 110, 60]}, {"answer_kind": "point"}, ["[10, 20, 110, 60]"]),
        ({"answer": "[10, 20, 110, 60]"}, {"answer_kind": "box"}, ["[10, 20, 110, 60]"]),
        ({"answer": {"answer": 4}}, {"answer_kind": "json"}, ['{"answer": 4}']),
        ({"options": PETS, "answer": ["cat", "fish"]}, {"answer_kind": "choices"}, ["A", "C"]),
        ({"options": PETS, "answer": "A, C"}, {"answer_kind": "choices"}, ["A, C"]),
        ({"options": ["2", "3", "1"], "answer": 1}, {"answer_as": "index"}, ["B"]),
        ({"answer": "-1<AND>-5"}, {"answer_kind": "judged"}, ["-1 and -5"]),
        ({"answers": "[ x , 1 ]"}, {"answer_kind": "contains_formula"}, ["[ x , 1 ]"]),
        ({"answer": [3, 4]}, {"answer_kind": "inferred"}, ["3", "4"]),
        ({"answers": ["a", "a", "", "b"]}, {"answer_kind": "vqa"}, ["a", "a", "", "b"]),
    ],
    ids=str,
)
def test_a_doubtful_answer_is_read_once_its_kind_is_told(read, row, told, answers):
    assert accepted(read(row, **told)) == [answers]


def test_a_scorer_gets_keys_that_fit_no_kind_with_their_own_types(read):
    items = read({"answer": 4, "zip": "123"}, {"answer": [10, 20], "rubric_note": True}, for_scorer=True)
    assert not any(item.HasField("known_answer") for item in items)
    assert [columns_of(item)["answer"] for item in items] == [4, [10, 20]]
    assert (columns_of(items[0])["zip"], columns_of(items[1])["rubric_note"]) == ("123", True)
    assert accepted(read({"answer": 4}, for_scorer=True)) == [["4"]]


def test_a_short_answer_beside_rubrics_is_known(read):
    assert accepted(read({"answer": "two", "must_right": ["It must name a cat."]})) == [["two"]]


def test_a_rows_own_rule_comes_before_the_whole_files(read):
    rows = [{"answer": 4, "tolerance": "10%"}, {"answer": 4}, {"answer": 4, "answer_kind": "Text"}]
    found = [item.known_answer for item in read(*rows, answer_tolerance=0.05)]
    assert [known.tolerance for known in found] == [0.1, 0.05, 0]
    assert found[2].kind == ANSWER_KIND_TEXT


def test_vlmevalkits_hint_is_part_of_a_choices_question(read):
    (item,) = read({"index": 1, "hint": "It barks.", "A": "cat", "B": "dog", "answer": "B"})
    assert item.instruction == "Hint: It barks.\nWhich?"


def test_mmmu_keeps_its_image_marks_and_withholds_its_test_answers(read):
    row = {"question": "Is <image 2> in <image 1>?", "options": "['<image 2>', 'No']", "image": None}
    (item,) = read(row | {"image_1": IMAGE, "image_2": IMAGE, "image_3": None, "answer": "?"})
    assert (item.instruction, item.options) == (row["question"], ["<image 2>", "No"])
    assert not item.HasField("known_answer")


def test_a_precision_allows_for_rounding(read):
    assert read({"answer": "1.2", "precision": 1.0})[0].known_answer.tolerance * 1.2 == approx(0.05)


def test_a_letter_is_a_choice_where_the_question_lists_the_options(read):
    listed, word = read(
        {"question": "Which?\nOptions: A: cat, B: dog", "answer": "(B)"},
        {"question": "Which vitamin is it?", "answer": "B"},
    )
    assert (listed.known_answer.kind, listed.known_answer.accepted) == (ANSWER_KIND_CHOICE, ["B"])
    assert word.known_answer.kind == ANSWER_KIND_UNSPECIFIED


@given(st.lists(st.text(min_size=1), min_size=2, max_size=26, unique=True), st.data())
def test_each_notation_of_an_option_reads_back_as_its_letter(options, data):
    index = data.draw(st.integers(0, len(options) - 1))
    letter = chr(ord("A") + index)
    spellings = zip(Notation, [letter, options[index], str(index), str(index + 1)], strict=True)
    assert {readings(answer, options)[notation] for notation, answer in spellings} == {letter}


@pytest.mark.parametrize(
    ("row", "answers"),
    [
        ({"answer": "0.75<OR>3/4"}, ["0.75", "3/4"]),
        ({"multi-choice options": ["(A) cat", "(B) dog"], "answer": "dog"}, ["B"]),
        ({"choices": PETS, "correct_choice_idx": 0}, ["A"]),
    ],
    ids=["MM-Vet's or", "MME-RealWorld", "A-OKVQA"],
)
def test_other_benchmarks_notations_mean_what_their_authors_meant(read, row, answers):
    assert accepted(read(row)) == [answers]


def test_a_hint_that_pandas_wrote_for_none_is_not_asked(read):
    (item,) = read({"options": PETS, "answer": "B", "hint": "nan"})
    assert item.instruction == "Which?"


def test_options_in_the_question_need_no_space_after_their_colon(read):
    (item,) = read({"question": "Which?\nChoices:\nA:40°\nB:60°", "answer": "B"})
    assert item.known_answer.kind == ANSWER_KIND_CHOICE


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (0.1 + 0.2, ["0.30000000000000004", "0.3"]),
        ("-2.9999999999999996", ["-2.9999999999999996", "-3"]),
        (41.20000076293945, ["41.20000076293945", "41.2"]),
        (1 / 3, ["0.3333333333333333"]),
        (3.141592653589793, ["3.141592653589793"]),
        (123456789012.25, ["123456789012.25"]),
    ],
)
def test_a_key_with_a_floats_noise_also_accepts_the_number_that_was_meant(read, answer, expected):
    assert accepted(read({"answer": answer})) == [expected]


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        (["no", "yes"], [], [["no"], ["yes"]]),
        (["no", "yes"], ["yes", "no"], [["B"], ["A"]]),
        (["first", "second"], PETS, [["A"], ["B"]]),
    ],
)
def test_a_class_label_in_parquet_stands_for_its_name(tmp_path, names, options, expected):
    label = {"_type": "ClassLabel", "names": names}
    note = {"info": {"features": {"answer": label, "level": label, "options": [{"_type": "Value"}]}}}
    rows = [{"question": "Which?", "options": options, "answer": n, "level": n} for n in (0, 1)]
    table = pa.Table.from_pylist(rows, metadata={"huggingface": json.dumps(note)})
    pq.write_table(table, tmp_path / "quiz.parquet")
    items = [row.item for row in read_benchmark(str(tmp_path / "quiz.parquet"), Problems())]
    assert accepted(items) == expected
    assert [item.metadata["level"] for item in items] == ["0", "1"]
