"""Reads a YAML file that a person wrote into a validated type, and explains what is wrong with it."""

import typing
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from vinebench.errors import UserError, unknown

MAX_BYTES = 4_000_000
MAX_VALUES = 1_000_000  # Aliases let a small file stand for a huge one.

M = TypeVar("M", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys in silence. This refuses them."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_mapping(path: Path) -> dict[Any, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a YAML file.")
        with path.open("rb") as stream:
            content = yaml.load(stream, _Loader)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except yaml.reader.ReaderError as error:
        raise UserError(f"{path} is not UTF-8 text (byte {error.position}). Save it as UTF-8.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold lines of the form 'key: value'.")
    _limit_size(content, path)
    return content


def _limit_size(content: object, path: Path) -> None:
    pending, count = [content], 0
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list):
            count += len(value)
            pending.extend(value.values() if isinstance(value, dict) else value)
        if count > MAX_VALUES:
            raise UserError(f"{path} expands to more than {MAX_VALUES:,} values, the limit for a YAML file.")


def validate(model: type[M], content: object, source: object) -> M:
    """`content` as a `model`, or one error that lists every fault. `source` names where it came from."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        faults = dict.fromkeys(_explain(model, fault) for fault in error.errors())
        raise UserError(f"{source}: " + "\n  ".join(faults)) from error
    except UserError as error:
        raise UserError(f"{source}: {error}") from error


def _explain(model: type[BaseModel], fault: Any) -> str:
    keys = [part for part in fault["loc"] if isinstance(part, str)]
    if fault["type"] == "extra_forbidden":
        *keys, misspelt = keys
        message = unknown("key", misspelt, _keys_under(model, keys))
    else:
        message = fault["msg"].removeprefix("Value error, ")
    return f"{'.'.join(keys)}: {message}" if keys else message


def _keys_under(model: type[BaseModel], path: list[str]) -> list[str]:
    for key in path:
        if key in model.model_fields:
            model = next(_models_in(model.model_fields[key].annotation), model)
    return list(model.model_fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)
