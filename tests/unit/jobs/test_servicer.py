"""JobService: creating jobs, and judging them again."""

import pytest

from snellen.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound
from snellen.jobs import specs
from snellen.platform.principal import VENDOR
from snellen.v1.jobs_pb2 import JOB_STATE_CANCELLED, JOB_STATE_FINISHED, JobSpec
from tests.support import world


async def test_a_request_id_returns_its_job_whatever_the_keys_and_refuses_another_spec(api):
    await api.benchmark()
    first = await api.CreateJob(spec=api.spec(), request_id="once")
    with_key = api.spec() | {"judge": api.model("judge", credentials={"api_key": "new"})}
    assert (await api.CreateJob(spec=with_key, request_id="once")).id == first.id
    with pytest.raises(AlreadyExists, match=first.id):
        await api.CreateJob(spec=api.spec("model-60"), request_id="once")


async def test_a_sample_books_the_judges_calls_for_its_own_items_only(api):
    await api.benchmark()
    whole, sample = [
        await specs.draft(api.node, api.who, JobSpec(**api.spec(sample=size))) for size in (0, 2)
    ]
    assert (whole.judge_calls(), sample.judge_calls()) == (6, 2)


async def test_a_sample_that_misses_the_scorable_items_is_incomplete_and_can_go_on_to_them(api):
    started = await api.CreateImport(benchmark="world")
    items = [{"id": f"q{n}", "instruction": f"Is {n} there?"} for n in range(20)]
    items[0]["known_answer"] = {"accepted": ["yes"]}
    await api.AddItems(import_id=started.id, items=items)
    await api.CommitImport(import_id=started.id, item_count=len(items))
    sample = await api.run(sample=2, prompt="{question} Be brief.")
    report = await api.GetReport(job=sample.id)
    assert (report.complete, report.answers.total) == (False, 0)
    whole = await api.ended(await api.RetryJob(job=sample.id, whole=True))
    assert (await api.GetReport(job=whole.id)).answers.total == 1


async def test_an_estimate_counts_the_calls_and_makes_none(api):
    await api.benchmark()
    estimate = await api.EstimateJob(spec=api.spec(repeats=2))
    calls = [(stage.stage, stage.calls) for stage in estimate.stages]
    assert calls == [("probe", 1), ("probe", 1), ("answer", 12), ("rubric", 12)]
    assert not api.sim.traffic("model-80").requests
    assert not (await api.ListJobs()).jobs


async def test_a_cancelled_job_goes_on_under_its_own_id(api):
    await api.benchmark()
    job = await api.CreateJob(spec=api.spec("model-80@50"))
    assert (await api.CancelJob(job=job.id)).state == JOB_STATE_CANCELLED
    resumed = await api.ended(await api.RetryJob(job=job.id))
    assert (resumed.id, resumed.state) == (job.id, JOB_STATE_FINISHED)
    with pytest.raises(FailedPrecondition, match="finished already"):
        await api.CancelJob(job=job.id)


async def test_a_label_moves_to_the_job_that_is_given_it(api):
    await api.benchmark()
    first, second = await api.run(), await api.run("model-60")
    await api.LabelJob(job=first.id, label="production")
    await api.LabelJob(job=second.id, label="production")
    assert (await api.GetJob(job="production")).id == second.id
    await api.LabelJob(job=second.id, label="production", remove=True)
    with pytest.raises(NotFound):
        await api.GetJob(job="production")


async def test_a_benchmark_with_only_one_models_answers_gets_them_as_its_baseline(api):
    await api.benchmark(rubrics=False, reference="model-60")
    job = await api.ended(await api.CreateJob(spec=api.spec(), request_id="once"))
    report = await api.GetReport(job=job.id)
    assert report.pairwise.baseline == "model-60"
    assert report.pairwise.score.value == pytest.approx(world.true_pairwise_score("model-80", "model-60", 6))
    named = api.spec(baseline={"answers": {"reference": "model-60"}})
    assert (await api.CreateJob(spec=named, request_id="once")).id == job.id


async def test_a_vendor_gets_that_baseline_on_a_hidden_benchmark_too(api):
    await api.benchmark(rubrics=False, reference="model-60")
    await api.PutEndpoint(endpoint={"name": "house", "model": api.model("judge")})
    await api.UpdateBenchmark(benchmark="world", default_judge="house", visibility="VISIBILITY_HIDDEN")
    vendor = await api.tenant("acme", VENDOR)
    assert (await vendor.run(judge=None)).spec.baseline.name == "model-60"


async def test_a_benchmark_with_rubrics_gets_no_baseline_unasked(api):
    await api.benchmark(reference="model-60")
    assert not (await api.run()).spec.HasField("baseline")


async def test_judging_again_asks_only_the_new_judge_and_keeps_the_baseline(api):
    await api.benchmark()
    first = await api.run(baseline=api.model("model-60"), model_version="v1")
    api.sim.reset()
    rejudging = {"job": first.id, "judge": api.model("judge-strict")}
    estimate = await api.EstimateJob(rejudging=rejudging)
    assert {stage.stage: stage.calls for stage in estimate.stages if stage.calls} == {
        "probe": 1,
        "rubric": 6,
        "pairwise": 12,
    }
    second = await api.ended(await api.RejudgeJob(rejudging=rejudging, request_id="again"))
    report = await api.GetReport(job=second.id)
    truth = world.true_scores("model-80", 6, "judge-strict")["gated_score"]
    assert report.rubric.gated_score.value == pytest.approx(truth)
    assert (report.model_version, report.pairwise.baseline) == ("v1", "model-60")
    assert report.agreement.only_reference_met > 0
    assert not api.sim.traffic("model-80").requests
    assert not api.sim.traffic("model-60").requests
    assert (await api.RejudgeJob(rejudging=rejudging, request_id="again")).id == second.id


async def test_judging_again_can_gate_against_a_job_that_had_another_judge(api):
    await api.benchmark()
    reference = await api.run(judge=api.model("judge-strict"))
    job = await api.run()
    gate = {"against": {"job": reference.id}, "tolerance": 0.9}
    gated = await api.ended(await api.RejudgeJob(rejudging={"job": job.id, "gate": gate}))
    assert (await api.GetReport(job=gated.id)).gate.estimate.value == 0


async def test_only_a_finished_job_can_be_judged_again(api):
    await api.benchmark()
    failed = await api.run("no-such-model")
    with pytest.raises(FailedPrecondition, match="has not finished"):
        await api.RejudgeJob(rejudging={"job": failed.id})
    with pytest.raises(InvalidArgument) as raised:
        await api.EstimateJob(spec=api.spec(), rejudging={"job": failed.id})
    assert raised.value.fields == ("spec", "rejudging")


async def test_a_sample_is_judged_again_only_on_the_revision_that_it_was_drawn_from(api):
    await api.benchmark(items=12)
    sample = await api.run(sample=4)
    rejudging = {"job": sample.id, "benchmark": "world", "judge": api.model("judge-strict")}
    again = await api.ended(await api.RejudgeJob(rejudging=rejudging))
    assert (await api.GetReport(job=again.id)).coverage == 1
    await api.benchmark(items=12, metadata={"corrected": "yes"})
    with pytest.raises(FailedPrecondition, match="would draw other items"):
        await api.RejudgeJob(rejudging=rejudging)
