"""A model behind a URL. The three APIs in apis/ share its transport, its errors and its adaptations."""

import asyncio
import itertools
import json
from collections.abc import AsyncIterator, Iterable, Mapping, Set
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import aiohttp
from yarl import URL

from snellen.backends import connections
from snellen.backends.adaptations import OPENS_REASONING, OTHER_PATH, STREAMS, UNSTATED_ENDINGS
from snellen.backends.base import Backend
from snellen.backends.remote import credentials, image_limits, replies, requests
from snellen.backends.remote.apis import api_for
from snellen.backends.remote.json_body import JsonBody
from snellen.backends.remote.transport import Transport, check_size, read_body, read_lines
from snellen.core.chat import Blame, Fault, Outcome, Prompt, Reply
from snellen.core.endings import Ending, ending_of
from snellen.core.errors import InvalidArgument
from snellen.core.text import AnswerStream, ends_unopened_reasoning, storable
from snellen.core.urls import api_of, base_url, request_url
from snellen.v1.model_pb2 import Model

# Ollama cuts a prompt to its context, which is a power of two, and reports that many tokens or one less.
_FULL_CONTEXTS = {2**power - spare for power in range(11, 18) for spare in (0, 1)}
_PADDING = " ".join(map(str, range(50))) + "\n"
_MOST_PICTURE_TOKENS = 1_500
_SHRINKS = 8
_FILTERED = Reply("", Outcome.FILTERED, prompt_tokens=0, completion_tokens=0)


