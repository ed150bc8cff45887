"""Numbers and expressions as models write them, and the score that a careful reader would give."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snellen.methods.answers import AnswerKind, Key, grade

QUICK = settings(max_examples=150, derandomize=True, deadline=None)


def score(reply, kind, *accepted, tolerance=0.0):
    graded = grade(reply, Key(AnswerKind(kind), accepted, tolerance=tolerance))
    return None if graded.found is None else graded.score


@pytest.mark.parametrize(
    ("reply", "accepted", "expected"),
    [
        ("12", "12.0", 1),
        ("Twelve.", "12", 1),
        ("twenty-one", "21", 1),
        ("$1,187.50", "1187.5", 1),
        (r"\boxed{1{,}200}", "1200", 1),
        ("\N{MINUS SIGN}2", "-2", 1),
        ("2", "-2", 0),
        ("1/2", "0.5", 1),
        (r"\boxed{2\frac{1}{2}}", "2.5", 1),
        ("0.333333", "1/3", 1),
        ("0.33", "1/3", 0),
        ("1000001", "1000000", 0),
        ("0.0000002", "0.0000001", 0),
        (r"1.2 \times 10^{3}", "1200", 1),
        ("50%", "50", 1),
        ("50%", "0.5", 1),
        ("50", "0.5", 0),
        ("1.2 million", "1200000", 1),
        ("The revenue was $1.2M.", "1200000", 1),
        ("The revenue was $1.2M.", "1.2", 1),
        ("It is 1.2m long.", "1200000", 0),
        ("It takes 2MB.", "2000000", 0),
        (r"\boxed{24 \mathrm{~cm}^{2}}", "24", 1),
        ("The area is 24 cm².", "24", 1),
        (r"$\boxed{60^\circ}$", "60", 1),
        ("The answer is 3 + 4 = 7.", "7", 1),
        ("The answer is 7 (3 red and 4 blue).", "7", 1),
        ("The answer is 7, not 8.", "7", 1),
        ("The answer is 8. Wait, it is 7.", "7", 1),
        ("There are 3 red and 4 blue ones. So there are 7 in all.", "7", 1),
        ("The value for 2019 is 7.", "7", 1),
        ("There are **7** cubes in the 2 rows.", "7", 1),
        ("There are seven cubes. They are all red.", "7", 1),
        ("7\n\nThe top row has 3, and the bottom row has 4.", "7", 1),
        ("So the maximum is 7, which is reached at x = 2.", "7", 1),
        ("I cannot count them exactly. The rows have 3 and 4. Therefore, the total is 7.", "7", 1),
        ("答案是7个。", "7", 1),
        ("The answer is 6 or 7.", "7", None),
        ("It is between 6 and 7.", "7", None),
        (r"\boxed{6} or \boxed{7}", "7", None),
        ("5, 6, 7", "7", None),
        ("5\n6\n7", "7", None),
        ("I cannot count the 7 cubes.", "7", None),
        ("The one on the left.", "1", None),
        ("<image1>", "1", None),
        ("We have 3 rows. Each has 4 cubes. Adding the 7", "7", None),
        ("1/0", "7", 0),
        ("The answer is 12. The answer is found by adding 6 to 6.", "12", 1),
        ("Answer: 12\n\nHere is how I got the answer: 3 rows of 4.", "12", 1),
        ("\\boxed{12}\n\nThe answer is rounded to 2 decimal places.", "12", 1),
        ("Adding 5 and 7, we get the answer: 12 in 3 rows", "12", 1),
        ("Therefore, 12 cubes are missing from the 3x3x3 cube.", "12", 1),
        ("Answer: 2⁵", "25", 0),
        ("Answer: 1 \N{MULTIPLICATION SIGN} 10⁻³", "0.001", 1),
        ("Answer: 2½", "2.5", 1),
        ("Answer: one-third", "1", 0),
        ("Answer: two and a half", "2.5", 1),
        ("There are three quarters.", "3", 1),
        ("Answer: one hundred and twenty", "120", 1),
        ("Answer: 12~14", "12", None),
        ("There are 3 rows. Each has 4. We multiply. So the total is 12.\n\nI hope this helps!", "12", 1),
        ("There are 3 rows.\nEach has 4.\nThus there are 12.\n\nCheck: 12 / 4 = 3 ✓.", "12", 1),
        (r"\boxed{\frac12}", "0.5", 1),
        ("Answer: 12 000", "12000", 1),
        ("Answer: 12k", "12000", 1),
        ("It sold about 1.5k units.", "1500", 1),
        ("Answer: 12km", "12000", 0),
        ("The answer is 7. Sorry, I meant 8.", "7", 0),
        ("Answer: more than 7", "7", None),
        ("There are three towns with a count higher than 6.", "3", 1),
        ("There are 3 red and 4 blue ones.", "3", None),
        ("3 out of 5", "3", 1),
        ("There are 2 stacks of 6, which makes 12.", "12", 1),
        ("Each costs 5. So she spent 3.9*5 = 19.50.\n\nTo one decimal place, it is 19.5.", "19.5", 1),
        ("4,2", "4.2", 1),
        ("4,2", "42", 0),
        (r"\boxed{4{,}2}", "4.2", 1),
        ("1.234,5", "1234.5", 1),
        ("共有二十三个。", "23", 1),
        ("This cannot be solved without the picture. You would divide 7 by the number of cubes.", "7", None),
    ],
)
def test_a_number_is_found_and_compared(reply, accepted, expected):
    assert score(reply, "number", accepted) == expected


@pytest.mark.parametrize(
    ("reply", "accepted", "expected"),
    [("105", "100", 1), ("95", "100", 1), ("105.1", "100", 0), ("-104", "-100", 1), ("0.01", "0", 0)],
)
def test_the_tolerance_is_a_share_of_the_known_number(reply, accepted, expected):
    assert score(reply, "number", accepted, tolerance=0.05) == expected


@pytest.mark.parametrize(
    ("reply", "accepted", "expected"),
    [
        (r"\boxed{2\pi \text{ cm}^2}", r"2\pi", 1),
        ("Answer: 2 pi", r"2\pi", 1),
        (r"\boxed{\pi + \pi}", r"2\pi \mathrm{~cm}", 1),
        ("Answer: 2014, 2016", "[2014, 2016]", 1),
        (r"\boxed{3\pi \text{ cm}^2}", r"2\pi", 0),
    ],
)
def test_an_expression_is_the_same_with_a_unit_or_in_plain_words(reply, accepted, expected):
    assert score(reply, "expression", accepted) == expected


@QUICK
@given(st.decimals(min_value=-(10**9), max_value=10**9, places=3), st.sampled_from(["{}", "{:,}"]))
def test_a_number_is_right_for_its_own_key_and_no_other(value, style):
    reply = f"There are 2 rows of 3.\nThe answer is {style.format(value)}."
    assert score(reply, "number", str(value)) == 1
    assert score(reply, "number", str(value + 1)) == 0
