"""Matches paths against the patterns that a user writes in dataset.yaml."""

import fnmatch
from collections.abc import Iterable

from vinebench.text import fold


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Returns whether one of the patterns, which may hold wildcards, names the file or a folder above it."""
    for pattern in patterns:
        name = fold(name)
        pattern = fold(pattern).replace("\\", "/").removeprefix("./").rstrip("/")
        if f"{name}/".startswith(f"{pattern}/") or any(fnmatch.fnmatchcase(name, pattern + end) for end in ("", "/*")):
            return True
    return False
