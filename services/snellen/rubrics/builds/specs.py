"""Checks a build's spec and fills it in, with its domains and a participant for each of its models."""

import re
from collections.abc import Iterable

from snellen.core import limits
from snellen.core.checks import check_count, check_name, check_range, check_text
from snellen.core.errors import InvalidArgument
from snellen.core.messages import copy_of, digest, to_dict
from snellen.ledger import endpoints
from snellen.ledger.records import Participant
from snellen.methods.judge_options import judge_options
from snellen.methods.recipe_defaults import apply_defaults
from snellen.methods.rubric import RUBRIC
from snellen.platform.database import Connection
from snellen.platform.principal import Principal
from snellen.rubrics.builds.curation import HIDDEN_SUFFIX
from snellen.v1 import builds_pb2 as pb
from snellen.v1.jobs_pb2 import JobSpec, JudgePrompts
from snellen.v1.model_pb2 import Model
from snellen.v1.rubrics_pb2 import Revision
from snellen.worker import models
from snellen.worker.node import Node

_DEFAULT_EASY_WRONG = 8
_DEFAULT_CURATED_ITEMS = 500
_DEFAULT_HIDDEN_SHARE = 0.2
_OWN_DOMAINS = 50  # each is described in the prompt that rates an image
# The seven domains of PerceptionRubrics, with Snellen's guidance for each.
_GUIDANCE = {
    "Natural Scene": "The main subjects, how many there are, what they are doing, and where they are in "
    "relation to each other and to the setting.",
    "Document/OCR": "What kind of document it is, its title or issuer, and the few names, dates and amounts "
    "that it exists to convey, quoted exactly.",
    "Digital UI/UX": "Which screen it is and what it is for, its main controls by their exact labels, and "
    "what is selected, filled in or reported as an error.",
    "Structured Data": "The kind of chart or table, what its axes, series or columns measure, and its main "
    "trend, extreme or comparison, with values only where they can be read.",
    "STEM/Expert": "What the figure, formula or specimen shows, its labelled parts and symbols as written, "
    "and how they connect. Nothing that takes a diagnosis or a derivation.",
    "Logic/Puzzle": "Which game or puzzle it is, the size of its board or grid, and the pieces, shapes and "
    "positions that define its state. Not its solution.",
    "Creative/Cultural": "The medium and style, the central figures or motifs and their arrangement, and any "
    "prominent lettering. Not interpretation or history.",
}
# The thresholds that are not the usual ones.
_COMPLEXITY = {"Natural Scene": 4, "Creative/Cultural": 4}
_INFORMATIVENESS = {"Document/OCR": 5, "Structured Data": 5, "Logic/Puzzle": 3}
_OTHER_WORDS = {
    "Natural Scene": "nature photo photograph",
    "Document/OCR": "doc scan",
    "Digital UI/UX": "screen screenshot",
    "Structured Data": "chart table",
    "STEM/Expert": "science",
    "Creative/Cultural": "art culture",
}


