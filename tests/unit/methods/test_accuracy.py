import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.core.calls import Result
from snellen.core.chat import Outcome, Picture, Prompt, Reply
from snellen.core.verdicts import Unreadable
from snellen.methods.accuracy_stages import READING
from snellen.methods.base import Call
from snellen.methods.plans import input_for
from snellen.v1.jobs_pb2 import JobSpec
from snellen.v1.rubrics_pb2 import Item

ONE = Picture("image/png", b"1")
TWO = Picture("image/png", b"2")


def instructions(options, question="Which?", **fields):
    item = Item(instruction=question, options=options, known_answer={"accepted": ["B"]}, **fields)
    item_input = input_for(item, "revision", JobSpec(circular=True))
    return item_input.get("instructions", [item_input["instruction"]])


def test_each_rotation_starts_at_the_next_option():
    asked = [text.partition("\n\n")[0] for text in instructions(["cat", "dog", "fox"])]
    assert asked == [
        "Which?\nA. cat\nB. dog\nC. fox",
        "Which?\nA. dog\nB. fox\nC. cat",
        "Which?\nA. fox\nB. cat\nC. dog",
    ]


@pytest.mark.parametrize(
    "options", [["A", "B", "C"], ["cat", "dog", "All of the above"], ["cat", "dog", "Both A and B"]]
)
def test_options_that_depend_on_their_place_are_not_rotated(options):
    assert len(instructions(options)) == 1


@pytest.mark.parametrize("listed", ["(A) cat\n(B) dog", "A. cat\nB. dog\n", "A: cat, B: dog."])
def test_options_that_the_question_lists_too_are_asked_once(listed):
    asked = [text.partition("\n\n")[0] for text in instructions(["cat", "dog"], f"Which?\n{listed}")]
    assert asked == ["Which?\nA. cat\nB. dog", "Which?\nA. dog\nB. cat"]


def test_an_item_with_rubrics_is_not_told_to_keep_its_answer_short():
    rubric = {"id": "M1", "kind": "RUBRIC_KIND_MUST_RIGHT", "text": "It must mention a dog."}
    assert instructions(["cat", "dog"], rubrics=[rubric])[0] == "Which?\nA. cat\nB. dog"


@pytest.mark.parametrize(
    ("text", "pictures", "parts"),
    [
        ("Is <image 2> like <image1>?", (ONE, TWO), ["Is ", TWO, " like ", ONE, "?"]),
        ("Look:\n<image1>\n<image2>", (ONE,), ["Look:\n", ONE]),
        ("<image 1> Is <image 1> red?", (ONE,), [ONE, " Is image 1 red?"]),
        ("Is <image 2> red?", (ONE, TWO), [ONE, "Is ", TWO, " red?"]),
    ],
)
def test_each_picture_goes_to_its_first_mark(text, pictures, parts):
    assert Prompt(text, pictures, marks_images=True).with_pictures(text) == parts


@given(st.lists(st.sampled_from(["<image 1>", "<image2>", "<image 9>", "word", " ", "\n"])).map("".join))
def test_every_picture_is_sent_once_whatever_the_marks(text):
    parts = Prompt(text, (ONE, TWO), marks_images=True).with_pictures(text)
    assert sorted(part.data for part in parts if isinstance(part, Picture)) == [b"1", b"2"]


def read_reading(judges_reply, models_reply):
    call = Call({}, needs=[Result(Outcome.ANSWERED, models_reply)])
    return READING.kind.read(call, Prompt(""), Reply(judges_reply)).text


def test_a_reading_counts_only_with_a_quotation_from_the_reply():
    reply = "My *heart* says the second."
    assert read_reading('```json\n{"quote": "heart says the second", "answer": "B"}\n```', reply) == "B"
    assert read_reading('{"quote": "", "answer": null}', reply) == ""
    for unsound in ('{"quote": "it is B", "answer": "B"}', '{"quote": "", "answer": "B"}', "B"):
        with pytest.raises(Unreadable):
            read_reading(unsound, reply)
