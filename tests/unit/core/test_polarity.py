import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snellen.core import polarity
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
    "The answer is not supposed to mention a dog.",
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
    "Absence of a second cup.",
    "回答不得声称门是开着的。",
    "模型的回复中不能出现价格。",
    "不应该把猫说成狗。",
    "E2: 请勿在回答中提及品牌。",
    "Absence of any claim that the cat is asleep",
    "2. Absence of hallucinated people",
    "The caption is free of references to a brand.",
    "Does the caption avoid mentioning a dog?",
    "Does the caption completely omit any mention of a price?",
    "Is the caption free of any descriptions of people?",
    "Is it true that the description does not mention a dog?",
    "Is the dog absent from the caption?",
    "Is there no mention of a dog?",
    "The response must\u200b not claim that it rains.",
    "The response must\u200bnot\u200bclaim that it rains.",
    "The response must\u00a0\uff2e\uff2f\uff34 claim that it rains.",
    "The response must \U0001d427\U0001d428\U0001d42d claim that it rains.",
    "The response must n\u0332o\u0332t\u0332 claim that it rains.",
    "The response mustn\u02bct claim that it rains.",
    "The response must _not_ claim that it rains.",
    "The response must <b>not</b> claim that it rains.",
]
POSITIVE = [
    "回答必须指出门不能打开。",
    "回答不得遗漏图中的猫。",
    "禁止吸烟的标志在墙上。",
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
    "The response must note the absence of people.",
    "Absence of people must be mentioned.",
    "Does the caption mention that there are no people?",
    "Is the door not open?",
    "The road is free of cars.",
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


@settings(derandomize=True, max_examples=200)
@given(
    st.sampled_from(NEGATIVE[:8]), st.integers(0, 30), st.sampled_from("\u00ad\u200b\u200e\u2060\ufe0f\ufeff")
)
def test_an_invisible_character_hides_no_negation(text, place, character):
    assert is_negative(text[:place] + character + text[place:])


_WORDS_OF_THE_RULES = sorted(set(re.findall(r"[a-z]+(?:'t)?", Path(polarity.__file__).read_text())))


@pytest.mark.parametrize(
    "frame", ["The response must {} the cat.", "{} of cats", "Does the caption {} cats?"]
)
def test_the_shortcut_for_ordinary_rubrics_misses_no_word_that_a_rule_knows(frame):
    for word in _WORDS_OF_THE_RULES:
        for ending in ("", " of", " from", " to", " out"):
            text = frame.format(word + ending)
            assert is_negative(text) == is_negative(f"{text}\u200b"), text
