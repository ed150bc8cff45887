"""What holds for several kinds of answer, and for any reply."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snellen.methods.answers import AnswerKind, Grade, Key, format_line, grade, infer_kind

ANIMALS = ("a cat", "dog", "red fox", "fox")
QUICK = settings(max_examples=150, derandomize=True, deadline=None)


def chosen(reply, options=ANIMALS):
    return grade(reply, Key(AnswerKind.CHOICE, ("A",), options)).found


@pytest.mark.parametrize(
    ("reply", "question", "kind", "found"),
    [
        ("There are 2 bars under 30. One stands at 21.", "How many bars are under 30?", "number", "2"),
        ("One bar is 5. The difference between them is 3.", "What is the difference?", "number", "3"),
        ("Sales reached 42 in 1995.", "What were the sales in 1995?", "number", "42"),
        ("There is no dog in the image.", "Is there a dog in the image?", "yes_no", "no"),
        ("Based on the chart, red is above blue.", "Is red above blue?", "yes_no", "yes"),
        ("Blue is above red. So no.", "Is red above blue?", "yes_no", "no"),
        ("It is a dog.", "Which is it?\nOptions: A: a cat, B: a dog, C: an owl", "choice", "B"),
        ("Right", "Where is it?\n(A) Left\n(B) Right\nGive the letter.", "choice", "B"),
        ("Norway has the highest value.", "Which has the highest value?", "text", "Norway"),
    ],
)
def test_the_question_tells_which_part_of_a_reply_answers_it(reply, question, kind, found):
    assert grade(reply, Key(AnswerKind(kind), (found,), question=question)) == Grade(found, 1)


@pytest.mark.parametrize(
    ("accepted", "kind"),
    [
        (["Yes"], "yes_no"),
        (["false"], "yes_no"),
        (["1,200", "1200"], "number"),
        (["12%"], "number"),
        (["$5"], "number"),
        ([r"$\frac{1}{2}$"], "number"),
        ([r"2\sqrt{3}"], "expression"),
        (["(3,-4)"], "expression"),
        (["2x + 1"], "expression"),
        (["Paris"], "text"),
        (["007"], "text"),
        (["1/8/93"], "text"),
        (["555-0100"], "text"),
        (["C++"], "text"),
        (["2", "a pair"], "text"),
    ],
)
def test_the_kind_is_inferred_from_the_accepted_answers(accepted, kind):
    assert infer_kind(accepted, []) == kind
    assert infer_kind(accepted, ["one", "another"]) == "choice"


@pytest.mark.parametrize("kind", list(AnswerKind)[:6])
def test_a_reply_that_repeats_the_format_line_has_not_answered(kind):
    accepted = {"choice": "A", "yes_no": "no", "number": "1", "expression": "x"}.get(kind, "word")
    key = Key(kind, (accepted,), ANIMALS if kind == "choice" else ())
    assert "\n" not in format_line(key)
    assert grade(format_line(key), key).score == 0


FRAGMENTS = st.sampled_from(
    [
        *["The answer is ", "Answer:", r"\boxed{", "}", "**", "(", ")", " or ", "not ", "\n", ". ", ", "],
        *["A", "B", "dog", "yes", "no", "<answer>", "</answer>", "$", "\x00", "\ud800", "答案是", "İ"],
    ]
)
REPLIES = st.lists(FRAGMENTS | st.text(st.characters(exclude_categories=["N"]), max_size=3)).map("".join)


@QUICK
@given(REPLIES)
def test_what_is_read_does_not_depend_on_the_right_answer(reply):
    grades = [grade(reply, Key(AnswerKind.CHOICE, (letter,), ANIMALS)) for letter in "ABCD"]
    assert len({graded.found for graded in grades}) == 1
    assert sum(graded.score for graded in grades) == (grades[0].found is not None)


@QUICK
@given(REPLIES, st.sampled_from(["yes_no", "text", "anls"]))
def test_any_reply_gets_a_score_and_an_unreadable_one_gets_none(reply, kind):
    graded = grade(reply, Key(AnswerKind(kind), ("yes",)))
    assert 0 <= graded.score <= 1
    assert graded.found is not None or graded.score == 0


@QUICK
@given(REPLIES.filter(lambda reply: "<answer>" not in reply), st.sampled_from("ABCD"))
def test_a_last_line_in_the_format_asked_for_overrules_what_came_before(reply, letter):
    assert chosen(f"{reply}\n\nAnswer: {letter}") == letter


@pytest.mark.parametrize("unit", ["{", r"\boxed{", "answer is ", "(A) ", "9", "* ", "<answer>", "A or 1 or "])
def test_a_megabyte_of_one_thing_is_not_right(unit):
    reply = unit * (1_000_000 // len(unit))
    for kind, accepted in [("choice", "B"), ("yes_no", "yes"), ("number", "7"), ("anls", "Paris")]:
        assert grade(reply, Key(AnswerKind(kind), (accepted,), ANIMALS)).score == 0
