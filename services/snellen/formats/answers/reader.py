"""Reads answers that a model has already given, for scoring with no endpoint."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from snellen.core import limits
from snellen.core.endings import Ending, ending_of
from snellen.core.failure_markers import is_failure_marker
from snellen.core.names import folded_name
from snellen.core.wording import how_many
from snellen.formats.answers.answer_ids import AnswerIds, ListItems
from snellen.formats.answers.replies import conversation_column, finish_reason_in, reply_in
from snellen.formats.benchmarks import columns
from snellen.formats.benchmarks.read_options import ReadOptions
from snellen.formats.notes import Notes, listed
from snellen.formats.problems import BadCell, BadFile, Problems
from snellen.formats.tables.cells import (
    ID,
    IMAGE,
    INSTRUCTION,
    first,
    is_blank,
    is_nothing,
    show,
    to_text,
    to_whole,
)
from snellen.formats.tables.reader import read_rows, table_stem
from snellen.formats.tables.rows import RowLimit
from snellen.v1 import results_pb2

# Columns that hold the model's reply, best first. In lmms-eval's logs, `resps` is the reply as it came.
_REPLY = (
    *("prediction", "predict", "output", "response", "resps", "filtered_resps"),
    *("model_answer", "model_output", "model_response", "generated_text", "generation", "completion"),
    *("pred", "predicted_answer", "pred_answer", "reply"),
)
# These hold the reply in some tools' files, and the question or the right answer in others'.
_DOUBTFUL = ("text", "answer", "caption")
_LIKE_A_REPLY = re.compile(
    r"pred|output|resp|generat|reply|completion|hypothes|_ans(?:wer)?$|_caption$|^(?:result|content)$"
    r"|^(?:gpt|claude|gemini|llava|qwen|internvl)"
)
_LIKE_THE_TRUTH = re.compile(r"gt_|gold|true|truth|correct|ref")
_MODEL = ("model", "model_id", "model_name")
_ERROR = ("error", "error_message", "error_msg", "exception", "errors", "error_type", "err")
_EXPECTED = (*ID, *IMAGE, "image_id", "doc_id", *_REPLY, *_DOUBTFUL, "gt_caption", *_MODEL, "sample")
_OUTCOMES = {name.removeprefix("OUTCOME_").lower(): value for name, value in results_pb2.Outcome.items()}
_OUTCOME_OF_ENDING = {
    Ending.CUT_OFF: results_pb2.OUTCOME_CUT_OFF,
    Ending.REFUSED: results_pb2.OUTCOME_REFUSED,
    Ending.FILTERED: results_pb2.OUTCOME_FILTERED,
}
_BAD_STATUS = re.compile(r"error(?:ed)?|failed|failure|timeout|[45]\d\d(?:\.0)?")


class AnswerFile(NamedTuple):
    """`model` is the one that the rows name, or else the file's name."""

    model: str
    answers: list[results_pb2.Answer]


def read_answers(
    path: Path,
    options: ReadOptions | None = None,
    notes: Notes | None = None,
    list_items: ListItems | None = None,
) -> AnswerFile:
    """Read one model's answers, and add to `notes` how they were read.

    A null reply or another tool's failure has the outcome FAILED, and so is unscored. A blank reply has the
    outcome EMPTY. `list_items` is needed for a file that names its items by image or by place.
    """
    notes = notes or Notes()
    chosen = columns.chosen_columns(options.columns if options else {})
    expected = (*_EXPECTED, *(name for names in chosen.values() for name in names))
    ids = AnswerIds(chosen.get("id", ()), chosen.get("place", ()), list_items, notes)
    problems = Problems()
    answers: list[results_pb2.Answer] = []
    places: dict[tuple[str, int], str] = {}
    models: dict[str, str] = {}  # the place at which each was first seen
    reply_column = None
    total_chars = 0
    questions = 0  # replies that are the item's question
    limit = RowLimit(limits.ANSWERS, "answers")
    for place, cells in read_rows(path, expected=expected, problems=problems, limit=limit):
        with problems.at(place):
            if model := folded_name(to_text(first(cells, chosen.get("model", _MODEL)), "model")):
                models.setdefault(model, place)
            if len(models) > 1:
                usual = next(iter(models))
                raise BadFile(
                    f"the model {show(model)} differs from {show(usual)} at {models[usual]}; "
                    "give one file for each model"
                )
            reply_column = _reply_column(cells, chosen.get("prediction", ()), reply_column)
            answer = _answer(cells, reply_column)
            answer.item_id = ids.of(cells)
            sample = first(cells, chosen.get("sample", ("sample",)))
            answer.sample = to_whole(sample, "sample", 0, limits.REPEATS - 1) or 0
            earlier = places.setdefault((answer.item_id, answer.sample), place)
            if earlier != place:
                raise BadCell(
                    f"the id {show(answer.item_id)} is already answered at {earlier}; "
                    "number several answers to one item in a sample column"
                )
            answers.append(answer)
            if reply_column == "text" and "prediction" not in chosen:
                questions += ids.is_question(answer.text, answer.item_id, cells)
            total_chars += len(answer.text)
            if total_chars > limits.ANSWER_FILE_CHARS:
                raise BadFile(f"the answers are over the limit of {limits.ANSWER_FILE_CHARS:,} characters")
    if not answers and not problems:
        problems.add(path.name, "there are no answers in it")
    if questions > len(answers) / 2:
        problems.add(path.name, "'text' holds the questions; name the replies with --column prediction=NAME")
    problems.raise_any()
    ids.check(path.name)
    notes.add(
        f"{path.name}: the replies are read from {reply_column}, for the items in {ids.column}.", first=True
    )
    if failed := sum(answer.outcome == results_pb2.OUTCOME_FAILED for answer in answers):
        notes.warn(f"{path.name} records {how_many(failed, 'failed call')}, which will be unscored.")
    return AnswerFile(next(iter(models), table_stem(path.name)), answers)


