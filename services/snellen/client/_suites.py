"""`Client.suites`: one verdict on several benchmarks."""

from collections.abc import Callable, Iterator, Mapping

from snellen.client._base import Calls, new_request_id
from snellen.client._jobs import access_by_role, has_limits, prepare
from snellen.core.errors import SnellenError
from snellen.v1 import jobs_pb2, scoring_pb2
from snellen.v1 import suites_pb2 as pb


class SuiteFailed(SnellenError):
    """A suite has no verdict, since one of its jobs failed or was cancelled. It can be retried."""

    status = "ABORTED"

    def __init__(self, suite: pb.Suite) -> None:
        failed = [each for each in suite.jobs if each.job.state == jobs_pb2.JOB_STATE_FAILED]
        names_by_detail: dict[str, list[str]] = {}
        for each in failed:
            names_by_detail.setdefault(each.job.error.detail, []).append(each.name)
        if failed:
            details = [f"{', '.join(names)}: {detail}" for detail, names in names_by_detail.items()]
            super().__init__("\n".join([f"{suite.id} failed.", *details]), failed[0].job.error.cause.upper())
        else:
            super().__init__(f"{suite.id} was cancelled.", "CANCELLED")
        self.suite = suite


def _runs_as_asked(suite: pb.Suite, spec: pb.SuiteSpec) -> bool:
    """Say whether all the jobs are running with the spec's limits, as those of a new suite are."""
    asked = {each.name: access_by_role(each.spec) for each in spec.benchmarks}
    return suite.max_cost == spec.max_cost and all(
        each.job.state == jobs_pb2.JOB_STATE_RUNNING and has_limits(each.job.spec, asked[each.name])
        for each in suite.jobs
    )


class Suites(Calls):
    def run(
        self,
        spec: pb.SuiteSpec,
        *,
        request_id: str = "",
        on_progress: Callable[[pb.Suite], None] | None = None,
    ) -> pb.SuiteReport:
        """Run a suite to its verdict. The same `request_id` resumes it, even if it has failed."""
        return self.wait(self.start(spec, request_id=request_id).id, on_progress=on_progress)

    def start(self, spec: pb.SuiteSpec, *, request_id: str = "") -> pb.Suite:
        """Create a suite, or go on with the unfinished suite of that `request_id`, using the spec's keys."""
        suite = self.create(spec, request_id=request_id)
        if not request_id or suite.state == jobs_pb2.JOB_STATE_FINISHED or _runs_as_asked(suite, spec):
            return suite
        access = {each.name: pb.JobAccess(**access_by_role(each.spec)) for each in spec.benchmarks}
        max_cost = spec.max_cost if spec.HasField("max_cost") else None
        return self.retry(suite.id, max_cost=max_cost, access=access)

    def create(self, spec: pb.SuiteSpec, *, request_id: str = "") -> pb.Suite:
        """Create a suite and return at once. The same `request_id` and spec return the same one."""
        request = pb.CreateSuiteRequest(spec=spec, request_id=request_id or new_request_id())
        prepare(self._channel, *(each.spec for each in request.spec.benchmarks))
        return self._call(self._channel.suites.CreateSuite, request)

    def estimate(self, spec: pb.SuiteSpec) -> pb.SuiteEstimate:
        request = pb.EstimateSuiteRequest(spec=spec)
        prepare(self._channel, *(each.spec for each in request.spec.benchmarks))
        return self._call(self._channel.suites.EstimateSuite, request)

    def get(self, suite: str) -> pb.Suite:
        return self._call(self._channel.suites.GetSuite, pb.GetSuiteRequest(suite=suite))

    def get_report(self, suite: str) -> pb.SuiteReport:
        request = scoring_pb2.GetSuiteReportRequest(suite=suite)
        return self._call(self._channel.scoring.GetSuiteReport, request)

    def wait(self, suite: str, *, on_progress: Callable[[pb.Suite], None] | None = None) -> pb.SuiteReport:
        """Return the suite's report once it has one. Raise `SuiteFailed` if it ends without."""
        for seen in self._watch(self._channel.suites.WatchSuite, pb.WatchSuiteRequest(suite=suite)):
            if on_progress:
                on_progress(seen)
            if seen.state in (jobs_pb2.JOB_STATE_FAILED, jobs_pb2.JOB_STATE_CANCELLED):
                raise SuiteFailed(seen)
            if seen.state == jobs_pb2.JOB_STATE_FINISHED:
                break
        return self.get_report(suite)

    def log_to_mlflow(self, suite: str, experiment: str = "snellen") -> str:
        """Log a finished suite and its jobs to MLFLOW_TRACKING_URI, and return its run's id."""
        from snellen.reports import tracking

        return tracking.log_suite(self.get_report(suite), experiment)

    def cancel(self, suite: str) -> pb.Suite:
        return self._call(self._channel.suites.CancelSuite, pb.CancelSuiteRequest(suite=suite))

    def retry(
        self,
        suite: str,
        *,
        max_cost: float | None = None,
        access: Mapping[str, pb.JobAccess] | None = None,
        whole: bool = False,
    ) -> pb.Suite:
        """Redo what is missing or unscored in every job. `access` has new keys by benchmark's name."""
        request = pb.RetrySuiteRequest(suite=suite, max_cost=max_cost, access=access, whole=whole)
        return self._call(self._channel.suites.RetrySuite, request)

    def delete(self, suite: str, *, with_draws: bool = False) -> list[str]:
        """Delete a suite with its jobs, and return their ids."""
        request = pb.DeleteSuiteRequest(suite=suite, with_draws=with_draws)
        return [*self._call(self._channel.suites.DeleteSuite, request).deleted_jobs]

    def list(self) -> Iterator[pb.Suite]:
        """Yield the suites, newest first."""
        for page in self._pages(self._channel.suites.ListSuites, pb.ListSuitesRequest()):
            yield from page.suites
