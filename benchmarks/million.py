"""Compares the peak memory of a job of a million items with that of a small one. It takes 40 minutes.

    python -m benchmarks.million [ITEMS]

The command runs every service, so its peak covers the import, the calls and the scoring.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed import SLOTS, Rig, missed, record
from tests.support import servers, world
from tests.support.servers import SNELLEN

FEW = 50_000


def write_quiz(folder, count):
    """Questions with known answers, which need no judge. They share one picture."""
    folder.mkdir()
    (folder / "picture.jpg").write_bytes(world.picture(0))
    with (folder / "quiz.jsonl").open("w") as quiz:
        for item in range(count):
            row = {"id": world.item_id(item), "image": "picture.jpg", "domain": world.domain(item)}
            print(json.dumps(row | {"question": f"Question {item}?", "answer": item % 6}), file=quiz)
    return folder / "quiz.jsonl"


def peak_megabytes(rig, count):
    folder = rig.folder / str(count)
    model = ["--url", rig.url, "--model", "model-80", "--concurrency", str(SLOTS)]
    command = [SNELLEN, "eval", write_quiz(folder, count), *model, "--json"]
    process = subprocess.Popen(command, env=servers.environment(home=folder / "home"), stdout=subprocess.PIPE)
    report = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    assert json.loads(report)["answers"]["total"] == count
    seconds = usage.ru_utime + usage.ru_stime
    print(f"       {count:,} items: {usage.ru_maxrss / 1e3:.0f} MB, {1000 * seconds / count:.2f} CPU ms each")
    return usage.ru_maxrss / 1e3


if __name__ == "__main__":
    many = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as closing:
        bench = Rig(Path(temporary), closing)
        few_peak = peak_megabytes(bench, FEW)
        record(f"peak memory at {many:,} items against {FEW:,}", peak_megabytes(bench, many) / few_peak, 1.5)
    sys.exit(bool(missed))
