"""A model card as a table of text, and as Markdown, CSV and HTML."""

from collections import Counter

from snellen.formats.sheets.sheet import csv_lines
from snellen.methods.protocols import differences
from snellen.reports import markdown
from snellen.reports.layout import Section, estimate
from snellen.v1 import history_pb2 as pb
from snellen.v1.jobs_pb2 import Protocol

TITLE = "Model card"
_CSV_COLUMNS = ("benchmark", "metric", "protocol", "items")
_MARKS = {pb.TREND_ROSE: "▲ ", pb.TREND_FELL: "▼ "}
_TREND_WORDS = {pb.TREND_ROSE: "higher", pb.TREND_FELL: "lower", pb.TREND_STEADY: "not shown to differ"}


def card_sections(card: pb.ModelCard) -> list[Section]:
    """Return the table, and then what a reader must know of its rows."""
    if not card.rows:
        return [Section(TITLE, ["No complete job has run yet."])]
    names = column_names(card)
    lines = ["Each cell is the benchmark's headline score, with its 95% interval."]
    if len(names) > 1:
        lines.append(
            f"▲ and ▼ mark a real difference from {names[0]}, found item by item and allowing for the "
            "number of comparisons."
        )
    if card.columns_left_out:
        lines.append(
            f"Older checkpoints that did not fit: {card.columns_left_out:,}. Name the ones that you want."
        )
    table = Section(TITLE, lines, {"Benchmark": False, "Metric": False} | dict.fromkeys(names, True))
    notes = Section("Notes")
    for name, row in zip(row_names(card), card.rows, strict=True):
        cells = [_MARKS.get(cell.trend, "") + estimate(cell, "score", row.metric.form) for cell in row.cells]
        table.rows.append([name, row.metric.title, *cells])
        notes.lines += [f"{name}: {line}" for line in _notes(card, row)]
    return [table, notes] if notes.lines else [table]


def column_names(card: pb.ModelCard) -> list[str]:
    names = [f"{each.model} {each.model_version}".strip() for each in card.columns]
    counts = Counter([*names, "Benchmark", "Metric", *_CSV_COLUMNS, "notes"])
    return [
        f"{name} ({each.tenant})" if counts[name] > 1 else name
        for name, each in zip(names, card.columns, strict=True)
    ]


def row_names(card: pb.ModelCard) -> list[str]:
    """Number the rows of a benchmark that was run in more than one way."""
    names = [row.benchmark for row in card.rows]
    return [
        f"{name} [{names[:place].count(name) + 1}]" if names.count(name) > 1 else name
        for place, name in enumerate(names)
    ]


def _notes(card: pb.ModelCard, row: pb.CardRow) -> list[str]:
    notes = list(row.departures)
    first = next(each for each in card.rows if each.benchmark == row.benchmark)
    if row.protocol.id != first.protocol.id:
        notes.append(f"Not comparable with [1]. These differ: {_unlike(first.protocol, row.protocol)}.")
    if row.protocol.selection:
        notes.append(f"Only {row.protocol.item_count:,} of its items were asked.")
    if row.baseline:
        notes.append(f"The scores are against {row.baseline}, and their differences are not tested.")
    elif not row.cells[0].job and any(cell.trend for cell in row.cells):
        name = next(name for name, cell in zip(column_names(card), row.cells, strict=True) if cell.job)
        notes.append(f"Its differences are from {name}.")
    return notes


def _unlike(first: Protocol, other: Protocol) -> str:
    settings = differences(first.sampling, other.sampling).values()
    fields = [name for name in Protocol.DESCRIPTOR.fields_by_name if name not in ("id", "sampling")]
    differing = [name.replace("_", " ") for name in fields if getattr(first, name) != getattr(other, name)]
    return ", ".join([*settings, *differing])


def to_markdown(card: pb.ModelCard) -> str:
    return "\n\n".join(markdown.blocks_of(card_sections(card))) + "\n"


def to_html(card: pb.ModelCard) -> str:
    from snellen.reports.page_templates import environment

    return environment().get_template("card.html").render(sections=card_sections(card))


def to_csv(card: pb.ModelCard) -> str:
    """Give each checkpoint five columns, with nothing rounded."""
    parts = ("", " low", " high", " difference", " verdict")
    columns = [name + part for name in column_names(card) for part in parts]
    columns = [*_CSV_COLUMNS, *columns, "notes"]
    rows = []
    for name, row in zip(row_names(card), card.rows, strict=True):
        cells: list[object] = [name, row.metric.name, row.protocol.id, row.protocol.item_count]
        for cell in row.cells:
            cells += [cell.score.value, cell.score.low, cell.score.high] if cell.job else ["", "", ""]
            cells += [cell.difference.value, _TREND_WORDS[cell.trend]] if cell.trend else ["", ""]
        rows.append(dict(zip(columns, [*cells, " ".join(_notes(card, row))], strict=True)))
    return "".join(csv_lines(columns, rows))
