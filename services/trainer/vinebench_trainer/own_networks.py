"""Finds the source of the networks that users name by import path, without importing torch."""

import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from vinebench.values import sha256


def make_importable(models: Iterable[str], folders: Iterable[Path]) -> list[str]:
    """Puts `folders` last on the import path if a model needs them, and returns those that it put there."""
    added = [str(folder) for folder in folders] if any(map(_module, models)) else []
    sys.path.extend(folder for folder in added if folder not in sys.path)
    return added


def checksums(models: Iterable[str]) -> dict[str, str]:
    """By model, of its package's Python files. After an edit to any of them, the network is trained again."""
    found = {}
    for model in models:
        package = _module(model).partition(".")[0]
        if package and (spec := PathFinder.find_spec(package) or find_spec(package)):
            files = [file for folder in spec.submodule_search_locations or () for file in Path(folder).rglob("*.py")]
            sources = sorted(files) or ([Path(spec.origin)] if spec.has_location and spec.origin else [])
            found[model] = sha256(b"\0".join(file.read_bytes() for file in sources))
    return found


def _module(model: str) -> str:
    return model.partition(":")[0].rpartition(".")[0]
