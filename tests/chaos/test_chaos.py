"""Faults during jobs, on real RabbitMQ and Postgres, with two processes per service that has a queue.

`make chaos` runs every fault. `make test` draws a few of them by the commit, so that over time CI meets them
all. The seed is part of each test's name, and CHAOS_SEED sets it.
"""

import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import kombu
import psycopg
import pytest
from pytest import approx

from snellen.client import JobSpec, Limits, Model
from snellen.platform.broker import Broker, Wake
from snellen.platform.settings import SERVICE_NAMES
from tests.support import servers, world
from tests.support.servers import wait_until

ITEMS, CAP, LEASE = 120, 6, 3
MODEL, JUDGE = "model-80@120~", "judge@120"
QUEUES = ("jobs", "inference", "judging", "scoring")
COMMITTED = """select l.role, c.position from calls c join participants l on l.id = c.participant_id
               where c.run_id = %s and c.state = 'done' and c.position = %s and l.role = %s"""


def commit_id():
    """A copy that is no Git checkout always draws the same faults."""
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "rev-parse", "--short=12", "HEAD"]
        return subprocess.check_output(command, cwd=Path(__file__).parent, text=True).strip()
    return "0"


SEED = os.environ.get("CHAOS_SEED") or commit_id()


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chaos")
    with servers.served(folder, lease_seconds=LEASE) as served:
        served.start()
        for service in QUEUES:
            served.add(service)
        with served.client() as served.operator:
            served.operator.import_benchmark(world.write_benchmark(folder, ITEMS))
            yield served
        assert "Traceback" not in "".join(
            line for line in served.logs().splitlines() if '"logger": "snellen' in line
        )


@pytest.fixture(autouse=True)
def _all_are_ready(stack):
    """A fault is meant for running processes, and the test before may have just restarted some."""
    for processes in stack.processes.values():
        for process in processes:
            process.wait_until(
                lambda p=process: servers.fetch(f"{p.monitor}/readyz")[0] == 200, "it is ready"
            )


def restart(process, pause=0.5):
    process.kill()
    time.sleep(pause)
    process.start()


def kill(service):
    def fault(stack, _):
        for process in stack.processes[service]:
            process.kill()
        time.sleep(0.5)
        for process in stack.processes[service]:
            process.start()

    return fault


def freeze_workers_past_their_lease(stack, _):
    """Each in turn, so that whichever holds the calls is hit."""
    for place in (0, 1):
        frozen = [stack.processes[service][place] for service in ("inference", "judging")]
        for process in frozen:
            process.signal(signal.SIGSTOP)
        time.sleep(LEASE + 2)
        for process in frozen:
            process.signal(signal.SIGCONT)


def restart_postgres(stack, _):
    stack.postgres.stop()
    time.sleep(LEASE + 1)
    stack.postgres.start()


def postmaster(stack):
    return int((stack.postgres.folder / "postmaster.pid").read_text().split()[0])


def crash_postgres(stack, _):
    os.kill(postmaster(stack), signal.SIGQUIT)
    time.sleep(1)
    stack.postgres.start()


def freeze_postgres_past_the_leases(stack, _):
    """As a stalled disk or network does. The sweeper is in touch again before the workers are."""
    with psycopg.connect(stack.database_url) as connection:
        others = connection.execute("select pid from pg_stat_activity where pid <> pg_backend_pid()")
        postgres = [postmaster(stack), *(pid for (pid,) in others)]
    workers = [*stack.processes["inference"], *stack.processes["judging"]]

    def signal_postgres(number):
        for pid in postgres:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    signal_postgres(signal.SIGSTOP)
    for process in workers:
        process.signal(signal.SIGSTOP)
    time.sleep(LEASE + 1)
    signal_postgres(signal.SIGCONT)
    time.sleep(1.2)
    for process in workers:
        process.signal(signal.SIGCONT)


def restart_rabbitmq(stack, _):
    restart(stack.rabbitmq.process)
    stack.rabbitmq.process.wait_for_port(stack.rabbitmq.port)


def wipe_the_queues(stack, _):
    with kombu.Connection(stack.rabbitmq.url) as connection:
        for queue in QUEUES:
            connection.default_channel.queue_delete(f"snellen.{queue}")
        connection.default_channel.exchange_delete("snellen")


def double_messages(stack, _):
    with psycopg.connect(stack.database_url) as connection:
        wakes = connection.execute("select distinct queue, endpoint_id::text from participants").fetchall()
        jobs = [job for (job,) in connection.execute("select id from runs")]
    broker = Broker(stack.rabbitmq.url)
    for _ in range(10):
        broker.send(
            [*map(Wake._make, wakes), *(Wake(queue, job) for queue in ("jobs", "scoring") for job in jobs)]
        )
        time.sleep(0.2)
    broker.close()


def take_the_endpoints_down(_, sim):
    sim.stop()
    time.sleep(4)
    sim.start()


