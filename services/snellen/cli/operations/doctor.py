"""`snellen doctor`."""

from dataclasses import asdict
from json import dumps

import typer

from snellen.app.doctor import findings
from snellen.cli.common import output
from snellen.cli.common.connect import connect
from snellen.cli.common.exits import Exit
from snellen.cli.flags.options import Json
from snellen.platform.settings import load_settings

_STYLES = {"ok": "green", "warning": "yellow", "failed": "red", "skipped": "dim"}


def doctor(json: Json = False) -> None:
    """Check the database, the broker, each service and each named endpoint, and say what to fix.

    Example: snellen doctor

    With a service's settings it checks everything. With SNELLEN_SERVER it checks what the gateway shows. Each
    endpoint gets one small call. It exits with 4 if anything failed.
    """
    found = []
    for each in findings(load_settings(), connect):
        found.append(each)
        if not json:
            output.print_line(str(each), _STYLES[each.state])
    if json:
        print(dumps({"findings": [asdict(each) for each in found]}, indent=2))
    raise typer.Exit(Exit.FAILED if any(each.state == "failed" for each in found) else Exit.DONE)
