"""`python -m tests.upgrades.record` stores a database with every kind of record, and what the API said of it.

A version that has a recording keeps it.
"""

import gzip
import json
import re
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import psycopg

from snellen import client as api
from snellen import migrations
from snellen.app import programs
from snellen.client import JobSpec, Model
from tests.support import gallery, servers, world
from tests.support.simulator import Simulator, error

RELEASES = Path(__file__).with_name("releases")
ITEMS, ANSWERED = 6, 4
PORT = 19_777  # of the endpoints, which a job holds on to


def post(stack, method, body, key=None):
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key or stack.key}"}
    url = f"http://127.0.0.1:{stack.http_port}/snellen.v1.{method}"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    status, text = servers.fetch(request)
    assert status == 200, (method, body, text)
    return json.loads(text)


def postgres_tool(stack, name, *arguments):
    major = int((stack.postgres.folder / "PG_VERSION").read_text())
    command = [programs.postgres_bin(major, None) / name, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def tables(connection):
    return [
        row[0] for row in connection.execute("select tablename from pg_tables where schemaname = 'public'")
    ]


def _jobs(stack, client, sim, folder):
    """Yields the calls that read what it has made, as the functions below do."""
    sealed = {"credentials": {"api_key": "sk-recorded"}}
    for name in ("judge", "model-60", "model-70", "model-80"):
        client.put_endpoint(name, Model(url=sim.url, name=name, **sealed))
    benchmark = client.import_benchmark(world.write_benchmark(folder, ITEMS))
    client.update_benchmark("world", default_judge="judge", visibility=api.Visibility.VISIBILITY_PUBLISHED)
    webhook = api.Webhook(url=sim.url.replace("/v1", "/hook"), secret="whsec_" + "A" * 32)
    pair = {"model": Model(endpoint="model-80"), "baseline": Model(endpoint="model-70")}
    first = client.evaluate(JobSpec(benchmark="world", webhook=webhook, **pair)).job
    verdict = {"item_id": "item-0", "rubric_id": "M1", "reason": "It is not so."}
    overridden = client.wait(client.override_verdict(first, api.Override(author="QA", **verdict)).id).job
    client.label_job(overridden, "production")
    (folder / "answers.jsonl").write_text(
        "\n".join(
            json.dumps({"id": f"item-{n}", "prediction": world.answer("model-50", n)}) for n in range(ITEMS)
        )
    )
    given = client.evaluate(
        JobSpec(benchmark="world", model=client.upload_answers(folder / "answers.jsonl"))
    ).job

    client.admin.put_tenant("acme", api.Quotas(judge_calls_per_day=1000))
    key = client.admin.create_key("acme", api.KeyRole.KEY_ROLE_VENDOR, name="ci").secret
    with stack.client(key) as vendor:
        theirs = vendor.evaluate(
            JobSpec(benchmark="world", model=Model(url=sim.url, name="model-90", **sealed))
        ).job
        vendor.flag_verdict(api.Flag(job=vendor.publish_job(theirs).id, **verdict))
    sim.script("model-40", lambda x: error(401) if x.kind == "answer" else None)
    failed = client.create_job(
        JobSpec(benchmark="world", model=Model(url=sim.url, name="model-40", **sealed))
    ).id
    list(client.watch_job(failed))
    image = next(client.list_items("world")).images[0]
    staged = post(stack, "RubricService/CreateImport", {"benchmark": "half"})["id"]
    post(
        stack,
        "RubricService/AddItems",
        {"import_id": staged, "items": [{"id": "a", "images": [image]}]},
    )

    yield "JobService/GetJob", {"job": failed}
    for job in (first, overridden, given, theirs, "production"):
        for method in ("JobService/GetJob", "ScoringService/GetReport", "ScoringService/ListItemResults"):
            yield method, {"job": job}, key if job == theirs else None
    for method in ("RubricService/GetBenchmark", "RubricService/ListItems", "ScoringService/GetLeaderboard"):
        yield method, {"benchmark": "world"}
    yield "RubricService/GetImage", {"revision": benchmark.revision.id, "sha256": image, "original": True}
    yield "JobService/ListFlags", {}
    yield "JobService/ListEndpoints", {}
    yield "AdminService/ListTenants", {}
    yield "AdminService/ListKeys", {"tenant": "acme"}
    yield "AdminService/ListAuditEvents", {"tenant": "acme"}


def _builds(stack, client, sim, folder):
    gallery.add_endpoints(client, sim)
    named = {"jury": gallery.JURY, "pool": ("pool-a", "pool-b")}
    models = {role: [Model(endpoint=name) for name in names] for role, names in named.items()}
    for name, reviewed in (("built", False), ("paused", True)):
        images = client.builds.stage(gallery.write_folder(folder / name, [0, gallery.SPARSE]))
        spec = api.BuildSpec(
            benchmark=name, images=images, writer=Model(endpoint="writer"), no_review=not reviewed, **models
        )
        build = client.builds.wait(client.builds.create(spec).id).id
        yield "BuildService/GetBuild", {"build": build}
        yield "BuildService/ListDrafts", {"build": build}
    yield "RubricService/ListItems", {"benchmark": "built"}


def _arena(stack, client, sim, folder):
    for name in ("model-70", "model-80"):
        client.arena.add(Model(endpoint=name))
    for item, winner in enumerate(("model_a", "tie", None)):
        *_, battle = client.arena.watch(client.arena.start(world.picture(item), "What is it?").id)
        if winner:
            client.arena.vote(battle.id, winner, reason="It is so.")
        yield "ArenaService/WatchBattle", {"battle": battle.id}
        yield "ArenaService/GetBattleImage", {"battle": battle.id}
    (folder / "votes.csv").write_text("model_a,model_b,winner\nmodel-70,other,model_a\nother,model-70,tie\n")
    client.arena.import_votes(folder / "votes.csv")
    client.arena.draw_sample(2)
    client.arena.judge_sample(Model(endpoint="judge"))
    for method in ("GetArena", "ListVotes", "ListVoters", "GetRankings", "GetAgreement"):
        yield f"ArenaService/{method}", {}


def _half_done(client, sim):
    sim.script("model-60", lambda x: setattr(x, "latency", 100 * (x.kind == "answer" and x.item >= ANSWERED)))
    job = client.create_job(JobSpec(benchmark="world", model=Model(endpoint="model-60"))).id
    servers.wait_until(lambda: client.get_job(job).stages[-1].done == ANSWERED, "some are judged")
    return job


def record(path):
    with (
        tempfile.TemporaryDirectory() as name,
        Simulator(port=PORT) as sim,
        servers.served(Path(name)) as stack,
    ):
        stack.start()
        with stack.client() as client:
            calls = [
                call for make in (_jobs, _builds, _arena) for call in make(stack, client, sim, Path(name))
            ]
            said = [(call, post(stack, *call)) for call in calls]
            running = _half_done(client, sim)
        with psycopg.connect(stack.database_url) as connection:
            empty = [t for t in tables(connection) if not connection.execute(f"table {t}").fetchone()]
        assert set(empty) <= {"partial_answers"}, (
            f"Add a record to each of {empty}."
        )  # that one's last seconds
        dump = postgres_tool(stack, "pg_dump", "--inserts", "--no-owner", stack.database_url)
    # Without what only psql, or only this version of Postgres, would take.
    dump = re.sub(r"^(\\(un)?restrict |SET ).*\n", "", dump, flags=re.MULTILINE)
    recording = {"key": stack.key, "running": running, "said": said, "dump": dump}
    path.write_bytes(gzip.compress(json.dumps(recording).encode(), mtime=0))


if __name__ == "__main__" and not (new := RELEASES / f"{migrations.LATEST}.json.gz").exists():
    record(new)
