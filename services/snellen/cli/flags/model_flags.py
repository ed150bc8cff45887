"""The options that name a model. Each role has them all: --url, --judge-url, --baseline-url and so on."""

import json
from dataclasses import Field, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from snellen.cli.flags.option_sets import Heading, flag_for, given_values, option, switch, with_options
from snellen.cli.flags.options import from_environment, pairs, positive, read_text
from snellen.core.errors import InvalidArgument
from snellen.core.urls import with_api
from snellen.v1.jobs_pb2 import JudgePrompts, ModelAccess
from snellen.v1.model_pb2 import Connection, Credentials, Limits, Model, Prices, ReasoningTags, Sampling

ROLES = ("model", "judge", "baseline")
# The options that say how an endpoint is reached, and so cannot change what it says.
ACCESS = (
    *("api_key_env", "api_key_command", "api_key_header", "header", "header_env", "proxy", "ca_file"),
    *("concurrency", "requests_per_minute", "tokens_per_minute", "timeout", "other_name"),
)
_SHOWN_FOR_EVERY_ROLE = ("url", "model", "endpoint", "api_key_env", "concurrency", "batch")
_FIRST_RUN_FLAGS = ("--url", "--model", "--judge", "--judge-url", "--judge-model", "--judge-api-key-env")
_MODEL = Heading.MODEL
_SAMPLING = Heading.SAMPLING
_ACCESS = Heading.ACCESS


