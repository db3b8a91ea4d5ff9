"""Removes from a store what it can prove that no study needs.

A finished step is removed only with a study that names it, and only if no other study does. That no study names it
proves nothing, since its manifest may have been lost.
"""

import re
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from vinebench.data.dataset import Dataset
from vinebench.errors import UserError
from vinebench.store import Damaged, Missing, Newer, StoredObject
from vinebench.store.documents import parse_document, references_in
from vinebench.store.leases import SUSPENDED_SECONDS, collecting, is_idle
from vinebench.store.ledger import Ledger, step_of, transfer
from vinebench.store.manifest_files import STUDY_FOLDERS, ManifestLost, study_hash, study_keys
from vinebench.store.records import ANY_RECORD, Checkpoint, Failure

_FOLDERS = ("records", "attempts", "failures", "checkpoints", "datasets", "blobs", "heartbeats", "leases")
"""In the order of removal: a record goes before its files, so an interrupted `gc` leaves none without them."""
# The store's folder may hold a user's own `datasets/`. Only keys of our own making are ever removed.
_DATA_KEY = re.compile(r"blobs/[0-9a-f]{64}|datasets/[0-9a-f]{24}\.json")
_SIGN_OF_LIFE = re.compile(r"(heartbeats|leases(/\w+)+)/[0-9a-f]{16}\.json")
_PARSERS: dict[str, Callable[[bytes], Any]] = {
    "records": ANY_RECORD.validate_json,
    "failures": Failure.model_validate_json,
    "checkpoints": Checkpoint.model_validate_json,
    "datasets": Dataset.model_validate_json,
}


@dataclass(frozen=True)
class Collected:
    removed: list[StoredObject]
    idle: bool
    """False if a study was running. Then only files that no study can ever use were removed."""
    orphans: list[StoredObject]
    """The files of steps that no study names, which were kept."""
    warnings: list[str]
    """One for each study or object that is damaged or from a newer version, and was left alone."""


def collect(ledger: Ledger, *, forget: Iterable[str] = (), orphans: bool = False, dry_run: bool = False) -> Collected:
    """Removes garbage, and the studies named in `forget`. With `orphans`, also finished steps that no study names."""
    store = ledger.store
    forgotten = {_study_to_forget(ledger, name) for name in forget}
    if not any(next(store.entries(folder), None) for folder in (*STUDY_FOLDERS, *_FOLDERS)):
        return Collected([], idle=True, orphans=[], warnings=[])
    with nullcontext(is_idle(store)) if dry_run else collecting(store) as idle:
        if forgotten and not idle:
            raise UserError(f"A study is running in {store.url}. Forget studies once it has ended.")
        survey = _Survey(ledger, forgotten, idle=idle, orphans=orphans)
        garbage = [[entry for entry in folder if survey.is_garbage(entry)] for folder in survey.entries.values()]
        garbage.append(survey.dead_writes())
        if not dry_run:
            for keys in (*([key] for key in survey.forgotten_keys), *([e.key for e in folder] for folder in garbage)):
                # A run does not wait for a `gc` that was suspended, or that had no room for its lease.
                if keys and idle and not is_idle(store):
                    raise UserError(f"A study has started in {store.url}, so gc stopped. Run it again afterwards.")
                transfer(store.delete, keys)
    removed = [entry for folder in garbage for entry in folder]
    kept = {entry for folder in survey.entries.values() for entry in folder} - set(removed)
    return Collected(removed, idle, sorted(filter(survey.is_orphan, kept)), survey.warnings)


def _study_to_forget(ledger: Ledger, name: str) -> str:
    """Returns the study's hash. A study whose name was lost with its manifest is named by the hash itself."""
    if isinstance(ledger.unreadable_studies().get(name), ManifestLost):
        return name
    with suppress(ManifestLost):
        ledger.manifest(name)  # Refuses an unknown study, and one from a newer version.
    return study_hash(name)


