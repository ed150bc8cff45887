"""Forms: questions that a model answers in JSON. A reply that breaks its form is never patched."""

import json
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from snellen.core import limits
from snellen.core.polarity import find_duty
from snellen.core.text import storable
from snellen.core.verdicts import Unreadable

_MOST_OBJECTS = 200


class Ask(TypedDict):
    """One form with its question. It is stored, so a form's name keeps its meaning."""

    form: str
    text: str
    schema: dict[str, Any]
    choices: dict[str, list[str]]  # what the reply's fields may name


def _not_a_truth_value(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def _text(most: int, least: int = 1) -> tuple[object, ...]:
    return (
        StringConstraints(strip_whitespace=True, min_length=least, max_length=most),
        BeforeValidator(lambda value: storable(value) if isinstance(value, str) else value),
    )


_Number = Annotated[int, BeforeValidator(_not_a_truth_value), Field(ge=1, le=10)]
_Line = Annotated[str, *_text(limits.RUBRIC_CHARS)]
_Caption = Annotated[str, *_text(limits.CAPTION_CHARS)]
_Remark = Annotated[str, *_text(limits.RUBRIC_CHARS, 0)]


def _chosen(value: str, field: str, info: ValidationInfo) -> str:
    assert info.context is not None
    choices: list[str] = info.context[field]
    for choice in choices:
        if choice.casefold() == value.casefold():
            return choice
    raise ValueError(f"{field} is {value[:60]!r}, which is not among the choices")


class _Rating(BaseModel):
    domain: _Line
    complexity: _Number
    informativeness: _Number

    @model_validator(mode="after")
    def _known(self, info: ValidationInfo) -> Self:
        self.domain = _chosen(self.domain, "domain", info)
        return self


class _Ranked(BaseModel):
    caption: _Line
    errors: list[_Line] = Field(max_length=50)
    rank: _Number


class _PeerReview(BaseModel):
    captions: list[_Ranked]
    improved: _Caption

    @model_validator(mode="after")
    def _each_once(self, info: ValidationInfo) -> Self:
        assert info.context is not None
        for each in self.captions:
            each.caption = _chosen(each.caption.removeprefix("caption-"), "caption", info)
        self.captions.sort(key=lambda each: each.caption)
        if [each.caption for each in self.captions] != info.context["caption"]:
            raise ValueError("each caption must be ranked exactly once")
        return self


class _Rubric(BaseModel):
    text: _Line
    polarity: Literal["positive", "negative"]

    @model_validator(mode="after")
    def _worded_as_marked(self) -> Self:
        self.text = " ".join(self.text.split())
        if (duty := find_duty(self.text)) is None:
            raise ValueError("a rubric must say what the response must or must NOT do")
        if duty.negative != (self.polarity == "negative"):
            raise ValueError("a rubric's polarity contradicts its wording")
        return self


class _MustRight(BaseModel):
    rubrics: list[_Rubric] = Field(min_length=1, max_length=5)


class _Error(BaseModel):
    kind: Literal["perception", "style", "knowledge"]
    rubric: _Rubric


class _Errors(BaseModel):
    errors: list[_Error] = Field(max_length=5)


class _Duplicates(BaseModel):
    groups: list[list[_Line]]

    @model_validator(mode="after")
    def _apart(self, info: ValidationInfo) -> Self:
        self.groups = [[_chosen(each, "rubric", info) for each in group] for group in self.groups]
        named = [each for group in self.groups for each in group]
        if len(named) != len(set(named)):
            raise ValueError("a rubric is named twice")
        return self


class _Labels(BaseModel):
    category: _Line
    domain: _Line

    @model_validator(mode="after")
    def _known(self, info: ValidationInfo) -> Self:
        self.category, self.domain = (
            _chosen(self.category, "category", info),
            _chosen(self.domain, "domain", info),
        )
        return self


class _Safety(BaseModel):
    reason: _Remark
    unsafe: bool


_FORMS: dict[str, type[BaseModel]] = {
    "rating": _Rating,
    "peer_review": _PeerReview,
    "must_right": _MustRight,
    "errors": _Errors,
    "duplicates": _Duplicates,
    "labels": _Labels,
    "safety": _Safety,
}


def read(ask: Ask, reply: str) -> dict[str, Any]:
    """The one answer that the reply holds, wherever it stands. Raises `Unreadable` otherwise."""
    form = _FORMS[ask["form"]]
    found = _objects(reply, lambda fields: not fields.keys().isdisjoint(form.model_fields))
    if not found:
        raise Unreadable(f"it holds no JSON object with {', '.join(form.model_fields)}")
    try:
        answers = [form.model_validate(each, context=ask["choices"]).model_dump() for each in found]
    except ValidationError as error:
        first = error.errors()[0]
        place, why = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        raise Unreadable(f"{place}: {why}" if place else why) from None
    if any(answer != answers[0] for answer in answers):
        raise Unreadable("it holds two different answers")
    return answers[0]


def _objects(text: str, wanted: Callable[[dict[str, Any]], bool]) -> list[dict[str, Any]]:
    decoder, opening = json.JSONDecoder(strict=False), re.compile(r'\{\s*"')
    found, position = [], 0
    for _ in range(_MOST_OBJECTS):
        if not (start := opening.search(text, position)):
            break
        try:
            fields, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            fields, end = {}, 0
        found += [fields] * wanted(fields)
        position = end if wanted(fields) else start.end()
    return found
