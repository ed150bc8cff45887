"""A simulated OpenAI-compatible server that plays the candidates and judges of tests/support/world.py.

    with Simulator(latency=0.02) as sim:
        benchmark = write_benchmark(tmp_path, 40)
        ...  # evaluate "model-80" at sim.url, judged by "judge"
        assert score == approx(true_scores("model-80", 40)["gated_score"])
        assert sim.traffic("model-80").replies["answer"] == Counter(range(40))

    python -m tests.support.simulator PORT [LATENCY]      # GET /stats gives every model's timing

Models
    model-80          a candidate of that skill; model-80-b is a sibling; model-80-noisy varies by repeat
    judge             reads answers perfectly; judge-strict also fails M1 of every third item
    NAME@200          any of them with a latency of 200 ms, in place of `sim.latency` (seconds)
    NAME@200~         the same mean, but one item in twenty takes ten times as long as the others
    NAME@200+128      a server with 128 slots, at which further requests queue
    Any other name gets a 404, unless it has a script. `Simulator(api_key=...)` answers 401 to other keys.

Traffic: `sim.traffic(model)` has `requests[kind][item]` and `replies[kind][item]` (status 200 only),
`asked(kind)` and `answered(kind)` as totals, `peak`, `in_flight`, and the last `bodies` and `headers`.
The kinds are probe (whatever is about no item; its item is None), answer, rubric and pairwise.
`sim.reset()` forgets traffic and scripts.

Scripts: `sim.script(model, fn)` calls `fn(exchange)`, plain or async, on the server's thread before the
latency. It returns None to go on, perhaps after changing `exchange.content`, `.finish_reason`,
`.model` (that the reply names) or `.latency`, or else the response to send at once: `error(...)`,
`completion(...)` or any of aiohttp's.

    sim.script("judge", lambda x: error(503) if x.kind == "rubric" and x.attempt == 1 else None)

Webhooks: POST /hook adds (headers, body) to `sim.notices`, and answers the next of `sim.hook_statuses`.

Moderation: POST /v1/moderations flags an item if `sim.moderation[item]` is true, or gives that response.

Other APIs: at /v1/responses and /v1/messages, a model's script gets the body and returns the response.

Batches: see batch_api.py. A batch's lines count as traffic too. Azure's path
/openai/deployments/NAME takes only batches.

Outages: `sim.stop()` breaks every connection and refuses new ones; `sim.start()` reopens the same port.
"""

import asyncio
import base64
import inspect
import re
import socket
import sys
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field

import orjson
import uvloop
from aiohttp import web

from tests.support import world
from tests.support.batch_api import BatchApi
from tests.support.world import true_pairwise_score, true_scores, write_benchmark

__all__ = [
    "Exchange",
    "Simulator",
    "completion",
    "error",
    "true_pairwise_score",
    "true_scores",
    "write_benchmark",
]

PROMPT_TOKENS, COMPLETION_TOKENS = 100, 20
_RUBRIC = re.compile(r"^([ME]\d+): (.*)thing-(\d+)-(\d+)", re.MULTILINE)
_KNOWN = re.compile(r"model-\d+|judge")
_USED_PORTS = set()


@dataclass
class Exchange:
    """One request, and the reply that it is about to get."""

    model: str
    kind: str
    item: int | None
    attempt: int  # from 1, per model, kind and item; an item's two pairwise orders share the count
    in_flight: int  # this request included
    body: dict
    headers: Mapping[str, str]
    request: web.Request
    content: object
    latency: float
    finish_reason: str = "stop"


@dataclass
class Traffic:
    requests: defaultdict = field(default_factory=lambda: defaultdict(Counter))
    replies: defaultdict = field(default_factory=lambda: defaultdict(Counter))
    in_flight: int = 0
    peak: int = 0
    # Probes aside: when the first request came, when the last ended, and the sum of their durations.
    first: float = 0.0
    last: float = 0.0
    busy_seconds: float = 0.0
    # The mean number in flight from the first request to the latest, after which no work may remain.
    mean_in_flight: float = 0.0
    arrival_times: float = 0.0  # the sum of those of the requests in flight
    bodies: deque = field(default_factory=lambda: deque(maxlen=32))
    headers: deque = field(default_factory=lambda: deque(maxlen=32))
    samples: Counter = field(default_factory=Counter)
    slots: asyncio.Semaphore | None = None

    def asked(self, kind):
        return sum(list(self.requests[kind].values()))

    def answered(self, kind):
        return sum(list(self.replies[kind].values()))


def _json(document, status=200, headers=None):
    body = orjson.dumps(document, option=orjson.OPT_NON_STR_KEYS)
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


