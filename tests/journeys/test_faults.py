"""Who is at fault when a call goes wrong, and what that does to the item and the job."""

import asyncio
import time
from collections import Counter

import pytest
from aiohttp import web
from pytest import approx

from snellen.client import JobState
from tests.support.servers import wait_until
from tests.support.simulator import completion, error
from tests.support.world import assert_true_scores, true_scores


def test_a_model_that_gives_no_answer_fails_every_rubric_and_loses(rig, sim, client):
    replies = {
        0: lambda: completion(None, refusal="I would rather not."),
        1: lambda: completion("Half", "content_filter"),
        2: lambda: error(400, "Blocked.", code="content_filter"),
        3: lambda: completion("  "),
        4: lambda: completion("<think>So long that the tokens ran out", "length"),
    }
    sim.script("model-100", lambda x: replies[x.item]() if x.item in replies else None)
    sim.script("model-100-b", lambda x: completion("") if x.item == 0 else None)
    report = rig.eval("model-100", baseline="model-100-b")

    assert report["answers"] == dict(
        total=20, answered=15, cut_off=0, refused=1, filtered=2, empty=2, failed=0
    )
    assert (report["rubric"]["gated_score"]["value"], report["rubric"]["unscored"]) == (approx(0.75), 0)
    results = list(client.list_item_results(report["job"]))[:5]
    assert not any(verdict.met for result in results for verdict in result.verdicts)
    assert [[game.margin for game in result.games] for result in results] == [[0, 0]] + [[-2, -2]] * 4
    assert not replies.keys() & {
        *sim.traffic("judge").requests["rubric"],
        *sim.traffic("judge").requests["pairwise"],
    }


def test_a_cut_off_answer_is_judged_as_it_stands(rig, sim):
    sim.script("model-80", lambda x: setattr(x, "finish_reason", "length"))
    report = rig.eval("model-80")
    assert report["answers"]["cut_off"] == 20
    assert_true_scores(report, "model-80", 20)


def test_passing_faults_are_retried(rig, sim):
    async def script(x):
        if x.item == 0 and x.attempt == 1:
            return web.Response(status=502, text="<h1>Bad Gateway</h1>", content_type="text/html")
        if x.item == 1 and x.attempt == 1:
            return error(200, "The engine is dead.")
        if x.item == 2 and x.attempt == 1:
            x.request.transport.abort()
        if x.item == 3 and x.attempt == 1:
            await asyncio.sleep(60)
        return None

    sim.script("model-80", script)
    assert_true_scores(rig.eval("model-80", "--timeout", 3), "model-80", 20)
    assert [sim.traffic("model-80").requests["answer"][item] for item in range(5)] == [2, 2, 2, 2, 1]


def test_lasting_faults_are_unscored(rig, sim):
    def script(x):
        too_long = error(400, "Too long.", code="context_length_exceeded")
        return {4: error(500), 5: too_long, 6: error(403, "Blocked.")}.get(x.item)

    sim.script("model-80", script)
    report = rig.eval("model-80", exits=3)
    assert report["rubric"]["unscored_causes"] == {"server_error": 1, "context_overflow": 1, "forbidden": 1}
    assert [sim.traffic("model-80").requests["answer"][item] for item in range(3, 8)] == [1, 5, 1, 3, 1]
    assert_true_scores(report, "model-80", [*range(4), *range(7, 20)])
    assert any("HTTP 400: Too long." in note for note in report["notes"])


def test_text_that_postgres_refuses_is_stored(rig, sim, client):
    def script(x):
        body = b'{"choices": [{"message": {"content": "%b \\u0000 \\ud83d \xff"}}]}' % x.content.encode()
        return web.Response(body=body, content_type="application/json")

    sim.script("model-80", script)
    report = rig.eval("model-80", "--prices", "1,1")
    assert_true_scores(report, "model-80", 20)
    assert next(client.list_item_results(report["job"])).answer.text.endswith("\ufffd \ufffd")
    assert (report["usage"][0]["replies_without_usage"], report["cost"]) == (21, None)


