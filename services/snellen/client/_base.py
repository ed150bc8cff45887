"""What the parts of the client share."""

import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from snellen.client._channel import AnyPath as AnyPath
from snellen.client._channel import Channel

WATCH_SECONDS = 30
WATCH_GAP_SECONDS = 0.2


class Calls:
    """Some of the API's calls, made through one channel."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._call = channel.call
        self._pages = channel.pages

    def _watch(self, method: Any, request: Any) -> Iterator[Any]:
        """Yield what a long poll watches, now and after each change."""
        request.timeout_seconds = WATCH_SECONDS
        while True:
            seen = self._call(method, request, 2 * WATCH_SECONDS)
            yield seen
            request.etag = seen.etag
            time.sleep(WATCH_GAP_SECONDS)


def new_request_id() -> str:
    """Return an id that makes one request safe to send again."""
    return uuid.uuid4().hex


def scorer_path(scorer: str) -> str:
    """Give a scorer's file a path that holds in the server's folder too."""
    return str(Path(scorer).absolute()) if ".py:" in scorer else scorer
