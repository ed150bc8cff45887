"""The `snellen` command. It imports only the command that is asked for, so that `--help` is quick."""

import atexit
import gc
import io
import os
import signal
import sys
import traceback
from collections.abc import Collection
from functools import partial
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from snellen import __version__
from snellen.cli.common.exits import Exit, at_end, exit_for
from snellen.cli.flags.option_sets import CommandWithHeadings
from snellen.core.errors import InvalidArgument, SnellenError
from snellen.core.lost_output import tolerate_lost_output
from snellen.core.text import storable

_HELP = """Evaluates vision-language models: scores with intervals, Elo reports and a release gate.

\b
Examples:
  snellen demo
  snellen eval sample --url http://localhost:8000/v1 --model my-model --judge local
  snellen run snellen.toml

\b
Exit codes: 0 done or gate passed, 1 gate failed, 2 bad usage or input,
3 inconclusive or incomplete, 4 the job, an endpoint or the server failed.
"""
# Each command's summary and, unless it is a group, its function under snellen.cli.
COMMANDS = {
    "eval": ("Evaluate a model on one benchmark.", "jobs.evaluate.evaluate"),
    "run": ("Run every benchmark of a suite file, for one verdict.", "suites.run.run"),
    "init": ("Write a suite file to start from.", "suites.run.init"),
    "demo": ("Watch the gate catch a broken checkpoint.", "operations.demo.demo"),
    "recipes": ("List the published benchmarks that have a recipe.", "benchmarks.recipes.list_recipes"),
    "report": ("Print a finished job's report.", "jobs.report.report"),
    "compare": ("Run the release gate on two finished jobs.", "jobs.compare.compare"),
    "rejudge": ("Score a job's stored answers again.", "jobs.evaluate.rejudge"),
    "leaderboard": ("Rank a benchmark's jobs.", "ratings.leaderboard.leaderboard"),
    "history": ("Plot each model's score by checkpoint.", "ratings.leaderboard.history"),
    "card": ("Make a table of benchmarks by checkpoints.", "ratings.leaderboard.card"),
    "rate": ("Rate models from votes or judgements.", "ratings.rate.rate"),
    "correlate": ("Say how well two leaderboards agree.", "ratings.rate.correlate"),
    "up": ("Keep the embedded stack running, with its pages.", "operations.serve.up"),
    "serve": ("Run services against RabbitMQ and Postgres.", "operations.serve.serve"),
    "migrate": ("Bring a served database up to date.", "operations.maintain.migrate"),
    "doctor": ("Check a deployment, and say what to fix.", "operations.doctor.doctor"),
    "prune": ("Delete old jobs, builds and unused images.", "operations.maintain.prune"),
    "audit": ("Show who changed what, and who was denied.", "operations.admin.list_events"),
    "reencrypt": ("Put stored credentials under a new secret key.", "operations.maintain.reencrypt"),
    "job": ("Follow, stop, resume, label and correct jobs.", ""),
    "suite": ("Follow, stop and resume the suites that `run` starts.", ""),
    "benchmark": ("Import, build, inspect and check benchmarks.", ""),
    "arena": ("Run the arena: its models, votes and voters.", ""),
    "build": ("Follow, review, stop and resume a benchmark's build.", ""),
    "endpoint": ("Name and try endpoints.", ""),
    "judge": ("Measure a judge against people, and correct its scores.", ""),
    "export": ("Write data in the papers' layouts, or to MLflow.", ""),
    "tenant": ("Manage tenants and their quotas.", ""),
    "key": ("Manage API keys.", ""),
}
# A group, a module and its functions. A function's name up to the first underscore is its word in the group.
_GROUPS = (
    ("job", "jobs.job", "list_jobs show watch cancel retry label export publish delete"),
    ("job", "jobs.disputes", "flag flags resolve override"),
    ("suite", "suites.suite", "list_suites show watch cancel retry delete"),
    ("benchmark", "benchmarks.benchmark", "import_benchmark list_benchmarks show set_defaults delete check"),
    ("benchmark", "benchmarks.audit", "audit trim"),
    ("benchmark", "benchmarks.benchmark_build", "build refresh curate"),
    ("benchmark", "benchmarks.benchmark", "diff"),
    ("arena", "ratings.arena", "set_settings import_votes show add remove rankings export"),
    ("arena", "ratings.arena", "voters exclude delete sample agreement"),
    ("build", "benchmarks.build", "list_builds import_sheet continue_build show watch export"),
    ("build", "benchmarks.build", "cancel retry delete"),
    ("endpoint", "operations.endpoint", "add list_endpoints probe delete"),
    ("judge", "judges.judge", "check sample calibrate"),
    ("export", "jobs.export", "benchmark answers judgements mlflow"),
    ("tenant", "operations.admin", "set_tenant list_tenants"),
    ("key", "operations.admin", "create_key link list_keys revoke_key"),
)
_TYPER_SETTINGS: dict[str, Any] = {
    "no_args_is_help": True,
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 110},
}


