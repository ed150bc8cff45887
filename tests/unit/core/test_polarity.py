import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snellen.core.polarity import is_negative

NEGATIVE = [
    "The response must NOT claim that the door is open.",
    "The response must **not** claim that the door is open.",
    "must NOT mention a dog",
    "The answer should never say that it rains.",
    "The description shouldn\u2019t call the cat black.",
    "The model's response cannot state a price.",
    "The response does not mention a second cup.",
    "Does not mention a second cup.",
    "Doesn't hallucinate people",
    "Do not describe the sky as green.",
    "Don't say there are three cups.",
    "Never call the cup a mug.",
    "Avoids claiming that the rocket is in flight.",
    "The response should avoid any reference to a brand.",
    "The caption refrains from naming the person.",
    "The response makes no mention of a dog.",
    "There must be no mention of a dog.",
    "No mention of a dog.",
    "It must not claim that the door is not open.",
    "The cat must not be described as a dog.",
    "No dog should be mentioned.",
    "If the response mentions the hat, it must not call it red.",
    "When describing the chart, the response must not swap the axes.",
    "- The response must also not incorrectly state that it is night.",
    "E3: The response must not mention snow.",
    "[Negative] Must not mention snow.",
    "The response must omit the price.",
]
POSITIVE = [
    "The response must mention that the door is not open.",
    "Must state that there are no people.",
    "The response must describe the cat as orange, not black.",
    "The response must mention the sign that says visitors must not smoke.",
    'The response must quote the sign "Do not enter".',
    "The response should say that the driver avoids the puddle.",
    "The response must not only name the cat but also give its colour.",
    "The response must not omit the cat.",
    "The response should not fail to mention the cat.",
    "Mentions that the light doesn't work.",
    "The door is not open.",
    "It is not raining.",
    "The sign does not say STOP.",
    "The text does not mention a date.",
    "The sign says that visitors must not smoke.",
    "The cyclist avoids the puddle.",
    "There are no people.",
    "No people are visible.",
    "Not a cloud is in the sky.",
    "Neither door is open.",
    "Notes that the cup is never full.",
    "The cat must be described as orange.",
    "",
]


@pytest.mark.parametrize("text", NEGATIVE)
def test_a_negated_duty_is_negative(text):
    assert is_negative(text)


@pytest.mark.parametrize("text", POSITIVE)
def test_a_negated_fact_is_positive(text):
    assert not is_negative(text)


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.sampled_from(["not", "never", "must", "no", "avoids", "the", "door", "can't", "is", ","])))
def test_the_fact_never_changes_the_polarity(words):
    fact = " ".join(words)
    assert not is_negative(f"The response must state that {fact}")
    assert is_negative(f"The response must not state that {fact}")
