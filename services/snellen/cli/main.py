"""The `snellen` command. Commands import what they need when they run, so that `--help` is quick."""

import os
import sys
import traceback
from typing import Annotated

import typer

from snellen import __version__
from snellen.cli import rate
from snellen.cli.exits import Exit, exit_for
from snellen.cli.output import say
from snellen.core.errors import SnellenError


def _group(text: str) -> typer.Typer:
    return typer.Typer(
        help=text,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


app = _group(
    """Evaluates vision-language models: a gated rubric score, an Elo report and a release gate.

    \b
    Examples:
      snellen demo
      snellen eval sample --url http://localhost:8000/v1 --model my-model --judge local

    \b
    Exit codes: 0 done or gate passed, 1 gate failed, 2 bad usage or input,
    3 inconclusive or incomplete, 4 the job, an endpoint or the server failed.
    """
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"snellen {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


# commands
app.command()(rate.rate)
app.command()(rate.correlate)


def main() -> None:
    # gRPC would write its own log on stderr, and its fork handlers slow every subprocess.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    try:
        app()
    except SnellenError as error:
        say(f"Error: {error}", "red")
        sys.exit(exit_for(error))
    except OSError as error:
        say(f"Error: {error}", "red")
        sys.exit(Exit.BAD_INPUT if error.filename else Exit.FAILED)
    except Exception:
        # Python's own exit code would be 1, which a pipeline reads as a failed gate.
        traceback.print_exc()
        sys.exit(Exit.FAILED)
