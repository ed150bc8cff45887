import csv
import json
import shlex
from itertools import cycle

from pytest import approx

from tests.support import world
from tests.support.simulator import completion, error
from tests.support.world import true_scores


def gated(model, items, judge="judge"):
    return true_scores(model, items, judge)["gated_score"]


def edit(rig, client, change):
    rows = [json.loads(line) for line in rig.file.read_text().splitlines()]
    change(rows)
    rig.file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    client.import_benchmark(rig.file, name=rig.name)


def test_the_gate_passes_fails_or_asks_for_more_items(rig, snellen):
    rig.items(80)
    snellen("job", "label", rig.eval("model-80")["job"], rig.name)
    against = ["--against", rig.name, "--tolerance"]

    assert rig.eval("model-85", *against, 0.05)["gate"]["verdict"] == "GATE_VERDICT_PASSED"
    unsure = rig.eval("model-80-b", *against, 0.005, exits=3)["gate"]
    assert (unsure["verdict"], unsure["items_needed"] > 80) == ("GATE_VERDICT_INCONCLUSIVE", True)

    worse = rig.eval("model-50", *against, 0.05, exits=1)
    gate = worse["gate"]
    assert gate["estimate"]["value"] == approx(gated("model-50", 80) - gated("model-80", 80))
    assert {each["domain"] for each in gate["worse_domains"]} == set(world.DOMAINS)
    lost = sum(
        a > b
        for i in range(80)
        for a, b in zip(world.met("model-80", i), world.met("model-50", i), strict=True)
    )
    assert (
        gate["worse_rubric_count"],
        gate["better_rubric_count"],
        gate["worse_rubrics"][0]["must_right"],
    ) == (lost, 0, True)
    assert snellen.json("compare", rig.name, worse["job"], "--tolerance", 0.05, exits=1) == gate
    assert "Rubrics that got worse" in snellen("compare", rig.name, worse["job"], exits=1).out

    other = snellen.json("compare", worse["job"], rig.name, "--metric", "atomic_accuracy")
    before, after = (true_scores(model, 80)["atomic_accuracy"] for model in ("model-50", "model-80"))
    assert other["estimate"]["value"] == approx(after - before)


def test_a_minimum_score_is_the_absolute_gate(rig):
    assert rig.eval("model-95", "--min-score", 0.5)["gate"]["estimate"]["value"] == approx(
        gated("model-95", 20)
    )
    rig.eval("model-40", "--min-score", 0.9, exits=1)


def test_an_outage_reads_as_neither_a_pass_nor_a_regression(rig, sim):
    against = ["--against", rig.eval("model-70")["job"], "--tolerance", 0.2]
    sim.script("judge", lambda x: completion("Hm.") if x.item in (3, 4) else None)
    for model in ("model-100", "model-1"):
        assert "Only 18 of 20" in rig.eval(model, *against, "--fresh-verdicts", exits=3)["gate"]["reason"]


def test_a_reference_that_lacks_some_repeats_of_every_item_gives_no_verdict(rig, sim, snellen, tmp_path):
    def answer_only_once(exchange):
        if exchange.kind == "answer" and exchange.attempt > 1:
            return error(400, "Too long.", code="context_length_exceeded")
        return None

    sim.script("model-80", answer_only_once)
    reference = rig.eval("model-80", "--repeats", 2, exits=3)["job"]
    report = rig.eval("model-90", "--against", reference, "--tolerance", 0.5, exits=3)
    assert report["gate"]["reason"].startswith("Only 20 of 40 answers")
    snellen("compare", reference, report["job"], "--tolerance", 0.5, exits=3)

    sheet = tmp_path / "labels.csv"
    snellen("judge", "sample", report["job"], "--answers", 40, "--gate", "-o", sheet)
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    with sheet.open("w") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(row | {"met": "yes"} for row in rows)
    assert (
        "too little of the job was measured"
        in snellen("judge", "calibrate", report["job"], sheet, exits=3).err
    )


