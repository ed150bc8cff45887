"""Measures what a large job, and many jobs, cost to read. docs/performance.md has the figures.

    python -m benchmarks.reports [html] [reading] [standing]

BEFORE may name the `snellen` command of another checkout, which `html` and `reading` then measure too.
"""

import io
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from PIL import Image

from benchmarks.speed import Rig, missed, output, record
from snellen.cli.common.connect import SAMPLE_FILE
from snellen.client import Client, JobSpec
from snellen.core.stats.standing import standings
from snellen.v1.scoring_pb2 import ListItemResultsRequest
from tests.support import servers, world
from tests.support.servers import SNELLEN

ITEMS = 10_000
WORDS_PER_ANSWER = 300


def write_large_job(folder):
    """A photograph for each item, and answers of random words, which compress less well than real ones."""
    folder.mkdir()
    benchmark = world.write_benchmark(folder, ITEMS)
    photograph = io.BytesIO()
    Image.open(SAMPLE_FILE.parent / "images/natural_cat.png").convert("RGB").resize((800, 600)).save(
        photograph, "JPEG"
    )
    words = re.findall(r"[a-z]+", SAMPLE_FILE.read_text())
    rng = random.Random(0)
    with (folder / "answers.jsonl").open("w") as answers:
        for item in range(ITEMS):
            (folder / f"pictures/{item}.jpg").write_bytes(photograph.getvalue() + b"%d" % item)
            text = " ".join([world.answer("model-70", item), *rng.choices(words, k=WORDS_PER_ANSWER)])
            print(json.dumps({"id": world.item_id(item), "prediction": text}), file=answers)
    return benchmark, folder / "answers.jsonl"


def html(rig):
    benchmark, answers = write_large_job(rig.folder / "job")

    def measure(command, name):
        """The CPU seconds and peak MB of the command, which runs every service, and the file's MB."""
        env = servers.environment(home=rig.folder / name)
        judge = ["--judge-url", rig.url, "--judge-model", "judge", "--judge-concurrency", 64]
        job = json.loads(output([command, "eval", benchmark, "--answers", answers, *judge, "--json"], env))[
            "job"
        ]
        file = rig.folder / f"{name}.html"
        process = subprocess.Popen([command, "report", job, "-o", file], env=env)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        figures = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3, file.stat().st_size / 1e6
        print("       {}: {:.1f} CPU seconds, {:.0f} MB at most, a file of {:.1f} MB".format(name, *figures))
        return figures

    seconds, peak, size = measure(SNELLEN, "now")
    record("the HTML report's peak MB", peak, 300, ".0f")
    record("its size in MB", size, 20, ".1f")
    if before := os.environ.get("BEFORE"):
        record("its CPU, as a share of BEFORE's", seconds / measure(before, "before")[0], 0.2, ".1%")


def two_jobs(rig, command, home):
    """The ids of two jobs with answers of 100 words and about eight rubrics an item."""
    benchmark = world.write_benchmark(rig.folder / "reading", ITEMS)
    words = re.findall(r"[a-z]+", SAMPLE_FILE.read_text())
    rng = random.Random(0)
    jobs = []
    for model in ("model-70", "model-68"):
        with (rig.folder / "answers.jsonl").open("w") as answers:
            for item in range(ITEMS):
                text = " ".join([world.answer(model, item), *rng.choices(words, k=80)])
                print(json.dumps({"id": world.item_id(item), "prediction": text}), file=answers)
        judge = ["--judge-url", rig.url, "--judge-model", "judge", "--judge-concurrency", 64]
        arguments = [command, "eval", benchmark, "--answers", answers.name, *judge, "--json"]
        jobs.append(json.loads(output(arguments, servers.environment(home=home)))["job"])
    return jobs


def reading_seconds(command, home, jobs):
    """The CPU seconds that the server and its Postgres take for the first call of each kind."""
    grpc, http = servers.free_ports(2)
    env = servers.environment(home=home, gateway_address=f"127.0.0.1:{grpc}", http_port=http)
    server = servers.Daemon([command, "up"], env, home.with_suffix(".log"))
    with ExitStack() as closing:
        closing.callback(server.stop)
        server.wait_until(lambda: "Snellen is up" in server.log.read_text(), "snellen is up")
        client = closing.enter_context(Client(f"127.0.0.1:{grpc}", home=home))
        for job in jobs:
            client.get_report(job)
        postgres = psutil.Process(int(next(home.rglob("postmaster.pid")).read_text().split()[0]))

        def spent():
            processes = [psutil.Process(server.popen.pid), *postgres.children()]
            return sum(sum(each.cpu_times()[:2]) for each in processes)

        def search(**wanted):
            request = ListItemResultsRequest(job=jobs[0], filter=wanted, page_size=50)
            return client._call(client._channel.scoring.ListItemResults, request)

        calls = {
            "a comparison": lambda: client.compare_jobs(jobs[1], against=jobs[0]),
            "a page of a search": lambda: search(search="shows-7 scene"),
            "a page of one domain": lambda: search(domain="Document/OCR"),
            "a page of changes": lambda: client.compare_items(jobs[1], against=jobs[0], limit=50),
        }
        seconds = {}
        for what, call in calls.items():
            start = spent()
            call()
            seconds[what] = spent() - start
        return seconds


def reading(rig):
    now = reading_seconds(SNELLEN, rig.folder / "now", two_jobs(rig, SNELLEN, rig.folder / "now"))
    print("       CPU seconds: " + ", ".join(f"{what} {seconds:.2f}" for what, seconds in now.items()))
    if command := os.environ.get("BEFORE"):
        before = reading_seconds(
            command, rig.folder / "before", two_jobs(rig, command, rig.folder / "before")
        )
        for what, seconds in now.items():
            record(f"{what}, as a share of BEFORE's {before[what]:.2f} s", seconds / before[what], 0.1, ".1%")


def standing(rig):
    benchmark = world.write_benchmark(rig.folder / "small", 4)

    def first_job_of(count, closing):
        """A client of a home with so many jobs of one protocol, and one of them."""
        home = rig.folder / f"home-{count}"
        port, _ = closing.enter_context(servers.up(home))
        client = closing.enter_context(Client(f"127.0.0.1:{port}", home=home))
        name = client.import_benchmark(benchmark).name
        models = [rig.model(f"model-{50 + number % 40}") for number in range(count)]
        jobs = [
            client.create_job(JobSpec(benchmark=name, model=each, judge=rig.model("judge")))
            for each in models
        ]
        for job in jobs:
            list(client.watch_job(job.id))
        return client, jobs[0].id

    def seconds_to_read(client, job):
        start = time.perf_counter()
        assert client.get_report(job).standing.rank
        return time.perf_counter() - start

    with ExitStack() as closing:
        homes = [first_job_of(count, closing) for count in (30, 332)]
        rounds = [[seconds_to_read(*home) for home in homes] for _ in range(101)]
    few, many = map(median, zip(*rounds, strict=True))
    times = f"{1000 * many:.1f} ms and {1000 * few:.1f} ms"
    record(f"reading a report among 332 jobs against 30 ({times})", many / few, 2)

    rng = np.random.default_rng(0)
    scores = {str(job): rng.binomial(8, 0.4 + job / 1000, ITEMS) / 8 for job in range(300)}
    start = time.process_time()
    standings(scores)
    print(f"       a new fit of 300 jobs: {time.process_time() - start:.1f} CPU seconds")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (html, reading, standing)}
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as closing:
        bench = Rig(Path(temporary), closing)
        for part in sys.argv[1:] or parts:
            parts[part](bench)
    sys.exit(bool(missed))
