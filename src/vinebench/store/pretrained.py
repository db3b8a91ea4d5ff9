"""Pretrained weights in the store, so that a cluster downloads them once and its workers need no internet.

`pretrained/<name>.json` names a safetensors file and its checksum. Every study in the store shares them.
"""

from pydantic import ValidationError

from vinebench.store import Lost, Store
from vinebench.store.records import Document
from vinebench.values import File, sha256


class PretrainedWeights(Document):
    file: File


def find_pretrained(store: Store, name: str) -> File | None:
    """Returns the safetensors file that is stored for timm's `name.tag`, or None if the store names none."""
    try:
        return PretrainedWeights.model_validate_json(store.get(f"pretrained/{name}.json")).file
    except (Lost, ValidationError):
        return None


def save_pretrained(store: Store, name: str, safetensors: bytes) -> None:
    """Stores the file first and its name second, so that a reader never finds a name without its file."""
    file = store.save(f"pretrained/{sha256(safetensors)}.safetensors", safetensors)
    store.put(f"pretrained/{name}.json", PretrainedWeights(file=file).model_dump_json().encode())
