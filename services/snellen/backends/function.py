"""A Python function as the model. It runs apart from the worker, behind core/function_server.py."""

import asyncio
import json
import shutil
import sys
import tempfile
import time
import weakref
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

from snellen.backends.adaptations import SOURCE
from snellen.backends.base import Backend
from snellen.backends.connections import Sessions
from snellen.backends.remote.apis.chat import ChatApi
from snellen.backends.remote.json_body import JsonBody
from snellen.core import limits
from snellen.core.chat import Blame, Fault, Outcome, Prompt, Reply
from snellen.core.errors import InvalidArgument
from snellen.core.isolation import source_version
from snellen.core.text import storable, strip_reasoning, visible
from snellen.v1.model_pb2 import Model

_CRASHED = "function_crashed"
_EDITED = (
    "its code has been edited since it gave its first answers, and a score must be of one version. "
    "Undo the edit and retry, or start a new job."
)


class FunctionBackend(Backend):
    default_concurrency = 8
    is_probed = False  # a pipeline may make nothing of a question that is not its benchmark's

    def __init__(self, model: Model, sessions: Sessions, adaptations: Iterable[str] = ()) -> None:
        super().__init__(model, sessions, adaptations)
        self._starting = asyncio.Lock()
        self._alone = asyncio.Lock()  # no call starts while another holds this
        self._process: asyncio.subprocess.Process | None = None
        self._source = SOURCE  # followed by the hash of what the process has loaded
        self._folder = tempfile.mkdtemp(prefix="snellen-")  # for its owner only
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    @classmethod
    def check(cls, model: Model, role: str) -> None:
        if role == "judge":
            raise InvalidArgument(
                "A function cannot be the judge. To score with a function, make it a scorer."
            )
        sampling = model.sampling
        has_temperature = sampling.HasField("temperature") and not model.HasField("default_temperature")
        if has_temperature or sampling.max_tokens or sampling.extra_body.fields:
            raise InvalidArgument(
                f"The {role} is a function, which gets only the messages. Set its temperature, its token "
                "limit and other fields in its own code."
            )
        if model.credentials.function_socket:
            model.name = model.name or model.function
            return
        file, _, name = model.function.rpartition(":")
        if not (file.endswith(".py") and name.isidentifier()):
            raise InvalidArgument(f"A function is named as FILE.py:NAME, not {model.function[:200]!r}.")
        if not Path(file).is_file():
            raise InvalidArgument(f"The {role}'s function: there is no file {file}.")
        model.function = f"{Path(file).resolve()}:{name}"
        model.name = model.name or f"{Path(file).name}:{name}"

    @classmethod
    def address(cls, model: Model) -> str:
        return f"function:{model.function}"

    async def complete(self, prompt: Prompt) -> Reply:
        """A crash ends every call in flight. Each is then made alone, so that only the guilty one fails."""
        async with self._alone:
            pass
        try:
            return await self._call(prompt)
        except Fault as fault:
            if fault.cause != _CRASHED:
                raise
        async with self._alone:
            return await self._call(prompt)

    async def _call(self, prompt: Prompt) -> Reply:
        sampling = self.model.sampling
        messages = [
            {"role": role, "content": [ChatApi().part(each, sampling.image_detail) for each in parts]}
            for role, parts in prompt.messages(sampling.system_prompt)
        ]
        path = self.model.credentials.function_socket or await self._start()
        process = self._process
        seconds = self.model.limits.timeout_seconds or None
        start = time.monotonic()
        try:
            reply = json.loads(await asyncio.wait_for(_exchange(path, bytes(JsonBody(messages))), seconds))
        except TimeoutError:
            raise Fault(Blame.ITEM, "function_timeout", f"it did not return in {seconds:g} s") from None
        except (OSError, ValueError):
            if not process:
                detail = "the program that has the function has gone"
                raise Fault(Blame.ENDPOINT, "function_gone", detail) from None
            with suppress(TimeoutError):  # so that the next call finds it ended, and starts another
                await asyncio.wait_for(process.wait(), 5)
            raise Fault(Blame.ITEM, _CRASHED, "its process ended during the call") from None
        if "error" in reply:
            raise Fault(Blame.ITEM, "function_failed", reply["error"])
        text = strip_reasoning(storable(reply["result"]), self.reasoning_tags)
        if len(text) > limits.ANSWER_CHARS:
            raise Fault(Blame.ITEM, "function_failed", f"it returned over {limits.ANSWER_CHARS:,} characters")
        self.adaptations |= {self._source}
        took = time.monotonic() - start
        return Reply(text, seconds=took) if visible(text).strip() else Reply("", Outcome.EMPTY, seconds=took)

    async def _start(self) -> str:
        """Start the function's process, unless it is running, and return the path of its socket."""
        async with self._starting:
            path = f"{self._folder}/socket"
            if self._process is None or self._process.returncode is not None:
                self._source = SOURCE + await asyncio.to_thread(source_version, self.model.function)
                if any(word.startswith(SOURCE) for word in self.adaptations - {self._source}):
                    raise Fault(Blame.ENDPOINT, "function_edited", _EDITED)
                program = (sys.executable, "-P", "-u", "-m", "snellen.core.function_server")
                self._process = await asyncio.create_subprocess_exec(
                    *program, self.model.function, path, stdin=PIPE, stdout=PIPE, start_new_session=True
                )
                assert self._process.stdout
                if said := await self._process.stdout.read():
                    await self._process.wait()
                    detail = f"it cannot be loaded: {json.loads(said)['error']}"
                    raise Fault(Blame.ENDPOINT, "function_not_loaded", detail)
            return path


async def _exchange(path: str, request: bytes) -> bytes:
    reader, writer = await asyncio.open_unix_connection(path)
    try:
        writer.write(request)
        writer.write_eof()
        return await reader.read()
    finally:
        writer.close()
