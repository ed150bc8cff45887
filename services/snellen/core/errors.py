"""Errors that are meant for users. Each class is one gRPC status."""

from typing import ClassVar


class SnellenError(Exception):
    """Something went wrong, and `str(error)` says what. `reason` is a stable word for programs."""

    status: ClassVar[str] = "INTERNAL"

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason or self.status


class InvalidArgument(SnellenError):
    """A request or a file is wrong in itself."""

    status = "INVALID_ARGUMENT"


class NotFound(SnellenError):
    """There is no such job, benchmark or endpoint."""

    status = "NOT_FOUND"


class AlreadyExists(SnellenError):
    """An id was used before, for something else."""

    status = "ALREADY_EXISTS"


class FailedPrecondition(SnellenError):
    """The request is sound, but not in the state that things are in."""

    status = "FAILED_PRECONDITION"


class Unavailable(SnellenError):
    """The server, its database or a model's endpoint cannot be used now."""

    status = "UNAVAILABLE"


class Unauthenticated(SnellenError):
    """The API key is missing, unknown or revoked."""

    status = "UNAUTHENTICATED"


class PermissionDenied(SnellenError):
    """The key's role does not allow it."""

    status = "PERMISSION_DENIED"


class ResourceExhausted(SnellenError):
    """One of the tenant's quotas is used up."""

    status = "RESOURCE_EXHAUSTED"