def drain_workers(stack, _):
    for place in (0, 1):
        for service in ("inference", "judging"):
            assert stack.processes[service][place].stop() == 0
            stack.processes[service][place].start()


# Each fault, and how many times it may cost the calls then in flight.
FAULTS = {
    **{
        f"kill_{service}": (kill(service), int(service in ("inference", "judging")))
        for service in SERVICE_NAMES
    },
    **{
        fault.__name__: (fault, losses)
        for fault, losses in {
            freeze_workers_past_their_lease: 2,
            restart_postgres: 0,
            crash_postgres: 0,
            freeze_postgres_past_the_leases: 0,
            restart_rabbitmq: 0,
            wipe_the_queues: 0,
            double_messages: 0,
            take_the_endpoints_down: 1,
            drain_workers: 0,
        }.items()
    },
}
CHOSEN = list(FAULTS) if os.environ.get("CHAOS") == "all" else random.Random(SEED).sample(list(FAULTS), 4)


def spec_for(sim, **fields):
    model, judge = (Model(url=sim.url, name=name, limits=Limits(concurrency=CAP)) for name in (MODEL, JUDGE))
    return JobSpec(benchmark="world", model=model, judge=judge, **fields)


def watch_for_repeats(stack, sim, job):
    """At each request that the endpoints have seen before, asks the ledger whether that call is committed."""
    repeats = []

    def script(x):
        if x.attempt > 1 and x.item is not None:
            with suppress(psycopg.OperationalError), psycopg.connect(stack.database_url) as connection:
                repeats.extend(
                    connection.execute(COMMITTED, [job, x.item, "model" if x.kind == "answer" else "judge"])
                )

    for name in (MODEL, JUDGE):
        sim.script(name, script)
    return repeats


@pytest.mark.parametrize("name", CHOSEN, ids=lambda name: f"{name}-seed-{SEED}")
def test_a_job_ends_by_itself_with_the_exact_score(stack, sim, name):
    fault, losses = FAULTS[name]
    model = sim.traffic(MODEL)
    judge = sim.traffic(JUDGE)
    job = stack.operator.create_job(spec_for(sim))
    repeats = watch_for_repeats(stack, sim, job.id)
    with ThreadPoolExecutor() as threads:
        watching = threads.submit(stack.operator.wait, job.id)
        start = random.Random(f"{SEED} {name}").randrange(5, ITEMS // 3)
        wait_until(lambda: judge.answered("rubric") >= start, "it is under way")
        assert model.answered("answer") < ITEMS
        fault(stack, sim)
        report = watching.result(120)

    assert report.coverage == 1
    for metric, value in world.true_scores("model-80", ITEMS).items():
        assert getattr(report.rubric, metric).value == approx(value)
    assert repeats == []
    extra = [model.asked("answer") - ITEMS, judge.asked("rubric") - ITEMS]
    print(f"{name}: calls repeated {extra}, most in flight {[model.peak, judge.peak]}")
    assert max(extra) <= losses * 2 * CAP
    assert max(model.peak, judge.peak) <= CAP * (2 if fault is freeze_workers_past_their_lease else 1)


def test_with_rabbitmq_down_a_new_job_starts_and_ends(stack, sim):
    stack.rabbitmq.process.kill()
    try:
        report = stack.operator.evaluate(spec_for(sim, limit=12))
    finally:
        stack.rabbitmq.process.start()
        stack.rabbitmq.process.wait_for_port(stack.rabbitmq.port)
    assert report.rubric.gated_score.value == approx(world.true_scores("model-80", 12)["gated_score"])
    assert (sim.traffic(MODEL).asked("answer"), sim.traffic(JUDGE).asked("rubric")) == (12, 12)


def test_a_call_that_crashes_workers_is_set_aside_alone(stack, sim):
    workers = stack.processes["inference"]

    def script(x):
        if x.item == 7:
            for process in workers:
                process.kill()
            for process in workers:
                process.start()
        else:
            x.latency = 0.5  # so that it is in flight at the crash

    sim.script(MODEL, script)
    report = stack.operator.evaluate(spec_for(sim, limit=12))
    assert dict(report.rubric.unscored_causes) == {"crashed_workers": 1}
    assert sim.traffic(MODEL).requests["answer"][7] == 5
    assert report.rubric.gated_score.value == approx(
        world.true_scores("model-80", {*range(12)} - {7})["gated_score"]
    )


def test_a_job_that_cannot_progress_says_why(stack, sim):
    for service, why in (
        ("judging", "No judging worker"),
        ("scoring", "No scoring worker"),
        ("rubrics", "rubrics service"),
    ):
        job = stack.operator.create_job(spec_for(sim, limit=40, fresh_verdicts=True))
        for process in stack.processes[service]:
            process.kill()
        if service == "rubrics":  # the workers must not have the images at hand
            kill("inference")(stack, sim)
        wait_until(lambda job=job, why=why: why in stack.operator.get_job(job.id).waiting_for, why, 30)
        for process in stack.processes[service]:
            process.start()
        assert stack.operator.wait(job.id).complete
