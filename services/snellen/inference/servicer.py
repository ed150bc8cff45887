"""InferenceService, which probes endpoints and streams single answers, and the worker that gets answers."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from snellen.backends.adaptations import OPENS_REASONING
from snellen.core import limits
from snellen.core.calls import Kind, NewCall, NewItem
from snellen.core.chat import Fault, Outcome, Prompt, Reply
from snellen.core.checks import check_count, check_text
from snellen.core.errors import Unavailable
from snellen.core.prompts import DEFAULT_INSTRUCTION
from snellen.ledger import calls, runs
from snellen.ledger.records import Participant
from snellen.methods import items
from snellen.platform.metrics import EndpointMeter
from snellen.platform.principal import Principal
from snellen.v1 import inference_pb2 as pb
from snellen.v1 import results_pb2
from snellen.v1.model_pb2 import Model
from snellen.worker import models, pictures
from snellen.worker.batch import run_batch
from snellen.worker.node import Node
from snellen.worker.queue_worker import QueueWorker
from snellen.worker.service import Handler, Service

_POLL_SECONDS = 0.1


async def _participant(node: Node, who: Principal, model: Model) -> Participant:
    models.check_may_call(who, model)
    async with node.database.connect() as connection:
        return await models.participant_for(node, connection, who.tenant, "model", model)


async def probe(node: Node, who: Principal, request: pb.ProbeEndpointRequest) -> pb.ProbeEndpointResponse:
    participant = await _participant(node, who, request.model)
    participant.probed = True
    run = await run_batch(node, who, [participant], [])
    (result,) = await calls.read_probes(node.database, run.id, runs.PROBE_POSITION)
    return pb.ProbeEndpointResponse(reply=result.text, warnings=result.data.get("warnings", ()))


class Streams:
    """The single answers that this process is streaming."""

    def __init__(self) -> None:
        self.count = 0
        # The endpoints whose replies start with untagged reasoning, which is then held back.
        self._open_reasoning: set[int | None] = set()

    async def generate(
        self, node: Node, who: Principal, request: pb.GenerateRequest
    ) -> AsyncIterator[pb.GenerateResponse]:
        _check_limits(request)
        participant = await _participant(node, who, request.model)
        shown = await pictures.inline(request.images)
        prompt = Prompt(
            request.instruction or DEFAULT_INSTRUCTION,
            pictures=await pictures.fit(shown, participant.model.sampling.max_image_side),
            history=tuple((turn.question, turn.answer) for turn in request.history),
        )
        ask = self._ask_endpoint if participant.queue == "inference" else _ask_hosted_model
        sent = Reply("")
        self.count += 1
        try:
            async with aclosing(ask(node, who, participant, prompt)) as versions:
                async for so_far in versions:
                    if not so_far.text.startswith(sent.text):
                        yield pb.GenerateResponse(text=so_far.text, restart=True)
                    elif added := so_far.text.removeprefix(sent.text):
                        yield pb.GenerateResponse(text=added)
                    sent = so_far
            if sent.outcome == Outcome.EMPTY and not sent.unexplained:
                yield pb.GenerateResponse(outcome=results_pb2.OUTCOME_CUT_OFF)  # within its reasoning
            elif sent.outcome != Outcome.ANSWERED:
                yield pb.GenerateResponse(outcome=results_pb2.Outcome.Value(f"OUTCOME_{sent.outcome.name}"))
        finally:
            self.count -= 1

    async def _ask_endpoint(
        self, node: Node, who: Principal, participant: Participant, prompt: Prompt
    ) -> AsyncGenerator[Reply, None]:
        """Stream the answer straight from the endpoint, outside its cap."""
        model = participant.model
        if participant.endpoint_id in self._open_reasoning:
            participant.adaptations.append(OPENS_REASONING)
        backend = await node.backend(who.tenant, participant)
        meter = EndpointMeter(model.endpoint)
        start = time.monotonic()
        try:
            async for so_far in backend.stream_reply(prompt):
                yield so_far
        except Fault as fault:
            meter.fault(fault)
            raise Unavailable(f"The model {model.name}: {fault.detail}", fault.cause.upper()) from None
        meter.reply(time.monotonic() - start)
        if OPENS_REASONING in backend.adaptations:
            self._open_reasoning.add(participant.endpoint_id)


async def _ask_hosted_model(
    node: Node, who: Principal, participant: Participant, prompt: Prompt
) -> AsyncGenerator[Reply, None]:
    """Stream the answer through the ledger, since only its own workers can reach a hosted model."""
    item_input = items.inline_input(prompt.text, pictures=pictures.as_input(prompt.pictures))
    item_input["history"] = list(prompt.history)
    item_input["streamed"] = True
    item = NewItem(0, item_input, [NewCall("model", "answer", Kind.ANSWER)])
    run_id = runs.new_id("batch")
    batch = asyncio.create_task(run_batch(node, who, [participant], [item], run_id))
    try:
        while not batch.done():
            yield Reply(await calls.read_partial(node.database, run_id))
            await asyncio.wait([batch], timeout=_POLL_SECONDS)
    finally:
        batch.cancel()
    async with node.database.connect() as connection:
        (stored,) = await calls.read(connection, batch.result().id, start=0, stop=1, limit=1)
        await runs.delete(connection, [run_id])  # it holds a person's image and words
    result = stored.results["answer", 0, 0]
    assert result
    if result.failed:
        raise Unavailable(f"The model {participant.model.name}: {result.detail}", result.cause.upper())
    yield Reply(result.text, result.outcome, unexplained=True)


def _check_limits(request: pb.GenerateRequest) -> None:
    check_text("`instruction`", request.instruction, limits.PROMPT_CHARS)
    check_count("images", request.images, limits.IMAGES_PER_ITEM)
    check_count("history", request.history, limits.TURNS)
    for turn in request.history:
        check_text("An earlier question", turn.question, limits.PROMPT_CHARS)
        check_text("An earlier answer", turn.answer, limits.ANSWER_CHARS)


def create(node: Node) -> Service:
    streams = Streams()
    worker = QueueWorker(node, "inference", node.settings.worker_slots)
    handlers: dict[str, Handler] = {"ProbeEndpoint": probe, "Generate": streams.generate}
    return Service(handlers, workers=[worker], is_busy=lambda: streams.count > 0)
