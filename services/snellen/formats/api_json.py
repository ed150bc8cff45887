"""The JSON that users get: snake_case, with every field, and null for one that is not set."""

from typing import Any

import orjson
from google.protobuf import json_format
from google.protobuf.message import Message


def to_json(message: Message, *, indent: bool = False) -> bytes:
    fields = _with_nulls(message, with_defaults(message))
    return orjson.dumps(fields, option=orjson.OPT_INDENT_2 if indent else 0)


def with_defaults(message: Message) -> dict[str, Any]:
    """Spell out false and 0, which protobuf would leave out and a reader's script would miss."""
    return json_format.MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


def _with_nulls(message: Any, printed: Any) -> Any:
    """Return protobuf's `printed` form of the message, with None for each field that it left out."""
    if message.DESCRIPTOR.file.package == "google.protobuf":
        return printed
    whole = {}
    for field in message.DESCRIPTOR.fields:
        value = printed.get(field.name)
        nested = field.message_type
        if value is not None and nested is not None:
            source = getattr(message, field.name)
            if nested.GetOptions().map_entry:
                value = dict(sorted(value.items()))
                if nested.fields_by_name["value"].message_type is not None:
                    value = {key: _with_nulls(source[key], entry) for key, entry in value.items()}
            elif field.is_repeated:
                value = [_with_nulls(*pair) for pair in zip(source, value, strict=True)]
            else:
                value = _with_nulls(source, value)
        whole[field.name] = value
    return whole
