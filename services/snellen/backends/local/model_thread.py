"""The one thread that loads and runs local models.

One is enough, since torch spreads each operation over the cores. It is a daemon, unlike an executor's
threads, so that Ctrl-C does not wait for an answer or a download.
"""

import asyncio
import atexit
import queue
import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

from snellen.core.chat import Blame, Fault

T = TypeVar("T")

MODELS_IN_MEMORY = 3  # a candidate, a baseline and a judge
_EXIT_SECONDS = 3


class _Abandoned(BaseException):
    """Ends work that nobody waits for. It is no Exception, so that no library catches it."""


_tasks: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
_models: OrderedDict[str, object] = OrderedDict()
_busy = threading.Lock()
_exiting = threading.Event()
# The result of the present work. It is never marked as running, so that it can still be cancelled.
_current: Future[Any] | None = None


async def run(work: Callable[[], T]) -> T:
    """Do the work in its turn, raising only Fault. If cancelled, the work ends at its next checkpoint."""
    _start()
    result: Future[T] = Future()
    _tasks.put((work, result))
    return await asyncio.wrap_future(result)


def checkpoint(*_: object) -> None:
    """End the present work if nobody waits for it any more. Work calls this often."""
    if _exiting.is_set() or (_current and _current.cancelled()):
        raise _Abandoned


def loaded(name: str, load: Callable[[str, bool], T]) -> T:
    """Return the model of that name, loading it if need be. Only work on this thread may call this.

    `load` takes the name and whether to stay offline.
    """
    if name not in _models:
        while len(_models) >= MODELS_IN_MEMORY:
            _models.popitem(last=False)
        try:
            _models[name] = _load(name, load)
        except Exception as error:
            raise Fault(Blame.ENDPOINT, "model_not_loaded", f"Cannot load {name}: {_brief(error)}") from error
    _models.move_to_end(name)
    return cast(T, _models[name])


def _load(name: str, load: Callable[[str, bool], T]) -> T:
    # Online, the hub is asked about every file, even a cached one, and each question can time out.
    try:
        return load(name, True)
    except (OSError, ValueError, TypeError, AttributeError):  # what transformers makes of a missing file
        return load(name, False)


@cache
def _start() -> None:
    threading.Thread(target=_serve, name="local-models", daemon=True).start()
    atexit.register(_leave_torch)


def _serve() -> None:
    global _current
    while True:
        work, _current = _tasks.get()
        with _busy, suppress(InvalidStateError):  # which a cancelled result raises
            _do(work, _current)
        _current = None


def _do(work: Callable[[], T], result: Future[T]) -> None:
    try:
        checkpoint()
        result.set_result(work())
    except Fault as fault:
        result.set_exception(fault)
    except _Abandoned:
        result.set_exception(Fault(Blame.TRANSIENT, "interrupted", "The local model was stopped."))
    except ImportError as error:
        detail = f'{_brief(error)}. In a clone of Snellen, run: pip install ".[local]"'
        result.set_exception(Fault(Blame.ENDPOINT, "model_not_loaded", detail))
    except Exception as error:
        result.set_exception(Fault(Blame.ITEM, "model_error", f"The local model failed: {_brief(error)}"))


def _leave_torch() -> None:
    """Stop the work before Python ends, since a daemon thread that is then in torch aborts the process."""
    _exiting.set()
    _busy.acquire(timeout=_EXIT_SECONDS)


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:400] or type(error).__name__
