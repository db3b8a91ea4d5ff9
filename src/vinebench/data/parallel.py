"""Works through many files on all cores. Pillow, zlib, hashlib and numpy release the interpreter's lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from vinebench.data.findings import Findings

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 8
_PIXELS_AT_ONCE = 100_000_000


def threads_for(pixels: int) -> int:
    """Returns how many threads to use: one for each core, or fewer if images of this size would fill the memory."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, _MAX_THREADS, _PIXELS_AT_ONCE // max(1, pixels)))


def each_file(
    work: Callable[[T], R], items: Sequence[T], name: Callable[[T], str], findings: Findings, pixels: int = 1
) -> list[tuple[T, R]]:
    """Runs `work` on each item, and returns those that succeeded with their results. The others become errors."""

    def attempt(item: T) -> tuple[T, R] | Findings:
        faults = Findings()
        with faults.about(name(item)):
            return item, work(item)
        return faults

    done = []
    with ThreadPoolExecutor(threads_for(pixels)) as pool:
        for outcome in pool.map(attempt, items):
            if isinstance(outcome, Findings):
                findings.items += outcome.items
            else:
                done.append(outcome)
    return done
