"""Measuring and correcting a judge, and verdicts with no job."""

import asyncio
import csv
import json
import re
from pathlib import Path

import pytest
from pytest import approx

from snellen.client import AnswerToScore, InvalidArgument, NotFound, PairToCompare, Rubric, RubricKind
from tests.support import world
from tests.support.simulator import completion
from tests.support.world import assert_true_scores, true_scores


def test_a_judge_that_always_picks_a_shows_in_the_report(rig, sim):
    fair = rig.eval("model-90", baseline="model-50")["judge_health"]
    assert (fair["order_flip_rate"]["value"], fair["first_position_rate"]["value"]) == (0, 0.5)
    sim.script("judge", lambda x: completion("[[A>B]]") if x.kind == "pairwise" else None)
    report = rig.eval("model-90", "--fresh-verdicts", baseline="model-50")
    health = report["judge_health"]
    assert (health["order_flip_rate"]["value"], health["first_position_rate"]["value"]) == (1, 1)
    assert report["pairwise"]["score"]["value"] == 0.5
    assert health["length_correlation"]["low"] < health["length_correlation"]["high"]


def test_rejudging_asks_no_model_and_reports_the_agreement(rig, sim, snellen):
    first = rig.eval("model-100", "--model-version", "v1", baseline="model-70")
    sim.reset()
    second = snellen.json("rejudge", first["job"], *rig.flags("judge", "judge-strict"))
    assert_true_scores(second, "model-100", 20, "judge-strict")
    assert (second["pairwise"], second["model_version"]) == (first["pairwise"], "v1")
    total = sum(sum(world.shape(item)) for item in range(20))
    assert (second["agreement"]["verdicts"], second["agreement"]["only_reference_met"]) == (total, 7)
    assert not sim.traffic("model-100").bodies
    assert not sim.traffic("model-70").bodies


def test_a_papers_own_prompts_and_one_order_make_another_protocol(rig, sim, snellen, tmp_path):
    first = rig.eval("model-80", baseline="model-70")
    (tmp_path / "rubric.txt").write_text("MINE {not a field}\n{answer}\n{rubrics}")
    (tmp_path / "pair.txt").write_text("MINE {answer_a} or {answer_b}?")
    sim.reset()
    prompts = ["--judge-prompt", tmp_path / "rubric.txt", "--judge-prompt", tmp_path / "pair.txt"]
    second = snellen.json("rejudge", first["job"], *prompts, "--orders", 1)
    assert (sim.traffic("judge").asked("pairwise"), sim.traffic("judge").asked("rubric")) == (20, 20)
    assert all("MINE" in str(body) for body in sim.traffic("judge").bodies)
    assert second["pairwise"]["score"]["value"] == approx(first["pairwise"]["score"]["value"])
    assert second["protocol"]["id"] != first["protocol"]["id"]
    (tmp_path / "rubric.txt").write_text("{answer} alone")
    assert "must hold {rubrics} once" in snellen.refuses("rejudge", first["job"], *prompts)


def test_an_override_makes_a_new_report_that_says_who_changed_what(rig, sim, snellen):
    first = rig.eval("model-100")
    sim.reset()
    change = ["item-3", "M1", "--not-met", "--reason", "It is a guess.", "--author", "operator"]
    second = snellen.json("job", "override", first["job"], *change)
    third = snellen.json("job", "override", second["job"], "item-4", "M2", "--not-met", "--reason", "Also.")
    assert [each["rubric"]["gated_score"]["value"] for each in (first, second, third)] == approx(
        [1, 0.95, 0.9]
    )
    assert [(each["item_id"], each["reason"]) for each in third["overrides"]] == [
        ("item-3", "It is a guess."),
        ("item-4", "Also."),
    ]
    assert "operator" in snellen("report", third["job"], "--format", "md").out
    assert snellen.json("report", first["job"]) == first
    assert [row["job"] for row in snellen.json("leaderboard", rig.name)["tables"][0]["rows"]] == [
        third["job"]
    ]
    assert not sim.traffic("judge").bodies

    assert f"continued by {second['job']}" in snellen.refuses("job", "override", first["job"], *change)
    assert "not met already" in snellen.refuses("job", "override", third["job"], *change)
    assert "It has: M1" in snellen.refuses(
        "job", "override", third["job"], "item-3", "X9", "--met", "--reason", "?"
    )
    # An override belongs to its job, and must not reach others through the cache.
    assert rig.eval("model-100")["rubric"]["gated_score"]["value"] == 1


def fill_in(path, column, decide):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row[column] for row in rows} == {""}
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {column: decide(place, row)} for place, row in enumerate(rows))
    return rows


