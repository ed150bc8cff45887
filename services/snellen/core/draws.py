"""Who meets whom in the arena, and which of its battles make a benchmark."""

import hashlib
import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence


def luck(*key: str) -> float:
    """A number from 0 to 1 that depends on the key alone."""
    return int.from_bytes(hashlib.sha256("/".join(key).encode()).digest()[:6]) / 2**48


def draw_pair(models: Sequence[str], battles: Mapping[tuple[str, str], int], rng: random.Random) -> list[str]:
    """A pair n battles ahead of the least played is 1 / (n + 1) as likely. Its sides are at random."""
    pairs = list(itertools.combinations(sorted(models), 2))
    counts = [battles.get(pair, 0) for pair in pairs]
    least = min(counts)
    (pair,) = rng.choices(pairs, [1 / (1 + count - least) for count in counts])
    return rng.sample(pair, 2)


def diverse(labels: Mapping[str, tuple[str, str]], size: int) -> set[str]:
    """Takes each next one from the category that has fewest so far, and within that from such a domain."""
    cells: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in sorted(labels, key=lambda each: luck("sample", each)):
        cells[labels[name]].append(name)
    categories: Counter[str] = Counter()
    domains: Counter[str] = Counter()
    chosen: set[str] = set()
    while cells and len(chosen) < size:
        category, domain = cell = min(cells, key=lambda each: (categories[each[0]], domains[each[1]]))
        chosen.add(cells[cell].pop())
        categories[category] += 1
        domains[domain] += 1
        if not cells[cell]:
            del cells[cell]
    return chosen
