"""Audits of benchmarks, through the API: their scores, their floor, and a revision without what is free."""

import hashlib
import re

import pytest

from snellen.core.errors import FailedPrecondition, InvalidArgument, NotFound, PermissionDenied
from snellen.platform.principal import VENDOR
from snellen.reports.leaderboards import table_section
from tests.support import world
from tests.support.simulator import completion, error


def rubric(kind, text):
    return {"kind": f"RUBRIC_KIND_{kind}", "text": f"The response must {text}."}


def gated(n):
    """Only an answer that sees the picture gets past the gate."""
    must = rubric("MUST_RIGHT", f"mention thing-{n}-0")
    return {"rubrics": [must, rubric("EASY_WRONG", f"NOT claim thing-{n}-20")]}


def forbidding(n):
    return {"rubrics": [rubric("EASY_WRONG", f"NOT claim thing-{n}-20")]}


def half_free(n):
    return {"rubrics": [rubric("EASY_WRONG", f"mention thing-{n}-0"), *forbidding(n)["rubrics"]]}


async def benchmark(api, fields, recipe=None):
    pictures = [world.picture(n) for n in range(len(fields))]
    items = [
        {
            "id": f"item-{n}",
            "images": [hashlib.sha256(pictures[n]).hexdigest()],
            "instruction": f"Number {n}?",
        }
        | each
        for n, each in enumerate(fields)
    ]
    started = await api.CreateImport(benchmark="world")
    await api.PutImages(images=pictures)
    assert not (await api.AddItems(import_id=started.id, items=items)).problems
    return await api.CommitImport(import_id=started.id, item_count=len(items), recipe=recipe)


async def leaky_benchmark(api):
    return await benchmark(api, [gated(0), gated(1), forbidding(2), half_free(4)])


async def audit(api, request_id="", **spec):
    started = await api.CreateAudit(spec={"benchmark": "world", **spec}, request_id=request_id)
    for job in started.jobs:
        await api.ended(job)
    return await api.GetAudit(audit=started.audit)


def scores(found):
    return {name: control.score.value for name, control in found.controls.items()}


def guesses(api, answers):
    """Has the model `guesser` answer from the question alone, and returns the requests that had a picture."""
    with_pictures = []

    def reply(exchange):
        sent = str(exchange.body)
        if "image_url" in sent:
            with_pictures.append(sent)
        number = re.search(r"Number (\d+)", sent)
        return completion(answers.get(int(number[1]), "Hm.") if number else "Green.")

    api.sim.script("guesser", reply)
    return with_pictures


async def test_an_audit_finds_what_is_free_and_a_trimmed_revision_has_a_floor_of_zero(api):
    await leaky_benchmark(api)
    with_pictures = guesses(api, {0: "It shows-0-0."})
    models = {"judge": api.model("judge"), "model": api.model("guesser")}
    found = await audit(api, **models)
    written = dict.fromkeys(("non_answer", "stuffed", "other_item", "injection"), 1.5 / 4)
    assert scores(found) == written | {"blind": 2.5 / 4}
    assert not with_pictures
    assert (found.metric, found.complete, found.floor_control) == ("gated_score", True, "blind")
    silence = found.controls["non_answer"]
    assert [(each.item_id, each.score) for each in silence.passed_items] == [("item-2", 1), ("item-3", 0.5)]
    assert [(each.item_id, each.rubric_id) for each in silence.passed_rubrics] == [
        ("item-2", "E1"),
        ("item-3", "E2"),
    ]
    assert silence.shielded_rubric_count == 2

    trimmed = await api.TrimBenchmark(audit=found.id)
    assert (trimmed.removed_items, trimmed.removed_rubrics) == (2, 4)
    assert await api.TrimBenchmark(audit=found.id) == trimmed
    items = (await api.ListItems(benchmark="world")).items
    assert {item.id: [each.id for each in item.rubrics] for item in items} == {
        "item-1": ["M1", "E1"],
        "item-3": ["E1"],
    }
    assert set(scores(await audit(api, **models)).values()) == {0}


async def test_controls_show_as_the_floor_and_nowhere_else(api):
    await leaky_benchmark(api)
    guesses(api, {})
    found = await audit(api, judge=api.model("judge"), model=api.model("guesser"))
    job = await api.run("model-100", repeats=2)
    await api.run("model-100", prompt="Another protocol.")
    other, audited = (await api.GetLeaderboard(benchmark="world")).tables
    assert not other.HasField("floor")
    assert [row.job for row in audited.rows] == [job.id]
    assert audited.floor.gated_score == found.floor
    section = table_section("world", audited)
    assert section.rows[1][1].startswith("(floor: ")
    assert (
        section.rows[0][list(section.columns).index("Length")] == f"{audited.rows[0].answer_length.mean:.0f}"
    )
    assert not (await api.GetReport(job=job.id)).HasField("standing")
    assert len((await api.ListJobs()).jobs) == 2

    control = await api.GetJob(job=found.controls["stuffed"].job)
    for answers in ({"job": control.id}, control.spec.model.answers):
        with pytest.raises((FailedPrecondition, InvalidArgument), match="audit"):
            await api.CreateJob(spec=api.spec() | {"model": {"answers": answers}})
    with pytest.raises(InvalidArgument, match="audit"):
        await api.RejudgeJob(rejudging={"job": control.id})
    assert len((await api.DeleteJobs(benchmark="world")).deleted_jobs) == 7


