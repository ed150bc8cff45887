"""The command and the client with nothing set up, as whole processes."""

import asyncio
import http.client
import json
import re
import signal
import subprocess
from collections import Counter

import psutil
import pytest
from pytest import approx

from snellen.app import programs
from snellen.client import Client, JobSpec, Model
from snellen.core.errors import Unauthenticated
from tests.support import gallery, servers, world
from tests.support.servers import SNELLEN, wait_until
from tests.support.simulator import error
from tests.support.world import assert_true_scores


class Home:
    def __init__(self, path, sim):
        self.path, self._sim, self.env = path, sim, servers.environment(home=path)

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [SNELLEN, *map(str, arguments)], env=self.env, text=True, start_new_session=True, **pipes
        )

    def run(self, *arguments, exits=0):
        process = self.start(*arguments)
        out, err = process.communicate(timeout=200)
        assert process.returncode == exits, err
        return json.loads(out) if "--json" in arguments else out + err

    def eval_arguments(self, benchmark, model):
        url = self._sim.url
        return [
            "eval",
            benchmark,
            "--url",
            url,
            "--model",
            model,
            "--judge-url",
            url,
            "--judge-model",
            "judge",
            "--json",
        ]

    @property
    def postgres_runs(self):
        return (self.path / "postgres/postmaster.pid").exists()

    def postmaster(self):
        return psutil.Process(int((self.path / "postgres/postmaster.pid").read_text().split()[0]))


@pytest.fixture
def home(tmp_path, sim):
    # Too long for a socket's path, and with characters that need quoting.
    made = Home(tmp_path / ("it's a long name, " * 7) / "home", sim)
    yield made
    if made.postgres_runs:
        made.postmaster().send_signal(signal.SIGQUIT)
        pytest.fail("Postgres was left running")


def test_ctrl_c_says_how_to_resume_and_repeats_no_call(home, sim, tmp_path):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # tests run in the background inherit it ignored
    process = home.start(*home.eval_arguments(world.write_benchmark(tmp_path, 80), "model-80@200"))
    traffic = sim.traffic("model-80@200")
    wait_until(lambda: traffic.answered("answer") >= 8, "it is under way")
    for each in (psutil.Process(process.pid), home.postmaster()):
        assert not [c for c in each.net_connections("inet") if c.status == psutil.CONN_LISTEN]
    process.send_signal(signal.SIGINT)
    out, err = process.communicate()
    assert (process.returncode, out, home.postgres_runs, "Traceback" in err) == (130, "", False, False)

    asked = traffic.asked("answer")
    assert "interrupted" in home.run("job", "list")
    assert traffic.asked("answer") == asked < 80
    assert_true_scores(
        home.run(*re.search("To resume: snellen (.*)", err)[1].split(), "--json"), "model-80", 80
    )
    assert traffic.requests["answer"] == Counter(range(80))


def test_a_closed_terminal_keeps_the_replies_in_flight(home, sim, tmp_path):
    arguments = [
        *home.eval_arguments(world.write_benchmark(tmp_path, 16), "model-80@1500"),
        "--request-id=once",
    ]
    process = home.start(*arguments, "--concurrency=8")
    traffic = sim.traffic("model-80@1500")
    wait_until(lambda: traffic.asked("answer"), "it is under way")
    process.stdout.close()
    process.stderr.close()
    process.send_signal(signal.SIGHUP)
    assert (process.wait(), home.postgres_runs) == (130, False)

    resumed = home.start(*arguments, "--concurrency=8")
    resumed.stdout.close()  # as `| head` does
    resumed.stderr.close()
    assert resumed.wait() == 0
    assert traffic.requests["answer"] == Counter(range(16))


def test_a_failed_job_waits_for_its_slow_replies(home, sim, tmp_path):
    def refuse_one_and_dawdle(exchange):
        exchange.latency = 32 if exchange.kind == "answer" else 0  # longer than a served worker drains
        return error(401, "Revoked.") if exchange.item == 2 else None

    sim.script("model-80", refuse_one_and_dawdle)
    arguments = home.eval_arguments(world.write_benchmark(tmp_path, 3), "model-80")
    home.run(*arguments[:-1], "--concurrency=3", exits=4)
    assert sim.traffic("model-80").answered("answer") == 2


