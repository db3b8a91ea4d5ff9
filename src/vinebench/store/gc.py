"""Removes what no study refers to."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass

from vinebench.errors import UserError
from vinebench.store import StoredObject
from vinebench.store.leases import STALE_SECONDS, collecting
from vinebench.store.ledger import Ledger, dataset_files, step_of, transfer
from vinebench.store.manifest import Manifest

_FOLDERS = ("records", "failures", "checkpoints", "attempts", "datasets", "blobs", "heartbeats", "leases")
"""In the order of removal: a record goes before its files, so an interrupted `gc` leaves none without them."""
# The store's folder may hold a user's own `datasets/`. Only keys of our own making are ever removed.
_DATA_KEY = re.compile(r"blobs/[0-9a-f]{64}|datasets/[0-9a-f]{24}\.json")
_SIGN_OF_LIFE = re.compile(r"(heartbeats|leases/\w+)/[0-9a-f]{16}\.json")


@dataclass(frozen=True)
class Collected:
    removed: list[StoredObject]
    idle: bool
    """False if a study was running. Then only files that no study can ever use were removed."""


def collect(ledger: Ledger, *, forget: Iterable[str] = (), dry_run: bool = False) -> Collected:
    """`forget` names studies to remove first."""
    store = ledger.store
    forgotten = [ledger.manifest(name).current.study.name for name in forget]
    if not any(next(store.entries(folder), None) for folder in ("studies", *_FOLDERS)):
        return Collected([], idle=True)
    with collecting(store) as idle:
        if forgotten and not idle:
            raise UserError(f"A study is running in {store.url}. Forget studies once it has ended.")
        entries = [[*store.entries(folder)] for folder in _FOLDERS]
        marks = _Marks(ledger, [each for each in ledger.manifests() if each.current.study.name not in forgotten])
        is_rubbish = marks.is_unused if idle else marks.is_outrun
        removed = [[entry for entry in folder if is_rubbish(entry)] for folder in entries]
        if not dry_run:
            for name in forgotten:
                ledger.forget(name)
            for folder in removed:
                transfer(store.delete, (entry.key for entry in folder))
    return Collected([entry for folder in removed for entry in folder], idle)


class _Marks:
    """What the studies refer to."""

    def __init__(self, ledger: Ledger, manifests: list[Manifest]) -> None:
        self._steps = {step for manifest in manifests for step in manifest.step_ids}
        self._records = ledger.records(self._steps)
        self._running = ledger.running()
        datasets = {dataset for manifest in manifests for dataset in manifest.datasets}
        self._data = {f"datasets/{dataset}.json" for dataset in datasets}
        self._data |= {file.key for dataset in datasets for file in dataset_files(ledger.dataset(dataset))}
        unfinished = transfer(ledger.checkpoint, self._steps - self._records.keys())
        self._checkpoints = {checkpoint.tensors.key for checkpoint in unfinished if checkpoint}

    def is_outrun(self, entry: StoredObject) -> bool:
        """Whether it is left from an attempt at a step that another attempt has finished."""
        record = self._records.get(step_of(entry.key) or "")
        if record is None or record.id in self._running:
            return False
        return not entry.key.startswith((f"records/{record.id}.", f"attempts/{record.id}/{record.attempt}/"))

    def is_unused(self, entry: StoredObject) -> bool:
        if _DATA_KEY.fullmatch(entry.key):
            return entry.key not in self._data
        if _SIGN_OF_LIFE.fullmatch(entry.key):
            return entry.modified < time.time() - STALE_SECONDS
        step = step_of(entry.key)
        if step is None:
            return False
        if step in self._records:
            return self.is_outrun(entry)
        return step not in self._steps or (entry.key.startswith("attempts/") and entry.key not in self._checkpoints)
