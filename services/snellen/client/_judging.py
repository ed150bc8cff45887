"""The client's calls that get verdicts with no job: rewards, comparisons, and checks of a judge."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from google.protobuf.message import Message

from snellen.client import _uploads
from snellen.client._base import AnyPath, Calls, scorer_path
from snellen.core.errors import InvalidArgument
from snellen.core.messages import copy_of
from snellen.v1 import judging_pb2 as pb
from snellen.v1.jobs_pb2 import JudgePrompts
from snellen.v1.model_pb2 import Model

R = TypeVar("R", pb.ScoreAnswersRequest, pb.ComparePairsRequest)
_CALLS_PER_CHECK = 100  # so that a long check shows its progress
_GRACE_SECONDS = 2  # for the server to send what it has when the time is up
_LEAST_SECONDS = 0.001  # since a timeout of 0 means none


class JudgingCalls(Calls):
    def score_answers(
        self,
        answers: Iterable[pb.AnswerToScore],
        *,
        judge: Model | None = None,
        benchmark: str = "",
        judge_prompts: JudgePrompts | None = None,
        fresh_verdicts: bool = False,
        scorer: str = "",
        coordinates: str = "",
        timeout: float | None = None,
    ) -> list[pb.AnswerScore]:
        """Return one score per answer, in order. `HasField("score")` is false where it is unscored.

        After `timeout` seconds, the answers that have no verdict yet are unscored, with the cause "timeout".
        """
        settings = pb.ScoreAnswersRequest(
            judge=judge,
            benchmark=benchmark,
            judge_prompts=judge_prompts,
            fresh_verdicts=fresh_verdicts,
            scorer=scorer_path(scorer),
            coordinates=coordinates,
        )
        return [
            score
            for request, deadline in _in_batches(settings, "answers", answers, timeout)
            for score in self._call(self._channel.judging.ScoreAnswers, request, deadline=deadline).scores
        ]

    async def score_answers_async(
        self,
        answers: Iterable[pb.AnswerToScore],
        *,
        judge: Model | None = None,
        benchmark: str = "",
        judge_prompts: JudgePrompts | None = None,
        fresh_verdicts: bool = False,
        scorer: str = "",
        coordinates: str = "",
        timeout: float | None = None,
    ) -> list[pb.AnswerScore]:
        """Do `score_answers` for a training loop. Calls made at once share the judge's cap."""
        settings = pb.ScoreAnswersRequest(
            judge=judge,
            benchmark=benchmark,
            judge_prompts=judge_prompts,
            fresh_verdicts=fresh_verdicts,
            scorer=scorer_path(scorer),
            coordinates=coordinates,
        )
        method = self._channel.judging.ScoreAnswers
        return [
            score
            for request, deadline in _in_batches(settings, "answers", answers, timeout)
            for score in (await self._channel.call_async(method, request, deadline=deadline)).scores
        ]

    def compare_pairs(
        self,
        pairs: Iterable[pb.PairToCompare],
        *,
        judge: Model | None = None,
        benchmark: str = "",
        judge_prompts: JudgePrompts | None = None,
        fresh_verdicts: bool = False,
        orders: int = 2,
        timeout: float | None = None,
    ) -> list[pb.PairScore]:
        """Return one score per pair, in order. `timeout` works as in `score_answers`."""
        settings = pb.ComparePairsRequest(
            judge=judge,
            benchmark=benchmark,
            judge_prompts=judge_prompts,
            fresh_verdicts=fresh_verdicts,
            orders=orders,
        )
        return [
            score
            for request, deadline in _in_batches(settings, "pairs", pairs, timeout)
            for score in self._call(self._channel.judging.ComparePairs, request, deadline=deadline).scores
        ]

    def check_judge(
        self,
        labels: AnyPath | Iterable[pb.RubricLabel] | Iterable[pb.PairLabel],
        *,
        judge: Model | None = None,
        benchmark: str = "",
        judge_prompts: JudgePrompts | None = None,
        fresh_verdicts: bool = False,
        orders: int = 2,
        sample: int = 0,
        balanced: bool = False,
        unanimous: bool = False,
        seed: int = 0,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> pb.JudgeCheck:
        """Measure a judge against people's labels, or a file of them.

        `on_progress` gets how many of the judge's calls are done, and how many there are.
        """
        from snellen.formats.sheets import judge_checks
        from snellen.formats.sheets.labels import read_labels

        settings = pb.CheckJudgeRequest(
            judge=judge,
            benchmark=benchmark,
            judge_prompts=judge_prompts,
            fresh_verdicts=fresh_verdicts,
            orders=orders,
        )
        given = read_labels(Path(labels)) if isinstance(labels, str | os.PathLike) else labels
        whole = pb.CheckJudgeRequest(sample=sample, balanced=balanced, unanimous=unanimous, seed=seed)
        judge_checks.add_labels(whole, given)
        # A file's images may outweigh one request, so the labels are chosen here and sent in parts.
        calls = judge_checks.plan_calls(whole)
        verdicts: list[pb.LabelVerdict] = []
        for start in range(0, len(calls), _CALLS_PER_CHECK):
            if on_progress:
                on_progress(start, len(calls))
            verdicts += self._check_part(settings, whole, calls[start : start + _CALLS_PER_CHECK])
        return judge_checks.summarise(whole, verdicts)

    def _check_part(
        self, settings: pb.CheckJudgeRequest, whole: pb.CheckJudgeRequest, calls: Sequence[list[int]]
    ) -> Iterator[pb.LabelVerdict]:
        """Yield the verdicts on the labels of these calls, each with its label's place in `whole`."""
        kind = "pair_labels" if whole.pair_labels else "rubric_labels"
        labels = getattr(whole, kind)
        for batch in _uploads.batches(calls, lambda call: sum(labels[place].ByteSize() for place in call)):
            places = [place for call in batch for place in call]
            request = copy_of(settings)
            getattr(request, kind).extend(labels[place] for place in places)
            for verdict in self._call(self._channel.judging.CheckJudge, request).verdicts:
                verdict.label = places[verdict.label]
                yield verdict


def _in_batches(
    settings: R, field: str, entries: Iterable[Message], timeout: float | None
) -> Iterator[tuple[R, float | None]]:
    """Yield a request per batch of entries and its deadline, with the time that is left when it is taken."""
    if timeout is not None and not 0 < timeout <= 86_400:
        raise InvalidArgument(f"`timeout` must be above 0 and at most 86,400 seconds, not {timeout}.")
    start = time.monotonic()
    for batch in _uploads.batches(entries, lambda entry: entry.ByteSize()):
        request = copy_of(settings)
        getattr(request, field).extend(batch)
        if timeout:
            request.timeout_seconds = max(start + timeout - time.monotonic(), _LEAST_SECONDS)
        yield request, time.monotonic() + request.timeout_seconds + _GRACE_SECONDS if timeout else None
