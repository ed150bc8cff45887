"""Lets a process go on when nobody reads its output any more, as after `| head` or a closed terminal."""

import errno
import io
import sys
from typing import Any


class _Output(io.FileIO):
    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._is_terminal = self.isatty()  # one that has closed no longer says so

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EPIPE or (error.errno == errno.EIO and self._is_terminal):
                return len(data)
            raise


def tolerate_lost_output() -> None:
    """Drop what can no longer be printed. An error there would cost paid replies, or the true exit code."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream and stream is getattr(sys, f"__{name}__"):
            by_line = stream.line_buffering or stream.write_through
            output = io.BufferedWriter(_Output(stream.fileno()))
            setattr(
                sys, name, io.TextIOWrapper(output, stream.encoding, stream.errors, line_buffering=by_line)
            )
