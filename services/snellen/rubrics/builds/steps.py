"""What a step of a build is: a generator that yields the calls a draft needs, and is sent their results.

The calls may end days later, in another process. So a step is then run again from its start, and what it does
before its one `yield` must be safe to repeat.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from snellen.core import limits
from snellen.core.calls import ItemInput, Kind, NewCall, Result
from snellen.core.chat import Outcome
from snellen.core.forms import Ask
from snellen.core.names import GOLDEN
from snellen.methods.items import input_of, rubric_input
from snellen.methods.rubric import RUBRIC_KIND
from snellen.platform.principal import Principal
from snellen.v1 import builds_pb2 as pb
from snellen.v1.recipes_pb2 import Recipe
from snellen.v1.rubrics_pb2 import Rubric

GIVEN = "given"  # the participant and stage of the texts that a judge is asked about
CAPTION_REVIEW = "caption_review"
RUBRIC_REVIEW = "rubric_review"


class Dropped(Exception):
    """The draft goes no further. The message says why."""


class CallFailed(Dropped):
    """A call that the draft needs has failed, so a retry may yet bring it through."""


@dataclass(slots=True)
class Plan:
    """The calls of one step for one draft."""

    stage: str
    input: ItemInput
    calls: list[NewCall] = field(default_factory=list)

    @property
    def task(self) -> str:
        """Return all that a model is asked about the item, as one text."""
        turns = [f"User: {asked}\nAssistant: {said}" for asked, said in self.input.get("history", ())]
        parts = [self.input.get("system_prompt"), *turns, self.input["instruction"]]
        return "\n\n".join(filter(None, parts))

    def answer(self, role: str) -> Self:
        """Add a call that answers the item's instruction."""
        self.calls.append(NewCall(role, self.stage, Kind.ANSWER, variant=len(self.calls)))
        return self

    def ask(self, role: str, ask: Ask) -> Self:
        """Add a call that fills in a form."""
        asks = self.input.setdefault("asks", [])
        self.calls.append(NewCall(role, self.stage, Kind.FORM, variant=len(asks)))
        asks.append(ask)
        return self

    def judge(self, sample: int, text: str) -> None:
        """Add a call that judges a text by the plan's rubrics."""
        result = Result(Outcome.ANSWERED, text, origin=GIVEN)
        given = NewCall(GIVEN, GIVEN, Kind.ANSWER, sample, result=result)
        self.calls += [given, NewCall("judge", self.stage, RUBRIC_KIND.name, sample, needs=(given,))]


Calls = Generator[Plan, list[Result], None]  # the results come in the order in which the calls were added


@dataclass(frozen=True)
class Context:
    """What all the drafts of a build share."""

    id: str
    who: Principal  # who created it
    spec: pb.BuildSpec
    revision: str  # which holds its images
    recipe: Recipe  # that revision's, or else empty

    @cached_property
    def domains(self) -> dict[str, pb.Domain]:
        return {each.name: each for each in self.spec.domains}

    def plan(self, draft: pb.Draft, rubrics: Sequence[Rubric] = ()) -> Plan:
        """Begin a plan about the draft's item, worded as a job words an item that has rubrics."""
        item = input_of(draft.item, self.revision, self.recipe.prompt)
        item["rubrics"] = [rubric_input(rubric) for rubric in rubrics]
        return Plan(draft.step, item)


def succeeded(result: Result, what: str) -> Result:
    """Return the result, or raise `CallFailed` with a message that begins with `what`."""
    if result.failed:
        raise CallFailed(f"{what} failed ({result.cause}): {result.detail}")
    return result


def drop(draft: pb.Draft, reason: str) -> None:
    draft.state = pb.DRAFT_STATE_DROPPED
    draft.reason = reason[: limits.METADATA_CHARS]


def golden_caption(draft: pb.Draft) -> str:
    return draft.item.reference_answers.get(GOLDEN, "")
