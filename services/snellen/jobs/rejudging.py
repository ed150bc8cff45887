"""Judges a finished job's answers again, as a new job that asks no model but the judge."""

from snellen.core.errors import FailedPrecondition
from snellen.jobs import service, views
from snellen.platform.principal import Principal
from snellen.v1 import jobs_pb2 as pb
from snellen.worker.node import Node

# What the new job does not take over from the earlier one's spec. Its judge is filled in with its key later.
_NOT_INHERITED = ("model", "baseline", "judge", "gate", "max_cost", "fresh_verdicts", "webhook")


async def create(node: Node, who: Principal, request: pb.RejudgeJobRequest) -> pb.Job:
    spec, warnings = await spec_of(node, who, request.rejudging)
    creation = pb.CreateJobRequest(spec=spec, request_id=request.request_id)
    return await service.create(node, who, creation, warnings=warnings)


async def spec_of(node: Node, who: Principal, request: pb.Rejudging) -> tuple[pb.JobSpec, list[str]]:
    """Return the new job's spec, and warnings about what it leaves out."""
    earlier = await views.get(node.database, who.tenant, request.job)
    await service.check_options_known(node.database, earlier.id)
    spec = earlier.spec
    if spec.sample and request.benchmark:
        revision = (await node.peers.benchmark(who.tenant, request.benchmark)).revision
        if revision.id != earlier.protocol.revision:
            raise FailedPrecondition(
                f"{earlier.id} is a sample, and another revision would draw other items than it answered. "
                "Go on to all of its items first, or evaluate the model on that revision.",
                "PARTIAL_JOB",
            )
    keeps_baseline = spec.HasField("baseline") and not request.no_baseline
    warnings = []
    if keeps_baseline and request.judge.local == "default":
        keeps_baseline = False
        warnings.append("The local judge cannot compare answers, so the baseline is left out.")

    for name in _NOT_INHERITED:
        spec.ClearField(name)  # type: ignore[arg-type]
    spec.model.answers.job = earlier.id
    if keeps_baseline:
        spec.baseline.answers.baseline_of = earlier.id
    spec.no_baseline = not keeps_baseline
    spec.benchmark = request.benchmark or spec.benchmark
    spec.scorer = request.scorer or spec.scorer
    spec.orders = request.orders or spec.orders
    spec.fresh_verdicts = request.fresh_verdicts
    if request.judge.ByteSize():
        spec.judge.CopyFrom(request.judge)
    if request.judge_prompts.ByteSize():
        spec.judge_prompts.MergeFrom(request.judge_prompts)
    if request.HasField("gate"):
        spec.gate.CopyFrom(request.gate)
    return spec, warnings