@dataclass(slots=True)
class ModelFlags:
    """One role's options. A field here is also a key of that role's table in a suite file."""

    role: str
    url: str | None = option(_MODEL, "URL", "The {role}'s base URL, such as http://host:8000/v1.")
    model: str | None = option(_MODEL, "NAME", "The {role}'s name at that URL.")
    api_key_env: str | None = option(_MODEL, "VAR", "The environment variable with the {role}'s key.")
    endpoint: str | None = option(_MODEL, "NAME", "A named endpoint, in place of a URL and a name.")
    local: str | None = option(_MODEL, "HF_ID", "A Hugging Face model to run on the CPU, in place of a URL.")
    function: str | None = option(_MODEL, "FILE.py:NAME", "A Python function, in place of a URL.")
    api: str | None = option(
        _MODEL, "chat|responses|messages", "The URL's API.  [default: by its path, else chat]"
    )
    concurrency: int | None = option(
        _MODEL, "N", "The {role}'s calls in flight at once.  [default: as many as help]", callback=positive
    )
    max_tokens: int | None = option(
        _SAMPLING, "N", "The longest reply.  [default: the endpoint's]", callback=positive
    )
    temperature: float | None = option(_SAMPLING, "X", "[default: 0]")
    system_prompt: str | None = option(_SAMPLING, "TEXT", "A system message for every request.")
    extra_body: str | None = option(
        _SAMPLING, "JSON", """More fields for every request, such as '{{"seed": 1}}'."""
    )
    max_image_side: int | None = option(
        _SAMPLING, "PIXELS", "Scale larger images down to this.", callback=positive
    )
    image_detail: str | None = option(_SAMPLING, "low|high|original|auto", "The `detail` of each image.")
    reasoning_tags: list[str] | None = option(
        _SAMPLING, "OPEN...CLOSE", "Unusual tags around the {role}'s reasoning, such as '<plan>...</plan>'."
    )
    other_name: list[str] | None = option(
        _ACCESS, "NAME", "Accept replies that name this model; * is any text. May be repeated."
    )
    api_key_command: str | None = option(
        _ACCESS, "COMMAND", "A command that prints the key. It is run again when a key is refused."
    )
    api_key_header: str | None = option(_ACCESS, "NAME", "The header for the key, such as Azure's api-key.")
    header: list[str] | None = option(_ACCESS, "NAME:VALUE", "An extra header. May be repeated.")
    header_env: list[str] | None = option(
        _ACCESS, "NAME=VAR", "An extra header, from an environment variable."
    )
    proxy: str | None = option(_ACCESS, "URL", "An HTTP proxy.  [default: HTTPS_PROXY or HTTP_PROXY]")
    ca_file: Path | None = option(_ACCESS, "FILE", "PEM certificates of a private authority.")
    requests_per_minute: int | None = option(_ACCESS, "N", "A limit to keep to.", callback=positive)
    tokens_per_minute: int | None = option(_ACCESS, "N", "A limit to keep to.", callback=positive)
    timeout: float | None = option(_ACCESS, "SECONDS", "For one whole request.  [default: 600]")
    prices: str | None = option(
        _ACCESS, "IN,OUT[,CACHED]", "What a million prompt, completion and cached prompt tokens cost."
    )
    batch: bool = switch(_ACCESS, "Use the endpoint's Batch API: half the price, within a day.")

    def flag(self, name: str) -> str:
        """Return the flag that sets one of this role's fields."""
        if self.role == "model":
            return flag_for(name)
        if self.role == "judge" and name == "endpoint":
            return "--judge"
        return flag_for(f"{self.role}_{name}")

    def is_given(self) -> bool:
        return bool(given_values(self))

    def has_source(self) -> bool:
        return bool(self.url or self.endpoint or self.local or self.function)

    def to_model(self) -> Model:
        sources = [
            self.flag(name) for name in ("url", "endpoint", "local", "function") if getattr(self, name)
        ]
        if len(sources) > 1:
            raise InvalidArgument(f"Give {sources[0]} or {sources[1]}, not both.")
        if bool(self.url) != bool(self.model) and not self.function:
            raise InvalidArgument(f"{self.flag('url')} and {self.flag('model')} go together.")
        if self.api and not self.url:
            raise InvalidArgument(f"{self.flag('api')} needs {self.flag('url')}.")
        model = Model(sampling=self._sampling(), prices=self._prices(), batch=self.batch)
        if self.url and self.model:
            model.url = with_api(self.url, self.api) if self.api else self.url
            model.name = self.model
        elif self.function:
            model.function = str(Path(self.function).absolute())  # `snellen up` may run in another folder
            model.name = self.model or ""
        elif self.role == "judge" and self.endpoint == "local":
            model.local = "default"
        elif self.endpoint:
            model.endpoint = self.endpoint
        elif self.local:
            model.local = self.local
        for part, value in self.to_access().ListFields():
            getattr(model, part.name).CopyFrom(value)
        return model

    def to_access(self) -> ModelAccess:
        """Return the settings that say how the endpoint is reached. A part with nothing set is absent."""
        credentials = self._credentials()
        limits = Limits(
            concurrency=self.concurrency or 0,
            requests_per_minute=self.requests_per_minute or 0,
            tokens_per_minute=self.tokens_per_minute or 0,
            timeout_seconds=self.timeout or 0,
        )
        connection = Connection(
            api_key_header=self.api_key_header or "",
            ca_certificates=read_text(self.ca_file) if self.ca_file else "",
            other_names=self.other_name,
        )
        return ModelAccess(
            credentials=credentials if credentials.ByteSize() else None,
            limits=limits if limits.ByteSize() else None,
            connection=connection if connection.ByteSize() else None,
        )

    def _credentials(self) -> Credentials:
        headers = pairs(self.flag("header"), self.header, ":=")
        for name, variable in pairs(self.flag("header_env"), self.header_env).items():
            headers[name] = from_environment(self.flag("header_env"), variable)
        credentials = Credentials(
            headers=headers, proxy=self.proxy or "", api_key_command=self.api_key_command or ""
        )
        if self.api_key_command and self.api_key_env:
            raise InvalidArgument(
                f"Give {self.flag('api_key_env')} or {self.flag('api_key_command')}, not both."
            )
        if self.api_key_env is not None:
            credentials.api_key = from_environment(self.flag("api_key_env"), self.api_key_env)
        return credentials

    def _sampling(self) -> Sampling | None:
        sampling = Sampling(
            temperature=self.temperature,
            max_tokens=self.max_tokens,
            system_prompt=self.system_prompt or "",
            max_image_side=self.max_image_side or 0,
            image_detail=self.image_detail or "",
            reasoning_tags=[self._parse_tags(text) for text in self.reasoning_tags or ()],
        )
        if self.extra_body is not None:
            sampling.extra_body.SetInParent()
            sampling.extra_body.update(self._parse_extra_body(self.extra_body))
        return sampling if sampling.ByteSize() else None

    def _parse_tags(self, text: str) -> ReasoningTags:
        opening, _, closing = text.partition("...")
        if not opening.strip() or not closing.strip():
            raise InvalidArgument(
                f"{self.flag('reasoning_tags')} takes two tags with ... between them: '<plan>...</plan>'."
            )
        return ReasoningTags(opening=opening.strip(), closing=closing.strip())

    def _parse_extra_body(self, text: str) -> dict[str, Any]:
        try:
            body = json.loads(text, parse_constant=int)  # which refuses NaN and Infinity
        except ValueError:
            body = None
        if not isinstance(body, dict):
            example = '{"seed": 1}'
            raise InvalidArgument(f"{self.flag('extra_body')} takes a JSON object, such as '{example}'.")
        return body

    def _prices(self) -> Prices | None:
        if self.prices is None:
            return None
        try:
            figures = [float(figure) for figure in self.prices.split(",")]
        except ValueError:
            figures = []
        if len(figures) not in (2, 3):
            raise InvalidArgument(
                f"{self.flag('prices')} takes two numbers, such as 2.5,10, and a third for cached prompts."
            )
        cached = figures[2] if len(figures) == 3 else None
        return Prices(prompt=figures[0], completion=figures[1], cached_prompt=cached)


