"""Games between models, held by column so that millions of them stay cheap."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import chain, count
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from snellen.core.stats.intervals import Ints

# A vote's margin, from model_a's side.
VOTE_MARGINS = {"model_a": 1, "model_b": -1, "tie": 0, "tie (bothbad)": 0}

Columns = NDArray[np.int32]  # [a field of `Game`, game], with a number in place of each name


class Game(NamedTuple):
    """`margin` is from model_a's side: 2 for much better, down to -2. Games on one `question` are related."""

    model_a: str
    model_b: str
    margin: int
    question: str = ""
    category: str = ""


class Numbering(defaultdict[str, int]):
    """Gives each name the next number when it is first looked up. The empty name has 0."""

    def __init__(self) -> None:
        super().__init__(count(1).__next__, {"": 0})

    def columns(self, games: Iterable[Game]) -> Columns:
        rows = ((self[a], self[b], margin, self[q], self[category]) for a, b, margin, q, category in games)
        by_game: Columns = np.fromiter(chain.from_iterable(rows), np.int32).reshape(-1, len(Game._fields))
        return by_game.T


class Games:
    """`Game`'s fields as columns, in which a name is its place in `names`."""

    def __init__(self, names: list[str], columns: Columns) -> None:
        self.names = names
        self._columns = columns
        self.model_a, self.model_b, self.margin, self.question, self.category = columns

    def __len__(self) -> int:
        return len(self.margin)

    @classmethod
    def of(cls, games: Iterable[Game]) -> Self:
        numbering = Numbering()
        columns = numbering.columns(games)
        return cls(list(numbering), columns)

    def take(self, rows: NDArray[np.bool_]) -> "Games":
        return Games(self.names, self._columns[:, rows])

    def used(self, *columns: Columns) -> dict[str, int]:
        """Return the number of each name that these columns hold, in the order of the names."""
        counts = sum(np.bincount(column, minlength=len(self.names)) for column in columns)
        return dict(sorted((self.names[number], number) for number in np.flatnonzero(counts).tolist()))

    @cached_property
    def players(self) -> tuple[list[str], Ints, Ints]:
        """The models in sorted order, and each game's two sides as places among them."""
        models = self.used(self.model_a, self.model_b)
        place: Ints = np.zeros(len(self.names), np.int32)
        place[list(models.values())] = range(len(models))
        return list(models), place.take(self.model_a), place.take(self.model_b)

    def clusters(self) -> Ints | None:
        """Return a number for each game's question, or None if no two games share one."""
        if not self.question.any():
            return None
        numbers = np.where(self.question, self.question, len(self.names) + np.arange(len(self)))
        return numbers if np.bincount(numbers).max() > 1 else None
