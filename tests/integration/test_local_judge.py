"""The real local judge. The first run downloads it."""

import json

import pytest

from snellen.backends import backend_for
from snellen.backends.connections import Sessions
from snellen.backends.entailment import MODEL, REVISION
from snellen.core.chat import Blame, Fault, Prompt, Rubric
from snellen.v1.model_pb2 import Model

WITH_CONTRADICTIONS = {"properties": {"verdicts": {"items": {"properties": {"contradicted": {}}}}}}
STREET = 'A red car is parked by a tree. Three children wait on the pavement. A sign reads "OPEN".'


async def judge(answer, *texts, schema=None):
    model = Model(local="default")
    rubrics = tuple(Rubric(f"M{number}", text) for number, text in enumerate(texts, 1))
    prompt = Prompt("", schema=schema, answer=answer, rubrics=rubrics)
    reply = await backend_for(model)(model, Sessions()).complete(prompt)
    return json.loads(reply.text)["verdicts"]


async def test_a_verdict_follows_the_answer_and_not_the_other_rubrics():
    expected = {
        "Does the caption mention a vehicle?": True,
        "Are the kids described as waiting?": True,
        "The response must state that the car is red or orange.": True,
        'The response must mention a sign that reads "Open".': True,
        "Absence of a dog.": True,
        "Is the car described as blue?": False,
        "The response must mention four children.": False,
        'The response must mention a sign that reads "OPEN 24 HOURS".': False,
        "Absence of children.": False,
        "The response must mention a car and must not mention a tree.": False,
    }
    together = await judge(STREET, *expected)
    assert dict(zip(expected, [verdict["met"] for verdict in together], strict=True)) == expected
    for text, verdict in zip(expected, together, strict=True):
        assert await judge(STREET, text) == [verdict | {"id": "M1"}]


@pytest.mark.parametrize("more", ["", " The pieces stand in rows."])
async def test_a_colour_must_belong_to_its_thing(more):
    answer = f"A chessboard with green and white squares, on a black background.{more}"
    verdicts = await judge(answer, "Must mention black pieces.", "Must mention white pieces.")
    assert [verdict["met"] for verdict in verdicts] == [False, False]


async def test_a_wider_word_is_met_but_a_thing_that_is_only_likely_is_not():
    answer = "In this image, there is a person wearing a white shirt and black pants."
    verdicts = await judge(answer, "Must mention a human.", "Must mention a camera.")
    assert [verdict["met"] for verdict in verdicts] == [True, False]


async def test_a_paraphrase_is_found_at_the_end_of_a_long_answer():
    answer = "".join(f"Wall {n} is bare [SEP] 🧱🧱🧱.\n" for n in range(300)) + "A kitten sleeps on the sofa."
    [verdict] = await judge(answer, "The response must mention a young cat.")
    assert verdict == {"id": "M1", "evidence": "A kitten sleeps on the sofa.", "met": True}


@pytest.mark.parametrize(
    ("answer", "rubric", "met", "contradicted"),
    [
        (STREET, "Must state that the car is red.", True, False),
        (STREET, "Must state that the car is blue.", False, True),
        (STREET, "Must state that the sky is blue.", False, False),
        ("The car is red or blue.", "Must state that the car is red.", False, False),
        ("It is a cat or a dog.", "Must not mention a dog.", False, False),
        ("The sky is grey. A car is red or blue.", "Must not claim that the sky is blue.", True, False),
    ],
)
async def test_wrong_silent_and_hedged_are_told_apart_on_request(answer, rubric, met, contradicted):
    [verdict] = await judge(answer, rubric, schema=WITH_CONTRADICTIONS)
    assert (verdict["met"], verdict["contradicted"]) == (met, contradicted)


async def test_an_answer_in_another_language_gets_no_verdict():
    with pytest.raises(Fault, match="The answer is not in English") as caught:
        await judge("Ein rotes Auto steht neben einem Baum.", "Must not mention a car.")
    assert (caught.value.blame, caught.value.cause) == (Blame.ITEM, "not_english")


def test_the_classifier_agrees_with_transformers(monkeypatch):
    import transformers

    from snellen.backends.entailment import deberta

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL, revision=REVISION)
    reference = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL, revision=REVISION)
    # Long enough for the distances that share a position.
    pair = STREET * 8, "The children are waiting for a bus."
    logits = reference(**tokenizer(*pair, return_tensors="pt")).logits[0].double()
    expected = logits.softmax(0)[reference.config.label2id["entailment"]].logit().item()

    rounded = deberta.Classifier(MODEL, REVISION, offline=True).infer(*pair)
    monkeypatch.setattr(deberta, "fast_linear", deberta.exact_linear)
    exact = deberta.Classifier(MODEL, REVISION, offline=True).infer(*pair)
    assert exact.entailment == pytest.approx(expected, abs=0.01)
    assert rounded.entailment == pytest.approx(expected, abs=1)
