"""What people are asked about one drawn answer, and what their labels make of it.

A label's value is a number. It is 1 or 0 for a rubric or a known answer that is met or not. For a pair it is
the margin of the job's answer over the baseline's, from 2 to -2.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from statistics import median_low
from typing import Any

from snellen.core import limits
from snellen.core.draws import luck
from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.methods.accuracy import AccuracyMethod
from snellen.methods.documented import DocumentedMethod
from snellen.methods.items import outcome_of
from snellen.methods.metrics import section_of
from snellen.methods.pairwise import PairwiseMethod
from snellen.methods.rubric import RubricMethod
from snellen.reports.calibration import can_calibrate
from snellen.v1.calibration_pb2 import Disagreement, DrawnAnswer, Label
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult, Verdict
from snellen.v1.rubrics_pb2 import ANSWER_KIND_JUDGED, POLARITY_POSITIVE, Rubric
from snellen.v1.scores_pb2 import MetricSpec


class RubricQuestions:
    """A question for each rubric. `PairQuestions` has the same methods."""

    method: DocumentedMethod = RubricMethod()
    # The values that give an answer its lowest and its highest score.
    worst = 0
    best = 1

    def verdicts(self, result: ItemResult) -> Sequence[Verdict]:
        return result.verdicts

    def count(self, result: ItemResult) -> int:
        """Return how many questions the answer has. It has none if a rule decided it, and not the judge."""
        return 0 if outcome_of(result.answer).forfeits else len(self.verdicts(result))

    def blind(self, result: ItemResult, number: int = 0) -> DrawnAnswer:
        """Return what a labeller needs to see, and nothing that tells whose answer it is or how it did."""
        rubrics = [Rubric(text=v.rubric.text, polarity=v.rubric.polarity) for v in self.verdicts(result)]
        return _shown(result, number, answer=result.answer.text, rubrics=rubrics)

    def value_of(self, label: Label, result: ItemResult) -> int:
        """Return a label's value, or raise if it does not fit the question that it names."""
        if not label.HasField("met"):
            raise InvalidArgument(f"{name_of(label)} is about a rubric, so it needs `met`.")
        drawn = self.verdicts(result)[label.question - 1].rubric.text
        if label.rubric and _letters(label.rubric) != _letters(drawn):
            raise InvalidArgument(
                f"{name_of(label)} is about the rubric {drawn[:80]!r}, not {label.rubric[:80]!r}. "
                "The rubric was edited, or one column was sorted without the others."
            )
        return int(label.met)

    def label_of(self, value: int, result: ItemResult) -> Label:
        return Label(met=bool(value))

    def judged(self, result: ItemResult) -> list[int]:
        """Return the judge's own value for each question."""
        return [int(verdict.met) for verdict in self.verdicts(result)]

    def relabel(self, result: ItemResult, values: Sequence[int]) -> None:
        """Change the result to what it would be if the judge had given these values."""
        for verdict, value in zip(result.verdicts, values, strict=True):
            verdict.met = bool(value)

    def disagreement(self, result: ItemResult, question: int, value: int) -> Disagreement:
        """Describe a question to which people gave this value, and the judge another."""
        verdict = self.verdicts(result)[question - 1]
        words = ("not met", "met")
        return Disagreement(
            rubric=Rubric(id=verdict.rubric.id, text=verdict.rubric.text, kind=verdict.rubric.kind),
            people=words[value],
            judge=words[verdict.met],
            evidence=verdict.evidence,
        )


class KnownAnswerQuestions(RubricQuestions):
    """A known answer is asked about as one rubric, so it needs no sheet or page of its own."""

    method = AccuracyMethod()

    def verdicts(self, result: ItemResult) -> Sequence[Verdict]:
        known = result.grade.known_answer
        text = f"The response must agree with the known answer: {' or '.join(known.accepted)}"
        rubric = Rubric(id="key", text=text[: 2 * limits.RUBRIC_CHARS], polarity=POLARITY_POSITIVE)
        return [Verdict(rubric=rubric, met=result.grade.score == 1)]

    def count(self, result: ItemResult) -> int:
        return super().count(result) if result.grade.known_answer.kind == ANSWER_KIND_JUDGED else 0

    def relabel(self, result: ItemResult, values: Sequence[int]) -> None:
        result.grade.score = values[0]


