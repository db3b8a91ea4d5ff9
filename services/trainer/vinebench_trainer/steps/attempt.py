"""One try at a step. It writes under its own prefix, so that two tries never mix their files."""

import platform
import time
import uuid
from contextlib import AbstractContextManager
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any

from cachetools import LRUCache, cached

from vinebench.data.dataset import Dataset
from vinebench.store.leases import beating
from vinebench.store.ledger import Ledger, now
from vinebench.store.records import Heartbeat
from vinebench.study.partition import Partition
from vinebench.study.steps import Step
from vinebench.values import File
from vinebench_trainer.device import Device
from vinebench_trainer.replicas import ALONE, Replicas


class Attempt:
    def __init__(self, step: Step, ledger: Ledger, device: Device, replicas: Replicas = ALONE) -> None:
        self.id = uuid.uuid4().hex[:16]
        self.ledger = ledger
        self.store = ledger.store
        self.device = device
        self.progress = 0.0
        """From 0 to 1. The step raises it, and the heartbeat reports it."""
        self.images = 0
        """How many it has trained on or predicted."""
        self.earlier_seconds = 0.0
        """Of the attempts whose checkpoint it goes on from."""
        self.replicas = replicas
        self._last_beat: Heartbeat | None = None
        self._step = step
        self._started = now()
        self._clock = time.perf_counter()

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.perf_counter() - self._clock

    @property
    def dataset(self) -> Dataset:
        return _dataset(self.ledger, self._step.source.dataset)

    @property
    def labelset(self) -> str:
        return self._step.source.labelset

    @cached_property
    def partition(self) -> Partition:
        return self._step.source.partition(self.dataset)

    def save(self, name: str, data: bytes) -> File:
        return self.store.save(f"attempts/{self._step.id}/{self.id}/{name}", data)

    def stamp(self) -> dict[str, Any]:
        """The fields that every record has."""
        return {
            "id": self._step.id,
            "attempt": self.id,
            "finished": now(),
            "seconds": self.seconds,
            "hardware": self.device.hardware(),
            "versions": _versions(),
        }

    def beating(self) -> AbstractContextManager[None]:
        return beating(self._beat, lambda: self.ledger.stop_beating(self.id))

    def _beat(self) -> None:
        last, moment, progress, images = self._last_beat, now(), self.progress, self.images
        self._last_beat = Heartbeat(
            step=self._step.id,
            attempt=self.id,
            started=self._started,
            updated=moment,
            progress=progress,
            advanced=last.advanced if last and last.progress == progress else moment,
            images_per_second=images / max(1.0, (moment - self._started).total_seconds()),
        )
        self.ledger.beat(self._last_beat)


@cached(LRUCache(1), key=lambda ledger, dataset_id: dataset_id)
def _dataset(ledger: Ledger, dataset_id: str) -> Dataset:
    return ledger.dataset(dataset_id)


@cache
def _versions() -> dict[str, str]:
    packages = ("vinebench", "torch", "timm", "segmentation-models-pytorch")
    return {"python": platform.python_version()} | {package: version(package) for package in packages}
