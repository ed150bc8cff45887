"""`snellen up` and `snellen serve`."""

import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import Annotated

import typer

from snellen.app import served
from snellen.app.embedded import embedded
from snellen.cli.common.output import say
from snellen.cli.flags.options import count
from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.inference.hosted import Hosting
from snellen.platform.settings import Settings, load_settings
from snellen.platform.up_files import KEY_FILE, as_up, running_up


def up() -> None:
    """Keep the embedded stack running, with its pages and API on 127.0.0.1, for other commands too.

    It prints a link that signs your browser in. Your commands find its key in the home, in api.key.

    Example: snellen up
    """
    stay_up(load_settings())


def stay_up(settings: Settings, prepare: Callable[[], None] = lambda: None, first_page: str = "") -> None:
    """Run until Ctrl-C. `prepare` is called once the stack answers, and the link leads to `first_page`."""
    if running := running_up(settings.home):
        raise FailedPrecondition(
            f"Snellen is up in this home already. Open {running.pages}, and sign in with the key in "
            f"{settings.home / KEY_FILE}."
        )
    pages = f"http://127.0.0.1:{settings.http_port}"
    with (
        embedded(settings, up=True, say=say) as address,
        as_up(settings.home, address, pages),
        suppress(KeyboardInterrupt),
    ):
        prepare()
        key = (settings.home / KEY_FILE).read_text().strip()
        say(
            f"Snellen is up, with its data in {settings.home}. Ctrl-C stops it.\n"
            f"gRPC: {address}\nPages and JSON: {pages}\n"
            f"This link signs a browser in as the operator, so keep it to yourself:\n"
            f"{pages}/sign-in?key={key}{f'&next={first_page}' if first_page else ''}"
        )
        threading.Event().wait()


def serve(
    services: Annotated[
        list[str],
        typer.Argument(
            metavar="SERVICE... [-- VLLM_OPTION...]",
            help="gateway, jobs, rubrics, inference, judging, scoring, arena.",
        ),
    ],
    vllm: Annotated[
        str, typer.Option(metavar="MODEL", help="Host this model in vLLM, and take its calls.")
    ] = "",
    name: Annotated[
        str,
        typer.Option("--name", metavar="NAME", help="Its named endpoint.  [default: the model's last part]"),
    ] = "",
    concurrency: Annotated[int, count("Its calls in flight here.")] = 64,
) -> None:
    """Run one or more services against RabbitMQ and Postgres. docs/settings.md has the settings.

    \b
    Examples:
      snellen serve gateway
      snellen serve inference --vllm Qwen/Qwen2.5-VL-7B-Instruct -- --tensor-parallel-size 2
    """
    names = list(takewhile(lambda word: not word.startswith("-"), services))
    vllm_options = services[len(names) :]
    if not vllm and (name or vllm_options):
        raise InvalidArgument(
            f"{vllm_options[0] if vllm_options else '--name'} is unknown, or needs --vllm MODEL."
        )
    hosting = None
    if vllm:
        name = name or vllm.rstrip("/").rpartition("/")[2]
        hosting = Hosting(model=vllm, name=name, concurrency=concurrency, options=vllm_options)
    served.serve(load_settings(), names, hosting)