def _as_given(parameter: Any, ctx: Any, value: object) -> object:
    return parameter.callback(ctx, parameter, value) if parameter.callback else value


def _unconverted(parameters: list[Any]) -> list[Any]:
    """Leave text and flags as they are given, for a quick start.

    To convert any value, even that of `--help`, Typer imports pydantic, which takes 0.1 s.
    """
    for parameter in parameters:
        parameter.process_value = partial(_as_given, parameter)
    return parameters


class _TextCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _unconverted(super().get_params(ctx))


class _TextGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _unconverted(super().get_params(ctx))


_COMMAND_SETTINGS: dict[str, dict[str, Any]] = {
    "jobs.evaluate.evaluate": {"cls": CommandWithHeadings},
    "suites.run.run": {"cls": CommandWithHeadings},
    "benchmarks.audit.audit": {"cls": CommandWithHeadings},
    "ratings.rate.rate": {"cls": _TextCommand},
    "operations.serve.serve": {"context_settings": {"ignore_unknown_options": True}},
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"snellen {__version__}")
        raise typer.Exit


def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    context.with_resource(at_end)


def _add(app: typer.Typer, word: str, path: str) -> None:
    module, _, function = f"snellen.cli.{path}".rpartition(".")
    app.command(word, **_COMMAND_SETTINGS.get(path, {}))(getattr(import_module(module), function))


def _group(name: str, summary: str, asked: str) -> typer.Typer:
    paths = {
        function.partition("_")[0]: f"{module}.{function}"
        for group, module, functions in _GROUPS
        if group == name
        for function in functions.split()
    }
    example = f"Example: snellen {name} {next(iter(paths))} --help"
    app = typer.Typer(name=name, help=f"{summary}\n\n{example}", **_TYPER_SETTINGS)
    for word in [asked] if asked in paths else paths:
        _add(app, word, paths[word])
    return app


def app_with(names: Collection[str], word: str = "") -> typer.Typer:
    """Return the app in which these commands can be run. A group that has this `word` has no other."""
    app = typer.Typer(cls=_TextGroup, help=_HELP, callback=_options, **_TYPER_SETTINGS)
    for name, (summary, path) in COMMANDS.items():
        if name not in names:  # it is only listed
            app.command(name, short_help=summary)(lambda: None)
        elif path:
            _add(app, name, path)
        else:
            app.add_typer(_group(name, summary, word))
    return app


def flags_of_command(words: list[str]) -> set[str]:
    """Return the flags of the command that a command line starts with."""
    command: Any = typer.main.get_command(app_with(words[:1], "".join(words[1:2])))
    for word in words[:2]:
        command = getattr(command, "commands", {}).get(word, command)
    return {flag for parameter in command.params for flag in parameter.opts}


def _fail(message: str, code: Exit) -> None:
    from snellen.cli.common.output import say

    say(f"Error: {message}", "red")
    sys.exit(code)


def _on_closed_terminal(*_: object) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the shell sends another, which would abandon the calls
    signal.raise_signal(signal.SIGTERM)


def main() -> None:
    # gRPC would write its own log on stderr, and its fork handlers slow every subprocess.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads spin, and the matrices are small
    # Imports make many objects and no garbage, and at the exit there is no need to look for any.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    tolerate_lost_output()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # in an ASCII locale, a name must not end the command
    # A CI system that cancels a build gets the same orderly end as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # nohup has it ignored
        signal.signal(signal.SIGHUP, _on_closed_terminal)
    words = [word for word in sys.argv[1:] if not word.startswith("-")]
    try:
        if any(storable(word) != word for word in sys.argv[1:] if not os.path.lexists(word)):
            raise InvalidArgument("An argument is not valid UTF-8.")
        app_with(words[:1], "".join(sys.argv[2:3]))()
    except SnellenError as error:
        from snellen.cli.common.errors import explain

        _fail(explain(error, flags_of_command(words)), exit_for(error))
    except OSError as error:
        _fail(str(error), Exit.BAD_INPUT if error.filename else Exit.FAILED)
    except Exception:
        # Python's own exit code would be 1, which a pipeline reads as a failed gate.
        traceback.print_exc()
        sys.exit(Exit.FAILED)
