"""Gives a command its client, and finds what its arguments name."""

import os
import re
from pathlib import Path

from snellen.cli.common.exits import at_end
from snellen.cli.common.output import console, say
from snellen.client import Benchmark, Client, GivenAnswers, Model, ReadOptions
from snellen.core.errors import FailedPrecondition, InvalidArgument, NotFound
from snellen.formats.job_file import is_job_file, read_job_file
from snellen.formats.notes import WARNING
from snellen.platform.up_files import running_up

SAMPLE = "sample"
SAMPLE_FILE = Path(__file__).parents[2] / "sample" / "benchmark.jsonl"


def connect(*, detached: bool = False) -> Client:
    """Connect to SNELLEN_SERVER, else to the home's `snellen up`, else to a stack in this process.

    The client and the stack last until the command ends, so a command connects once.
    """
    server = os.environ.get("SNELLEN_SERVER")  # read apart, since the settings are slow to import
    return at_end.enter_context(Client(server) if server else _client_by_settings(detached))


def _client_by_settings(detached: bool) -> Client:
    from snellen.platform.settings import load_settings

    settings = load_settings()
    if settings.server:  # the settings take the variable's name in lower case too
        return Client(settings.server)
    if up := running_up(settings.home):
        return Client(up.address, api_key=up.key)
    if detached:
        raise FailedPrecondition(
            "--detach needs something to run the job after this command has ended. "
            "Start `snellen up` in another terminal, or set SNELLEN_SERVER."
        )
    from snellen.app.embedded import embedded

    return Client(at_end.enter_context(embedded(settings, say=say)), api_key="")


def say_note(sentence: str) -> None:
    """Print what a file's reader has to tell."""
    say(sentence, "yellow" if sentence.startswith(WARNING) else "")


def import_source(
    client: Client, source: str, name: str = "", options: ReadOptions | None = None
) -> Benchmark:
    """Import a benchmark, and say how it was read unless it is the sample."""
    with console(stderr=True).status("Importing") as status:
        return client.import_benchmark(
            source,
            name=name,
            options=options,
            on_progress=lambda count: status.update(f"Importing: {count:,} items"),
            on_note=None if source == str(SAMPLE_FILE) else say_note,
        )


def find_benchmark(client: Client, text: str, options: ReadOptions | None = None, name: str = "") -> str:
    """Import a file, or the sample at its first use, and return what the API knows it by."""
    from snellen.formats.benchmarks.columns import is_for_benchmark
    from snellen.formats.benchmarks.sources import needs_import

    if needs_import(text, options, client.get_benchmark):
        benchmark = import_source(client, text, name, options)
        return f"{benchmark.name}@{benchmark.revision.id}"
    if options and is_for_benchmark(options):
        raise InvalidArgument(
            f"{text} is a stored benchmark. Options such as --recipe, --images and --column "
            "say how to read a file, so give its file."
        )
    if text == SAMPLE:
        try:
            client.get_benchmark(SAMPLE)
        except NotFound:
            import_source(client, str(SAMPLE_FILE), SAMPLE)
    return text


def stored_benchmark(client: Client, text: str) -> Benchmark:
    """Return a stored benchmark. The sample is imported at its first use, but no file is."""
    return client.get_benchmark(find_benchmark(client, SAMPLE) if text == SAMPLE else text)


def is_file(text: str) -> bool:
    """Return whether a JOB argument names an exported job."""
    if "/" in text or "\\" in text or text.endswith((".jsonl", ".json", ".gz")):
        return True
    return len(text) < 200 and Path(text).is_file()


def is_suite_id(text: str) -> bool:
    return bool(re.fullmatch("suite-[0-9a-f]{12}", text))


def find_job(client: Client, text: str) -> Model:
    """Return a job's answers as a model, from its id, a label or an exported file."""
    if not is_file(text):
        return Model(answers=GivenAnswers(job=text))
    if not is_job_file(Path(text)):
        read_job_file(Path(text))  # says what is wrong with it
        raise InvalidArgument(f"{text} is not a regular file.")
    return client.upload_answers(text)
