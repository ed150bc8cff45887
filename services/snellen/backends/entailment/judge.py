"""The local judge. Used on the model thread only.

For each claim it picks the sentences of the answer that could matter, and asks a classifier whether they
entail it. A change in this package that could change a verdict needs a new version in __init__.py.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

import orjson

from snellen.backends.entailment.alternatives import hedges, readings
from snellen.backends.entailment.deberta import Classifier, Inference
from snellen.backends.entailment.language import require_english
from snellen.backends.entailment.passages import Answer, Passage, with_stand_ins
from snellen.backends.entailment.rubrics import Claim, read_rubric
from snellen.core.chat import Blame, Fault, Prompt, Reply, Rubric
from snellen.core.claims import QUOTATION

_CLAIM_TOKENS = 200  # which leaves room for a passage in the classifier's 512

# What a claim's words add to the classifier's log odds. The classifier alone is too strict about a long
# claim that the answer words differently. Fitted on the tuning half of benchmarks/local_judge.py.
WORD_FOUND = 1.7
WORD_MISSING = -0.9
OFFSET = -2.4
# Shared words cannot outweigh log odds of a contradiction above this.
_VETO = 0.0
# "White squares and black pieces" has every word of "white pieces", and the classifier half believes it too.
_COLOUR_PENALTY = -2.0
_BARELY_MATCHED = 0.05
# The shares of a claim's words that make another passage worth reading: ordinarily, and after one that
# seemed to contradict the claim.
_WORTH_ANOTHER_LOOK = 0.6
_NEARLY_ALL = 0.75
_LIKELY_CONTRADICTION = 2.0
# Any two unrelated sentences tend to "contradict", so the passage must also be about the same thing.
_SAME_SUBJECT = 0.6
_SURE_CONTRADICTION = 4.0

_COLOUR = re.compile(
    r"\b(?:black|white|gr[ae]y|red|green|blue|yellow|orange|purple|pink|brown|beige|gold|silver)\b", re.I
)
_DETAIL = re.compile(rf"{_COLOUR.pattern}|\d.*|two|three|four|five|six|seven|eight|nine|ten")
_EXAMPLES = re.compile(r"\b(?:such as|like|or)\b")


class Stance(Enum):
    """What an answer does about a claim."""

    STATES = auto()
    HEDGES = auto()
    CONTRADICTS = auto()
    OMITS = auto()


class EntailmentJudge:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._infer = lru_cache(maxsize=64)(self._classify)

    def complete(self, prompt: Prompt) -> Reply:
        """Reply as a chat judge would. Raise Fault if the answer or any rubric cannot be read."""
        require_english(prompt.answer, "The answer")
        claims = [self._read(rubric) for rubric in prompt.rubrics]
        answer = Answer(prompt.answer, self._classifier.word_vectors)
        contradictions = "contradicted" in str(prompt.schema)  # whose other words are fixed ones and labels
        verdicts = [
            {"id": rubric.label, **self._verdict(answer, parts, contradictions)}
            for rubric, parts in zip(prompt.rubrics, claims, strict=True)
        ]
        return Reply(orjson.dumps({"verdicts": verdicts}).decode())

    def _read(self, rubric: Rubric) -> list[Claim]:
        claims = read_rubric(rubric)
        if any(self._classifier.count_tokens(claim.text) > _CLAIM_TOKENS for claim in claims):
            detail = (
                f"Rubric {rubric.label} is over the {_CLAIM_TOKENS} tokens that the local judge can read."
            )
            raise Fault(Blame.ITEM, "context_overflow", detail)
        return claims

    def _verdict(self, answer: Answer, claims: list[Claim], contradictions: bool) -> dict[str, str | bool]:
        """Give the verdict on the first claim that is not met, or on the last if all are."""
        for claim in claims:
            stance, evidence = self._find(answer, claim.text, strict=contradictions)
            if claim.negative:
                met = stance in (Stance.OMITS, Stance.CONTRADICTS)
                contradicted = stance == Stance.STATES
            else:
                met = stance == Stance.STATES
                contradicted = stance == Stance.CONTRADICTS
            if not met:
                break
        verdict: dict[str, str | bool] = {"evidence": evidence, "met": met}
        if contradictions:
            verdict["contradicted"] = contradicted
        return verdict

    def _find(self, answer: Answer, claim: str, *, strict: bool) -> tuple[Stance, str]:
        """Return the answer's stance and its evidence. Only `strict` tells hedges and contradictions."""
        if answer.is_blank:
            return Stance.OMITS, ""
        if stated := self._passage_stating(answer, claim):
            hedged = strict and hedges(stated.text, claim)
            return Stance.HEDGES if hedged else Stance.STATES, stated.best
        if not strict:
            return Stance.OMITS, ""
        sentence = answer.passage(claim, 1)
        if sentence.share_matched >= _SAME_SUBJECT and hedges(sentence.text, claim):
            return Stance.HEDGES, sentence.best
        passage = answer.passage(claim, 2)
        subject = _subject_matches(passage)
        on_subject = sum(subject) >= _SAME_SUBJECT * len(subject)
        if on_subject and self._infer(passage.text, claim).contradiction > _SURE_CONTRADICTION:
            return Stance.CONTRADICTS, passage.best
        return Stance.OMITS, ""

    def _passage_stating(self, answer: Answer, claim: str) -> Passage | None:
        for reading in readings(claim):
            if not _has_quotations(answer, reading):
                continue
            for passage in self._passages(answer, reading):
                inference = self._infer(passage.text, _hypothesis(reading, passage))
                if _entails(passage, reading, inference):
                    return passage
        return None

    def _passages(self, answer: Answer, claim: str) -> Iterator[Passage]:
        """Yield the best two sentences, and then a shorter and a longer passage if they show promise."""
        pair = answer.passage(claim, 2)
        yield pair
        doubted = self._infer(pair.text, _hypothesis(claim, pair)).contradiction > _LIKELY_CONTRADICTION
        # The second sentence may be about something else, and only distract.
        sentence = answer.passage(claim, 1)
        if sentence.share_matched >= (_NEARLY_ALL if doubted else _WORTH_ANOTHER_LOOK):
            yield sentence
        if pair.share_matched >= _WORTH_ANOTHER_LOOK and not doubted:
            yield answer.passage(claim, 4)

    def _classify(self, passage: str, claim: str) -> Inference:
        return self._classifier.infer(*with_stand_ins(passage, claim))


