"""One call that evaluates what a notebook holds, and gives plain Python back."""

import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple

from snellen.client._base import AnyPath, new_request_id
from snellen.client._client import Client
from snellen.client._functions import Scorer, function_model, function_scorer
from snellen.client._jobs import access_by_role
from snellen.core.errors import InvalidArgument
from snellen.core.function_server import Answer
from snellen.formats.benchmarks.columns import is_for_benchmark
from snellen.formats.benchmarks.read_options import ReadOptions
from snellen.formats.benchmarks.sources import Source, needs_import
from snellen.v1.jobs_pb2 import Job, JobSpec
from snellen.v1.model_pb2 import Model
from snellen.v1.report_pb2 import Report


class Score(NamedTuple):
    """A score with its 95% interval."""

    value: float
    low: float
    high: float


class Evaluation:
    """A finished job. A notebook shows it as the report's tables."""

    def __init__(self, client: Client, report: Report, request_id: str) -> None:
        from snellen.reports import markdown, sections, sheet

        self.job = report.job
        self.request_id = request_id
        self.complete = report.complete
        self.scores = {name: Score(each.value, each.low, each.high) for name, each in report.scores.items()}
        headline = self.scores.get(report.headline)
        self.score = headline.value if headline and report.complete else None
        self.verdict = sections.verdict_of(report.gate) if report.HasField("gate") else None
        self.items = [sheet.row_of(report, result) for result in client.list_item_results(report.job)]
        self._markdown = markdown.render(report)

    def __repr__(self) -> str:
        return self._markdown

    def _repr_html_(self) -> str:
        from markdown_it import MarkdownIt

        return str(MarkdownIt("js-default").render(self._markdown))  # which has tables, and escapes HTML


def evaluate(
    benchmark: Source | AnyPath,
    model: Answer | Mapping[str, Any] | Model | Evaluation,
    *,
    scorer: Scorer | str = "",
    against: Evaluation | str = "",
    tolerance: float | None = None,
    concurrency: int = 0,
    request_id: str = "",
    **settings: Any,
) -> Evaluation:
    """Score a model on rows, on a file or on a stored benchmark, and wait for the result.

    The model is a function, an endpoint such as `{"url": ..., "name": ...}`, or an earlier result whose
    answers are scored again. `settings` are fields of `JobSpec` and `ReadOptions`. An earlier call's
    `request_id` goes on with its job, and redoes only what is missing or unscored.
    """
    if bool(against) != (tolerance is not None):
        raise InvalidArgument("`against` and `tolerance` go together. 0.02 lets the score drop two points.")
    is_resumed = bool(request_id)
    request_id = request_id or new_request_id()
    reading = {each.name: settings.pop(each.name) for each in fields(ReadOptions) if each.name in settings}
    with ExitStack() as stack:
        if isinstance(model, Evaluation):
            model = {"answers": {"job": model.job}}
        elif callable(model):
            model = stack.enter_context(function_model(model, request_id=request_id))
        if callable(scorer):
            scorer = stack.enter_context(function_scorer(scorer, request_id=request_id))
        spec = _spec(model=model, scorer=scorer, **settings)
        if concurrency:
            spec.model.limits.concurrency = concurrency
        if against:
            spec.gate.against.job = against.job if isinstance(against, Evaluation) else against
            spec.gate.tolerance = tolerance or 0
        client = stack.enter_context(Client())
        options = ReadOptions(**reading, for_scorer=bool(scorer or spec.methods))
        spec.benchmark = _stored(client, benchmark, options)
        spec.prompt = options.prompt
        return Evaluation(client, _run(client, spec, request_id, is_resumed), request_id)


def _spec(**settings: Any) -> JobSpec:
    try:
        return JobSpec(**settings)
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"A setting is unknown, or has the wrong type: {error}") from None


def _stored(client: Client, source: Source | AnyPath, options: ReadOptions) -> str:
    if isinstance(source, str) and not needs_import(source, options, client.get_benchmark):
        if is_for_benchmark(options):
            raise InvalidArgument(f"{source} is stored. To say how it is read, give its rows or its file.")
        return source
    benchmark = client.import_benchmark(source, options=options)
    return f"{benchmark.name}@{benchmark.revision.id}"


def _run(client: Client, spec: JobSpec, request_id: str, is_resumed: bool) -> Report:
    access = access_by_role(spec)
    retry_job = partial(client.retry_job, model=access["model"], judge=access["judge"])
    job = client.start_job(spec, request_id=request_id)
    try:
        if job.superseded_by:  # this returns the latest job, or refuses one that has another model
            job = retry_job(job.id)
        if is_resumed:
            job = retry_job(job.id)
        return client.wait(job.id, on_progress=_show_progress)
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt):
            client.cancel_job(job.id)  # or `snellen up` would go on without the functions
        error.add_note(f"To go on from here, call it again with request_id={request_id!r}.")
        raise
    finally:
        print(file=sys.stderr)


def _show_progress(job: Job) -> None:
    counts = [f"{stage.name} {stage.done:,}/{stage.total:,}" for stage in job.stages]
    print(f"\r{job.id}: {', '.join(counts)}", end="", file=sys.stderr, flush=True)
