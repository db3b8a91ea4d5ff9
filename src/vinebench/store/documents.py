"""Reads the store's JSON objects, tells a damaged one from a newer version's, and finds what they refer to."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from vinebench.store import Damaged, Newer
from vinebench.values import File

FORMAT = 1

_UNKNOWN_CHOICE = ("literal_error", "union_tag_invalid")
_REFERENCE = re.compile(rb"\b(?:[0-9a-f]{64}|[0-9a-f]{24}(?:/[0-9a-f]{16})?)\b")

T = TypeVar("T")


def parse_document(data: bytes, parse: Callable[[bytes], T], key: str, store_url: str) -> T:
    """Returns the parsed object, or raises `Newer` or `Damaged`. `key` and `store_url` are for the message."""
    try:
        return parse(data)
    except ValidationError as error:
        if novelty := _novelty(data, error):
            raise Newer(
                f"{key} in {store_url} is from a newer version of vinebench: it has {novelty}. "
                "Upgrade vinebench to use it."
            ) from error
        raise Damaged(key, store_url) from error


def _novelty(data: bytes, error: ValidationError) -> str | None:
    """Names what only a newer version would write: a higher format, or an unknown choice such as a record's kind."""
    with suppress(ValueError, KeyError, TypeError):
        if (version := json.loads(data)["format"]) > FORMAT:
            return f"format {version}"
    for fault in error.errors():
        if fault["type"] in _UNKNOWN_CHOICE and fault["loc"][-1:] != ("format",):
            return f"an unknown {fault['loc'][-1] if fault['type'] == 'literal_error' else 'kind'}"
    return None


def files_in(value: object) -> Iterator[File]:
    """Yields every file that a stored value names, at any depth, even in fields that this version does not know."""
    if isinstance(value, File):
        yield value
    elif isinstance(value, BaseModel):
        yield from files_in([field for _, field in value])
    elif isinstance(value, dict):
        if isinstance(value.get("key"), str) and isinstance(value.get("sha256"), str):
            yield File(key=value["key"], sha256=value["sha256"])
        else:
            yield from files_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from files_in(item)


def references_in(data: bytes) -> set[str]:
    """Returns all in an object's text that looks like a checksum, a step's or dataset's id, or `<step>/<attempt>`.

    It needs no parsing, so it also covers unknown fields and what is left of a damaged object.
    """
    found = {match.decode() for match in _REFERENCE.findall(data)}
    return found | {reference.partition("/")[0] for reference in found}