def _hypothesis(claim: str, passage: Passage) -> str:
    """Return the claim, in a stricter wording if none of its words is matched.

    From "a person" the classifier rightly infers a human, but it also infers that "there is" a camera.
    """
    if max(passage.matches.values()) < _BARELY_MATCHED:
        return re.sub(r"^There (?:is|are) (?!no )", "The image shows ", claim)
    return claim


def _entails(passage: Passage, claim: str, inference: Inference) -> bool:
    found = sum(passage.matches.values())
    missing = len(passage.matches) - found
    bonus = WORD_FOUND * found + WORD_MISSING * missing + OFFSET
    if _COLOUR.search(claim):
        if max(_subject_matches(passage), default=1) < _BARELY_MATCHED:
            return False  # the colour is something else's
        bonus = min(bonus, _COLOUR_PENALTY)
    elif inference.contradiction > _VETO:
        bonus = min(bonus, 0)
    return inference.entailment + bonus > 0


def _subject_matches(passage: Passage) -> list[float]:
    """Return how well the passage matches those words of the claim that are not colours or numbers."""
    return [match for word, match in passage.matches.items() if not _DETAIL.fullmatch(word)]


def _has_quotations(answer: Answer, claim: str) -> bool:
    """Say whether the answer holds the words that the claim quotes, which the classifier reads poorly."""
    held = [answer.holds(quotation[1:-1]) for quotation in QUOTATION.findall(claim)]
    if held and _EXAMPLES.search(QUOTATION.sub("", claim)):
        return any(held)
    return all(held)
