"""A store in a local folder."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vinebench.store.backends.base import Missing, Store, StoredObject, StoreError

_UNFINISHED = ".unfinished-"


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self.root = root
        self.url = str(root)

    def get(self, key: str) -> bytes:
        with self._explained():
            try:
                return self._path(key).read_bytes()
            except FileNotFoundError:
                raise Missing(key, self.url) from None

    def put(self, key: str, data: bytes) -> None:
        with self._staged(key, data) as staged:
            staged.replace(self._path(key))

    def put_if_absent(self, key: str, data: bytes) -> bool:
        with self._staged(key, data) as staged:
            try:
                os.link(staged, self._path(key))
            except FileExistsError:
                return False
        return True

    def entries(self, folder: str) -> Iterator[StoredObject]:
        return self._list(folder, "[!.]*")  # Hidden files are our unfinished writes, or a file manager's.

    def unfinished_writes(self, folder: str) -> Iterator[StoredObject]:
        return self._list(folder, f"{_UNFINISHED}*")

    def _list(self, folder: str, pattern: str) -> Iterator[StoredObject]:
        with self._explained():
            for path in self._path(folder).rglob(pattern):
                with suppress(FileNotFoundError):  # Deleted since it was listed.
                    if path.is_file():
                        status = path.stat()
                        yield StoredObject(path.relative_to(self.root).as_posix(), status.st_size, status.st_mtime)

    def delete(self, key: str) -> None:
        with self._explained():
            self._path(key).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        if key.startswith("/") or ".." in Path(key).parts:
            raise StoreError(f"The key '{key}' lies outside the store.")
        return self.root / key

    @contextmanager
    def _staged(self, key: str, data: bytes) -> Iterator[Path]:
        """Writes the data to a temporary file beside its key, so that a crash never leaves half an object."""
        staged = self._path(key).with_name(_UNFINISHED + uuid.uuid4().hex)
        with self._explained():
            staged.parent.mkdir(parents=True, exist_ok=True)
            try:
                with staged.open("wb") as stream:
                    stream.write(data)
                    stream.flush()
                    os.fsync(stream.fileno())
                yield staged
            finally:
                staged.unlink(missing_ok=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            fix = "Free some space, for example with `vinebench gc`." if is_full else "Check --store."
            raise StoreError(f"Cannot use the store {self.url}: {error.strerror}. {fix}") from error
