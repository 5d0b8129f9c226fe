"""Keeps a process that runs for months from creeping up in size."""

import ctypes
import platform

LARGE_BYTES = 1024 * 1024
_M_MMAP_THRESHOLD = -3


def give_back_large_blocks() -> None:
    """Once glibc has freed a large block, it takes the next from its heap, and that leaves a hole when it goes.

    Python rebuilds its 2 MB table of interned strings again and again, as pathlib passes every name through it.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, LARGE_BYTES)
