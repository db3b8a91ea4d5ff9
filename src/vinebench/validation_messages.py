"""Turns pydantic's account of what is wrong with a file into sentences that name the key, the value and the fix."""

import re
import typing
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from vinebench.errors import unknown

_LONGEST_VALUE = 60
_WANTED = {
    "bool": "true or false",
    "dict": "settings of the form `key: value`",
    "finite_number": "a finite number",
    "float": "a number",
    "greater_than": "a number above {gt:,.12g}",
    "greater_than_equal": "a number of at least {ge:,.12g}",
    "int": "a whole number",
    "less_than": "a number below {lt:,.12g}",
    "less_than_equal": "a number of at most {le:,.12g}",
    "list": "a list",
    "literal_error": "{expected}",
    "model": "settings of the form `key: value`",
    "string": "text",
    "string_too_long": "text of at most {max_length:,} characters",
    "string_too_short": "some text",
    "too_long": "at most {max_length:,} values",
    "too_short": "at least {min_length:,} values",
    "tuple": "a list",
}
"""What the user should have given, by pydantic's type of error, or by the first word of that."""

_Place = tuple[str | int, ...]


def explain(error: ValidationError, model: type[BaseModel], content: object, under: Sequence[str] = ()) -> list[str]:
    """Returns a line for each wrong value in `content`. `under` holds the keys that lead to `content` in its file."""
    by_place: dict[_Place, list[ErrorDetails]] = defaultdict(list)
    for fault in error.errors():
        by_place[_place(fault, model, content)].append(fault)
    # A value that may take several forms fails as each of them. The deepest fault is in the form that was meant.
    outer = {place[:depth] for place in by_place for depth in range(1, len(place))}
    lines = []
    for place, faults in by_place.items():
        if place not in outer:
            keys = [part for part in place if isinstance(part, str)]
            if faults[0]["type"] in ("extra_forbidden", "invalid_key"):
                keys = keys[:-1] if isinstance(place[-1], str) else keys
                message = unknown("key", str(faults[0]["loc"][-1]), _model_under(model, keys).model_fields)
            else:
                message = _message(faults)
            lines.append(f"{'.'.join([*under, *keys])}: {message}" if under or keys else message)
    return list(dict.fromkeys(lines))


def _place(fault: ErrorDetails, model: type[BaseModel], content: Any) -> _Place:
    """Returns the keys and positions that lead to a fault, without the names that pydantic gives a value's forms."""
    place: list[str | int] = []
    for part in fault["loc"]:
        fields = _model_under(model, [key for key in place if isinstance(key, str)]).model_fields
        if isinstance(content, dict) and part in content:
            content = content[part]
        elif isinstance(part, int):
            content = content[part] if isinstance(content, list | tuple) and part < len(content) else content
        elif part not in fields and not (fault["type"] == "extra_forbidden" and part == fault["loc"][-1]):
            continue
        place.append(part)
    return tuple(place)


def _message(faults: list[ErrorDetails]) -> str:
    if faults[0]["type"] == "missing":
        return "This is missing. Add it."
    wanted = []
    for fault in faults:
        form = _WANTED.get(fault["type"]) or _WANTED.get(fault["type"].partition("_")[0])
        if form is None:  # Our own checks word their messages themselves.
            return fault["msg"].removeprefix("Value error, ")
        wanted.append(form.format(**fault.get("ctx", {})))
    value = faults[0]["input"]
    return f"Give {' or '.join(dict.fromkeys(wanted))}, not {shown(value)}.{_hint(value, wanted)}"


def _hint(value: object, wanted: list[str]) -> str:
    if isinstance(value, bool) and "text" in wanted:
        return " YAML reads yes, no, on and off as true and false, so put such a word in quotes."
    if isinstance(value, str) and re.fullmatch(r"\d+,\d+", value):
        return " Write numbers as in 0.5 and 1000, and several values as in [1, 2]."
    if isinstance(value, str) and re.fullmatch(r"\d+([ -]\d+)+", value):
        return " Write several values as in [0, 1, 2]."
    return " For no value, write null." if str(value).lower() == "none" else ""


def shown(value: object) -> str:
    """Returns a value much as the user wrote it, cut short if it is long."""
    if value is None:
        return "an empty value"
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _model_under(model: type[BaseModel], keys: Sequence[str]) -> type[BaseModel]:
    for key in keys:
        if key in model.model_fields:
            model = next(_models_in(model.model_fields[key].annotation), model)
    return model


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)