def test_a_blind_sample_that_is_filled_in_measures_the_judge(rig, snellen, tmp_path):
    job, sheet = rig.eval("model-60")["job"], tmp_path / "labels.csv"
    snellen("judge", "sample", job, "--size", 50, "-o", sheet)

    def decide(place, row):
        item, thing = map(int, row["rubric"].rstrip(".").split("-")[1:])
        return "" if place < 10 else "yes" if world.met("model-60", item)[thing] != (place < 14) else "no"

    assert list(fill_in(sheet, "met", decide)[0]) == [
        "id",
        "instruction",
        "answer",
        "rubric",
        "polarity",
        "met",
    ]
    found = snellen.json("judge", "check", sheet, *rig.flags("judge", "judge"))
    assert (found["labels"], found["blank"], found["rubric"]["accuracy"]["value"]) == (40, 10, approx(0.9))
    assert found["rubric"]["only_reference_met"] + found["rubric"]["only_judge_met"] == 4
    balanced = snellen.json(
        "judge", "check", sheet, *rig.flags("judge", "judge"), "--sample", 10, "--balanced"
    )["rubric"]
    assert (balanced["verdicts"], balanced["both_met"] + balanced["only_reference_met"]) == (10, 5)
    assert "may hold labels" in snellen("judge", "sample", job, "-o", sheet).err


def test_votes_give_four_three_and_two_way_agreement(rig, snellen, tmp_path):
    job, sheet = rig.eval("model-80", baseline="model-80-b")["job"], tmp_path / "votes.csv"
    snellen("judge", "sample", job, "--pairs", "-o", sheet)

    def decide(_, row):
        a, b = (int(row[side].rpartition("merit ")[2].rstrip(")")) for side in ("answer_a", "answer_b"))
        return "a" if a > b else "b" if b > a else "both bad"

    ties = [decide(0, row) for row in fill_in(sheet, "winner", decide)].count("both bad")
    command = ["judge", "check", sheet, "--benchmark", rig.name, *rig.flags("judge", "judge")]
    found = snellen.json(*command)
    assert 0 < ties < 20
    assert [found[way]["accuracy"]["value"] for way in ("four_way", "three_way", "two_way")] == approx(
        [1 - ties / 20, 1, 1]
    )
    assert found["two_way"]["votes"] == 20 - ties
    assert "tie (bothbad)" in snellen(*command).out


async def test_rewards_come_in_order_with_null_where_unscored_and_keep_to_the_cap(rig, sim, client):
    rig.items(30)
    sim.script("judge@20", lambda x: completion("Hm.") if x.item == 7 else None)

    async def rewards(model):
        answers = [
            AnswerToScore(item_id=world.item_id(item), text=world.answer(model, item)) for item in range(30)
        ]
        return await client.score_answers_async(
            answers, judge=rig.model("judge@20", concurrency=3), benchmark=rig.name
        )

    models = ("model-50", "model-90-b")
    for model, scores in zip(models, await asyncio.gather(*map(rewards, models)), strict=True):
        unscored = scores.pop(7)
        assert (unscored.HasField("gated_score"), unscored.unscored.cause) == (False, "unreadable_verdict")
        truth = [true_scores(model, [item]) for item in range(30) if item != 7]
        assert [score.gated_score for score in scores] == approx([each["gated_score"] for each in truth])
        assert [score.ungated_score for score in scores] == approx(
            [each["atomic_accuracy"] for each in truth]
        )
    assert sim.traffic("judge@20").peak == 3
    assert not list(client.list_jobs(benchmark=rig.name))


