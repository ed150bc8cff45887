"""Finds a reply's final answer by where it stands, from the most deliberate place to the least.

1. The last answer that the reply states, as in a box or after "Answer:", unless it then thinks again.
2. An answer on a line of its own at the start or the end, or one that is called correct.
3. A conclusion at the end.
4. The one answer in bold, or the one that is marked, as "(B)" is.
5. The first or last sentence that names an answer, if it gives a verdict or repeats the question's words.
6. The only answer that the reply names.

Where one place holds two answers, the reply is unreadable.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from snellen.methods.answers.markup import plain
from snellen.methods.answers.mentions import Claim, Mentions
from snellen.methods.answers.reply import Reply, is_refusal

_CONCLUSION = re.compile(
    r"(?:^|[,;] (?:and )?)(?:so|finally|overall|in (?:conclusion|summary|short)|still)\b"
    r"|\b(?:therefore|thus|hence|in total|in all|conclude|(?:that|this|which) leaves)\b|, leaving\b"
    r"|因此|所以|故|综上",
    re.IGNORECASE,
)
_VERDICT = re.compile(
    r"\b(?:most|more|best|better|close(?:r|st)|\w+er than|(?<!in)correct|match(?:es)?|correspond\w*|fits?"
    r"|same|(?:appears|seems) to be|likely|total|answer|I(?:'d| would)? (?:think|say|believe))\b",
    re.IGNORECASE,
)
_AGAINST = re.compile(r"\b(?:not|less|differ\w+|in contrast|other hand)\b|n't", re.IGNORECASE)
_EXPLAINS = re.compile(r":|. (?:(?:this|that) (?:is|can)\b|explanation|reason)", re.IGNORECASE)
_SECOND_THOUGHT = re.compile(
    r"(?:^|(?<=[.,!\n]) ?|\bno |\bit is )(?:wait|actually|correction|on second thoughts?|on reflection"
    r"|my mistake|scratch that|(?:sorry, )?I meant|let me (?:look again|re\w+)|hm+)\b\W*",
    re.IGNORECASE,
)
_THEREFORE = re.compile(r"(?:Therefore|Thus|Hence|So)\b")
_TAKEN_BACK = re.compile(r"(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not right)|no\b(?! \w)", re.I)
_WORD = re.compile(r"\w{4,}")


def find_answer(reply: Reply, mentions: Mentions, question: str = "") -> str | None:
    """Return the answer that the reply ends on, or None if it gives none, or several."""
    answers = _stated(reply, mentions)
    if answers is None:
        answers = next(filter(None, _Body(reply, mentions, question).places()), set())
    return answers.pop() if len(answers) == 1 else None


def concludes(sentence: str) -> bool:
    """Tell whether a sentence draws a conclusion, as one that begins with "Therefore" does."""
    return bool(_CONCLUSION.search(sentence))


def thinks_again(text: str) -> bool:
    return bool(_SECOND_THOUGHT.search(text))


def _stated(reply: Reply, mentions: Mentions) -> set[str] | None:
    """Read the last statement that names an answer. Return None if there is none."""
    claims = [Claim(statement.sentence, mentions) for statement in reply.statements]
    if len(claims) > 2 and len(claims) >= len(reply.sentences):  # "Answer: A", "Answer: B" and so on
        return {answer for claim in claims for answer in claim.leading}
    for statement, claim in zip(reply.statements, claims, strict=True):
        answers = claim.leading or claim.named()
        onwards = reply.text[statement.start :]
        if reply.text[: statement.start].endswith("\n"):
            opening = [Claim(each, mentions) for each in Reply(onwards).sentences[:2]]
            if _entries_of_lists(opening):
                continue
        if answers or statement.delimited:
            return _after_second_thoughts(onwards, answers, mentions)
    # A reply that closes with "The answer is none of them" has not chosen what it mentioned before.
    return set() if claims and plain(reply.text[reply.statements[0].start :]) == claims[0].text else None


def _after_second_thoughts(text: str, answers: set[str], mentions: Mentions) -> set[str]:
    """Return what stands once a reply that has given `answers` has said "Wait" or the like, if it does."""
    _, *thoughts = _SECOND_THOUGHT.split(text)
    if not thoughts:
        return answers | _rival(text, answers, mentions)
    for sentence in reversed(Reply(thoughts[-1]).sentences[-2:]):
        claim = Claim(sentence, mentions)
        if claim.named() and (claim.is_alone or claim.ends_on_answer or concludes(claim.text)):
            return claim.named()
    return set() if any(map(_TAKEN_BACK.match, thoughts)) else answers


def _rival(text: str, answers: set[str], mentions: Mentions) -> set[str]:
    """Return the answer that the text goes on to conclude with. A value that is no option is no rival."""
    last = Claim("".join(Reply(text).sentences[1:][-1:]), mentions)
    concluded = last.ends_on_answer and _THEREFORE.match(last.text)
    rivals = _if_one(last.named()) if concluded or last.text.startswith("Alternatively") else set()
    return rivals if "".join(rivals).isalpha() == "".join(answers).isalpha() else set()


class _Body:
    """The sentences of a reply that states no answer."""

    def __init__(self, reply: Reply, mentions: Mentions, question: str) -> None:
        self._reply = reply
        self._mentions = mentions
        self._question = set(_WORD.findall(question.casefold()))
        self._given = frozenset(each.answer for each in mentions(question) if not each.answer.isalpha())
        self._all = [Claim(sentence, mentions) for sentence in reply.sentences]
        self._listed = _entries_of_lists(self._all)
        self._claims = [claim for claim in self._all if claim not in self._listed and self._named(claim)]

    def places(self) -> Iterator[set[str]]:
        """Yield the answers in each place, in the order of the module's list."""
        claims = self._claims
        called_correct = {answer for claim in self._all for answer in claim.called_correct}
        if answers := self._on_own_line() or called_correct:
            yield _after_second_thoughts(self._reply.text, answers, self._mentions)
        if not claims or (is_refusal(self._all[-1].text) and concludes(self._all[-1].text)):
            return
        # The last word may only repeat the conclusion.
        concluded = self._union([claim for claim in claims if concludes(claim.text)][-1:])
        if concluded == self._named(claims[-1]):
            yield _if_one(concluded)
        if answers or (any(map(is_refusal, self._reply.sentences)) and not any(map(_gives_verdict, claims))):
            return
        if not self._listed:
            yield _if_one(self._union([Claim(passage, self._mentions) for passage in self._reply.bold]))
            yield _if_one({answer for claim in claims for answer in claim.marked})
        yield self._at_either_end()
        if not self._listed:
            yield self._union(claims)

    def _named(self, claim: Claim) -> set[str]:
        if claim.is_headed:
            return claim.leading
        return set() if is_refusal(claim.text) else claim.named(self._given)

    def _union(self, claims: list[Claim]) -> set[str]:
        return {answer for claim in claims for answer in self._named(claim)}

    def _on_own_line(self) -> set[str]:
        if not self._claims:
            return set()
        first, last = self._claims[0], self._claims[-1]
        before_last = self._all[: self._all.index(last)]
        if last.is_headed and before_last and before_last[-1].text.endswith(":"):
            return last.leading
        closes = last.is_alone or (concludes(last.text) and last.ends_on_answer)
        # "Option A is small" may only start the working, but "A" alone is an answer beside any other.
        opens = first is self._all[0] and (first.is_alone or (first.is_headed and not closes))
        return self._union([first] * opens + [last] * closes)

    def _at_either_end(self) -> set[str]:
        ends = (self._claims[0], self._claims[-1])
        if ends == (self._all[0], self._all[-1]) and self._named(ends[0]) == self._named(ends[1]):
            return self._named(ends[0])
        weights = {claim: self._weight(claim) for claim in ends if len(self._named(claim)) == 1}
        return self._union([claim for claim in weights if 0 < weights[claim] == max(weights.values())])

    def _weight(self, claim: Claim) -> int:
        """Tell how much a sentence looks like the one that answers."""
        repeated = len(self._question.intersection(_WORD.findall(claim.text.casefold())))
        closes = claim is self._all[-1] and claim.ends_on_answer
        opening = " ".join(self._reply.sentences[:2])
        is_explained = claim is self._all[0] and bool(_EXPLAINS.match(opening, len(claim.text) - 1))
        if _gives_verdict(claim) or is_explained:
            return 2 * (repeated + 1) + closes
        return repeated + closes


def _if_one(answers: set[str]) -> set[str]:
    return answers if len(answers) == 1 else set()


def _gives_verdict(claim: Claim) -> bool:
    return bool(_VERDICT.search(claim.main_clause)) and not _AGAINST.search(claim.main_clause)


def _entries_of_lists(claims: list[Claim]) -> set[Claim]:
    """Return the lines that go through the options: they are alike in form, and their letters rise."""
    entries = set()
    for first, second in pairwise(claim for claim in claims if claim.is_headed):
        if bool(first.words_after) == bool(second.words_after) and max(first.leading) < min(second.leading):
            entries |= {first, second}
    return entries
