import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.core import forms
from snellen.core.chat import Rubric
from snellen.core.verdicts import Unreadable
from snellen.rubrics.builds import build_prompts, captions
from snellen.rubrics.builds.specs import domain_named, with_standard

DOMAINS = with_standard([])
RATING, REVIEW = build_prompts.rating(DOMAINS), build_prompts.peer_review("", ["one", "two"])
MUST = build_prompts.must_right("", "A cat.", DOMAINS[0])
MERGE = build_prompts.duplicates([Rubric("M1", "a"), Rubric("E1", "b")])
GOOD = {"domain": "natural scene", "complexity": 7, "informativeness": "8"}


@pytest.mark.parametrize("around", ["{}", "```json\n{}\n```", 'Sure! {{"answer": {}}} Done.', "{0} or {0}"])
def test_a_form_is_found_wherever_it_stands(around):
    assert forms.read(RATING, around.format(json.dumps(GOOD))) == {
        "domain": "Natural Scene",
        "complexity": 7,
        "informativeness": 8,
    }


def ranked(*letters):
    return {
        "captions": [{"caption": each, "errors": [], "rank": 1} for each in letters],
        "improved": "Three.",
    }


@pytest.mark.parametrize(
    ("ask", "reply", "why"),
    [
        (RATING, GOOD | {"complexity": 11}, "complexity"),
        (RATING, GOOD | {"complexity": True}, "must be a number"),
        (RATING, GOOD | {"complexity": 6.5}, "complexity"),
        (RATING, GOOD | {"domain": "Cats"}, "not among the choices"),
        (RATING, {"domain": "Natural Scene", "complexity": 7}, "informativeness"),
        (RATING, [GOOD, GOOD | {"complexity": 2}], "two different answers"),
        (REVIEW, ranked("A"), "exactly once"),
        (REVIEW, ranked("A", "A"), "exactly once"),
        (REVIEW, ranked("A", "B") | {"improved": " "}, "improved"),
        (MUST, {"rubrics": []}, "at least 1"),
        (MUST, {"rubrics": [{"text": "The response must mention a cat."}]}, "polarity"),
        (MUST, {"rubrics": [{"text": "A cat.", "polarity": "positive"}]}, "what the response must"),
        (MERGE, {"groups": [["M1", "E1"], ["E1"]]}, "named twice"),
        (MERGE, {"groups": [["M1", "E7"]]}, "not among the choices"),
    ],
)
def test_a_reply_that_breaks_its_form_is_unreadable(ask, reply, why):
    with pytest.raises(Unreadable, match=why):
        forms.read(ask, json.dumps(reply))


@given(
    st.integers(0, len(json.dumps(ranked("B", "A"))) - 1), st.text(max_size=20).filter(lambda t: "}" not in t)
)
def test_no_part_of_a_reply_passes_for_the_whole(length, noise):
    with pytest.raises(Unreadable):
        forms.read(REVIEW, json.dumps(ranked("B", "A"))[:length] + noise)


@given(st.integers(2, 9), st.text(max_size=5))
def test_jurors_who_always_choose_the_first_caption_never_agree(size, seed):
    orders = [captions.shuffled(size, seed, juror) for juror in range(size)]
    ballots = [{index: {"rank": n, "errors": []} for n, index in enumerate(order, 1)} for order in orders]
    assert captions.decide(ballots, size // 2 + 1).votes == 1


@given(st.integers(2, 9), st.text(max_size=5), st.data())
def test_jurors_who_know_the_best_caption_agree_on_it_unless_they_fault_it(size, seed, data):
    best, objectors = data.draw(st.integers(0, size - 1)), data.draw(st.integers(0, size))
    ballots = []
    for juror in range(size):
        order = captions.shuffled(size, seed, juror)
        ballots.append({index: {"rank": 2, "errors": []} for index in order})
        ballots[-1][best] = {"rank": 1, "errors": ["Wrong."] * (juror < objectors)}
    found = captions.decide(ballots, size)
    assert (found.best, found.agreed) == (best, objectors < size / 2)


def test_a_folders_name_finds_its_domain():
    names = [*(each.name for each in DOMAINS), "Charts"]
    assert {
        each: domain_named(each, names)
        for each in ("document_ocr", "UI", "puzzles", "charts", "invoices", "_")
    } == {
        "document_ocr": "Document/OCR",
        "UI": "Digital UI/UX",
        "puzzles": "Logic/Puzzle",
        "charts": "Charts",
        "invoices": "invoices",
        "_": "_",
    }


def test_a_schema_is_closed_and_holds_only_what_strict_modes_take():
    rubric = {
        "type": "object",
        "properties": {
            "text": {"type": "string"},
            "polarity": {"type": "string", "enum": ["positive", "negative"]},
        },
        "required": ["text", "polarity"],
        "additionalProperties": False,
    }
    assert MUST["schema"] == {
        "type": "object",
        "properties": {"rubrics": {"type": "array", "items": rubric}},
        "required": ["rubrics"],
        "additionalProperties": False,
    }
    assert RATING["schema"]["properties"]["complexity"] == {"type": "integer"}
    assert MERGE["schema"]["properties"]["groups"]["items"]["items"]["enum"] == ["M1", "E1"]


def test_a_caption_may_be_named_by_its_tag():
    read = forms.read(REVIEW, json.dumps(ranked("caption-B", " a ")))
    assert [each["caption"] for each in read["captions"]] == ["A", "B"]
