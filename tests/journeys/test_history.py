"""Scores by checkpoint, from stored jobs and from exported ones."""

import pyarrow.compute as pc
from pytest import approx

from tests.support import world

ITEMS = 60


def checkpoint(rig, sim, version, behaves_as):
    sim.script(
        "trained",
        lambda x: setattr(x, "content", world.answer(behaves_as, x.item)) if x.kind == "answer" else None,
    )
    return rig.eval("trained", "--model-version", version)["job"]


def test_history_orders_checkpoints_marks_true_changes_and_needs_only_the_files(
    rig, sim, snellen, client, tmp_path, monkeypatch
):
    rig.items(ITEMS)
    models = {
        "step-1000": "model-90-b",
        "step-500": "model-90",
        "step-1500": "model-30",
        "step-2000": "model-30",
    }
    checkpoint(rig, sim, "step-500", "model-10")  # which a later job of that version replaces
    jobs = [checkpoint(rig, sim, version, model) for version, model in models.items()]

    (series,) = snellen.json("history", rig.name)["series"]
    assert [(each["model_version"], each["trend"]) for each in series["checkpoints"]] == [
        ("step-500", "TREND_UNSPECIFIED"),
        ("step-1000", "TREND_STEADY"),
        ("step-1500", "TREND_FELL"),
        ("step-2000", "TREND_STEADY"),
    ]
    for each in series["checkpoints"]:
        assert each["score"]["value"] == approx(
            world.true_scores(models[each["model_version"]], ITEMS)["gated_score"]
        )
    assert "▼ fell" in snellen("history", rig.name).out
    assert "No complete job of other" in snellen("history", rig.name, "--model", "other").out

    board = snellen.json("leaderboard", rig.name)["tables"][0]["rows"]
    for row in board:
        standing = client.get_report(row["job"]).standing
        assert (standing.elo.value, standing.rank) == (approx(row["elo"]["value"]), row["elo_rank"])
    files = [tmp_path / f"{job}.jsonl.gz" for job in jobs]
    for job, file in zip(jobs, files, strict=True):
        client.export_job(job, file)
    monkeypatch.setenv("SNELLEN_SERVER", "127.0.0.1:1")
    (from_files,) = snellen.json("history", *files)["series"]
    for name in ("job", "score", "difference", "trend"):
        assert [each[name] for each in from_files["checkpoints"]] == [
            each[name] for each in series["checkpoints"]
        ]
    rows = snellen.json("leaderboard", *files)["tables"][0]["rows"]
    assert [(row["job"], row["elo"]) for row in rows] == [(row["job"], row["elo"]) for row in board]


def test_a_kept_standing_follows_new_jobs_deleted_jobs_and_the_anchor(rig, client):
    def standing():
        found = client.get_report(middling).standing
        return found.rank, found.jobs, found.anchor_job

    middling = rig.eval("model-60")["job"]
    worse = rig.eval("model-30")["job"]
    assert standing() == standing() == (1, 2, "")
    better = rig.eval("model-90")["job"]
    assert standing() == (2, 3, "")
    client.update_benchmark(rig.name, baseline_job=worse)
    assert standing() == (2, 3, worse)
    client.delete_job(better)
    assert standing() == (1, 2, worse)


def test_a_kept_standing_of_a_replaced_job_leaves_the_others_as_they_are(rig, client):
    def standing(job):
        found = client.get_report(job).standing
        return found.rank, found.jobs

    replaced, latest, better = (rig.eval(model)["job"] for model in ("model-60", "model-60", "model-90"))
    for _ in range(2):
        assert [standing(job) for job in (replaced, latest, better)] == [(2, 3), (2, 2), (1, 2)]
    client.delete_job(better)
    assert [standing(job) for job in (replaced, latest)] == [(1, 2), (0, 0)]


def test_a_job_comes_as_arrow_tables(rig, client):
    job = rig.eval("model-70", "--repeats", 2, baseline="model-50")["job"]
    items = client.items_table(job)
    verdicts = client.verdicts_table(job)
    truth = world.true_scores("model-70", 20)
    assert (items.num_rows, items["pairwise_margin"].null_count) == (40, 0)
    assert pc.mean(items["gated_score"]).as_py() == approx(truth["gated_score"])
    assert pc.mean(verdicts.filter(verdicts["must_right"])["met"]).as_py() == approx(
        truth["must_right_accuracy"]
    )
    assert verdicts["contradicted"].null_count == verdicts.num_rows
