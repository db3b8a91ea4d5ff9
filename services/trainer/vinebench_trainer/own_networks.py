"""Finds the source of the networks that users name by import path, without running it or importing torch."""

import ast
import site
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from itertools import accumulate
from pathlib import Path

from vinebench.values import digest, sha256

_OUR_PACKAGES = ("vinebench", "vinebench_trainer")
_IMPORT_FUNCTIONS = ("import_module", "__import__")
_lent: list[str] = []
"""The folders that the latest call put on the import path."""


def make_importable(models: Iterable[str], folders: Iterable[Path]) -> list[str]:
    """Puts `folders` last on the import path if a model needs them, and returns those that it put there.

    A notebook may run several studies, each with a `nets.py` of its own. So an earlier call's folders leave the path,
    and the networks that were imported from them are imported anew.
    """
    packages = {module.partition(".")[0] for module in map(_module, models) if module}
    if not packages:
        return []
    for name, module in list(sys.modules.items()):
        if (package := name.partition(".")[0]) in packages and _is_lent(package, module):
            del sys.modules[name]
    sys.path[:] = [folder for folder in sys.path if folder not in _lent]
    added = [str(folder) for folder in folders]
    _lent[:] = [folder for folder in dict.fromkeys(added) if folder not in sys.path]
    sys.path.extend(_lent)
    return added


def _is_lent(package: str, module: object) -> bool:
    file = Path(getattr(module, "__file__", None) or "")
    return any(file == Path(folder, f"{package}.py") or file.is_relative_to(Path(folder, package)) for folder in _lent)


def checksums(models: Iterable[str]) -> dict[str, str]:
    """Returns, by model, a checksum of its module and of the user's modules that it imports, directly or not.

    After an edit to any of them, the network is trained again. Installed libraries are left out, so that a study
    resumes on a machine with other versions.
    """
    sources = {model: _Sources(module).checksums for model in models if (module := _module(model))}
    return {model: digest(found) for model, found in sources.items() if found}


def _module(model: str) -> str:
    return model.partition(":")[0].rpartition(".")[0]


class _Sources:
    """Follows import statements from one module, wherever in a file they stand."""

    def __init__(self, module: str) -> None:
        self.checksums: dict[str, str] = {}
        """By module. Paths are left out, because they differ between machines."""
        self._package = module.partition(".")[0]
        self._extra_folders: list[str] = []
        pending = [module]
        while pending:
            for name, file in self._files(pending.pop()):
                if name not in self.checksums:
                    source = file.read_bytes().replace(b"\r\n", b"\n")
                    self.checksums[name] = sha256(source)
                    pending += self._imports(name, file, source)

    def _files(self, module: str) -> Iterator[tuple[str, Path]]:
        """Yields the name and file of a module of the user's, and of each package above it."""
        top, *below = module.split(".")
        spec = self._top_level(top)
        for name in accumulate(below, lambda package, part: f"{package}.{part}", initial=top):
            if spec and name != top:
                spec = PathFinder.find_spec(name.rpartition(".")[2], list(spec.submodule_search_locations or ()))
            if spec and spec.has_location and spec.origin and Path(spec.origin).is_file():
                yield name, Path(spec.origin)

    def _top_level(self, name: str) -> ModuleSpec | None:
        if not name or name in sys.stdlib_module_names or name in _OUR_PACKAGES:
            return None
        spec = PathFinder.find_spec(name, [*sys.path, *self._extra_folders])
        with suppress(ValueError):
            spec = spec or find_spec(name)  # An editable install has a finder of its own.
        if spec is None or name == self._package:
            return spec
        place = Path(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
        libraries = [*site.getsitepackages(), site.getusersitepackages()]
        is_installed = any(map(place.is_relative_to, libraries)) or {"site-packages", "dist-packages"} & set(
            place.parts
        )
        return None if is_installed else spec

    def _imports(self, module: str, file: Path, source: bytes) -> Iterator[str]:
        """Yields every name that the source may import. Those that are not modules are later found to have no file."""
        try:
            nodes = list(ast.walk(ast.parse(source)))
        except (SyntaxError, ValueError):  # It is compiled code, or building the network will report the mistake.
            return
        package = module if file.stem == "__init__" else module.rpartition(".")[0]
        if any(isinstance(node, ast.Attribute) and ast.unparse(node) == "sys.path" for node in nodes):
            self._extra_folders += _folders_named(nodes, file.parent)
        for node in nodes:
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{base}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Call) and node.args and ast.unparse(node.func).endswith(_IMPORT_FUNCTIONS):
                name = node.args[0].value if isinstance(node.args[0], ast.Constant) else None
                if isinstance(name, str) and not name.startswith("."):
                    yield name
                else:
                    yield from _modules_beside(file, package)


def _modules_beside(file: Path, package: str) -> Iterator[str]:
    """Yields all that an import with a computed name may well reach: the file's package, or the modules beside it."""
    for other in file.parent.rglob("*.py") if package else file.parent.glob("*.py"):
        yield ".".join(filter(None, [package, *other.relative_to(file.parent).with_suffix("").parts]))


def _folders_named(nodes: list[ast.AST], beside: Path) -> list[str]:
    """Returns the folders that a file may add to `sys.path`: its own, the one above, and those that it spells out."""
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    return [str(folder / text) for folder in (beside, beside.parent) for text in ("", *texts) if text.isprintable()]
