"""A suite: a job on each of several benchmarks. Their runs are one group, with one maximum cost."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from snellen.core import limits, paging
from snellen.core.checks import check_range, check_text
from snellen.core.errors import FIELD_IN_MESSAGE, FailedPrecondition, InvalidArgument, NotFound, SnellenError
from snellen.core.messages import copy_of, digest, from_row
from snellen.core.stats.overall import combined_width
from snellen.jobs import estimates, service, spec_checks, specs, store, views
from snellen.jobs.specs import Draft
from snellen.ledger import runs
from snellen.ledger.records import GROUP_DECIDED, RunState
from snellen.platform import lookups
from snellen.platform.database import Database, load_queries
from snellen.platform.principal import Principal
from snellen.reports.suite_verdicts import suite_report
from snellen.v1 import jobs_pb2
from snellen.v1 import suites_pb2 as pb
from snellen.v1.report_pb2 import Report
from snellen.worker import following
from snellen.worker.node import Node

_SQL = load_queries(__file__)
_LARGEST_WEIGHT = 10**6
_LARGEST_PAGE = 100
_UNENDED = (jobs_pb2.JOB_STATE_INTERRUPTED, jobs_pb2.JOB_STATE_RUNNING)
_STOPPED = (jobs_pb2.JOB_STATE_FAILED, jobs_pb2.JOB_STATE_CANCELLED)
_About = pb.GetSuiteRequest | pb.WatchSuiteRequest | pb.CancelSuiteRequest | pb.RetrySuiteRequest


async def create(node: Node, who: Principal, request: pb.CreateSuiteRequest) -> pb.Suite:
    spec = await _checked(node, who, request.spec)
    identity: list[object] = [
        [each.name, spec_checks.request_hash(node, each.spec)] for each in spec.benchmarks
    ]
    if spec.HasField("overall_tolerance"):
        identity.append(["overall", spec.overall_tolerance, *map(_weight, spec.benchmarks)])
    key = following.RequestKey(request.request_id, digest(identity))
    if (suite_id := await following.repeated(node.database, _SQL["find_request"], who.tenant, key)) is None:
        drafts = await _drafts(node, who, spec)
        async with node.database.transaction() as connection:
            suite_id = await following.repeated(connection, _SQL["find_request"], who.tenant, key)
            if suite_id is None:
                suite_id = runs.new_id("suite")
                await _SQL["add_suite"].run(
                    connection,
                    id=suite_id,
                    tenant=who.tenant,
                    request_id=key.id,
                    request_hash=key.hash,
                    max_cost=spec.max_cost,
                    overall_tolerance=spec.overall_tolerance if spec.HasField("overall_tolerance") else None,
                )
                for place, (each, draft) in enumerate(zip(spec.benchmarks, drafts, strict=True)):
                    draft.suite = suite_id
                    await _SQL["add_job"].run(
                        connection,
                        id=suite_id,
                        place=place,
                        job_id=await service.submit(node, connection, who, draft, following.NO_REQUEST),
                        name=each.name,
                        weight=_weight(each),
                        reference=each.reference,
                    )
    return await _woken(node, who, await _read(node.database, who, suite_id))


async def estimate(node: Node, who: Principal, request: pb.EstimateSuiteRequest) -> pb.SuiteEstimate:
    spec = await _checked(node, who, request.spec)
    drafts = await _drafts(node, who, spec, count_calls=True)
    made = pb.SuiteEstimate()
    for each, draft in zip(spec.benchmarks, drafts, strict=True):
        made.benchmarks.add(name=each.name, estimate=await estimates.of_draft(node, who, draft))
    if spec.HasField("overall_tolerance"):
        made.least_overall_tolerance = _least_overall_tolerance(spec, drafts)
    if all(each.estimate.HasField("cost") for each in made.benchmarks):
        made.cost = sum(each.estimate.cost for each in made.benchmarks)
    return made


async def get(node: Node, who: Principal, request: _About) -> pb.Suite:
    return await _read(node.database, who, request.suite)


async def _read(database: Database, who: Principal, suite_id: str) -> pb.Suite:
    """Return a suite, whose state follows from its jobs'."""
    row = await _SQL["find_suite"].first(database, tenant=who.tenant, id=suite_id)
    members = await _SQL["latest_jobs"].all(database, id=suite_id) if row else []
    if row is None or not members:
        raise NotFound(f"There is no suite {suite_id[:100]!r}.", "SUITE_NOT_FOUND")
    suite = from_row(pb.Suite, row)
    is_decided = False
    shows_cost = True
    outcomes = {}
    for member in members:
        run = await runs.get(database, member["job_id"])
        job = views.shown_to(who, views.message(await store.find(database, run.tenant, run.id), run))
        suite.jobs.add(name=member["name"], job=job, weight=member["weight"], reference=member["reference"])
        suite.cost = run.cost  # which is the whole group's
        is_decided |= run.cause == GROUP_DECIDED
        outcome = await lookups.outcome_of_job(database, job.id)
        if job.hidden and who.is_vendor and not (outcome and outcome.complete):
            shows_cost = False  # it would give away the judge's tokens, which that job's report withholds
            outcome = outcome and Report()
        if outcome:
            outcomes[member["name"]] = outcome
    if not shows_cost:
        suite.ClearField("cost")
    states = {each.job.state for each in suite.jobs}
    by_priority = _UNENDED if is_decided else (*_UNENDED, *_STOPPED)
    suite.state = next((state for state in by_priority if state in states), jobs_pb2.JOB_STATE_FINISHED)
    if suite.state == jobs_pb2.JOB_STATE_FINISHED:
        suite.verdict = suite_report(suite, outcomes).verdict
    suite.etag = digest([each.job.etag for each in suite.jobs])[:16]
    return suite


