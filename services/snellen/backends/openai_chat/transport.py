"""HTTP requests to one OpenAI-compatible endpoint, with its key, proxy, certificates and time limit."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import aiohttp
from yarl import URL

from snellen.backends import connections
from snellen.backends.openai_chat import credentials, replies
from snellen.backends.openai_chat.errors import Refusal, read_refusal
from snellen.core import limits
from snellen.core.chat import Blame, Fault
from snellen.core.text import storable
from snellen.v1.model_pb2 import Model

_TIMEOUT_SECONDS = 600
_FILE_SECONDS = 1_800


class Transport:
    def __init__(self, model: Model, sessions: connections.Sessions) -> None:
        self._sessions = sessions
        self._seconds = model.limits.timeout_seconds or _TIMEOUT_SECONDS
        self._secrets = credentials.secrets_of(model)
        self._options: dict[str, Any] = {
            "headers": credentials.headers_of(model),
            # The server's own proxy would connect to whatever a user names, unchecked.
            "proxy": (model.credentials.proxy or None) if sessions.guard else connections.proxy_for(model),
            "ssl": connections.trust(model.connection.ca_certificates),
            "timeout": connections.timeout_of(self._seconds),
            "allow_redirects": False,
        }

    @asynccontextmanager
    async def request(
        self, method: str, url: URL, body: Any = None, *, is_file: bool = False
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send a request. If the connection fails, then or while the reply is read, `Fault` is raised.

        With `is_file`, the time limit is that for moving a large file, and not that for a model's reply.
        """
        seconds = _FILE_SECONDS if is_file else self._seconds
        options = self._options
        if is_file:
            options = options | {"timeout": connections.timeout_of(seconds)}
        if is_file and isinstance(body, aiohttp.Payload):
            options = options | {"headers": options["headers"] | {"Content-Type": body.content_type}}
        with connections.as_faults(seconds):
            async with self._sessions.get().request(method, url, data=body, **options) as response:
                yield response

    def refusal(self, status: int, headers: Mapping[str, str], body: bytes) -> Refusal:
        """Read an error reply, without any secret that it repeats."""
        # Secrets go before the message is shortened, which could leave half a key.
        text = self.scrub(body.decode(errors="replace"))
        refusal = read_refusal(status, headers, replies.parse(text.encode()), text)
        return replace(refusal, message=self.scrub(storable(refusal.message)))

    def scrub(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text


async def read_body(response: aiohttp.ClientResponse) -> bytes:
    chunks = []
    size = 0
    async for chunk in response.content.iter_any():
        size += len(chunk)
        check_size(size)
        chunks.append(chunk)
    return b"".join(chunks)


async def read_lines(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """Yield a body's lines as they come. aiohttp's own reader refuses a line of more than 128 KiB."""
    pending = bytearray()
    async for chunk in response.content.iter_any():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(pending + end)
            pending.clear()
        pending += rest
        check_size(len(pending))
    if pending:
        yield bytes(pending)


def check_size(size: int) -> None:
    if size > limits.REPLY_BYTES:
        detail = f"the reply is over the limit of {limits.REPLY_BYTES // limits.MIB} MiB"
        raise Fault(Blame.ITEM, "reply_too_large", detail)