class PairQuestions:
    method = PairwiseMethod()
    worst = -2
    best = 2

    def count(self, result: ItemResult) -> int:
        forfeited = any(outcome_of(answer).forfeits for answer in (result.answer, result.baseline_answer))
        return 0 if forfeited else 1

    def blind(self, result: ItemResult, number: int = 0) -> DrawnAnswer:
        texts = [result.answer.text, result.baseline_answer.text]
        a, b = texts if _side(result) > 0 else reversed(texts)
        return _shown(result, number, answer_a=a, answer_b=b)

    def value_of(self, label: Label, result: ItemResult) -> int:
        if not label.HasField("margin") or abs(label.margin) > self.best:
            raise InvalidArgument(f"{name_of(label)} is about a pair, so it needs a `margin` from -2 to 2.")
        return label.margin * _side(result)

    def label_of(self, value: int, result: ItemResult) -> Label:
        return Label(margin=value * _side(result))

    def judged(self, result: ItemResult) -> list[int]:
        return [sign(sum(game.margin for game in result.games))]

    def relabel(self, result: ItemResult, values: Sequence[int]) -> None:
        for game in result.games:
            game.margin = values[0]

    def disagreement(self, result: ItemResult, question: int, value: int) -> Disagreement:
        words = {1: "better", 0: "tie", -1: "worse"}
        return Disagreement(people=words[sign(value)], judge=words[self.judged(result)[0]])


Questions = RubricQuestions | PairQuestions
QUESTIONS: dict[str, Questions] = {
    "rubric": RubricQuestions(),
    "accuracy": KnownAnswerQuestions(),
    "pairwise": PairQuestions(),
}


def questions_for(report: Report, *, pairs: bool, method: str = "") -> Questions:
    """Return what people can be asked about a job's answers, or raise if the judge gave no such verdicts."""
    judged = [section.name for section in report.methods if can_calibrate(report, section.name)]
    if pairs and "pairwise" not in judged:
        raise FailedPrecondition(f"{report.job} had no baseline, so `pairs` cannot be used.")
    wanted = ["pairwise"] if pairs else [method] if method else ["rubric", "accuracy"]
    for name in wanted:
        if name in judged and calibrated_metrics(report, name):
            return QUESTIONS[name]
    hint = " Use `pairs` to label its games." if "pairwise" in judged else ""
    raise FailedPrecondition(f"{report.job} has no rubric verdicts or judged answers to calibrate.{hint}")


def calibrated_metrics(report: Report, method: str) -> list[MetricSpec]:
    """Return a method's metrics, less a recipe's aggregates, which single drawn items cannot give."""
    metrics = [each for each in section_of(report, method).metrics if not each.HasField("aggregate")]
    return metrics if metrics and metrics[0].name == QUESTIONS[method].method.metrics[0].name else []


def is_scored(result: ItemResult, method: str) -> bool:
    return method in result.scores and not result.scores[method].unscored_cause


def sign(value: int) -> int:
    """Return the side that a value takes. "Better" and "much better" agree."""
    return (value > 0) - (value < 0)


def majority(values: Sequence[int]) -> int | None:
    """Return the value that most people gave, or None if no side has more than half of them."""
    for side, count in Counter(map(sign, values)).items():
        if 2 * count > len(values):
            return side * median_low(abs(value) for value in values if sign(value) == side)
    return None


def name_of(label: Label) -> str:
    return f"The label {label.draw}/{label.number}/{label.question}"


def _shown(result: ItemResult, number: int, **texts: Any) -> DrawnAnswer:
    return DrawnAnswer(
        number=number,
        item_id=result.answer.item_id,
        instruction=result.instruction,
        image_count=len(result.images),
        **texts,
    )


def _side(result: ItemResult) -> int:
    """Return 1 if the job's answer is shown as A, else -1. It is the same in every draw."""
    return 1 if luck("side", result.answer.item_id, result.answer.input_hash) < 0.5 else -1


def _letters(text: str) -> str:
    """Leave out what a spreadsheet may change: quotes, spaces, line ends and case."""
    return re.sub(r"\W", "", unicodedata.normalize("NFKC", text).casefold())
