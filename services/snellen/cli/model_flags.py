"""The options that name a model. Each role has them all: --url, --judge-url, --baseline-url and so on."""

import functools
import inspect
import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from snellen.cli.options import from_environment, pairs, positive, read_text
from snellen.core.errors import InvalidArgument

if TYPE_CHECKING:
    from snellen.v1.jobs_pb2 import JudgePrompts, ModelAccess
    from snellen.v1.model_pb2 import Model

ACCESS = (
    *("api_key_env", "concurrency", "api_key_header", "header", "header_env", "proxy", "ca_file"),
    *("requests_per_minute", "tokens_per_minute", "timeout"),
)
_ALWAYS_SHOWN = ("url", "model", "endpoint", "api_key_env", "concurrency")


def _flag(metavar: str, text: str, **options: Any) -> Any:
    return field(default=None, metadata={"metavar": metavar, "help": text, **options})


@dataclass(slots=True)
class ModelFlags:
    role: str
    url: str | None = _flag("URL", "The {role}'s OpenAI-compatible base, such as http://host:8000/v1.")
    model: str | None = _flag("NAME", "The {role}'s name at that URL.")
    endpoint: str | None = _flag("NAME", "A named endpoint, in place of a URL and a name.")
    local: str | None = _flag("HF_ID", "A Hugging Face model to run on the CPU, in place of a URL.")
    api_key_env: str | None = _flag("VAR", "The environment variable with the {role}'s key.")
    concurrency: int | None = _flag(
        "N", "The {role}'s calls in flight at once.  [default: 8]", callback=positive
    )
    max_tokens: int | None = _flag("N", "The longest reply.  [default: the endpoint's]", callback=positive)
    temperature: float | None = _flag("X", "[default: 0]")
    system_prompt: str | None = _flag("TEXT", "A system message for every request.")
    extra_body: str | None = _flag("JSON", """More fields for every request, such as '{{"seed": 1}}'.""")
    max_image_side: int | None = _flag("PIXELS", "Scale larger images down to this.", callback=positive)
    api_key_header: str | None = _flag("NAME", "The header for the key, such as Azure's api-key.")
    header: list[str] | None = _flag("NAME:VALUE", "An extra header. May be repeated.")
    header_env: list[str] | None = _flag("NAME=VAR", "An extra header, from an environment variable.")
    proxy: str | None = _flag("URL", "An HTTP proxy.  [default: HTTPS_PROXY or HTTP_PROXY]")
    ca_file: Path | None = _flag("FILE", "PEM certificates of a private authority.")
    requests_per_minute: int | None = _flag("N", "A limit to keep to.", callback=positive)
    tokens_per_minute: int | None = _flag("N", "A limit to keep to.", callback=positive)
    timeout: float | None = _flag("SECONDS", "For one whole request.  [default: 600]")
    prices: str | None = _flag("IN,OUT", "What a million prompt and completion tokens cost.")

    def flag(self, name: str) -> str:
        if (self.role, name) == ("judge", "endpoint"):
            return "--judge"
        return "--" + ("" if self.role == "model" else f"{self.role}-") + name.replace("_", "-")

    def is_given(self) -> bool:
        return any(getattr(self, each.name) is not None for each in fields(self)[1:])

    def has_source(self) -> bool:
        return bool(self.url or self.endpoint or self.local)

    def to_model(self) -> "Model":
        from snellen.v1.model_pb2 import Model, Sampling

        sources = [self.flag(name) for name in ("url", "endpoint", "local") if getattr(self, name)]
        if len(sources) > 1:
            raise InvalidArgument(f"Give {sources[0]} or {sources[1]}, not both.")
        if bool(self.url) != bool(self.model):
            raise InvalidArgument(f"{self.flag('url')} and {self.flag('model')} go together.")
        settings = self._values("temperature", "max_tokens", "system_prompt", "max_image_side")
        settings["extra_body"] = self._extra_body()
        model = Model(**self._values(name="model", url="url", local="local", endpoint="endpoint"))
        if self.role == "judge" and self.endpoint == "local":
            model.local = "default"
        if (sampling := Sampling(**settings)).ByteSize():
            model.sampling.CopyFrom(sampling)
        for each, value in self.to_access().ListFields():
            getattr(model, each.name).CopyFrom(value)
        if self.prices is not None:
            try:
                model.prices.prompt, model.prices.completion = map(float, self.prices.split(","))
            except ValueError:
                raise InvalidArgument(f"{self.flag('prices')} takes two numbers, such as 2.5,10.") from None
        return model

    def to_access(self) -> "ModelAccess":
        from snellen.v1.jobs_pb2 import ModelAccess
        from snellen.v1.model_pb2 import Connection, Credentials, Limits

        headers = pairs(self.flag("header"), self.header, ":=")
        for name, variable in pairs(self.flag("header_env"), self.header_env).items():
            headers[name] = from_environment(self.flag("header_env"), variable)
        key = (
            from_environment(self.flag("api_key_env"), self.api_key_env)
            if self.api_key_env is not None
            else ""
        )
        parts: dict[str, Any] = {
            "credentials": Credentials(api_key=key, headers=headers, proxy=self.proxy or ""),
            "limits": Limits(
                **self._values(
                    "concurrency", "requests_per_minute", "tokens_per_minute", timeout_seconds="timeout"
                )
            ),
            "connection": Connection(
                api_key_header=self.api_key_header or "",
                ca_certificates=read_text(self.ca_file) if self.ca_file else "",
            ),
        }
        return ModelAccess(**{name: part for name, part in parts.items() if part.ByteSize()})

    def _values(self, *same: str, **renamed: str) -> dict[str, Any]:
        """As a message's fields, for which None means absent."""
        return {
            name: getattr(self, own) for name, own in (dict(zip(same, same, strict=True)) | renamed).items()
        }

    def _extra_body(self) -> dict[str, Any] | None:
        if self.extra_body is None:
            return None
        try:
            body = json.loads(self.extra_body, parse_constant=int)
        except ValueError:
            body = None
        if not isinstance(body, dict):
            raise InvalidArgument(
                f"""{self.flag("extra_body")} takes a JSON object, such as '{{"seed": 1}}'."""
            )
        return body


