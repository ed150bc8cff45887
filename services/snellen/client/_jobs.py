"""The client's calls that start, follow and manage jobs."""

import os
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path

from snellen.client import _uploads
from snellen.client._base import AnyPath, new_request_id, scorer_path
from snellen.client._channel import Channel
from snellen.client._results import ResultCalls
from snellen.core.errors import SnellenError
from snellen.formats import job_file
from snellen.formats.answers.reader import read_answers
from snellen.formats.benchmarks.read_options import ReadOptions
from snellen.formats.notes import Notes
from snellen.v1 import jobs_pb2 as pb
from snellen.v1.jobs_pb2 import Job, JobSpec, ModelAccess
from snellen.v1.model_pb2 import GivenAnswers, Model
from snellen.v1.report_pb2 import Report

_ROLES = ("model", "judge", "baseline")


class JobFailed(SnellenError):
    """A job failed or was cancelled. It keeps its work, and can be retried."""

    status = "ABORTED"

    def __init__(self, job: Job) -> None:
        failed = job.state == pb.JOB_STATE_FAILED
        message = f"{job.id} failed. {job.error.detail}" if failed else f"{job.id} was cancelled."
        super().__init__(message, job.error.cause.upper() or "CANCELLED")
        self.job = job


class JobCalls(ResultCalls):
    def evaluate(
        self, spec: JobSpec, *, request_id: str = "", on_progress: Callable[[Job], None] | None = None
    ) -> Report:
        """Run a job to its report. The same `request_id` resumes it, even if it failed or was cancelled."""
        return self.wait(self.start_job(spec, request_id=request_id).id, on_progress=on_progress)

    def start_job(self, spec: JobSpec, *, request_id: str = "") -> Job:
        """Create a job, or go on with the unfinished job of that `request_id`, using the spec's keys."""
        job = self.create_job(spec, request_id=request_id)
        if not request_id:
            return job
        max_cost = spec.max_cost if spec.HasField("max_cost") else None
        return self._resume(job, access_by_role(spec), max_cost)

    def create_job(self, spec: JobSpec, *, request_id: str = "") -> Job:
        """Create a job and return at once. The same `request_id` with the same spec returns the same job."""
        request = pb.CreateJobRequest(spec=spec, request_id=request_id or new_request_id())
        prepare(self._channel, request.spec)
        return self._call(self._channel.jobs.CreateJob, request)

    def rejudge_job(self, rejudging: pb.Rejudging, *, request_id: str = "") -> Job:
        """Start a job that judges a finished job's answers again. The same `request_id` resumes it."""
        request = pb.RejudgeJobRequest(rejudging=rejudging, request_id=request_id or new_request_id())
        prepare(self._channel, request.rejudging)
        job = self._call(self._channel.jobs.RejudgeJob, request)
        if not request_id:
            return job
        return self._resume(job, {"judge": _access_of(rejudging.judge)}, None)

    def estimate_job(self, spec: JobSpec | pb.Rejudging) -> pb.Estimate:
        """Count the calls that a job would make, and make none."""
        if isinstance(spec, JobSpec):
            request = pb.EstimateJobRequest(spec=spec)
            prepare(self._channel, request.spec)
        else:
            request = pb.EstimateJobRequest(rejudging=spec)
            prepare(self._channel, request.rejudging)
        return self._call(self._channel.jobs.EstimateJob, request)

    def get_job(self, job: str) -> Job:
        return self._call(self._channel.jobs.GetJob, pb.GetJobRequest(job=job))

    def list_jobs(
        self,
        *,
        benchmark: str = "",
        state: pb.JobState.ValueType = pb.JOB_STATE_UNSPECIFIED,
        with_audits: bool = False,
        search: str = "",
    ) -> Iterator[Job]:
        """Yield the jobs that match, newest first."""
        request = pb.ListJobsRequest(benchmark=benchmark, state=state, with_audits=with_audits, search=search)
        for page in self._pages(self._channel.jobs.ListJobs, request):
            yield from page.jobs

    def watch_job(self, job: str) -> Iterator[Job]:
        """Yield the job now and after each change, until it has ended. An interrupted job is resumed."""
        request = pb.WatchJobRequest(job=job)
        for seen in self._watch(self._channel.jobs.WatchJob, request):
            yield seen
            if seen.state != pb.JOB_STATE_RUNNING:
                return
            request.job = seen.id  # since a label may move

    def wait(self, job: str, *, on_progress: Callable[[Job], None] | None = None) -> Report:
        """Return the job's report once it has one. Raise `JobFailed` if it ends without."""
        for seen in self.watch_job(job):
            if on_progress:
                on_progress(seen)
        if seen.state != pb.JOB_STATE_FINISHED:
            raise JobFailed(seen)
        return self.get_report(seen.id)

    def cancel_job(self, job: str) -> Job:
        return self._call(self._channel.jobs.CancelJob, pb.CancelJobRequest(job=job))

    def retry_job(
        self,
        job: str,
        *,
        model: ModelAccess | None = None,
        judge: ModelAccess | None = None,
        baseline: ModelAccess | None = None,
        max_cost: float | None = None,
        whole: bool = False,
    ) -> Job:
        """Redo what is missing or unscored. A finished job is continued by a new one, which is returned.

        With `whole`, a sample goes on to all the items.
        """
        request = pb.RetryJobRequest(
            job=job, model=model, judge=judge, baseline=baseline, max_cost=max_cost, whole=whole
        )
        return self._call(self._channel.jobs.RetryJob, request)

    def get_submissions(self, benchmark: str) -> pb.Submissions:
        """Return how many more jobs this tenant may submit to a hidden benchmark."""
        return self._call(self._channel.jobs.GetSubmissions, pb.GetSubmissionsRequest(benchmark=benchmark))

    def log_to_mlflow(self, job: str, experiment: str = "snellen") -> str:
        """Log a finished job to the store that MLFLOW_TRACKING_URI names, and return its run's id."""
        from snellen.reports import tracking

        return tracking.log_job(self.get_report(job), experiment)

    def label_job(self, job: str, label: str, *, remove: bool = False) -> Job:
        request = pb.LabelJobRequest(job=job, label=label, remove=remove)
        return self._call(self._channel.jobs.LabelJob, request)

    def override_verdict(self, job: str, override: pb.Override) -> Job:
        """Return a new job, which differs in that verdict alone."""
        request = pb.OverrideVerdictRequest(job=job, override=override, request_id=new_request_id())
        return self._call(self._channel.jobs.OverrideVerdict, request)

    def publish_job(self, job: str, *, withdraw: bool = False) -> Job:
        return self._call(self._channel.jobs.PublishJob, pb.PublishJobRequest(job=job, withdraw=withdraw))

    def delete_job(self, job: str, *, with_draws: bool = False) -> list[str]:
        """Delete one job, and return its id in a list. `with_draws` also gives up people's labels on it."""
        request = pb.DeleteJobRequest(job=job, with_draws=with_draws)
        return list(self._call(self._channel.jobs.DeleteJob, request).deleted_jobs)

    def delete_jobs(
        self,
        *,
        benchmark: str = "",
        state: pb.JobState.ValueType = pb.JOB_STATE_UNSPECIFIED,
        model: str = "",
        created_before: datetime | None = None,
        dry_run: bool = False,
    ) -> pb.DeleteJobsResponse:
        """Delete the jobs that match every filter, except those that are labelled, published or in use."""
        request = pb.DeleteJobsRequest(benchmark=benchmark, state=state, model=model, dry_run=dry_run)
        if created_before:
            request.created_before.FromDatetime(created_before)
        return self._call(self._channel.jobs.DeleteJobs, request)

    def flag_verdict(self, flag: pb.Flag) -> pb.Flag:
        return self._call(self._channel.jobs.FlagVerdict, pb.FlagVerdictRequest(flag=flag))

    def list_flags(self, *, only_open: bool = False) -> Iterator[pb.Flag]:
        for page in self._pages(self._channel.jobs.ListFlags, pb.ListFlagsRequest(only_open=only_open)):
            yield from page.flags

    def upload_answers(
        self,
        path: AnyPath,
        *,
        benchmark: AnyPath = "",
        options: ReadOptions | None = None,
        on_note: Callable[[str], None] | None = None,
    ) -> Model:
        """Upload a file of predictions, or an exported job, as a model. Its `answers` can be a gate's too.

        Answers that name their items by image or by place need `benchmark`: its file, or its stored name.
        """
        if job_file.is_job_file(Path(path)):
            return self._upload_exported(job_file.read_job_file(Path(path)))
        notes = Notes()
        list_items = partial(_uploads.item_keys, self._channel, os.fspath(benchmark), options)
        name, answers = read_answers(Path(path), options, notes, list_items if benchmark else None)
        _uploads.tell(notes, on_note)
        stored = [pb.StoredAnswer(answer=answer) for answer in answers]
        return Model(
            name=name, answers=GivenAnswers(answer_set=_uploads.add_answers(self._channel, "answers", stored))
        )

    def _upload_exported(self, exported: job_file.JobFile) -> Model:
        report = exported.report
        answer_set = _uploads.add_answers(self._channel, report.job, exported.stored_answers())
        request = pb.AddAnswersRequest(answer_set=answer_set, summary=exported.summary())
        self._call(self._channel.jobs.AddAnswers, request)
        return Model(name=report.model, answers=GivenAnswers(answer_set=answer_set))

    def _resume(self, job: Job, access: Mapping[str, ModelAccess], max_cost: float | None) -> Job:
        """Go on with a job that a repeated request found. One that runs as asked is left alone."""
        if job.state == pb.JOB_STATE_FINISHED:
            return job
        is_as_asked = (max_cost or 0) == job.spec.max_cost and has_limits(job.spec, access)
        if job.state == pb.JOB_STATE_RUNNING and is_as_asked:
            return job
        return self.retry_job(job.id, max_cost=max_cost, whole=False, **access)


def prepare(channel: Channel, *specs: JobSpec | pb.Rejudging) -> None:
    """Fetch a recipe's benchmark, and give a scorer's file a path that holds in the server's folder too."""
    for spec in specs:
        if spec.benchmark:
            _uploads.fetch_recipe(channel, spec.benchmark)
        spec.scorer = scorer_path(spec.scorer)


def access_by_role(spec: JobSpec) -> dict[str, ModelAccess]:
    """Return how each of a spec's endpoints is reached."""
    return {role: _access_of(getattr(spec, role)) for role in _ROLES}


def has_limits(spec: JobSpec, access: Mapping[str, ModelAccess]) -> bool:
    """Return whether a stored spec already has every limit that `access` sets."""
    return all(
        getattr(getattr(spec, role).limits, field.name) == value
        for role, each in access.items()
        for field, value in each.limits.ListFields()
    )


def _access_of(model: Model) -> ModelAccess:
    if model.HasField("answers"):
        return ModelAccess()
    has_key = model.credentials.ByteSize() and not model.function  # whose socket stays where it was
    return ModelAccess(
        credentials=model.credentials if has_key else None,
        limits=model.limits if model.limits.ByteSize() else None,
        connection=model.connection if model.connection.ByteSize() else None,
    )
