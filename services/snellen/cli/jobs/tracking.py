"""`snellen export mlflow`."""

from typing import Annotated

import typer

from snellen.cli.common.connect import connect, is_suite_id


def mlflow(
    job: Annotated[str, typer.Argument(metavar="JOB", help="A job's id or label, or a suite's id.")],
    experiment: Annotated[str, typer.Option(metavar="NAME", help="It is made if need be.")] = "snellen",
) -> None:
    """Log scores, intervals, settings and the report to MLFLOW_TRACKING_URI, and print the run's id.

    Example: snellen export mlflow production --experiment captions
    """
    with connect() as client:
        calls = client.suites if is_suite_id(job) else client
        print(calls.log_to_mlflow(job, experiment))
