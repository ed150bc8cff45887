"""The release gate for two finished jobs. It is refused unless they were asked and judged alike."""

import asyncio

from snellen.core.checks import check_range
from snellen.core.errors import FailedPrecondition
from snellen.methods import protocols
from snellen.methods.metrics import metrics_of
from snellen.methods.outlines import Outline, Totals
from snellen.methods.tables import LEADS, scale_of, sums_for
from snellen.methods.usage import check_ratios
from snellen.scoring.digests import OUTLINES
from snellen.scoring.finished_jobs import FinishedJob, side_by_side
from snellen.scoring.gate import Comparison, withhold
from snellen.v1.jobs_pb2 import GateSpec
from snellen.v1.report_pb2 import Gate, Report
from snellen.v1.scoring_pb2 import CompareJobsRequest


async def compare(job: FinishedJob, against: FinishedJob, request: CompareJobsRequest) -> Gate:
    """Return the gate's verdict on whether `job` has fallen behind `against`."""
    report = job.report
    earlier = against.report
    spec = _gate_spec(report, earlier, request)
    method = spec.metric_spec.method
    comparison = Comparison(spec, request.by)
    is_judged_alike = has_same_basis(report, earlier, method)
    needed = sums_for(spec.metric_spec)
    changed: list[str] = []
    async for page in side_by_side(job, against, OUTLINES):
        pairs: list[tuple[Outline, Outline | None]] = []
        for item_id, item, before in page:
            if (totals := item["methods"].get(method)) is None:
                continue
            _trim(totals, needed)
            if before is None or before["input_hash"] != item["input_hash"]:
                changed.append(item_id)
                before = None
            elif earlier_totals := before["methods"].get(method):
                _trim(earlier_totals, needed)
                # Scored answers must all have been held against the same rubrics, key or baseline.
                is_judged_alike &= len({*totals["bases"], *earlier_totals["bases"]} - {""}) <= 1
            else:
                is_judged_alike = False
            pairs.append((item, before))
        comparison.add_outlines(pairs)
        if spec.max_ratios:  # which outlines know nothing of
            item_ids = [item["id"] for item, before in pairs if before]
            reference = await against.read(item_ids)
            for item_id, results in (await job.read(item_ids)).items():
                comparison.add_uses(results, reference[item_id])

    unchanged = len(comparison.table.items) - len(changed)
    protocols.check_unchanged(earlier.job, earlier.protocol, report.protocol, unchanged, sorted(changed))
    if not is_judged_alike:
        raise FailedPrecondition(
            f"{earlier.job} had another judge, judge's prompt, baseline, scorer, rubrics, known answers or "
            "version of the rules, so its answers have to be judged again first.",
            "JUDGED_DIFFERENTLY",
        )
    sampling = report.protocol.sampling if report.protocol.HasField("sampling") else None
    gate = await asyncio.to_thread(comparison.message, report.spec.min_coverage, None, sampling)
    for each in (report, earlier):
        if each.incomplete_reasons:
            withhold(gate, f"{each.job} is incomplete. {each.incomplete_reasons[0]}")
    gate.scale = scale_of(spec.metric_spec, comparison.table.terms_of(spec.metric_spec))
    return gate


def _trim(totals: Totals, needed: set[str]) -> None:
    """Drop the other metrics' sums, each of which would take a column in every table."""
    sums = totals["sums"]
    totals["sums"] = {name: sums[name] for name in sums if name in needed or name.startswith(LEADS)}


def _gate_spec(report: Report, earlier: Report, request: CompareJobsRequest) -> GateSpec:
    check_range("`tolerance` (a share: 0.02 is two points)", request.tolerance, 0, 1)
    check_ratios("max_ratios", request.max_ratios)
    for each in (report, earlier):
        if each.partial:
            raise FailedPrecondition(
                f"{each.job} is a sample or stopped early, so it cannot be compared.", "PARTIAL_JOB"
            )
    metrics = {name: metric for name, metric in metrics_of(report).items() if metric.amount}
    name = request.metric or report.headline
    if name not in metrics:
        raise FailedPrecondition(f"{report.job} has no {name[:80]} to compare. It has: {', '.join(metrics)}.")
    spec = GateSpec(tolerance=request.tolerance, metric=name, metric_spec=metrics[name])
    spec.vary.extend(protocols.checked_vary(request.vary))
    spec.max_ratios.update(request.max_ratios)
    spec.against.job = earlier.job
    spec.against_model = f"{earlier.model} {earlier.model_version}".strip()
    if report.protocol.HasField("sampling") and earlier.protocol.HasField("sampling"):
        protocols.check_alike(earlier.protocol.sampling, report.protocol.sampling, spec.vary)
        spec.against_sampling.CopyFrom(earlier.protocol.sampling)
    return spec


def has_same_basis(report: Report, earlier: Report, method: str) -> bool:
    """Return whether two jobs used one method in the same version, and with the same judge and options."""
    if method not in earlier.protocol.methods:
        return False
    return protocols.basis_of(report.protocol, method) == protocols.basis_of(earlier.protocol, method)
