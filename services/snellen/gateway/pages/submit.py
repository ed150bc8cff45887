"""The forms that start a job: evaluating a model, and judging a job's answers again."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace
from typing import Any

from aiohttp import web
from google.protobuf.message_factory import GetMessageClass

from snellen.client._uploads import fetch_recipe
from snellen.core import limits
from snellen.core.errors import InvalidArgument, NotFound
from snellen.formats.benchmarks.recipe import load_recipe
from snellen.formats.benchmarks.sources import shipped_names
from snellen.gateway.pages.benchmarks import submissions_to
from snellen.gateway.pages.model_fields import endpoint_names, read_model
from snellen.gateway.pages.rendering import link
from snellen.gateway.pages.visit import Visit, page, redirect
from snellen.v1 import jobs_pb2 as pb
from snellen.v1 import rubrics_pb2
from snellen.v1.rubrics_pb2 import Benchmark, GetBenchmarkRequest

_METHODS = rubrics_pb2.DESCRIPTOR.services_by_name["RubricService"].methods
_RESPONSE_TYPES = SimpleNamespace(**{each.name: GetMessageClass(each.output_type) for each in _METHODS})
_FETCHER = ThreadPoolExecutor(1)  # one at a time, so that a form that is sent again fetches nothing twice


@cache
def _fetchable() -> list[str]:
    """Return the shipped recipes, less those of videos, which could fill the server's disk."""
    return [name for name in shipped_names() if not load_recipe(name).rules.frames]


async def _fetch(visit: Visit, name: str) -> None:
    """Import a published benchmark that is not stored yet, with the visitor's own rights and quotas."""
    loop = asyncio.get_running_loop()

    def call(response_type: Any, request: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(visit.call(request, response_type), loop).result()

    try:
        await visit.send(GetBenchmarkRequest(benchmark=name))
    except NotFound:
        if name not in _fetchable():
            raise
        channel: Any = SimpleNamespace(call=call, rubrics=_RESPONSE_TYPES)
        await loop.run_in_executor(_FETCHER, fetch_recipe, channel, name)


@page("GET /submit")
async def _form(visit: Visit) -> web.Response:
    request = rubrics_pb2.ListBenchmarksRequest(page_size=limits.PAGE_SIZE)
    listed = await visit.call(request, rubrics_pb2.ListBenchmarksResponse)
    choices = {}
    for benchmark in listed.benchmarks:
        choices[benchmark.name] = benchmark.name
        if benchmark.revision.model_labelled:
            choices[benchmark.name] += " (model-labelled)"
        if (counted := await submissions_to(visit, benchmark)) and counted.budget:
            choices[benchmark.name] += f" ({counted.left} of {counted.budget} submissions left)"
    choices |= {name: f"{name} (published; fetched first)" for name in _fetchable() if name not in choices}
    wanted = visit.query("benchmark")
    if wanted and wanted not in choices:
        benchmark = await visit.call(GetBenchmarkRequest(benchmark=wanted), Benchmark)
        age = "the latest" if benchmark.revision.id == benchmark.revisions[0] else "an older"
        choices = {wanted: f"{benchmark.name} at {benchmark.revision.id[:12]}, {age} revision"} | choices
    return visit.show("submit", benchmarks=choices, endpoints=await endpoint_names(visit))


def _gate(visit: Visit) -> pb.GateSpec | None:
    against = visit.field("against")
    gate = visit.read(pb.GateSpec, tolerance=visit.points("tolerance"), min_score=visit.points("min_score"))
    for name in ("latency", "tokens", "cost"):
        if (ratio := visit.decimal(f"max_{name}")) is not None:
            gate.max_ratios[name] = ratio
    if against:
        gate.against.job = against
    elif visit.field("tolerance") or gate.max_ratios or gate.vary:
        what = "The tolerance" if visit.field("tolerance") else "What is asked of the gate"
        raise InvalidArgument(f"{what} would be ignored. Name a job to gate against, or clear it.")
    elif gate.stop_early and not gate.HasField("min_score"):
        raise InvalidArgument("Stopping early would be ignored, since the job has no gate.")
    return gate if gate.ByteSize() else None


@page("POST /submit", errors_on=_form)
async def _submit(visit: Visit) -> web.Response:
    model = read_model(visit, "model")
    if model is None:
        raise InvalidArgument("Give the model's URL and name.")
    model.limits.concurrency = visit.number("concurrency")
    if max_tokens := visit.number("max_tokens"):
        model.sampling.max_tokens = max_tokens
    judge, baseline = read_model(visit, "judge"), read_model(visit, "baseline")
    spec = visit.read(pb.JobSpec, model=model, judge=judge, baseline=baseline, gate=_gate(visit))
    await _fetch(visit, spec.benchmark)
    job = await visit.forward(pb.CreateJobRequest, pb.Job, spec=spec)
    return redirect(link("jobs", job.id))


@page("GET /jobs/{job}/rejudge")
async def _rejudge_form(visit: Visit) -> web.Response:
    job = await visit.forward(pb.GetJobRequest, pb.Job)
    benchmark = await visit.call(GetBenchmarkRequest(benchmark=job.spec.benchmark), Benchmark)
    return visit.show("rejudge", job=job, benchmark=benchmark, endpoints=await endpoint_names(visit))


@page("POST /jobs/{job}/rejudge", errors_on=_rejudge_form)
async def _rejudge(visit: Visit) -> web.Response:
    rejudging = visit.read(pb.Rejudging, judge=read_model(visit, "judge"), gate=_gate(visit))
    job = await visit.forward(pb.RejudgeJobRequest, pb.Job, rejudging=rejudging)
    return redirect(link("jobs", job.id))
