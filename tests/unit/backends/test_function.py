"""A Python function as the model, from a file and from the client's own process."""

import asyncio
import threading
import time

import pytest

from snellen.backends.function import FunctionBackend
from snellen.client._functions import function_model
from snellen.core.chat import Blame, Fault, Picture, Prompt
from snellen.core.errors import InvalidArgument
from snellen.v1.model_pb2 import Model

AGENT = """
import asyncio, os

async def answer(messages):
    text = messages[-1]["content"][-1]["text"]
    print("Thinking aloud.")
    if text == "crash":
        os._exit(1)
    await asyncio.sleep(0.2)
    return {"none": None, "fine": f"<think>Hm.</think>{os.getpid()}"}[text]
"""


def backend_of(model):
    FunctionBackend.check(model, "model")
    return FunctionBackend(model, None)


async def fault_of(backend, text):
    with pytest.raises(Fault) as caught:
        await backend.complete(Prompt(text))
    return caught.value.blame, caught.value.detail


async def test_a_files_function_is_loaded_once_and_again_after_a_crash(tmp_path, capfd):
    (file := tmp_path / "agent.py").write_text(AGENT)
    backend = backend_of(Model(function=f"{file}:answer"))
    first, second = await asyncio.gather(*(backend.complete(Prompt("fine")) for _ in range(2)))
    assert (first.text.isdecimal(), first.text, backend.model.name) == (True, second.text, "agent.py:answer")
    assert await fault_of(backend, "other") == (Blame.ITEM, "KeyError: 'other' (agent.py, line 10)")
    assert await fault_of(backend, "none") == (Blame.ITEM, "TypeError: it must return text, not NoneType")
    assert (await fault_of(backend, "crash"))[0] == Blame.ITEM
    assert (await backend.complete(Prompt("fine"))).text != first.text
    assert not capfd.readouterr().out
    await fault_of(backend, "crash")


async def test_a_crash_fails_only_the_call_that_crashes_alone(tmp_path):
    (file := tmp_path / "agent.py").write_text(AGENT)
    backend = backend_of(Model(function=f"{file}:answer"))
    start = time.monotonic()
    calls = [backend.complete(Prompt(text)) for text in ("fine", "crash", "fine")]
    first, crashed, last = await asyncio.gather(*calls, return_exceptions=True)
    assert (first.text.isdecimal(), crashed.cause, last.text.isdecimal()) == (True, "function_crashed", True)
    assert last.seconds < (time.monotonic() - start) / 2  # its waits are not its latency


async def test_a_function_that_cannot_be_loaded_stops_the_job(tmp_path):
    (file := tmp_path / "agent.py").write_text("import no_such_package")
    blame, detail = await fault_of(backend_of(Model(function=f"{file}:answer")), "fine")
    assert (blame, "no_such_package' (agent.py, line 1)" in detail) == (Blame.ENDPOINT, True)


async def test_a_clients_function_gets_openai_messages_on_several_threads_at_once():
    both = threading.Barrier(2, timeout=30)
    seen = []

    def answer(messages):
        both.wait()
        seen.append(messages)
        return "A cat."

    prompt = Prompt("What?", (Picture("image/png", b"png"),), system_prompt="Be brief.")
    with function_model(answer) as model:
        backend = backend_of(model)
        replies = await asyncio.gather(backend.complete(prompt), backend.complete(prompt))
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,cG5n"}}
    assert seen[0] == [
        {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": [picture, {"type": "text", "text": "What?"}]},
    ]
    assert [reply.text for reply in replies] == ["A cat."] * 2
    assert (await fault_of(backend, "Still there?"))[0] == Blame.ENDPOINT


@pytest.mark.parametrize(
    ("model", "role", "words"),
    [
        (Model(function="agent.py"), "model", "FILE.py:NAME"),
        (Model(function="/nowhere/agent.py:answer"), "model", "no file"),
        (Model(function="agent.py:answer", sampling={"temperature": 1}), "model", "only the messages"),
        (Model(function="agent.py:answer"), "judge", "cannot be the judge"),
    ],
)
def test_what_a_function_cannot_do_is_refused(model, role, words):
    with pytest.raises(InvalidArgument, match=words):
        FunctionBackend.check(model, role)
