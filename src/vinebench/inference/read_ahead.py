"""Fetches the next item of an iterable in the background."""

import queue
import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def read_ahead(items: Iterable[T]) -> Iterator[T]:
    """Yields the items in order, while a thread fetches the next one. The iterable's error is raised in its place.

    The thread is a daemon, so a camera that never sends another frame does not keep the program from ending.
    """
    fetched: queue.SimpleQueue[tuple[T] | BaseException | None] = queue.SimpleQueue()
    wanted: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def fetch() -> None:
        try:
            for item in items:
                fetched.put((item,))
                if not wanted.get():
                    return
            fetched.put(None)
        except BaseException as error:
            fetched.put(error)

    threading.Thread(target=fetch, daemon=True).start()
    try:
        while (result := fetched.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            wanted.put(True)
            yield result[0]
    finally:
        wanted.put(False)