class _Survey:
    """Reads all of a store's JSON objects, and tells from them which objects are garbage."""

    def __init__(self, ledger: Ledger, forgotten: set[str], *, idle: bool, orphans: bool) -> None:
        self._store = store = ledger.store
        # Listed before the studies are read, so that whatever is listed has had the time to be named.
        self.entries = {folder: list(store.entries(folder)) for folder in _FOLDERS}
        self._references: dict[str, set[str]] = {}
        self._attempts: dict[str, str] = {}
        """Of the steps that have a record that can be read: `<step>/<attempt>`."""
        self._unreadable: dict[str, Damaged | Newer] = {}
        transfer(self._read, [each.key for folder in _PARSERS for each in self.entries[folder] if _is_ours(each.key)])

        studies = study_keys(store)
        transfer(self._read, [key for keys in studies.values() for key in keys])
        self.forgotten_keys = [key for study in forgotten for key in studies.pop(study, ())]
        self._newer = {key for key, error in self._unreadable.items() if isinstance(error, Newer)}
        self._named = self._reached_from([*(key for keys in studies.values() for key in keys), *self._newer])
        self._named |= {PurePosixPath(key).stem for key in self._newer}
        self._forgotten = self._reached_from(self.forgotten_keys)
        self._running = set(ledger.running())
        self._orphans = orphans

        manifests, unreadable = ledger.read_studies(studies)
        lost_datasets = {
            key
            for manifest in manifests
            for dataset in manifest.datasets
            if (key := f"datasets/{dataset}.json") not in self._references or key in self._unreadable
        }
        self._knows_steps = idle and not unreadable
        self._knows_data = self._knows_steps and not lost_datasets and not self._newer
        self._is_quiet = idle and is_idle(store, SUSPENDED_SECONDS)
        """No run was suspended or killed lately, so none can come back for files that it has not named yet."""
        self._in_use = self._named.union(
            *(found for key, found in self._references.items() if _is_record(key) and not self._is_doomed(key))
        )
        self.warnings = [
            *(f"{error} Until then, gc keeps all that the study might use." for error in unreadable.values()),
            *(
                str(error)
                for key, error in sorted(self._unreadable.items())
                if key in self._newer or self._is_named(key)
            ),
            *(str(Missing(key, store.url)) for key in sorted(lost_datasets - self._references.keys())),
        ]

    def is_garbage(self, entry: StoredObject) -> bool:
        key, is_old = entry.key, entry.modified < time.time() - SUSPENDED_SECONDS
        if _SIGN_OF_LIFE.fullmatch(key):
            return is_old
        if _DATA_KEY.fullmatch(key):
            name = PurePosixPath(key).stem
            is_unwanted = self._is_quiet or self._orphans or name in self._forgotten
            return self._knows_data and is_unwanted and name not in self._in_use
        step, attempt = step_of(key), "/".join(key.split("/")[1:3])
        if step is None or key in self._newer or attempt in self._in_use:
            return False
        if self._is_doomed(key):
            return True
        if step in self._attempts:  # All else of a finished step is left from attempts that another one beat.
            return not _is_record(key) and attempt != self._attempts[step] and step not in self._running
        if step in self._named or f"records/{step}.json" in self._references:
            return False
        never_finished = any(f"{folder}/{step}.json" in self._references for folder in ("checkpoints", "failures"))
        return self._knows_steps and self._is_quiet and (never_finished or is_old)

    def is_orphan(self, entry: StoredObject) -> bool:
        return self._knows_steps and step_of(entry.key) is not None and not self._is_named(entry.key)

    def dead_writes(self) -> list[StoredObject]:
        """Lists the temporary files of writes whose process was killed."""
        folders = (*_FOLDERS, *STUDY_FOLDERS, "pretrained")
        writes = (entry for folder in folders for entry in self._store.unfinished_writes(folder))
        now = time.time()
        # Leases and summaries are written without a lease, so even in a quiet store a write may be under way.
        return [each for each in writes if each.modified < now - (3600 if self._is_quiet else SUSPENDED_SECONDS)]

    def _is_named(self, key: str) -> bool:
        return (step_of(key) or PurePosixPath(key).stem) in self._named

    def _is_doomed(self, key: str) -> bool:
        """Tells whether the whole step that the key belongs to is to be removed."""
        return self._knows_steps and not self._is_named(key) and (self._orphans or step_of(key) in self._forgotten)

    def _read(self, key: str) -> None:
        try:
            data = self._store.get(key)
        except Missing:  # A running study has removed it since it was listed.
            return
        self._references[key] = references_in(data)
        if parse := _PARSERS.get(key.partition("/")[0]):
            try:
                document = parse_document(data, parse, key, self._store.url)
            except (Damaged, Newer) as error:
                self._unreadable[key] = error
            else:
                if _is_record(key):
                    self._attempts[PurePosixPath(key).stem] = f"{document.id}/{document.attempt}"

    def _reached_from(self, keys: Iterable[str]) -> set[str]:
        """Returns what these objects refer to, directly or through records and datasets."""
        reached: set[str] = set()
        waiting = list(keys)
        while waiting:
            new = self._references.get(waiting.pop(), set()) - reached
            reached |= new
            waiting += (f"{folder}/{name}.json" for name in new for folder in ("records", "datasets"))
        return reached


def _is_ours(key: str) -> bool:
    return bool(step_of(key) or _DATA_KEY.fullmatch(key))


def _is_record(key: str) -> bool:
    return key.startswith("records/")
