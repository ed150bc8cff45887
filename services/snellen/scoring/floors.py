"""The floor of a leaderboard's table: the most that a control scored in an audit of the same protocol."""

from collections.abc import Sequence

from snellen.core.messages import copy_of, from_dict
from snellen.methods.protocols import set_id
from snellen.methods.sections import SCORE_FIELDS, opened, row_of
from snellen.scoring.store import SQL
from snellen.v1.jobs_pb2 import Protocol
from snellen.v1.leaderboard_pb2 import LeaderboardRow, LeaderboardTable
from snellen.v1.report_pb2 import Report
from snellen.worker.node import Node

_FIELDS = ["answer_length", *SCORE_FIELDS]


async def add_floors(node: Node, tables: Sequence[LeaderboardTable], tenants: Sequence[str]) -> None:
    """Give each table its floor, if one of these tenants has audited its protocol."""
    revisions = [table.protocol.revision for table in tables]
    rows = await SQL["latest_controls"].all(
        node.database, tenants=tenants, revisions=revisions, fields=_FIELDS
    )
    reports = [opened(from_dict(Report, row["summary"])) for row in rows]
    for table in tables:
        metric = table.metric or table.headlines[0].name
        baselines = {row.baseline for row in table.rows}
        alike = [_row(each) for each in reports if _scoring(each.protocol) == _scoring(table.protocol)]
        alike = [
            row for row in alike if metric in row.metrics and (table.metric or row.baseline in baselines)
        ]
        if alike:
            table.floor.CopyFrom(max(alike, key=lambda row: row.metrics[metric].value))


def _scoring(protocol: Protocol) -> str:
    """Hash how a job is scored. A control's score holds for any model's settings and number of repeats."""
    rest = copy_of(protocol)
    rest.ClearField("repeats")
    rest.ClearField("sampling")
    set_id(rest)
    return rest.id


def _row(control: Report) -> LeaderboardRow:
    row = row_of(control)
    row.model = control.spec.control.name
    return row
