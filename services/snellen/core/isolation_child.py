"""The process behind `isolation.py`. It loads one function, and calls it until its pipe closes."""

import importlib.util
import json
import os
import pkgutil
import resource
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from snellen.core.lost_output import tolerate_lost_output

_LONGEST_ERROR = 2_000
_GRACE_SECONDS = 5


def load(target: str) -> Callable[..., object]:
    place, _, name = target.rpartition(":")
    if not place.endswith(".py"):
        function = pkgutil.resolve_name(target)
    else:
        path = Path(place).resolve()
        sys.path.insert(0, str(path.parent))  # for the files beside it, as when it is run as a script
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(spec.name, module)  # dataclasses and pickle look for it there
        spec.loader.exec_module(module)
        function = getattr(module, name)
    if not callable(function):
        raise TypeError(f"{name} is not a function")
    return function  # type: ignore[no-any-return]


def plain_value(value: Any) -> object:
    """Turn a number of NumPy or PyTorch into one of Python."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it returned a {type(value).__name__}, which is not JSON")


def failure_of(error: BaseException, target: str) -> bytes:
    """Describe an exception, with the last line of the function's own file that it passed through."""
    file = Path(target.rpartition(":")[0]).name
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename).name == file]
    place = f" ({file}, line {lines[-1]})" if lines else ""
    return json.dumps({"error": f"{type(error).__name__}: {error}"[:_LONGEST_ERROR] + place}).encode()


def relay(file: str) -> Callable[..., object]:
    """Return a stand-in for a notebook's scorer, which answers on the socket beside this file."""

    def call(*arguments: object) -> object:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(Path(file).with_name("socket")))
            connection.sendall(json.dumps(arguments).encode())
            connection.shutdown(socket.SHUT_WR)
            reply = json.load(connection.makefile("rb"))
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return json.loads(reply["result"])

    return call


@cache
def _runner() -> Any:
    """Return the one loop for all calls, since an async client stays bound to its first."""
    import asyncio  # most functions need none, and it adds half to the time that a child takes to start

    return asyncio.Runner()


def _set_timers(cpu_seconds: float, seconds: float) -> None:
    # Nothing handles these signals, so the kernel ends this process, even if its parent is gone.
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds)


def serve(pipe: Connection) -> None:
    settings = json.loads(pipe.recv_bytes())
    if memory := settings["memory_bytes"]:
        with suppress(ValueError, OSError):  # macOS does not enforce this limit, and may refuse it
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    try:
        function = load(settings["target"])
    except BaseException as error:
        pipe.send_bytes(failure_of(error, settings["target"]))
        return
    pipe.send_bytes(b"{}")
    while True:
        arguments = json.loads(pipe.recv_bytes())
        _set_timers(settings["cpu_seconds"], settings["seconds"] + _GRACE_SECONDS)
        try:
            result = function(*arguments)
            if isinstance(result, Coroutine):
                result = _runner().run(result)
            reply = json.dumps({"result": result}, default=plain_value).encode()
        except BaseException as error:  # sys.exit() too
            reply = failure_of(error, settings["target"])
        _set_timers(0, 0)
        pipe.send_bytes(reply)


if __name__ == "__main__":
    tolerate_lost_output()
    descriptor = int(sys.argv.pop())
    os.set_inheritable(descriptor, False)
    with suppress(EOFError, ConnectionError):
        serve(Connection(descriptor))
