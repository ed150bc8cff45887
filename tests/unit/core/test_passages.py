from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from snellen.core.passages import closest, sentences, windows


def test_sentences_keep_decimals_and_list_numbers_whole():
    text = "It costs 3.50 today. Really?\n\n1. A cat\n2. A dog. 有猫。有狗。"
    assert sentences(text) == ["It costs 3.50 today.", "Really?", "1. A cat", "2. A dog.", "有猫。", "有狗。"]


def test_neighbouring_windows_share_a_sentence():
    assert windows("Aa. Bb. Cc. Dd. Ee.", len, 9) == [["Aa.", "Bb.", "Cc."], ["Cc.", "Dd.", "Ee."]]


@settings(derandomize=True, max_examples=300)
@given(st.text("ab .\n猫", max_size=200), st.integers(2, 40))
def test_windows_fit_the_limit_and_lose_nothing(text, limit):
    found = windows(text, len, limit)
    assert all(sum(map(len, window)) <= limit for window in found)
    assert all(before[-1] == after[0] for before, after in pairwise(found))
    pieces = [piece for number, window in enumerate(found) for piece in window[bool(number) :]]
    assert "".join("".join(pieces).split()) == "".join(text.split())


def test_the_closest_sentence_shares_the_most_words_that_matter():
    candidates = ["There is a wall in the image.", "Two cats sleep."]
    assert closest(candidates, "There is a cat.") == ["Two cats sleep."]
    assert closest(candidates, "There is an animal.") == candidates
