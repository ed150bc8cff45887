"""Changes a benchmark's settings, or deletes it."""

import psycopg

from snellen.core.checks import check_range
from snellen.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound, PermissionDenied
from snellen.core.wording import how_many
from snellen.ledger import endpoints
from snellen.platform import lookups
from snellen.platform.database import Connection
from snellen.platform.principal import OPERATOR, Principal
from snellen.rubrics import benchmarks
from snellen.rubrics.store import SQL
from snellen.v1 import rubrics_pb2 as pb

_DEFAULT_BUDGET = 10  # of a benchmark that becomes hidden with none
_LARGEST_BUDGET = 1_000_000
_SETTINGS = ("default_judge", "baseline_job", "default_baseline", "visibility", "submission_budget")


async def update(connection: Connection, who: Principal, request: pb.UpdateBenchmarkRequest) -> pb.Benchmark:
    benchmark, revision = await benchmarks.find_own(connection, who, request.benchmark)
    if who.key_role != OPERATOR and (request.visibility or request.HasField("submission_budget")):
        raise PermissionDenied("Only an operator can share a benchmark, or set `submission_budget`.")
    check_range("`submission_budget`", request.submission_budget, 0, _LARGEST_BUDGET)
    if request.visibility not in pb.Visibility.values():
        raise InvalidArgument("The visibility is unknown.")
    changes = {field.name: value for field, value in request.ListFields() if field.name in _SETTINGS}
    if request.default_judge not in ("", "local"):
        await endpoints.get_named(connection, request.default_judge)
    if request.baseline_job:
        changes["baseline_job"] = await _job_id(connection, who, request.baseline_job)
    if request.default_baseline:
        changes["default_baseline"] = await _baseline(connection, who, revision, request.default_baseline)
    if request.visibility:
        changes["visibility"] = pb.Visibility.Name(request.visibility).removeprefix("VISIBILITY_").lower()
    await store_settings(connection, who.tenant, benchmark["name"], **changes)
    return await benchmarks.get(connection, who, pb.GetBenchmarkRequest(benchmark=request.benchmark))


async def store_settings(connection: Connection, tenant: str, name: str, **changes: str | int) -> None:
    fields = dict.fromkeys(_SETTINGS) | changes  # None leaves a setting as it is
    try:
        await SQL["update_benchmark"].run(
            connection, tenant=tenant, name=name, default_budget=_DEFAULT_BUDGET, **fields
        )
    except psycopg.errors.UniqueViolation:
        raise AlreadyExists(f"Another tenant shares a benchmark named {name}.") from None


async def _job_id(connection: Connection, who: Principal, reference: str) -> str:
    job = await lookups.job(connection, who.tenant, reference)
    who.refuse_hidden(job["hidden"], "use a job on it elsewhere")
    return str(job["id"])


async def _baseline(connection: Connection, who: Principal, revision: str, text: str) -> str:
    kind, _, name = text.partition(":")
    if kind == "job":
        return f"job:{await _job_id(connection, who, name)}"
    if kind == "endpoint":
        if who.is_vendor:
            raise PermissionDenied("A vendor can use the operator's models only as judges.")
        await endpoints.get_named(connection, name)
    elif kind != "reference":
        raise InvalidArgument("A default baseline is endpoint:NAME, job:JOB or reference:MODEL.")
    elif name not in (await benchmarks.revision_of(connection, who.tenant, revision)).reference_answers:
        raise NotFound(f"The benchmark has no reference answers by {name[:100]!r}.")
    return text


async def delete(
    connection: Connection, who: Principal, request: pb.DeleteBenchmarkRequest
) -> pb.DeleteBenchmarkResponse:
    """Delete a benchmark, with the items and images that nothing else uses. A refusal rolls that back."""
    name = request.benchmark
    if "@" in name:
        raise InvalidArgument("A benchmark is deleted with all its revisions, so `benchmark` takes its name.")
    await benchmarks.find_own(connection, who, name)
    # Another request may have been ahead.
    if deleted := await SQL["delete_benchmark"].first(connection, tenant=who.tenant, name=name):
        await _check_unused(connection, who.tenant, name)
        held = await SQL["images_of"].one(connection, tenant=who.tenant, **deleted)
        await SQL["delete_revisions"].run(connection, tenant=who.tenant, **deleted)
        await SQL["delete_images"].run(connection, tenant=who.tenant, **held)
    return pb.DeleteBenchmarkResponse()


async def _check_unused(connection: Connection, tenant: str, name: str) -> None:
    jobs, of_others = await lookups.jobs_on_benchmark(connection, tenant, name)
    if jobs:
        whose = f", {of_others:,} of other tenants" if of_others else ""
        raise FailedPrecondition(
            f"{name} has {how_many(jobs, 'job')}{whose}. Its jobs need it, so delete them first.",
            "BENCHMARK_IN_USE",
        )
    if build := await SQL["unfinished_build"].first(connection, tenant=tenant, name=name):
        raise FailedPrecondition(
            f"{build['id']} is still building {name}. Finish or delete it first.", "BENCHMARK_IN_BUILD"
        )
