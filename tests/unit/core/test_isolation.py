import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from snellen.core.isolation import RUNS_AT_ONCE, Isolated, IsolatedError, Turns, source_files, source_version

SOURCE = """\
import array, os, sys, time
from beside import GREETING
print("loading")

async def later():
    return "awaited"

def act(what, value=None):
    if what == "await":
        return later()
    print("noise")
    if what == "raise":
        raise ValueError("No good.")
    if what == "exit":
        sys.exit(3)
    if what == "crash":
        os._exit(7)
    if what == "read":
        return open(value).read()
    while what == "spin":
        pass
    time.sleep(60 * (what == "sleep"))
    return {"pid": os.getpid(), "echo": [GREETING, value], "set": {1}, "array": array.array("i", [1])}[what]
"""


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    folder = tmp_path_factory.mktemp("isolated")
    (folder / "beside.py").write_text("GREETING = 'hello'")
    (folder / "checks.py").write_text(SOURCE)
    return f"{folder / 'checks.py'}:act"


def test_one_child_serves_many_calls_and_what_it_prints_goes_to_stderr(target, capfd):
    act = Isolated(target, seconds=30, version="printing")
    assert act("echo", {"a": [1, None, "é\n"]}) == ["hello", {"a": [1, None, "é\n"]}]
    assert (act("array"), act("await")) == ([1], "awaited")
    assert act("pid") == act("pid")
    printed = capfd.readouterr()
    assert (printed.out, printed.err.count("loading")) == ("", 1)


@pytest.mark.parametrize(
    ("what", "limits", "reason", "message"),
    [
        ("raise", {}, "RAISED", "ValueError: No good. (checks.py, line 13)"),
        ("exit", {}, "RAISED", "SystemExit: 3 (checks.py, line 15)"),
        ("set", {}, "RAISED", "TypeError: it returned a set, which is not JSON"),
        ("crash", {}, "CRASHED", "Its process ended with status 7."),
        ("spin", {"cpu_seconds": 0.1}, "TIMEOUT", "It took more than 0.1 s."),
        ("sleep", {"seconds": 0.5}, "TIMEOUT", "It took more than 0.5 s."),
    ],
)
def test_a_failure_says_why_and_the_next_call_works(target, what, limits, reason, message):
    act = Isolated(target, **{"seconds": 30} | limits)
    with pytest.raises(IsolatedError) as raised:
        act(what)
    assert (raised.value.reason, str(raised.value)) == (reason, message)
    assert act("echo", 1) == ["hello", 1]


def test_a_function_that_is_not_there_is_named(target):
    with pytest.raises(IsolatedError, match="has no attribute 'actor'") as raised:
        Isolated(f"{target}or", seconds=30).load()
    assert raised.value.reason == "NOT_LOADED"


def test_a_call_does_not_wait_for_another(target, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    act = Isolated(target, seconds=30)
    with ThreadPoolExecutor(1) as thread:
        stuck = thread.submit(act, "read", str(pipe))
        with pipe.open("w") as release:  # which opens once the other call is reading
            assert act("echo", 1) == ["hello", 1]
            release.write("done")
        assert stuck.result() == "done"


async def test_slow_work_holds_up_only_its_own_run_and_tenant():
    turns = Turns()
    release = threading.Event()
    slow = [asyncio.create_task(turns.run("slow", run, release.wait)) for run in [0] * 50]
    try:
        await asyncio.sleep(0)
        assert await asyncio.wait_for(turns.run("slow", "another run", lambda: 1), 30) == 1
        slow += [asyncio.create_task(turns.run("slow", run, release.wait)) for run in range(50)]
        await asyncio.sleep(0)
        assert await asyncio.wait_for(turns.run("quick", "its run", lambda: 2), 30) == 2
        assert len(turns._threads._threads) <= RUNS_AT_ONCE + 2
    finally:
        release.set()
        await asyncio.gather(*slow)


def test_a_version_follows_every_file_that_is_imported_from_beside_the_script(tmp_path):
    imported = {
        "agent.py": "import json, kit.tools\ndef answer(messages):\n    from plain import words",
        "kit/__init__.py": "",
        "kit/broken.py": "def (",
        "kit/tools.py": "from . import broken\nfrom ...... import nothing\nimport agent",
        "plain/words.py": "",  # in a folder with no __init__.py
    }
    for name, source in (imported | {"unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
    assert source_files(tmp_path / "agent.py") == [tmp_path / name for name in imported]
    before = source_version(f"{tmp_path}/agent.py:answer")
    (tmp_path / "plain/words.py").write_text("YES = 1")
    assert source_version(f"{tmp_path}/agent.py:answer") not in (before, "")
    assert [source_version(target) for target in ("", "brevity", f"{tmp_path}/gone.py:answer")] == [""] * 3
