"""Yes, no and short texts as models write them, and the score that a careful reader would give."""

import pytest

from snellen.methods.answers import AnswerKind, Grade, Key, grade


def score(reply, kind, *accepted, tolerance=0.0):
    graded = grade(reply, Key(AnswerKind(kind), accepted, tolerance=tolerance))
    return None if graded.found is None else graded.score


@pytest.mark.parametrize(
    ("reply", "found"),
    [
        ("Yes", "yes"),
        ("no.", "no"),
        ("True", "yes"),
        ("Yes, there is no doubt about it.", "yes"),
        ("No, there is no dog in the image.", "no"),
        ("Yes. Wait, that is a cat, so no.", "no"),
        ("No leash is visible, but a dog is. Answer: **Yes**", "yes"),
        ("The statement is false.", "no"),
        ("是的\N{FULLWIDTH COMMA}图中有狗。", "yes"),
        ("No one could say.", None),
        ("Yes or no", None),
        ("Yes\nNo", None),
        ("Yes, no", None),
        ("yes no", None),
        ("Nope.", "no"),
        ("Oui.", "yes"),
        ("Sí, hay un perro.", "yes"),
        ("Нет", "no"),
        ("いいえ", "no"),
        ("没有", "no"),
        ("I cannot answer with yes.", None),
        ("There is a dog.", None),
    ],
)
def test_yes_or_no_must_be_said(reply, found):
    assert grade(reply, Key(AnswerKind.YES_NO, ("Yes",))) == Grade(found, float(found == "yes"))


@pytest.mark.parametrize(
    ("reply", "accepted", "expected"),
    [
        ("the Eiffel tower.", "Eiffel Tower", 1),
        ("The capital is Paris.", "paris", 1),
        ('The sign says "STOP" in white.', "stop", 1),
        ("It has a dome and a cross.\n\nAnswer: St. Paul's", "St Pauls", 1),
        ("Answer: John F. Kennedy", "John F. Kennedy", 1),
        ("The building in the picture is the **Louvre**. It opened in 1793.", "Louvre", 1),
        ("This is it", "this is it", 1),
        ("Two dogs", "2 dogs", 1),
        ("5cm", "5 cm", 1),
        ("The answer is (C) a cube.", "C", 1),
        ("Cannot be determined", "cannot be determined", 1),
        ("Paris<|im_end|>", "Paris", 1),
        ("1.5 kg", "15 kg", 0),
        ("Answer: 5", "5 cm", 1),
        ("The side is 5.0 centimetres.", "5 cm", 1),
        ("Answer: 12 square meters", "12 m²", 1),
        ("Answer: 5 m", "5 cm", 0),
        ("Answer: 6", "5 cm", 0),
        ("Answer: 10", "10 am", 0),
        ("C", "C++", 0),
        ("Answer: July 23.", "july 23", 1),
        ("It is steaming.\nAnswer: a cup of tea", "Cup of tea", 1),
        ("The clock shows 02:30 on its face.", "2:30", 1),
        ("12:30", "2:30", 0),
        ("Answer: Norway (42%)", "Norway", 1),
        ("London", "Paris", 0),
        ("Paris or London", "Paris", None),
        ("It is not Paris.", "Paris", None),
        ("London\nRome\nParis", "Paris", None),
        ("I cannot tell.", "Paris", None),
        ("Many people walk along a river in Paris on a sunny afternoon.", "Paris", None),
    ],
)
def test_a_short_text_must_be_the_whole_answer(reply, accepted, expected):
    assert score(reply, "text", accepted) == expected


@pytest.mark.parametrize(
    ("reply", "accepted", "expected"),
    [
        ("ITC Limited", ["itc limited"], 1),
        ("Answer: kitten", ["sitting"], 1 - 3 / 7),
        ("kitten", ["sitting", "mitten"], 1 - 1 / 6),
        ("abcd", ["abxy"], 0.5),
        ("abcde", ["abxyz"], 0),
        ("$3,000.00", ["$3,000.00"], 1),
        ("Acme Inc.", ["Acme Inc."], 1),
        ("Answer: 1/8/93.", ["1/8/93"], 1),
    ],
)
def test_anls_is_the_similarity_to_the_nearest_accepted_answer(reply, accepted, expected):
    assert score(reply, "anls", *accepted) == pytest.approx(expected)
