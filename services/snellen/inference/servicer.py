"""InferenceService, and the worker that gets answers."""

from collections.abc import AsyncIterator

from snellen.core import limits
from snellen.core.calls import Kind
from snellen.core.chat import Fault, Prompt
from snellen.core.checks import check_count, check_text
from snellen.core.errors import Unavailable
from snellen.core.prompts import DEFAULT_INSTRUCTION
from snellen.runtime import items, models, pictures
from snellen.runtime.batch import run_batch
from snellen.runtime.ledger import calls, endpoints, lanes, runs
from snellen.runtime.ledger.records import NewCall, NewLane, NewPosition
from snellen.runtime.messages import copy_of
from snellen.runtime.node import Node
from snellen.runtime.principal import Principal
from snellen.runtime.role import Role
from snellen.runtime.worker import Worker
from snellen.v1 import inference_pb2 as pb
from snellen.v1.model_pb2 import Model


class Servicer:
    def __init__(self, node: Node) -> None:
        self._node = node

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
        model, sealed = copy_of(lane.model), lane.sealed
        shown = await pictures.fit(await pictures.inline(request.images), model.sampling.max_image_side)
        history = tuple((turn.question, turn.answer) for turn in request.history)
        prompt = Prompt(request.instruction or DEFAULT_INSTRUCTION, shown, history=history)
        if model.endpoint:
            async with self._node.database.connect() as connection:
                named = await endpoints.get_named(connection, model.endpoint)
            if named.hosted:
                yield pb.GenerateResponse(text=await self._ask_worker(who, lane, prompt))
                return
            lanes.reach_through(model, named.model)
            sealed = named.sealed
        model.credentials.CopyFrom(self._node.keyring.unseal(sealed))
        try:
            async for piece in self._node.backend(model, named=bool(lane.model.endpoint)).stream(prompt):
                yield pb.GenerateResponse(text=piece)
        except Fault as fault:
            raise Unavailable(f"The model {model.name}: {fault.detail}", fault.cause.upper()) from None

    async def _ask_worker(self, who: Principal, lane: NewLane, prompt: Prompt) -> str:
        """Only its own workers can reach a hosted model, so its answer comes whole."""
        subject = items.inline_input(prompt.text, pictures=pictures.as_input(prompt.pictures))
        subject["history"] = list(prompt.history)
        position = NewPosition(0, subject, [NewCall("model", "answer", Kind.ANSWER)])
        run = await run_batch(self._node, who, [lane], [position])
        async with self._node.database.connect() as connection:
            (done,) = await calls.read(connection, run.id, 0, 1, 1)
            await runs.delete(connection, [run.id])  # it holds a copy of a person's image and words
        result = done.results["answer", 0, 0]
        assert result
        if result.failed:
            raise Unavailable(f"The model {lane.model.name}: {result.detail}", result.cause.upper())
        return result.text


def role(node: Node) -> Role:
    worker = Worker(node, "inference", node.settings.worker_slots)
    return Role({"InferenceService": Servicer(node)}, workers=[worker])