def test_a_power_cut_repeats_at_most_twice_the_cap(home, sim, tmp_path):
    arguments = [
        *home.eval_arguments(world.write_benchmark(tmp_path, 80), "model-80@100"),
        "--request-id",
        "nightly",
        "--concurrency=8",
    ]
    process, traffic = home.start(*arguments), sim.traffic("model-80@100")
    wait_until(lambda: traffic.answered("answer") >= 24, "it is under way")
    process.kill()
    process.communicate()
    home.postmaster().kill()
    assert_true_scores(home.run(*arguments), "model-80", 80)
    assert traffic.asked("answer") <= 80 + 2 * 8


def test_a_killed_postgres_is_started_again_and_the_job_goes_on(home, sim, tmp_path):
    process = home.start(*home.eval_arguments(world.write_benchmark(tmp_path, 80), "model-80@100"))
    traffic = sim.traffic("model-80@100")
    wait_until(lambda: traffic.answered("answer") >= 24, "it is under way")
    home.postmaster().kill()
    out, err = process.communicate(timeout=60)
    assert process.returncode == 0, err
    assert "Postgres has ended. Starting it again" in err
    assert_true_scores(json.loads(out), "model-80", 80)
    assert traffic.requests["answer"] == Counter(range(80))


def test_variables_for_the_users_own_postgres_do_not_reach_the_embedded_one(home, sim, tmp_path):
    home.env |= {
        "PGOPTIONS": "-c search_path=reporting -c default_transaction_read_only=on",
        "PGSERVICE": "no-such-service",
        "PGPORT": "6543",
        "PGDATA": str(tmp_path / "elsewhere"),
        "PGREQUIREAUTH": "scram-sha-256",
        "PGTARGETSESSIONATTRS": "standby",
        "PGTZ": "Nowhere/Land",
        "PG_MODEL_KEY": "sk-still-read",
    }
    arguments = home.eval_arguments(world.write_benchmark(tmp_path, 3), "model-80")
    assert_true_scores(home.run(*arguments, "--api-key-env", "PG_MODEL_KEY"), "model-80", 3)
    assert sim.traffic("model-80").headers[-1]["Authorization"] == "Bearer sk-still-read"


def test_a_killed_build_repeats_no_committed_call(home, sim, tmp_path):
    with Client(home=home.path) as client:
        models = gallery.add_endpoints(client, sim, limits={"concurrency": 2})
    folder, sim.latency = gallery.write_folder(tmp_path / "images", range(5, 25)), 0.05
    arguments = ["benchmark", "build", folder, "--name", "a", *gallery.MODELS, "--no-review", "--json"]
    process = home.start(*arguments, "--request-id", "once")
    wait_until(lambda: models.count("errors") >= 20, "it is mining")
    process.kill()
    process.communicate()
    home.postmaster().kill()
    assert "interrupted" in home.run("build", "list")
    made = home.run(*arguments, "--request-id", "once")
    assert (made["item_count"], made["rubric_count"]) == (20, 140)
    repeated = [key[1] for key, count in models.calls.items() for _ in range(count - 1)]
    assert repeated == ["errors"] * min(len(repeated), 2 * 2)


def test_two_commands_share_a_home_and_the_last_out_stops_postgres(home, sim, tmp_path):
    benchmark, release = world.write_benchmark(tmp_path, 10), []

    async def hold(_):
        while not release:
            await asyncio.sleep(0.02)

    sim.script("model-60", hold)
    slow, quick = (home.start(*home.eval_arguments(benchmark, model)) for model in ("model-60", "model-90"))
    wait_until(lambda: sim.traffic("model-60").in_flight, "the slow one has begun")
    assert_true_scores(json.loads(quick.communicate()[0]), "model-90", 10)
    assert home.postgres_runs
    release.append(True)
    assert_true_scores(json.loads(slow.communicate()[0]), "model-60", 10)
    assert sim.traffic("model-60").requests["answer"] == Counter(range(10))


def test_a_gate_works_across_two_empty_homes(home, sim, tmp_path):
    benchmark, file = world.write_benchmark(tmp_path, 60), tmp_path / "production.jsonl.gz"
    home.run("job", "export", home.run(*home.eval_arguments(benchmark, "model-90"))["job"], file)
    runner = Home(tmp_path / "runner", sim)
    report = runner.run(
        *runner.eval_arguments(benchmark, "model-50"), "--against", file, "--tolerance", 0.02, exits=1
    )
    before, after = (world.true_scores(model, 60)["gated_score"] for model in ("model-90", "model-50"))
    assert report["gate"]["estimate"]["value"] == approx(after - before)
    assert sim.traffic("judge").asked("rubric") <= 120  # the file's verdicts were used


