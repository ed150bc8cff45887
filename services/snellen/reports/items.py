"""One answer with all that its job's methods found in it, as every list of items shows it."""

from dataclasses import dataclass

from snellen.core.chat import Outcome
from snellen.methods.items import outcome_of
from snellen.methods.registry import METHODS
from snellen.methods.results import explained, methods_in, score_of, unscored_in
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult
from snellen.v1.scores_pb2 import Explanation

# For answers that are compared with a reference's.
CHANGE_FILTERS = {"worse": "Got worse", "newly_failed": "A rubric newly failed", "better": "Got better"}
_COMMON_FILTERS = {"unscored": "Unscored", "unusual": "Refused, empty or cut off"}
KINDS = [*(name for method in METHODS.values() for name in method.filters), *_COMMON_FILTERS, *CHANGE_FILTERS]


@dataclass(frozen=True, slots=True)
class ItemView:
    score: float | None  # from 0 to 1, by the first method that covers the item
    facts: list[str]  # a few words each, such as the score and an unusual outcome
    unscored: list[str]
    explanations: list[Explanation]
    filters: list[str]  # those of `filters_of` that the answer passes
    text: str  # what a search reads: the instruction, the answer, and all that the methods show of it


def view_of(result: ItemResult) -> ItemView:
    explanations = [result.scores[name].explanation for name in methods_in(explained(result))]
    facts = [each.summary for each in explanations if each.summary]
    filters = [name for each in explanations for name in each.filters]
    unscored = [f"{why.cause}: {why.detail}" for why in unscored_in(result)]
    if unscored:
        filters.append("unscored")
    outcome = outcome_of(result.answer)
    if outcome != Outcome.ANSWERED:
        facts.append(outcome.replace("_", " "))
    if outcome not in (Outcome.ANSWERED, Outcome.FAILED):
        filters.append("unusual")
    if result.newly_failed:
        filters.append("newly_failed")
    if result.score_change:
        filters.append("better" if result.score_change > 0 else "worse")
    with_findings = [each for each in explanations if each.shown or each.folded]
    findings = [finding.text for each in with_findings for finding in (*each.shown, *each.folded)]
    text = "\n".join([result.instruction, result.answer.text, *findings])
    return ItemView(score_of(result), facts, unscored, with_findings, filters, text)


def filters_of(report: Report) -> dict[str, str]:
    """Return the ways to narrow a job's answers, by name, with their titles."""
    own = {each.name: each.title for method in report.methods for each in method.filters}
    changes = CHANGE_FILTERS if report.gate.against else {}
    return changes | own | _COMMON_FILTERS
