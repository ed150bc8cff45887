"""What operators watch and scale on, and answers that stream from hosted models."""

from snellen.migrations.sql import run_file

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    run_file("0004.sql")
