"""When a process keeps the memory that it has freed, and when it gives it back. Only glibc needs telling."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_MAX = -1, -2, -4  # Options of mallopt, from malloc.h.


def keep_freed_memory() -> None:
    """Makes this process reuse large blocks, which glibc would hand back and fault in again for every step or frame."""
    if _GLIBC:
        _GLIBC.mallopt(_MMAP_MAX, 0)
        _GLIBC.mallopt(_TRIM_THRESHOLD, 2**30)
        _GLIBC.mallopt(_TOP_PAD, 2**27)


def return_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
