"""Settings of the process itself, for one that moves many images."""

import ctypes
import gc
from contextlib import suppress

from snellen.core.limits import MIB

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8


def tune() -> None:
    # glibc hands each image's buffer back to the kernel, and the next one then faults its pages in again.
    with suppress(AttributeError, OSError):
        for option, value in {
            _MMAP_THRESHOLD: 32 * MIB,
            _TRIM_THRESHOLD: 64 * MIB,
            _TOP_PAD: 4 * MIB,
            _ARENA_MAX: 1,
        }.items():
            ctypes.CDLL(None).mallopt(option, value)
    # A full collection walks every imported module, and stalls all calls meanwhile.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