def check(spec: pb.BuildSpec) -> None:
    check_name("A benchmark's name", spec.benchmark)
    if not spec.WhichOneof("source"):
        raise InvalidArgument("A build needs a source, such as staged images.")
    check_count("The folder", range(spec.images.item_count + len(spec.images.unread)), limits.BUILD_ITEMS)
    check_count("The pool", [*spec.pool, *spec.pool_jobs], limits.POOL_ANSWERS)
    check_count("The list of domains", spec.domains, _OWN_DOMAINS)
    if spec.jury:
        check_range("The number of jurors", len(spec.jury), 2, limits.JURORS)
    if spec.quorum:
        check_range("`quorum`", spec.quorum, len(spec.jury) // 2 + 1, len(spec.jury))
    check_range("`min_rating`", spec.min_rating, 0, 10)
    check_range("`max_easy_wrong`", spec.max_easy_wrong, 0, limits.RUBRICS_PER_ITEM)
    check_range("`max_cost`", spec.max_cost, 0, 10**12)
    if spec.keep_all and spec.no_review:
        raise InvalidArgument("`keep_all` sends images to review, so it cannot go with `no_review`.")
    if spec.HasField("curation"):
        _check_curation(spec)


def _check_curation(spec: pb.BuildSpec) -> None:
    check_name("The hidden part's name", spec.benchmark + HIDDEN_SUFFIX)
    check_range("The size", spec.curation.size, 0, limits.BUILD_ITEMS)
    check_range("`curation.hidden_share`", spec.curation.hidden_share, 0, 1)
    if not spec.curation.HasField("moderator"):
        raise InvalidArgument("A curation needs a moderator: `curation.moderator`.")
    if extra := {field.name for field, _ in spec.ListFields()} - {"benchmark", "curation", "max_cost"}:
        raise InvalidArgument(f"A curation takes no {min(extra)}.")


def _models_of(spec: pb.BuildSpec) -> dict[str, Model]:
    """Return the spec's models by role."""
    named = {f"juror-{number}": model for number, model in enumerate(spec.jury, 1)}
    named |= {f"pool-{number}": model for number, model in enumerate(spec.pool, 1)}
    for holder in (spec.curation, spec):
        named |= {field.name: model for field, model in holder.ListFields() if isinstance(model, Model)}
    return named


def request_hash(spec: pb.BuildSpec, revision: str) -> str:
    """Hash what identifies a build. How its models are reached, and what it may cost, are left out."""
    identity = copy_of(spec)
    identity.ClearField("max_cost")
    if identity.HasField("images"):
        identity.images.ClearField("import_id")
    for model in _models_of(identity).values():
        for name in ("credentials", "limits", "connection"):
            model.ClearField(name)
    return digest([to_dict(identity), revision])


def fill_in(spec: pb.BuildSpec, revision: Revision, default_judge: str) -> None:
    """Give the spec's empty fields their defaults."""
    spec.DiscardUnknownFields()
    if spec.HasField("curation"):
        spec.curation.size = spec.curation.size or _DEFAULT_CURATED_ITEMS
        if not spec.curation.HasField("hidden_share"):
            spec.curation.hidden_share = _DEFAULT_HIDDEN_SHARE
        return
    spec.quorum = spec.quorum or len(spec.jury)
    spec.max_easy_wrong = spec.max_easy_wrong or _DEFAULT_EASY_WRONG
    if spec.jury and not spec.HasField("writer"):
        spec.writer.CopyFrom(spec.jury[0])
    if not spec.pool and not spec.pool_jobs:
        spec.pool.extend(spec.jury)
    for model in spec.pool:  # the pool answers with the recipe's system prompt and sampling, as in a job
        job = JobSpec(model=model)
        apply_defaults(job, revision, has_judge=False)
        model.CopyFrom(job.model)
    if not spec.HasField("judge") and spec.HasField("writer"):
        spec.judge.CopyFrom(spec.writer)
    elif not spec.HasField("judge") and default_judge:
        spec.judge.CopyFrom(models.judge_or_default(Model(), default_judge))
    domains = with_standard(spec.domains)
    spec.ClearField("domains")
    spec.domains.extend(domains)


async def participants_of(
    node: Node, connection: Connection, who: Principal, spec: pb.BuildSpec
) -> list[Participant]:
    """Make a participant of each model, and leave the spec's models as stored, without credentials."""
    participants: dict[str, Participant] = {}
    for role, model in _models_of(spec).items():
        check_may_use = models.check_may_judge if role == "judge" else models.check_may_call
        check_may_use(who, model)
        participant = await models.participant_for(node, connection, who.tenant, role, model)
        model.CopyFrom(participant.model)
        if any(other.endpoint_id == participant.endpoint_id for other in participants.values()):
            participant.probed = False  # one probe of an endpoint is enough, whatever its roles
        participants[role] = participant
    if moderator := participants.get("moderator"):
        if not spec.curation.HasField("moderation_api"):
            spec.curation.moderation_api = await _is_moderation_api(connection, moderator.model)
        moderator.options["moderation_api"] = spec.curation.moderation_api
    if judge := participants.get("judge"):
        models.set_options(judge, judge_options([RUBRIC], JudgePrompts(), fresh=False))
    jurors = {each.endpoint_id for role, each in participants.items() if role.startswith("juror")}
    if len(jurors) < len(spec.jury):
        raise InvalidArgument("The jurors must be different models: a model agrees with itself.")
    return list(participants.values())


async def _is_moderation_api(connection: Connection, model: Model) -> bool:
    """Guess from its name and URL whether a moderator is OpenAI's moderation API."""
    named = (await endpoints.get_named(connection, model.endpoint)).model if model.endpoint else model
    return not model.local and "moderation" in f"{model.name} {named.url}".lower()


def with_standard(own: Iterable[pb.Domain]) -> list[pb.Domain]:
    """Return the standard domains, with a build's own changes and additions."""
    domains: dict[str, pb.Domain] = {}
    for given in (*(pb.Domain(name=name, guidance=text) for name, text in _GUIDANCE.items()), *own):
        check_text("A domain's name", given.name, limits.ID_CHARS, required=True)
        usual = pb.Domain(name=given.name, min_complexity=_COMPLEXITY.get(given.name, 3))
        usual.min_informativeness = _INFORMATIVENESS.get(given.name, 4)
        domain = domains.setdefault(given.name.casefold(), usual)
        name = domain.name
        domain.MergeFrom(given)
        domain.name = name
        check_text(f"The guidance for {name}", domain.guidance, limits.RUBRIC_CHARS, required=True)
        for threshold in (domain.min_complexity, domain.min_informativeness):
            check_range(f"A threshold of {name}", threshold, 0, 10)
    return list(domains.values())


def _words(name: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", name.casefold())}


def domain_named(folder: str, names: Iterable[str]) -> str:
    """Return the domain that a folder stands for, or else its name. `Document_OCR` and `scans` are one."""
    words = _words(folder)
    same = [name for name in names if _words(name) == words]
    akin = [name for name in _GUIDANCE if words <= _words(f"{name} {_OTHER_WORDS.get(name, '')}")]
    return next(iter(same + akin), folder) if words else folder
