"""Commands that start quickly, because they take only text and flags, which need no converting.

To convert any value, even that of `--help`, Typer imports pydantic, which takes 0.1 s.
"""

from functools import partial
from typing import Any

from typer.core import TyperCommand, TyperGroup


def _as_given(parameter: Any, ctx: Any, value: object) -> object:
    return parameter.callback(ctx, parameter, value) if parameter.callback else value


def _unconverted(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        parameter.process_value = partial(_as_given, parameter)
    return parameters


class TextCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _unconverted(super().get_params(ctx))


class TextGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _unconverted(super().get_params(ctx))