def error(status, message="Something went wrong.", headers=None, **fields):
    """An error in OpenAI's shape. `fields` are such as `code` and `param`."""
    return _json({"error": {"message": message, **fields}}, status, headers)


def completion(content, finish_reason="stop", usage=True, model="", **message):
    """A chat completion. `message` adds fields such as `refusal` and `reasoning_content`."""
    message = {"role": "assistant", "content": content, **message}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    document = {"id": "sim", "created": 0, "model": model, "object": "chat.completion", "choices": [choice]}
    if usage:
        document["usage"] = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": COMPLETION_TOKENS}
        document["usage"]["total_tokens"] = PROMPT_TOKENS + COMPLETION_TOKENS
    return _json(document)


def events(pieces, finish_reason="stop"):
    """A streamed completion of these pieces of content."""
    choices = [{"delta": {"content": piece}} for piece in pieces]
    choices.append({"delta": {}, "finish_reason": finish_reason})
    body = b"".join(b"data: %b\n\n" % orjson.dumps({"choices": [choice]}) for choice in choices)
    return web.Response(body=body + b"data: [DONE]\n\n", content_type="text/event-stream")


def _read(body):
    """The user's text, and the item that the first picture shows."""
    content = body["messages"][-1]["content"]
    if isinstance(content, str):
        return content, None
    text = "\n".join(part["text"] for part in content if part["type"] == "text")
    url = next((part["image_url"]["url"] for part in content if part["type"] == "image_url"), None)
    if url is None:
        return text, None
    start = url.index(",") + 1
    item = world.item_in_header(base64.b64decode(url[start : start + 96]))
    return text, world.item_in_pixels(base64.b64decode(url[start:])) if item is None else item


def _judge_rubrics(model, text, rubrics):
    verdicts = []
    for name, wording, item, thing in rubrics:
        claim = f"shows-{item}-{thing}."
        met = (claim in text) != ("NOT" in wording)
        if "strict" in model and name == "M1" and int(item) % 3 == 0:
            met = False
        verdicts.append({"id": name, "evidence": claim if claim in text else "", "met": met})
    return orjson.dumps({"verdicts": verdicts}).decode()


def _play(model, body, seen):
    """The kind of call, its item, and the right reply."""
    text, item = _read(body)
    if rubrics := _RUBRIC.findall(text):
        return "rubric", int(rubrics[0][2]), _judge_rubrics(model, text, rubrics)
    if item is None:
        return "probe", None, '{"colour": "green"}' if "JSON" in text else "Green."
    if "judge" in model or "[[A>B]]" in text:
        merits = [int(merit) for merit in re.findall(r"\(merit (\d+)\)", text)]
        said = f"On balance: [[{world.label(*merits)}]]" if len(merits) == 2 else "I cannot compare these."
        return "pairwise", item, said
    if not re.search(r"model-\d", model):
        return "answer", item, world.PROSE
    seen.samples[item] += 1
    return "answer", item, world.answer(model, item, seen.samples[item])


def _listen(port):
    """With no port given, takes one that is new: a stack remembers an address's verdicts and capacity."""
    while True:
        listener = socket.create_server(("127.0.0.1", port))
        taken = listener.getsockname()[1]
        if port or taken not in _USED_PORTS:
            _USED_PORTS.add(taken)
            return listener
        listener.close()


