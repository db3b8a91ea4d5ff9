"""The workers that train one trial together. A lone worker is the case of one replica."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

T = TypeVar("T")


class PeerLost(Exception):
    """Another replica has failed or died."""


@dataclass(frozen=True)
class Replicas:
    rank: int
    count: int

    @property
    def is_first(self) -> bool:
        """The first replica alone writes to the store."""
        return self.rank == 0

    def share_gradients(self, module: nn.Module) -> nn.Module:
        """Returns the module, wrapped so that its backward pass averages the gradients of all replicas."""
        if self.count == 1:
            return module
        with self.exchanging():
            # A user's network may hold weights that it never uses.
            return DistributedDataParallel(module, find_unused_parameters=True)

    @contextmanager
    def exchanging(self) -> Iterator[None]:
        """Turns a failure to reach another replica into `PeerLost`, and lets this replica's own errors through."""
        try:
            yield
        except RuntimeError as error:
            # Gloo raises plain RuntimeErrors, which name its source files.
            if self.count > 1 and (isinstance(error, distributed.DistError) or "gloo" in str(error).lower()):
                raise PeerLost(str(error)) from error
            raise

    def ask_first(self, compute: Callable[[], T]) -> T:
        """The first replica computes, and all get its answer."""
        answer: list[Any] = [compute() if self.is_first else None]
        if self.count > 1:
            with self.exchanging():
                distributed.broadcast_object_list(answer, src=0)
        return answer[0]

    def agree(self, value: str) -> bool:
        values = [value] * self.count
        if self.count > 1:
            with self.exchanging():
                distributed.all_gather_object(values, value)
        return len(set(values)) == 1


ALONE = Replicas(0, 1)
