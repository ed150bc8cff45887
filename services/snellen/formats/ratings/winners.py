"""The ways in which people and judges write which of two answers won."""

import re
from functools import lru_cache

from snellen.core.stats.games import VOTE_MARGINS
from snellen.formats.problems import BadCell
from snellen.formats.tables.cells import show

# Each verdict's margin, from A's side. Arena-Hard's judges also write them the other way round.
VERDICT_MARGINS = {
    **dict.fromkeys(("A>>B", "B<<A"), 2),
    **dict.fromkeys(("A>B", "B<A"), 1),
    **dict.fromkeys(("A=B", "B=A"), 0),
    **dict.fromkeys(("B>A", "A<B"), -1),
    **dict.fromkeys(("B>>A", "A<<B"), -2),
}
_BOTH_BAD = "tie (bothbad)"
_VOTES = {
    "MODELA": "model_a",
    "MODELB": "model_b",
    "TIE": "tie",
    "TIEBOTHBAD": _BOTH_BAD,
    "BOTHBAD": _BOTH_BAD,
}
# Only for sheets, since in a file of votes these could be the name of the model that won.
_TYPED = {"A": "model_a", "ANSWERA": "model_a", "B": "model_b", "ANSWERB": "model_b", "DRAW": "tie"}


def winner_by(margin: float) -> str:
    """Return the winner, given A's margin over B."""
    return "model_a" if margin > 0 else "model_b" if margin < 0 else "tie"


def squeezed(text: str) -> str:
    """Return "A>B" for "[[a > b]]", and "MODELA" for "Model A"."""
    return re.sub(r"[^\w<=>]|_", "", text).upper()


@lru_cache(maxsize=256)
def to_vote(text: str) -> str:
    """Return the winner in a file of votes, as one of `VOTE_MARGINS`."""
    if squeezed(text) not in _VOTES:
        raise BadCell(f"unknown winner {show(text)}; use one of: {', '.join(VOTE_MARGINS)}")
    return _VOTES[squeezed(text)]


def to_preference(text: str) -> tuple[str, int]:
    """Return the winner that a person typed on a sheet, and its margin from A's side."""
    word = squeezed(text)
    if word in VERDICT_MARGINS:
        return winner_by(VERDICT_MARGINS[word]), VERDICT_MARGINS[word]
    winner = _TYPED.get(word) or _VOTES.get(word)
    if winner is None:
        raise BadCell(f"winner must be a, b, tie, both bad, a>>b or b>>a, not {show(text)}")
    return winner, VOTE_MARGINS[winner]
