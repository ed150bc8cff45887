"""Answers for a Python function on a Unix socket: each call is a connection, with JSON each way.

It runs on a thread of a client that has the function, or as a process that loads it from a file.
"""

import asyncio
import inspect
import json
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from snellen.core.isolation_child import failure_of, load
from snellen.core.lost_output import tolerate_lost_output

Answer = Callable[[list[dict[str, Any]]], Any]
_IDLE_SECONDS = 30  # after which a process ends, and frees whatever its function has loaded


class FunctionServer:
    def __init__(self, function: Answer, target: str) -> None:
        self._function = function
        self._target = target
        self.open_calls = 0
        self.all_calls = 0

    async def listen(self, path: str) -> asyncio.Server:
        return await asyncio.start_unix_server(self._serve, path, backlog=4_096)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.open_calls += 1
        self.all_calls += 1
        try:
            reply = json.dumps({"result": await self._answer(json.loads(await reader.read()))}).encode()
        except (Exception, SystemExit) as error:
            reply = failure_of(error, self._target)
        self.open_calls -= 1
        writer.write(reply)
        writer.close()
        with suppress(ConnectionError):  # the call has timed out
            await writer.wait_closed()

    async def _answer(self, messages: list[dict[str, Any]]) -> str:
        called: Future[Any] = Future()

        def call() -> None:
            try:
                called.set_result(self._function(messages))
            except BaseException as error:  # StopIteration too, which asyncio cannot pass on
                is_ordinary = isinstance(error, Exception) and not isinstance(error, StopIteration)
                called.set_exception(error if is_ordinary else RuntimeError(repr(error)))

        # A daemon, unlike an executor's thread, does not keep a stuck function's process from ending.
        threading.Thread(target=call, daemon=True).start()
        text = await asyncio.wrap_future(called)
        if inspect.isawaitable(text):
            text = await text
        if not isinstance(text, str):
            raise TypeError(f"it must return text, not {type(text).__name__}")
        return text


async def _run(server: FunctionServer, path: str, ready: int) -> None:
    async with await server.listen(path):
        os.close(ready)
        seen = -1
        while server.open_calls or server.all_calls != seen:
            seen = server.all_calls
            await asyncio.sleep(_IDLE_SECONDS)


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def main(target: str, path: str) -> None:
    """Serve a file's function. Standard output closes when it is ready, after any error that it has met."""
    ready = os.dup(1)
    os.dup2(2, 1)  # what the function prints must not spoil the command's own output
    tolerate_lost_output()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        function = load(target)
    except BaseException as error:
        os.write(ready, failure_of(error, target))
    else:
        asyncio.run(_run(FunctionServer(function, target), path, ready))
    os._exit(0)


if __name__ == "__main__":
    target, path = sys.argv[1:]
    del sys.argv[1:]
    main(target, path)
