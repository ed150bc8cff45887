"""Checks a model that a request names, fills in its defaults, and gives it a participant."""

from collections.abc import Iterable
from dataclasses import replace

from snellen.backends import backend_for
from snellen.core import limits
from snellen.core.calls import Options
from snellen.core.checks import check_count, check_name, check_range, check_text
from snellen.core.errors import FailedPrecondition, InvalidArgument, PermissionDenied
from snellen.core.messages import copy_of, digest, to_dict
from snellen.core.reasoning_tags import LONGEST_TAG
from snellen.ledger import endpoints
from snellen.ledger.records import Participant
from snellen.methods.base import GRADER
from snellen.platform import receivers
from snellen.platform.database import Connection
from snellen.platform.principal import Principal
from snellen.v1.model_pb2 import Limits, Model
from snellen.worker import costs
from snellen.worker.node import Node

CONCURRENCY = 8  # to plan with, while an endpoint's capacity is not known
TIMEOUT_SECONDS = 600
_GRADER_CONCURRENCY = 128  # grades are instant, and each batch of them waits for a commit
_MOST_NAMES = 16  # of reasoning tags, or of other names


def check_settings(role: str, model: Model) -> None:
    sampling = model.sampling
    bounds = model.limits
    path = "endpoint.model" if role == "endpoint" else role
    check_text(f"`{path}.name`", model.name, limits.ID_CHARS, required=bool(model.url))
    check_text(f"`{path}.url`", model.url, limits.URL_CHARS)
    check_range(f"`{path}.sampling.temperature`", sampling.temperature, 0, 2)
    if sampling.HasField("max_tokens"):
        check_range(f"`{path}.sampling.max_tokens`", sampling.max_tokens, 1, 10_000_000)
    check_text(f"`{path}.sampling.system_prompt`", sampling.system_prompt, limits.PROMPT_CHARS)
    check_range(
        f"The size of `{path}.sampling.extra_body`", sampling.extra_body.ByteSize(), 0, limits.PROMPT_CHARS
    )
    if sampling.max_image_side:
        check_range(f"`{path}.sampling.max_image_side`", sampling.max_image_side, 32, 100_000)
    check_count(f"`{path}.sampling.reasoning_tags`", sampling.reasoning_tags, _MOST_NAMES)
    for tags in sampling.reasoning_tags:
        for tag in (tags.opening, tags.closing):
            check_text(f"A tag in `{path}.sampling.reasoning_tags`", tag, LONGEST_TAG, required=True)
    check_count(f"`{path}.connection.other_names`", model.connection.other_names, _MOST_NAMES)
    for name in model.connection.other_names:
        check_text(f"A name in `{path}.connection.other_names`", name, limits.ID_CHARS, required=True)
    check_range(f"`{path}.limits.concurrency`", bounds.concurrency, 0, limits.CONCURRENCY)
    for name in ("requests_per_minute", "tokens_per_minute"):
        check_range(f"`{path}.limits.{name}`", getattr(bounds, name), 0, 2**31)
    check_range(f"`{path}.limits.timeout_seconds`", bounds.timeout_seconds, 0, 86_400)
    for price, value in model.prices.ListFields():
        check_range(f"`{path}.prices.{price.name}`", value, 0, 10**9)
    check_range(f"The size of the {role}'s credentials", model.credentials.ByteSize(), 0, limits.PROMPT_CHARS)
    check_range(f"The size of the {role}'s certificates", model.connection.ByteSize(), 0, limits.MIB)
    if model.WhichOneof("source") not in (None, "answers"):
        backend_for(model).check(model, role)
        if model.batch and role == "endpoint":
            raise InvalidArgument(f"`{path}.batch` is for each job to choose, and cannot be stored here.")
        _check_takes_batches(role, model.batch, model)


def _check_takes_batches(role: str, batch: bool, reached: Model) -> None:
    if batch and not backend_for(reached).takes_batches(reached):
        raise InvalidArgument(
            f"`{role}.batch` needs a URL with OpenAI's Batch API, for chat completions or responses."
        )


def fill_limits(model: Model) -> None:
    model.limits.timeout_seconds = model.limits.timeout_seconds or TIMEOUT_SECONDS
    if not model.endpoint:  # a named endpoint has the operator's cap
        model.limits.concurrency = model.limits.concurrency or backend_for(model).default_concurrency


def check_may_call(who: Principal, model: Model) -> None:
    """Raise if a vendor names an operator's model. Only the judge's calls are bounded by a quota."""
    if who.is_vendor and (model.endpoint or model.local):
        raise PermissionDenied(
            "A vendor can use the operator's models only as judges. Give a URL of your own."
        )


def check_may_judge(who: Principal, judge: Model) -> None:
    """Raise if a vendor changes a shared judge's requests, which could pause it for every tenant."""
    if who.is_vendor and not judge.url and judge.sampling.extra_body.fields:
        raise PermissionDenied("A vendor cannot add fields to the requests of the operator's judge.")


def check_endpoint_name(name: str) -> None:
    check_name("An endpoint's name", name)
    if name == "local":
        raise InvalidArgument("'local' names the built-in judge. Choose another name.")