def test_a_judge_is_asked_again_and_never_gives_a_default_grade(rig, sim):
    asks = []

    def script(x):
        asks.extend([x.body] * (x.kind == "rubric" and x.item == 0))
        if x.kind == "rubric" and (x.item == 0 or (x.item == 1 and x.attempt == 1)):
            x.content = "I cannot say."
        if x.kind == "rubric" and x.item == 2:
            x.finish_reason = "length"
        if x.kind == "pairwise" and x.item == 3 and x.attempt > 1:
            x.content = "Both are nice."

    sim.script("judge", script)
    report = rig.eval("model-80", baseline="model-1", exits=3)
    assert report["rubric"]["unscored_causes"] == {"unreadable_verdict": 2}
    assert_true_scores(report, "model-80", [1, *range(3, 20)])
    games = sum(report["pairwise"][name] for name in ("much_better", "better", "tie", "worse", "much_worse"))
    assert (report["pairwise"]["unscored"], games) == (1, 38)  # an item needs both orders
    assert [("response_format" in body) for body in asks] == [True, True, False]
    assert report["judge_health"]["unreadable_verdicts"] == 3 + 1 + 3 + 3


def test_refused_parameters_are_adapted_once_and_noted(rig, sim):
    def script(x):
        for name in ("max_tokens", "temperature", "response_format"):
            if name in x.body:
                return error(400, f"Unsupported parameter: '{name}'.", param=name)
        return None

    sim.script("judge", script)
    report = rig.eval("model-80", "--judge-max-tokens", 500)
    assert_true_scores(report, "model-80", 20)
    traffic = sim.traffic("judge")
    assert (traffic.asked("probe"), traffic.asked("rubric"), traffic.bodies[-1]["max_completion_tokens"]) == (
        4,
        20,
        500,
    )
    assert [note.split()[4].strip(",") for note in report["notes"]] == [
        "max_tokens",
        "response_format",
        "temperature",
    ]


def test_a_rate_limit_lowers_concurrency_and_uses_up_no_attempts(rig, sim):
    rig.items(40)
    sim.script(
        "model-80@30",
        lambda x: (
            error(429, headers={"Retry-After": "0.1"})
            if x.in_flight > 2 or (x.item == 0 and x.attempt < 8)
            else None
        ),
    )
    assert_true_scores(rig.eval("model-80@30", "--concurrency", 16), "model-80", 40)
    assert sim.traffic("model-80@30").asked("answer") < 80


def test_with_no_concurrency_given_a_large_server_gets_more_calls_and_a_small_one_few(rig, sim):
    slot = asyncio.Lock()

    async def one_at_a_time(_):
        async with slot:
            await asyncio.sleep(0.2)  # long beside a busy machine's pauses, which would pass for its pace

    rig.items(60)
    sim.script("judge", one_at_a_time)
    assert_true_scores(rig.eval("model-80@1000"), "model-80", 60)
    assert sim.traffic("judge").peak < 24 < sim.traffic("model-80@1000").peak


@pytest.mark.parametrize("status", [429, 503])
def test_with_no_concurrency_given_a_server_that_refuses_when_full_is_not_hammered(rig, sim, status):
    sim.script("model-80@150", lambda x: error(status) if x.in_flight > 12 else None)
    rig.items(200)
    assert_true_scores(rig.eval("model-80@150"), "model-80", 200)
    assert sim.traffic("model-80@150").asked("answer") < 330


