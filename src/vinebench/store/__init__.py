"""Where a study's data, models and records are kept: a folder or an S3 bucket."""

import os
from pathlib import Path

from vinebench.errors import UserError
from vinebench.store.backends.base import Damaged, Lost, Missing, Newer, Store, StoredObject, StoreError
from vinebench.store.backends.folder import FolderStore

__all__ = ["Damaged", "Lost", "Missing", "Newer", "Store", "StoreError", "StoredObject", "open_store"]

STUDY_PATIENCE = 600
"""For how many seconds a running study waits for a store that is down."""


def open_store(location: str | Path | None = None) -> Store:
    """Opens a folder or `s3://bucket/prefix`: by default `$VINEBENCH_STORE`, or else `vinebench-store`.

    Nothing is created before the first write.
    """
    location = str(location or os.environ.get("VINEBENCH_STORE") or "vinebench-store")
    scheme, is_url, rest = location.partition("://")
    if not is_url:
        return FolderStore(Path(location).expanduser().resolve())
    bucket, _, prefix = rest.partition("/")
    if scheme.lower() != "s3" or not bucket:
        raise UserError(f"A store is a folder or s3://bucket/prefix, not '{location}'.")
    from vinebench.store.backends.s3 import S3Store  # boto3 takes a while to import.

    return S3Store(bucket, prefix.strip("/"))
