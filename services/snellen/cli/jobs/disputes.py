"""Disputed verdicts: `snellen job flag`, `flags`, `resolve` and `override`."""

from typing import Annotated

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import connect
from snellen.cli.flags.options import JobArgument, Json, user_name
from snellen.cli.jobs.progress import finish
from snellen.client import Flag, Override
from snellen.v1.jobs_pb2 import ListFlagsResponse

Item = Annotated[str, typer.Argument(help="The item's id.")]
Rubric = Annotated[str, typer.Argument(help="The rubric's id, such as M1.")]
Sample = Annotated[int, typer.Option(min=0, max=99, metavar="N", help="Which repeat, from 0.")]


def _show(message: Flag | ListFlagsResponse, json: bool, flags: list[Flag]) -> None:
    rows = [
        [f.id, f.tenant, f.job, f"{f.item_id} #{f.sample} {f.rubric_id}", f.reason, f.resolution or "open"]
        for f in flags
    ]
    headings = ("Flag", "Tenant", "Job", "Verdict", "Reason", "Resolution")
    output.show_list(message, json, headings, rows, "There are no flags.")


def flag(
    job: JobArgument,
    item: Item,
    rubric: Rubric,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the verdict is wrong.")],
    sample: Sample = 0,
    json: Json = False,
) -> None:
    """Ask the operator to look at a verdict.

    Example: snellen job flag job-3f9a1c0b7d2e invoice-7 M2 --reason "The total is given in words"
    """
    asked = Flag(job=job, item_id=item, sample=sample, rubric_id=rubric, reason=reason)
    made = connect().flag_verdict(asked)
    _show(made, json, [made])


def flags(
    only_open: Annotated[bool, typer.Option("--open", help="Only those with no answer yet.")] = False,
    json: Json = False,
) -> None:
    """List your flags, or as an operator every tenant's.

    Example: snellen job flags --open
    """
    found = list(connect().list_flags(only_open=only_open))
    _show(ListFlagsResponse(flags=found), json, found)


def resolve(
    flag: Annotated[str, typer.Argument(help="The flag's id.")],
    resolution: Annotated[str, typer.Argument(help="Your answer, which its tenant sees.")],
    json: Json = False,
) -> None:
    """Close a flag and leave its verdict as it is. `job override`, with SNELLEN_TENANT set, changes it.

    Example: snellen job resolve flag-7c1d22e09a41 "The rubric asks for the figure"
    """
    found = connect().admin.resolve_flag(flag, resolution)
    _show(found, json, [found])


def override(
    job: JobArgument,
    item: Item,
    rubric: Rubric,
    met: Annotated[bool, typer.Option("--met/--not-met", help="The right verdict.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. The report shows it.")],
    author: Annotated[
        str, typer.Option(metavar="NAME", help="Who.  [default: your key's name, else your user name]")
    ] = "",
    sample: Sample = 0,
    json: Json = False,
) -> None:
    """Correct one verdict. A report never changes, so this makes a new job, with no calls.

    Example: snellen job override production invoice-7 M2 --met --reason "The total is given in words"
    """
    author = author or user_name()
    change = Override(item_id=item, sample=sample, rubric_id=rubric, met=met, reason=reason, author=author)
    client = connect()
    finish(client, client.override_verdict(job, change), json=json)
