"""A gate's verdict in the words that a person would use."""

from collections import Counter
from statistics import fmean

from snellen.core.stats.gate import Decision, Verdict
from snellen.core.stats.intervals import Metric
from snellen.core.wording import how_many
from snellen.methods.outlines import UNREADABLE
from snellen.methods.usage import USES, PairedUse
from snellen.v1.report_pb2 import GATE_VERDICT_FAILED, Gate
from snellen.v1.scores_pb2 import MetricSpec

_TROUBLES = {
    "cut_off": "were cut off",
    "refused": "were refusals",
    "filtered": "were filtered",
    "empty": "were empty",
    UNREADABLE: "had no readable answer",
}


def reason_for(
    gate: Gate, metric: MetricSpec, decision: Decision, min_coverage: float, gates: int = 1
) -> str:
    """Return the sentences that explain a gate whose numbers are filled in."""
    if not decision.covered:
        where = " in both jobs" if gate.against else ""
        return (
            f"Only {decision.scored:,} of {decision.drawn:,} answers were scored{where}, "
            f"and a verdict needs {100 * min_coverage:g}%."
        )
    if decision.estimate is None:
        return "No scored item counts towards this metric."
    sentences = [figures_of(gate, metric)]
    if decision.verdict is Verdict.inconclusive and gates > 1 and gate.estimate.high < gate.threshold:
        sentences.append(f"Alone it would fail, but one of {gates:,} gates may fall so far by chance.")
    if decision.items_needed:
        sentences.append(f"About {decision.items_needed:,} items in all would decide it.")
    elif decision.verdict is Verdict.inconclusive:
        sentences.append("It is too near the limit for more items to be likely to decide it.")
    if decision.fragile:
        unscored = decision.drawn - decision.scored
        sentences.append(f"Extreme results on the {unscored:,} unscored could undo this verdict.")
    return " ".join(sentences)


def add_trouble(gate: Gate, replies: Counter[str], earlier: Counter[str]) -> None:
    """Name the commonest trouble of the replies, such as being cut off: first, if it explains a failure."""

    def rise(trouble: str) -> float:
        return replies[trouble] / max(replies.total(), 1) - earlier[trouble] / max(earlier.total(), 1)

    trouble = max(_TROUBLES, key=rise)
    if rise(trouble) <= 0:
        return
    count = "All" if replies[trouble] == replies.total() else f"{replies[trouble]:,} of"
    sentence = f"{count} {replies.total():,} replies {_TROUBLES[trouble]}"
    sentence += f", against {earlier[trouble]:,} of the reference's." if earlier else "."
    lost = -gate.estimate.value if gate.against else gate.threshold - gate.value
    if gate.verdict == GATE_VERDICT_FAILED and rise(trouble) >= lost / 2:
        gate.reason = f"{sentence} {gate.reason}"
    elif earlier and rise(trouble) >= lost / 10 > 0:
        gate.reason += f" {sentence}"


def use_figures(use: PairedUse, ratio: Metric, limit: float) -> str:
    form = {"latency": "{:,.2f} s", "tokens": "{:,.1f}", "cost": "{:.3g}"}[use.name]
    after, before = (form.format(fmean(each)) for each in (use.after, use.before))
    doubt = f" ({ratio.low:.2f} to {ratio.high:.2f})" if ratio.low < ratio.high else ""
    return (
        f"{use.name.capitalize()} per answer: {after} against {before}, which is "
        f"{ratio.value:.2f} times{doubt} as much, where {limit:g} is allowed."
    )


def unknown_use(use: PairedUse, items: int) -> str:
    known = len(use.after) if any(use.before) else 0
    return (
        f"{use.name.capitalize()} can be compared on only {known:,} of {how_many(items, 'item')}. "
        f"Both jobs need {USES[use.name]}."
    )


def figures_of(gate: Gate, metric: MetricSpec) -> str:
    """Return the sentences that set a gate's estimate against its limit."""
    title = f"{metric.title}, as a share of the most," if metric.parts else metric.title
    return _change(gate, title) if gate.against else _level(gate, title)


def _change(gate: Gate, title: str) -> str:
    points = round(100 * gate.estimate.value, 1)
    movement = f"{'down' if points < 0 else 'up'} {abs(points):.1f} points" if points else "no change"
    allowed = round(abs(100 * gate.threshold), 6)
    if not allowed:
        limit = "no drop is allowed"
    elif points < 0:
        limit = f"{allowed:g} {'is' if allowed == 1 else 'are'} allowed"
    else:
        limit = f"a drop of {allowed:g} is allowed"
    return (
        f"{title} {gate.value:.1%} against {gate.against_model or 'the reference'}'s "
        f"{gate.against_value:.1%}: {movement}, where {limit}. On {how_many(gate.items, 'item')}, "
        f"the change is between {100 * gate.estimate.low:+.1f} and {100 * gate.estimate.high:+.1f} points."
    )


def _level(gate: Gate, title: str) -> str:
    return (
        f"{title} {gate.value:.1%}, where at least {round(100 * gate.threshold, 6):g}% is needed. On "
        f"{how_many(gate.items, 'item')}, it is between {gate.estimate.low:.1%} and {gate.estimate.high:.1%}."
    )
