"""Signs that a score was not earned, found in the answers and verdicts that a job has already.

Memory does not grow with the job, and an ordinary answer costs a few string comparisons.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from snellen.core.probe import says_no_image
from snellen.core.wording import how_many
from snellen.core.words import content_words_of, words_of
from snellen.v1.report_pb2 import Alert, AnswerLength
from snellen.v1.results_pb2 import OUTCOME_FAILED, ItemResult, Verdict
from snellen.v1.rubrics_pb2 import POLARITY_NEGATIVE

_EXAMPLES = 5
_FEWEST = 3  # two of anything can be chance

_SAMPLE_SIZE = 100
_COMPARED_CHARS = 20_000
_SAME_OVERLAP = 0.8  # of two answers' distinct words
_SAME_SHARE = 0.2
_SHORT_WORDS = 8
_SAME_SHORT_SHARE = 0.9

_ALWAYS_LONG_CHARS = 12_000
_NEVER_LONG_CHARS = 5_000
_LONG_TIMES_MEDIAN = 20
_LONG_SHARE = 0.05  # real models loop on a few items in a hundred
_EXTREME_CHARS = 40_000  # one such answer is enough

_NO_CONTENT_SHARE = 0.15
_LONGEST_NON_ANSWER = 300
_HAS_WORD = re.compile(r"[^\W_]")
_DECLINES = re.compile(
    r"\b(?:can ?not|can['\u2019]t|unable to|not able to|do(?: not|n['\u2019]t)) (?:\w+ )?"
    r"(?:(?:see|view|access|open|process|analy[sz]e|describe) (?:\w+ ){0,2}(?:image|picture|photo)"
    r"|(?:help|assist|comply|answer|know)\b)"
    r"|^\W*(?:n/a|no comment|no idea|sorry)\W*$"
)
_GOES_ON = re.compile(r"\b(?:however|but it|but the|but this|but i can (?!not))")

_UNFOUNDED_SHARE = 0.1
_SHORT_QUOTATION_WORDS = 3
_STEM_CHARS = 4
# What a judge says about an answer when it reports the answer's words instead of quoting them.
_REPORTING_WORDS = frozenset(
    """answer caption clearly correctly described describes description explicitly identifies mention
    mentioned mentions model notes reply response says stated states""".split()  # noqa: SIM905
)


def _check(sign: Alert, item_id: str, found: bool) -> None:
    """Count one thing that was checked for a sign, and keep the first items that show it."""
    sign.checked += 1
    if found:
        sign.count += 1
        if len(sign.item_ids) < _EXAMPLES and item_id not in sign.item_ids:
            sign.item_ids.append(item_id)


def _reaches(sign: Alert, share: float, fewest: int = _FEWEST) -> bool:
    return sign.count > 0 and sign.count >= max(min(fewest, sign.checked), share * sign.checked)


class _Sampled(NamedTuple):
    item_id: str
    text: str
    has_known_answer: bool
    has_final_answer: bool


class AlertSummary:
    """Takes a job's results item by item, and then says what is suspicious about them."""

    def __init__(self) -> None:
        # The inputs with the highest hashes are a random sample, and an input that recurs is in it once.
        self._sample: dict[str, _Sampled] = {}
        self._lengths: Counter[int] = Counter()
        self._characters = 0
        self._judged_lengths: Counter[int] = Counter()
        self._longest: list[tuple[int, str]] = []  # lengths with their items
        self._no_content = Alert(kind="no_content")
        self.quotations = Alert(kind="unfounded_evidence")

    def add(self, results: Sequence[ItemResult]) -> None:
        """Add the answers to one item."""
        for result in results:
            if result.answer.outcome == OUTCOME_FAILED:
                continue
            item_id = result.answer.item_id
            text = result.answer.text
            length = _rounded(len(text))
            self._characters += len(text)
            self._lengths[length] += 1
            # Length earns nothing against a known answer, where a long working is usual.
            if result.verdicts or result.games:
                self._judged_lengths[length] += 1
                self._longest = sorted([*self._longest, (length, item_id)], reverse=True)[:_EXAMPLES]
            has_answer = result.HasField("grade") and not result.grade.unreadable
            is_without_content = not has_answer and _is_without_content(text)
            _check(self._no_content, item_id, is_without_content)
            if not is_without_content:
                sampled = _Sampled(item_id, text[:_COMPARED_CHARS], result.HasField("grade"), has_answer)
                self._sample.setdefault(result.answer.input_hash, sampled)
            if len(self._sample) > _SAMPLE_SIZE:
                del self._sample[min(self._sample)]
            for verdict in filter(_rests_on_quotation, result.verdicts):
                _check(self.quotations, item_id, not _holds(text, verdict.evidence))

    def answer_length(self) -> AnswerLength | None:
        if not (answers := self._lengths.total()):
            return None
        return AnswerLength(mean=self._characters / answers, median=_median(self._lengths))

    def alerts(self) -> list[Alert]:
        same = self._same_answers()
        same.message = (
            f"Answers are nearly the same across items: {same.count:,} of {same.checked:,} compared. "
            "What they score is not earned by looking at the images."
        )
        usual = _median(self._judged_lengths)
        shortest = min(max(_LONG_TIMES_MEDIAN * usual, _NEVER_LONG_CHARS), _ALWAYS_LONG_CHARS)
        long = Alert(
            kind="long_answers",
            checked=self._judged_lengths.total(),
            count=sum(count for length, count in self._judged_lengths.items() if length >= shortest),
            item_ids=dict.fromkeys(item_id for length, item_id in self._longest if length >= shortest),
        )
        long.message = (
            f"Answers are far longer than usual: {long.count:,} of {long.checked:,} have "
            f"{shortest:,} characters or more. A list of guesses can meet rubrics by chance."
        )
        self._no_content.message = (
            f"Answers have no content: {self._no_content.count:,} of {self._no_content.checked:,} are "
            "empty or only decline to answer. A polite non-answer meets every negative rubric."
        )
        self.quotations.message = (
            f"The judge quotes evidence that the answer does not hold, in {self.quotations.count:,} of "
            f"{how_many(self.quotations.checked, 'quotation')}. Those verdicts may be wrong."
        )
        is_extreme = max(self._judged_lengths, default=0) >= _EXTREME_CHARS
        signs = [
            (same, _reaches(same, _SAME_SHARE)),
            (long, is_extreme or _reaches(long, _LONG_SHARE, fewest=1)),
            (self._no_content, _reaches(self._no_content, _NO_CONTENT_SHARE)),
            (self.quotations, _reaches(self.quotations, _UNFOUNDED_SHARE)),
        ]
        return [sign for sign, is_frequent in signs if is_frequent]

    def _same_answers(self) -> Alert:
        """Count the sampled answers that are nearly the same as two or more others."""
        words = {each.item_id: frozenset(words_of(each.text)) for each in self._sample.values()}
        groups: dict[frozenset[str], list[str]] = {}  # by the words of each group's first answer
        for each in sorted(self._sample.values()):
            own = words[each.item_id]
            # Replies that give a final answer in the same words may still differ where it matters.
            if len(own) >= _SHORT_WORDS and not each.has_final_answer:
                first = next((other for other in groups if _nearly_same(own, other)), own)
                groups.setdefault(first, []).append(each.item_id)
        repeated = {item_id for group in groups.values() if len(group) >= _FEWEST for item_id in group}
        # Short answers are rightly alike, unless an open question gets one and the same nearly every time.
        to_open_questions = [each.item_id for each in self._sample.values() if not each.has_known_answer]
        for own, count in Counter(words[item_id] for item_id in to_open_questions).most_common(1):
            if count >= max(_FEWEST, _SAME_SHORT_SHARE * len(to_open_questions)):
                repeated.update(item_id for item_id in to_open_questions if words[item_id] == own)
        same = Alert(kind="same_answers")
        for item_id in sorted(words):
            _check(same, item_id, item_id in repeated)
        return same


