"""Games between models, held by column so that millions of them stay cheap."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from snellen.core.stats.intervals import Ints

# A vote's margin, from model_a's side.
VOTE_MARGINS = {"model_a": 1, "model_b": -1, "tie": 0, "tie (bothbad)": 0}

Rows = Ints | NDArray[np.bool_] | slice


class Game(NamedTuple):
    """`margin` is from model_a's side: 2 for much better, down to -2. Games on one `question` are related."""

    model_a: str
    model_b: str
    margin: int
    question: str = ""
    category: str = ""


@dataclass(frozen=True)
class Labels:
    """A column of text: row i holds `names[codes[i]]`. The names are distinct, and some may be unused."""

    names: list[str]
    codes: Ints

    @classmethod
    def of(cls, values: Iterable[str]) -> Self:
        position: dict[str, int] = {}
        codes = np.fromiter((position.setdefault(value, len(position)) for value in values), np.intp)
        return cls(list(position), codes)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put one column after another."""
        merged = cls.of(name for part in parts for name in part.names)
        renumberings = np.split(merged.codes, np.cumsum([len(part.names) for part in parts])[:-1])
        codes = np.empty(sum(len(part.codes) for part in parts), np.intp)
        start = 0
        for renumbering, part in zip(renumberings, parts, strict=True):
            codes[start : start + len(part.codes)] = renumbering[part.codes]
            start += len(part.codes)
        return cls(merged.names, codes)

    def take(self, rows: Rows) -> "Labels":
        return Labels(self.names, self.codes[rows])

    def used(self) -> list[str]:
        """Return the names that some row has."""
        return [self.names[code] for code in self._used_codes]

    @cached_property
    def _used_codes(self) -> list[int]:
        return list(np.flatnonzero(np.bincount(self.codes)).tolist())

    def positions(self, names: Sequence[str]) -> Ints:
        """Return where each row's value is among `names`, or -1."""
        position = {name: i for i, name in enumerate(names)}
        return np.array([position.get(name, -1) for name in self.names], np.intp)[self.codes]


@dataclass(frozen=True)
class Games:
    """`Game`'s fields as columns."""

    model_a: Labels
    model_b: Labels
    margin: NDArray[np.int8]
    question: Labels
    category: Labels

    def __len__(self) -> int:
        return len(self.margin)

    @classmethod
    def of(cls, games: Sequence[Game]) -> Self:
        return cls(
            Labels.of(game.model_a for game in games),
            Labels.of(game.model_b for game in games),
            np.array([game.margin for game in games], np.int8),
            Labels.of(game.question for game in games),
            Labels.of(game.category for game in games),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) < 2:
            return parts[0] if parts else cls.of([])
        return cls(
            Labels.join([part.model_a for part in parts]),
            Labels.join([part.model_b for part in parts]),
            np.concatenate([part.margin for part in parts]),
            Labels.join([part.question for part in parts]),
            Labels.join([part.category for part in parts]),
        )

    def take(self, rows: Rows) -> "Games":
        return Games(
            self.model_a.take(rows),
            self.model_b.take(rows),
            self.margin[rows],
            self.question.take(rows),
            self.category.take(rows),
        )

    def models(self) -> list[str]:
        """Return the models that played, in sorted order."""
        return sorted({*self.model_a.used(), *self.model_b.used()})

    def players(self) -> tuple[list[str], Ints, Ints]:
        """Return the models, and each game's two sides as positions among them."""
        models = self.models()
        return models, self.model_a.positions(models), self.model_b.positions(models)

    def against_self(self) -> NDArray[np.bool_]:
        return np.asarray(self.model_a.codes == self.model_b.positions(self.model_a.names))

    def clusters(self) -> Ints | None:
        """Return a number for each game's question, or None if no two games share one."""
        names = self.question.names
        codes = self.question.codes
        if names == [""]:
            return None
        if "" in names:
            codes = np.where(codes == names.index(""), len(names) + np.arange(len(codes)), codes)
        return codes if len(codes) and np.bincount(codes).max() > 1 else None
