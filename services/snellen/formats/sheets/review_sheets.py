"""The sheets on which a person reviews a build's captions, and then its rubrics."""

import os
import re
import secrets
import socket
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from snellen.core.errors import InvalidArgument
from snellen.core.messages import copy_of, digest
from snellen.core.names import GOLDEN
from snellen.formats.problems import BadCell, Problems
from snellen.formats.sheets.sheet import read_sheet, write_sheet
from snellen.formats.tables.cells import show, to_id, to_text
from snellen.formats.tables.rows import Row, snake_case
from snellen.v1 import builds_pb2 as pb
from snellen.v1.rubrics_pb2 import RUBRIC_KIND_EASY_WRONG, RUBRIC_KIND_MUST_RIGHT, Rubric

KIND_NAMES = {RUBRIC_KIND_MUST_RIGHT: "Must-Right", RUBRIC_KIND_EASY_WRONG: "Easy-Wrong"}
_COLUMNS = {
    pb.REVIEW_KIND_CAPTIONS: ("image", "decision", "caption", "domain", "notes", "version"),
    pb.REVIEW_KIND_RUBRICS: (
        "image",
        "rubric_id",
        "kind",
        "decision",
        "rubric",
        "failed_by",
        "golden_caption",
        "notes",
        "version",
    ),
}
_DECISIONS = {
    "": pb.DECISION_UNSPECIFIED,
    **dict.fromkeys(("accept", "accepted", "edit", "edited", "yes", "y", "ok", "true"), pb.DECISION_ACCEPT),
    **dict.fromkeys(("reject", "rejected", "no", "n", "false"), pb.DECISION_REJECT),
}
_WORDS = {pb.DECISION_UNSPECIFIED: "", pb.DECISION_ACCEPT: "accept", pb.DECISION_REJECT: "reject"}
# The draft's version when the sheet was written, and the sheet's own id.
_VERSION = re.compile(r"v(\d{1,9})-(\w{1,32})", re.ASCII)
_Decided = tuple[pb.Decision.ValueType, Rubric]


def caption_of(draft: pb.Draft) -> str:
    """Return the golden caption, with any edit that is stored."""
    return draft.review.caption or draft.item.reference_answers.get(GOLDEN, "")


def rubrics_of(draft: pb.Draft) -> list[_Decided]:
    """Return the rubrics under review, each with the decision and any edit that is stored."""
    review = draft.review
    edited = {each.id: each for each in review.rubrics}
    found = []
    for offered in (each for each in draft.item.rubrics if each.id not in draft.fixed_rubrics):
        rubric = copy_of(offered)
        rubric.MergeFrom(edited.get(offered.id, Rubric()))
        found.append((pb.DECISION_REJECT if edited and offered.id not in edited else review.decision, rubric))
    return found + [(review.decision, each) for each in review.rubrics if not each.id]


def write_review_sheet(path: Path, kind: pb.ReviewKind.ValueType, drafts: Sequence[pb.Draft]) -> None:
    sheet_id = secrets.token_hex(4)
    rows = (
        row | {"image": draft.item.id, "version": f"v{draft.review_version}-{sheet_id}"}
        for draft in drafts
        for row in _rows(kind, draft)
    )
    write_sheet(path, _COLUMNS[kind], rows)


def _rows(kind: int, draft: pb.Draft) -> list[dict[str, str]]:
    notes = "\n".join([*draft.doubts, *draft.notes])
    if kind == pb.REVIEW_KIND_CAPTIONS:
        decision = _WORDS[draft.review.decision]
        return [
            {"decision": decision, "caption": caption_of(draft), "domain": draft.item.domain, "notes": notes}
        ]
    rows = [
        {
            "rubric_id": rubric.id,
            "kind": KIND_NAMES[rubric.kind],
            "decision": _WORDS[decision],
            "rubric": rubric.text,
            "failed_by": rubric.origin.answer_model,
        }
        for decision, rubric in rubrics_of(draft)
    ]
    if not rows:  # the checks have left it none, so the reviewer writes one or rejects the image
        rows = [{"kind": KIND_NAMES[RUBRIC_KIND_MUST_RIGHT], "decision": _WORDS[draft.review.decision]}]
    rows[0] |= {"golden_caption": caption_of(draft), "notes": notes}
    return rows


