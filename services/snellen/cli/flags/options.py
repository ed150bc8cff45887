"""Arguments and options that several commands have."""

import getpass
import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from snellen.core import limits
from snellen.core.errors import InvalidArgument

JSON_HELP = "Print one JSON document."
DETACH_HELP = "Print the job's id and return. Needs a server or `snellen up`."
Json = Annotated[bool, typer.Option("--json", help=JSON_HELP)]
JobArgument = Annotated[str, typer.Argument(metavar="JOB", help="A job's id or label.")]
BenchmarkArgument = Annotated[str, typer.Argument(metavar="BENCHMARK", help="NAME or NAME@REVISION.")]
Detach = Annotated[bool, typer.Option("--detach", help=DETACH_HELP)]
RequestId = Annotated[
    str,
    typer.Option(metavar="ID", help="The same id with the same arguments resumes or returns the same job."),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Print the calls that would be made and their cost, and make none.")
]

TOLERANCE_HELP = "The largest drop that passes the gate, as a share: 0.02 is two points."
VARY_HELP = "A setting, such as temperature, that is meant to differ from the reference's."
MAX_RATIO_HELP = "Fail if latency, tokens or cost is over X times the reference's: cost=1.5."
METRIC_HELP = "The gate's metric.  [default: the headline]"
JUDGE_PROMPT_HELP = (
    "A judge's prompt with {answer} and {rubrics}, or with {answer_a} and {answer_b}. May be given twice."
)
ORDERS_HELP = "1 judges only the order with the baseline first."
FRESH_HELP = "Ask the judge even where a verdict is cached."
MAX_COST_HELP = "Stop, resumably, at this cost. 0 means no limit."

Tolerance = Annotated[float | None, typer.Option(metavar="T", help=TOLERANCE_HELP)]
GateMetric = Annotated[str, typer.Option(metavar="NAME", help=METRIC_HELP)]
JudgePrompt = Annotated[list[Path] | None, typer.Option(metavar="FILE", help=JUDGE_PROMPT_HELP)]
Orders = Annotated[int | None, typer.Option(min=1, max=2, metavar="N", help=ORDERS_HELP)]
Fresh = Annotated[bool, typer.Option("--fresh-verdicts", help=FRESH_HELP)]
MaxCost = Annotated[float | None, typer.Option(metavar="X", help=MAX_COST_HELP)]
By = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY", help="Slice by domain, tag or a column of the items' metadata. May be repeated."
    ),
]
Whole = Annotated[
    bool, typer.Option("--whole", help="Go on from a sample to all items, keeping its answers.")
]
OutputFile = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: stdout]")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]


def confirm_deletion(what: str, yes: bool) -> None:
    if not (yes or (sys.stdin.isatty() and typer.confirm(f"Delete {what} for good?", err=True))):
        raise InvalidArgument("Nothing was deleted. Confirm with --yes.")


def positive(value: int | None) -> int | None:
    """Refuse a number below 1 or too large to send. Each setting's real limit is the server's to state."""
    if value is not None and not 0 < value < 2**31:
        raise typer.BadParameter(f"{value} is too large." if value > 0 else "It must be at least 1.")
    return value


def count(text: str, *flags: str) -> Any:
    """Declare an option that takes a number from 1 up."""
    return typer.Option(*flags, callback=positive, metavar="N", help=text)


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # the account has no name
        return ""


def pairs(flag: str, entries: list[str] | None, marks: str = "=") -> dict[str, str]:
    """Read NAME=VALUE entries. An error does not repeat one, since it may hold a secret."""
    found = {}
    for entry in entries or ():
        cut = min((entry.index(mark) for mark in marks if mark in entry), default=0)
        if not cut:
            raise InvalidArgument(f"{flag} takes NAME{marks[0]}VALUE.")
        found[entry[:cut].strip()] = entry[cut + 1 :].strip()
    return found


def ratios(entries: list[str] | None) -> dict[str, float]:
    try:
        return {name: float(text) for name, text in pairs("--max-ratio", entries).items()}
    except ValueError:
        raise InvalidArgument("--max-ratio takes a number, as in cost=1.5.") from None


def from_environment(flag: str, variable: str) -> str:
    """Return the secret in the environment variable that a flag names."""
    if value := os.environ.get(variable, "").strip():
        return value
    # What does not look like a variable's name may be the secret itself.
    which = variable if re.fullmatch(r"[A-Z_][A-Z0-9_]{0,60}", variable) else "that name"
    raise InvalidArgument(f"{flag} names an environment variable, but {which} is not set or is empty.")


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(limits.MIB + 1)
    if len(data) > limits.MIB:
        raise InvalidArgument(f"{path} is over the limit of 1 MiB.")
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeError:
        raise InvalidArgument(f"{path} is not UTF-8 text.") from None
    return text.replace("\r\n", "\n")
