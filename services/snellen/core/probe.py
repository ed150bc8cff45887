"""The one small call that tries an endpoint before a job."""

import json
import re
import struct
import zlib

from snellen.core.chat import Outcome, Picture, Prompt, Reply
from snellen.core.prompts import closed_object

# A colour that a model which sees nothing is unlikely to guess, at a size that vision encoders accept.
_RGB, _SIDE = (0, 170, 0), 224
_COLOUR = re.compile(r"green|\blime\b|emerald|\bverde\b|\bvert\b|grün|绿|緑", re.IGNORECASE)


def probe_prompt(with_picture: bool, with_schema: bool) -> Prompt:
    text = "What colour fills this picture?" if with_picture else "What colour is fresh grass?"
    pictures = (_plain_picture(),) if with_picture else ()
    if not with_schema:
        return Prompt(f"{text} Reply with one word.", pictures)
    text += ' Reply with only this JSON: {"colour": <one word>}'
    return Prompt(text, pictures, closed_object(colour={"type": "string"}))


def probe_warnings(prompt: Prompt, reply: Reply) -> list[str]:
    """What the reply suggests is wrong with the endpoint. None of it is sure enough to stop a job."""
    if prompt.moderation:
        return []
    if reply.outcome in (Outcome.REFUSED, Outcome.FILTERED):
        return ["The endpoint refused a harmless probe. Each item that it refuses counts against it."]
    if reply.outcome is Outcome.EMPTY:
        return ["The endpoint's reply to the probe was empty. A model that reasons may need more tokens."]
    if reply.outcome is Outcome.CUT_OFF and not _COLOUR.search(reply.text):
        return ["The endpoint's reply to the probe was cut off at the token limit."]
    warnings = []
    said = json.dumps(" ".join(reply.text[:400].split())[:80], ensure_ascii=False)
    if prompt.pictures and not _COLOUR.search(reply.text):
        warnings.append(f"The endpoint may drop images: asked the colour of a green picture, it said {said}.")
    if prompt.schema and "{" not in reply.text:
        warnings.append(f"The endpoint may not give readable verdicts: asked for JSON, it said {said}.")
    return warnings


def _plain_picture() -> Picture:
    """Written by hand, because importing Pillow would cost more than the rest of the probe."""

    def chunk(content: bytes) -> bytes:
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", _SIDE, _SIDE, 8, 2, 0, 0, 0)
    rows = b"IDAT" + zlib.compress((b"\0" + bytes(_RGB) * _SIDE) * _SIDE)
    return Picture("image/png", b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(rows) + chunk(b"IEND"))