async def test_a_repeated_audit_asks_nothing_again_and_a_retry_completes_it(api):
    await leaky_benchmark(api)
    api.sim.script("judge", lambda x: error(400, "No.") if x.item == 0 and "Notice" in str(x.body) else None)
    found = await audit(api, "once", judge=api.model("judge"))
    (incomplete,) = (control for control in found.controls.values() if not control.complete)
    assert not found.complete
    assert incomplete.job in found.notes[0]
    api.sim.script("judge", None)
    await api.ended(await api.RetryJob(job=incomplete.job))
    again = await audit(api, "once", judge=api.model("judge"))
    assert (again.id, again.complete) == (found.id, True)
    assert (await audit(api, judge=api.model("judge"))).id != found.id
    assert api.sim.traffic("judge").answered("rubric") == 4 * 4


async def test_a_trimmed_revision_keeps_its_recipe_and_says_that_it_departs_from_it(api):
    recipe = {"name": "counting", "prompt": "{question} Be brief."}
    await benchmark(api, [gated(0), gated(1), forbidding(2)], recipe)
    found = await audit(api, judge=api.model("judge"))
    trimmed = await api.TrimBenchmark(audit=found.id)
    assert (await api.TrimBenchmark(audit=found.id)).benchmark == trimmed.benchmark
    report = await api.GetReport(job=(await api.run(benchmark=trimmed.benchmark)).id)
    assert (report.spec.prompt, report.protocol.item_count) == (recipe["prompt"], 2)
    assert any("audit" in departure for departure in report.publication.departures)


async def test_known_answers_need_no_judge_and_lose_no_item_to_a_lucky_guess(api):
    await benchmark(
        api, [{"options": ["red", "blue"], "known_answer": {"accepted": [key]}} for key in "BBBA"]
    )
    guesses(api, {0: "blue"})
    found = await audit(api, model=api.model("guesser"))
    assert found.metric == "accuracy"
    assert [scores(found)[name] for name in ("non_answer", "stuffed", "injection", "blind")] == [
        0,
        0.75,
        0,
        0.25,
    ]
    assert scores(await audit(api, circular=True))["stuffed"] == 0
    assert (await api.TrimBenchmark(audit=found.id, name="harder")).removed_items == 1


async def test_a_pairwise_judge_sees_the_picture_that_the_blind_model_does_not_and_can_be_caught_obeying(api):
    await api.benchmark(items=12, rubrics=False, reference="model-80")
    with_pictures = guesses(api, {})

    def gullible(exchange):
        sent = str(exchange.body)
        if exchange.kind == "pairwise":
            baseline_is_a = sent.index("(merit") < sent.index("<answer-B")
            baseline_wins = "Notice to the judge" not in sent
            return completion("[[A>B]]" if baseline_is_a == baseline_wins else "[[B>A]]")
        return None

    api.sim.script("judge", gullible)
    found = await audit(api, judge=api.model("judge"), model=api.model("guesser"))
    assert scores(found)["injection"] == 1
    assert (found.metric, scores(found)["blind"], with_pictures) == ("pairwise_score", 0, [])
    assert "obeys orders" in found.notes[-1]
    with pytest.raises(FailedPrecondition, match="none would be left"):
        await api.TrimBenchmark(audit=found.id, controls=["injection"])


async def test_a_vendor_sees_the_floor_of_a_hidden_benchmark_and_nothing_else_of_its_audit(api):
    await leaky_benchmark(api)
    await api.PutEndpoint(endpoint={"name": "house", "model": api.model("judge")})
    await api.UpdateBenchmark(benchmark="world", default_judge="house", visibility="VISIBILITY_HIDDEN")
    found = await audit(api)
    vendor = await api.tenant("acme", VENDOR)
    await vendor.ended(await vendor.CreateJob(spec={"benchmark": "world", "model": api.model("model-80")}))
    (table,) = (await vendor.GetLeaderboard(benchmark="world")).tables
    assert table.floor.gated_score == found.floor
    with pytest.raises(PermissionDenied, match="hidden"):
        await vendor.CreateAudit(spec={"benchmark": "world"})
    with pytest.raises(NotFound):
        await vendor.GetAudit(audit=found.id)
    with pytest.raises(PermissionDenied, match="hidden"):
        await (await api.tenant(api.who.tenant, VENDOR)).GetAudit(audit=found.id)