class Simulator:
    def __init__(self, latency=0.0, port=0, api_key=None, ssl_context=None):
        self.latency, self.port, self.api_key = latency, port, api_key
        self._ssl_context = ssl_context
        self._thread = None
        self.batches = BatchApi(self._play_line)
        self.reset()

    @property
    def url(self):
        return f"{'https' if self._ssl_context else 'http'}://127.0.0.1:{self.port}/v1"

    def traffic(self, model):
        return self._traffic[model]

    def script(self, model, fn):
        """Replaces the model's script. None removes it."""
        self._scripts[model] = fn

    def reset(self):
        self._traffic, self._scripts = defaultdict(Traffic), {}
        self.batches.reset()
        self.notices, self.hook_statuses, self.moderation = [], [], {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        if self._thread:
            return
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="simulator", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._open(), self._loop).result()

    def stop(self):
        if not self._thread:
            return
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._thread = None

    async def _open(self):
        app = web.Application(client_max_size=256 << 20)
        app.add_routes(
            [
                web.post("/v1/chat/completions", self.chat),
                web.post("/openai/deployments/{name}/chat/completions", self._batch_deployment),
                web.post("/v1/{api:responses|messages}", self._other_api),
                web.post("/v1/moderations", self._moderate),
                web.get("/stats", self._stats),
                web.post("/hook", self._hook),
                *self.batches.routes(),
            ]
        )
        # Like vLLM, it gives up a request whose client has gone.
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        self._site = web.SockSite(
            self._runner, _listen(self.port), backlog=4096, ssl_context=self._ssl_context
        )
        await self._site.start()
        self.port = self._runner.addresses[0][1]

    async def _close(self):
        await self._site.stop()
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        await self._runner.cleanup()

    async def _hook(self, request):
        self.notices.append((dict(request.headers), await request.read()))
        status = self.hook_statuses.pop(0) if self.hook_statuses else 204
        return web.Response(status=status, headers={"Location": "/hook"})

    async def _moderate(self, request):
        _, item = _read({"messages": [{"content": (await request.json())["input"]}]})
        if isinstance(verdict := self.moderation.get(item, False), web.Response):
            # A copy, since one response cannot be sent twice and a refused call is tried again.
            return web.Response(status=verdict.status, body=verdict.body, headers=verdict.headers)
        return _json({"results": [{"flagged": verdict, "categories": {"violence": verdict, "hate": False}}]})

    async def _other_api(self, request):
        body = await request.json()
        seen = self._traffic[body["model"]]
        seen.bodies.append(body)
        seen.headers.append(request.headers)
        return self._scripts[body["model"]](body)

    async def _batch_deployment(self, _):
        return error(400, "The chatCompletion operation does not work.", code="OperationNotSupported")

    async def _stats(self, _):
        names = ("in_flight", "peak", "first", "last", "mean_in_flight")
        return _json({model: {n: getattr(seen, n) for n in names} for model, seen in self._traffic.items()})

    async def chat(self, request):
        arrived = time.time()
        return await self._complete(orjson.loads(await request.read()), request, arrived)

    async def _play_line(self, line, request):
        body = line["body"]
        if line["url"].endswith("/responses"):
            return self._scripts[body["model"]](body)
        return await self._complete(body, request)

    async def _complete(self, body, request, arrived=None):
        arrived = arrived or time.time()
        model = body["model"]
        seen = self._traffic[model]
        kind, item, content = _play(model, body, seen)
        seen.requests[kind][item] += 1
        seen.bodies.append(body)
        seen.headers.append(request.headers)
        seen.in_flight += 1
        seen.peak = max(seen.peak, seen.in_flight)
        if kind != "probe":
            seen.first = seen.first or arrived
            seen.arrival_times += arrived - seen.first
            open_seconds = seen.in_flight * (arrived - seen.first) - seen.arrival_times
            seen.mean_in_flight = (seen.busy_seconds + open_seconds) / (arrived - seen.first or 1)
        attempt, latency = seen.requests[kind][item], self._latency(model, item)
        exchange = Exchange(
            model, kind, item, attempt, seen.in_flight, body, request.headers, request, content, latency
        )
        try:
            response = await self._respond(exchange, arrived)
            if response.status == 200:
                seen.replies[kind][item] += 1
            return response
        finally:
            seen.in_flight -= 1
            if kind != "probe":
                seen.last = time.time()
                seen.arrival_times -= arrived - seen.first
                seen.busy_seconds += seen.last - arrived

    def _latency(self, model, item):
        if not (option := re.search(r"@(\d+)(~?)(\+\d+)?$", model)):
            return self.latency
        seconds = int(option[1]) / 1000
        if option[2]:
            return seconds / (0.95 + 0.05 * 10) * (10 if world.luck("slow", model, item) < 0.05 else 1)
        return seconds

    async def _respond(self, exchange, arrived):
        if self.api_key and exchange.headers.get("Authorization") != f"Bearer {self.api_key}":
            return error(401, "That key is not valid.", code="invalid_api_key")
        if script := self._scripts.get(exchange.model):
            response = script(exchange)
            if inspect.isawaitable(response):
                response = await response
            if response is not None:
                return response
        elif not _KNOWN.search(exchange.model):
            return error(404, f"The model `{exchange.model}` does not exist.", code="model_not_found")
        if slots := re.search(r"@\d+~?\+(\d+)$", exchange.model):
            seen = self._traffic[exchange.model]
            seen.slots = seen.slots or asyncio.Semaphore(int(slots[1]))
            async with seen.slots:
                await asyncio.sleep(exchange.latency)
        elif (wait := arrived + exchange.latency - time.time()) > 0:
            await asyncio.sleep(wait)
        if exchange.body.get("stream"):
            return events(re.findall(r"\s*\S+", exchange.content), exchange.finish_reason)
        return completion(exchange.content, exchange.finish_reason, model=exchange.model)


if __name__ == "__main__":
    with Simulator(float(sys.argv[2]) if sys.argv[2:] else 0.0, int(sys.argv[1])) as simulator:
        print(simulator.url, flush=True)
        threading.Event().wait()
