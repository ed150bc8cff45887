"""Reads answers that a model has already given, for scoring with no endpoint."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from snellen.core import limits
from snellen.formats.cells import ID, column, first, show, to_id, to_text
from snellen.formats.problems import BadCell, Problems
from snellen.formats.tables import read_rows, table_stem
from snellen.v1 import results_pb2

# "answer" is last: beside a prediction, VLMEvalKit keeps the true answer under that name.
_TEXT = ("prediction", "output", "response", "text", "answer")
_MODEL = ("model", "model_id", "model_name")
_OUTCOMES = {name.removeprefix("OUTCOME_").lower(): value for name, value in results_pb2.Outcome.items()}
_VLMEVALKIT_FAILURE = "Failed to obtain answer via API."


class AnswerFile(NamedTuple):
    """`model` is the one that the rows name, or else the file's name."""

    model: str
    answers: list[results_pb2.Answer]


def read_answers(path: Path) -> AnswerFile:
    """A null prediction has the outcome FAILED, and so is unscored. A blank one has the outcome EMPTY."""
    problems = Problems()
    answers: list[results_pb2.Answer] = []
    places: dict[tuple[str, int], str] = {}
    models: dict[str, str] = {}
    text_column = None
    for place, cells in read_rows(path, expected=(*ID, *_TEXT, *_MODEL, "sample"), problems=problems):
        if len(answers) == limits.ANSWERS:
            problems.add(place, f"the file is over the limit of {limits.ANSWERS:,} answers")
            break
        try:
            model = to_text(first(cells, _MODEL), "model").strip()
            if model and model not in models:
                models[model] = place
            if model and model != (usual := next(iter(models))):
                if models[model] == place:
                    raise BadCell(
                        f"the model {show(model)} differs from {show(usual)} at {models[usual]}; "
                        "give one file for each model"
                    )
                continue
            # One name for the whole file, or a row that lacks its prediction would be read for its "answer".
            name = column(cells, _TEXT)
            text_column = text_column or name
            if name is None:
                raise BadCell(f"no {text_column or 'prediction'}; the row has {show(list(cells))}")
            if name != text_column:
                raise BadCell(f"the row has {name!r} where earlier rows have {text_column!r}")
            answer = _answer(cells, name)
            if (earlier := places.setdefault((answer.item_id, answer.sample), place)) != place:
                raise BadCell(
                    f"the id {show(answer.item_id)} is already answered at {earlier}; "
                    "number several answers to one item in a sample column"
                )
            answers.append(answer)
        except BadCell as error:
            problems.add(place, str(error))
    problems.raise_any()
    if not answers:
        problems.add(path.name, "there are no answers in it")
        raise problems.error()
    return AnswerFile(next(iter(models), table_stem(path.name)), answers)


def _answer(cells: Mapping[str, object], name: str) -> results_pb2.Answer:
    value = cells[name]
    if isinstance(value, list) and len(value) == 1:
        value = value[0]  # generate() returns a list
    text = to_text(value, name).strip()
    if len(text) > limits.ANSWER_CHARS:
        raise BadCell(f"{name} is over the limit of {limits.ANSWER_CHARS:,} characters")
    word = "_".join(to_text(cells.get("outcome"), "outcome").lower().split()).removeprefix("outcome_")
    if word and word not in _OUTCOMES:
        raise BadCell(f"outcome must be one of {', '.join(list(_OUTCOMES)[1:])}, not {show(word)}")
    outcome = _OUTCOMES.get(word, results_pb2.OUTCOME_UNSPECIFIED)
    absent = not text and not isinstance(value, str)
    if not outcome and (absent or text.startswith(_VLMEVALKIT_FAILURE)):
        outcome, text = results_pb2.OUTCOME_FAILED, ""
    elif outcome in (results_pb2.OUTCOME_UNSPECIFIED, results_pb2.OUTCOME_ANSWERED):
        if absent:
            raise BadCell(f"{name} is null, but the outcome is answered")
        outcome = results_pb2.OUTCOME_ANSWERED if text else results_pb2.OUTCOME_EMPTY
    return results_pb2.Answer(item_id=to_id(cells, ID), sample=_sample(cells), text=text, outcome=outcome)


def _sample(cells: Mapping[str, object]) -> int:
    text = to_text(cells.get("sample"), "sample").strip().removesuffix(".0") or "0"
    if not (text.isdecimal() and len(text) < 10 and int(text) < limits.REPEATS):
        raise BadCell(f"sample must be a whole number from 0 to {limits.REPEATS - 1}, not {show(text)}")
    return int(text)
