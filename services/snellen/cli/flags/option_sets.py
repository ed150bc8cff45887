"""Options that are declared once, as the fields of a dataclass, and help that lists them under headings."""

import functools
import inspect
from collections.abc import Callable, Collection
from dataclasses import Field, field, fields
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

Command = Callable[..., None]
# Takes a role, a field and whether the role is the command's first. Returns changes to the option's settings.
ForRole = Callable[[str, Field[Any], bool], dict[str, Any]]


class Heading(StrEnum):
    """The headings of a long list of options, in the order in which the help shows them."""

    FIRST_RUN = "A first run"
    MODEL = "The model"
    JUDGE = "The judge"
    ITEMS = "The items"
    GATE = "The release gate"
    BASELINE = "A baseline, for the Elo report"
    SAMPLING = "Sampling (for any role, as in --judge-max-tokens)"
    ACCESS = "Access, limits and prices (for any role, as in --judge-prices)"
    RUNNING = "Running the job"


def option(
    heading: Heading,
    metavar: str,
    text: str,
    *,
    default: Any = None,
    may_name_file: bool = False,
    **more: Any,
) -> Any:
    """Declare a field as an option. `may_name_file` marks text that is either a name or a file's path."""
    settings = {"rich_help_panel": heading, "metavar": metavar or None, "help": text, **more}
    return field(default=default, metadata={"typer": settings, "may_name_file": may_name_file})


def switch(heading: Heading, text: str) -> Any:
    """Declare a field as an option that takes no value."""
    return option(heading, "", text, default=False)


def option_fields(kind: type) -> list[Field[Any]]:
    """Return the fields of a dataclass that were declared as options."""
    return [each for each in fields(kind) if "typer" in each.metadata]


def given_values(options: Any) -> dict[str, Any]:
    """Return those of a dataclass's options that are not at their defaults."""
    declared = option_fields(type(options))
    return {each.name: value for each in declared if (value := getattr(options, each.name)) != each.default}


def flag_for(name: str) -> str:
    return "--" + name.replace("_", "-")


def with_options(
    kind: type, only: Collection[str] = (), without: Collection[str] = (), for_role: ForRole | None = None
) -> Callable[[Command], Command]:
    """Give a command an option for each field of `kind`, in place of each parameter of that type.

    With `for_role`, such a parameter is named after a role, which is the first field of its value.
    """
    chosen = [each for each in option_fields(kind) if each.name not in without]
    if only:
        chosen = [each for each in chosen if each.name in only]

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters
        replaced = [name for name, parameter in own.items() if parameter.annotation is kind]
        parameters = []
        for name, parameter in own.items():
            if name not in replaced:
                parameters.append(parameter)
                continue
            for each in chosen:
                changes = for_role(name, each, name == replaced[0]) if for_role else {}
                parameters.append(_parameter(f"{name}_{each.name}", each, **changes))

        @functools.wraps(command)
        def run(**values: Any) -> None:
            for name in replaced:
                given = {each.name: values.pop(f"{name}_{each.name}") for each in chosen}
                values[name] = kind(name, **given) if for_role else kind(**given)
            command(**values)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _parameter(name: str, declared: Field[Any], **changes: Any) -> inspect.Parameter:
    """Return the parameter from which Typer makes a field's option."""
    settings = declared.metadata["typer"] | changes
    flags = settings.pop("flags", [flag_for(declared.name)])
    annotation = Annotated[declared.type, typer.Option(*flags, **settings)]  # type: ignore[name-defined]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=declared.default, annotation=annotation
    )


class CommandWithHeadings(TyperCommand):
    """A command whose help lists its options under their headings."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[Any]] = {heading: [] for heading in ("Arguments", *Heading)}
        for parameter in self.get_params(ctx):
            heading = getattr(parameter, "rich_help_panel", None) or Heading.RUNNING
            if row := parameter.get_help_record(ctx):
                groups["Arguments" if parameter.param_type_name == "argument" else heading].append(row)
        for heading, rows in groups.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)