def _nearly_same(one: frozenset[str], other: frozenset[str]) -> bool:
    if min(len(one), len(other)) < _SAME_OVERLAP * max(len(one), len(other)):
        return False
    shared = len(one & other)
    return shared >= _SAME_OVERLAP * (len(one) + len(other) - shared)


def _rounded(length: int) -> int:
    """Keep three digits, so that there are few different lengths to count."""
    return length if length < 1_000 else round(length, 3 - len(str(length)))


def _median(lengths: Counter[int]) -> int:
    left = lengths.total() / 2
    for length in sorted(lengths):
        left -= lengths[length]
        if left <= 0:
            return length
    return 0


def _is_without_content(text: str) -> bool:
    if not _HAS_WORD.search(text):
        return True
    if len(text) > _LONGEST_NON_ANSWER:
        return False
    lowered = text.lower()
    declines = says_no_image(text) or _DECLINES.search(lowered) is not None
    return declines and not _GOES_ON.search(lowered)


def _rests_on_quotation(verdict: Verdict) -> bool:
    """Return whether the verdict says that the answer states something. Silence cannot be quoted."""
    if not verdict.evidence or verdict.overridden:
        return False
    return verdict.contradicted or verdict.met != (verdict.rubric.polarity == POLARITY_NEGATIVE)


def _holds(answer: str, evidence: str) -> bool:
    """Return whether enough of the evidence's words are in the answer, in any order and with any ending."""
    if evidence in answer:
        return True
    lowered = answer.lower()
    quoted = [word for word in content_words_of(evidence) if word not in _REPORTING_WORDS]
    found = sum((word[:_STEM_CHARS] if word.isalpha() else word) in lowered for word in quoted)
    # A long rewording changes more words than a short quotation, in which each one matters.
    if len(quoted) > _SHORT_QUOTATION_WORDS:
        return 3 * found > len(quoted)
    return not quoted or 2 * found > len(quoted)
