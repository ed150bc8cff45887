"""The JSON that users get: snake_case, with every field, and null for one that is not set."""

from typing import Any

import orjson
from google.protobuf import json_format
from google.protobuf.message import Message


def to_json(message: Message, *, indent: bool = False) -> bytes:
    fields = json_format.MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    return orjson.dumps(_with_nulls(message, fields), option=orjson.OPT_INDENT_2 if indent else 0)


def _with_nulls(message: Any, printed: Any) -> Any:
    if message.DESCRIPTOR.file.package == "google.protobuf":
        return printed
    whole = {}
    for field in message.DESCRIPTOR.fields:
        value, nested = printed.get(field.name), field.message_type
        if value is not None and nested is not None:
            source = getattr(message, field.name)
            if nested.GetOptions().map_entry:
                plain = nested.fields_by_name["value"].message_type is None
                value = {k: value[k] if plain else _with_nulls(source[k], value[k]) for k in sorted(value)}
            elif field.is_repeated:
                value = [_with_nulls(*pair) for pair in zip(source, value, strict=True)]
            else:
                value = _with_nulls(source, value)
        whole[field.name] = value
    return whole
