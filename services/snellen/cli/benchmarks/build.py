"""`snellen build`: following and reviewing a build."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Literal, NoReturn

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import connect
from snellen.cli.common.exits import Exit
from snellen.cli.flags import options
from snellen.cli.flags.options import Json
from snellen.cli.jobs.progress import Display, fail
from snellen.client import Build, BuildState, Client, Undecided
from snellen.reports import builds
from snellen.reports.builds import review_of, state_of
from snellen.reports.layout import Section
from snellen.v1.builds_pb2 import ListBuildsResponse

BuildArgument = Annotated[str, typer.Argument(metavar="BUILD", help="A build's id.")]
_SHOWN = 30


def _next_steps(build: Build) -> list[str]:
    state = state_of(build)
    sheet = f"{review_of(build)}.csv"
    lines = []
    if state in ("failed", "cancelled") or build.failed_items:
        lines.append(f"To go on: snellen build retry {build.id}")
    if state == "paused" and build.undecided:
        lines += [
            f"In a browser: snellen key link {build.id} NAME   (a link for each reviewer)",
            f"In a sheet:   snellen build export {build.id} {sheet}",
            f"              snellen build import {build.id} {sheet}",
        ]
    if state == "paused":
        lines.append(f"Then:         snellen build continue {build.id}")
    if state in ("running", "interrupted"):
        lines.append(f"To follow it: snellen build watch {build.id}")
    return lines


def _sections(client: Client, build: Build, most: int | None = None) -> list[Section]:
    lists = builds.dropped(build, client.builds.drafts(build.id))
    for section in lists:
        if most and section.rows[most:]:
            section.lines = [f"The first {most} of {len(section.rows):,}. All: snellen build show {build.id}"]
            del section.rows[most:]
    title = f"{build.id}, for {build.spec.benchmark}: {builds.state_of(build)}"
    return [*lists, builds.funnel(build), Section(title, [*builds.outcome(build), *_next_steps(build)])]


def finish(client: Client, build: Build, *, json: bool, detach: bool = False) -> NoReturn:
    """Follow a build until it pauses or ends."""
    if detach:
        output.show_line(build, json, build.id)
        raise typer.Exit
    output.say(f"Build {build.id}")
    display = Display()
    try:
        with display.live():
            build = client.builds.wait(build.id, on_progress=display.show)
    except KeyboardInterrupt:
        output.say(f"\nInterrupted. Its work is kept.\nTo resume: snellen build watch {build.id}")
        raise
    if build.state in (BuildState.BUILD_STATE_FAILED, BuildState.BUILD_STATE_CANCELLED):
        fail(build.error.detail or f"{build.id} was cancelled.", f"snellen build retry {build.id}")
    output.show(build, json, lambda shown: _sections(client, shown, _SHOWN))
    made = build.published or build.spec.HasField("refresh")
    done = build.state == BuildState.BUILD_STATE_FINISHED and made and not build.failed_items
    raise typer.Exit(Exit.DONE if done else Exit.INCONCLUSIVE)


def list_builds(json: Json = False) -> None:
    """List the latest 50 builds, newest first.

    Example: snellen build list
    """
    found = list(islice(connect().builds.list(), 50))
    rows = [
        [b.id, state_of(b), b.spec.benchmark, f"{b.create_time.ToDatetime():%Y-%m-%d %H:%M}"] for b in found
    ]
    headings = ("Build", "State", "Benchmark", "Created (UTC)")
    output.show_list(ListBuildsResponse(builds=found), json, headings, rows, "There are none.")


def show(build: BuildArgument, json: Json = False) -> None:
    """Show a build's funnel, and every image and rubric that it dropped, with the reason.

    Example: snellen build show build-3f9a1c0b7d2e
    """
    client = connect()
    output.show(client.builds.get(build), json, lambda found: _sections(client, found))


def watch(build: BuildArgument, json: Json = False) -> None:
    """Wait until a build pauses or ends. An interrupted one is resumed.

    Example: snellen build watch build-3f9a1c0b7d2e
    """
    client = connect()
    finish(client, client.builds.get(build), json=json)


def cancel(build: BuildArgument, json: Json = False) -> None:
    """Start no more of a build's calls. Its work is kept, and `build retry` goes on with it.

    Example: snellen build cancel build-3f9a1c0b7d2e
    """
    found = connect().builds.cancel(build)
    output.show_line(found, json, f"{found.id}: {state_of(found)}")


def retry(
    build: BuildArgument, max_cost: options.MaxCost = None, detach: options.Detach = False, json: Json = False
) -> None:
    """Go on with a build that failed or was cancelled, and take up the images whose calls failed.

    Example: snellen build retry build-3f9a1c0b7d2e --max-cost 20
    """
    client = connect(detached=detach)
    finish(client, client.builds.retry(build, max_cost=max_cost), json=json, detach=detach)


def delete(build: BuildArgument, yes: options.Yes = False) -> None:
    """Delete a build for good, with its calls and reviews. What it published stays.

    Example: snellen build delete build-3f9a1c0b7d2e --yes
    """
    options.confirm_deletion(build, yes)
    connect().builds.delete(build)
    print(f"Deleted {build}")


def export(
    build: BuildArgument, file: Annotated[Path, typer.Argument(help="The CSV file to write.")]
) -> None:
    """Write the captions or rubrics that wait for review to a sheet.

    Example: snellen build export build-3f9a1c0b7d2e captions.csv
    """
    connect().builds.export_sheet(build, file)
    output.say(f"Wrote {file}. Put accept or reject under `decision`, and edit the text where it needs it.")


def import_sheet(
    build: BuildArgument,
    file: Annotated[Path, typer.Argument(help="The sheet, as CSV or xlsx.")],
    reviewer: Annotated[
        str, typer.Option(metavar="NAME", help="Who decided.  [default: the key's name, else yours]")
    ] = "",
    json: Json = False,
) -> None:
    """Store a sheet's decisions, all or none. They can be changed until `build continue`.

    Example: snellen build import build-3f9a1c0b7d2e captions.csv
    """
    found = connect().builds.import_sheet(build, file, reviewer=reviewer or options.user_name())
    counts = f"Images with a decision: {found.decided:,}; without: {found.undecided:,}."
    output.show_line(found, json, f"{counts}\nTo go on: snellen build continue {found.id}")


def continue_build(
    build: BuildArgument,
    undecided: Annotated[
        Literal["drop", "keep"] | None,
        typer.Option(help="Drop the images with no decision, or keep them as they are."),
    ] = None,
    detach: options.Detach = False,
    json: Json = False,
) -> None:
    """End a build's pause for review. Rubrics that nobody accepted are marked model-labelled.

    Example: snellen build continue build-3f9a1c0b7d2e
    """
    rest = Undecided.Value(f"UNDECIDED_{(undecided or 'unspecified').upper()}")
    client = connect(detached=detach)
    if (found := client.builds.get(build)).review:
        found = client.builds.end_review(build, found.review, undecided=rest)
    finish(client, found, json=json, detach=detach)
