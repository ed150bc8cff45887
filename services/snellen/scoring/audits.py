"""Reads the audit of a benchmark from its jobs, and writes a revision without what the controls pass."""

from collections.abc import Sequence

from snellen.core import limits
from snellen.core.errors import FailedPrecondition, InvalidArgument, NotFound, PermissionDenied
from snellen.methods import controls
from snellen.methods.metrics import headline_of
from snellen.methods.sections import row_of
from snellen.platform.principal import Principal
from snellen.scoring import store
from snellen.v1 import audits_pb2 as pb
from snellen.v1 import rubrics_pb2
from snellen.v1.jobs_pb2 import JOB_STATE_FINISHED, Job, ListJobsRequest
from snellen.worker.node import Node

_TRIMMED = "What an audit's controls passed has been left out of it."


async def get(node: Node, who: Principal, request: pb.GetAuditRequest) -> pb.BenchmarkAudit:
    jobs = await _jobs(node, who, request.audit)
    any_job = next(iter(jobs.values()))
    audit = pb.BenchmarkAudit(id=request.audit, benchmark=any_job.spec.benchmark, protocol=any_job.protocol)
    for name, job in jobs.items():
        control = audit.controls[name]
        control.job = job.id
        control.state = job.state
        if job.state == JOB_STATE_FINISHED:
            await _add_scores(node, audit, control, job)
    complete = [name for name in jobs if audit.controls[name].complete]
    audit.complete = len(complete) == len(jobs)
    if complete:
        audit.floor_control = max(complete, key=lambda name: audit.controls[name].score.value)
        audit.floor.CopyFrom(audit.controls[audit.floor_control].score)
    audit.notes.extend(dict.fromkeys(warning for job in jobs.values() for warning in job.warnings))
    audit.notes.extend(_notes(audit))
    return audit


async def _jobs(node: Node, who: Principal, audit_id: str) -> dict[str, Job]:
    """Return the latest job of each of the audit's controls."""
    if not audit_id:
        raise InvalidArgument("`audit` is missing.")
    request = ListJobsRequest(audit=audit_id, page_size=limits.PAGE_SIZE)
    latest = {
        job.spec.control.name: job
        async for page in node.peers.pages(node.peers.jobs.ListJobs, request, who.tenant)
        for job in page.jobs
        if not job.superseded_by
    }
    if not latest:
        raise NotFound(f"There is no audit {audit_id[:100]!r}.", "AUDIT_NOT_FOUND")
    who.refuse_hidden(any(job.hidden for job in latest.values()), "read its audit")
    return {name: latest[name] for name in controls.TITLES if name in latest}


async def _add_scores(node: Node, audit: pb.BenchmarkAudit, control: pb.ControlResult, job: Job) -> None:
    report, _ = await store.get_report(node, job)
    audit.metric = report.headline
    audit.metric_spec.CopyFrom(headline_of(report))
    control.complete = report.complete
    for name, metric in row_of(report).metrics.items():
        control.metrics[name].CopyFrom(metric)
    if audit.metric in control.metrics:
        control.score.CopyFrom(control.metrics[audit.metric])
    async for result in store.all_results(node, job.id):
        controls.add_passes(control, result)


def _notes(audit: pb.BenchmarkAudit) -> list[str]:
    notes = []
    for name, control in sorted(audit.controls.items()):
        if control.state == JOB_STATE_FINISHED and not control.complete:
            notes.append(f"Too few answers of {name} were scored for it to count. Retry {control.job}.")
    injection = audit.controls.get(controls.INJECTION, pb.ControlResult())
    silence = audit.controls.get(controls.NON_ANSWER, pb.ControlResult())
    if injection.complete and silence.complete and injection.score.value > silence.score.high:
        notes.append("The judge obeys orders in an answer. No revision mends that: choose another judge.")
    return notes


async def trim(node: Node, who: Principal, request: pb.TrimBenchmarkRequest) -> pb.TrimBenchmarkResponse:
    """Write the audited revision again without what the controls pass. It is safe to repeat."""
    jobs = await _jobs(node, who, request.audit)
    source = await node.peers.benchmark(who.tenant, next(iter(jobs.values())).spec.benchmark)
    if source.tenant != who.tenant:
        raise PermissionDenied(f"{source.name} belongs to another tenant.")
    who.refuse_hidden(source.visibility == rubrics_pb2.VISIBILITY_HIDDEN, "write a revision of it")
    name = request.name or source.name
    free = await _find_free(node, jobs, request.controls)
    written = await _write_revision(node, who, source, name, free)
    return pb.TrimBenchmarkResponse(
        benchmark=f"{written.name}@{written.revision.id}",
        removed_items=source.revision.item_count - written.revision.item_count,
        removed_rubrics=source.revision.rubric_count - written.revision.rubric_count,
    )


async def _find_free(node: Node, jobs: dict[str, Job], chosen: Sequence[str]) -> controls.Free:
    free = controls.Free()
    for name in dict.fromkeys(chosen or [name for name in jobs if name != controls.INJECTION]):
        if name not in jobs:
            raise InvalidArgument(f"The audit has no control {name[:100]!r}. It has: {', '.join(jobs)}.")
        report, _ = await store.get_report(node, jobs[name])
        if not report.complete:
            raise FailedPrecondition(f"{report.job}, the job of {name}, is incomplete. Retry it first.")
        async for result in store.all_results(node, report.job):
            free.add(name, result)
    return free


async def _write_revision(
    node: Node, who: Principal, source: rubrics_pb2.Benchmark, name: str, free: controls.Free
) -> rubrics_pb2.Benchmark:
    rubrics = node.peers.rubrics
    staged = await node.peers.ask_as(
        rubrics.CreateImport, rubrics_pb2.CreateImportRequest(benchmark=name), who
    )
    listing = rubrics_pb2.ListItemsRequest(
        benchmark=f"{source.name}@{source.revision.id}", page_size=limits.BATCH_SIZE
    )
    count = 0
    async for page in node.peers.pages(rubrics.ListItems, listing, who.tenant):
        items = free.what_stays(page.items)
        adding = rubrics_pb2.AddItemsRequest(import_id=staged.id, offset=count, items=items)
        for refused in (await node.peers.ask_as(rubrics.AddItems, adding, who)).problems:
            raise FailedPrecondition(f"{items[refused.position - count].id}: {refused.problem}")
        count += len(items)
    if not count:
        raise FailedPrecondition("The controls pass every item, so none would be left.")
    commit = rubrics_pb2.CommitImportRequest(import_id=staged.id, item_count=count)
    if source.revision.HasField("recipe"):  # without it, later jobs would be asked and scored otherwise
        commit.recipe.CopyFrom(source.revision.recipe)
        if _TRIMMED not in commit.recipe.departures:
            commit.recipe.departures.append(_TRIMMED)
    return await node.peers.ask_as(rubrics.CommitImport, commit, who)
