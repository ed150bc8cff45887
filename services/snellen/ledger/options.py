"""Keeps a worker away from a run that sets an option which the worker's release does not know.

An option is a field or an enum value of the API, by its full name. A run stores those that it sets, and a
worker those that it knows. So a new field of a spec is covered with no further code.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from snellen.core.calls import Options
from snellen.v1 import builds_pb2, jobs_pb2, rubrics_pb2

_OURS = "snellen."
_DESCRIBE_RUNS = (jobs_pb2.JobSpec, jobs_pb2.Protocol, rubrics_pb2.Revision, builds_pb2.BuildSpec)


def set_in(message: Message) -> Iterator[str]:
    """Yield the options that a message sets, at any depth."""
    for field, value in message.ListFields():
        yield field.full_name
        if isinstance(value, Mapping):
            value = value.values()
        for each in value if field.is_repeated else [value]:
            if isinstance(each, Message) and each.DESCRIPTOR.full_name.startswith(_OURS):
                yield from set_in(each)
            elif field.enum_type:
                yield f"{field.full_name}={each}"


@cache
def known() -> frozenset[str]:
    """Return every option that this release knows, with the names of its participants' own options."""
    names = set(Options.__annotations__)
    unread: list[Descriptor] = [kind.DESCRIPTOR for kind in _DESCRIBE_RUNS]
    while unread:
        for field in unread.pop().fields:
            if field.full_name in names:
                continue
            names.add(field.full_name)
            if field.enum_type:
                names.update(f"{field.full_name}={value.number}" for value in field.enum_type.values)
            if field.message_type and field.message_type.full_name.startswith(_OURS):
                unread.append(field.message_type)
    return frozenset(names)


def unknown(options: Iterable[str]) -> list[str]:
    return sorted(set(options) - known())
