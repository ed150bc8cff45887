"""OpenAI's Batch API, as Azure and others have it too: /files and /batches, beside a model's own path."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import IO, Any
from urllib.parse import quote

import aiohttp
import orjson
from yarl import URL

from snellen.backends.adaptations import STREAMS
from snellen.backends.remote import RemoteBackend, replies
from snellen.backends.remote.json_body import JsonBody
from snellen.backends.remote.replies import Json, as_object, objects_in
from snellen.backends.remote.transport import read_body, read_lines
from snellen.core import limits
from snellen.core.chat import Blame, Fault, Prompt
from snellen.core.text import storable
from snellen.core.urls import API_PATHS, api_of

MOST_LINES = 50_000
MOST_BYTES = 100_000_000  # OpenAI takes 200 MB, but Zhipu only 100
PRICE_SHARE = 0.5  # of what the same request costs when it is sent directly
QUEUE_FULL = "batch_queue_full"
UPLOAD_PENDING = "upload_pending"
_PAGE_SIZE = 100
_MOST_PAGES = 1_000
_CLOCK_SKEW_SECONDS = 3_600
_AZURE_DEPLOYMENT = re.compile(r"(.*/openai)/deployments/([^/]+)")
_NO_ROOM = "token_limit_exceeded"
_NOT_TRIED = ("batch_expired", "batch_cancelled")
Response = tuple[int, Any]  # the status and the body that one line of a batch got


class BatchState(Enum):
    VALIDATING = auto()
    RUNNING = auto()
    UNKNOWN = auto()
    ENDED = auto()  # every request was tried, the time ran out, or the batch was refused
    CANCELLED = auto()
    QUEUE_FULL = auto()  # refused because the account may not have so many tokens waiting


_STATES = {
    "validating": BatchState.VALIDATING,
    **dict.fromkeys(["queued", "pending", "running"], BatchState.RUNNING),
    **dict.fromkeys(["in_progress", "finalizing", "cancelling", "canceling"], BatchState.RUNNING),
    **dict.fromkeys(["completed", "expired", "failed"], BatchState.ENDED),
    **dict.fromkeys(["cancelled", "canceled"], BatchState.CANCELLED),
}


@dataclass(frozen=True, slots=True)
class BatchStatus:
    state: BatchState
    detail: str  # the vendor's own word for the state, with any reason
    result_files: list[str]


class BatchApi:
    """One model's batches. Every method that reaches the vendor asks once, and may raise `Fault`."""

    def __init__(self, backend: RemoteBackend) -> None:
        self._backend = backend
        self._transport = backend.transport
        path = API_PATHS[api_of(backend.model.url)]
        self._base, _, self._query = backend.url(backend.adaptations).rpartition(path)
        self._path = f"/v1{path}"
        self._name = backend.model.name
        # Azure keeps files and batches outside the deployment, which each line then names as its model.
        if azure := _AZURE_DEPLOYMENT.fullmatch(self._base):
            self._base, self._name = azure.groups()
            self._path = path

    def line(self, call_id: int, prompt: Prompt) -> bytes:
        """Return one request as a line of the file to upload."""
        body = self._backend.requests.body(prompt, self._backend.adaptations - {STREAMS})
        line = {"custom_id": f"call-{call_id}", "method": "POST", "url": self._path}
        return bytes(JsonBody(line | {"body": body | {"model": self._name}})) + b"\n"

    async def upload(self, name: str, content: IO[bytes]) -> str:
        """Upload a file of requests, and return the vendor's id for it."""
        form = aiohttp.FormData({"purpose": "batch"})
        form.add_field("file", content, filename=f"{name}.jsonl", content_type="application/jsonl")
        return _id_of(await self._ask("POST", self._url("files"), form()))

    async def delete_uploads(self, name: str) -> None:
        """Delete the recent uploads that have this name, if the vendor lists its files."""
        with suppress(Fault):
            for file in _entries(await self._ask("GET", self._url("files").extend_query(purpose="batch"))):
                if file.get("filename") == f"{name}.jsonl":
                    await self.delete(_id_of(file))

    async def check_upload(self, file_id: str) -> None:
        """Raise unless the vendor has taken the upload in."""
        try:
            file = await self._ask("GET", self._url("files", file_id))
        except Fault as fault:
            if fault.cause == "wrong_url":
                return  # not every vendor describes its files
            raise
        status = str(file.get("status")).lower()
        if status in ("pending", "running"):
            raise Fault(Blame.THROTTLED, UPLOAD_PENDING, f"its upload {file_id} is still {status}")
        if status == "error":
            why = self._shown(str(file.get("status_details")))
            raise Fault(Blame.ITEM, "batch_failed", f"its upload {file_id} was refused: {why}")

    async def submit(self, file_id: str) -> str:
        """Start a batch of an uploaded file, and return its id. This is what costs money."""
        request = {"input_file_id": file_id, "endpoint": self._path, "completion_window": "24h"}
        return _id_of(await self._ask("POST", self._url("batches"), orjson.dumps(request)))

    async def find(self, file_id: str, since: float) -> str | None:
        """Return the id of the batch that was started of this file since that Unix time, if there is one."""
        first_page = self._url("batches").extend_query(limit=_PAGE_SIZE)
        url = first_page
        for _ in range(_MOST_PAGES):
            page = await self._ask("GET", url)
            batches = _entries(page)
            for batch in batches:
                if batch.get("input_file_id") == file_id:
                    return _id_of(batch)
            if not batches or not page.get("has_more") or _has_gone_back_to(batches, since):
                return None
            url = first_page.extend_query(after=_id_of(batches[-1]))
        raise _bad_reply("its list of batches does not end")

    async def status(self, batch_id: str) -> BatchStatus:
        batch = await self._ask("GET", self._url("batches", batch_id))
        word = batch.get("status")
        if not isinstance(word, str):
            raise _bad_reply("the batch has no status")
        state = _STATES.get(word.lower(), BatchState.UNKNOWN)
        errors = objects_in(as_object(batch.get("errors")).get("data"))
        if word.lower() == "failed" and any(each.get("code") == _NO_ROOM for each in errors):
            state = BatchState.QUEUE_FULL
        why = errors[0].get("message") if errors else batch.get("error")
        files = [str(batch[name]) for name in ("output_file_id", "error_file_id") if batch.get(name)]
        return BatchStatus(state, self._shown(f"{word}: {why}" if why else word), files)

    async def results(self, file_id: str) -> AsyncIterator[tuple[int, Response]]:
        """Yield the id and the response of each call in a result file that was tried, in any order."""
        url = self._url("files", file_id, "content")
        async with self._transport.request("GET", url, is_file=True) as response:
            if response.status != 200:
                body = await read_body(response)
                raise self._transport.refusal(response.status, response.headers, body).fault()
            async for text in read_lines(response):
                if text.strip() and (outcome := _outcome(replies.parse(text))):
                    yield outcome

    async def cancel(self, batch_id: str) -> None:
        """Ask the vendor to stop a batch. What it has answered by then is still delivered."""
        await self._ask("POST", self._url("batches", batch_id, "cancel"))

    async def delete(self, file_id: str) -> None:
        """Delete a file at the vendor, if it is still there."""
        try:
            await self._ask("DELETE", self._url("files", file_id))
        except Fault as fault:
            if fault.status != 404:
                raise

    def _shown(self, text: str) -> str:
        return storable(self._transport.scrub(text)[:300])

    def _url(self, *parts: str) -> URL:
        path = "/".join(quote(part, safe="") for part in parts)
        return URL(f"{self._base}/{path}{self._query}", encoded=True)

    async def _ask(self, method: str, url: URL, body: Any = None) -> Json:
        is_file = isinstance(body, aiohttp.Payload)
        async with self._transport.request(method, url, body, is_file=is_file) as response:
            content = await read_body(response)
        if not 200 <= response.status < 300:
            refusal = self._transport.refusal(response.status, response.headers, content)
            if _NO_ROOM in refusal.words:  # Azure says so at once, and OpenAI in the batch's status
                raise Fault(Blame.THROTTLED, QUEUE_FULL, refusal.fault().detail)
            raise refusal.fault()
        document = replies.parse(content) if content else {}
        if not isinstance(document, dict):
            raise _bad_reply("it is not a JSON object")
        return document


