"""`snellen job`."""

from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from snellen.cli.common import output
from snellen.cli.common.connect import connect
from snellen.cli.flags import options
from snellen.cli.flags.model_flags import ACCESS, ModelFlags, with_model_flags
from snellen.cli.flags.options import JobArgument, Json
from snellen.cli.jobs.progress import finish
from snellen.client import Client, Job, JobState
from snellen.core.errors import InvalidArgument
from snellen.core.wording import how_many
from snellen.reports.layout import Section
from snellen.v1.jobs_pb2 import DeleteJobsResponse, ListJobsResponse

WithDraws = Annotated[
    bool, typer.Option("--with-draws", help="Also delete the draws, with people's labels and calibrations.")
]
State = Literal["running", "finished", "failed", "cancelled", "interrupted"]


def _state_filter(state: State | None) -> "JobState.ValueType":
    return JobState.Value(f"JOB_STATE_{(state or 'unspecified').upper()}")


def state_word(state: "JobState.ValueType") -> str:
    return JobState.Name(state).removeprefix("JOB_STATE_").lower()


def _model(job: Job) -> str:
    return f"{job.spec.model.name} {job.spec.model_version}".strip()


def list_jobs(
    benchmark: Annotated[str, typer.Option(metavar="NAME", help="Only jobs on this benchmark.")] = "",
    state: Annotated[State | None, typer.Option(help="Only jobs in this state.")] = None,
    limit: Annotated[int, options.count("How many to list.")] = 50,
    with_audits: Annotated[bool, typer.Option("--with-audits", help="Also the jobs of audits.")] = False,
    json: Json = False,
) -> None:
    """List jobs, newest first.

    Example: snellen job list --state failed
    """
    found = connect().list_jobs(benchmark=benchmark, state=_state_filter(state), with_audits=with_audits)
    jobs = list(islice(found, limit))
    rows = [
        [
            job.id,
            state_word(job.state),
            _model(job),
            job.spec.benchmark.partition("@")[0]
            + (f" (sample of {job.spec.sample:,})" if job.spec.sample else ""),
            ", ".join(job.labels),
            f"{job.create_time.ToDatetime():%Y-%m-%d %H:%M}",
        ]
        for job in jobs
    ]
    headings = ("Job", "State", "Model", "Benchmark", "Labels", "Created (UTC)")
    output.show_list(ListJobsResponse(jobs=jobs), json, headings, rows, "There are no such jobs.")


def _sections(job: Job) -> list[Section]:
    from snellen.reports.sections import STAGE_NAMES

    state = state_word(job.state)
    commands = {"finished": "report", "failed": "job retry", "cancelled": "job retry"}
    facts = {
        "Model": _model(job),
        "Benchmark": job.spec.benchmark,
        "Sample": job.spec.sample and f"{job.spec.sample:,} of {job.protocol.item_count:,} items",
        "Judge": job.protocol.judge,
        "Baseline": job.spec.baseline.name,
        "Labels": ", ".join(job.labels),
        "Continues": job.parent_job,
        "Continued by": job.superseded_by,
        "Public": "yes" if job.published else "",
        "Webhook": job.webhook_status,
        "Error": job.error.detail,
        "Waiting for": job.waiting_for,
        "Warnings": " ".join(job.warnings),
        "Next": f"snellen {commands.get(state, 'job watch')} {job.id}",
    }
    stages = Section(
        "",
        columns={"Stage": False, "Done": True, "Failed": True, "Total": True},
        rows=[
            [STAGE_NAMES.get(s.name, s.name), f"{s.done:,}", f"{s.failed:,}", f"{s.total:,}"]
            for s in job.stages
        ],
    )
    return [Section(f"{job.id}: {state}", [f"{k}: {v}" for k, v in facts.items() if v]), stages]


def show(job: JobArgument, json: Json = False) -> None:
    """Show a job's state, settings and progress.

    Example: snellen job show production
    """
    output.show(connect().get_job(job), json, _sections)


def watch(job: JobArgument, json: Json = False) -> None:
    """Wait for a job and print its report, as `eval` does. An interrupted job is resumed.

    Example: snellen job watch job-3f9a1c0b7d2e
    """
    client = connect()
    finish(client, client.get_job(job), json=json)


def cancel(job: JobArgument, json: Json = False) -> None:
    """Start no more of a job's calls. Its work is kept, and `job retry` goes on with it.

    Example: snellen job cancel job-3f9a1c0b7d2e
    """
    found = connect().cancel_job(job)
    output.show_line(found, json, f"{found.id}: {state_word(found.state)}")


