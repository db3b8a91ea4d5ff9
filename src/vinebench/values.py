"""Immutable values that are saved as JSON and named by their content."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_jsonable_python


class Value(BaseModel):
    """Refuses unknown keys, which in a file that a person wrote are typing mistakes."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class StoredValue(BaseModel):
    """Keeps unknown keys and writes them back, because in a store or an export they come from a newer version."""

    model_config = ConfigDict(frozen=True, extra="allow")


def added_field(default: Any) -> Any:
    """Declares a field that older versions did not write.

    It is left out of the JSON while it has its default, so the ids that hash older values stay the same.
    """
    return Field(default, exclude_if=lambda value: value is None if default is None else value == default)


class File(StoredValue):
    """An object in the store, and the checksum that it must have."""

    key: str
    sha256: str
    size: int | None = added_field(None)
    """In bytes, where it was noted."""

    @classmethod
    def blob(cls, data: bytes) -> "File":
        """Where these bytes go when they are stored by content, as a dataset's images and masks are."""
        checksum = sha256(data)
        return cls(key=f"blobs/{checksum}", sha256=checksum)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(*parts: object) -> str:
    """A 24-character id of anything that pydantic can write as JSON."""
    return sha256(json.dumps(parts, sort_keys=True, default=to_jsonable_python).encode())[:24]
