"""What a report says about how one role's replies came about."""

from array import array
from collections import Counter

import numpy as np

from snellen.backends.adaptations import describe_adaptation
from snellen.core.calls import BY_RULE, Result
from snellen.core.chat import ReplyFacts
from snellen.core.probe import says_no_image
from snellen.core.reasoning_tags import holds_control_token, may_hold_reasoning
from snellen.core.wording import how_many
from snellen.ledger.records import Participant
from snellen.methods.items import GIVEN
from snellen.v1.report_pb2 import Latency, Usage

_MOST_MODELS = 20
# One or two answers may call a blank image missing, or read a special token off a screenshot.
_FEWEST_ODD_ANSWERS = 3
_TOLERATED_SHARE = 0.02
_GIVEN_BLIND_SHARE = 0.5


class ReplySummary:
    def __init__(self) -> None:
        self._counts = Usage()
        self._models: Counter[str] = Counter()
        self._token_limits: Counter[int] = Counter()
        self._seconds = array("f")
        self._answers = 0
        self._are_given = False
        self._with_images = 0
        self._with_reasoning = 0

    def add(self, result: Result, *, is_answer: bool, has_images: bool) -> None:
        counts = self._counts
        facts: ReplyFacts = result.data.get("reply", {})
        if model := facts.get("model"):
            is_listed = model in self._models or len(self._models) < _MOST_MODELS
            self._models[model if is_listed else "others"] += 1
        if limit := facts.get("token_limit"):
            self._token_limits[limit] += 1
        if "batch_saving" in facts and not result.origin:
            counts.batched += 1
            counts.batch_saving += facts["batch_saving"]
        if result.seconds is not None:
            self._seconds.append(result.seconds)
        counts.shrunk_images += facts.get("shrunk", False)
        counts.reused += not result.failed and result.origin not in ("", BY_RULE)
        if is_answer and not result.failed:
            self._answers += 1
            self._are_given |= result.origin == GIVEN
            self._with_images += has_images
            self._with_reasoning += may_hold_reasoning(result.text)
            counts.answers_with_control_tokens += holds_control_token(result.text)
            counts.answers_saying_no_image += has_images and says_no_image(result.text)

    def usage(self, role: str, participant: Participant) -> Usage:
        """Return the counts and what the role has spent, with a note on all that bears on the scores."""
        used = participant.usage
        model = participant.model
        usage = Usage(
            role=role,
            model=model.name,
            requests=used.requests,
            prompt_tokens=used.prompt_tokens,
            completion_tokens=used.completion_tokens,
            replies_without_usage=used.replies_without_usage,
            answered_by=self._models,
            cut_off_after_timeout=self._token_limits.total(),
            notes=self._notes(role, participant),
        )
        usage.MergeFrom(self._counts)
        if model.HasField("prices") and not used.replies_without_usage:
            usage.cost = used.cost
        else:
            usage.ClearField("batch_saving")
        if self._seconds:
            p50, p90, p95, p99, most = np.percentile(self._seconds, [50, 90, 95, 99, 100]).tolist()
            usage.latency.CopyFrom(Latency(p50=p50, p90=p90, p95=p95, p99=p99, max=most))
        return usage

    def image_warning(self, role: str, tolerated: float = _TOLERATED_SHARE) -> str | None:
        """Return the evidence, if the role's answers show that their images did not reach the model."""
        # A published file may well hold the answers of a model that often claims to see nothing.
        share = max(tolerated, _GIVEN_BLIND_SHARE) if self._are_given else tolerated
        saying_so = self._counts.answers_saying_no_image
        if not _is_many(saying_so, self._with_images, share):
            return None
        return (
            f"The images did not reach the {role}: {saying_so:,} of its "
            f"{how_many(self._with_images, 'answer')} said that there was none."
        )

    def unmeasured(self, role: str, min_coverage: float, *, blind: bool = False) -> list[str]:
        """Return the reasons why the role's answers do not measure its model. Any makes the job incomplete.

        `blind` is whether the images were left out on purpose.
        """
        tolerated = max(_TOLERATED_SHARE, 1 - min_coverage)
        reasons = [None if blind else self.image_warning(role, tolerated)]
        if _is_many(self._with_reasoning, self._answers, tolerated):
            reasons.append(
                f"{self._with_reasoning:,} of the {role}'s {how_many(self._answers, 'answer')} seem to hold "
                "reasoning between unknown tokens, which would be scored as part of the answer. Remove it, "
                "or name the tokens in `model.sampling.reasoning_tags`."
            )
        return list(filter(None, reasons))

    def _notes(self, role: str, participant: Participant) -> list[str]:
        adaptations = filter(None, map(describe_adaptation, participant.adaptations))
        notes = [f"The {role}'s endpoint {adaptation}." for adaptation in adaptations]
        if len(self._models) > 1:
            counts = ", ".join(f"{name} {count:,}" for name, count in self._models.most_common())
            notes.append(f"The {role}'s replies came under several names: {counts}.")
        if shrunk := self._counts.shrunk_images:
            notes.append(
                f"The {role}'s endpoint refused the images of {how_many(shrunk, 'call')} for their "
                "size, so they were made smaller and sent again."
            )
        for limit, count in sorted(self._token_limits.items()):
            notes.append(
                f"{how_many(count, 'call')} to the {role} timed out, and the reply was then cut off at "
                f"{limit:,} tokens."
            )
        return notes


def _is_many(count: int, answers: int, tolerated: float) -> bool:
    return count >= min(_FEWEST_ODD_ANSWERS, answers) and count > tolerated * answers
