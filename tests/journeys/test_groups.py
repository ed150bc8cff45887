"""A metric over groups of items never scores a part of a group."""

import json

import pytest

RECIPE = """
headline = "{headline}"
[source]
file = "{name}.jsonl"
[columns]
image = ""
metadata = "*"
[[aggregates]]
name = "by_task"
mean_over = "task"
[[aggregates]]
name = "pairs"
title = "Pairs"
kind = "all_right"
group_by = ["pair"]
[[aggregates]]
name = "points"
kind = "points"
parts = ["by_task", "pairs"]
mean_over = "task"
"""


@pytest.fixture
def run(rig, snellen, tmp_path):
    """Scores replies to 60 pairs, with all second questions last. One pair is a task alone."""

    def write(name, rows):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    rows = [
        {
            "id": f"{side}{n}",
            "question": f"Is {n} {side}?",
            "answer": side,
            "side": side,
            "pair": n,
            "task": n > 0,
        }
        for side in ("yes", "no")
        for n in range(60)
    ]
    write(f"{rig.name}.jsonl", rows)

    def evaluate(reply, *more, headline="pairs", exits=0):
        (tmp_path / "recipe.toml").write_text(RECIPE.format(headline=headline, name=rig.name))
        answers = write("replies.jsonl", ({"id": row["id"], "prediction": reply(row)} for row in rows))
        return snellen.json("eval", tmp_path / "recipe.toml", "--answers", answers, *more, exits=exits)

    return evaluate


def right_but_failing_on(*ids):
    return lambda row: None if row["id"] in ids else row["answer"]


def test_a_limit_takes_whole_groups(run):
    report = run(lambda _: "yes", "--limit", 9)
    assert (report["answers"]["total"], report["scores"]["pairs"]["value"]) == (10, 0)


def test_a_slice_that_splits_groups_has_no_score_for_them(run, snellen):
    job = run(lambda _: "yes")["job"]
    slices = snellen.json("report", job, "--by", "side", "--by", "task")["slices"]
    assert {(each["by"], "pairs" in each["metrics"]) for each in slices} == {("side", False), ("task", True)}


def test_groups_that_are_left_out_count_against_the_headlines_coverage(run):
    report = run(right_but_failing_on("yes1", "yes2"), exits=3)
    assert report["coverage"] == pytest.approx(58 / 60)
    notes = run(right_but_failing_on("yes1", "yes2"), headline="accuracy")["notes"]
    assert "Pairs also leaves out 2 items in a group with an unscored answer." in notes


def test_points_need_every_task(run):
    report = run(right_but_failing_on("yes0"), headline="points", exits=3)
    assert "needs a score for each task" in report["incomplete_reasons"][0]


def test_points_with_no_tasks_are_refused(run, rig, snellen, tmp_path):
    recipe = RECIPE.format(headline="points", name=rig.name).removesuffix('mean_over = "task"\n')
    (tmp_path / "recipe.toml").write_text(recipe)
    assert "is in points, so it needs a" in snellen.refuses("benchmark", "import", tmp_path / "recipe.toml")
