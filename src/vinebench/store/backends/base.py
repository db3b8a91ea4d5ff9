"""What every store does."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from vinebench.errors import UserError
from vinebench.values import File, sha256


class StoreError(UserError):
    """The store cannot be reached, or refuses."""


class Lost(StoreError):
    """An object cannot be had, though the store works."""

    STATE: ClassVar[str]

    def __init__(self, key: str, store: str) -> None:
        super().__init__(key, store)
        self.key = key

    def __str__(self) -> str:
        return f"{self.key} in {self.args[1]} is {self.STATE}. Run its study again with --verify to rebuild it."


class Missing(Lost):
    STATE = "missing"


class Damaged(Lost):
    STATE = "damaged"


class StoredObject(NamedTuple):
    key: str
    size: int
    modified: float
    """Seconds since the epoch."""


class Store(ABC):
    """Bytes under slash-separated keys. A reader sees a whole object or none. Safe to share between threads."""

    url: str
    """What `open_store` takes to open it again, from any working directory."""
    patience: float = 0
    """For how many seconds a call waits out an outage. A command should fail quickly; hours of training should not."""

    @abstractmethod
    def get(self, key: str) -> bytes:
        """Raises `Missing`."""

    @abstractmethod
    def put(self, key: str, data: bytes) -> None: ...

    @abstractmethod
    def put_if_absent(self, key: str, data: bytes) -> bool:
        """Of several writers that race, exactly one gets True."""

    @abstractmethod
    def entries(self, folder: str) -> Iterator[StoredObject]:
        """Every object below `folder`, at any depth and in no particular order."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """A missing key is no error."""

    def save(self, key: str, data: bytes) -> File:
        self.put(key, data)
        return File(key=key, sha256=sha256(data))

    def fetch(self, file: File) -> bytes:
        data = self.get(file.key)
        if sha256(data) != file.sha256:
            raise Damaged(file.key, self.url)
        return data
