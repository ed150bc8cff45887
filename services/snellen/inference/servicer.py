"""InferenceService, and the worker that gets answers."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from snellen.core import limits
from snellen.core.calls import Kind
from snellen.core.chat import Fault, Prompt
from snellen.core.checks import check_count, check_text
from snellen.core.errors import Unavailable
from snellen.core.prompts import DEFAULT_INSTRUCTION
from snellen.runtime import items, models, pictures
from snellen.runtime.batch import run_batch
from snellen.runtime.database import Connection
from snellen.runtime.ledger import calls, endpoints, lanes, runs
from snellen.runtime.ledger.records import NewCall, NewLane, NewPosition
from snellen.runtime.messages import copy_of
from snellen.runtime.metrics import EndpointMeter
from snellen.runtime.node import Node
from snellen.runtime.principal import Principal
from snellen.runtime.role import Role
from snellen.runtime.worker import Worker
from snellen.v1 import inference_pb2 as pb
from snellen.v1.model_pb2 import Model

_LOOK_SECONDS = 0.1


class Servicer:
    def __init__(self, node: Node) -> None:
        self._node, self._streams = node, 0

    async def _lane(self, who: Principal, model: Model) -> NewLane:
        models.check_may_call(who, model)
        async with self._node.database.connect() as connection:
            return await models.lane_for(self._node, connection, who.tenant, "model", model)

    async def ProbeEndpoint(
        self, request: pb.ProbeEndpointRequest, who: Principal
    ) -> pb.ProbeEndpointResponse:
        lane = await self._lane(who, request.model)
        lane.probed = True
        run = await run_batch(self._node, who, [lane], [])
        async with self._node.database.connect() as connection:
            (result,) = await calls.read_probes(connection, run.id, runs.PROBE_POSITION)
        return pb.ProbeEndpointResponse(reply=result.text, warnings=result.data.get("warnings", ()))

    async def Generate(
        self, request: pb.GenerateRequest, who: Principal
    ) -> AsyncIterator[pb.GenerateResponse]:
        check_text("The instruction", request.instruction, limits.PROMPT_CHARS)
        check_count("images", request.images, limits.IMAGES_PER_ITEM)
        check_count("history", request.history, limits.TURNS)
        for turn in request.history:
            check_text("An earlier question", turn.question, limits.PROMPT_CHARS)
            check_text("An earlier answer", turn.answer, limits.ANSWER_CHARS)
        lane = await self._lane(who, request.model)
        shown = await pictures.fit(await pictures.inline(request.images), lane.model.sampling.max_image_side)
        history = tuple((turn.question, turn.answer) for turn in request.history)
        prompt = Prompt(request.instruction or DEFAULT_INSTRUCTION, shown, history=history)
        self._streams += 1
        try:
            async with aclosing(self._pieces(who, lane, prompt)) as pieces:
                async for piece in pieces:
                    yield pb.GenerateResponse(text=piece)
        finally:
            self._streams -= 1

    def _pieces(self, who: Principal, lane: NewLane, prompt: Prompt) -> AsyncGenerator[str, None]:
        return (
            self._ask_endpoint(lane, prompt)
            if lane.queue == "inference"
            else self._ask_worker(who, lane, prompt)
        )

    async def _ask_endpoint(self, lane: NewLane, prompt: Prompt) -> AsyncGenerator[str, None]:
        model, sealed = copy_of(lane.model), lane.sealed
        if model.endpoint:
            async with self._node.database.connect() as connection:
                named = await endpoints.get_named(connection, model.endpoint)
            lanes.reach_through(model, named.model)
            sealed = named.sealed
        model.credentials.CopyFrom(self._node.keyring.unseal(sealed))
        meter, start = EndpointMeter(lane.model.endpoint), time.monotonic()
        try:
            async for piece in self._node.backend(model, named=bool(lane.model.endpoint)).stream(prompt):
                yield piece
        except Fault as fault:
            meter.fault(fault)
            raise Unavailable(f"The model {model.name}: {fault.detail}", fault.cause.upper()) from None
        meter.reply(time.monotonic() - start)

    async def _ask_worker(self, who: Principal, lane: NewLane, prompt: Prompt) -> AsyncGenerator[str, None]:
        """Only its own workers can reach a hosted model, so its answer comes through the ledger."""
        subject = items.inline_input(prompt.text, pictures=pictures.as_input(prompt.pictures))
        subject["history"], subject["streamed"] = list(prompt.history), True
        position = NewPosition(0, subject, [NewCall("model", "answer", Kind.ANSWER)])
        node, run_id, said = self._node, runs.new_id("batch"), ""
        batch = asyncio.create_task(run_batch(node, who, [lane], [position], run_id))
        try:
            ended = False
            while not ended:
                ended = bool((await asyncio.wait([batch], timeout=_LOOK_SECONDS))[0])
                async with node.database.connect() as connection:
                    if ended:
                        text = await self._whole(connection, batch.result().id, lane)
                    else:
                        text = await calls.read_partial(connection, run_id)
                if not text.startswith(said):
                    raise Unavailable(
                        f"The model {lane.model.name} broke off and began anew.", "BROKEN_CONNECTION"
                    )
                if piece := text[len(said) :]:
                    said = text
                    yield piece
        finally:
            batch.cancel()

    async def _whole(self, connection: Connection, run_id: str, lane: NewLane) -> str:
        (done,) = await calls.read(connection, run_id, 0, 1, 1)
        await runs.delete(connection, [run_id])  # it holds a copy of a person's image and words
        result = done.results["answer", 0, 0]
        assert result
        if result.failed:
            raise Unavailable(f"The model {lane.model.name}: {result.detail}", result.cause.upper())
        return result.text

    def is_streaming(self) -> bool:
        return bool(self._streams)


def role(node: Node) -> Role:
    servicer, worker = Servicer(node), Worker(node, "inference", node.settings.worker_slots)
    return Role({"InferenceService": servicer}, workers=[worker], is_busy=servicer.is_streaming)
