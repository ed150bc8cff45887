"""Puts an error in the command's own words: flags in place of the API's fields, and what to try next."""

import re
from collections.abc import Collection

from snellen.cli.flags.model_flags import ROLES, ModelFlags
from snellen.cli.flags.option_sets import flag_for
from snellen.core.errors import FIELD_IN_MESSAGE, SnellenError

# By an error's reason.
_HINTS = {
    "JOB_NOT_FOUND": "`snellen job list` shows those there are.",
    "SUITE_NOT_FOUND": "`snellen suite list` shows those there are.",
    "BENCHMARK_NOT_FOUND": "`snellen benchmark list` shows those there are.",
    "BUILD_NOT_FOUND": "`snellen build list` shows those there are.",
    "ENDPOINT_NOT_FOUND": "`snellen endpoint list` shows those there are.",
    "KEY_NOT_FOUND": "`snellen key list` shows those there are.",
    "TENANT_NOT_FOUND": "`snellen tenant set` makes one.",
    "CONTENDER_NOT_FOUND": "`snellen arena show` lists them.",
    "VOTER_NOT_FOUND": "`snellen arena voters` lists them.",
    "TOO_FEW_CONTENDERS": "`snellen arena add` adds one.",
    "BATTLES_UNLABELLED": "`snellen arena set --labeller NAME` has them labelled.",
    "JOB_UNFINISHED": "`snellen job watch JOB` waits for a job, and `snellen job retry JOB` restarts one.",
    "SUITE_UNFINISHED": "`snellen suite watch ID` waits for it, and `snellen suite retry ID` restarts it.",
    "NO_GAMES": "`snellen leaderboard` can rank it.",
    "JOB_IN_SUITE": "`snellen suite delete SUITE` deletes a suite with all its jobs.",
    "JOB_IS_DEFAULT": "`snellen benchmark set NAME --baseline '' --baseline-job ''` clears both.",
    "BENCHMARK_IN_USE": "`snellen job delete --benchmark NAME` deletes yours.",
    "NOT_A_DRAW": "`snellen judge sample JOB --answers N` draws one. `snellen judge check` takes any labels.",
    "DRAW_NOT_FOUND": "A draw is kept with its job, on the server or in the home that it was made on.",
    "NOT_A_JOB_FILE": "`snellen job export` writes one.",
}
# The options whose names are not their fields' own.
_MODEL_OPTIONS = {
    "name": "model",
    "credentials.api_key": "api_key_env",
    "credentials.headers": "header",
    "limits.timeout_seconds": "timeout",
    "connection.ca_certificates": "ca_file",
    "prices.prompt": "prices",
    "prices.completion": "prices",
    "prices.cached_prompt": "prices",
    "connection.other_names": "other_name",
}
_OTHER_FLAGS = {
    "baseline.answers.job": "--baseline-job",
    "baseline.answers.reference": "--baseline-reference",
    "judge.local": "--judge local",
    "judge_prompts.rubric": "--judge-prompt",
    "judge_prompts.pairwise": "--judge-prompt",
    "webhook.url": "--webhook",
    "webhook.secret": "--webhook-secret-env",
    "default_judge": "--judge",
    "default_baseline": "--baseline",
    "max_ratios": "--max-ratio",
    "gate.max_ratios": "--max-ratio",
    "pool_jobs": "--pool-job",
    "curation.size": "--items",
    "protocol_id": "--protocol",
}


def explain(error: SnellenError, flags: Collection[str]) -> str:
    """Return the error's message for a command that has these flags."""
    message = with_flags(str(error), flags)
    hint = _HINTS.get(error.reason)
    return f"{message} {hint}" if hint else message


def with_flags(message: str, flags: Collection[str]) -> str:
    """Replace each field that a message names by its flag. A field with none among `flags` stays."""

    def replace(found: re.Match[str]) -> str:
        flag = _flag_of(found[1])
        return flag if flag.partition(" ")[0] in flags else found[0]

    return FIELD_IN_MESSAGE.sub(replace, message)


def _flag_of(path: str) -> str:
    path = path.rpartition("spec.")[2]
    if path in _OTHER_FLAGS:
        return _OTHER_FLAGS[path]
    if path.startswith("endpoint.model."):
        path = path.removeprefix("endpoint.")
    role, _, setting = path.partition(".")
    last_name = path.rpartition(".")[2]
    if role in ROLES and setting:
        return ModelFlags(role).flag(_MODEL_OPTIONS.get(setting, last_name))
    return flag_for(last_name)
