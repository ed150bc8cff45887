"""The rubrics that an answer fails and its reference met, which a gate's report and the items show."""

from bisect import insort
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from snellen.v1.report_pb2 import Gate
from snellen.v1.results_pb2 import ItemResult, Verdict
from snellen.v1.rubrics_pb2 import RUBRIC_KIND_MUST_RIGHT

LISTED = 50
_SEPARATOR = "\x7f"  # the one control character that JSON does not escape, since escapes are slow to read
Shares = Mapping[str, float]  # of an item's answers that meet each rubric, by its key


class FindingChanges:
    """Takes a job's and its reference's verdicts an item at a time."""

    def __init__(self) -> None:
        self._worst: list[tuple[str, str, float, float]] = []  # the rubric's key, its item, before and after
        self._worse_count = 0
        self._better_count = 0

    def add(self, item_id: str, now: Shares, earlier: Shares) -> None:
        for rubric, after in now.items():
            before = earlier.get(rubric, after)
            if after > before:
                self._better_count += 1
            elif after < before:
                self._worse_count += 1
                # Must-Right rubrics come first, and then the largest drops.
                change = rubric, item_id, before, after
                insort(self._worst, change, key=lambda each: (each[0][0] != "M", each[3] - each[2]))
                del self._worst[LISTED:]

    def fill(self, gate: Gate) -> None:
        for rubric, item_id, before, after in self._worst:
            change = gate.worse_rubrics.add(item_id=item_id, before=before, after=after)
            kind, change.rubric_id, change.text = rubric.split(_SEPARATOR, 2)
            change.must_right = kind == "M"
        gate.worse_rubric_count = self._worse_count
        gate.better_rubric_count = self._better_count


def verdicts_of(result: ItemResult) -> dict[str, float]:
    """Return 1 for each rubric that the answer meets, and 0 for the others, by the rubric's key."""
    return {_key(verdict): int(verdict.met) for verdict in result.verdicts}


def shares_met(answers: Sequence[dict[str, float]]) -> dict[str, float]:
    if len(answers) == 1:
        return answers[0]
    verdicts = defaultdict(list)
    for answer in answers:
        for rubric, met in answer.items():
            verdicts[rubric].append(met)
    return {rubric: fmean(met) for rubric, met in verdicts.items()}


def newly_failed(answer: Shares, now: Shares, earlier: Shares) -> list[str]:
    """Return the keys of the rubrics that an answer fails, and that its item's answers used to meet more."""
    return [rubric for rubric, met in answer.items() if not met and now[rubric] < earlier.get(rubric, 0)]


def mark_newly_failed(results: Sequence[ItemResult], reference: Sequence[ItemResult]) -> None:
    """Fill in `newly_failed` for the answers to one item."""
    answers = [verdicts_of(result) for result in results]
    now = shares_met(answers)
    earlier = shares_met([verdicts_of(result) for result in reference])
    for result, answer in zip(results, answers, strict=True):
        result.newly_failed[:] = [key.split(_SEPARATOR)[1] for key in newly_failed(answer, now, earlier)]


def _key(verdict: Verdict) -> str:
    """Return the rubric's kind, id and text. Rubrics that differ in any of these are not compared."""
    rubric = verdict.rubric
    return _SEPARATOR.join(["M" if rubric.kind == RUBRIC_KIND_MUST_RIGHT else "E", rubric.id, rubric.text])
