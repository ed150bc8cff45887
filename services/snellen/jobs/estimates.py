"""What a job would take: its calls, about what they would cost, and what its gate could tell."""

from snellen.core.errors import InvalidArgument
from snellen.jobs import rejudging, service, specs
from snellen.jobs.specs import Draft
from snellen.jobs.store import SQL
from snellen.ledger import participants
from snellen.methods.registry import STAGES
from snellen.platform.database import Database
from snellen.platform.principal import Principal
from snellen.v1 import jobs_pb2 as pb
from snellen.v1.model_pb2 import Model
from snellen.worker.node import Node

# For a role that has no earlier job to go by.
_GUESSED_ANSWER = pb.TokensPerCall(prompt=1_200, completion=400)
_GUESSED_VERDICT = pb.TokensPerCall(prompt=1_500, completion=600)
_BATCH_PRICE_SHARE = 0.5


async def of_request(node: Node, who: Principal, request: pb.EstimateJobRequest) -> pb.Estimate:
    spec = request.spec
    if request.HasField("rejudging"):
        if request.HasField("spec"):
            raise InvalidArgument("Give `spec` or `rejudging`, not both.")
        spec, _ = await rejudging.spec_of(node, who, request.rejudging)
    spec = await service.checked_spec(node, who, spec)
    return await of_draft(node, who, await specs.draft(node, who, spec, count_calls=True))


async def of_draft(node: Node, who: Principal, draft: Draft) -> pb.Estimate:
    """Return the estimate for a draft that has been surveyed."""
    estimate = pb.Estimate(protocol=draft.protocol, gate=draft.survey.forecast, warnings=draft.warnings)
    estimate.items = draft.spec.sample or draft.protocol.item_count
    for participant in draft.participants.values():
        if participant.probed:
            estimate.stages.add(stage="probe", model=participant.model.name, calls=1)
    measured = await _measured_tokens(node.database, draft)
    if who.is_vendor and draft.access["hidden"]:
        measured.pop("judge", None)  # they may be an incomplete job's, whose report withholds them
    for name, stage in STAGES.items():
        calls = draft.survey.calls[name]
        reused = draft.survey.reused[name]
        if not (calls or reused):
            continue
        model = draft.participants[stage.role].model
        tokens = measured.get(stage.role) or (_GUESSED_VERDICT if stage.role == "judge" else _GUESSED_ANSWER)
        cost = _cost(model, calls, tokens)
        estimate.stages.add(stage=name, model=model.name, calls=calls, reused=reused, cost=cost)
        if cost and stage.role not in measured:
            estimate.cost_is_guessed = True
    paid = [stage for stage in estimate.stages if stage.stage != "probe"]
    if all(stage.HasField("cost") for stage in paid):
        estimate.cost = sum(stage.cost for stage in paid)
    gate = estimate.gate
    if gate.HasField("items_needed"):  # a job that runs gets its advice with its verdict alone
        estimate.warnings.append(
            f"The gate needs a tolerance of {gate.least_tolerance:g}, or about {gate.items_needed:,} items."
        )
    return estimate


def _cost(model: Model, calls: int, tokens: pb.TokensPerCall) -> float | None:
    """Return what the calls would cost, or None if the model's prices are not known."""
    if not calls or model.local:
        return 0.0
    if not model.HasField("prices"):
        return None
    completion = min(tokens.completion, model.sampling.max_tokens or tokens.completion)
    cost = calls * (tokens.prompt * model.prices.prompt + completion * model.prices.completion) / 1_000_000
    return cost * _BATCH_PRICE_SHARE if model.batch else cost


async def _measured_tokens(database: Database, draft: Draft) -> dict[str, pb.TokensPerCall]:
    """Return each role's tokens per call in the gate's reference, or else in a recent job on the revision."""
    measured = dict(draft.survey.tokens)
    rows = await SQL["latest_jobs"].all(database, tenant=draft.tenant, revision=draft.protocol.revision)
    for job_id in filter(None, [draft.spec.gate.against.job, *(row["id"] for row in rows)]):
        for role, participant in (await participants.of_run(database, job_id)).items():
            usage = participant.usage
            replies = usage.replies - usage.replies_without_usage
            # With only its probe answered, a participant says nothing of what an item takes.
            if replies > 1 and role not in measured:
                measured[role] = pb.TokensPerCall(
                    prompt=usage.prompt_tokens / replies, completion=usage.completion_tokens / replies
                )
    return measured
