import pytest

from snellen.core.errors import InvalidArgument
from snellen.rubrics.imports import complete_item
from snellen.v1.rubrics_pb2 import Item, KnownAnswer

PETS = ["cat", "dog"]


def completed(options=(), rubrics=(), **known):
    item = Item(id="a", images=["0" * 64], options=options, rubrics=rubrics, known_answer=known or None)
    complete_item(item)
    return item


@pytest.mark.parametrize(
    ("options", "given", "stored", "kind"),
    [
        (PETS, ["dog", "b", "A"], ["A", "B"], "CHOICE"),
        ((), [" Yes "], ["Yes"], "YES_NO"),
        ((), ["1,200"], ["1,200"], "NUMBER"),
        ((), [r"\sqrt{2}"], [r"\sqrt{2}"], "EXPRESSION"),
        ((), ["Peru"], ["Peru"], "TEXT"),
    ],
)
def test_the_kind_is_inferred_and_only_a_number_keeps_its_tolerance(options, given, stored, kind):
    expected = KnownAnswer(
        accepted=stored, kind=f"ANSWER_KIND_{kind}", tolerance=0.05 if kind == "NUMBER" else 0
    )
    assert completed(options, accepted=given, tolerance=0.05).known_answer == expected


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"options": PETS, "accepted": ["C"]}, "neither a letter from A to B nor an option"),
        ({"options": PETS, "accepted": ["A"], "kind": "ANSWER_KIND_TEXT"}, "must be choice"),
        ({"options": ["cat"]}, "at least two options"),
        ({"options": ["cat", " "]}, "Option B is required"),
        ({"accepted": []}, "at least one accepted answer"),
        ({"accepted": ["x"] * 101}, "the limit is 100"),
        ({"accepted": ["Peru"], "kind": "ANSWER_KIND_NUMBER"}, "is not a number"),
        ({"accepted": ["Peru"], "kind": "ANSWER_KIND_YES_NO"}, "is not yes or no"),
        ({"accepted": ["4"], "tolerance": float("nan")}, "tolerance must be a share"),
        ({"accepted": ["4"], "kind": 99}, "unknown kind"),
        ({"rubrics": [{"kind": 1, "text": "It must.", "tags": ["x"] * 33}]}, "the limit is 32"),
    ],
)
def test_an_item_that_could_not_be_scored_is_refused(fields, message):
    with pytest.raises(InvalidArgument, match=message):
        completed(**fields)
