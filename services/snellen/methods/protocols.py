"""A job's protocol, and whether two jobs measured the same thing."""

from collections.abc import Collection, Iterable, Mapping

import orjson

from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.core.messages import copy_of, digest, to_dict
from snellen.methods.registry import DOCUMENTED, METHODS
from snellen.v1.jobs_pb2 import JobSpec, Protocol
from snellen.v1.model_pb2 import Sampling
from snellen.v1.rubrics_pb2 import Revision

# Reasoning tags say how a model's replies are read, not what it is asked, and differ from model to model.
SETTINGS = [field.name for field in Sampling.DESCRIPTOR.fields if field.name != "reasoning_tags"]
_DEFAULT_SAMPLING = Sampling(temperature=0)
_FIRST_VERSION = "1"
_SHOWN_CHARS = 60


def protocol_of(spec: JobSpec, revision: Revision, versions: Mapping[str, str]) -> Protocol:
    """Return a new job's protocol, still without its judge and its id."""
    protocol = Protocol(revision=revision.id, item_count=revision.item_count, methods=versions)
    protocol.prompt = spec.prompt
    protocol.repeats = spec.repeats
    _set_sampling(protocol, spec)
    for method in DOCUMENTED.values():
        method.fill_protocol(protocol, spec, revision)
    return protocol


def complete(protocol: Protocol, spec: JobSpec, methods: Iterable[str]) -> None:
    """Add what an earlier release's protocol left out. Unusual settings then change its id."""
    if not protocol.methods:
        protocol.methods.update(dict.fromkeys(methods, _FIRST_VERSION))
        _set_sampling(protocol, spec)
        set_id(protocol)


def _set_sampling(protocol: Protocol, spec: JobSpec) -> None:
    if spec.model.HasField("sampling"):
        protocol.sampling.CopyFrom(spec.model.sampling)
        protocol.sampling.ClearField("reasoning_tags")


def drop_temperature(protocol: Protocol) -> None:
    """Record that the endpoint refused Snellen's default temperature, and so ran at one of its own."""
    protocol.sampling.ClearField("temperature")
    set_id(protocol)


def set_id(protocol: Protocol) -> None:
    """Hash the protocol. Defaults leave no mark, so jobs that were stored without them keep their places."""
    hashed = copy_of(protocol)
    hashed.ClearField("id")
    if hashed.sampling == _DEFAULT_SAMPLING:
        hashed.ClearField("sampling")
    for name in DOCUMENTED:
        if hashed.methods.get(name) == _FIRST_VERSION:
            del hashed.methods[name]
    protocol.id = digest(["protocol 1", to_dict(hashed)])[:16]


def basis_of(protocol: Protocol, method: str) -> tuple[object, ...]:
    """Return all in a protocol that decides how one method scores an answer."""
    is_judged = method not in METHODS or any(stage.role == "judge" for stage in METHODS[method].stages)
    fields = DOCUMENTED[method].protocol_fields if method in DOCUMENTED else ()
    version = protocol.methods.get(method, _FIRST_VERSION)
    return version, is_judged and protocol.judge_id, *(getattr(protocol, name) for name in fields)


def checked_vary(names: Iterable[str]) -> list[str]:
    """Return the settings that a gate is told to vary, as the API spells them."""
    settings = [name.replace("-", "_") for name in names]
    if unknown := [name for name in settings if name not in SETTINGS]:
        raise InvalidArgument(f"`gate.vary` cannot be {unknown[0][:80]!r}. It can be: {', '.join(SETTINGS)}.")
    return sorted(set(settings))


def differences(before: Sampling, after: Sampling) -> dict[str, str]:
    """Return each setting that differs, with a phrase such as "temperature 0.7 to 0"."""
    earlier = to_dict(before)
    now = to_dict(after)
    return {
        name: f"{name} {shown_setting(earlier.get(name))} to {shown_setting(now.get(name))}"
        for name in SETTINGS
        if earlier.get(name) != now.get(name)
    }


def shown_setting(value: object) -> str:
    if value is None:
        return "none"
    text = (
        f"{value:g}"
        if isinstance(value, float)
        else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
    )
    return text if len(text) <= _SHOWN_CHARS else text[: _SHOWN_CHARS - 3] + "..."


def unlike(before: Sampling, after: Sampling, vary: Collection[str]) -> str:
    """Return why two jobs cannot be gated against each other, or "" if all that differs is meant to."""
    differing = {name: phrase for name, phrase in differences(before, after).items() if name not in vary}
    if not differing:
        return ""
    return (
        f"The model's settings differ from the reference's: {'; '.join(differing.values())}. Use the "
        f"same, or to measure that change, set `gate.vary` to {' and '.join(differing)}."
    )


def check_alike(before: Sampling, after: Sampling, vary: Collection[str]) -> None:
    if why := unlike(before, after, vary):
        raise FailedPrecondition(why, "SETTINGS_DIFFER")


def check_unchanged(whose: str, earlier: Protocol, now: Protocol, unchanged: int, changed: list[str]) -> None:
    """Raise unless a reference answered every item as it is now, or after an edit at least half of them."""
    has_lower_limit = bool(earlier.selection) and earlier.item_count < now.item_count
    edited = earlier.revision not in ("", now.revision) and not has_lower_limit
    if not changed or (edited and unchanged >= len(changed)):
        return
    which = f"{len(changed):,} of the {unchanged + len(changed):,} items, such as {changed[0]!r}"
    if edited:
        advice = "A gate needs at least half of them unchanged. Evaluate the reference's model again."
    else:
        advice = "It must have the same prompt and `circular` setting, and no lower limit or early stop."
    raise FailedPrecondition(
        f"{whose} lacks {which}, or had other images or prompts. {advice}", "INPUTS_DIFFER"
    )
