"""An item's calls as the API's results, which is the one form that reports, gates and exports work on."""

import zlib
from collections.abc import Collection

import orjson

from snellen.core.calls import ItemInput, StoredItem
from snellen.core.messages import copy_of
from snellen.core.stats.score_table import Measure
from snellen.methods.answering import ANSWER, BASELINE_ANSWER
from snellen.methods.base import REFERENCE_PREFIX, Method, Results
from snellen.methods.items import answer_message
from snellen.methods.registry import DOCUMENTED, METHODS
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult, Unscored
from snellen.v1.scores_pb2 import MethodResult, MetricSpec, TagValues

_PLACES = {name: place for place, name in enumerate(METHODS)}


def results_of(item: StoredItem) -> list[ItemResult]:
    """Return a result for each of the model's answers to the item."""
    return _results(item.input, item.results)


def reference_results_of(item: StoredItem) -> list[ItemResult]:
    """Return a result for each of the answers that the gate's reference gave to the item."""
    results = {
        (stage.removeprefix(REFERENCE_PREFIX), sample, variant): result
        for (stage, sample, variant), result in item.results.items()
        if stage.startswith(REFERENCE_PREFIX) or stage == BASELINE_ANSWER.name
    }
    return _results(item.input, results)


def _results(item: ItemInput, results: Results) -> list[ItemResult]:
    made = []
    for sample in sorted({sample for stage, sample, _ in results if stage == ANSWER.name}):
        result = ItemResult(
            answer=answer_message(item, results, ANSWER.name, sample),
            domain=item["domain"],
            instruction=item["instruction"],
            images=item["images"],
            metadata=item.get("metadata"),
            system_prompt=item.get("system_prompt", ""),
        )
        turns = zip(item.get("history", ()), item.get("turn_images", ()), strict=False)
        for (question, answer), count in turns:
            result.turns.add(question=question, answer=answer, image_count=count)
        for method in METHODS.values():
            _add_measure(result, method, method.score(result, item, results))
        made.append(result)
    return made


def with_scores(result: ItemResult, methods: Collection[str] = DOCUMENTED) -> ItemResult:
    """Fill in the scores of a result that has only the built-in methods' own fields, and return it."""
    if not result.scores:
        for method in (DOCUMENTED[name] for name in DOCUMENTED if name in methods):
            _add_measure(result, method, method.read(result))
    return result


def without_repetition(result: ItemResult) -> ItemResult:
    """Return a copy without the explanations that the built-in methods' own fields imply."""
    copy = copy_of(result)
    for name in DOCUMENTED.keys() & copy.scores.keys():
        copy.scores[name].ClearField("explanation")
    return copy


def _add_measure(result: ItemResult, method: Method, measure: Measure | None) -> None:
    if measure is None:
        return
    is_first = not result.scores
    own = result.scores[method.name]
    if measure.cause:
        own.unscored_cause = measure.cause
        own.unscored_detail = measure.detail
        return
    basis = f"{zlib.crc32(orjson.dumps(measure.basis, option=orjson.OPT_SORT_KEYS)):08x}"
    by_tag = {tag: TagValues(values=values) for tag, values in measure.by_tag.items()}
    own.CopyFrom(MethodResult(values=measure.values, basis=basis, by_tag=by_tag))
    if (score := value_of(method.metrics[0], own)) is not None:
        own.score = score
        if is_first:
            result.score = score


def value_of(metric: MetricSpec, found: MethodResult) -> float | None:
    """Return one answer's own value of a metric, or None if it has none."""
    if found.unscored_cause or not found.values:
        return None
    weight = 1 if metric.weight == "scored" else found.values.get(metric.weight, 0)
    return found.values.get(metric.amount, 0) / weight if weight else None


def score_of(found: ItemResult | MethodResult) -> float | None:
    return found.score if found.HasField("score") else None


def methods_in(result: ItemResult) -> list[str]:
    """Return the names of the methods that cover an answer, in the order in which they are shown."""
    return sorted(result.scores, key=lambda name: (_PLACES.get(name, 0), name))


def explained(result: ItemResult) -> ItemResult:
    """Add why each method scored the answer as it did, and return it. Only people need that."""
    for name, own in result.scores.items():
        if name in METHODS and not own.HasField("explanation") and (name in DOCUMENTED or own.values):
            own.explanation.CopyFrom(METHODS[name].explain(result))
    return result


def unscored_in(result: ItemResult) -> list[Unscored]:
    """Return why methods could not score the answer, with each reason once."""
    found = [result.scores[name] for name in methods_in(result)]
    reasons = dict.fromkeys((each.unscored_cause, each.unscored_detail) for each in found)
    return [Unscored(cause=cause, detail=detail) for cause, detail in reasons if cause]


def cells_of(report: Report, result: ItemResult) -> dict[str, object]:
    """Return the columns of a sheet for the report's methods."""
    cells: dict[str, object] = {}
    for section in report.methods:
        if section.name in DOCUMENTED:
            cells |= DOCUMENTED[section.name].cells(result)
            continue
        own = result.scores.get(section.name, MethodResult())
        cells |= {
            f"{section.name}.{metric.name}": value_of(metric, own)
            for metric in section.metrics
            if metric.amount and not metric.HasField("aggregate")
        }
        cells[f"{section.name}_unscored"] = own.unscored_cause
    return cells
