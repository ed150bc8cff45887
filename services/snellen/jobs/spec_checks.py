"""What can be told from a job's spec alone: whether it is sound, and whether it repeats another."""

from snellen.core import limits
from snellen.core.checks import check_count, check_metadata, check_range, check_text
from snellen.core.errors import InvalidArgument
from snellen.core.isolation import source_version
from snellen.core.messages import copy_of, digest, to_dict
from snellen.jobs.given import CONTROL_SET_PREFIX
from snellen.methods.protocols import checked_vary
from snellen.methods.usage import check_ratios
from snellen.v1 import jobs_pb2 as pb
from snellen.v1.model_pb2 import Model
from snellen.worker import models
from snellen.worker.node import Node

MODEL_ROLES = ("model", "baseline", "judge")


def request_hash(node: Node, spec: pb.JobSpec) -> str:
    """Hash the fields that identify a job, and the source of its code. Connection settings are left out."""
    essence = copy_of(spec)
    if node.host:  # a served stack reads no file that a request names
        essence.scorer += source_version(essence.scorer)
        for model in (essence.model, essence.baseline, essence.judge):
            if model.function:
                model.function += source_version(model.function)
    essence.ClearField("max_cost")
    if essence.HasField("gate"):
        essence.gate.ClearField("against_model")
    if essence.HasField("webhook"):
        essence.webhook.ClearField("secret")
    for role in MODEL_ROLES:
        if essence.HasField(role):  # type: ignore[arg-type]
            for name in ("credentials", "limits", "connection"):
                getattr(essence, role).ClearField(name)
    return digest(to_dict(essence))


def check_spec(spec: pb.JobSpec) -> None:
    check_text("`benchmark`", spec.benchmark, 2 * limits.NAME_CHARS, required=True)
    check_text("`model_version`", spec.model_version, limits.ID_CHARS)
    check_text("`prompt`", spec.prompt, limits.PROMPT_CHARS)
    check_text("`scorer`", spec.scorer, limits.URL_CHARS)
    check_range("`limit`", spec.limit, 0, limits.ITEMS)
    check_range("`sample`", spec.sample, 0, limits.ITEMS)
    check_count("`item_ids`", spec.item_ids, limits.BATCH_SIZE)
    check_range("`repeats`", spec.repeats, 0, limits.REPEATS)
    check_range("`orders`", spec.orders, 0, 2)
    check_range("`min_coverage`", spec.min_coverage, 0, 1)
    check_range("`max_cost`", spec.max_cost, 0, 10**12)
    check_metadata("`metadata`", spec.metadata)
    for role in MODEL_ROLES:
        model: Model = getattr(spec, role)
        check_text(f"`{role}.function`", model.function, limits.URL_CHARS)
        models.check_settings(role, copy_of(model))
    if spec.no_baseline and spec.HasField("baseline"):
        raise InvalidArgument("Name a baseline or give `no_baseline`, not both.")
    if len([way for way in (spec.limit, spec.item_ids, spec.sample) if way]) > 1:
        raise InvalidArgument("Give only one of `limit`, `sample` and `item_ids`.")
    if spec.seed and not spec.sample:
        raise InvalidArgument(
            "`seed` picks the items of a `sample`. A model's own seed goes in its extra body."
        )
    if spec.sample and spec.gate.stop_early:
        raise InvalidArgument("A `sample` has a fixed size, so it cannot go with `gate.stop_early`.")
    if spec.HasField("gate"):
        _check_gate(spec.gate, spec.model)
    if spec.HasField("control"):
        raise InvalidArgument(
            "`control` is set by an audit only. An audit's job cannot be made or judged again."
        )
    for answers in (spec.model.answers, spec.baseline.answers, spec.gate.against):
        if answers.answer_set.startswith(CONTROL_SET_PREFIX):
            raise InvalidArgument("An audit's control answers cannot be used by another job.")


def _check_gate(gate: pb.GateSpec, model: Model) -> None:
    if not (gate.HasField("against") or gate.HasField("min_score")):
        raise InvalidArgument(
            "A gate needs a job to compare against or a minimum score: `gate.against` or `gate.min_score`."
        )
    check_range("`gate.gate_count`", gate.gate_count, 0, 2 * limits.SUITE_BENCHMARKS)
    check_range("`gate.tolerance` (a share: 0.02 is two points)", gate.tolerance, 0, 1)
    check_range("`gate.min_score` (a share: 0.7 is 70%)", gate.min_score, 0, 1)
    if gate.tolerance and not gate.HasField("against"):
        raise InvalidArgument("`gate.tolerance` goes with `gate.against`, not with a minimum score.")
    check_text("`gate.against_model`", gate.against_model, 2 * limits.ID_CHARS)
    check_text("`gate.metric`", gate.metric, limits.ID_CHARS)
    if checked_vary(gate.vary) and not gate.HasField("against"):
        raise InvalidArgument("`gate.vary` goes with `gate.against`, not with a minimum score.")
    check_ratios("gate.max_ratios", gate.max_ratios)
    if gate.max_ratios and not gate.HasField("against"):
        raise InvalidArgument("`gate.max_ratios` goes with `gate.against`, not with a minimum score.")
    if "latency" in gate.max_ratios and (model.batch or not model.limits.concurrency):
        raise InvalidArgument(
            "Latency depends on the load. To gate on it, ask the model with the reference's "
            "`model.limits.concurrency`, and not in batches."
        )