def test_another_judge_faces_the_references_answers_too(rig, sim, snellen):
    earlier = rig.eval("model-80")["job"]
    report = rig.eval("model-80", "--against", earlier, "--tolerance", 0.2, judge="judge-strict")
    assert report["rubric"]["gated_score"]["value"] == approx(gated("model-80", 20, "judge-strict"))
    assert report["gate"]["estimate"]["value"] == 0
    compared = snellen("compare", earlier, report["job"], "--tolerance", 0.2, "--json")
    assert ("judged again" in compared.err, json.loads(compared.out)["estimate"]["value"]) == (True, 0)
    assert sim.traffic("model-80").asked("answer") == 40


def test_corrected_rubrics_are_judged_again_on_those_items_alone(rig, sim, client):
    earlier = rig.eval("model-100")["job"]
    edit(rig, client, lambda rows: rows[0]["must_right"].append("The response must mention thing-0-99."))
    report = rig.eval("model-100", "--against", earlier, "--tolerance", 0.2)
    assert (report["rubric"]["gated_score"]["value"], report["gate"]["estimate"]["value"]) == (
        approx(0.95),
        0,
    )
    assert {item for item, count in sim.traffic("judge").requests["rubric"].items() if count > 1} == {0}


def test_other_inputs_are_refused_before_any_call(rig, sim, snellen, client):
    whole, part = rig.eval("model-80")["job"], rig.eval("model-80", "--limit", 10)["job"]
    sim.reset()

    def refusal(job, *more):
        return snellen.refuses(*rig.command("model-80", "--against", job, "--tolerance", 0.1, *more))

    assert "lacks 20 of the 20 items" in refusal(whole, "--prompt", "Be brief.")
    assert "lacks 10 of the 20 items" in refusal(part)
    assert "lacks 10 of the 20 items" in snellen.refuses("compare", part, whole)
    edit(rig, client, lambda rows: [row.update(instruction="Be brief.") for row in rows[:11]])
    assert "at least half of them unchanged" in refusal(whole)
    assert not sim.traffic("model-80").bodies
    assert not sim.traffic("judge").bodies


def test_an_edited_benchmark_gates_on_the_items_that_are_unchanged(rig, snellen, client, tmp_path):
    earlier = rig.eval("model-80")["job"]
    snellen("job", "export", earlier, exported := tmp_path / "reference.jsonl")
    rig.items(25)
    edit(rig, client, lambda rows: rows[0].update(instruction="Describe all of it."))
    unchanged = range(1, 20)
    for reference in (earlier, exported):
        report = rig.eval("model-40", "--against", reference, "--tolerance", 0, exits=1)
        gate = report["gate"]
        assert (gate["items"], gate["changed_items"], report["rubric"]["scored"]) == (19, 6, 25)
        assert gate["estimate"]["value"] == approx(
            gated("model-40", unchanged) - gated("model-80", unchanged)
        )
        assert "leaves out 6 items" in gate["reason"]
    assert snellen.json("compare", earlier, report["job"], exits=1)["estimate"] == gate["estimate"]


def test_other_settings_are_refused_unless_they_are_varied_and_are_ranked_apart(rig, sim, snellen, tmp_path):
    warm = rig.eval("model-80", "--temperature", 0.7)["job"]
    snellen("job", "export", warm, exported := tmp_path / "warm.jsonl")
    judged_again = snellen.json("rejudge", warm)["job"]
    others = {
        "temperature 0.7 to 0": [],
        "system_prompt none to": ["--temperature", 0.7, "--system-prompt", "Be kind."],
        "extra_body none to": ["--temperature", 0.7, "--extra-body", '{"top_k": 5}'],
        "max_image_side none to 64": ["--temperature", 0.7, "--max-image-side", 64],
        "max_tokens none to 9": ["--temperature", 0.7, "--max-tokens", 9],
    }
    for reference, (difference, flags) in zip(cycle([warm, exported, judged_again]), others.items()):
        said = snellen.refuses(*rig.command("model-85", *flags, "--against", reference, "--tolerance", 0.5))
        assert (difference in said, "--vary" in said) == (True, True), said
    assert not sim.traffic("model-85").bodies

    report = rig.eval("model-80", "--against", warm, "--tolerance", 0.5, "--vary", "temperature")
    assert report["gate"]["varied"] == ["temperature 0.7 to 0"]
    assert report["gate"]["reason"].endswith("This compares two settings: temperature 0.7 to 0.")
    assert "temperature 0.7 to 0" in snellen.refuses("compare", warm, report["job"])
    assert (
        snellen.json("compare", warm, report["job"], "--tolerance", 0.5, "--vary", "temperature")
        == report["gate"]
    )
    assert len(snellen.json("leaderboard", rig.name)["tables"]) == 2
    assert len(snellen.json("history", rig.name)["series"]) == 2


