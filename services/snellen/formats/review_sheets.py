"""The sheets on which a person reviews a build's captions, and then its rubrics."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from snellen.core.errors import InvalidArgument
from snellen.formats.cells import show, to_id, to_text
from snellen.formats.problems import BadCell, Problems
from snellen.formats.sheets import read_sheet, write_sheet
from snellen.formats.tables import snake_case
from snellen.v1 import builds_pb2 as pb
from snellen.v1.rubrics_pb2 import RUBRIC_KIND_EASY_WRONG, RUBRIC_KIND_MUST_RIGHT, Rubric

GOLDEN = "golden"
KIND_NAMES = {RUBRIC_KIND_MUST_RIGHT: "Must-Right", RUBRIC_KIND_EASY_WRONG: "Easy-Wrong"}
_COLUMNS = {
    pb.REVIEW_KIND_CAPTIONS: ("image", "decision", "caption", "domain", "notes"),
    pb.REVIEW_KIND_RUBRICS: (
        "image",
        "rubric_id",
        "kind",
        "decision",
        "rubric",
        "failed_by",
        "golden_caption",
    ),
}
_DECISIONS = {
    "": pb.DECISION_UNSPECIFIED,
    **dict.fromkeys(("accept", "accepted", "edit", "edited", "yes", "y", "ok", "true"), pb.DECISION_ACCEPT),
    **dict.fromkeys(("reject", "rejected", "no", "n", "false"), pb.DECISION_REJECT),
}
_WORDS = {pb.DECISION_UNSPECIFIED: "", pb.DECISION_ACCEPT: "accept", pb.DECISION_REJECT: "reject"}
_Decided = tuple[pb.Decision.ValueType, Rubric]


def caption_of(draft: pb.Draft) -> str:
    """As it stands with the decision that is stored."""
    return draft.review.caption or draft.item.reference_answers.get(GOLDEN, "")


def rubrics_of(draft: pb.Draft) -> list[_Decided]:
    """Those under review, each as it stands with the decision that is stored."""
    review, edited = draft.review, {each.id: each for each in draft.review.rubrics}
    found = []
    for offered in (each for each in draft.item.rubrics if each.id not in draft.fixed_rubrics):
        rubric = Rubric()
        rubric.CopyFrom(offered)
        rubric.MergeFrom(edited.get(offered.id, Rubric()))
        found.append((pb.DECISION_REJECT if edited and offered.id not in edited else review.decision, rubric))
    return found + [(review.decision, each) for each in review.rubrics if not each.id]


def write_review_sheet(path: Path, kind: pb.ReviewKind.ValueType, drafts: Sequence[pb.Draft]) -> None:
    write_sheet(path, _COLUMNS[kind], (row for draft in drafts for row in _rows(kind, draft)))


def _rows(kind: int, draft: pb.Draft) -> Iterator[dict[str, str]]:
    item = draft.item
    if kind == pb.REVIEW_KIND_CAPTIONS:
        about = {"domain": item.domain, "notes": "\n".join(draft.notes)}
        yield {
            "image": item.id,
            "decision": _WORDS[draft.review.decision],
            "caption": caption_of(draft),
            **about,
        }
        return
    for place, (decision, rubric) in enumerate(rubrics_of(draft)):
        yield {
            "image": item.id,
            "rubric_id": rubric.id,
            "kind": KIND_NAMES[rubric.kind],
            "decision": _WORDS[decision],
            "rubric": rubric.text,
            "failed_by": rubric.origin.answer_model,
            "golden_caption": "" if place else caption_of(draft),
        }


def read_review_sheet(
    path: Path, kind: pb.ReviewKind.ValueType, drafts: Sequence[pb.Draft]
) -> list[pb.Review]:
    """A review for each image whose rows all have a decision. One that has only some is an error."""
    by_id, problems = {draft.item.id: draft for draft in drafts}, Problems()
    subject = "caption" if kind == pb.REVIEW_KIND_CAPTIONS else "rubric"
    rows: dict[str, list[tuple[str, _Decided]]] = defaultdict(list)
    for place, cells in read_sheet(path, _COLUMNS[kind], problems):
        if subject not in cells or "decision" not in cells:
            raise InvalidArgument(
                f"{place}: the build waits for a review of its {subject}s, whose sheet has the columns "
                f"{subject} and decision. Export that sheet."
            )
        try:
            if (draft := by_id.get(name := to_id(cells, ("image",)))) is None:
                raise BadCell(f"{show(name)} is not among the images of this review")
            decided = _row(subject, draft, cells)
            if any(decided[1].id == other.id != "" for _, (_, other) in rows[name]):
                raise BadCell(f"that {subject} of {name} is given twice")
            rows[name].append((place, decided))
        except BadCell as error:
            problems.add(place, str(error))
    problems.raise_any()
    reviews = []
    for name, listed in rows.items():
        given = [decided for _, decided in listed]
        if not any(decision for decision, _ in given):
            continue
        offered = {each.id for _, each in rubrics_of(by_id[name])} if subject == "rubric" else set()
        if left := offered - {"", *(each.id for decision, each in given if decision)}:
            problems.add(listed[0][0], f"{name} has decisions, but none on {', '.join(sorted(left))}")
        reviews.append(review_from(name, given, subject))
    problems.raise_any()
    return reviews


def review_from(item_id: str, given: Sequence[_Decided], subject: str = "rubric") -> pb.Review:
    kept = [each for decision, each in given if decision == pb.DECISION_ACCEPT]
    review = pb.Review(item_id=item_id, decision=pb.DECISION_ACCEPT if kept else pb.DECISION_REJECT)
    if subject == "rubric":
        review.rubrics.extend(kept)
    elif kept:
        review.caption = kept[0].text
    return review


def _row(subject: str, draft: pb.Draft, cells: Mapping[str, object]) -> _Decided:
    """A caption is held as a rubric's text."""
    word, text = (to_text(cells[name], name).strip() for name in ("decision", subject))
    if (decision := _DECISIONS.get(word.lower())) is None:
        raise BadCell(f"decision must be accept, reject or blank, not {show(word)}")
    rubric, before = Rubric(id=subject, text=text), {subject: caption_of(draft)}
    if subject == "rubric":
        before = {each.id: each.text for _, each in rubrics_of(draft)} | {"": ""}
        rubric.id = to_text(cells.get("rubric_id"), "rubric_id").strip()
        if rubric.id not in before:
            raise BadCell(f"there is no rubric {show(rubric.id)} to review; leave a new one's id blank")
        named = snake_case(to_text(cells.get("kind"), "kind")).replace("_", "")
        kinds = [kind for kind, name in KIND_NAMES.items() if name.lower().replace("-", "") == named]
        if not kinds:
            raise BadCell(f"kind must be Must-Right or Easy-Wrong, not {show(cells.get('kind'))}")
        rubric.kind = kinds[0]
    if decision == pb.DECISION_ACCEPT and not text:
        raise BadCell(f"the {subject} is accepted, but blank")
    if not decision and text.split() != before[rubric.id].split():
        raise BadCell(f"the {subject} was changed, but has no decision")
    return decision, rubric
