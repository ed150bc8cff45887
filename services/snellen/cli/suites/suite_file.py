"""Reads a suite file. Its keys are `eval`'s options in snake_case, so both come from the same dataclasses."""

import difflib
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import Field, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from snellen.cli.common.connect import is_file
from snellen.cli.common.errors import with_flags
from snellen.cli.flags.job_options import JobArguments, JobOptions
from snellen.cli.flags.model_flags import ROLES, ModelFlags
from snellen.cli.flags.option_sets import Heading, flag_for, given_values, option_fields
from snellen.cli.flags.options import read_text
from snellen.cli.suites.suite_values import beside, check_no_variable, pop_number, read_value
from snellen.core.errors import InvalidArgument
from snellen.formats.benchmarks.sources import default_name, is_source
from snellen.formats.job_file import is_job_file
from snellen.platform.receivers import is_same_receiver

_JOB = "job"  # stands beside the roles, for the options that belong to none of them
_SOURCES = ("url", "endpoint", "local", "function")
_SECRETS = ("api_key_env", "api_key_command", "header_env")
_ROUTE = ("api_key_header", "header", "header_env", "proxy", "ca_file")  # these decide who receives a key
# These go with a URL, and are never carried over to another kind of source.
_WITH_URL = ("model", *_SECRETS, *_ROUTE)
_ONLY_FLAGS = ("request_id", "dry_run", "detach", "json", "save_references", "mlflow")
_ONLY_PER_BENCHMARK = ("benchmark", "against", "weight")
_SECRET_KEY = re.compile(r"(^|_)(api_?key|key|token|secret|password)$")
_PASTED = re.compile("[\u2018\u2019\u201c\u201d\u00a0]")
_FLAG = re.compile(r"--[a-z][a-z-]*")


class _Key(NamedTuple):
    owner: str  # a role, or _JOB
    declared: "Field[Any]"


def _snake_case(flag: str) -> str:
    return flag.removeprefix("--").replace("-", "_")


_KEYS = {each.name: _Key(_JOB, each) for each in option_fields(JobOptions)} | {
    _snake_case(ModelFlags(role).flag(each.name)): _Key(role, each)
    for role in ROLES
    for each in option_fields(ModelFlags)
}
FLAGS = [flag_for(key) for key in _KEYS]  # those for which a suite file has a key
# In a role's own table, the model's name is `name`.
_ROLE_KEYS = {"name" if each.name == "model" else each.name: each for each in option_fields(ModelFlags)}
_NO_GATE: dict[str, Any] = {
    each.name: each.default
    for each in option_fields(JobOptions)
    if each.metadata["typer"]["rich_help_panel"] == Heading.GATE and each.name != "min_coverage"
}
Values = dict[str, dict[str, Any]]  # by owner, then by field


@dataclass(slots=True)
class SuiteFile:
    path: Path
    max_cost: float | None = None
    overall_tolerance: float | None = None
    weights: dict[str, float] = field(default_factory=dict)  # of the benchmarks that state one
    benchmarks: dict[str, JobArguments] = field(default_factory=dict)
    warnings: set[str] = field(default_factory=set)

    def keep_only(self, names: Collection[str]) -> None:
        for name in names:
            if name not in self.benchmarks:
                raise InvalidArgument(
                    f"{self.path} has no benchmark {name!r}. It has: {', '.join(self.benchmarks)}."
                )
        self.benchmarks = {name: each for name, each in self.benchmarks.items() if name in names}
        if not any(
            each.given.against and self.weights.get(name, 1) for name, each in self.benchmarks.items()
        ):
            self.overall_tolerance = None
            self.weights = {}

    def override(self, given: JobOptions) -> None:
        """Put the command's own options before the file's keys."""
        changes = given_values(given)
        self.max_cost = changes.pop("max_cost", self.max_cost)
        if given.sample:
            changes["stop_early"] = False
        for each in self.benchmarks.values():
            each.given = _job_options(changes, each.given)

    def take_out_gates(self) -> None:
        """Make it a run that saves references, which need all of their items."""
        self.overall_tolerance = None
        self.weights = {}
        for each in self.benchmarks.values():
            each.given = replace(each.given, sample=None, seed=None, **_NO_GATE)

    def references(self) -> dict[str, str]:
        """Return each benchmark's `against`, which is a file to write or a label to move."""
        found: dict[str, str] = {}
        for name, each in self.benchmarks.items():
            against = each.given.against
            if not against:
                continue
            place = self.place_of(name)
            if against in found.values():
                raise InvalidArgument(
                    f"{place}: another benchmark has the same `against`. Give each its own."
                )
            if against.startswith("job-") and not is_file(against):
                raise InvalidArgument(
                    f"{place}: `against` is a job's id. To save a reference, name a file or a label."
                )
            if is_file(against) and Path(against).exists() and not is_job_file(Path(against)):
                raise InvalidArgument(
                    f"{place}: {against} is not an exported job, so it will not be overwritten."
                )
            found[name] = against
        if not found:
            raise InvalidArgument(
                f"No benchmark of {self.path} has an `against`, so there is nothing to save."
            )
        return found

    def place_of(self, benchmark: str) -> str:
        """Return where an error says that a benchmark's table is."""
        return _place(self.path, f"benchmarks.{benchmark}")


