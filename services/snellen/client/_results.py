"""The client's calls that read and compare finished jobs."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snellen.client._base import AnyPath, Calls
from snellen.core import limits
from snellen.core.messages import copy_of
from snellen.formats import job_file
from snellen.v1 import history_pb2, leaderboard_pb2, ratings_pb2
from snellen.v1 import scoring_pb2 as pb
from snellen.v1.item_filter_pb2 import ItemFilter
from snellen.v1.report_pb2 import Gate, Report
from snellen.v1.results_pb2 import ItemResult

if TYPE_CHECKING:
    import pyarrow

_RESULTS_PER_PAGE = 250


class ResultCalls(Calls):
    """Wherever these take a job, a string is its id or label, and a `Path` is an exported job."""

    def get_report(self, job: AnyPath, *, by: Sequence[str] = ()) -> Report:
        """Return a finished job's report, with slices by these keys of the items' metadata."""
        request = pb.GetReportRequest(by=_keys(by), **_job_field("job", job))
        return self._call(self._channel.scoring.GetReport, request)

    def list_item_results(self, job: str, *, matching: ItemFilter | None = None) -> Iterator[ItemResult]:
        request = pb.ListItemResultsRequest(job=job, filter=matching, page_size=_RESULTS_PER_PAGE)
        for page in self._pages(self._channel.scoring.ListItemResults, request):
            yield from page.results

    def items_table(self, job: str) -> "pyarrow.Table":
        """Return a row per answer, with its scores and its item's metadata, for pandas or Polars."""
        from snellen.reports import arrow

        report = self.get_report(job)
        return arrow.items_table(report, self.list_item_results(report.job))

    def verdicts_table(self, job: str) -> "pyarrow.Table":
        """Return a row per rubric verdict, for pandas or Polars."""
        from snellen.reports import arrow

        return arrow.verdicts_table(self.list_item_results(job))

    def export_job(self, job: str, path: AnyPath) -> None:
        """Write a finished job's report, answers and verdicts to a file, for a gate on another machine."""
        report = self.get_report(job)
        job_file.write_job_file(Path(path), report, self.list_item_results(report.job))

    def compare_jobs(
        self,
        job: AnyPath,
        *,
        against: AnyPath,
        tolerance: float = 0,
        metric: str = "",
        by: Sequence[str] = (),
        vary: Sequence[str] = (),
        max_ratios: Mapping[str, float] | None = None,
    ) -> Gate:
        """Run the release gate on two finished jobs. `vary` names the settings that are meant to differ."""
        jobs = _job_field("job", job) | _job_field("against", against)
        request = pb.CompareJobsRequest(
            tolerance=tolerance, metric=metric, by=_keys(by), vary=_keys(vary), max_ratios=max_ratios, **jobs
        )
        return self._call(self._channel.scoring.CompareJobs, request)

    def compare_items(
        self, job: AnyPath, *, against: AnyPath, limit: int | None = None
    ) -> pb.CompareItemsResponse:
        """Compare two finished jobs answer by answer, the largest drop first, up to `limit` answers."""
        jobs = _job_field("job", job) | _job_field("against", against)
        request = pb.CompareItemsRequest(page_size=min(limit or limits.PAGE_SIZE, limits.PAGE_SIZE), **jobs)
        changes: list[pb.AnswerChange] = []
        for page in self._pages(self._channel.scoring.CompareItems, request):
            changes += page.changes
            if limit is not None and len(changes) >= limit:
                break
        whole = copy_of(page)
        whole.ClearField("next_page_token")
        whole.ClearField("changes")
        whole.changes.extend(changes[:limit])
        return whole

    def get_leaderboard(self, benchmark: str, *, only_published: bool = False) -> leaderboard_pb2.Leaderboard:
        request = leaderboard_pb2.GetLeaderboardRequest(benchmark=benchmark, only_published=only_published)
        return self._call(self._channel.scoring.GetLeaderboard, request)

    def get_history(self, benchmark: str, *, model: str = "") -> history_pb2.History:
        """Return each model's score by checkpoint, with the places where it truly changed."""
        request = history_pb2.GetHistoryRequest(benchmark=benchmark, model=model)
        return self._call(self._channel.scoring.GetHistory, request)

    def get_model_card(
        self, benchmarks: Sequence[str] = (), *, checkpoints: Sequence[str] = ()
    ) -> history_pb2.ModelCard:
        """Return benchmarks by checkpoints. Name those as MODEL or MODEL@VERSION, the reference first."""
        request = history_pb2.GetModelCardRequest(
            benchmarks=_keys(benchmarks), checkpoints=_keys(checkpoints)
        )
        return self._call(self._channel.scoring.GetModelCard, request)

    def check_benchmark(
        self, benchmark: str, *, protocol_id: str = "", human_ratings: Mapping[str, float] | None = None
    ) -> leaderboard_pb2.BenchmarkCheck:
        request = leaderboard_pb2.CheckBenchmarkRequest(
            benchmark=benchmark, protocol_id=protocol_id, human_ratings=human_ratings
        )
        return self._call(self._channel.scoring.CheckBenchmark, request)

    def rate_models(self, request: ratings_pb2.RateModelsRequest) -> ratings_pb2.Ratings:
        return self._call(self._channel.scoring.RateModels, request)


def _job_field(field: str, job: AnyPath) -> dict[str, Any]:
    """Return the request's field that names a job, or the one that holds its file."""
    if isinstance(job, str):
        return {field: job}
    return {f"{field}_file": job_file.packed_job_file(Path(job))}


def _keys(by: Sequence[str]) -> Sequence[str]:
    return [by] if isinstance(by, str) else by
