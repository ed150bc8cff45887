"""Names of models and domains, spelt so that two that look the same are the same."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from snellen.core.text import visible

GOLDEN = "golden"  # the reference answer that is the golden caption


def clean_name(name: str) -> str:
    """Return the name with composed accents, single plain spaces and no invisible characters."""
    return " ".join(unicodedata.normalize("NFC", visible(name)).split())


def folded_name(name: str) -> str:
    """Clean a name, and also give full-width letters, ligatures and hyphens their plain form."""
    if name.isascii():
        return " ".join(name.split())
    return clean_name(unicodedata.normalize("NFKC", name)).replace("\N{HYPHEN}", "-")


def case_warnings(noun: str, names: Iterable[str]) -> list[str]:
    """Return a warning for each set of names that differ only in letter case. `noun` is a plural."""
    spellings: dict[str, set[str]] = defaultdict(set)
    for name in names:
        spellings[name.casefold()].add(name)
    return [
        f"The {noun} {' and '.join(map(repr, sorted(alike)))} differ only in letter case, and are kept apart."
        for alike in spellings.values()
        if len(alike) > 1
    ]