def test_the_manuals_rewards_are_right_on_rubrics_and_on_known_answers(rig, sim, client, tmp_path):
    page = (Path(__file__).parents[2] / "docs/judges.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1].replace('Model(endpoint="oss")', "judge")

    def rewards(benchmark, *rollouts):
        names = {"client": client, "judge": rig.model("judge"), "benchmark": benchmark, "rollouts": rollouts}
        exec(example, names)
        return names["rewards"]

    rig.items(2)
    sim.script("judge", lambda x: completion("Hm.") if x.item == 1 else None)
    assert rewards(rig.name, *((world.item_id(n), world.answer("model-100", n)) for n in (0, 1))) == [1, None]
    (tmp_path / "a.png").write_bytes(world.picture(1))
    (tmp_path / "quiz.csv").write_text("id,image,question,answer\nq,a.png,How many?,4\n")
    client.import_benchmark(tmp_path / "quiz.csv", name=f"{rig.name}-quiz")
    assert rewards(f"{rig.name}-quiz", ("q", "4"), ("q", "5")) == [1, 0]


def test_a_teams_scorer_gives_rewards(client, tmp_path, monkeypatch):
    (tmp_path / "checks.py").write_text("def score(item, reply):\n    return 1 / len(reply)\n")
    monkeypatch.chdir(tmp_path)
    answers = [AnswerToScore(text=text, known_answer={"accepted": ["ab"]}) for text in ("ab", "abcd")]
    assert [each.score for each in client.score_answers(answers, scorer="checks.py:score")] == [0.5, 0.25]


@pytest.mark.parametrize("call", ["score_answers", "score_answers_async", "compare_pairs", "check_judge"])
@pytest.mark.parametrize("keyword", ["fresh_verdict", "timeout_seconds"])
def test_a_keyword_that_a_call_lacks_is_refused_even_if_its_request_has_the_field(client, call, keyword):
    with pytest.raises(TypeError, match=keyword):
        getattr(client, call)([], **{keyword: 1})


def test_inline_rubrics_and_images_need_no_benchmark(rig, client):
    rubrics = [
        Rubric(kind=RubricKind.RUBRIC_KIND_EASY_WRONG, text=f"It must mention thing-1-{k}.") for k in (0, 1)
    ]
    texts = ["It shows-1-0.", "<think>It shows-1-0. It shows-1-1.</think>Nothing.", ""]
    scores = client.score_answers(
        [AnswerToScore(text=text, rubrics=rubrics) for text in texts], judge=rig.model("judge")
    )
    assert [score.gated_score for score in scores] == [0.5, 0, 0]
    pair = PairToCompare(answer="(merit 9)", baseline_answer="(merit 1)", images=[world.picture(1)])
    assert client.compare_pairs([pair], judge=rig.model("judge"))[0].margin == 2
    with pytest.raises(InvalidArgument, match=r"answers\[0\]`: Give either"):
        client.score_answers([AnswerToScore(text="?")], judge=rig.model("judge"))
    rig.items(1)
    with pytest.raises(NotFound, match="no item 'item-5'"):
        client.score_answers([AnswerToScore(item_id="item-5")], judge=rig.model("judge"), benchmark=rig.name)


def test_the_leaderboard_has_a_row_per_version_and_a_table_per_protocol(rig, snellen):
    runs = [("model-60", "old"), ("model-90", ""), ("model-60", "new"), ("model-90", "")]
    jobs = [rig.eval(model, "--model-version", version)["job"] for model, version in runs]
    rig.eval("model-99", judge="judge-strict")
    main, other = snellen.json("leaderboard", rig.name)["tables"]
    assert [(row["job"], row["rank"], row["elo_rank"]) for row in main["rows"]] == [
        (jobs[3], 1, 1),
        (jobs[2], 2, 2),
        (jobs[0], 2, 2),
    ]
    assert [(row["model"], row["elo"]) for row in other["rows"]] == [("model-99", None)]
    assert "model-60 new" in snellen("leaderboard", rig.name).out


def test_stored_jobs_are_rated_as_their_exported_judgements_are(rig, snellen, tmp_path):
    reports = [rig.eval(model, baseline="model-70-b") for model in ("model-60", "model-80")]
    jobs = [word for report in reports for word in ("--job", report["job"])]
    stored = snellen.json("rate", *jobs)["ratings"]
    assert [each["elo"] for each in stored if each["model"] != "model-70-b"] == [
        approx(r["pairwise"]["elo"]) for r in reports[::-1]
    ]
    files = [tmp_path / f"{report['model']}.jsonl" for report in reports]
    for report, file in zip(reports, files, strict=True):
        snellen("export", "judgements", report["job"], file)
    assert snellen.json("rate", *files, "--baseline", "model-70-b")["ratings"] == stored
    styled = snellen.json("rate", *jobs, "--by", "domain", "--style-control", "stored")
    assert (len(styled["categories"]), styled["style_effects"][0]["feature"]) == (4, "length")


def test_a_benchmark_is_checked_against_its_jobs(rig, snellen, tmp_path):
    models = ["model-40", "model-60", "model-80", "model-90"]
    jobs = [rig.eval(model)["job"] for model in models]
    snellen("rejudge", jobs[0], *rig.flags("judge", "judge-strict"))
    (tmp_path / "arena.json").write_text(
        json.dumps([{"model": m, "elo": 900 + 50 * i} for i, m in enumerate(models)])
    )
    command = ["benchmark", "check", rig.name, "--human-ratings", tmp_path / "arena.json"]
    found = snellen.json(*command)

    assert found["human_correlation"]["spearman"]["value"] == approx(1)
    assert [(each["reference_job"], each["judge"]) for each in found["judge_agreement"]] == [
        (jobs[0], "judge-strict")
    ]
    assert [each["share"] for each in found["stability"]] == [0.2, 0.4, 0.6, 0.8]
    assert (found["gate_fit"]["slope"] > 0, found["length_correlation"] is None, found["notes"]) == (
        True,
        False,
        [],
    )
    assert found["always_met"] == sum(sum(world.met("model-40", item)) for item in range(20))
    assert found["always_failed"] == sum(world.met("model-90", item).count(False) for item in range(20))
    assert "tell no models apart" in snellen(*command).out