async def list_page(node: Node, who: Principal, request: pb.ListSuitesRequest) -> pb.ListSuitesResponse:
    page = paging.Page(request, "suites", _LARGEST_PAGE)
    rows = await _SQL["list_suites"].all(
        node.database, tenant=who.tenant, before=page.number(), limit=page.limit
    )
    found: dict[int, pb.Suite] = {}
    for row in rows:
        with suppress(NotFound):  # it has just been deleted
            found[row["number"]] = await _read(node.database, who, row["id"])
    shown, token = page.cut(found.values(), list(found))
    if not token and len(rows) == page.limit:
        token = page.token(rows[-1]["number"])
    return pb.ListSuitesResponse(suites=shown, next_page_token=token)


async def watch(node: Node, who: Principal, request: pb.WatchSuiteRequest) -> pb.Suite:
    async def look() -> pb.Suite:
        suite = await get(node, who, request)
        return await _woken(node, who, suite) if suite.state == jobs_pb2.JOB_STATE_INTERRUPTED else suite

    return await following.long_poll(look, request, jobs_pb2.JOB_STATE_RUNNING)


async def _woken(node: Node, who: Principal, suite: pb.Suite) -> pb.Suite:
    """Wake a suite's jobs, take over those that were interrupted, and return the suite as it is then."""
    for each in suite.jobs:
        if each.job.state in _UNENDED:
            await following.adopt(node, each.job.id)
    return await _read(node.database, who, suite.id)


async def cancel(node: Node, who: Principal, request: pb.CancelSuiteRequest) -> pb.Suite:
    suite = await get(node, who, request)
    if suite.state == jobs_pb2.JOB_STATE_FINISHED:
        raise FailedPrecondition(f"{suite.id} has finished already.", "SUITE_FINISHED")
    async with node.database.transaction() as connection:
        await runs.end_group(connection, suite.id, RunState.CANCELLED)
    return await get(node, who, request)


async def retry(node: Node, who: Principal, request: pb.RetrySuiteRequest) -> pb.Suite:
    check_range("`max_cost`", request.max_cost, 0, 10**12)
    suite = await get(node, who, request)
    if unknown := set(request.access) - {each.name for each in suite.jobs}:
        raise InvalidArgument(f"`access` names {min(unknown)[:100]!r}, which is not in the suite.")
    max_cost = request.max_cost if request.HasField("max_cost") else suite.max_cost
    if suite.state != jobs_pb2.JOB_STATE_RUNNING:
        service.check_affordable(suite.id, suite.cost, max_cost)
    await _SQL["set_max_cost"].run(node.database, id=suite.id, max_cost=max_cost)
    for each in suite.jobs:
        access = request.access.get(each.name, pb.JobAccess())
        by_role = {role: getattr(access, role) for role in spec_checks.MODEL_ROLES}
        asked = jobs_pb2.RetryJobRequest(job=each.job.id, max_cost=max_cost, whole=request.whole, **by_role)
        await service.retry(node, who, asked)
    return await get(node, who, request)


