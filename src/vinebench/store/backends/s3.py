"""A store in an S3-compatible bucket. boto3's own variables name the endpoint and the credentials."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import boto3
from botocore import exceptions
from botocore.config import Config

from vinebench.store.backends.base import Missing, Store, StoredObject, StoreError

_CONFIG = Config(connect_timeout=5, read_timeout=60, retries={"mode": "standard"}, max_pool_connections=16)
_OUTAGES = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
_CONFLICT_PATIENCE = 30
_PAUSE_SECONDS = 2

T = TypeVar("T")


class S3Store(Store):
    def __init__(self, bucket: str, prefix: str) -> None:
        self.url = f"s3://{bucket}/{prefix}".rstrip("/")
        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        if os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT_URL_S3"):
            # Not AWS, so there is no instance role to ask for.
            os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        self._client = self._call(lambda: boto3.session.Session().client("s3", config=_CONFIG))

    def get(self, key: str) -> bytes:
        def read() -> bytes:
            try:
                return self._client.get_object(**self._at(key))["Body"].read()
            except self._client.exceptions.NoSuchKey:
                raise Missing(key, self.url) from None

        return self._call(read)

    def put(self, key: str, data: bytes) -> None:
        self._call(lambda: self._client.put_object(**self._at(key), Body=data))

    def put_if_absent(self, key: str, data: bytes) -> bool:
        def write() -> bool:
            try:
                self._client.put_object(**self._at(key), Body=data, IfNoneMatch="*")
            except exceptions.ClientError as error:
                if error.response["Error"]["Code"] != "PreconditionFailed":
                    raise
                return False
            return True

        return self._call(write)

    def entries(self, folder: str) -> Iterator[StoredObject]:
        query = {"Bucket": self._bucket, "Prefix": f"{self._prefix}{folder}/"}
        while True:
            page = self._call(partial(self._client.list_objects_v2, **query))
            for item in page.get("Contents", []):
                if not item["Key"].endswith("/"):
                    yield StoredObject(
                        item["Key"].removeprefix(self._prefix), item["Size"], item["LastModified"].timestamp()
                    )
            if not page["IsTruncated"]:
                return
            query["ContinuationToken"] = page["NextContinuationToken"]

    def delete(self, key: str) -> None:
        self._call(lambda: self._client.delete_object(**self._at(key)))

    def _at(self, key: str) -> dict[str, Any]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _call(self, request: Callable[[], T]) -> T:
        """boto3 retries for a few seconds. This waits out longer outages, and covers reading the body."""
        start = time.monotonic()
        while True:
            try:
                return request()
            except (exceptions.BotoCoreError, exceptions.ClientError, ValueError) as error:
                if time.monotonic() - start >= self._patience_with(error):
                    raise StoreError(
                        f"Cannot use the store {self.url}: {error}. Check that the bucket exists, "
                        "and AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
                    ) from error
            time.sleep(_PAUSE_SECONDS)

    def _patience_with(self, error: Exception) -> float:
        if not isinstance(error, exceptions.ClientError):
            return self.patience if isinstance(error, _OUTAGES) else 0
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        if status == 409:  # Conditional puts are racing, and none has won yet.
            return _CONFLICT_PATIENCE
        return self.patience if status == 429 or status >= 500 else 0
