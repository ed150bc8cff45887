"""`snellen eval` and `snellen rejudge`."""

from typing import Annotated

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import connect, find_benchmark
from snellen.cli.flags import options
from snellen.cli.flags.job_options import JobArguments, JobOptions
from snellen.cli.flags.model_flags import ModelFlags, judge_prompts, with_model_flags
from snellen.cli.flags.option_sets import with_options
from snellen.cli.jobs import progress
from snellen.client import ReadOptions, Rejudging
from snellen.v1.jobs_pb2 import Estimate


@with_options(JobOptions)
@with_model_flags()
def evaluate(
    benchmark: Annotated[str, typer.Argument(help="A stored benchmark, a file, hf:OWNER/NAME, or `sample`.")],
    *,
    model: ModelFlags,
    judge: ModelFlags,
    baseline: ModelFlags,
    given: JobOptions,
    request_id: options.RequestId = "",
    dry_run: options.DryRun = False,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Evaluate a model on one benchmark: its scores, an Elo report and, on request, a release gate.

    \b
    Examples:
      snellen eval sample --url http://localhost:8000/v1 --model my-model --judge local
      snellen eval bench.jsonl --endpoint candidate --judge oss --against production --tolerance 0.02
    """
    arguments = JobArguments(benchmark=benchmark, model=model, judge=judge, baseline=baseline, given=given)
    arguments.check()
    client = connect(detached=detach)
    spec = arguments.to_spec(client)
    if dry_run:
        _show_estimate(client.estimate_job(spec), json)
    else:
        progress.finish(client, client.start_job(spec, request_id=request_id), json=json, detach=detach)


@with_options(JobOptions, only=("judge_prompt", "scorer", "orders", "fresh_verdicts"))
@with_model_flags()
def rejudge(
    job: options.JobArgument,
    *,
    benchmark: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="A corrected revision.  [default: the job's own]")
    ] = "",
    judge: ModelFlags,
    given: JobOptions,
    request_id: options.RequestId = "",
    dry_run: options.DryRun = False,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Score a job's stored answers again, with another judge, another scorer or corrected rubrics.

    Example: snellen rejudge production --judge-url http://localhost:8001/v1 --judge-model gpt-oss-120b
    """
    rejudging = Rejudging(
        job=job,
        judge=judge.to_model(),
        judge_prompts=judge_prompts(given.judge_prompt),
        orders=given.orders or 0,
        scorer=given.scorer,
        fresh_verdicts=given.fresh_verdicts,
    )
    client = connect(detached=detach)
    if benchmark:
        reading = ReadOptions(for_scorer=bool(given.scorer))
        rejudging.benchmark = find_benchmark(client, benchmark, reading)
    if dry_run:
        _show_estimate(client.estimate_job(rejudging), json)
    else:
        started = client.rejudge_job(rejudging, request_id=request_id)
        progress.finish(client, started, json=json, detach=detach)


def _show_estimate(estimate: Estimate, json: bool) -> None:
    from snellen.reports.estimates import job_sections

    output.show(estimate, json, job_sections)
    output.warn(estimate.warnings)
