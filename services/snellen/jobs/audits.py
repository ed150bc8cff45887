"""Starts the audit of a benchmark: one job for each control, all in one transaction."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import replace

from snellen import __version__
from snellen.core.calls import Options
from snellen.core.errors import InvalidArgument
from snellen.core.messages import copy_of, digest
from snellen.jobs import given, service, spec_checks, specs, views
from snellen.jobs.plans import item_pages
from snellen.jobs.specs import Draft
from snellen.jobs.store import SQL
from snellen.ledger import quotas, runs
from snellen.methods import controls
from snellen.methods.plans import input_for
from snellen.platform.principal import Principal
from snellen.v1 import jobs_pb2 as pb
from snellen.v1.model_pb2 import GivenAnswers, Model
from snellen.v1.results_pb2 import Answer
from snellen.v1.rubrics_pb2 import VISIBILITY_HIDDEN, Item
from snellen.worker import models
from snellen.worker.following import RequestKey
from snellen.worker.node import Node

_NOT_FOR_AUDITS = ("gate", "webhook", "repeats", "sample")


async def create(node: Node, who: Principal, request: pb.CreateAuditRequest) -> pb.CreateAuditResponse:
    """Create and start the audit's jobs, or return those that the same request made before."""
    spec = await _checked_spec(node, who, request.spec)
    key = RequestKey(request.request_id, digest(["audit", spec_checks.request_hash(node, spec)]))
    if (first_job := await service.repeated(node.database, who, key)) is None:
        first, *others = drafts = await _drafts(node, who, spec)
        async with node.database.transaction() as connection:
            if (first_job := await service.repeated(connection, who, key)) is None:
                await quotas.book_run(connection, who, sum(draft.judge_calls() for draft in drafts))
                first_job = await service.add(node, connection, first, key)
                for draft in others:
                    await service.add(node, connection, draft)
    rows = await SQL["jobs_audited_with"].all(node.database, tenant=who.tenant, id=first_job)
    jobs = [await views.started(node, who.tenant, row["id"]) for row in rows]
    return pb.CreateAuditResponse(
        audit=jobs[0].spec.control.audit, jobs=[views.shown_to(who, job) for job in jobs]
    )


async def _checked_spec(node: Node, who: Principal, asked: pb.JobSpec) -> pb.JobSpec:
    for field, _ in asked.ListFields():
        if field.name in _NOT_FOR_AUDITS:
            raise InvalidArgument(f"An audit takes no `{field.name}`.")
    if asked.model.HasField("answers"):
        raise InvalidArgument("An audit asks `model` without the images, so it cannot be given answers.")
    return await service.checked_spec(node, who, asked)


async def _drafts(node: Node, who: Principal, asked: pb.JobSpec) -> list[Draft]:
    benchmark = await node.peers.benchmark(who.tenant, asked.benchmark)
    who.refuse_hidden(benchmark.visibility == VISIBILITY_HIDDEN, "audit it")
    spec = copy_of(asked)
    spec.benchmark = f"{benchmark.name}@{benchmark.revision.id}"
    spec.control.audit = runs.new_id("audit")
    spec.repeats = 1
    spec.ClearField("max_cost")  # it needs prices in some of the jobs, not in each
    blind = [await _blind_draft(node, who, spec)] if spec.model.ByteSize() else []
    answer_sets = await _write_answers(node, who.tenant, spec, benchmark.revision.item_count)
    drafts = [*await _written_drafts(node, who, spec, answer_sets), *blind]
    warnings = models.cost_warnings(asked.max_cost, drafts[-1].participants.values())
    if drafts[0].spec.HasField("baseline") and not drafts[0].spec.baseline.HasField("answers"):
        warnings.append(
            "Each control asks the baseline anew. A finished job as the baseline would spare that."
        )
    for draft in drafts:
        draft.access["official"] = False
        draft.warnings += warnings
        if asked.max_cost:
            draft.spec.max_cost = asked.max_cost
    return drafts


async def _written_drafts(
    node: Node, who: Principal, asked: pb.JobSpec, answer_sets: dict[str, str]
) -> list[Draft]:
    """Draft one job and copy it, since the sets cover the same items and a draft reads them all."""
    spec = copy_of(asked)
    spec.model.CopyFrom(Model(answers=GivenAnswers(answer_set=answer_sets[controls.NON_ANSWER])))
    spec.ClearField("model_version")
    pattern = await specs.draft(node, who, spec)
    drafts = []
    for name, answer_set in answer_sets.items():
        model = Model(name=f"control: {name}", answers=GivenAnswers(answer_set=answer_set))
        own = copy_of(pattern.spec)
        own.model.CopyFrom(model)
        own.control.name = name
        participants = pattern.participants | {"model": models.given_participant("model", model)}
        drafts.append(replace(pattern, spec=own, participants=participants, warnings=list(pattern.warnings)))
    return drafts


async def _blind_draft(node: Node, who: Principal, asked: pb.JobSpec) -> Draft:
    spec = copy_of(asked)
    spec.control.name = controls.BLIND
    draft = await specs.draft(node, who, spec)
    draft.participants["model"].options.update(Options(blind=True, sees_images=False))
    return draft


async def _write_answers(node: Node, tenant: str, spec: pb.JobSpec, item_count: int) -> dict[str, str]:
    """Store each control's answers as an answer set, and return the sets' names by control."""
    step = math.ceil(min(len(spec.item_ids) or spec.limit or item_count, item_count) / controls.SAMPLED_ITEMS)
    sample = [copy_of(item) async for page, _ in item_pages(node, tenant, spec) for item in page[::step]]
    writer = await asyncio.to_thread(controls.ControlWriter, sample)
    # An earlier audit of the same items has the same sets, and a set that a job has used stays as it is.
    content = digest([__version__, spec.benchmark, spec.limit, sorted(spec.item_ids), spec.circular])[:16]
    sets = {}
    earlier_page: Sequence[Item] = ()
    async for page, _ in item_pages(node, tenant, spec):
        answers = await asyncio.to_thread(_answers, writer, spec, page, [*earlier_page, *page])
        async with node.database.transaction() as connection:
            for name, stored in answers.items():
                sets[name] = f"{given.CONTROL_SET_PREFIX}{name}-{content}"
                await given.store_answers(connection, tenant, sets[name], given.answer_rows(stored))
        earlier_page = page
    return {name: sets[name] for name in controls.WRITTEN if name in sets}


def _answers(
    writer: controls.ControlWriter, spec: pb.JobSpec, page: Sequence[Item], others: Sequence[Item]
) -> dict[str, list[pb.StoredAnswer]]:
    answers: dict[str, list[pb.StoredAnswer]] = {}
    for item in page:
        further_rotations = input_for(item, "", spec).get("instructions", [])[1:]
        for name, text in writer.answers(item, others).items():
            answer = Answer(
                item_id=item.id, text=text, rotations=[Answer(text=text) for _ in further_rotations]
            )
            answers.setdefault(name, []).append(pb.StoredAnswer(answer=answer))
    return answers
