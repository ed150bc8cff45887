"""`snellen report`, and the reports that other commands end with.

Each form imports what it needs, since JSON needs none of the methods and their statistics.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import connect, is_file, is_suite_id
from snellen.cli.common.output import Format
from snellen.cli.flags import options
from snellen.client import Calibration, Client, ItemResult, Report, SuiteReport
from snellen.core.errors import InvalidArgument, PermissionDenied
from snellen.core.messages import copy_of
from snellen.formats.job_file import read_job_file
from snellen.reports.layout import Section

PicturesOf = Callable[[str], Sequence[bytes]]


def report(
    job: Annotated[
        str, typer.Argument(metavar="JOB", help="A job's id or label, an exported file, or a suite's id.")
    ],
    form: Annotated[
        Format | None, typer.Option("--format", help="[default: by the file's name, else text]")
    ] = None,
    file: options.OutputFile = None,
    by: options.By = None,
    json: options.Json = False,
) -> None:
    """Print a finished job's report. CSV, JUnit and HTML also have each item.

    \b
    Examples:
      snellen report production --format html -o report.html
      snellen report production.jsonl.gz --by level
    """
    form = form or output.format_for(file, json)
    if is_suite_id(job):
        if by:
            raise InvalidArgument("--by slices one job's report. `snellen suite show` lists a suite's jobs.")
        check_suite_format(form)
        client = connect()
        show_suite(client, client.suites.get_report(job), form, file)
    elif is_file(job):  # which needs no server, and holds no images
        from snellen.scoring.finished_jobs import ExportedJob
        from snellen.scoring.slices import add_asked

        exported = read_job_file(Path(job))
        asyncio.run(add_asked(ExportedJob(exported), [*(by or []), *_default_keys(exported.report, form)]))
        show_job(exported.report, form, file, exported.results)
    else:
        client = connect()
        found = client.get_report(job, by=by or [])
        if keys := _default_keys(found, form):
            found = client.get_report(found.job, by=list(dict.fromkeys([*(by or []), *keys])))
        calibrations = list(client.calibrations.list(found.job))
        results = client.list_item_results(found.job)
        show_job(found, form, file, results, pictures_in(client, found), calibrations)


def _default_keys(found: Report, form: Format) -> list[str]:
    """An HTML report cannot ask for more slices, so it has them all. `tag` means the rubrics' tags."""
    return [key for key in found.metadata_keys if key != "tag"] if form == Format.html else []


def pictures_in(client: Client, found: Report) -> PicturesOf:
    """Return a function that fetches the pictures of one of the job's images, by its hash."""
    return lambda sha: [picture.data for picture in client.get_image(found.protocol.revision, sha).pictures]


def show_job(
    found: Report,
    form: Format,
    file: Path | None = None,
    results: Iterable[ItemResult] = (),
    pictures_of: PicturesOf = lambda _: [],
    calibrations: Sequence[Calibration] = (),
) -> None:
    if form == Format.json:
        output.write_json(found, file)
        return
    from snellen.reports import junit, markdown, sheet

    if form == Format.text and not file:
        _print_report(found, calibrations)
    elif form == Format.csv:
        output.write(sheet.render(found, results), file)
    elif form == Format.junit:
        output.write([junit.render(found, results)], file)
    elif form == Format.html:
        from snellen.reports import page

        output.write([page.render(found, results, pictures_of, calibrations)], file)
    else:
        output.write([markdown.render(found, calibrations)], file)


def _print_report(found: Report, calibrations: Sequence[Calibration]) -> None:
    """Print a report with the gate last, where a long output leaves it on the screen."""
    from snellen.reports.calibration import report_sections
    from snellen.reports.sections import cautions, title_of

    sections = [section for section in report_sections(found, calibrations) if not section.detail]
    sections.sort(key=lambda section: (section.title in output.VERDICT_STYLES, "got worse" in section.title))
    if found.image_warnings:
        output.print_line("\n".join(found.image_warnings) + "\n", "yellow")
    output.print_sections([Section(title_of(found), [found.job]), *sections])
    if lines := cautions(found):
        output.print_line("\n" + "\n".join(lines), "yellow")


def check_suite_format(form: Format) -> None:
    if form == Format.csv:
        raise InvalidArgument("A suite's report has no CSV form. Each of its jobs' reports has.")


def show_suite(client: Client, found: SuiteReport, form: Format, file: Path | None = None) -> None:
    if form == Format.json:
        output.write_json(found, file)
        return
    from snellen.reports import junit, markdown, suites

    def results_in(each: Report) -> Iterator[ItemResult]:
        with suppress(PermissionDenied):  # one job's may be withheld, and the others are still to be shown
            yield from client.list_item_results(each.job)

    if form == Format.text and not file:  # with the verdict last, as for a job
        heading = Section(suites.suite_title(found), [found.suite])
        output.print_sections([heading, *suites.trouble_sections(found), suites.overview(found)])
        if lines := suites.suite_cautions(found):
            output.print_line("\n" + "\n".join(lines), "yellow")
    elif form == Format.junit:
        output.write([junit.render_suite(found, results_in)], file)
    elif form == Format.html:
        from snellen.reports import page

        sliced = copy_of(found)
        for each in sliced.reports.values():
            if keys := _default_keys(each, form):
                each.CopyFrom(client.get_report(each.job, by=keys))
        output.write([page.render_suite(sliced, results_in, partial(pictures_in, client))], file)
    else:
        output.write([markdown.render_suite(found)], file)