def test_the_client_needs_no_server_and_keeps_no_key_in_the_clear(home, sim, tmp_path):
    key = "sk-only-ever-stored-encrypted"
    with Client(home=home.path) as client:
        benchmark = client.import_benchmark(world.write_benchmark(tmp_path, 5))
        model = Model(url=sim.url, name="model-80", credentials={"api_key": key})
        report = client.evaluate(
            JobSpec(benchmark=benchmark.name, model=model, judge=Model(url=sim.url, name="judge"))
        )
    assert report.rubric.gated_score.value == approx(world.true_scores("model-80", 5)["gated_score"])
    assert sim.traffic("model-80").headers[-1]["Authorization"] == f"Bearer {key}"
    assert not [path for path in home.path.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


def test_a_webhook_is_told_before_the_command_ends(home, sim, tmp_path):
    home.env["HOOK"] = "whsec_" + "A" * 32
    hook = ["--webhook", sim.url.replace("/v1", "/hook"), "--webhook-secret-env", "HOOK"]
    report = home.run(*home.eval_arguments(world.write_benchmark(tmp_path, 2), "model-80"), *hook)
    assert [json.loads(body)["data"]["job"] for _, body in sim.notices] == [report["job"]]


def test_detach_needs_snellen_up_which_only_its_owner_can_use(sim, tmp_path):
    home = Home(tmp_path / "home", sim)
    arguments = [*home.eval_arguments(world.write_benchmark(tmp_path, 5), "model-80"), "--detach"]
    assert "Start `snellen up`" in home.run(*arguments[:-2], "--detach", exits=2)
    home.path.mkdir(mode=0o755)
    with servers.up(home.path) as (grpc_port, port):

        def ask(path, body=None, **headers):
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("POST" if body else "GET", path, body, headers)
            return connection.getresponse()

        key = (home.path / "api.key").read_text()
        for host, secret, status in (
            ("localhost", key, 200),
            ("localhost", "", 401),
            ("rebound.example", key, 400),
        ):
            headers = {"Host": host, "Content-Type": "application/json", "Authorization": f"Bearer {secret}"}
            assert ask("/snellen.v1.JobService/ListJobs", "{}", **headers).status == status
        with Client(f"127.0.0.1:{grpc_port}", api_key="") as stranger, pytest.raises(Unauthenticated):
            list(stranger.list_jobs())
        with Client(f"localhost:{grpc_port}") as owner:
            assert not list(owner.list_jobs())
        link = home.path.with_suffix(".log").read_text().split()[-1].removeprefix(f"http://127.0.0.1:{port}")
        cookie = ask(link).headers["Set-Cookie"].partition(";")[0]
        assert (ask("/jobs").status, ask("/jobs", Cookie=cookie).status) == (303, 200)
        assert ask("/arena").status == 303
        home.run("arena", "set", "--open")
        assert (ask("/arena").status, ask("/jobs").status) == (200, 303)
        assert [path.name for path in home.path.iterdir() if path.stat().st_mode & 0o077] == []
        job = home.run(*arguments)["id"]
        wait_until(lambda: sim.traffic("judge").answered("rubric") == 5, "it runs unattended")
        assert_true_scores(home.run("job", "watch", job, "--json"), "model-80", 5)
    assert not home.postgres_runs


def test_a_home_stays_on_the_postgres_that_made_it(home):
    """conda-forge's, which is also what a machine without Postgres gets."""
    home.env["SNELLEN_POSTGRES_BIN"] = str(programs.install_postgres(17))
    assert "model-labelled" in home.run("benchmark", "show", "sample")
    del home.env["SNELLEN_POSTGRES_BIN"]
    assert "sample" in home.run("benchmark", "list")
    assert (home.path / "postgres/PG_VERSION").read_text().strip() == "17"


def test_a_wrong_setting_is_explained(home, tmp_path):
    (tmp_path / "file").touch()
    port = servers.free_ports(1)[0]
    for name, value, code, message in [
        ("HOME", tmp_path / "file", 2, "Cannot use"),
        ("SERVER", "http://example/", 2, "HOST:PORT"),
        ("SERVER", f"127.0.0.1:{port}", 4, "Cannot reach Snellen"),
        ("LEASE_SECONDS", "soon", 2, "SNELLEN_LEASE_SECONDS"),
    ]:
        home.env = servers.environment(**{"home": home.path, name.lower(): value})
        said = home.run("job", "list", exits=code)
        assert (message in said, "Traceback" in said) == (True, False), said