def _outcome(line: Any) -> tuple[int, Response] | None:
    if not isinstance(line, dict):
        # Skipping it would send every call again, and pay for it, if a proxy's page came in its place.
        raise _bad_reply("a result file holds a line that is not JSON")
    call_id = str(line.get("custom_id")).removeprefix("call-")
    was_tried = as_object(line.get("error")).get("code") not in _NOT_TRIED
    if not (was_tried and call_id.isdecimal() and len(call_id) < 19):
        return None
    match line.get("response"):
        case {"status_code": int(status), "body": body} if body:
            return int(call_id), (status, body)
    return int(call_id), (200, {"error": line.get("error") or "the line holds no response"})


def _entries(page: Json) -> list[Json]:
    if not isinstance(page.get("data"), list):
        raise _bad_reply("it holds no list")
    return objects_in(page["data"])


def _has_gone_back_to(batches: list[Json], since: float) -> bool:
    """Say whether a page runs from newer to older batches, and has got to those from before this time."""
    newest = batches[0].get("created_at")
    oldest = batches[-1].get("created_at")
    if not (isinstance(newest, int) and isinstance(oldest, int)):
        return False
    return oldest < newest and oldest < since - _CLOCK_SKEW_SECONDS


def _id_of(document: Json) -> str:
    found = document.get("id")
    if not (isinstance(found, str) and found.isprintable() and 0 < len(found) <= limits.ID_CHARS):
        raise _bad_reply("it holds no id")
    return found


def _bad_reply(why: str) -> Fault:
    return Fault(Blame.TRANSIENT, "bad_reply", f"HTTP 200, but {why}")
