"""The client's connection: to a server, or to an embedded stack that it starts."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import grpc

from snellen.core.errors import InvalidArgument, Unavailable
from snellen.platform.status import CHANNEL_OPTIONS, KEEPALIVE_OPTIONS, TENANT_HEADER, from_status, is_passing
from snellen.platform.up_files import key_for
from snellen.v1 import (
    admin_pb2_grpc,
    arena_pb2_grpc,
    builds_pb2_grpc,
    calibration_pb2_grpc,
    inference_pb2_grpc,
    jobs_pb2_grpc,
    judging_pb2_grpc,
    rubrics_pb2_grpc,
    scoring_pb2_grpc,
    suites_pb2_grpc,
)

AnyPath = str | os.PathLike[str]
Request = TypeVar("Request")
Response = TypeVar("Response")

# A server that has never answered is more likely a wrong address than one that is restarting.
_FIRST_PATIENCE_SECONDS = 2
_LATER_PATIENCE_SECONDS = 120
_PAUSE_SECONDS = 0.5
_ADDRESS = re.compile(r"(?:(tls|insecure)://)?(unix:.+|[^/\s]+:\d{1,5})")
_LOCAL = re.compile(r"unix:.+|(127[.\d]+|localhost|\[::1\]):\d+")


def _open(server: str, ca_file: AnyPath | None, has_key: bool) -> grpc.Channel:
    if not (found := _ADDRESS.fullmatch(server)):
        raise InvalidArgument(
            "The server (SNELLEN_SERVER) is the gateway's gRPC HOST:PORT, such as tls://snellen.example:7400."
        )
    scheme, address = found.groups()
    is_local = bool(_LOCAL.fullmatch(address))
    options = (*CHANNEL_OPTIONS, *KEEPALIVE_OPTIONS, ("grpc.enable_http_proxy", int(not is_local)))
    if scheme == "tls":
        roots = Path(ca_file).read_bytes() if ca_file else None
        return grpc.secure_channel(address, grpc.ssl_channel_credentials(roots), options)
    if has_key and not is_local and not scheme:
        raise InvalidArgument(
            f"Keys would travel in the clear. Use tls://{address}, or else insecure://{address}."
        )
    return grpc.insecure_channel(address, options)


def _headers(key: str, tenant: str) -> tuple[tuple[str, str], ...]:
    headers = []
    if key:
        headers.append(("authorization", f"Bearer {key}"))
    if tenant:
        headers.append((TENANT_HEADER, tenant))
    if not all(value.isascii() and value.isprintable() for _, value in headers):
        raise InvalidArgument("The API key or the tenant holds a character that no such name has.")
    return tuple(headers)


class Channel:
    """The stubs of every service, and calls to them that wait for a server that is restarting."""

    def __init__(
        self,
        server: str | None,
        home: AnyPath | None,
        key: str | None,
        tenant: str | None,
        ca_file: AnyPath | None,
    ) -> None:
        self._child: subprocess.Popen[str] | None = None
        self._answered = False
        server = server or ("" if home else os.environ.get("SNELLEN_SERVER", ""))
        self._address = server or self._embed(home)
        if key is None:
            key = os.environ.get("SNELLEN_API_KEY", "") if server else ""
            if not key and _LOCAL.fullmatch(self._address.removeprefix("insecure://")):
                key = key_for(self._address, home)
        tenant = os.environ.get("SNELLEN_TENANT", "") if tenant is None else tenant
        self._headers = _headers(key.strip(), tenant)
        self._channel = _open(self._address, ca_file or os.environ.get("SNELLEN_TLS_CA"), bool(key))
        self.admin = admin_pb2_grpc.AdminServiceStub(self._channel)
        self.arena = arena_pb2_grpc.ArenaServiceStub(self._channel)
        self.builds = builds_pb2_grpc.BuildServiceStub(self._channel)
        self.calibration = calibration_pb2_grpc.CalibrationServiceStub(self._channel)
        self.inference = inference_pb2_grpc.InferenceServiceStub(self._channel)
        self.jobs = jobs_pb2_grpc.JobServiceStub(self._channel)
        self.judging = judging_pb2_grpc.JudgingServiceStub(self._channel)
        self.rubrics = rubrics_pb2_grpc.RubricServiceStub(self._channel)
        self.scoring = scoring_pb2_grpc.ScoringServiceStub(self._channel)
        self.suites = suites_pb2_grpc.SuiteServiceStub(self._channel)

    def _embed(self, home: AnyPath | None) -> str:
        """Start an embedded stack in a child process, and return its address."""
        child = subprocess.Popen(
            [sys.executable, "-Pm", "snellen.app.child", *([os.fspath(home)] if home else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"GRPC_VERBOSITY": "NONE", "GRPC_ENABLE_FORK_SUPPORT": "0", **os.environ},
            start_new_session=True,
        )
        self._child = child
        assert child.stdout
        said = json.loads(child.stdout.readline() or "{}")
        if "address" not in said:
            child.communicate()
            raise Unavailable(said.get("error", "The embedded stack did not start."))
        return str(said["address"])

    def close(self) -> None:
        self._channel.close()
        if child := self._child:
            self._child = None
            # A forked worker may hold the pipe open, so closing it is not enough.
            child.communicate("\n")

    def _raise_unless_passing(
        self, raised: grpc.RpcError, failing_since: float, deadline: float | None
    ) -> None:
        """Raise a failed call's error, unless the call should be made again. Every call is safe to repeat."""
        error = from_status(raised, f"Snellen at {self._address}")
        if not is_passing(error):
            raise error from None
        now = time.monotonic()
        if deadline is not None and now + _PAUSE_SECONDS >= deadline:
            raise Unavailable(f"There was no answer in time. {error}", "TIMEOUT") from None
        is_known = self._answered or error.reason == "RATE_QUOTA"
        if now - failing_since >= (_LATER_PATIENCE_SECONDS if is_known else _FIRST_PATIENCE_SECONDS):
            raise error from None

    def call(
        self,
        method: "grpc.UnaryUnaryMultiCallable[Request, Response]",
        request: Request,
        timeout: float | None = None,
        *,
        deadline: float | None = None,
    ) -> Response:
        """Make a call. `timeout` is for each attempt, and the monotonic `deadline` for them all."""
        failing_since = None
        while True:
            try:
                response = method(
                    request, timeout=timeout or _seconds_until(deadline), metadata=self._headers
                )
            except grpc.RpcError as raised:
                failing_since = failing_since or time.monotonic()
                self._raise_unless_passing(raised, failing_since, deadline)
                time.sleep(_PAUSE_SECONDS)
            else:
                self._answered = True
                return response

    def call_once(self, path: str, request: bytes, timeout: float) -> bytes:
        """Make a call and take its first answer, good or bad, as a health check must."""
        method: Any = self._channel.unary_unary(path)
        try:
            return bytes(method(request, timeout=timeout, metadata=self._headers))
        except grpc.RpcError as raised:
            raise from_status(raised, f"Snellen at {self._address}") from None

    async def call_async(
        self,
        method: "grpc.UnaryUnaryMultiCallable[Request, Response]",
        request: Request,
        *,
        deadline: float | None = None,
    ) -> Response:
        """Make a call from any event loop, which a grpc.aio channel would not allow."""
        failing_since = None
        while True:
            try:
                call = method.future(request, timeout=_seconds_until(deadline), metadata=self._headers)
                response: Response = await _awaited(call)
            except grpc.RpcError as raised:
                failing_since = failing_since or time.monotonic()
                self._raise_unless_passing(raised, failing_since, deadline)
                await asyncio.sleep(_PAUSE_SECONDS)
            else:
                self._answered = True
                return response

    def pages(
        self, method: "grpc.UnaryUnaryMultiCallable[Request, Response]", request: Request
    ) -> Iterator[Response]:
        """Yield every page of a list. It changes the request's page token."""
        paged: Any = request
        while True:
            page: Any = self.call(method, request)
            yield page
            if not page.next_page_token:
                return
            paged.page_token = page.next_page_token


def _seconds_until(deadline: float | None) -> float | None:
    return None if deadline is None else deadline - time.monotonic()


async def _awaited(call: Any) -> Any:
    loop = asyncio.get_running_loop()
    done = asyncio.Event()
    call.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(done.set))
    try:
        await done.wait()
    except asyncio.CancelledError:
        call.cancel()
        raise
    return call.result()
