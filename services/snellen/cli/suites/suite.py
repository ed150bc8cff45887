"""`snellen suite`: managing suites."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import connect
from snellen.cli.flags import options
from snellen.cli.flags.model_flags import ACCESS, ModelFlags, with_model_flags
from snellen.cli.flags.option_sets import with_options
from snellen.cli.flags.options import Json
from snellen.cli.jobs.job import WithDraws, state_word
from snellen.cli.suites.following import Ending, finish
from snellen.cli.suites.suite_file import read_suite_file
from snellen.client import Suite
from snellen.core.errors import InvalidArgument
from snellen.reports.layout import Section
from snellen.v1.suites_pb2 import JobAccess, ListSuitesResponse

SuiteArgument = Annotated[str, typer.Argument(metavar="SUITE", help="A suite's id.")]


def list_suites(limit: Annotated[int, options.count("How many to list.")] = 20, json: Json = False) -> None:
    """List suites, newest first.

    Example: snellen suite list
    """
    suites = list(islice(connect().suites.list(), limit))
    rows = [
        [
            suite.id,
            state_word(suite.state),
            suite.jobs[0].job.spec.model.name,
            ", ".join(each.name for each in suite.jobs),
            f"{suite.create_time.ToDatetime():%Y-%m-%d %H:%M}",
        ]
        for suite in suites
    ]
    headings = ("Suite", "State", "Model", "Benchmarks", "Created (UTC)")
    output.show_list(ListSuitesResponse(suites=suites), json, headings, rows, "There are none.")


def show(suite: SuiteArgument, json: Json = False) -> None:
    """Show a suite's state, and its jobs'.

    Example: snellen suite show suite-3f9a1c0b7d2e
    """
    output.show(connect().suites.get(suite), json, _sections)


@with_options(Ending, without=["detach"])
def watch(suite: SuiteArgument, *, ending: Ending) -> None:
    """Wait for a suite and print its verdict, as `run` does. An interrupted suite is resumed.

    Example: snellen suite watch suite-3f9a1c0b7d2e -o summary.md
    """
    client = connect()
    found = client.suites.get(suite)
    ending.references = _references_to_save(found, ending.save_references)
    finish(client, found, ending)


def _references_to_save(suite: Suite, suite_file: Path | None) -> dict[str, str]:
    if suite_file is None:
        return {}
    if any(each.job.spec.HasField("gate") or each.job.spec.sample for each in suite.jobs):
        raise InvalidArgument(
            f"{suite.id} has gates or samples, so `snellen run --save-references` did not start it."
        )
    read = read_suite_file(suite_file)
    read.keep_only([each.name for each in suite.jobs])
    return read.references()


def cancel(suite: SuiteArgument, json: Json = False) -> None:
    """Start no more of a suite's calls. Its work is kept, and `suite retry` goes on with it.

    Example: snellen suite cancel suite-3f9a1c0b7d2e
    """
    found = connect().suites.cancel(suite)
    output.show_line(found, json, f"{found.id}: {state_word(found.state)}")


@with_options(Ending)
@with_model_flags(only=ACCESS)
def retry(
    suite: SuiteArgument,
    *,
    model: ModelFlags,
    judge: ModelFlags,
    max_cost: options.MaxCost = None,
    whole: options.Whole = False,
    ending: Ending,
) -> None:
    """Redo only what is missing or unscored in a suite. Options replace its stored keys and limits.

    Example: snellen suite retry suite-3f9a1c0b7d2e --max-cost 20
    """
    client = connect(detached=ending.detach)
    found = client.suites.get(suite)
    ending.references = _references_to_save(found, ending.save_references)
    access = {each.name: JobAccess() for each in found.jobs}
    for flags in (model, judge):
        if (settings := flags.to_access()).ByteSize():
            for name in _callers_of_one_endpoint(found, flags.role):
                getattr(access[name], flags.role).CopyFrom(settings)
    finish(client, client.suites.retry(suite, max_cost=max_cost, access=access, whole=whole), ending)


def _callers_of_one_endpoint(suite: Suite, role: str) -> list[str]:
    """Return the benchmarks that call a model in this role. A new key must not go to several endpoints."""
    models = {each.name: getattr(each.job.spec, role) for each in suite.jobs}
    sources = {name: model.url or model.endpoint or model.local for name, model in models.items()}
    if len(set(sources.values()) - {""}) != 1:
        raise InvalidArgument(
            f"The suite's jobs do not share one {role}. Give each its settings with `snellen job retry`."
        )
    return [name for name, source in sources.items() if source]


def delete(suite: SuiteArgument, with_draws: WithDraws = False, yes: options.Yes = False) -> None:
    """Delete a suite for good, with its jobs.

    Example: snellen suite delete suite-3f9a1c0b7d2e --yes
    """
    options.confirm_deletion(suite, yes)
    print(f"Deleted {', '.join([suite, *connect().suites.delete(suite, with_draws=with_draws)])}")


def _sections(suite: Suite) -> list[Section]:
    lines = []
    if suite.cost or suite.max_cost:
        lines.append(
            f"Cost: {suite.cost:.4g}" + (f" of at most {suite.max_cost:.4g}" if suite.max_cost else "")
        )
    rows = []
    for each in suite.jobs:
        job = each.job
        steps = f"{sum(stage.done for stage in job.stages):,}/{sum(stage.total for stage in job.stages):,}"
        rows.append([each.name, job.id, state_word(job.state), steps, job.error.detail or job.waiting_for])
    columns = {"Benchmark": False, "Job": False, "State": False, "Steps": True, "": False}
    return [Section(f"{suite.id}: {state_word(suite.state)}", lines, columns, rows)]
