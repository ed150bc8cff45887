"""The client, and its calls on benchmarks and endpoints."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

from snellen.client import _uploads
from snellen.client._admin import Admin
from snellen.client._arena import Arena
from snellen.client._audits import AuditCalls
from snellen.client._base import AnyPath
from snellen.client._builds import Builds
from snellen.client._calibrations import Calibrations
from snellen.client._channel import Channel
from snellen.client._judging import JudgingCalls
from snellen.client._suites import Suites
from snellen.core import limits
from snellen.formats.benchmarks.read_options import ReadOptions
from snellen.formats.benchmarks.sources import default_name
from snellen.v1 import inference_pb2, jobs_pb2, rubrics_pb2
from snellen.v1.item_filter_pb2 import ItemFilter
from snellen.v1.model_pb2 import Model
from snellen.v1.rubrics_pb2 import Benchmark


class Client(AuditCalls, JudgingCalls):
    """Talks to `server`, else to SNELLEN_SERVER, else to an embedded stack in `home` or SNELLEN_HOME.

    A job is named by its id or a label, and a benchmark by NAME or NAME@REVISION. Errors are
    `SnellenError`s. A server that is restarting is waited for.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        home: AnyPath | None = None,
        api_key: str | None = None,
        tenant: str | None = None,
        ca_file: AnyPath | None = None,
    ) -> None:
        """Connect. The last three default to SNELLEN_API_KEY, SNELLEN_TENANT and SNELLEN_TLS_CA.

        The key of `snellen up` is found in its home.
        """
        super().__init__(Channel(server, home, api_key, tenant, ca_file))
        self.admin = Admin(self._channel)
        self.arena = Arena(self._channel)
        self.builds = Builds(self._channel)
        self.suites = Suites(self._channel)
        self.calibrations = Calibrations(self._channel)

    def close(self) -> None:
        """Close the connection. An embedded stack ends too, and its jobs wait to be watched again."""
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Benchmarks

    def import_benchmark(
        self,
        source: AnyPath | Iterable[Mapping[str, Any]],
        *,
        name: str = "",
        options: ReadOptions | None = None,
        on_progress: Callable[[int], None] | None = None,
        on_note: Callable[[str], None] | None = None,
    ) -> Benchmark:
        """Import a file, `hf:OWNER/NAME`, a recipe or rows (dicts, a DataFrame or a Dataset), all or nothing.

        `on_progress` gets the count of items so far. `on_note` gets sentences on how the columns were read,
        which are otherwise logged.
        """
        source = os.fspath(source) if isinstance(source, str | os.PathLike) else source
        name = name or default_name(source)
        return _uploads.import_benchmark(self._channel, source, name, options, on_progress, on_note)

    def get_benchmark(self, benchmark: str) -> Benchmark:
        request = rubrics_pb2.GetBenchmarkRequest(benchmark=benchmark)
        return self._call(self._channel.rubrics.GetBenchmark, request)

    def list_benchmarks(self) -> Iterator[Benchmark]:
        for page in self._pages(self._channel.rubrics.ListBenchmarks, rubrics_pb2.ListBenchmarksRequest()):
            yield from page.benchmarks

    def update_benchmark(
        self,
        benchmark: str,
        *,
        default_judge: str | None = None,
        baseline_job: str | None = None,
        default_baseline: str | None = None,
        visibility: rubrics_pb2.Visibility.ValueType = rubrics_pb2.VISIBILITY_UNSPECIFIED,
        submission_budget: int | None = None,
    ) -> Benchmark:
        """Change a benchmark's settings. None leaves one as it is, and an empty string clears it."""
        request = rubrics_pb2.UpdateBenchmarkRequest(
            benchmark=benchmark,
            default_judge=default_judge,
            baseline_job=baseline_job,
            default_baseline=default_baseline,
            visibility=visibility,
            submission_budget=submission_budget,
        )
        return self._call(self._channel.rubrics.UpdateBenchmark, request)

    def delete_benchmark(self, benchmark: str) -> None:
        """Delete a benchmark with all its revisions. It is refused while the benchmark has jobs."""
        request = rubrics_pb2.DeleteBenchmarkRequest(benchmark=benchmark)
        self._call(self._channel.rubrics.DeleteBenchmark, request)

    def list_items(self, benchmark: str, *, matching: ItemFilter | None = None) -> Iterator[rubrics_pb2.Item]:
        request = rubrics_pb2.ListItemsRequest(benchmark=benchmark, filter=matching)
        for page in self._pages(self._channel.rubrics.ListItems, request):
            yield from page.items

    def get_image(self, revision: str, sha256: str, *, original: bool = False) -> rubrics_pb2.Image:
        request = rubrics_pb2.GetImageRequest(revision=revision, sha256=sha256, original=original)
        return self._call(self._channel.rubrics.GetImage, request)

    # Endpoints

    def put_endpoint(self, name: str, model: Model, *, hosted: bool = False) -> jobs_pb2.Endpoint:
        request = jobs_pb2.PutEndpointRequest(
            endpoint=jobs_pb2.Endpoint(name=name, model=model, hosted=hosted)
        )
        return self._call(self._channel.jobs.PutEndpoint, request)

    def list_endpoints(self) -> Iterator[jobs_pb2.Endpoint]:
        request = jobs_pb2.ListEndpointsRequest(page_size=limits.PAGE_SIZE)
        for page in self._pages(self._channel.jobs.ListEndpoints, request):
            yield from page.endpoints

    def delete_endpoint(self, name: str) -> None:
        """Delete a named endpoint and its key. It is refused while anything uses the endpoint."""
        self._call(self._channel.jobs.DeleteEndpoint, jobs_pb2.DeleteEndpointRequest(name=name))

    def probe_endpoint(self, model: Model) -> inference_pb2.ProbeEndpointResponse:
        request = inference_pb2.ProbeEndpointRequest(model=model)
        return self._call(self._channel.inference.ProbeEndpoint, request)