def read_suite_file(path: Path, overrides: Collection[ModelFlags] = ()) -> SuiteFile:
    """Read a suite. `overrides` are the command's own flags, which go before the file's keys."""
    document = _parse(path)
    tables = document.pop("benchmarks", None)
    if isinstance(document.get("benchmark"), dict | list):
        raise InvalidArgument(f"{path}: 'benchmark' is not a table of a suite. Write [benchmarks.NAME].")
    for key in _ONLY_PER_BENCHMARK:
        if key in document:
            raise InvalidArgument(f"{path}: {key} belongs in a [benchmarks.NAME] table.")
    overall_tolerance = pop_number(str(path), document, "overall_tolerance")
    shared = _read_table(path, "", document, also_known=["benchmarks", "overall_tolerance"])
    if overall_tolerance is not None:
        shared[_JOB].setdefault("tolerance", overall_tolerance)
    if not tables or not isinstance(tables, dict):
        raise InvalidArgument(f"{path} names no benchmark. Give each a table, such as [benchmarks.captions].")
    suite = SuiteFile(path, max_cost=shared[_JOB].pop("max_cost", None), overall_tolerance=overall_tolerance)
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise InvalidArgument(
                f"{path}: [benchmarks] holds only tables, such as [benchmarks.captions]. {name} is not one."
            )
        if (weight := pop_number(suite.place_of(name), table, "weight")) is not None:
            suite.weights[name] = weight
        suite.benchmarks[name] = _read_benchmark(suite, name, table, shared, overrides)
    for override in overrides:
        _check_one_receiver(suite, override)
    return suite


def in_keys(message: str) -> str:
    """Make an error name a suite file's keys, where it names the API's fields or `eval`'s flags."""

    def key_of(found: re.Match[str]) -> str:
        key = _KEYS.get(_snake_case(found[0]))
        if key is None:
            return found[0]
        name = key.declared.name
        return name if key.owner == _JOB else f"{key.owner}.{'name' if name == 'model' else name}"

    return _FLAG.sub(key_of, with_flags(message, FLAGS))