@with_model_flags(only=ACCESS)
def retry(
    job: JobArgument,
    *,
    model: ModelFlags,
    judge: ModelFlags,
    baseline: ModelFlags,
    max_cost: options.MaxCost = None,
    whole: options.Whole = False,
    detach: options.Detach = False,
    json: Json = False,
) -> None:
    """Redo only what is missing or unscored. Options replace the job's stored keys and limits.

    Example: snellen job retry job-3f9a1c0b7d2e --api-key-env NEW_KEY

    Each option from --api-key-env to --timeout also exists for the judge and for the baseline.
    """
    access = {each.role: each.to_access() for each in (model, judge, baseline)}
    client = connect(detached=detach)
    before = client.get_job(job)
    if before.superseded_by:  # this returns the latest job, or refuses one that has another model
        before = client.retry_job(before.id, max_cost=max_cost, whole=whole, **access)
    after = client.retry_job(before.id, max_cost=max_cost, whole=whole, **access)
    if after.id == before.id and state_word(before.state) == "finished":
        output.say(f"{before.id} has no calls to redo.")
    finish(client, after, json=json, detach=detach)


def label(
    job: JobArgument,
    label: Annotated[str, typer.Argument(help="Such as `production`. It moves from any job that has it.")],
    remove: Annotated[bool, typer.Option("--remove", help="Take the label off instead.")] = False,
    json: Json = False,
) -> None:
    """Give a job a name that other commands take in place of its id.

    Example: snellen job label job-3f9a1c0b7d2e production
    """
    found = connect().label_job(job, label, remove=remove)
    output.show_line(found, json, f"{found.id}: {', '.join(found.labels) or 'no labels'}")


def export(
    job: JobArgument,
    file: Annotated[Path, typer.Argument(help="Where to write it. A name that ends in .gz is compressed.")],
) -> None:
    """Write a finished job to a file that `--against` and `compare` take on any machine.

    Example: snellen job export production production.jsonl.gz
    """
    connect().export_job(job, file)
    output.say(f"Wrote {file}")


def publish(
    job: JobArgument,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take it off instead.")] = False,
    json: Json = False,
) -> None:
    """Put a finished job's totals on its benchmark's public leaderboard.

    Example: snellen job publish job-3f9a1c0b7d2e
    """
    client = connect()
    found = client.publish_job(job, withdraw=withdraw)
    said = _standing_in_public(client, found) if found.published else f"{found.id} is not public."
    output.show_line(found, json, said)


def _standing_in_public(client: Client, job: Job) -> str:
    board = client.get_leaderboard(job.spec.benchmark, only_published=True)
    if any(row.job == job.id for table in board.tables for row in table.rows):
        return f"{job.id} is now on the public leaderboard."
    return f"{job.id} is now public, but the leaderboard shows a later job of {_model(job)} in its place."


def delete(
    job: Annotated[str | None, typer.Argument(metavar="JOB", help="A job's id or label.")] = None,
    benchmark: Annotated[str | None, typer.Option(metavar="NAME", help="The jobs on this benchmark.")] = None,
    state: Annotated[State | None, typer.Option(help="The jobs in this state.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The jobs of this model.")] = None,
    older_than: Annotated[
        int | None, typer.Option(min=0, max=36_500, metavar="DAYS", help="The jobs that began before then.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what the filters match.")] = False,
    with_draws: WithDraws = False,
    yes: options.Yes = False,
    json: Json = False,
) -> None:
    """Delete jobs for good, with their answers, their keys, and their batches at the vendor.

    \b
    Examples:
      snellen job delete job-3f9a1c0b7d2e --yes
      snellen job delete --benchmark invoices --state failed --older-than 30 --dry-run

    A job must match every filter. Filters keep jobs that are labelled, published or in use, and say why.
    """
    filters = [each for each in (benchmark, state, model, older_than) if each is not None]
    if "" in filters:  # such as an unset shell variable, which must not widen what is deleted
        raise InvalidArgument("A filter is empty.")
    if (job is None) == (not filters) or (dry_run if job else with_draws):
        raise InvalidArgument(
            "Name one job, or else give filters: --benchmark, --state, --model or --older-than. "
            "--dry-run goes with filters, and --with-draws with one job."
        )
    client = connect()
    delete_matching = partial(
        client.delete_jobs,
        benchmark=benchmark or "",
        state=_state_filter(state),
        model=model or "",
        created_before=datetime.now(UTC) - timedelta(days=older_than) if older_than is not None else None,
    )
    if job is not None:
        options.confirm_deletion(job, yes)
        deleted = DeleteJobsResponse(deleted_jobs=client.delete_job(job, with_draws=with_draws))
    elif (deleted := delete_matching(dry_run=True)).deleted_jobs and not dry_run:
        options.confirm_deletion(how_many(len(deleted.deleted_jobs), "job"), yes)
        deleted = delete_matching()
    lines = [f"{'Would delete' if dry_run else 'Deleted'} {', '.join(deleted.deleted_jobs) or 'no job'}"]
    lines += [f"Kept {kept.job}. {kept.detail}" for kept in deleted.kept_jobs]
    output.show_line(deleted, json, "\n".join(lines))
