"""Where a study's data, models and records are kept: a folder or an S3 bucket."""

from pathlib import Path

from vinebench.errors import UserError
from vinebench.store.backends.base import Damaged, Lost, Missing, Store, StoredObject, StoreError
from vinebench.store.backends.folder import FolderStore

__all__ = ["Damaged", "Lost", "Missing", "Store", "StoreError", "StoredObject", "open_store"]

STUDY_PATIENCE = 600
"""The `Store.patience` of a running study."""


def open_store(location: str) -> Store:
    """A folder or `s3://bucket/prefix`. Nothing is created before the first write."""
    scheme, is_url, rest = location.partition("://")
    if not is_url:
        return FolderStore(Path(location).expanduser().resolve())
    bucket, _, prefix = rest.partition("/")
    if scheme.lower() != "s3" or not bucket:
        raise UserError(f"A store is a folder or s3://bucket/prefix, not '{location}'.")
    from vinebench.store.backends.s3 import S3Store  # boto3 takes a while to import.

    return S3Store(bucket, prefix.strip("/"))
