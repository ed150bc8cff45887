"""Keys that a command prints, and keys that are refused."""

import asyncio
from collections import Counter

import pytest
from aiohttp import web

from snellen.core.chat import Blame, Fault, Prompt
from snellen.core.errors import PermissionDenied
from snellen.ledger.records import Participant
from snellen.v1.model_pb2 import Model
from tests.support.simulator import completion, error

ASK = Prompt("Hello?")


async def test_calls_that_are_refused_together_share_one_new_key(backend, tmp_path):
    uses = Counter()

    def script(x):
        key = x.headers["Authorization"]
        uses[key] += 1
        return completion(f"I got {key}") if uses[key] <= 5 else error(401, "Expired.")

    command = f"echo >> {tmp_path}/runs; echo long-token-$(wc -l < {tmp_path}/runs)"
    made = backend(script, credentials={"api_key_command": command})
    for _ in range(3):
        replies = await asyncio.gather(*(made.complete(ASK) for _ in range(5)))
        assert {reply.text for reply in replies} == {"I got Bearer [secret]"}
    assert list(uses) == [f"Bearer long-token-{number}" for number in (1, 2, 3)]


@pytest.mark.parametrize(
    ("credentials", "words", "requests"),
    [
        ({}, "sent no API key", 1),
        ({"api_key": "wrong"}, "its API key was refused", 1),
        ({"api_key_command": "echo same"}, "its API key was refused", 1),
        ({"api_key_command": "echo token-$$"}, "its API key was refused", 4),
        ({"api_key_command": "echo Log in first. >&2; exit 3"}, "status 3: Log in first.", 0),
        ({"api_key_command": "echo Your key is hush"}, "the key and nothing else", 0),
    ],
)
async def test_a_key_that_cannot_work_stops_the_job_and_says_why(backend, sim, credentials, words, requests):
    with pytest.raises(Fault, match=words) as caught:
        await backend(lambda _: web.Response(status=401), credentials=credentials).complete(ASK)
    assert (caught.value.blame, len(sim.traffic("m").bodies)) == (Blame.ENDPOINT, requests)


@pytest.mark.parametrize(
    "model",
    [
        Model(function="/agent.py:answer"),
        Model(url="http://m.invalid", credentials={"api_key_command": "true"}),
    ],
)
async def test_only_a_users_own_stack_runs_what_a_request_names(node, model):
    participant = Participant("model", "", model, sealed=node.keyring.seal(model.credentials))
    for host, tenant in [("", "default"), ("up", "acme")]:
        node.host = host
        with pytest.raises(PermissionDenied, match="only on your own machine"):
            await node.backend(tenant, participant)
    assert await node.backend("default", participant)
