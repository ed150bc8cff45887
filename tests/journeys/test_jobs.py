import math
import threading
from collections import Counter

import pytest
from pytest import approx

from snellen import __version__
from snellen.client import AlreadyExists, JobFailed, JobState, ModelAccess
from tests.support import world
from tests.support.servers import wait_until
from tests.support.simulator import error
from tests.support.world import assert_true_scores, true_pairwise_score, true_scores


def test_a_report_has_exact_scores_and_what_is_needed_to_repeat_it(rig, sim, snellen):
    revision = rig.items(24).revision.id
    report = rig.eval(
        "model-80", "--model-version", "v2", "--max-tokens", 300, "--temperature", 0.5, baseline="model-70-b"
    )

    assert_true_scores(report, "model-80", 24)
    for place, domain in enumerate(world.DOMAINS):
        assert_true_scores({"rubric": report["domains"][domain]}, "model-80", range(place, 24, 4))
    score = true_pairwise_score("model-80", "model-70-b", 24)
    assert report["pairwise"]["score"]["value"] == approx(score)
    assert report["pairwise"]["elo"]["value"] == approx(1000 + 400 * math.log10(score / (1 - score)))
    assert sim.traffic("model-80").replies["answer"] == Counter(range(24))
    games = sim.traffic("judge").replies["pairwise"]
    for item in range(24):
        # With equal answers both orders are one request, so the cache may have the second verdict.
        equal = world.answer("model-80", item) == world.answer("model-70-b", item)
        assert games[item] in ((1, 2) if equal else (2,))

    usage = report["usage"][0]
    assert (usage["role"], usage["requests"], usage["prompt_tokens"]) == ("model", 25, 2500)  # with the probe
    assert 0 < usage["latency"]["p50"] <= usage["latency"]["p99"]
    assert (report["protocol"]["revision"], report["snellen_version"]) == (revision, __version__)
    assert (report["model_version"], report["spec"]["model"]["sampling"]["max_tokens"]) == ("v2", 300)
    body = sim.traffic("model-80").bodies[-1]
    assert (body["max_tokens"], body["temperature"], sim.traffic("judge").bodies[-1]["temperature"]) == (
        300,
        0.5,
        0,
    )
    assert report["standing"] is None
    assert snellen.json("report", report["job"]) == report
    assert f"{report['rubric']['gated_score']['value']:.1%}" in snellen("report", report["job"]).out


def test_each_answer_comes_with_its_verdicts_and_evidence(rig, client):
    rig.items(260)  # more than a page, of the plan and of the results
    results = list(client.list_item_results(rig.eval("model-70", "--concurrency", 32)["job"]))
    assert [result.answer.text for result in results] == [
        world.answer("model-70", item) for item in range(260)
    ]
    assert [[v.met for v in result.verdicts] for result in results] == [
        world.met("model-70", i) for i in range(260)
    ]
    assert any(verdict.evidence == "shows-0-0." for verdict in results[0].verdicts)


def test_a_standing_costs_no_judge_calls_and_never_mixes_protocols(rig, sim, snellen):
    weak, strong = (rig.eval(model)["job"] for model in ("model-50", "model-90"))
    assert rig.eval("model-70", "--limit", 10)["standing"] is None
    asked = sim.traffic("judge").asked("rubric")

    standings = [snellen.json("report", job)["standing"] for job in (weak, strong)]
    assert [(each["rank"], each["jobs"]) for each in standings] == [(2, 2), (1, 2)]
    assert sum(each["elo"]["value"] for each in standings) == approx(2000)
    snellen("benchmark", "set", rig.name, "--baseline-job", weak)
    scores = [
        [true_scores(model, [item])["gated_score"] for model in ("model-90", "model-50")]
        for item in range(20)
    ]
    share = sum(1 if a > b else 0.5 if a == b else 0 for a, b in scores) / 20
    assert snellen.json("report", strong)["standing"]["elo"]["value"] == approx(
        1000 + 400 * math.log10(share / (1 - share))
    )
    assert sim.traffic("judge").asked("rubric") == asked