def judge_or_default(asked: Model, default: str) -> Model:
    """Return the judge asked for, else the benchmark's default: a named endpoint, "local" or nothing."""
    if asked.WhichOneof("source"):
        return asked
    if not default or asked.name:
        raise InvalidArgument(
            "A judge is needed: set `judge.url` and `judge.name`, or `judge.endpoint` to a named endpoint or "
            "local, or set the benchmark's default judge."
        )
    judge = Model(local="default") if default == "local" else Model(endpoint=default)
    judge.MergeFrom(asked)
    return judge


async def participant_for(
    node: Node, connection: Connection, tenant: str, role: str, asked: Model
) -> Participant:
    """Check a model that is to be called, and return it as a run stores it."""
    model = copy_of(asked)
    node.check_may_run(model, tenant)
    check_settings(role, model)
    participant = Participant(role, "judging" if role == "judge" else "inference", model)
    participant.probed = backend_for(model, role).is_probed
    source = model.WhichOneof("source")
    if source not in ("url", "function") and (model.credentials.ByteSize() or model.connection.ByteSize()):
        raise InvalidArgument(f"The {role} takes credentials and connection settings only with a URL.")
    address = backend_for(model, role).address(model)
    if source in ("url", "function"):
        if node.guard and model.url.startswith("http"):
            await node.guard.check(f"The {role}'s address", model.credentials.proxy or model.url)
        participant.sealed = node.keyring.seal(model.credentials)
    elif source == "local":
        _check_runs_here(node, model)
    elif source == "endpoint":
        named = await endpoints.get_named(connection, model.endpoint)
        address = named.model.url
        participant.endpoint_id = named.id
        _check_takes_batches(role, model.batch, named.model)
        _inherit(model, named.model)
        if named.hosted:
            participant.queue = endpoints.hosted_queue(named.name)
            participant.probed = False
    model.ClearField("credentials")
    if not model.sampling.HasField("temperature"):
        model.sampling.temperature = 0
        model.default_temperature = 0
    fill_limits(model)
    if participant.endpoint_id is None:
        participant.endpoint_id = await endpoints.endpoint_id(connection, tenant, address, model.name)
    if role == "judge":
        participant.options["judge_id"] = digest([address, model.name, to_dict(model.sampling)])[:16]
    return participant


def given_participant(role: str, model: Model | None = None) -> Participant:
    """Return a participant whose answers exist already, so that it is never called."""
    return Participant(role, "", model or Model())


async def grader(connection: Connection, tenant: str) -> Participant:
    """Return the participant whose calls the judging workers compute, with no model."""
    model = Model(name=GRADER, limits=Limits(concurrency=_GRADER_CONCURRENCY))
    endpoint_id = await endpoints.endpoint_id(connection, tenant, f"{GRADER}:", GRADER)
    return Participant(GRADER, "judging", model, endpoint_id)


async def judge_again(
    node: Node, connection: Connection, tenant: str, earlier: Participant, changes: Model
) -> Participant:
    """Return an earlier job's judge, with its credentials, and with the settings that `changes` has."""
    if not changes.ByteSize():
        return replace(earlier, probed=True)
    model = copy_of(earlier.model)
    model.credentials.CopyFrom(node.keyring.unseal(earlier.sealed))
    if changes.sampling.HasField("temperature"):
        model.ClearField("default_temperature")
    return await participant_for(node, connection, tenant, "judge", receivers.with_changes(model, changes))


def cost_warnings(max_cost: float, participants: Iterable[Participant]) -> list[str]:
    if not max_cost:
        return []
    remote = [each for each in participants if each.model.url or each.model.endpoint]
    for participant in remote:
        if participant.model.batch and costs.is_unbounded(participant.model):
            raise InvalidArgument(
                f"`max_cost` with `{participant.role}.batch` needs `{participant.role}.sampling.max_tokens`, "
                "so that the most that a batch can cost is known before it is sent."
            )
    unpriced = [participant.role for participant in remote if not participant.model.HasField("prices")]
    if len(unpriced) == len(remote):
        raise InvalidArgument("`max_cost` needs prices, such as `model.prices`.")
    warning = "The {} has no prices, so its calls do not count towards the maximum cost."
    return [warning.format(role) for role in unpriced]


def _inherit(model: Model, named: Model) -> None:
    model.name = named.name
    sampling = copy_of(named.sampling)
    sampling.MergeFrom(model.sampling)
    model.sampling.CopyFrom(sampling)
    model.limits.timeout_seconds = named.limits.timeout_seconds
    if named.HasField("prices") and not model.HasField("prices"):
        model.prices.CopyFrom(named.prices)


def _check_runs_here(node: Node, model: Model) -> None:
    """Raise unless the workers can run this local model themselves."""
    if node.host:
        backend_for(model).check_installed()
        return
    allowed = {name.strip() for name in node.settings.local_models.split(",")}
    if model.local not in allowed:
        raise FailedPrecondition(
            f"This server's workers do not run {model.local}. Its operator lists those that they do in "
            "SNELLEN_LOCAL_MODELS."
        )


def set_options(participant: Participant, options: Options) -> None:
    """Tell a participant how it will be asked, or raise if its backend cannot be."""
    backend_for(participant.model).check_options(options)
    participant.options.update(options)
