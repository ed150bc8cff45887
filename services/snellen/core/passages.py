"""Cuts an answer into pieces that a classifier can read, and finds the one that a statement is about."""

import re
from collections.abc import Callable, Iterator

# The lookbehinds keep a list's "1." with its entry.
_BREAK = re.compile(r"(?<=[.!?])(?<!^\d\.)(?<!^\d\d\.)\s+|(?<=[。\uff01\uff1f])|\n", re.M)
_WORD = re.compile(r"\w+")
_COMMON = frozenset(
    re.findall(
        r"\w+", "a an and are as at be by for from has have image in is it of on or s that the there to with"
    )
)


def sentences(text: str) -> list[str]:
    """The text's sentences and lines, word for word."""
    return [sentence for part in _BREAK.split(text) if (sentence := part.strip())]


def windows(text: str, size: Callable[[str], int], limit: int) -> list[list[str]]:
    """Runs of sentences whose sizes sum to at most `limit`, and which together hold all of the text.

    Neighbours share a sentence, so that a fact stated across two sentences is whole in one window.
    """
    pieces = [piece for sentence in sentences(text) for piece in _halved(sentence, size, max(limit // 2, 1))]
    found: list[list[str]] = []
    total = last = 0
    for piece, length in pieces:
        if not found:
            found.append([])
        elif total + length > limit:
            found.append(found[-1][-1:])
            total = last
        found[-1].append(piece)
        total, last = total + length, length
    return found


def closest(candidates: list[str], statement: str) -> list[str]:
    """The candidates that share the most words with the statement: all of them, if none shares any."""
    wanted = _stems(statement)
    shared = [len(wanted & _stems(candidate)) for candidate in candidates]
    most = max(shared, default=0)
    return [candidate for candidate, count in zip(candidates, shared, strict=True) if count == most]


def _halved(text: str, size: Callable[[str], int], limit: int) -> Iterator[tuple[str, int]]:
    length = size(text)
    if length <= limit or len(text) == 1:
        yield text, length
        return
    middle = len(text) // 2
    space = text.rfind(" ", middle // 2 + 1, middle + 1)
    cut = space if space > 0 else middle
    for half in (text[:cut].strip(), text[cut:].strip()):
        yield from _halved(half, size, limit)


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:5] for word in _WORD.findall(text.lower()) if word not in _COMMON}