def test_limit_and_prompt_change_what_is_asked(rig, sim):
    report = rig.eval("model-80", "--limit", 5, "--prompt", "List what you see.")
    assert_true_scores(report, "model-80", 5)
    assert sim.traffic("model-80").bodies[-1]["messages"][0]["content"][-1]["text"] == "List what you see."


def test_repeats_are_separate_answers(rig, sim):
    report = rig.eval("model-70-noisy", "--repeats", 3)
    assert sim.traffic("model-70-noisy").replies["answer"] == Counter([*range(20)] * 3)
    mean = sum(true_scores("model-70-noisy", 20, sample=sample)["gated_score"] for sample in (1, 2, 3)) / 3
    assert (report["rubric"]["scored"], report["rubric"]["gated_score"]["value"]) == (60, approx(mean))


def test_a_request_id_makes_one_job_even_in_a_race(rig, sim, client):
    rig.items(10)
    ids = []
    threads = [
        threading.Thread(
            target=lambda: ids.append(client.create_job(rig.spec("model-80"), request_id=rig.name).id)
        )
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert ids == [client.evaluate(rig.spec("model-80", concurrency=3), request_id=rig.name).job] * 4
    assert sim.traffic("model-80").asked("answer") == 10
    with pytest.raises(AlreadyExists, match="other arguments"):
        client.create_job(rig.spec("model-70"), request_id=rig.name)


def test_a_cancelled_job_goes_on_where_it_stopped(rig, sim, snellen):
    rig.items(40)
    job = snellen(*rig.command("model-80@100", "--concurrency", 2, "--detach")).out.strip()
    traffic = sim.traffic("model-80@100")
    wait_until(lambda: traffic.answered("answer") >= 4, "it is under way")
    assert "cancelled" in snellen("job", "cancel", job).out
    assert f"snellen job retry {job}" in snellen("job", "watch", job, exits=4).err
    assert "has no report yet" in snellen.refuses("report", job)
    assert [
        each["id"]
        for each in snellen.json("job", "list", "--benchmark", rig.name, "--state", "cancelled")["jobs"]
    ] == [job]
    assert traffic.asked("answer") < 40

    report = snellen.json("job", "retry", job, "--concurrency", 8)
    assert report["job"] == job
    assert_true_scores(report, "model-80", 40)
    assert traffic.requests["answer"] == Counter(range(40))
    assert traffic.peak == 8


def test_retrying_a_finished_job_redoes_only_what_is_unscored(rig, sim, snellen):
    sim.script("model-80", lambda x: error(400, "No.") if x.item == 1 else None)
    sim.script("judge", lambda x: error(400, "No.") if x.item == 2 else None)
    first = rig.eval("model-80", exits=3)
    assert first["rubric"]["unscored_causes"] == {"bad_request": 1, "judge_bad_request": 1}
    assert_true_scores(first, "model-80", [0, *range(3, 20)])
    total = 18 * first["rubric"]["gated_score"]["value"]
    assert first["rubric"]["gated_score_unscored_as_zero"] == approx(total / 20)
    assert first["rubric"]["gated_score_unscored_as_one"] == approx((total + 2) / 20)

    sim.reset()
    second = snellen.json("job", "retry", first["job"])
    assert_true_scores(second, "model-80", 20)
    assert sim.traffic("model-80").requests["answer"] == {1: 1}
    assert sim.traffic("judge").requests["rubric"] == {1: 1, 2: 1}
    assert snellen.json("report", first["job"]) == first
    assert snellen.json("job", "show", first["job"])["superseded_by"] == second["job"]
    assert "no calls to redo" in snellen("job", "retry", first["job"]).err


def test_a_retry_of_an_earlier_job_redoes_what_its_latest_retry_left(rig, sim, snellen):
    rig.items(4)
    sim.script("model-80", lambda x: error(400, "No.") if x.item == 1 else None)
    first = rig.eval("model-80", exits=3)["job"]
    snellen("job", "retry", first, exits=3)
    sim.reset()
    assert snellen.json("job", "retry", first)["complete"]
    assert sim.traffic("model-80").requests["answer"] == {1: 1}


def test_a_retry_of_a_corrected_job_sends_its_key_to_no_other_model(rig, sim, snellen, client, monkeypatch):
    rig.items(2)
    snellen(*rig.command("mistyped"), exits=4)
    failed = rig.latest_job().id
    corrected = client.retry_job(failed, model=ModelAccess(name="mistyped-again")).id
    snellen("job", "watch", corrected, exits=4)
    sim.reset()
    monkeypatch.setenv("KEY", "sk-the-first-models")
    assert f"goes on as {corrected}" in snellen.refuses("job", "retry", failed, "--api-key-env", "KEY")
    assert not sim.traffic("mistyped-again").bodies


def test_the_server_may_be_named_in_lower_case_as_any_setting_may(snellen, monkeypatch):
    monkeypatch.delenv("SNELLEN_SERVER")
    monkeypatch.setenv("snellen_server", "no-port")
    assert "HOST:PORT" in snellen.refuses("job", "list")


def test_jobs_on_one_endpoint_share_the_lowest_cap(rig, sim, client):
    rig.items(30)
    first = client.create_job(rig.spec("model-80@30", concurrency=3, repeats=2))
    second = client.create_job(rig.spec("model-80@30", concurrency=3))
    assert all(client.wait(job.id).complete for job in (first, second))
    assert sim.traffic("model-80@30").peak == 3


def test_a_named_endpoint_keeps_its_key_and_cap_and_can_be_the_default_judge(rig, sim, snellen, monkeypatch):
    rig.items(20)
    monkeypatch.setenv("KEY", "sk-the-operators-key")
    snellen(
        "endpoint",
        "add",
        rig.name,
        *rig.flags("model", "judge@20"),
        "--api-key-env",
        "KEY",
        "--concurrency",
        2,
    )
    assert "A judge is needed" in snellen.refuses(*rig.command("model-80", judge=None))
    snellen("benchmark", "set", rig.name, "--judge", rig.name)
    report = rig.eval("model-80", judge=None)
    assert_true_scores(report, "model-80", 20)
    assert sim.traffic("judge@20").peak == 2
    assert sim.traffic("judge@20").headers[-1]["Authorization"] == "Bearer sk-the-operators-key"
    assert "Authorization" not in sim.traffic("model-80").headers[-1]
    assert "sk-the" not in str(
        [report, snellen.json("endpoint", "list"), snellen.json("job", "show", report["job"])]
    )


def test_verdicts_are_cached_but_answers_never_are(rig, sim):
    rig.eval("model-80")
    assert rig.eval("model-80")["usage"][-1]["reused"] == 20
    assert (sim.traffic("model-80").asked("answer"), sim.traffic("judge").asked("rubric")) == (40, 20)
    rig.eval("model-80", "--fresh-verdicts")
    assert sim.traffic("judge").asked("rubric") == 40


def test_the_client_raises_for_a_job_that_fails(rig, client):
    rig.items(3)
    with pytest.raises(JobFailed, match="HTTP 404") as caught:
        client.evaluate(rig.spec("no-such-thing"))
    assert (caught.value.reason, caught.value.job.state) == ("UNKNOWN_MODEL", JobState.JOB_STATE_FAILED)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--temperature", 9], "temperature must be from 0 to 2"),
        (["--api-key-env", "SURELY_UNSET"], "SURELY_UNSET is not set"),
        (["--against", "nothing", "--tolerance", 0.1], "no job or label 'nothing'"),
        (["--against", "x"], "go together"),
        (["--against", "", "--tolerance", 0.1], "--against is empty"),
        (["--min-score", 70], "0.7 is 70%"),
        (["--stop-early"], "A gate needs"),
        (["--min-score", 0.5, "--metric", "vibes"], "can be: gated_score"),
        (["--extra-body", "[1]"], "takes a JSON object"),
        (["--extra-body", '{"stream": true}'], "cannot set 'stream'"),
        (["--max-cost", 1], "needs prices"),
        (["--endpoint", "other"], "not both"),
        (["--repeats", 101], "repeats must be from"),
        (["--baseline-reference", "nobody"], "no reference answers by 'nobody'"),
    ],
)
def test_a_mistake_is_explained_before_any_call(rig, sim, snellen, flags, message):
    rig.items(1)
    assert message in snellen.refuses(*rig.command("model-80", *flags))
    assert not sim.traffic("model-80").bodies
