"""When a worker keeps the memory that it has freed, and when it gives it back."""

import ctypes
import gc
import platform

import torch

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_MAX = -1, -2, -4  # Options of mallopt, from malloc.h.


def keep_freed_memory() -> None:
    """Makes this process reuse large blocks, which glibc would hand back and fault in again at every training step."""
    if _GLIBC:
        _GLIBC.mallopt(_MMAP_MAX, 0)
        _GLIBC.mallopt(_TRIM_THRESHOLD, 2**30)
        _GLIBC.mallopt(_TOP_PAD, 2**27)


def release_memory() -> None:
    """Gives back what is free. A worker lives on beside others, and would keep all that its largest model took."""
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
