"""Follows a job on stderr, then prints its report and gives its exit code."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn

import typer
from rich import progress
from rich.console import RenderableType
from rich.text import Text

from snellen.cli.common import output
from snellen.cli.common.exits import Exit
from snellen.cli.common.output import console, format_for, say
from snellen.cli.jobs.report import show_job
from snellen.client import Build, Client, Job, JobFailed, JobState, Report, SuiteReport
from snellen.v1 import report_pb2

_LOG_SECONDS = 15
_GATE_EXITS = {report_pb2.GATE_VERDICT_PASSED: Exit.DONE, report_pb2.GATE_VERDICT_FAILED: Exit.GATE_FAILED}


class _Title(progress.ProgressColumn):
    def render(self, task: progress.Task) -> Text:
        # These import every method, and a short job in a log shows no stage.
        from snellen.reports.builds import STEP_NAMES
        from snellen.reports.sections import STAGE_NAMES

        return Text((STEP_NAMES | STAGE_NAMES).get(task.description, task.description))


class _Bars(progress.Progress):
    """A bar for each stage, and under them what the job is waiting for."""

    footer = Text()

    def get_renderables(self) -> Iterator[RenderableType]:
        yield from super().get_renderables()
        if self.footer:
            yield self.footer


class Display:
    """Shows progress as bars on a terminal, and as a line now and then in a log."""

    def __init__(self) -> None:
        self.bars = _Bars(
            _Title(),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[counts]}", style="progress.download", justify="right"),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            progress.TextColumn("{task.fields[in_flight]}", style="dim"),
            progress.TextColumn("{task.fields[failed]}", style="yellow", markup=False),
            console=console(stderr=True),
            disable=not console(stderr=True).is_terminal,
            redirect_stdout=False,
            refresh_per_second=4,
            speed_estimate_period=180,
        )
        self._tasks: dict[str, progress.TaskID] = {}
        self._warnings_said: set[str] = set()
        self._was_waiting = False
        self._last_line_time = time.monotonic()

    def live(self) -> AbstractContextManager[object]:
        """Return a context in which the bars are on the screen."""
        return nullcontext() if self.bars.disable else self.bars

    def show(self, job: Job | Build) -> None:
        for warning in job.warnings:
            if warning not in self._warnings_said:
                self._warnings_said.add(warning)
                output.warn([warning])
        self._update_bars(job)
        if self.bars.disable:
            self._log(job)

    def _update_bars(self, job: Job | Build) -> None:
        waiting = Text(f"Waiting. {output.plain(job.waiting_for)}", style="yellow")
        self.bars.footer = waiting if job.waiting_for else Text(_pace(job), style="dim")
        for stage in job.stages:
            fields: dict[str, Any] = {
                "total": stage.total,
                "completed": stage.done + stage.failed,
                "counts": f"{stage.done:,}/{stage.total:,}",
                "in_flight": f"{stage.in_flight:,} in flight" if stage.in_flight else "",
                "failed": f"{stage.failed:,} failed" if stage.failed else "",
            }
            if stage.name in self._tasks:
                self.bars.update(self._tasks[stage.name], **fields)
            else:
                self._tasks[stage.name] = self.bars.add_task(stage.name, **fields)

    def _log(self, job: Job | Build) -> None:
        """Write a line when one is due, and at once when the job starts to wait."""
        now = time.monotonic()
        starts_waiting = bool(job.waiting_for) and not self._was_waiting
        self._was_waiting = bool(job.waiting_for)
        if not starts_waiting and now - self._last_line_time < _LOG_SECONDS:
            return
        self._last_line_time = now
        shown = [task for task in self.bars.tasks if not task.finished or task.fields["failed"]]
        if line := "; ".join(_describe(task, estimate=not job.waiting_for) for task in shown):
            say(f"{line}. {_pace(job)}" if _pace(job) else line)
        if job.waiting_for:
            say(f"Waiting. {job.waiting_for}", "yellow")


def _describe(task: progress.Task, *, estimate: bool) -> str:
    fields = task.fields
    parts = [f"{_Title().render(task)} {fields['counts']}", fields["in_flight"], fields["failed"]]
    if estimate and task.time_remaining:
        parts.append(f"{task.time_remaining:,.0f} s left")
    return ", ".join(filter(None, parts))


def _pace(job: Job | Build) -> str:
    """Return which endpoint holds the job back, if calls are waiting for one."""
    if not isinstance(job, Job) or not job.slowest_role or job.waiting_for:
        return ""
    return f"The {job.slowest_role} sets the pace."


def follow(client: Client, job: Job) -> Report:
    display = Display()
    if job.state != JobState.JOB_STATE_FINISHED:
        say(f"Job {job.id}")
    elif job.superseded_by:
        say(f"{job.id} is continued by {job.superseded_by}. This is the earlier report.", "yellow")
    try:
        with nullcontext() if job.state == JobState.JOB_STATE_FINISHED else display.live():
            return client.wait(job.id, on_progress=display.show)
    except KeyboardInterrupt:
        say(f"\nInterrupted. Its work is kept.\nTo resume: snellen job watch {job.id}")
        say(f"To cancel: snellen job cancel {job.id}")
        raise
    except JobFailed as error:
        fail(error, f"snellen job retry {job.id}")


def fail(why: object, command: str) -> NoReturn:
    """End a command whose job, suite or build has stopped, with the command that goes on."""
    say(f"Error: {why}", "red")
    say(f"Its work is kept. To go on: {command}")
    raise typer.Exit(Exit.FAILED)


def gate_exit(gate: report_pb2.Gate | SuiteReport) -> Exit:
    return _GATE_EXITS.get(gate.verdict, Exit.INCONCLUSIVE)


def finish(client: Client, job: Job, *, json: bool, detach: bool = False) -> NoReturn:
    if detach:
        output.warn(job.warnings)
        output.show_line(job, json, job.id)
        raise typer.Exit
    report = follow(client, job)
    show_job(report, format_for(None, json))
    code = gate_exit(report.gate) if report.HasField("gate") else Exit.DONE
    if report.spec.sample:
        say(f"To go on to all the items: snellen job retry {report.job} --whole")
    if not report.complete:
        if report.coverage < report.spec.min_coverage:
            is_edited = any("scorer_changed" in section.unscored_causes for section in report.methods)
            command = f"snellen {'rejudge' if is_edited else 'job retry'} {report.job}"
            say(f"Only {report.coverage:.1%} was scored. To redo the rest: {command}", "yellow")
        code = code or Exit.INCONCLUSIVE
    raise typer.Exit(code)
