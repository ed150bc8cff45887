"""A team's own scorer: one function of an item and a reply, which runs in a process of its own.

A job's spec names it as TARGET@VERSION, where the version is a hash of its source. A call's data holds
`scores`, as [name, value] in the function's order. A bare number has the function's name.
"""

import hashlib
import re
from functools import lru_cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from snellen.core.calls import ItemInput, Result, failure
from snellen.core.chat import Outcome
from snellen.core.errors import InvalidArgument
from snellen.core.isolation import Isolated, IsolatedError, source_files
from snellen.core.stats.score_table import Measure, Ratio
from snellen.core.text import storable
from snellen.methods.answering import ANSWER
from snellen.methods.base import GRADER, Call, CallKind, ItemPlan, Method, Results, Stage, metric, unscored
from snellen.methods.columns import columns_of
from snellen.methods.tables import HAS, LEADS, MethodTable
from snellen.v1.jobs_pb2 import JobSpec
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult
from snellen.v1.rubrics_pb2 import Item, Revision
from snellen.v1.scores_pb2 import Explanation, MethodReport, MetricSpec

SECONDS = 60.0  # for one reply
MOST_SCORES = 32
_SCORE_NAME = re.compile(r"\w[\w .@/+-]{0,63}")
_VERSION = re.compile(r"@[0-9a-f]{16}$")
_FIRST = "first"  # the value of an answer's first score, whatever its name


def named_metric(name: str) -> MetricSpec:
    """Return the metric of the scores that the function gives under this name."""
    made = metric(name, name, Ratio(f"sum {name}", HAS + name), prominent=True)
    made.method = ScorerMethod.name
    return made


def _function(target: str, version: str) -> Isolated:
    """Return the function that FILE.py:FUNCTION, or an installed scorer's name, stands for."""
    if ":" in target:
        if not target.rpartition(":")[0].endswith(".py"):
            raise InvalidArgument(f"A scorer is FILE.py:FUNCTION or an installed name, not {target[:200]!r}.")
        return Isolated(target, SECONDS, version=version)
    installed = entry_points(group="snellen.scorers")
    if target not in installed.names:
        names = ", ".join(sorted(installed.names)) or "none"
        raise InvalidArgument(
            f"No scorer {target[:200]!r} is installed. There are: {names}. "
            "One in a file is named as FILE.py:FUNCTION."
        )
    return Isolated(f"{installed[target].module}:{installed[target].attr}", SECONDS, version=version)


def _source_files(function: Isolated) -> list[Path]:
    """Return the function's file, and the files that it imports from beside it or from its own package."""
    place = function.target.rpartition(":")[0]
    if place.endswith(".py"):
        return source_files(Path(place))
    package = find_spec(place.partition(".")[0])
    assert package
    folders = package.submodule_search_locations or ()
    in_folders = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
    return in_folders or [Path(package.origin or "")]


def _version_of(function: Isolated, files: list[Path]) -> str:
    hashed = hashlib.sha256(function.target.rpartition(":")[2].encode())
    for file in files:
        hashed.update(hashlib.sha256(file.read_bytes()).digest())
    return hashed.hexdigest()[:16]


@lru_cache(64)
def _found(scorer: str) -> tuple[Isolated, list[Path]]:
    target, _, version = scorer.rpartition("@")
    function = _function(target, version)
    return function, _source_files(function)


def _compute(call: Call) -> Result:
    try:
        function, files = _found(call.item["scorer"])
        is_unchanged = _version_of(function, files) == function.version
    except (OSError, SyntaxError, InvalidArgument):
        is_unchanged = False
    if not is_unchanged:
        return failure(
            "scorer_changed", "The scorer has changed or gone since the job began. Rejudge the job."
        )
    try:
        returned = function(call.item["columns"], call.needs[0].text)
    except IsolatedError as error:
        return failure("scorer_failed", storable(str(error)))
    scores = returned if isinstance(returned, dict) else {_name_of(call.item["scorer"]): returned}
    if problem := _problem_with(scores):
        return failure("scorer_failed", storable(problem))
    return Result(Outcome.ANSWERED, data={"scores": [[name, float(value)] for name, value in scores.items()]})