class RemoteBackend(Backend):
    def __init__(self, model: Model, sessions: connections.Sessions, adaptations: Iterable[str] = ()) -> None:
        super().__init__(model, sessions, adaptations)
        self._api = api_for(model.url)
        self.transport = Transport(model, sessions)
        self.requests = requests.Requests(model)
        self._path_is_known = OTHER_PATH in self.adaptations
        self._names_its_normal_end = False
        self._cuts_at: dict[int, bool] = {}  # for each suspect count of tokens, whether prompts are cut to it

    @classmethod
    def check(cls, model: Model, role: str) -> None:
        if model.WhichOneof("source") == "endpoint":
            return  # it was checked when it was given its name
        try:
            model.url = base_url(model.url)
            requests.check_sampling(model)
            credentials.check(model)
            connections.check_connection(model)
        except InvalidArgument as error:
            raise InvalidArgument(f"The {role}: {error}", error.reason) from None

    @classmethod
    def takes_batches(cls, model: Model) -> bool:
        return api_for(model.url).takes_batches

    async def complete(self, prompt: Prompt) -> Reply:
        (reply,) = [each async for each in self._replies(prompt, stream=False)]
        return reply

    def stream_reply(self, prompt: Prompt) -> AsyncIterator[Reply]:
        return self._replies(prompt, stream=True)

    def url(self, adaptations: Set[str]) -> str:
        return request_url(self.model.url, other_path=OTHER_PATH in adaptations)

    def read_batched(self, status: int, document: Any, prompt: Prompt) -> Reply:
        """Read the response that one line of a batch got."""
        try:
            if status != 200:
                raise self._fault(status, document, prompt)
            return self._read(self._api.completion(document), prompt)
        except Fault as fault:
            if fault.cause == "filtered":
                return _FILTERED
            raise

    async def _replies(self, prompt: Prompt, *, stream: bool) -> AsyncIterator[Reply]:
        """Ask the model. Pictures that it refuses for their size are made smaller and sent again."""
        for shrinks in itertools.count():
            try:
                if prompt.moderation:
                    yield await self._moderate(prompt)
                    return
                async with self._post(prompt, stream=stream) as response:
                    if stream and response.content_type == "text/event-stream":
                        events: list[dict[str, Any]] = []
                        async for so_far in self._follow(response, prompt, events):
                            yield so_far
                        reply = self._read(self._api.joined(events), prompt)
                    else:
                        reply = self._read(await self._completion(response, prompt), prompt)
                break
            except Fault as fault:
                if fault.cause == "filtered":
                    yield _FILTERED
                    return
                too_large = fault.cause in ("image_too_large", "request_too_large")
                if not too_large or not prompt.pictures or shrinks == _SHRINKS:
                    raise
                pictures = await asyncio.to_thread(image_limits.smaller, prompt.pictures, fault.detail)
                if pictures is None:
                    raise
            prompt = replace(prompt, pictures=pictures)
        tokens = reply.prompt_tokens or 0
        if tokens in _FULL_CONTEXTS and await self._was_cut(prompt, tokens):
            detail = f"the server cut the prompt to {tokens:,} tokens; raise its context size"
            raise Fault(Blame.ITEM, "prompt_cut", detail)
        yield replace(reply, shrunk=prompt.pictures) if shrinks else reply

    async def _follow(
        self, response: aiohttp.ClientResponse, prompt: Prompt, events: list[dict[str, Any]]
    ) -> AsyncIterator[Reply]:
        """Yield the answer as it grows, and gather the stream's events."""
        answer = AnswerStream(self.reasoning_tags, OPENS_REASONING in self.adaptations)
        async for event in self._events(read_lines(response), response.headers, prompt):
            events.append(event)
            if answer.feed(storable(self._api.text_in(event))):
                yield Reply(self.transport.scrub(answer.so_far))

    async def _was_cut(self, prompt: Prompt, tokens: int) -> bool:
        """Tell a prompt that was cut from one that has this size by chance: a longer one counts the same."""
        messages = prompt.messages(self.model.sampling.system_prompt)
        parts = [part for message in messages for part in message.parts]
        if tokens > sum(len(part) if isinstance(part, str) else _MOST_PICTURE_TOKENS for part in parts):
            return False
        if tokens not in self._cuts_at:
            prompt = replace(prompt, text=_PADDING + prompt.text, max_tokens=16)
            async with self._post(prompt) as response:
                longer = self._read(await self._completion(response, prompt), prompt)
            self._cuts_at[tokens] = (longer.prompt_tokens or 0) <= tokens + 1
        return self._cuts_at[tokens]

    async def _moderate(self, prompt: Prompt) -> Reply:
        base, mark, query = self.model.url.partition("?")
        url = URL(f"{base.removesuffix('/moderations')}/moderations{mark}{query}", encoded=True)
        parts = [self._api.part(each) for each in prompt.with_pictures(prompt.text)]
        request = JsonBody({"model": self.model.name, "input": parts})
        async with self.transport.request("POST", url, request) as response:
            body = await read_body(response)
        if response.status == 200 and (reply := replies.read_moderation(replies.parse(body))):
            return reply
        raise self.transport.refusal(response.status, response.headers, body).fault(prompt.text)

    @asynccontextmanager
    async def _post(self, prompt: Prompt, *, stream: bool = False) -> AsyncIterator[aiohttp.ClientResponse]:
        """Get a response with status 200. A refused request is changed and sent again, which is free."""
        trying = self.adaptations
        wrong_url: Fault | None = None
        while True:
            body = self.requests.body(prompt, trying)
            if stream:
                body["stream"] = True
            url = URL(self.url(trying), encoded=True)
            is_stream = "stream" in body
            async with self.transport.request("POST", url, JsonBody(body), is_stream=is_stream) as response:
                if response.status == 200:
                    self.adaptations |= trying
                    self._path_is_known = True
                    yield response
                    return
                refusal = self.transport.refusal(response.status, response.headers, await read_body(response))
            fault = refusal.fault(prompt.text)
            change = None
            if fault.cause == "needs_streaming" and not is_stream:
                change = STREAMS
            elif fault.cause == "context_overflow":
                change = self.requests.lower_limit(refusal, body)
            elif fault.cause in ("bad_request", "needs_streaming"):
                change = self.requests.lower_limit(refusal, body)
                change = change or self.requests.adaptation_for(refusal, body)
                fault = self.requests.setting_fault(refusal, body) or fault
            elif fault.cause == "wrong_url" and not self._path_is_known:
                if wrong_url:
                    raise wrong_url
                api = api_of(self.model.url)
                fault.detail = f"there is no {api} API at {url.with_query(None)}: {fault.detail}"
                wrong_url = fault
                change = OTHER_PATH
            if change is None or change in trying:
                raise fault
            trying |= {change}

    async def _completion(self, response: aiohttp.ClientResponse, prompt: Prompt) -> Any:
        """Read a whole completion. Some servers stream one although nobody asked them to."""
        body = await read_body(response)
        if body.startswith((b"data:", b"event:", b":")) or (
            response.content_type == "text/event-stream" and not body.lstrip().startswith(b"{")
        ):
            lines = _each(body.splitlines())
            return self._api.joined([event async for event in self._events(lines, response.headers, prompt)])
        document = self._api.completion(replies.parse(body))
        if replies.choice_of(document) is not None:
            return document
        fault = self.transport.refusal(response.status, response.headers, body).fault(prompt.text)
        if document is None:
            fault.cause = "bad_reply"
            fault.detail = fault.detail.replace("an error inside HTTP 200", "HTTP 200, but not JSON", 1)
        raise fault

    async def _events(
        self, lines: AsyncIterator[bytes], headers: Mapping[str, str], prompt: Prompt
    ) -> AsyncIterator[dict[str, Any]]:
        """Yield a stream's events, and last an empty one if the stream says that it is done."""
        size = 0
        async for line in lines:
            size += len(line)
            check_size(size)
            data = line.removeprefix(b"data:").strip()
            if not (line.startswith(b"data:") and data):
                continue
            if data == b"[DONE]":
                yield {}
                return
            event = replies.parse(data)
            if not isinstance(event, dict) or event.get("error") or event.get("type") == "error":
                raise self.transport.refusal(200, headers, data).fault(prompt.text)
            if event:
                yield event

    def _read(self, document: Any, prompt: Prompt) -> Reply:
        if (choice := replies.choice_of(document)) is None:
            raise self._fault(200, document, prompt)
        if choice.get("error"):
            raise self._fault(200, {"error": choice["error"]}, prompt)
        if self._api.reached_limit(document, self.requests.token_limit(prompt)):
            choice["finish_reason"] = "length"
        self._check_ending(replies.finish_of(choice))
        said, _ = replies.content_of(choice.get("message"))
        if OPENS_REASONING not in self.adaptations and ends_unopened_reasoning(said):
            self.adaptations |= {OPENS_REASONING}
        reply = replies.read_reply(document, choice, self.reasoning_tags, OPENS_REASONING in self.adaptations)
        scrub = self.transport.scrub
        return replace(
            reply, text=scrub(reply.text), reasoning=scrub(reply.reasoning), model=scrub(reply.model)
        )

    def _fault(self, status: int, document: Any, prompt: Prompt) -> Fault:
        return self.transport.refusal(status, {}, json.dumps(document).encode()).fault(prompt.text)

    def _check_ending(self, finish: str) -> None:
        """Once the server has used a word for a normal end, doubt a reply that has another word or none."""
        ending = ending_of(finish)
        if ending == Ending.NORMAL:
            self._names_its_normal_end = True
        elif self._names_its_normal_end and ending == Ending.UNKNOWN:
            raise replies.broken_off(finish)
        elif self._names_its_normal_end and ending == Ending.UNSTATED:
            # Routers leave it out of whole replies too, so asking again could pay twice for nothing.
            self.adaptations |= {UNSTATED_ENDINGS}


async def _each(lines: list[bytes]) -> AsyncIterator[bytes]:
    for line in lines:
        yield line