def _reply_column(cells: Mapping[str, object], chosen: tuple[str, ...], earlier: str | None) -> str | None:
    """Return the reply's column. All rows must share it, or a right answer could stand in for a reply."""
    found = [name for name in chosen or _REPLY if name in cells]
    if not found and _has_error(cells):
        return earlier
    if not found and not chosen:
        conversation = conversation_column(cells)
        found = [conversation] if conversation else _doubtful(cells)
    if not found:
        raise BadCell(
            f"no {earlier or next(iter(chosen), 'prediction')}; the row has {listed(cells)}. "
            "--column prediction=NAME names the column of the replies"
        )
    name = found[0]
    # lmms-eval leaves out `resps` wherever its filter changed nothing.
    if earlier and name != earlier and {name, earlier} != {"resps", "filtered_resps"}:
        raise BadCell(f"the row has {name!r} where earlier rows have {earlier!r}")
    if len(found) > 1 and found[1] != "filtered_resps" and cells[found[1]] != cells[name]:
        raise BadFile(
            f"the reply may be in {name!r} or {found[1]!r}; say which with --column prediction=NAME"
        )
    return name


def _doubtful(cells: Mapping[str, object]) -> list[str]:
    """Return the column that other tools would have the reply in, unless another may hold it too."""
    found = [name for name in _DOUBTFUL if name in cells] or ["gt_caption"]
    if found[0] not in cells:
        return []
    found += [
        name
        for name, value in cells.items()
        if _LIKE_A_REPLY.search(name) and not _LIKE_THE_TRUTH.search(name) and _is_wording(name, value)
    ]
    if len(found) > 1:
        raise BadFile(
            f"the reply may be in {' or '.join(map(repr, found))}; say which with --column prediction=NAME"
        )
    if found == ["answer"] and not cells.keys().isdisjoint((*INSTRUCTION, *IMAGE)):
        raise BadFile(
            "'answer' stands beside a question or an image, so it may be the key. "
            "Name the column of the replies with --column prediction=NAME"
        )
    return found


def _is_wording(name: str, value: object) -> bool:
    """Tell a reply from a figure about one, such as output_tokens or response_time."""
    is_figure = re.search(r"(?:^|_)(?:tokens?|time|len|length|ms|seconds|id|at|count|format|type)$", name)
    return isinstance(value, str | list) and not is_figure


def _answer(cells: Mapping[str, object], name: str | None) -> results_pb2.Answer:
    value = reply_in(cells, name or "")
    text = to_text(value, name or "prediction").strip()
    if len(text) > limits.ANSWER_CHARS:
        raise BadCell(f"{name} is over the limit of {limits.ANSWER_CHARS:,} characters")
    is_null = not text and not isinstance(value, str)
    outcome = _stated_outcome(cells)
    if not outcome:
        ending = ending_of(finish_reason_in(cells, name or ""))
        outcome = _OUTCOME_OF_ENDING.get(ending, results_pb2.OUTCOME_UNSPECIFIED)
        is_broken = ending == Ending.BROKEN or is_failure_marker(text) or _is_error_itself(text, cells)
        if is_broken or (is_null and not outcome):
            return results_pb2.Answer(outcome=results_pb2.OUTCOME_FAILED)
    if outcome in (results_pb2.OUTCOME_UNSPECIFIED, results_pb2.OUTCOME_ANSWERED):
        if is_null:
            raise BadCell(f"{name} is null, but the outcome is answered")
        outcome = results_pb2.OUTCOME_ANSWERED if text else results_pb2.OUTCOME_EMPTY
    return results_pb2.Answer(text=text, outcome=outcome)


def _stated_outcome(cells: Mapping[str, object]) -> results_pb2.Outcome.ValueType:
    word = "_".join(to_text(cells.get("outcome"), "outcome").lower().split()).removeprefix("outcome_")
    if word and word not in _OUTCOMES:
        raise BadCell(f"outcome must be one of {', '.join(list(_OUTCOMES)[1:])}, not {show(word)}")
    return _OUTCOMES.get(word, results_pb2.OUTCOME_UNSPECIFIED)


def _is_error_itself(text: str, cells: Mapping[str, object]) -> bool:
    """Say whether the row has an error, and a reply that is empty or only repeats it."""
    if not _has_error(cells):
        return False
    error = first(cells, _ERROR)
    if not text or is_nothing(text):
        return True
    return isinstance(error, str) and re.sub("(?i)^error: ", "", text) == error.strip()


def _has_error(cells: Mapping[str, object]) -> bool:
    if str(cells.get("success")).lower() == "false":
        return True
    if any(_BAD_STATUS.fullmatch(str(cells.get(name)).lower()) for name in ("status", "status_code")):
        return True
    if str(first(cells, ("failed", "is_error"))).lower() == "true":
        return True
    error = first(cells, _ERROR)
    return not (
        is_blank(error) or is_nothing(error) or str(error).lower() in ("false", "no", "0", "{}", "[]")
    )