def test_stopping_early_spares_calls_and_stays_off_the_leaderboard(rig, sim, snellen, client):
    rig.items(300)
    earlier = rig.eval("model-90", "--concurrency", 32)["job"]
    report = rig.eval(
        "model-40", "--against", earlier, "--tolerance", 0.02, "--stop-early", "--concurrency", 4, exits=1
    )

    drawn = [int(result.answer.item_id[5:]) for result in client.list_item_results(report["job"])]
    assert (report["partial"], report["gate"]["sequential"], report["standing"]) == (True, True, None)
    assert sim.traffic("model-40").asked("answer") <= len(drawn) + 4 * 4 < 120
    assert max(drawn) > 200  # drawn from the whole benchmark, not its start
    world.assert_true_scores(report, "model-40", drawn)
    assert [
        row["job"] for table in snellen.json("leaderboard", rig.name)["tables"] for row in table["rows"]
    ] == [earlier]
    assert "stopped early" in snellen.refuses("compare", earlier, report["job"])


def test_slow_items_cannot_be_outrun_by_an_early_stop(rig, sim, client):
    """The items on which the model fails are the slow ones, so the first to finish all look good."""
    rig.items(120)

    def script(x):
        if x.item is not None and x.item % 2:
            x.content, x.latency = "", 0.3

    sim.script("model-100", script)
    report = rig.eval("model-100", "--min-score", 0.8, "--stop-early", "--concurrency", 16, exits=1)
    assert report["rubric"]["gated_score"]["value"] == approx(0.5, abs=0.25)


def test_a_job_that_never_gets_sure_runs_to_its_end_and_is_ranked(rig, snellen):
    earlier = rig.eval("model-80")["job"]
    gate = ["--against", earlier, "--tolerance", 0.01, "--stop-early"]
    report = rig.eval("model-80", "--model-version", "next", *gate, exits=3)
    assert (report["partial"], report["answers"]["total"], report["standing"]["elo"]["value"]) == (
        False,
        20,
        approx(1000),
    )


def test_a_job_that_may_stop_early_still_fills_a_large_server(rig, sim):
    rig.items(300)
    score = world.true_scores("model-80", 300)["gated_score"]
    rig.eval("model-80@300", "--min-score", score, "--stop-early", exits=3)
    assert sim.traffic("model-80@300").peak > 40


def test_exported_jobs_compare_as_the_stored_ones_do(rig, snellen, tmp_path, monkeypatch):
    jobs = [rig.eval(model)["job"] for model in ("model-90", "model-30")]
    files = [tmp_path / "before.jsonl", tmp_path / "after.jsonl.gz"]
    for job, file in zip(jobs, files, strict=True):
        snellen("job", "export", job, file)
    stored = snellen.json("compare", *jobs, exits=1)
    assert snellen.json("compare", files[0], jobs[1], exits=1) == stored
    monkeypatch.delenv("SNELLEN_SERVER")
    assert snellen.json("compare", *files, exits=1) == stored
    assert not (tmp_path / "home").exists()

    lines = files[0].read_text().splitlines(keepends=True)
    files[0].write_text("".join(lines[:-1]))
    assert "should hold 20 answers" in snellen.refuses("compare", *files)
    files[0].write_text("".join(lines).replace('"version":1', '"version":2'))
    assert "Upgrade Snellen" in snellen.refuses("compare", *files)


def test_files_that_were_judged_differently_get_a_command_that_runs_the_same_gate(rig, snellen, tmp_path):
    before, after = tmp_path / "last release.jsonl", tmp_path / "next.jsonl"
    snellen("job", "export", rig.eval("model-80", "--prices", "1,2", judge="judge-strict")["job"], before)
    snellen("job", "export", rig.eval("model-80-b", "--prices", "9,18", "--temperature", 0.5)["job"], after)
    flags = ["--tolerance", 0.5, "--metric", "atomic_accuracy", "--vary", "temperature"]

    advice = snellen.refuses("compare", before, after, *flags, "--max-ratio", "cost=1.5")
    advised = shlex.split(advice.partition("--judge ...")[2])
    done = snellen("eval", rig.name, *rig.flags("judge", "judge"), *advised, "--json", exits=1)
    gate = json.loads(done.out)["gate"]
    assert (gate["metric"], gate["ratios"]["cost"]["value"]) == ("atomic_accuracy", approx(9))


