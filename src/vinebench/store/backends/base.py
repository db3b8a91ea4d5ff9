"""The interface that every kind of store has, and its errors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from vinebench.errors import UserError
from vinebench.values import File, sha256


class StoreError(UserError):
    """The store cannot be reached, refuses a request, or holds an object that cannot be used."""


class Lost(StoreError):
    """The store works, but one object is missing or damaged. Its step can make it again."""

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


class Newer(StoreError):
    """A newer version of vinebench wrote an object that this one cannot read. It must be left as it is."""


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
        """Returns the object's bytes, or raises `Missing`."""

    @abstractmethod
    def put(self, key: str, data: bytes) -> None:
        """Writes the object, in place of any that has this key."""

    @abstractmethod
    def put_if_absent(self, key: str, data: bytes) -> bool:
        """Writes the object unless the key is taken. Of several writers that race, exactly one gets True."""

    @abstractmethod
    def entries(self, folder: str) -> Iterator[StoredObject]:
        """Lists every object below `folder`, at any depth and in no particular order."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Removes the object. A missing key is no error."""

    def unfinished_writes(self, folder: str) -> Iterator[StoredObject]:
        """Lists the temporary files below `folder` of writes that are under way, or whose process was killed."""
        return iter(())

    def save(self, key: str, data: bytes) -> File:
        """Writes the object, and returns what a record needs to find and check it."""
        self.put(key, data)
        return File(key=key, sha256=sha256(data), size=len(data))

    def fetch(self, file: File) -> bytes:
        """Returns the file's bytes after checking their checksum, or raises `Missing` or `Damaged`."""
        data = self.get(file.key)
        if sha256(data) != file.sha256:
            raise Damaged(file.key, self.url)
        return data
