"""Calls a function in a child process, under a time limit, without making any caller wait for another.

A thread cannot be stopped, and SymPy or a team's scorer may compute for ever, or crash. A process can be
killed. Each call takes an idle child or starts a new one, so only `Turns` decides how many run at once.
"""

import ast
import asyncio
import atexit
import hashlib
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from snellen.core.errors import SnellenError

T = TypeVar("T")
LOAD_SECONDS = 120.0  # to import the function's module, which may load a model
RUNS_AT_ONCE = 4  # of one tenant, in one worker
_MOST_IDLE = 8
_MOST_THREADS = 1024


class IsolatedError(SnellenError):
    """The function gave no result. `reason` is NOT_LOADED, RAISED, TIMEOUT or CRASHED."""


@dataclass(frozen=True)
class Isolated:
    """A function that runs in a child process. Its arguments and its result travel as JSON.

    `target` is "FILE.py:NAME" or "MODULE:NAME". A child loads it once, and serves many calls.
    """

    target: str
    seconds: float  # for one call, by the clock
    cpu_seconds: float = 0  # for one call. Unlike `seconds`, it ends the same calls on a busy machine.
    memory_bytes: int = 0
    version: str = ""  # a child that loaded another version is not used again

    def __call__(self, *arguments: object) -> Any:
        """Return the function's result, or raise `IsolatedError`. This blocks, so call it from a thread."""
        child = _take_idle(self) or _Child(self)
        reply = child.exchange(arguments, self.seconds)
        _keep_idle(child)
        if "error" in reply:
            raise IsolatedError(reply["error"], reason="RAISED")
        return reply["result"]

    def load(self) -> None:
        """Load the function ahead of its first call. Raise `IsolatedError` if that fails."""
        _keep_idle(_take_idle(self) or _Child(self))


def source_version(target: str) -> str:
    """Return a hash of the source of "FILE.py:NAME", or "" if the target names no file that can be read."""
    place = target.rpartition(":")[0]
    with suppress(OSError):
        if place.endswith(".py"):
            sources = [file.read_bytes() for file in source_files(Path(place).resolve())]
            return hashlib.sha256(b"\0".join(sources)).hexdigest()[:16]
    return ""


def source_files(script: Path) -> list[Path]:
    """Return a script and the Python files that it imports from beside it, directly or not.

    The standard library's `modulefinder` crashes on a folder that has no __init__.py.
    """
    found = [script]
    for importer in found:  # which grows meanwhile
        with suppress(SyntaxError, ValueError):  # that is for the import to report
            for module in _imported(importer, script.parent):
                files = (module / "__init__.py", module.with_suffix(".py"))
                found += [file for file in files if file not in found and file.is_file()]
    return sorted(found)


def _imported(importer: Path, root: Path) -> Iterator[Path]:
    """Yield where each module or package that a file imports would be, if it is under `root`."""
    for node in ast.walk(ast.parse(importer.read_bytes())):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        start = root
        package = []
        if isinstance(node, ast.ImportFrom):
            start = importer.parents[: node.level][-1] if node.level else root
            package = node.module.split(".") if node.module else []
        for alias in node.names:
            parts = [*package, *alias.name.split(".")]
            yield from (start.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1))


class Turns:
    """Runs blocking work in threads: one piece of a run at a time, and a few runs of each tenant.

    Slow work therefore holds up its own run, and never another tenant's.
    """

    def __init__(self) -> None:
        # The event loop's own pool is small, and is shared with everything else that a process does.
        self._threads = ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="turn")
        self._runs: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
        self._tenants: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

    async def run(self, tenant: Hashable, run: Hashable, work: Callable[[], T]) -> T:
        run_turn = self._runs.setdefault(run, asyncio.Lock())
        tenant_turn = self._tenants.setdefault(tenant, asyncio.Semaphore(RUNS_AT_ONCE))
        async with run_turn, tenant_turn:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)


class _Child:
    def __init__(self, function: Isolated) -> None:
        self.function = function
        self._pipe, far_end = Pipe()
        with far_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "snellen.core.isolation_child", str(far_end.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=2,  # what the function prints must not spoil the command's own output
                pass_fds=[far_end.fileno()],
                start_new_session=True,
            )
        loaded = self.exchange(asdict(function), LOAD_SECONDS)
        if "error" in loaded:
            self.stop()
            raise IsolatedError(loaded["error"], reason="NOT_LOADED")

    def stop(self) -> int:
        """End the child and any process that it started, and return its exit status."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self._pipe.close()
        return self.process.wait()

    def exchange(self, request: object, seconds: float) -> dict[str, Any]:
        try:
            self._pipe.send_bytes(json.dumps(request).encode())
            if self._pipe.poll(seconds):
                return dict(json.loads(self._pipe.recv_bytes()))
        except (EOFError, OSError):
            # Its pipe closes a moment before it ends, and a kill would hide the status.
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
            status = self.stop()
            if status != -signal.SIGPROF:
                raise IsolatedError(f"Its process ended with status {status}.", reason="CRASHED") from None
            seconds = self.function.cpu_seconds
        else:
            self.stop()
        raise IsolatedError(f"It took more than {seconds:g} s.", reason="TIMEOUT")


_idle: list[_Child] = []  # the one that was used last is at the end
_idle_lock = threading.Lock()


def _take_idle(function: Isolated) -> _Child | None:
    with _idle_lock:
        for child in reversed(_idle):
            if child.function == function and child.process.poll() is None:
                _idle.remove(child)
                return child
    return None


def _keep_idle(child: _Child) -> None:
    with _idle_lock:
        _idle.append(child)
        oldest = _idle.pop(0) if len(_idle) > _MOST_IDLE else None
    if oldest:
        oldest.stop()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _idle.pop().stop()