def test_latency_gates_only_at_the_references_concurrency(rig, sim, snellen):
    gate = ["--tolerance", 0.2, "--max-ratio", "latency=1.5", "--against"]
    automatic = rig.eval("model-80")["job"]
    fixed = rig.eval("model-80", "--concurrency", 20)["job"]
    assert "Latency depends on the load" in snellen.refuses(*rig.command("model-80", *gate, fixed))
    for reference, concurrency in [(automatic, 20), (fixed, 10)]:
        refusal = snellen.refuses(*rig.command("model-80", *gate, reference, "--concurrency", concurrency))
        assert "the same explicit concurrency" in refusal
    slower = rig.eval("model-80@1500", *gate, fixed, "--concurrency", 20, exits=1)
    assert slower["gate"]["reason"].startswith("Latency per answer")
    assert "needs --prices" in snellen.refuses(
        *rig.command("model-80", "--tolerance", 0.2, "--against", fixed, "--max-ratio", "cost=2")
    )


def test_two_finished_jobs_are_compared_on_cost_too(rig, snellen, tmp_path):
    cheap, dear = (rig.eval("model-80", "--prices", prices)["job"] for prices in ("1,1", "36,36"))
    snellen("job", "export", cheap, file := tmp_path / "cheap.jsonl")
    limit = ["--tolerance", 0.2, "--max-ratio"]
    for reference in (cheap, file):
        gate = snellen.json("compare", reference, dear, *limit, "cost=1.5", exits=1)
        assert gate["ratios"]["cost"]["value"] == approx(36)
        assert gate["reason"].startswith("Cost per answer")
    snellen("compare", cheap, dear, *limit, "tokens=1.1")
    unknown = snellen.json("compare", cheap, dear, *limit, "latency=9", exits=3)
    assert "explicit concurrency" in unknown["reason"]
    assert "--max-ratio cannot name 'price'" in snellen.refuses("compare", cheap, dear, *limit, "price=2")


def test_tokens_that_the_endpoint_does_not_count_give_no_verdict(rig, sim):
    reference = rig.eval("model-80")["job"]
    sim.script("model-80", lambda exchange: completion(exchange.content, usage=False))
    report = rig.eval(
        "model-80", "--against", reference, "--tolerance", 0.2, "--max-ratio", "tokens=2", exits=3
    )
    assert report["gate"]["reason"].startswith("Tokens can be compared on only 0 of 20 items")


def test_questions_on_one_image_are_one_draw_in_the_forecast_the_gate_and_an_early_stop(
    snellen, rig, tmp_path
):
    for image in range(40):
        (tmp_path / f"{image}.png").write_bytes(world.picture(image))
    questions = tmp_path / f"{rig.name}.jsonl"
    rows = (
        {"id": n, "image": f"{n % 40}.png", "question": f"Is {n} there?", "answer": "yes"} for n in range(400)
    )
    questions.write_text("".join(json.dumps(row) + "\n" for row in rows))

    def run(broken_images, *more, exits=0):
        rows = ({"id": n, "prediction": "no" if n % 40 < broken_images else "yes"} for n in range(400))
        (tmp_path / "replies.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return snellen.json("eval", questions, "--answers", tmp_path / "replies.jsonl", *more, exits=exits)

    gate = ["--against", run(0)["job"], "--tolerance", 0.05]
    assert run(0, *gate, "--dry-run")["gate"]["least_tolerance"] == approx(1 - 0.025 ** (1 / 40), abs=1e-3)
    # Fifty of 400 independent items would be a sure drop. Five of forty images are not.
    assert not run(5, *gate, "--stop-early", exits=3)["partial"]
    stopped = run(40, *gate, "--stop-early", exits=1)["gate"]
    assert stopped["sequential"] and stopped["items"] % 10 == 0
