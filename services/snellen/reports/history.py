"""A history as tables of text, and as the charts of a page."""

from itertools import pairwise
from typing import NamedTuple

from snellen.reports.layout import Section, estimate
from snellen.v1 import history_pb2 as pb

_TREND_WORDS = {pb.TREND_ROSE: "▲ rose", pb.TREND_FELL: "▼ fell"}
_PLOT_CHARS = 20
_MARGIN = 0.01  # between the widest interval and the end of the scale


class Point(NamedTuple):
    """A checkpoint's place in a chart, in percent from the left and from the top."""

    checkpoint: pb.Checkpoint
    name: str
    x: float
    y: float
    top: float
    bottom: float
    trend: str


class Chart(NamedTuple):
    section: Section
    points: list[Point]
    lines: list[tuple[Point, Point]]
    ticks: list[tuple[str, float]]  # each label with its height


def section_of(series: pb.HistorySeries, *, with_plot: bool = False) -> Section:
    """Return a row per checkpoint. `with_plot` draws each interval in characters, for a terminal."""
    metric = series.metric_spec
    facts = [f"{series.protocol.item_count:,} items", f"protocol {series.protocol.id}"]
    if series.baseline:
        facts.append(f"against {series.baseline}, for which changes are not tested")
    section = Section(series.model, [", ".join(facts) + "."], {"Checkpoint": False, metric.title: True})
    low, high = _scale(series)
    if with_plot:
        section.columns[f"{_tick(series, low)} to {_tick(series, high)}"] = False
    section.columns["Change"] = True
    for each in series.checkpoints:
        row = [_name(each), estimate(each, "score", metric.form)]
        if with_plot:
            row.append(_plot(each, low, high))
        points = each.difference.value * (1 if metric.parts else 100)
        change = f"{points:+.1f}" if each.HasField("difference") else ""
        section.rows.append([*row, f"{_TREND_WORDS.get(each.trend, '')} {change}".strip()])
    return section


def chart_of(series: pb.HistorySeries) -> Chart:
    low, high = _scale(series)

    def height(value: float) -> float:
        return 100 * (high - value) / (high - low)

    points = [
        Point(
            checkpoint=each,
            name=_name(each),
            x=100 * (place + 0.5) / len(series.checkpoints),
            y=height(each.score.value),
            top=height(each.score.high),
            bottom=height(each.score.low),
            trend=_TREND_WORDS.get(each.trend, ""),
        )
        for place, each in enumerate(series.checkpoints)
    ]
    ticks = [(_tick(series, value), height(value)) for value in (low, round((low + high) / 2, 2), high)]
    section = section_of(series)
    section.columns["Public"] = False
    for row, each in zip(section.rows, series.checkpoints, strict=True):
        row.append("yes" if each.published else "no")
    return Chart(section, points, list(pairwise(points)), ticks)


def _name(checkpoint: pb.Checkpoint) -> str:
    return checkpoint.model_version or f"{checkpoint.create_time.ToDatetime():%Y-%m-%d %H:%M}"


def _tick(series: pb.HistorySeries, value: float) -> str:
    return f"{value:,.0f}" if series.metric_spec.parts else f"{value:.0%}"


def _scale(series: pb.HistorySeries) -> tuple[float, float]:
    """Return the whole percentages between which all the intervals lie."""
    low = min(each.score.low for each in series.checkpoints) - _MARGIN
    high = max(each.score.high for each in series.checkpoints) + _MARGIN
    return max(round(low, 2), 0), round(high if series.metric_spec.parts else min(high, 1), 2)


def _plot(checkpoint: pb.Checkpoint, low: float, high: float) -> str:
    score = checkpoint.score
    start, middle, end = (
        round((_PLOT_CHARS - 1) * (value - low) / (high - low))
        for value in (score.low, score.value, score.high)
    )
    return ("·" * start + "─" * (middle - start) + "●" + "─" * (end - middle)).ljust(_PLOT_CHARS, "·")
