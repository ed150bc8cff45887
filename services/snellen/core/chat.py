"""What goes to a model and what comes back, whatever runs the model."""

import re
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

if TYPE_CHECKING:
    from snellen.core.forms import Ask

IMAGE_MARK = re.compile(r"<image(?:[ _]?(\d{1,3}))?>")


@dataclass(frozen=True, slots=True)
class Picture:
    """A JPEG or a PNG."""

    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Rubric:
    """A rubric as a judge sees it. `label` is M1, M2, ... or E1, E2, ..."""

    label: str
    text: str
    negative: bool = False


class Message(NamedTuple):
    role: str  # system, user or assistant
    parts: list[Picture | str]


@dataclass(frozen=True, slots=True)
class Prompt:
    """A user's turn, after any earlier ones. `pictures` holds those of all the turns, in order."""

    text: str
    pictures: tuple[Picture, ...] = ()
    schema: dict[str, Any] | None = None
    # The parts of a rubric call, for a judge that is a classifier and reads no prose.
    answer: str = ""
    rubrics: tuple[Rubric, ...] = ()
    ask: "Ask | None" = None
    history: tuple[tuple[str, str], ...] = ()  # questions with their answers
    # How many images each earlier question has. The rest go with `text`. If empty, the first turn has all.
    turn_images: tuple[int, ...] = ()
    pages: tuple[int, ...] = ()  # how many pictures each image has. If empty, each has one.
    system_prompt: str = ""  # the item's own, which follows the job's
    moderation: bool = False  # for a moderation API instead of a chat model
    marks_images: bool = False  # whether an image goes where the text has its mark: <image 1> or <image>
    max_tokens: int | None = None  # a limit for this request, if the model's own settings have none lower

    def messages(self, job_system_prompt: str = "", *, has_system_role: bool = True) -> list[Message]:
        """Return the conversation. With no system role, the system prompt opens the first question."""
        system_prompt = "\n\n".join(filter(None, [job_system_prompt, self.system_prompt]))
        questions = [*(question for question, _ in self.history), self.text]
        messages = []
        if system_prompt and has_system_role:
            messages.append(Message("system", [system_prompt]))
        elif system_prompt:
            questions[0] = f"{system_prompt}\n\n{questions[0]}"
        images = iter(self._images().items())
        for turn, question in enumerate(questions):
            count = self.turn_images[turn] if turn < len(self.turn_images) else None
            messages.append(Message("user", self._parts(question, dict(islice(images, count)))))
            if turn < len(self.history):
                messages.append(Message("assistant", [self.history[turn][1]]))
        return messages

    def with_pictures(self, text: str) -> list[Picture | str]:
        """Return the text in pieces, with all the pictures among them."""
        return self._parts(text, self._images())

    def _images(self) -> dict[int, list[Picture]]:
        """Return each image's pictures by its number, which counts from 1 through the whole conversation."""
        pictures = iter(self.pictures)
        pages = self.pages or [1] * len(self.pictures)
        return {number: list(islice(pictures, count)) for number, count in enumerate(pages, 1)}

    def _parts(self, text: str, unplaced: dict[int, list[Picture]]) -> list[Picture | str]:
        """Put each image at its first mark, and those that have none before the text."""
        parts: list[Picture | str] = []
        piece = ""
        start = 0
        for mark in IMAGE_MARK.finditer(text) if self.marks_images else ():
            piece += text[start : mark.start()]
            start = mark.end()
            number = int(mark[1]) if mark[1] else min(unplaced, default=0)
            if number in unplaced:
                parts += [piece, *unplaced.pop(number)]
                piece = ""
            elif piece.rpartition("\n")[2].strip() or text[start:].partition("\n")[0].strip():
                # A sentence refers to it again, or to a part of one composite.
                piece += f"image {mark[1]}" if mark[1] else "image"
        unmarked = [picture for image in unplaced.values() for picture in image]
        parts = [*unmarked, *parts, piece + text[start:]]
        # Some endpoints refuse a part that is blank.
        return [part for part in parts if isinstance(part, Picture) or part.strip()] or [text]


class Outcome(StrEnum):
    ANSWERED = "answered"
    CUT_OFF = "cut_off"
    REFUSED = "refused"
    FILTERED = "filtered"
    EMPTY = "empty"
    FAILED = "failed"

    @property
    def forfeits(self) -> bool:
        """Whether the model is at fault, and so fails every rubric and loses its games."""
        return self in (Outcome.REFUSED, Outcome.FILTERED, Outcome.EMPTY)


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model said. `text` holds no reasoning and nothing that Postgres refuses. It is never FAILED."""

    text: str
    outcome: Outcome = Outcome.ANSWERED
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int = 0  # those of the prompt's tokens that the endpoint had cached
    model: str = ""  # that the reply names as its author
    reasoning: str = ""  # from a field of its own, if the reply ended normally
    unexplained: bool = False  # it is empty, and neither a token limit nor a filter says why
    shrunk: tuple[Picture, ...] = ()  # the pictures as sent, if the endpoint refused them until made smaller
    token_limit: int | None = None  # that was put on the request because it had timed out
    seconds: float | None = None  # that it took, if the backend also waited for something else


class ReplyFacts(TypedDict, total=False):
    """How a reply came about. A result stores this in its data, under the key "reply"."""

    model: str
    shrunk: bool
    image_size: list[int]  # the width and height of the last picture as sent, if it may have been shrunk
    token_limit: int  # only if the reply reached it
    usage: dict[str, float]  # what an answer took, as in the API's Answer.usage
    prompt_tokens: int  # only of a probe
    batch_saving: float  # what it cost less for going through a batch


class Blame(StrEnum):
    """What to do about a request that brought no reply."""

    TRANSIENT = "transient"  # try again with backoff
    THROTTLED = "throttled"  # wait, then go on with fewer slots
    ITEM = "item"  # this request can never succeed; others may
    ENDPOINT = "endpoint"  # no request can succeed; stop the job


@dataclass(eq=False)
class Fault(Exception):
    """A request that brought no reply. `cause` is a stable word, and `detail` names the HTTP status.

    A fault is not `certain` if other requests may yet show that the blame lies elsewhere.
    """

    blame: Blame
    cause: str
    detail: str
    retry_after: float | None = None
    status: int | None = None
    certain: bool = True

    def __str__(self) -> str:
        return self.detail

    @property
    def will_pass(self) -> bool:
        return self.blame in (Blame.TRANSIENT, Blame.THROTTLED)
