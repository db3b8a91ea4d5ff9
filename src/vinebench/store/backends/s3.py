"""A store in an S3-compatible bucket. boto3's own variables name the endpoint and the credentials."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import boto3
from botocore import exceptions
from botocore.config import Config

from vinebench.store.backends.base import Missing, Store, StoredObject, StoreError

_CONFIG = Config(connect_timeout=5, read_timeout=60, retries={"mode": "standard"}, max_pool_connections=16)
_OUTAGES = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
_BUSY_PATIENCE = 30
"""For how many seconds even a short command repeats a request that the server was too busy for."""
_PAUSE_SECONDS = 2
_PROBE_KEY = "probes/conditional-put"
_CREDENTIAL_ERRORS = ("AccessDenied", "ExpiredToken", "InvalidAccessKeyId", "InvalidToken", "SignatureDoesNotMatch")

T = TypeVar("T")


class S3Store(Store):
    def __init__(self, bucket: str, prefix: str) -> None:
        self.url = f"s3://{bucket}/{prefix}".rstrip("/")
        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        if os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT_URL_S3"):
            # Not AWS, so there is no instance role to ask for.
            os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        self._client = self._call(_make_client)
        self._probe_lock = threading.Lock()
        self._probed = False

    def get(self, key: str) -> bytes:
        def read() -> bytes:
            try:
                return self._client.get_object(**self._at(key))["Body"].read()
            except self._client.exceptions.NoSuchKey:
                raise Missing(key, self.url) from None

        return self._call(read)

    def put(self, key: str, data: bytes) -> None:
        self._require_conditional_puts()
        self._call(lambda: self._client.put_object(**self._at(key), Body=data))

    def put_if_absent(self, key: str, data: bytes) -> bool:
        self._require_conditional_puts()
        return self._call(partial(self._put_conditionally, key, data))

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
        def remove() -> None:
            try:
                self._client.delete_object(**self._at(key))
            except exceptions.ClientError as error:
                # Google Cloud Storage answers 404 for a missing key, where S3 reports success.
                if _status(error) != 404 or _code(error) == "NoSuchBucket":
                    raise

        self._call(remove)

    def _put_conditionally(self, key: str, data: bytes) -> bool:
        try:
            self._client.put_object(**self._at(key), Body=data, IfNoneMatch="*")
        except exceptions.ClientError as error:
            if _status(error) == 412:
                return False
            if _status(error) == 501 or _code(error) == "NotImplemented":
                raise self._no_conditional_puts() from error
            raise
        return True

    def _require_conditional_puts(self) -> None:
        """Checks, before the first write, that the server refuses to overwrite an object when it is told to.

        The probe's object stays in the store, so that every later check takes one request and writes nothing.
        """
        with self._probe_lock:
            if not self._probed and all(self._call(partial(self._put_conditionally, _PROBE_KEY, b"1")) for _ in (1, 2)):
                with suppress(StoreError):
                    self.delete(_PROBE_KEY)
                raise self._no_conditional_puts()
            self._probed = True

    def _no_conditional_puts(self) -> StoreError:
        return StoreError(
            f"Cannot write to the store {self.url}: its server does not honour `If-None-Match` on a put, so one "
            "worker could overwrite another's finished result. Use a server that does, such as AWS S3 or the "
            "SeaweedFS that the chart bundles, or a folder."
        )

    def _at(self, key: str) -> dict[str, Any]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _call(self, request: Callable[[], T]) -> T:
        """Repeats a request for as long as its error deserves. boto3's own retries last only a few seconds."""
        start = time.monotonic()
        while True:
            try:
                return request()
            except (exceptions.BotoCoreError, exceptions.ClientError, ValueError) as error:
                if time.monotonic() - start >= self._patience_with(error):
                    raise StoreError(f"Cannot use the store {self.url}: {error}. {_advice(error)}") from error
            time.sleep(_PAUSE_SECONDS)

    def _patience_with(self, error: Exception) -> float:
        if not isinstance(error, exceptions.ClientError):
            return self.patience if isinstance(error, _OUTAGES) else 0
        if _status(error) in (409, 429):  # Conditional puts are racing, or requests come too fast.
            return max(self.patience, _BUSY_PATIENCE)
        return self.patience if _status(error) >= 500 else 0


def _make_client() -> Any:
    """Leaves out boto3's optional checksums except on AWS, because other servers refuse them. Files have our own."""
    session = boto3.session.Session()
    client = session.client("s3", config=_CONFIG)
    if (urlsplit(client.meta.endpoint_url).hostname or "").endswith((".amazonaws.com", ".amazonaws.com.cn")):
        return client
    checksums = Config(request_checksum_calculation="when_required", response_checksum_validation="when_required")
    return session.client("s3", config=_CONFIG.merge(checksums))


def _status(error: exceptions.ClientError) -> int:
    return error.response["ResponseMetadata"]["HTTPStatusCode"]


def _code(error: exceptions.ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def _advice(error: Exception) -> str:
    """Returns what to check after this error."""
    answered = isinstance(error, exceptions.ClientError)
    if isinstance(error, exceptions.NoCredentialsError) or (answered and _code(error) in _CREDENTIAL_ERRORS):
        return "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and what that key is allowed to do."
    if isinstance(error, _OUTAGES):
        return "Check AWS_ENDPOINT_URL, and that the server is up."
    if answered and (_status(error) in (409, 429) or _status(error) >= 500):
        return "The server is overloaded or out of order. Try again later."
    return "Check that the bucket exists, and AWS_ENDPOINT_URL and AWS_DEFAULT_REGION."
