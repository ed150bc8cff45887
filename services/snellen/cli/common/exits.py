"""How a command ends."""

from contextlib import ExitStack
from enum import IntEnum

from snellen.core import errors

at_end = ExitStack()  # what the command has opened, to be closed however it ends


class Exit(IntEnum):
    DONE = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    FAILED = 4


def exit_for(error: errors.SnellenError) -> Exit:
    mistakes = (
        errors.InvalidArgument,
        errors.NotFound,
        errors.AlreadyExists,
        errors.FailedPrecondition,
        errors.Unauthenticated,
        errors.PermissionDenied,
    )
    return Exit.BAD_INPUT if isinstance(error, mistakes) else Exit.FAILED
