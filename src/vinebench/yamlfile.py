"""Reads a YAML file that a person wrote into a validated type, and explains what is wrong with it."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from vinebench.errors import UserError
from vinebench.validation_messages import explain

MAX_BYTES = 4_000_000
MAX_VALUES = 1_000_000  # Aliases let a small file stand for a huge one.

M = TypeVar("M", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would keep the last, and reads dates and padded numbers as written."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_int(self, node: yaml.ScalarNode) -> int | str:
        """YAML 1.1 reads 010 as 8 and 1:30 as 90. Here 010 is ten, and 000010 and 1:30 are text, as in names."""
        if re.fullmatch(r"[-+]?[0-9]{1,3}", node.value):
            return int(node.value)
        return node.value if re.fullmatch(r"0[0-9_]+|.*:.*", node.value) else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_int)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _loader, node: node.value)


def read_mapping(path: Path) -> dict[Any, Any]:
    """Returns the keys and values of a YAML file."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a YAML file.")
        with path.open("rb") as stream:
            content = yaml.load(stream, _Loader)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except yaml.reader.ReaderError as error:
        raise UserError(f"{path} is not UTF-8 text (byte {error.position}). Save it as UTF-8.") from error
    except yaml.MarkedYAMLError as error:
        raise UserError(f"{path} is not valid YAML: {_syntax_fault(error, path)}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold lines of the form 'key: value'.")
    _limit_size(content, path)
    return content


def _syntax_fault(error: yaml.MarkedYAMLError, path: Path) -> str:
    """Returns where the mistake is, and the fix for those that are common."""
    problem = error.problem or ""
    where = f"line {error.problem_mark.line + 1}" if error.problem_mark else "the file"
    if "\\t" in problem:
        return f"{where} has a tab. Indent with spaces."
    if "\N{NO-BREAK SPACE}".encode() in path.read_bytes():
        return f"see {where}. The file has no-break spaces, as text from a web page often does. Type them as spaces."
    if "flow" in (error.context or "") and error.context_mark:
        return f"check the commas, quotes and closing bracket of what opens on line {error.context_mark.line + 1}."
    if "escape" in problem or "hexadecimal" in problem:
        return f"{where} has a backslash between double quotes. Write paths with / or between single quotes."
    if "mapping values" in problem or "block end" in problem or "expected ':'" in problem:
        return f"{where}, or the one before it, is indented wrongly, or is not `key: value` with that space."
    return f"see {where} ({' '.join(filter(None, [error.context, problem]))})."


def _limit_size(content: object, path: Path) -> None:
    pending, count = [content], 0
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list):
            count += len(value)
            pending.extend(value.values() if isinstance(value, dict) else value)
        if count > MAX_VALUES:
            raise UserError(f"{path} expands to more than {MAX_VALUES:,} values, the limit for a YAML file.")


def validate(model: type[M], content: object, source: object = None, under: Sequence[str] = ()) -> M:
    """Returns `content` as a `model`, or raises one error that lists every fault.

    `source` names where the content came from, and `under` holds the keys that lead to it there.
    """
    prefix = f"{source}: " if source else ""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise UserError(prefix + "\n  ".join(explain(error, model, content, under))) from error
    except UserError as error:
        raise UserError(f"{prefix}{error}") from error