def _parse(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message = f"{path} is not valid TOML: {error}."
        if _PASTED.search(text):
            message += " It has curly quotes or no-break spaces, which TOML takes only inside text."
        raise InvalidArgument(message) from None


def _read_benchmark(
    suite: SuiteFile, name: str, table: dict[str, Any], shared: Values, overrides: Collection[ModelFlags]
) -> JobArguments:
    path = suite.path
    title = f"benchmarks.{name}"
    benchmark = table.pop("benchmark", name)
    if not isinstance(benchmark, str) or not benchmark:
        raise InvalidArgument(f"{_place(path, title)}: benchmark must be a file or a name, in quotes.")
    check_no_variable(_place(path, title), "benchmark", benchmark)
    own = _read_table(path, title, table, also_known=["benchmark", "weight"])
    if "max_cost" in own[_JOB]:
        raise InvalidArgument(f"{_place(path, title)}: a suite has one max_cost, at the top of the file.")

    flags = {}
    for role in ROLES:
        # A benchmark that names its own endpoint must not be sent the key of the suite's.
        has_own_source = any(source in own[role] for source in _SOURCES)
        flags[role] = ModelFlags(role, **(own[role] if has_own_source else shared[role] | own[role]))
    for override in overrides:
        role = override.role
        had_key = _has_secret(flags[role])
        flags[role] = _overridden(flags[role], override)
        if had_key and flags[role].url and not _has_secret(flags[role]):
            suite.warnings.add(
                f"The options change who would receive the {role}'s key from {path}, so it is not sent. "
                f"To send it, add {override.flag('api_key_env')}."
            )
    defaults = {key: value for key, value in shared[_JOB].items() if key not in own[_JOB]}
    given = _job_options(defaults, JobOptions(**own[_JOB]))
    if given.answers:
        flags["model"] = ModelFlags("model", model=flags["model"].model)
    benchmark = beside(path, benchmark)
    stored_as = default_name(name) if is_source(benchmark) else ""
    return JobArguments(benchmark, flags["model"], flags["judge"], flags["baseline"], given, stored_as)


def _job_options(shared: Mapping[str, Any], own: JobOptions) -> JobOptions:
    """Return a benchmark's options with the `shared` ones, less those of a gate that it lacks."""
    unused = [] if own.against else ["tolerance", "vary", "max_ratio"]
    if unused and shared.get("min_score", own.min_score) is None:
        unused += ["stop_early", "metric"]
    return replace(own, **{name: value for name, value in shared.items() if name not in unused})


def _overridden(flags: ModelFlags, override: ModelFlags) -> ModelFlags:
    changes = given_values(override)
    cleared: dict[str, Any] = {}
    if override.has_source():
        cleared |= dict.fromkeys(_SOURCES)
    if override.has_source() and not override.url:
        cleared |= dict.fromkeys(_WITH_URL)
    has_other_url = flags.url and override.url and not is_same_receiver(flags.url, override.url)
    if has_other_url or any(changes[name] != getattr(flags, name) for name in _ROUTE if name in changes):
        cleared |= dict.fromkeys(_SECRETS)
    return replace(flags, **(cleared | changes))


def _has_secret(flags: ModelFlags) -> bool:
    return any(getattr(flags, name) for name in _SECRETS)


def _check_one_receiver(suite: SuiteFile, override: ModelFlags) -> None:
    """Raise if a key from the command line would go to several endpoints."""
    if not _has_secret(override):
        return
    urls = {getattr(each, override.role).url for each in suite.benchmarks.values()} - {None}
    if len(urls) > 1:
        raise InvalidArgument(
            f"{suite.path} has several URLs for the {override.role}, and a key must go to only one. "
            "Name each key in its own table."
        )


def _read_table(path: Path, title: str, table: Mapping[str, Any], also_known: Collection[str]) -> Values:
    """Read the top of the file, or one benchmark's table."""
    place = _place(path, title)
    values: Values = {owner: {} for owner in (_JOB, *ROLES)}
    for key, value in table.items():
        if key in ROLES and isinstance(value, dict):
            values[key] |= _read_role(path, f"{title}.{key}".lstrip("."), value)
        elif key in _KEYS:
            owner, declared = _KEYS[key]
            values[owner][declared.name] = read_value(path, place, key, value, declared)
        else:
            raise _unknown_key(place, key, [*_KEYS, *ROLES, *also_known])
    return values


def _read_role(path: Path, title: str, table: Mapping[str, Any]) -> dict[str, Any]:
    place = _place(path, title)
    values = {}
    for key, value in table.items():
        declared = _ROLE_KEYS.get("name" if key == "model" else key)
        if declared is None and key in _KEYS:
            raise InvalidArgument(
                f"{place}: {key} belongs above the first table, or in a [benchmarks.NAME] table."
            )
        if declared is None:
            raise _unknown_key(place, key, _ROLE_KEYS)
        values[declared.name] = read_value(path, place, key, value, declared)
    return values


def _unknown_key(place: str, key: str, known: Collection[str]) -> InvalidArgument:
    spelling = _snake_case(key.lower())
    if key == "overall_tolerance":
        return InvalidArgument(f"{place}: {key} belongs at the top of the file, above the first table.")
    if spelling in _ONLY_FLAGS:
        return InvalidArgument(f"{place}: {key} is not a key. Give {flag_for(spelling)} to the command.")
    if _SECRET_KEY.search(spelling):
        return InvalidArgument(
            f"{place}: {key} would put a secret in the file. Name the environment variable that holds it, "
            "as api_key_env or webhook_secret_env."
        )
    (nearest,) = difflib.get_close_matches(spelling, known, n=1, cutoff=0)
    return InvalidArgument(f"{place}: there is no key {key[:100]!r}. The nearest is {nearest!r}.")


def _place(path: Path, title: str) -> str:
    return f"{path}, [{title}]" if title else str(path)
