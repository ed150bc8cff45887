"""Lets a migration be written as plain SQL."""

from pathlib import Path

from alembic import op


def run_file(name: str) -> None:
    sql = (Path(__file__).parent / "versions" / name).read_text()
    op.get_bind().exec_driver_sql(sql.replace("%", "%%"))
