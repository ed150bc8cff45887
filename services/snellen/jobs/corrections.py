"""Applies a retry's changes to a job's model, judge or baseline.

A corrected URL or name makes it another model. The job then goes on as a new one, so that the verdicts of two
judges are never mixed.
"""

from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.core.messages import copy_of
from snellen.jobs import specs
from snellen.jobs.spec_checks import MODEL_ROLES
from snellen.jobs.specs import Draft
from snellen.ledger import runs, vendor_batches
from snellen.ledger.records import Participant
from snellen.platform import receivers
from snellen.platform.database import Connection
from snellen.v1 import jobs_pb2 as pb
from snellen.v1.model_pb2 import Model
from snellen.worker import models
from snellen.worker.node import Node

_KEY_DROPPED = (
    "The {role}'s stored key was dropped, since it would have gone another way. If it is needed, retry with "
    "the key together with the new address, proxy, headers or certificates."
)


def check_known(asked: pb.Job, latest: pb.Job, request: pb.RetryJobRequest) -> None:
    """Raise if a job has been corrected since, and the request does not know of it.

    A repeated command would otherwise send its key to another address, or get another model's score.
    """
    for role in MODEL_ROLES:
        access: pb.ModelAccess = getattr(request, role)
        before: Model = getattr(asked.spec, role)
        now: Model = getattr(latest.spec, role)
        has_other_url = now.url != before.url and not access.url
        has_other_name = now.name != before.name and not access.name
        if has_other_url or has_other_name:
            raise FailedPrecondition(
                f"{asked.id} was given another {role}, and goes on as {latest.id}. Use that job.",
                "JOB_CORRECTED",
            )


def changed_roles(request: pb.RetryJobRequest) -> list[str]:
    return [role for role in MODEL_ROLES if getattr(request, role).ListFields()]


async def apply(
    node: Node, connection: Connection, job: pb.Job, draft: Draft, request: pb.RetryJobRequest
) -> bool:
    """Give the draft the request's keys, limits and corrections. Return whether there is a correction."""
    corrected = set()
    for role in changed_roles(request):
        model = _changed_model(node, draft, role, getattr(request, role))
        participant = draft.participants[role]
        if (model.url, model.name) == (participant.model.url, participant.model.name):
            await _give_access(node, participant, model)
        else:
            if job.state not in (pb.JOB_STATE_FAILED, pb.JOB_STATE_CANCELLED):
                raise FailedPrecondition(
                    "Only a job that has failed or was cancelled can be given another model."
                )
            options = participant.options
            participant = await models.participant_for(node, connection, job.tenant, role, model)
            participant.options = options | participant.options
            draft.participants[role] = participant
            if role == "judge":
                draft.protocol = specs.with_judge(draft.protocol, participant)
            corrected.add(role)
        getattr(draft.spec, role).CopyFrom(participant.model)
    if corrected:
        await _check_may_continue(connection, job, corrected)
        # The job may have stopped at one probe, before the others had told anything.
        for participant in draft.participants.values():
            participant.probed |= bool(participant.model.url)
    return bool(corrected)


async def _check_may_continue(connection: Connection, job: pb.Job, corrected: set[str]) -> None:
    if suite := (await runs.get(connection, job.id)).group_id:
        raise FailedPrecondition(
            f"{job.id} is part of {suite}, whose verdict is on the models that it was given. "
            "Start the suite again with the right ones."
        )
    if waiting := await vendor_batches.roles_at_vendor(connection, job.id) - corrected:
        raise FailedPrecondition(
            f"The {min(waiting)} still has a batch at its vendor, which a new job would pay for again. "
            "Correct the job once that batch has ended."
        )


def _changed_model(node: Node, draft: Draft, role: str, access: pb.ModelAccess) -> Model:
    """Return one role's model as the request wants it, with the credentials that it may keep."""
    participant = draft.participants.get(role)
    if participant is None or participant.endpoint_id is None:
        raise InvalidArgument(f"The job calls no {role}.")
    stored = copy_of(participant.model)
    changes = Model(name=access.name, limits=access.limits)
    if access.url:
        changes.url = access.url
    if access.credentials.ByteSize() or access.connection.ByteSize():
        if not stored.url:
            raise InvalidArgument(f"The {role} takes credentials and connection settings only with a URL.")
        changes.credentials.CopyFrom(access.credentials)
        changes.connection.CopyFrom(access.connection)
    if not stored.url and (access.url or access.name not in ("", stored.name)):
        raise InvalidArgument(f"The job's {role} has no URL, so `{role}.url` cannot correct it.")
    # If the key that encrypted them is lost, that may be why new credentials are given.
    if not access.credentials.ByteSize() or node.keyring.has(participant.sealed.key_id or ""):
        stored.credentials.CopyFrom(node.keyring.unseal(participant.sealed))

    model = receivers.with_changes(stored, changes)
    warning = _KEY_DROPPED.format(role=role)
    if access.credentials.api_key and warning in draft.warnings:
        draft.warnings.remove(warning)
    if stored.credentials.api_key and not model.credentials.api_key:
        draft.warnings.append(warning)
    return model


async def _give_access(node: Node, participant: Participant, model: Model) -> None:
    models.check_settings(participant.role, model)
    if node.guard and model.credentials.proxy:
        await node.guard.check(f"The {participant.role}'s proxy", model.credentials.proxy)
    participant.sealed = node.keyring.seal(model.credentials)
    model.ClearField("credentials")
    participant.model = model
