"""Exit codes."""

from enum import IntEnum

from snellen.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound, SnellenError


class Exit(IntEnum):
    DONE = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    FAILED = 4
    INTERRUPTED = 130


def exit_for(error: SnellenError) -> Exit:
    mistakes = (InvalidArgument, NotFound, AlreadyExists, FailedPrecondition)
    return Exit.BAD_INPUT if isinstance(error, mistakes) else Exit.FAILED