@pytest.mark.parametrize("flags", [("--requests-per-minute", 600), ("--tokens-per-minute", 72_000)])
def test_a_per_minute_limit_spaces_the_calls(rig, sim, flags):
    arrivals = []
    sim.script("model-80", lambda x: arrivals.append(time.monotonic()))
    rig.eval("model-80", *flags)
    assert arrivals[-1] - arrivals[0] > 1.5  # 21 calls of 120 tokens, at ten a second


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (lambda: error(401, "Revoked."), "bad_key"),
        (lambda: error(429, "Pay first.", code="insufficient_quota"), "quota_exhausted"),
        (lambda: error(503), "endpoint_down"),
    ],
)
def test_an_endpoint_that_fails_for_good_stops_the_job_which_keeps_its_work(
    rig, sim, snellen, response, cause
):
    traffic = sim.traffic("model-80")
    sim.script("model-80", lambda _: response() if traffic.answered("answer") >= 8 else None)
    assert f"HTTP {response().status}" in snellen(*rig.command("model-80"), exits=4).err
    job = rig.latest_job()
    assert (job.state, job.error.cause) == (JobState.JOB_STATE_FAILED, cause)

    sim.script("model-80", None)
    assert_true_scores(snellen.json("job", "retry", job.id), "model-80", 20)
    assert traffic.replies["answer"] == Counter(range(20))


def test_a_short_outage_costs_no_item_and_the_job_says_why_it_waits(rig, sim, client):
    rig.items(30)
    job = client.create_job(rig.spec("model-80@50", concurrency=2))
    wait_until(lambda: sim.traffic("model-80@50").answered("answer") > 3, "it is under way")
    sim.stop()
    assert "cannot connect" in wait_until(lambda: client.get_job(job.id).waiting_for, "it waits")
    sim.start()
    report = client.wait(job.id)
    assert (report.coverage, report.rubric.gated_score.value) == (
        1,
        approx(true_scores("model-80", 30)["gated_score"]),
    )


@pytest.mark.parametrize("status", [429, 503])
def test_a_judge_waits_while_the_model_fills_their_server(rig, sim, status):
    model = sim.traffic("model-80@1500")
    sim.script("judge", lambda _: error(status) if 0 < model.answered("answer") < 8 else None)
    rig.items(8)
    assert_true_scores(rig.eval("model-80@1500", "--concurrency", 1), "model-80", 8)


def test_a_wrong_key_stops_at_the_probe_and_can_be_replaced(rig, sim, snellen, monkeypatch):
    sim.script(
        "model-80",
        lambda x: (
            None
            if "right" in x.headers["Authorization"]
            else error(401, f"Bad: {x.headers['Authorization']}")
        ),
    )
    monkeypatch.setenv("KEY", "sk-wrong-0123456789")
    command = rig.command("model-80", "--api-key-env", "KEY", "--request-id", rig.name)
    assert "HTTP 401: Bad: Bearer [secret]" in snellen(*command, exits=4).err
    assert sim.traffic("model-80").asked("answer") == 0
    monkeypatch.setenv("KEY", "sk-right-0123456789")
    assert_true_scores(snellen.json(*command), "model-80", 20)


def test_the_probe_stops_a_job_whose_images_do_not_arrive_and_warns_of_a_poor_reply(rig, sim, snellen):
    sim.script("model-80", lambda x: completion("I see no picture.") if x.kind == "probe" else None)
    assert "images do not reach it" in snellen(*rig.command("model-80"), exits=4).err
    assert sim.traffic("model-80").asked("answer") == 0
    sim.script("model-80", lambda x: completion("A square.") if x.kind == "probe" else None)
    assert "may drop images" in rig.eval("model-80")["image_warnings"][0]


def test_a_refused_setting_stops_the_job_before_any_item(rig, sim, snellen):
    sim.script("model-80", lambda x: error(400, "Not supported.", param="temperature"))
    command = rig.command("model-80", "--temperature", 0)
    assert "refuses the setting temperature" in snellen(*command, exits=4).err
    assert sim.traffic("model-80").asked("answer") == 0


def test_every_form_of_the_report_says_first_that_the_images_never_arrived(rig, sim, snellen):
    sim.script("model-80", lambda x: completion("I don't see an image.") if x.kind == "answer" else None)
    report = rig.eval("model-80", exits=3)
    (warning,) = report["image_warnings"]
    assert "20 of its 20 answers" in warning
    for form, first_score in {"md": "Gated score", "html": "Gated score", "junit": "Not met"}.items():
        text = snellen("report", report["job"], "--format", form).out
        assert -1 < text.find(warning) < text.find(first_score)
    assert warning in snellen("report", report["job"], "--format", "csv").out


