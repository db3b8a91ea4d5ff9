"""Decodes, encodes and transfers on threads, beside the network's work."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(call: Callable[[T], R], items: Iterable[T], ahead: int) -> Generator[R, None, None]:
    """Works like `map`, with up to `ahead` calls under way. It reads no further into `items`, so memory is bounded."""
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(ahead) as threads:
        for item in items:
            pending.append(threads.submit(call, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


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
