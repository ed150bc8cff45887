"""The seven domains of PerceptionRubrics, with Snellen's guidance and thresholds for each."""

import re
from collections.abc import Iterable

from snellen.core import limits
from snellen.core.checks import check_range, check_text
from snellen.v1.builds_pb2 import Domain

_GUIDANCE = {
    "Natural Scene": "The main subjects, how many there are, what they are doing, and where they are in "
    "relation to each other and to the setting.",
    "Document/OCR": "What kind of document it is, its title or issuer, and the few names, dates and amounts "
    "that it exists to convey, quoted exactly.",
    "Digital UI/UX": "Which screen it is and what it is for, its main controls by their exact labels, and "
    "what is selected, filled in or reported as an error.",
    "Structured Data": "The kind of chart or table, what its axes, series or columns measure, and its main "
    "trend, extreme or comparison, with values only where they can be read.",
    "STEM/Expert": "What the figure, formula or specimen shows, its labelled parts and symbols as written, "
    "and how they connect. Nothing that takes a diagnosis or a derivation.",
    "Logic/Puzzle": "Which game or puzzle it is, the size of its board or grid, and the pieces, shapes and "
    "positions that define its state. Not its solution.",
    "Creative/Cultural": "The medium and style, the central figures or motifs and their arrangement, and any "
    "prominent lettering. Not interpretation or history.",
}
# The thresholds that are not the usual ones.
_COMPLEXITY = {"Natural Scene": 4, "Creative/Cultural": 4}
_INFORMATIVENESS = {"Document/OCR": 5, "Structured Data": 5, "Logic/Puzzle": 3}
_OTHER_WORDS = {
    "Natural Scene": "nature photo photograph",
    "Document/OCR": "doc scan",
    "Digital UI/UX": "screen screenshot",
    "Structured Data": "chart table",
    "STEM/Expert": "science",
    "Creative/Cultural": "art culture",
}


def with_standard(own: Iterable[Domain]) -> list[Domain]:
    """Return the standard domains, with a build's own changes and additions."""
    domains: dict[str, Domain] = {}
    for given in (*(Domain(name=name, guidance=text) for name, text in _GUIDANCE.items()), *own):
        check_text("A domain's name", given.name, limits.ID_CHARS, required=True)
        usual = Domain(name=given.name, min_complexity=_COMPLEXITY.get(given.name, 3))
        usual.min_informativeness = _INFORMATIVENESS.get(given.name, 4)
        domain = domains.setdefault(given.name.casefold(), usual)
        name = domain.name
        domain.MergeFrom(given)
        domain.name = name
        check_text(f"The guidance for {name}", domain.guidance, limits.RUBRIC_CHARS, required=True)
        for threshold in (domain.min_complexity, domain.min_informativeness):
            check_range(f"A threshold of {name}", threshold, 0, 10)
    return list(domains.values())


def _words(name: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", name.casefold())}


def domain_named(folder: str, names: Iterable[str]) -> str:
    """Return the domain that a folder stands for, or else its name. `Document_OCR` and `scans` are one."""
    words = _words(folder)
    same = [name for name in names if _words(name) == words]
    akin = [name for name in _GUIDANCE if words <= _words(f"{name} {_OTHER_WORDS.get(name, '')}")]
    return next(iter(same + akin), folder) if words else folder