def test_the_report_counts_what_was_odd_about_the_replies(rig, sim):
    async def script(x):
        x.model = "fallback" if x.item == 0 else "model-80-2026-01-02"
        if x.item == 1 and x.attempt == 1:
            return error(400, "The image is too large.")
        if x.item == 2:
            x.content += "<|im_end|>"
        if x.item == 3 and "max_tokens" not in x.body:
            return error(504, "The upstream timed out.")
        if x.item == 3:
            x.finish_reason = "length"
        if x.item == 4:
            x.content = f"<plan>{x.content.replace('shows', 'hides')} <|x|></plan>{x.content}"
        return None

    sim.script("model-80", script)
    report = rig.eval("model-80", "--reasoning-tags", "<plan>...</plan>", exits=3)
    assert report["rubric"]["unscored_causes"] == {"other_model": 1}
    assert_true_scores(report, "model-80", list(range(1, 20)))
    usage = report["usage"][0]
    assert usage["answered_by"] == {"model-80-2026-01-02": 19}
    counts = [
        usage[name] for name in ("shrunk_images", "answers_with_control_tokens", "cut_off_after_timeout")
    ]
    assert counts == [1, 1, 1]
    assert any("cut off at 8,192 tokens" in note for note in report["notes"])


def test_a_dry_run_counts_the_calls_that_the_job_then_makes(rig, sim):
    estimate = rig.eval("model-80", "--dry-run", "--repeats", 2, "--fresh-verdicts", baseline="model-70")
    assert not any(sim.traffic(model).bodies for model in ("model-80", "model-70", "judge"))
    report = rig.eval("model-80", "--repeats", 2, "--fresh-verdicts", baseline="model-70")
    assert (
        sum(stage["calls"] for stage in estimate["stages"])
        == sum(each["requests"] for each in report["usage"])
        == 183
    )


def test_a_maximum_cost_stops_the_job_resumably(rig, sim, snellen):
    prices = ["--prices", "1000,5000", "--judge-prices", "0,0", "--concurrency", 1]  # 0.2 a call
    assert "maximum is 1.1" in snellen(*rig.command("model-80", *prices, "--max-cost", 1.1), exits=4).err
    assert sim.traffic("model-80").asked("answer") == 5
    job = rig.latest_job().id
    assert "Give a higher --max-cost" in snellen.refuses("job", "retry", job)
    assert snellen.json("job", "retry", job, "--max-cost", 10)["cost"] == approx(21 * 0.2)
    assert sim.traffic("model-80").requests["answer"] == Counter(range(20))


def test_a_function_can_be_mended_until_it_has_answered_and_is_never_scored_as_two_versions(
    snellen, rig, tmp_path
):
    questions = tmp_path / f"{rig.name}.csv"
    questions.write_text("question,answer\n" + "".join(f"What is {n} + 0?,{n}\n" for n in range(8)))
    agent = tmp_path / "agent.py"

    def write(body):
        agent.write_text(f"import os\ndef answer(messages):\n    {body}\n")

    write("return missing")
    snellen("eval", questions, "--function", f"{agent}:answer", exits=3)
    first_version = f"return '3' if '3 +' in str(messages) or os.path.exists('{tmp_path}/up') else missing"
    write(first_version)
    job = snellen.json("job", "retry", rig.latest_job().id, exits=3)["job"]

    write("return '4'")
    assert "Undo the edit and retry" in " ".join(snellen("job", "retry", job, exits=4).err.split())
    write(first_version)
    (tmp_path / "up").touch()
    report = snellen.json("job", "retry", job)
    assert (report["coverage"], report["scores"]["accuracy"]["value"]) == (1, 1 / 8)
