"""Signs of life in the store: objects that their owner rewrites every few seconds, and that count until it stops."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from vinebench.store import Store, StoreError

BEAT_SECONDS = 3
STALE_SECONDS = 60

_USERS = "leases/use"
_COLLECTORS = "leases/gc"


def alive(store: Store, folder: str) -> list[str]:
    return [entry.key for entry in store.entries(folder) if entry.modified > time.time() - STALE_SECONDS]


@contextmanager
def beating(beat: Callable[[], None], stop: Callable[[], None]) -> Iterator[None]:
    """Calls `beat` now and from a thread until the block ends, and then `stop`."""
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(BEAT_SECONDS):
            with suppress(StoreError):  # A lost beat is no reason to lose the work.
                beat()

    beat()
    heart = threading.Thread(target=repeat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        over.set()
        heart.join(BEAT_SECONDS)
        with suppress(StoreError):
            stop()


@contextmanager
def in_use(store: Store) -> Iterator[None]:
    """Keeps `gc` from what this process may come to rely on.

    Both sides first announce themselves and then look for the other, so at least one of them sees the other.
    """
    with _lease(store, _USERS):
        while alive(store, _COLLECTORS):
            time.sleep(1)
        yield


@contextmanager
def collecting(store: Store) -> Iterator[bool]:
    """Makes new runs wait, and tells whether the store is otherwise idle."""
    with _lease(store, _COLLECTORS):
        yield not alive(store, _USERS) and not alive(store, "heartbeats")


def _lease(store: Store, folder: str) -> AbstractContextManager[None]:
    key = f"{folder}/{uuid.uuid4().hex[:16]}.json"
    return beating(lambda: store.put(key, b"{}"), lambda: store.delete(key))