def _for_role(role: str, declared: Field[Any], is_first: bool) -> dict[str, Any]:
    """Word one of a role's options. The help lists the rarer ones for the command's first role only."""
    flag = ModelFlags(role).flag(declared.name)
    changes: dict[str, Any] = {
        "flags": [flag],
        "help": declared.metadata["typer"]["help"].format(role=role),
        "hidden": not is_first and declared.name not in _SHOWN_FOR_EVERY_ROLE,
    }
    if flag == "--judge":
        changes.update(
            metavar="NAME|local", help="A named endpoint as the judge, or `local` for the CPU judge."
        )
    if flag in _FIRST_RUN_FLAGS:
        changes["rich_help_panel"] = Heading.FIRST_RUN
    elif role != "model":
        changes["rich_help_panel"] = Heading[role.upper()]
    return changes


with_model_flags = partial(with_options, ModelFlags, for_role=_for_role)


def model_named(name: str, max_tokens: int | None = None) -> Model | None:
    """Return the model that one word names: a named endpoint, `local`, or `local:HF_ID`."""
    if not name:
        return None
    if name == "local":
        return Model(local="default")
    model = Model(local=name.removeprefix("local:")) if name.startswith("local:") else Model(endpoint=name)
    if max_tokens:
        model.sampling.max_tokens = max_tokens
    return model


def judge_prompts(paths: list[Path] | None) -> JudgePrompts | None:
    """Read a judge's prompts. A template's placeholders tell which kind of call it is for."""
    templates: dict[str, str] = {}
    for path in paths or ():
        text = read_text(path)
        if not text.strip():
            raise InvalidArgument(f"{path} is empty.")
        kind = "pairwise" if "{answer_a}" in text or "{answer_b}" in text else "rubric"
        if templates.setdefault(kind, text) != text:
            raise InvalidArgument(f"--judge-prompt was given two {kind} prompts.")
    return JudgePrompts(**templates) if templates else None