async def _checked(node: Node, who: Principal, asked: pb.SuiteSpec) -> pb.SuiteSpec:
    """Check a suite's spec, and return it with what each job must know of the whole."""
    check_range("The number of `benchmarks`", len(asked.benchmarks), 1, limits.SUITE_BENCHMARKS)
    check_range("`max_cost`", asked.max_cost, 0, 10**12)
    spec = copy_of(asked)
    gates = [each.spec.gate for each in spec.benchmarks]
    if any(gate.in_overall for gate in gates):
        raise InvalidArgument("`in_overall` is set by the suite. Give `overall_tolerance`.")
    gate_count = sum(gate.HasField("against") + gate.HasField("min_score") for gate in gates)
    if spec.HasField("overall_tolerance"):
        _mark_overall(spec)
        gate_count += 1
    elif any(each.HasField("weight") for each in spec.benchmarks):
        raise InvalidArgument("A benchmark's `weight` goes with `overall_tolerance`.")
    names = set()
    for place, each in enumerate(spec.benchmarks):
        check_text(f"`benchmarks[{place}].name`", each.name, limits.NAME_CHARS, required=True)
        check_text(f"`benchmarks[{place}].reference`", each.reference, limits.URL_CHARS)
        if each.name in names:
            raise InvalidArgument(f"Two of the `benchmarks` are named {each.name!r}.")
        names.add(each.name)
        if each.spec.HasField("max_cost"):
            raise InvalidArgument(f"A suite has one `max_cost`, so `benchmarks[{place}].spec` takes none.")
        with _about(place, each.name):
            each.spec.CopyFrom(await service.checked_spec(node, who, each.spec))
        if spec.HasField("max_cost"):
            each.spec.max_cost = spec.max_cost
        if each.spec.HasField("gate"):
            each.spec.gate.gate_count = max(gate_count, each.spec.gate.gate_count)
    return spec


def _mark_overall(spec: pb.SuiteSpec) -> None:
    """Check the overall gate, and tell the jobs that it rests on."""
    check_range("`overall_tolerance` (a share: 0.02 is two points)", spec.overall_tolerance, 0, 1)
    for each in spec.benchmarks:
        check_range(f"{each.name}: `weight`", each.weight, 0, _LARGEST_WEIGHT)
        if each.spec.gate.HasField("against"):
            each.spec.gate.in_overall = _weight(each) > 0
        elif each.weight:
            raise InvalidArgument(f"{each.name} has a `weight`, but no reference to compare its score with.")
    if not any(each.spec.gate.in_overall for each in spec.benchmarks):
        raise InvalidArgument("`overall_tolerance` needs a benchmark with a reference, and a weight above 0.")


def _weight(benchmark: pb.SuiteBenchmark) -> float:
    return benchmark.weight if benchmark.HasField("weight") else 1.0


def _least_overall_tolerance(spec: pb.SuiteSpec, drafts: list[Draft]) -> float:
    widths = [draft.survey.forecast.least_tolerance if draft.survey.forecast else 0 for draft in drafts]
    weights = [_weight(each) if each.spec.gate.in_overall else 0 for each in spec.benchmarks]
    revisions = [draft.protocol.revision for draft in drafts]
    return math.ceil(round(1000 * combined_width(widths, weights, revisions), 6)) / 1000


async def _drafts(
    node: Node, who: Principal, spec: pb.SuiteSpec, *, count_calls: bool = False
) -> list[Draft]:
    drafts = []
    for place, each in enumerate(spec.benchmarks):
        with _about(place, each.name):
            drafts.append(await specs.draft(node, who, each.spec, count_calls=count_calls))
    if spec.HasField("overall_tolerance") and spec.overall_tolerance < _least_overall_tolerance(spec, drafts):
        first = next(draft for draft in drafts if draft.spec.gate.in_overall)
        first.warnings.append(
            f"The suite has too few items for an overall tolerance of {spec.overall_tolerance:g}, so even an "
            "unchanged model may be inconclusive."
        )
    return drafts


@contextmanager
def _about(place: int, name: str) -> Iterator[None]:
    """Make an error in one job's spec name its benchmark, and its fields by their paths in the suite."""

    def from_suite(field: re.Match[str]) -> str:
        return field[0] if field[1] == "max_cost" else f"`benchmarks[{place}].spec.{field[1]}`"

    try:
        yield
    except SnellenError as error:
        message = FIELD_IN_MESSAGE.sub(from_suite, str(error))
        raise type(error)(f"{name}: {message}", error.reason) from None