def read_review_sheet(
    path: Path, kind: pb.ReviewKind.ValueType, drafts: Sequence[pb.Draft]
) -> list[pb.Review]:
    """Return a review for each image that the sheet decides anew. One that is half decided is an error."""
    by_id = {draft.item.id: draft for draft in drafts}
    column = "caption" if kind == pb.REVIEW_KIND_CAPTIONS else "rubric"
    rows: dict[str, list[_Decided]] = defaultdict(list)
    versions: dict[str, tuple[int, str]] = {}

    def read_row(row: Row) -> Iterator[tuple[str, str]]:
        if column not in row.cells or "decision" not in row.cells:
            raise InvalidArgument(
                f"{row.place}: the build waits for a review of its {column}s, whose sheet has the columns "
                f"{column} and decision. Export that sheet."
            )
        name = to_id(row.cells, ("image",))
        if name not in by_id:
            raise BadCell(f"{show(name)} is not among the images of this review")
        if exported := _version(row.cells):
            versions.setdefault(name, exported)
        outdated = exported is not None and exported[0] != by_id[name].review_version
        decision, rubric = _row(column, by_id[name], row.cells, outdated=outdated)
        if rubric.id and any(rubric.id == other.id for _, other in rows[name]):
            raise BadCell(f"that {column} of {name} is given twice")
        rows[name].append((decision, rubric))
        if len(rows[name]) == 1:
            yield name, row.place

    problems = Problems()
    reviews = []
    for name, place in list(read_sheet(path, _COLUMNS[kind], read_row)):
        draft = by_id[name]
        decided = {rubric.id for decision, rubric in rows[name] if decision}
        # A decision that came with the sheet stays that of whoever made it.
        is_stored = draft.review.reviewer and _gist(rows[name]) == _gist(
            _row(column, draft, cells, outdated=False) for cells in _rows(kind, draft)
        )
        if is_stored or not decided:
            continue
        offered = {rubric.id for _, rubric in rubrics_of(draft)} if column == "rubric" else set()
        if left := offered - decided - {""}:
            problems.add(place, f"{name} has decisions, but none on {', '.join(sorted(left))}")
        review = _review_from(name, rows[name], column)
        # A sheet with no versions is taken to be from before any decision.
        review.seen_version, sheet_id = versions.get(name, (0, ""))
        review.session = _session(path, sheet_id)
        reviews.append(review)
    problems.raise_any()
    return reviews


def _gist(rows: Iterable[_Decided]) -> list[tuple[str, int, int, list[str]]]:
    """Return what rows say, without their order and spacing, which a spreadsheet may change."""
    return sorted((rubric.id, decision, rubric.kind, rubric.text.split()) for decision, rubric in rows)


def _session(path: Path, sheet_id: str) -> str:
    """Return an id of this very file. A copy of it may be a colleague's, or older, and so gets another."""
    return digest([sheet_id, socket.gethostname(), os.fsencode(path.resolve()).hex()])[:16]


def _version(cells: Mapping[str, object]) -> tuple[int, str] | None:
    text = to_text(cells.get("version"), "version").strip()
    if not text:
        return None
    found = _VERSION.fullmatch(text)
    if found is None:
        raise BadCell(f"version must stay as it was exported, not {show(text)}")
    return int(found[1]), found[2]


def _review_from(item_id: str, given: Sequence[_Decided], column: str) -> pb.Review:
    kept = [rubric for decision, rubric in given if decision == pb.DECISION_ACCEPT]
    review = pb.Review(item_id=item_id, decision=pb.DECISION_ACCEPT if kept else pb.DECISION_REJECT)
    if column == "rubric":
        review.rubrics.extend(kept)
    elif kept:
        review.caption = kept[0].text
    return review


def _row(column: str, draft: pb.Draft, cells: Mapping[str, object], *, outdated: bool) -> _Decided:
    """Read one row. A caption is held as a rubric's text.

    An `outdated` row was exported before the draft's latest decision, so its text may be the original.
    """
    word = to_text(cells["decision"], "decision").strip()
    text = to_text(cells[column], column).strip()
    decision = _DECISIONS.get(word.lower())
    if decision is None:
        raise BadCell(f"decision must be accept, reject or blank, not {show(word)}")
    rubric = Rubric(id=column, text=text)
    before = {column: caption_of(draft)}
    original = {column: draft.item.reference_answers.get(GOLDEN, "")}
    if column == "rubric":
        before = {each.id: each.text for _, each in rubrics_of(draft)} | {"": ""}
        original = {each.id: each.text for each in draft.item.rubrics}
        rubric.id = to_text(cells.get("rubric_id"), "rubric_id").strip()
        if rubric.id not in before:
            raise BadCell(f"there is no rubric {show(rubric.id)} to review; leave a new one's id blank")
        named = snake_case(to_text(cells.get("kind"), "kind")).replace("_", "")
        kinds = [kind for kind, name in KIND_NAMES.items() if name.lower().replace("-", "") == named]
        if not kinds:
            raise BadCell(f"kind must be Must-Right or Easy-Wrong, not {show(cells.get('kind'))}")
        rubric.kind = kinds[0]
    if decision == pb.DECISION_ACCEPT and not text:
        raise BadCell(f"the {column} is accepted, but blank")
    unchanged = [before[rubric.id], original.get(rubric.id, "")] if outdated else [before[rubric.id]]
    if not decision and all(text.split() != other.split() for other in unchanged):
        raise BadCell(f"the {column} was changed, but has no decision")
    return decision, rubric
