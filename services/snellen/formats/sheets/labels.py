"""The sheet on which people label answers, and any other file of labels.

On a draw's sheet, `label_id` names the draw, the answer and the question, so rows may be sorted or split.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from snellen.core import limits
from snellen.core.errors import InvalidArgument
from snellen.core.text import storable
from snellen.formats.benchmarks.image_cells import read_images
from snellen.formats.benchmarks.rubric_cells import to_polarity
from snellen.formats.problems import BadCell
from snellen.formats.ratings.winners import to_preference
from snellen.formats.sheets.sheet import read_sheet, write_sheet
from snellen.formats.tables.cells import (
    ID,
    IMAGE,
    INSTRUCTION,
    column,
    first,
    show,
    to_bool,
    to_mapping,
    to_text,
    unpack,
)
from snellen.formats.tables.rows import Row, by_column
from snellen.v1.calibration_pb2 import DrawnAnswer, Label
from snellen.v1.judging_pb2 import PairLabel, RubricLabel
from snellen.v1.rubrics_pb2 import POLARITY_NEGATIVE

_ANSWER = ("answer", "prediction", "output", "response", "text")
_MET = ("met", "votes", "label", "verdict")
_COLUMNS = ("label_id", "rubric", "rubrics", "answer_a", "answer_b", "winner")
_LABEL_ID = re.compile(r"(draw-[0-9a-f]{1,32})/([0-9]{1,9})/([0-9]{1,9})")
T = TypeVar("T", bound=Label | RubricLabel | PairLabel)


def rows_to_label(answer: DrawnAnswer, draw: str = "") -> list[dict[str, str]]:
    """Return a row for each question, with `met` or `winner` left empty."""
    rows = [
        {
            "id": answer.item_id,
            "instruction": answer.instruction,
            "answer": answer.answer,
            "rubric": rubric.text,
            "polarity": "negative" if rubric.polarity == POLARITY_NEGATIVE else "positive",
            "met": "",
        }
        for rubric in answer.rubrics
    ]
    if not rows:
        pair = {"answer_a": answer.answer_a, "answer_b": answer.answer_b, "winner": ""}
        rows = [{"item_id": answer.item_id, "instruction": answer.instruction} | pair]
    if not draw:
        return rows
    return [{"label_id": f"{draw}/{answer.number}/{number}"} | row for number, row in enumerate(rows, 1)]


def write_labels(path: Path, rows: Sequence[Mapping[str, str]]) -> None:
    write_sheet(path, list(rows[0]) if rows else ["label_id"], rows)


def read_drawn_labels(path: Path) -> list[Label]:
    """Return the labels that are filled in on a draw's sheet."""

    def labels_in(row: Row) -> Iterator[Label]:
        if "label_id" not in row.cells:
            raise InvalidArgument(
                f"{path.name} has no label_id column, so its labels are not known to be on a random draw "
                "of whole answers, and would give a biased score.",
                "NOT_A_DRAW",
            )
        if _is_pair(row.cells):
            winner, margin = _preference(row.cells)
            labels = [Label(margin=margin)] if winner else []
        else:
            rubric = to_text(row.cells.get("rubric"), "rubric")[: 2 * limits.RUBRIC_CHARS]
            labels = [Label(met=vote, rubric=rubric) for vote in _votes(row.cells, required=True)]
        for label in labels:
            label_id = to_text(row.cells["label_id"], "label_id").strip()
            parts = _LABEL_ID.fullmatch(label_id)
            if not parts:
                raise BadCell(
                    f"label_id must stay as it was written, not {show(label_id)}; only drawn rows can count"
                )
            label.MergeFrom(Label(draw=parts[1], number=int(parts[2]), question=int(parts[3])))
            yield label

    return _read(path, labels_in)


