"""Leases and heartbeats: objects that a process rewrites every few seconds, to show that it is still at work."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from vinebench.store import Store, StoreError

BEAT_SECONDS = 3
STALE_SECONDS = 60
"""After this long without a beat, a process no longer counts as running."""
SUSPENDED_SECONDS = 7 * 24 * 3600
"""For this long, such a process may only be suspended, as on a laptop that sleeps, and may go on."""

_USERS = "leases/use"
_COLLECTORS = "leases/gc"


def alive(store: Store, folder: str, seconds: float = STALE_SECONDS) -> list[str]:
    """Returns the keys in `folder` that were written within the last `seconds`."""
    return [entry.key for entry in store.entries(folder) if entry.modified > time.time() - seconds]


def is_idle(store: Store, seconds: float = STALE_SECONDS) -> bool:
    """Tells whether no run, worker or copy has been at work in the last `seconds`, other than those that have ended."""
    return not alive(store, _USERS, seconds) and not alive(store, "heartbeats", seconds)


def is_only_user(store: Store) -> bool:
    """Tells a process inside `in_use` whether no other run or copy may still be at work."""
    return len(alive(store, _USERS, SUSPENDED_SECONDS)) <= 1


def is_held(store: Store, purpose: str) -> bool:
    """Tells whether a process is inside `in_use` with this purpose."""
    return bool(alive(store, f"{_USERS}/{purpose}"))


@contextmanager
def beating(beat: Callable[[], None], stop: Callable[[], None]) -> Iterator[None]:
    """Calls `beat` now and from a thread until the block ends, and then `stop`."""
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(BEAT_SECONDS):
            with suppress(StoreError):  # A lost beat is no reason to lose the work.
                beat()

    heart = threading.Thread(target=repeat, daemon=True)
    heart.start()
    try:
        beat()
        yield
    finally:
        over.set()
        heart.join(BEAT_SECONDS)
        with suppress(StoreError):
            stop()


@contextmanager
def in_use(store: Store, purpose: str = "other") -> Iterator[None]:
    """Keeps `gc` from removing anything that this process may need. If `gc` started first, it waits for it.

    Both sides first announce themselves and then look for the other, so at least one of them sees the other.
    """
    with _lease(store, f"{_USERS}/{purpose}"):
        while alive(store, _COLLECTORS):
            time.sleep(1)
        yield


@contextmanager
def collecting(store: Store) -> Iterator[bool]:
    """Makes new runs wait, and tells whether the store is otherwise idle."""
    with ExitStack() as stack:
        with suppress(StoreError):  # A full disk has no room for a lease, and that is when `gc` is needed most.
            stack.enter_context(_lease(store, _COLLECTORS))
        yield is_idle(store)


def _lease(store: Store, folder: str) -> AbstractContextManager[None]:
    key = f"{folder}/{uuid.uuid4().hex[:16]}.json"
    return beating(lambda: store.put(key, b""), lambda: store.delete(key))
