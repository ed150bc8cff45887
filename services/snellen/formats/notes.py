"""What a reader has to tell the user about a file that it could read."""

from collections.abc import Iterable, Mapping

WARNING = "Warning: "
_MOST_NOTES = 100
_MOST_NAMES = 20


class Notes:
    """Sentences in the order in which they were first added. A repeat is dropped."""

    def __init__(self) -> None:
        self._sentences: dict[str, None] = {}

    def add(self, sentence: str, *, first: bool = False) -> None:
        if first:
            self._sentences = {sentence: None} | self._sentences
        elif len(self._sentences) < _MOST_NOTES:
            self._sentences[sentence] = None

    def warn(self, sentence: str) -> None:
        self.add(WARNING + sentence)

    def lines(self) -> list[str]:
        """Return the sentences, with the warnings last."""
        return sorted(self._sentences, key=lambda sentence: sentence.startswith(WARNING))


def listed(names: Iterable[str]) -> str:
    """Join names with commas, and cut a long list short."""
    every = list(names)
    shown = ", ".join(name[:60] for name in every[:_MOST_NAMES])
    if len(every) > _MOST_NAMES:
        return f"{shown} and {len(every) - _MOST_NAMES:,} more"
    return shown


def counted_kinds(counts: Mapping[str, int]) -> str:
    """Word a revision's `answer_kinds`, as in "190 choice, 112 number"."""
    commonest_first = sorted(counts, key=lambda kind: (-counts[kind], kind))
    return ", ".join(f"{counts[kind]:,} {kind}" for kind in commonest_first)