def read_labels(path: Path, *, uploaded: bool = False) -> list[RubricLabel | PairLabel]:
    """Read labels of rubrics or of pairs, blank ones included. An `uploaded` file's paths are not opened."""

    def labels_in(row: Row) -> Iterator[RubricLabel | PairLabel]:
        if _is_pair(row.cells):
            yield _pair_label(row.cells, None if uploaded else path.parent)
        else:
            yield from _rubric_labels(row.cells)

    return _read(path, labels_in)


def _read(path: Path, labels_in: Callable[[Row], Iterator[T]]) -> list[T]:
    labels = list(read_sheet(path, (*_COLUMNS, *_MET, *_ANSWER, *ID, *INSTRUCTION, *IMAGE), labels_in))
    if not any(label.ByteSize() for label in labels):
        raise InvalidArgument(f"{path.name}: there are no labels in it; fill in the met or winner column")
    return labels


def _is_pair(cells: Mapping[str, object]) -> bool:
    return "answer_a" in cells or "winner" in cells


def _rubric_labels(cells: Mapping[str, object]) -> Iterator[RubricLabel]:
    answer = _text(cells, _ANSWER)
    is_flat = "rubric" in cells or "rubrics" not in cells
    if is_flat:
        entries = [cells]
    elif isinstance(nested := unpack(cells["rubrics"], "rubrics"), list):
        entries = [by_column(to_mapping(entry, "a rubric")) for entry in nested]
    else:
        raise BadCell(f"rubrics must be a list of objects with text and votes, not {show(nested)}")
    for entry in entries:
        label = RubricLabel(
            answer=answer,
            rubric=_text(entry, ("rubric",) if is_flat else ("text", "rubric")),
            votes=_votes(entry, required=is_flat),
            id=to_text(first(cells, (*ID, "doc_id")), "id").strip(),
            instruction=_text(cells, INSTRUCTION, required=False),
            polarity=to_polarity(entry.get("polarity")),
        )
        if not label.rubric.strip():
            raise BadCell("rubric is blank")
        yield label if label.votes else RubricLabel()


def _votes(cells: Mapping[str, object], *, required: bool) -> list[bool]:
    # By name and not by value: where met is blank, another column may hold the judge's own verdict.
    name = column(cells, _MET) or "met"
    if required and name not in cells:
        raise BadCell(f"no met or winner; the row has {show(list(cells))}")
    value = unpack(cells.get(name), name)
    votes = [to_bool(vote, name) for vote in (value if isinstance(value, list) else [value])]
    return [vote for vote in votes if vote is not None]


def _preference(cells: Mapping[str, object]) -> tuple[str, int]:
    """Return the winner and its margin. The winner is empty if the cell is."""
    if "winner" not in cells:
        raise BadCell(f"no winner; the row has {show(list(cells))}")
    given = to_text(cells["winner"], "winner").strip()
    return to_preference(given) if given else ("", 0)


def _pair_label(cells: Mapping[str, object], folder: Path | None) -> PairLabel:
    label = PairLabel(
        answer_a=_text(cells, ("answer_a",)),
        answer_b=_text(cells, ("answer_b",)),
        winner=_preference(cells)[0],
        item_id=to_text(first(cells, ("item_id", "question_id")), "item_id").strip(),
    )
    if not label.winner:
        return PairLabel()
    if label.item_id:
        return label
    if folder is None:
        raise BadCell(
            "a pair in an uploaded file needs an item_id, since its images are not uploaded with it"
        )
    if (image := first(cells, IMAGE)) is None:
        raise BadCell("a pair needs an item_id, or an image and its instruction")
    label.instruction = _text(cells, INSTRUCTION, required=False)
    label.images.extend(read_images(image, folder))
    return label


def _text(cells: Mapping[str, object], names: tuple[str, ...], *, required: bool = True) -> str:
    """Return the text exactly as written, so that the judge is asked about the text that people saw."""
    name = column(cells, names) or names[0]
    value = cells.get(name)
    if value is None and required:
        present = [key for key in cells if cells[key] is not None]
        raise BadCell(f"no {names[0]}; the row has {show(present)}")
    return storable(value) if isinstance(value, str) else to_text(value, name)
