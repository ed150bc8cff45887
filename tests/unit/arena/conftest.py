"""The arena's service on a real database, with two contenders that say what `said` holds."""

import pytest

from snellen.arena import servicer as arena_servicer
from snellen.v1 import arena_pb2 as pb
from snellen.v1.jobs_pb2 import PutEndpointRequest
from tests.support.database import OPERATOR_KEY, methods_of
from tests.support.simulator import completion


@pytest.fixture
def said():
    """By model, its text or a script for the simulator."""
    return {"heron": "A fine answer.", "otter": "A poor one."}


@pytest.fixture
async def arena(services, sim, said):
    def play(exchange):
        reply = said[exchange.model]
        return reply(exchange) if callable(reply) else completion(reply)

    servicer = methods_of(arena_servicer, services)
    for name in said:
        sim.script(name, play)
        endpoint = PutEndpointRequest(endpoint={"name": name, "model": {"url": sim.url, "name": name}})
        await services.peers.ask(services.peers.jobs.PutEndpoint, endpoint, "default")
        contender = pb.PutContenderRequest(contender={"model": {"endpoint": name}})
        await servicer.PutContender(contender, OPERATOR_KEY)
    await servicer.UpdateArena(pb.UpdateArenaRequest(settings={"open": True}), OPERATOR_KEY)
    return servicer
