"""InferenceService, called as the gateway and the arena call it."""

import pytest

from snellen.core import limits
from snellen.core.errors import InvalidArgument, PermissionDenied, Unavailable
from snellen.inference import servicer as inference_servicer
from snellen.ledger import endpoints
from snellen.platform.principal import DEFAULT_TENANT, VENDOR, Principal
from snellen.v1.inference_pb2 import GenerateRequest, ProbeEndpointRequest
from snellen.v1.model_pb2 import Credentials, Model
from tests.support.database import OPERATOR_KEY, methods_of
from tests.support.simulator import error, events


async def probe(services, model):
    return await methods_of(inference_servicer, services).ProbeEndpoint(
        ProbeEndpointRequest(model=model), OPERATOR_KEY
    )


async def generate(node, who=OPERATOR_KEY, **fields):
    return [
        response.text
        async for response in methods_of(inference_servicer, node).Generate(GenerateRequest(**fields), who)
    ]


async def test_a_probe_makes_one_call_and_returns_its_reply(services, sim):
    response = await probe(services, Model(url=sim.url, name="model-80"))
    assert (response.reply, list(response.warnings)) == ("Green.", [])
    assert sim.traffic("model-80").asked("probe") == 1


async def test_a_probe_with_a_wrong_key_names_the_status(services, sim):
    sim.api_key = "right"
    with pytest.raises(Unavailable, match="401") as raised:
        await probe(services, Model(url=sim.url, name="model-80", credentials={"api_key": "wrong"}))
    assert raised.value.reason == "BAD_KEY"


async def test_an_answer_comes_in_pieces_and_follows_the_history(node, sim):
    sim.script("chat", lambda exchange: setattr(exchange, "content", "Two cups, still."))
    history = [{"question": "How many?", "answer": "Two."}]
    pieces = await generate(node, model=Model(url=sim.url, name="chat"), instruction="Sure?", history=history)
    assert "".join(pieces) == "Two cups, still."
    assert len(pieces) > 1
    messages = sim.traffic("chat").bodies[-1]["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "user"]


async def test_text_that_turns_out_to_be_reasoning_is_taken_back_and_then_never_sent(node, sim):
    sim.script("chat", lambda _: events(["A dog?", "</think>A", " cat."]))
    servicer, request = (
        methods_of(inference_servicer, node),
        GenerateRequest(model=Model(url=sim.url, name="chat")),
    )
    first, second = [
        [(each.text, each.restart) async for each in servicer.Generate(request, OPERATOR_KEY)]
        for _ in range(2)
    ]
    assert first == [("A dog?", False), ("A", True), (" cat.", False)]
    assert second == [("A", False), (" cat.", False)]


async def test_a_named_endpoint_is_called_with_its_stored_key(node, sim):
    sim.api_key = "stored"
    sealed = node.keyring.seal(Credentials(api_key="stored"))
    model = Model(url=sim.url, name="model-80", limits={"timeout_seconds": 60})
    async with node.database.transaction() as connection:
        await endpoints.put_named(connection, DEFAULT_TENANT, "house", model, sealed)
    assert await generate(node, model=Model(endpoint="house"), instruction="Which colour?") == ["Green."]


async def test_an_endpoints_error_names_the_model_and_the_status(node, sim):
    sim.script("model-80", lambda _: error(503))
    with pytest.raises(Unavailable, match=r"model-80.*503"):
        await generate(node, model=Model(url=sim.url, name="model-80"))


async def test_a_vendor_cannot_ask_the_operators_model(node):
    with pytest.raises(PermissionDenied, match="only as judges"):
        await generate(node, Principal("acme", VENDOR), model=Model(endpoint="house"))


async def test_a_request_past_a_limit_is_refused_before_any_call(node, sim):
    with pytest.raises(InvalidArgument, match="instruction"):
        await generate(
            node, model=Model(url=sim.url, name="model-80"), instruction="x" * (limits.PROMPT_CHARS + 1)
        )
    assert not sim.traffic("model-80").bodies