def with_model_flags(only: Collection[str] = (), without: Collection[str] = ()) -> Callable[[Any], Any]:
    """Turns each of a command's `ModelFlags` parameters, named after its role, into that role's options."""
    chosen = [
        each
        for each in fields(ModelFlags)[1:]
        if each.name in (only or [each.name]) and each.name not in without
    ]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        given = inspect.signature(command).parameters.values()
        roles = [each.name for each in given if each.annotation is ModelFlags]
        parameters = []
        for parameter in given:
            parameters += (
                _options(parameter.name, chosen, roles[0]) if parameter.name in roles else [parameter]
            )

        @functools.wraps(command)
        def run(**values: Any) -> None:
            flags = {
                role: ModelFlags(role, **{f.name: values.pop(f"{role}_{f.name}") for f in chosen})
                for role in roles
            }
            command(**values, **flags)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _options(role: str, chosen: list[Any], first_role: str) -> list[inspect.Parameter]:
    made = []
    for each in chosen:
        options: dict[str, Any] = dict(
            each.metadata, hidden=role != first_role and each.name not in _ALWAYS_SHOWN
        )
        options["help"] = options["help"].format(role=role)
        if (role, each.name) == ("judge", "endpoint"):
            options.update(metavar="NAME|local", help="A named endpoint, or `local` for the CPU judge.")
        annotation = Annotated[each.type, typer.Option(ModelFlags(role).flag(each.name), **options)]  # type: ignore[name-defined]
        made.append(
            inspect.Parameter(
                f"{role}_{each.name}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    return made


def judge_prompts(paths: list[Path] | None) -> "JudgePrompts | None":
    """A template's placeholders tell which kind of call it is for."""
    from snellen.v1.jobs_pb2 import JudgePrompts

    templates: dict[str, str] = {}
    for path in paths or ():
        if not (text := read_text(path)).strip():
            raise InvalidArgument(f"{path} is empty.")
        kind = "pairwise" if "{answer_a}" in text or "{answer_b}" in text else "rubric"
        if templates.setdefault(kind, text) != text:
            raise InvalidArgument(f"--judge-prompt was given two {kind} prompts.")
    return JudgePrompts(**templates) if templates else None
