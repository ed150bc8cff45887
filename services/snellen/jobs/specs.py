"""Fills in a job's spec with everything that the job needs in order to start."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from snellen.core.errors import FailedPrecondition, InvalidArgument, NotFound
from snellen.core.messages import copy_of
from snellen.jobs import protocols, webhooks
from snellen.jobs.given import Source
from snellen.jobs.plans import Plan, draw, item_pages, open_sources, with_whole_groups
from snellen.jobs.spec_checks import MODEL_ROLES
from snellen.jobs.store import SQL
from snellen.jobs.survey import Survey, nothing_to_score, survey
from snellen.ledger import participants
from snellen.ledger.records import Participant
from snellen.methods.base import GRADER, Method
from snellen.methods.judge_options import judge_options
from snellen.methods.metrics import find_metric, metrics_for
from snellen.methods.protocols import check_alike, checked_vary, protocol_of, set_id
from snellen.methods.recipe_defaults import apply_defaults
from snellen.methods.registry import STAGES, methods_for, needs_judge, settle, stages_of
from snellen.platform.database import Database
from snellen.platform.principal import Principal
from snellen.platform.secrets import Sealed
from snellen.v1 import jobs_pb2 as pb
from snellen.v1.model_pb2 import Model
from snellen.v1.rubrics_pb2 import VISIBILITY_HIDDEN, VISIBILITY_PRIVATE, Benchmark
from snellen.worker import models
from snellen.worker.node import Node

MIN_COVERAGE = 0.98
_SURVEYED = {"gate", "limit", "item_ids", "circular", "prompt", "methods"}
ACCESS_COLUMNS = ("benchmark_tenant", "baseline_tenant", "hidden", "official", "published")


@dataclass(slots=True)
class Draft:
    """A job that has been checked, but is not stored yet."""

    tenant: str
    spec: pb.JobSpec
    access: dict[str, Any]  # by ACCESS_COLUMNS
    benchmark: Benchmark = field(default_factory=Benchmark)  # empty if it continues another job
    protocol: pb.Protocol = field(default_factory=pb.Protocol)
    participants: dict[str, Participant] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    overrides: list[pb.Override] = field(default_factory=list)  # its report keeps those that were reused
    survey: Survey = field(default_factory=Survey)
    webhook: Sealed | None = None
    suite: str = ""
    parent: str = ""  # the job that it continues
    override: pb.Override | None = None  # if that is all in which it differs from its parent

    def judge_calls(self) -> int:
        """Return the most calls that the judge can be asked, retries aside."""
        return sum(count for stage, count in self.survey.calls.items() if STAGES[stage].role == "judge")


async def draft(node: Node, who: Principal, asked: pb.JobSpec, *, count_calls: bool = False) -> Draft:
    """Return all that a new job needs, or raise if it could not run. Nothing is stored yet."""
    spec = copy_of(asked)
    benchmark = await node.peers.benchmark(who.tenant, spec.benchmark)
    revision = benchmark.revision
    protocols.check_allowed(who, spec, benchmark)
    access: dict[str, Any] = {
        "benchmark_tenant": benchmark.tenant,
        "baseline_tenant": who.tenant,
        "hidden": benchmark.visibility == VISIBILITY_HIDDEN,
        "official": benchmark.visibility != VISIBILITY_PRIVATE and not protocols.departures(spec, benchmark),
        "published": False,
    }
    made = Draft(who.tenant, spec, access, benchmark)
    made.webhook = await webhooks.seal(node, spec.webhook) if spec.HasField("webhook") else None
    await _add_default_baseline(node.database, made)
    sources = await open_sources(node.database, who.tenant, spec, access["baseline_tenant"])
    _check_sources(who, sources, benchmark)
    earlier = sources["model"].job if "model" in sources else None
    if benchmark.default_judge or (earlier and earlier.spec.HasField("judge")):
        spec.judge.SetInParent()  # it is filled in below, but the methods go by whether there is one
    apply_defaults(spec, revision, has_judge=spec.HasField("judge"))
    if not (methods := methods_for(spec, revision)):
        raise nothing_to_score(benchmark)
    versions = await asyncio.to_thread(settle, spec)
    await _add_participants(node, made, sources, methods)
    await _fill_in(node, made, sources.get("model"))
    made.protocol = protocol_of(spec, revision, {method.name: versions[method.name] for method in methods})
    if spec.HasField("gate"):
        _fill_in_gate(made, methods, sources.get("against"))
    if judge := made.participants.get("judge"):
        stages = stages_of(methods, spec, revision, "judge")
        models.set_options(judge, judge_options(stages, spec.judge_prompts, fresh=spec.fresh_verdicts))
        made.protocol = with_judge(made.protocol, judge)
        # Without a survey, every item is taken to need the same calls, and to fit the prompt.
        for stage, calls in stages.items():
            made.survey.calls[stage.name] += calls * spec.repeats * (spec.sample or revision.item_count)
    if count_calls or sources or any(field.name in _SURVEYED for field, _ in spec.ListFields()):
        # The totals of a hidden job may be withheld, so a vendor's forecast uses none.
        sees_scores = "against" in sources and not (who.is_vendor and access["hidden"])
        plan = Plan(who.tenant, spec, made.protocol, sources)
        made.survey = await survey(node, plan, benchmark, sees_scores=sees_scores)
        for role, participant in made.participants.items():
            participant.probed &= any(STAGES[stage].role == role for stage in made.survey.calls)
    made.warnings += models.cost_warnings(spec.max_cost, made.participants.values()) + made.survey.warnings
    # The model may take no pictures, so the probes have one only if the first items do.
    first_items, _ = await anext(item_pages(node, who.tenant, spec))
    if not any(item.images for item in first_items):
        for participant in made.participants.values():
            participant.options["sees_images"] = False
    set_id(made.protocol)
    return made


async def _add_default_baseline(database: Database, made: Draft) -> None:
    baseline = protocols.default_baseline(made.benchmark)
    if not baseline or made.spec.HasField("baseline") or made.spec.no_baseline:
        return
    job = baseline.answers.job
    if job and not await SQL["find_job"].first(database, tenant=made.benchmark.tenant, reference=job):
        # Earlier releases allowed that.
        made.warnings.append(f"The benchmark's default baseline, {job}, has been deleted.")
    else:
        made.spec.baseline.CopyFrom(baseline)
        made.access["baseline_tenant"] = made.benchmark.tenant


def _check_sources(who: Principal, sources: dict[str, Source], benchmark: Benchmark) -> None:
    hidden = benchmark.visibility == VISIBILITY_HIDDEN
    from_hidden = any(source.hidden for source in sources.values())
    who.refuse_hidden(from_hidden and not hidden, "use a job on it elsewhere")
    who.refuse_hidden(hidden and "against" in sources and not sources["against"].hidden, "gate against that")
    for role, source in sources.items():
        if source.reference.reference and source.name not in benchmark.revision.reference_answers:
            held = ", ".join(sorted(benchmark.revision.reference_answers)) or "none"
            raise NotFound(
                f"The benchmark has no reference answers by {source.name[:100]!r}. It has: {held}."
            )
        if source.summary.partial and role != "model":
            raise FailedPrecondition(
                f"The answers by {source.name} are a sample, or their job stopped early, so they cannot be "
                "a reference. Evaluate that model on all of the items.",
                "PARTIAL_JOB",
            )


async def _add_participants(node: Node, made: Draft, given: dict[str, Source], methods: list[Method]) -> None:
    spec = made.spec
    by_role = made.participants
    async with node.database.connect() as connection:
        for role in ("model", "baseline") if spec.HasField("baseline") else ("model",):
            model: Model = getattr(spec, role)
            if source := given.get(role):
                model = Model(
                    name=model.name or source.name, answers=source.reference, sampling=source.sampling
                )
                by_role[role] = models.given_participant(role, model)
            else:
                by_role[role] = await models.participant_for(node, connection, made.tenant, role, model)
        if "against" in given:
            by_role["against"] = models.given_participant("against")
        if any(stage.role == GRADER for method in methods for stage in method.stages):
            by_role[GRADER] = await models.grader(connection, made.tenant)

        # The judge is the one that the spec names, else that of its answers' job, else the benchmark's.
        earlier = given["model"].job if "model" in given else None
        default_judge = made.benchmark.default_judge
        if earlier and earlier.spec.HasField("judge") and not spec.judge.WhichOneof("source"):
            if not spec.HasField("judge_prompts") and earlier.spec.HasField("judge_prompts"):
                spec.judge_prompts.CopyFrom(earlier.spec.judge_prompts)
            judge = (await participants.of_run(connection, earlier.id))["judge"]
            by_role["judge"] = await models.judge_again(node, connection, made.tenant, judge, spec.judge)
        elif spec.judge.ByteSize() or default_judge or needs_judge(methods, spec, made.benchmark.revision):
            model = models.judge_or_default(spec.judge, default_judge)
            by_role["judge"] = await models.participant_for(node, connection, made.tenant, "judge", model)
        else:
            spec.ClearField("judge")


async def _fill_in(node: Node, made: Draft, given: Source | None) -> None:
    spec = made.spec
    spec.benchmark = f"{made.benchmark.name}@{made.benchmark.revision.id}"
    for role in made.participants.keys() & MODEL_ROLES:
        getattr(spec, role).CopyFrom(made.participants[role].model)
    spec.repeats = spec.repeats or (given.samples if given else 1)
    if given and spec.repeats > given.samples:
        raise InvalidArgument(
            f"The given answers have {given.samples} per item, so {spec.repeats} repeats are too many."
        )
    if given and given.job:
        spec.model_version = spec.model_version or given.job.spec.model_version
        made.overrides += given.job.overrides
    spec.orders = spec.orders or 2
    if not spec.HasField("min_coverage"):
        spec.min_coverage = MIN_COVERAGE
    if item_ids := await with_whole_groups(node, made.tenant, spec, made.benchmark.revision):
        spec.limit = 0
        spec.item_ids[:] = item_ids
        made.warnings.append(
            f"The benchmark scores groups of items, so {len(item_ids):,} in whole groups are asked."
        )
    if spec.sample:
        _, spec.sample = await draw(node, made.tenant, spec)
    if spec.sample >= made.benchmark.revision.item_count:
        spec.sample = spec.seed = 0


def _fill_in_gate(made: Draft, methods: list[Method], reference: Source | None) -> None:
    """Name the gate's metric and its reference, or raise if it would not compare like with like."""
    gate = made.spec.gate
    metric = find_metric(gate.metric, metrics_for(methods, made.benchmark.revision))
    gate.metric = metric.name
    gate.metric_spec.CopyFrom(metric)
    gate.vary[:] = checked_vary(gate.vary)
    gate.ClearField("against_sampling")
    # A group's score is not known until its last item is, and a task's weight not until all its items are.
    if gate.stop_early and metric.weighted_by_answer and (reference or metric.HasField("aggregate")):
        raise InvalidArgument(
            f"A change in {metric.name} can only be judged at the end: drop `gate.stop_early`."
        )
    if reference is None:
        return
    gate.against.CopyFrom(reference.reference)
    if reference.job:
        gate.against_model = f"{reference.name} {reference.job.spec.model_version}".strip()
    elif reference.reference.reference:
        gate.against_model = reference.name
    if reference.sampling is None or not made.protocol.HasField("sampling"):
        return
    gate.against_sampling.CopyFrom(reference.sampling)
    sampling = copy_of(made.protocol.sampling)
    if made.spec.model.HasField("default_temperature") and not reference.sampling.HasField("temperature"):
        sampling.ClearField("temperature")  # this endpoint may refuse it too, which only the report can tell
    check_alike(reference.sampling, sampling, gate.vary)


def with_judge(earlier: pb.Protocol, judge: Participant) -> pb.Protocol:
    """Return the protocol that differs from an earlier one in its judge alone."""
    protocol = copy_of(earlier)
    protocol.judge = judge.model.name
    protocol.judge_id = judge.options["judge_id"]
    set_id(protocol)
    return protocol