def _problem_with(scores: dict[str, object]) -> str:
    if not 0 < len(scores) <= MOST_SCORES:
        return f"It returned {len(scores):,} scores, and must return from 1 to {MOST_SCORES}."
    for name, value in scores.items():
        if not _SCORE_NAME.fullmatch(name):
            return f"{name[:80]!r} cannot name a score. Use up to 64 letters, digits, spaces and _.@/+-"
        if not (isinstance(value, int | float) and 0 <= value <= 1):  # NaN fails too
            return f"It returned {value!r:.80} as {name}, which must be a bool or a number from 0 to 1."
    return ""


def _name_of(scorer: str) -> str:
    return _VERSION.sub("", scorer).rpartition(":")[2]


SCORE = Stage("scorer", GRADER, CallKind(name="scorer", compute=_compute), "Scores by the scorer")


class ScorerMethod(Method):
    name = "scorer"
    title = "Scorer"
    metrics = (metric("scorer", "Scorer", Ratio(_FIRST)),)  # a report has it under the function's name for it
    stages = (SCORE,)
    filters = {"below": "Scored under 100%", "full": "Scored 100%"}  # noqa: RUF012

    def applies(self, spec: JobSpec, revision: Revision) -> bool:
        return bool(spec.scorer)

    def settle(self, spec: JobSpec) -> str:
        """Load the function once, so that one that cannot run is refused before any call is paid for."""
        if not spec.scorer:
            return ""
        target = _VERSION.sub("", spec.scorer)
        function = _function(target, "")
        try:
            version = _version_of(function, _source_files(function))
            _function(target, version).load()
        except (OSError, SyntaxError, IsolatedError) as error:
            raise InvalidArgument(f"The scorer {target[:200]} cannot be loaded: {error}") from None
        spec.scorer = f"{target}@{version}"
        return version

    def prepare(self, item_input: ItemInput, item: Item, spec: JobSpec) -> None:
        if spec.scorer:
            item_input["scorer"] = spec.scorer
            item_input["columns"] = columns_of(item)

    def plan(self, plan: ItemPlan, sample: int) -> bool:
        if plan.spec.scorer:
            plan.add(SCORE, sample, needs=[plan.add(ANSWER, sample)])
        return bool(plan.spec.scorer)

    def score(self, result: ItemResult, item: ItemInput, results: Results) -> Measure | None:
        key = SCORE.name, result.answer.sample, 0
        if key not in results:
            return None
        scored = results[key]
        if scored is None or scored.failed:
            return unscored(scored)
        (first_name, first), *_ = scores = scored.data["scores"]
        values = {_FIRST: first, LEADS + first_name: 1}
        for name, value in scores:
            values |= {f"sum {name}": value, HAS + name: 1}
        return Measure(values, basis=item["columns"])

    def summarize(self, report: Report, section: MethodReport, table: MethodTable) -> None:
        function = _name_of(report.spec.scorer)
        section.title = f"Scores by {Path(_VERSION.sub('', report.spec.scorer)).name}"
        names = sorted(name.removeprefix(HAS) for name in table.columns if name.startswith(HAS))
        leading = [name for name in names if table.total(LEADS + name)]
        first_score = next(each for each in section.metrics if not each.HasField("aggregate"))
        first_score.name = first_score.title = leading[0] if len(leading) == 1 else function
        if len(leading) > 1:
            section.lines.append(
                f"{function} is the mean of each answer's first score: {', '.join(leading)}."
            )
        for name in names:
            if name != first_score.name:
                section.metrics.append(named_metric(name))
            if (count := round(table.total(HAS + name))) < table.scored:
                section.lines.append(f"Only {count:,} answers have a score for {name}.")

    def explain(self, result: ItemResult) -> Explanation:
        own = result.scores[self.name]
        made = Explanation(summary=f"scored {own.score:.0%}", filters=["full" if own.score == 1 else "below"])
        for name, value in sorted(own.values.items()):
            if name.startswith("sum "):
                made.shown.add(label=name.removeprefix("sum "), text=f"{value:.0%}", good=value == 1)
        return made
