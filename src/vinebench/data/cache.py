"""The folder that holds downloaded and generated data between runs."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs

from vinebench.errors import UserError


def cached_folder(name: str, fill: Callable[[Path], object]) -> Path:
    """Returns the cache's folder of that name, filled on first use. It appears whole or not at all."""
    cache = Path(os.environ.get("VINEBENCH_CACHE") or platformdirs.user_cache_dir("vinebench")).expanduser()
    folder = cache / name
    if folder.is_dir():
        return folder
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache, prefix=".partial-") as scratch:
            draft = Path(scratch) / name
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
    except OSError as error:
        if not folder.is_dir():  # Otherwise another process got there first.
            raise UserError(
                f"Cannot write to {cache}: {error.strerror}. Set VINEBENCH_CACHE to another folder."
            ) from error
    return folder
