"""Reads and writes a store's datasets, records and studies, each under its own key."""

import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import TypeVar

from vinebench.data.dataset import Dataset
from vinebench.errors import UserError, unknown
from vinebench.store import Lost, Newer, Store, StoreError
from vinebench.store.documents import files_in, parse_document
from vinebench.store.leases import alive, in_use, is_held
from vinebench.store.manifest import Manifest
from vinebench.store.manifest_files import ManifestFiles, ManifestLost, study_hash, study_keys
from vinebench.store.records import (
    ANY_RECORD,
    AnyRecord,
    Checkpoint,
    Document,
    Failure,
    Heartbeat,
    LabelRecord,
    PseudoLabel,
    PseudoLabels,
    Record,
    Snapshot,
)
from vinebench.values import File, digest

_TRANSFERS = 8
_STEP_KEY = re.compile(r"(?:records|failures|checkpoints)/([0-9a-f]{24})\.json|attempts/([0-9a-f]{24})/[0-9a-f]{16}/.+")

K = TypeVar("K")
T = TypeVar("T")
R = TypeVar("R", bound=Record)


def now() -> datetime:
    return datetime.now(UTC)


class Ledger:
    """A store's objects as typed values."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def publish(self, dataset: Dataset, read: Callable[[File], bytes]) -> None:
        """Stores a dataset and those of its files that the store lacks. `read` gives a file's bytes."""
        stored = {entry.key for entry in self.store.entries("blobs") if entry.size}
        missing = (file for file in dataset_files(dataset) if file.key not in stored)
        transfer(lambda file: self.store.put(file.key, read(file)), missing)
        self.store.put(f"datasets/{digest(dataset)}.json", dataset.model_dump_json().encode())

    def dataset(self, dataset_id: str) -> Dataset:
        return self._read(f"datasets/{dataset_id}.json", Dataset.model_validate_json)

    def earlier_datasets(self, study: str | None = None) -> Iterator[Dataset]:
        """Yields the datasets that studies here have used: those of `study` first, then the newest first."""
        own = study_hash(study or "")
        manifests, unreadable = self.read_studies(study_keys(self.store))
        manifests.sort(key=lambda m: (study_hash(m.current.study.name) == own, m.current.updated), reverse=True)
        ids = [revision.dataset for manifest in manifests for revision in manifest.revisions]
        if any(isinstance(error, ManifestLost) for error in unreadable.values()):
            stored = sorted(self.store.entries("datasets"), key=lambda entry: entry.modified, reverse=True)
            ids += (PurePosixPath(entry.key).stem for entry in stored)  # The lost manifest named one of these.
        for dataset_id in dict.fromkeys(ids):
            with suppress(Lost, Newer):  # The next run on that data stores it again.
                yield self.dataset(dataset_id)

    def commit(self, record: AnyRecord) -> None:
        """Marks a step as done. Of several attempts, the first to commit counts. Only a damaged record is replaced."""
        key, data = f"records/{record.id}.json", record.model_dump_json().encode()
        if not self.store.put_if_absent(key, data) and not self.records([record.id]):
            self.store.put(key, data)

    def revoke(self, step_id: str) -> None:
        """Removes a step's record, so that the step counts as not done."""
        self.store.delete(f"records/{step_id}.json")

    def files_of(self, record: AnyRecord) -> list[File]:
        """Returns every file that a record names, with the masks that a pseudo-label set's index names."""
        labels = self.pseudo_labels(record) if isinstance(record, LabelRecord) else {}
        return list(files_in([record, labels]))

    def pseudo_labels(self, record: LabelRecord) -> dict[str, PseudoLabel]:
        """Returns a set's pseudo-labels, by the checksum of the image."""
        data = self.store.fetch(record.index)
        return parse_document(data, PseudoLabels.model_validate_json, record.index.key, self.store.url).labels

    def record(self, step_id: str, kind: type[R]) -> R:
        return self._read(f"records/{step_id}.json", kind.model_validate_json)

    def records(self, step_ids: Iterable[str]) -> dict[str, AnyRecord]:
        """Returns the records of those steps that are done. Leaves out a damaged one, and raises `Newer`."""
        wanted = set(step_ids)
        if len(wanted) > 2 * _TRANSFERS:
            wanted &= {PurePosixPath(entry.key).stem for entry in self.store.entries("records")}

        def find(step_id: str) -> AnyRecord | None:
            with suppress(Lost):
                return self._read(f"records/{step_id}.json", ANY_RECORD.validate_json)
            return None

        return {record.id: record for record in transfer(find, wanted) if record}

    def beat(self, heartbeat: Heartbeat) -> None:
        self.store.put(f"heartbeats/{heartbeat.attempt}.json", heartbeat.model_dump_json().encode())

    def stop_beating(self, attempt: str) -> None:
        self.store.delete(f"heartbeats/{attempt}.json")

    def running(self) -> dict[str, Heartbeat]:
        """Returns the latest heartbeat of each step that is running, by the step's id."""
        keys = alive(self.store, "heartbeats")
        beats = sorted(self._read_all(keys, Heartbeat.model_validate_json), key=lambda beat: beat.updated)
        return {beat.step: beat for beat in beats}

    def fail(self, failure: Failure) -> None:
        self.store.put(f"failures/{failure.step}.json", failure.model_dump_json().encode())

    def clear_failure(self, step_id: str) -> None:
        self.store.delete(f"failures/{step_id}.json")

    def failures(self, step_ids: Iterable[str]) -> dict[str, Failure]:
        keys = {f"failures/{step_id}.json" for step_id in step_ids}
        keys &= {entry.key for entry in self.store.entries("failures")}
        return {failure.step: failure for failure in self._read_all(list(keys), Failure.model_validate_json)}

    def save_checkpoint(self, step_id: str, checkpoint: Checkpoint) -> None:
        self.store.put(f"checkpoints/{step_id}.json", checkpoint.model_dump_json().encode())

    def checkpoint(self, step_id: str) -> Checkpoint | None:
        return self._find(f"checkpoints/{step_id}.json", Checkpoint.model_validate_json)

    def drop_checkpoint(self, step_id: str) -> None:
        if checkpoint := self.checkpoint(step_id):
            self.store.delete(f"checkpoints/{step_id}.json")
            self.store.delete(checkpoint.tensors.key)

    def running_study(self, study: str) -> AbstractContextManager[None]:
        """Marks the study as running until the block ends, and keeps `gc` from what it may need."""
        return in_use(self.store, study_hash(study))

    def is_running(self, study: str) -> bool:
        """Tells whether a run of the study is alive. One that was killed counts for up to a minute more."""
        return is_held(self.store, study_hash(study))

    def manifest_files(self, study: str) -> ManifestFiles:
        return ManifestFiles(self.store, study_hash(study))

    def save_manifest(self, manifest: Manifest) -> None:
        """Replaces the study's manifest. A run saves through `History`, which merges."""
        self.manifest_files(manifest.current.study.name).write(manifest)

    def find_manifest(self, study: str) -> Manifest | None:
        """Returns None if there is no such study. Raises `Newer` or `ManifestLost` if it cannot be read."""
        return self.manifest_files(study).read()

    def manifest(self, study: str) -> Manifest:
        if manifest := self.find_manifest(study):
            return manifest
        if names := [manifest.current.study.name for manifest in self.manifests()]:
            raise UserError(f"{unknown('study', study, names)} (The store is {self.store.url}.)")
        raise UserError(f"The store {self.store.url} holds no studies. Run one, or name another with --store.")

    def manifests(self) -> list[Manifest]:
        """Returns the studies that can be read. `unreadable_studies` names the others."""
        return self.read_studies(study_keys(self.store))[0]

    def unreadable_studies(self) -> dict[str, StoreError]:
        """Returns, by its hash, why a study cannot be read: it is from a newer version, or its manifest is lost."""
        return self.read_studies(study_keys(self.store))[1]

    def read_studies(self, hashes: Iterable[str]) -> tuple[list[Manifest], dict[str, StoreError]]:
        """Returns the manifests that can be read, and by hash the reasons for the others."""
        unreadable: dict[str, StoreError] = {}

        def read(hashed_name: str) -> Manifest | None:
            try:
                return ManifestFiles(self.store, hashed_name).read()
            except (Newer, ManifestLost) as error:
                unreadable[hashed_name] = error
                return None

        return list(filter(None, transfer(read, hashes))), dict(sorted(unreadable.items()))

    def save_snapshot(self, study: str, records: Iterable[AnyRecord]) -> None:
        self.store.put(
            f"snapshots/{study_hash(study)}.json", Snapshot(records=tuple(records)).model_dump_json().encode()
        )

    def snapshot(self, study: str) -> dict[str, AnyRecord]:
        """Returns the study's records as its last run saved them. A snapshot that cannot be read counts as empty."""
        snapshot = self._find(f"snapshots/{study_hash(study)}.json", Snapshot.model_validate_json)
        return {record.id: record for record in snapshot.records} if snapshot else {}

    def save_summary(self, study: str, summary: Document) -> None:
        self.store.put(f"summaries/{study_hash(study)}.json", summary.model_dump_json().encode())

    def _read(self, key: str, parse: Callable[[bytes], T]) -> T:
        return parse_document(self.store.get(key), parse, key, self.store.url)

    def _find(self, key: str, parse: Callable[[bytes], T]) -> T | None:
        with suppress(Lost, Newer):
            return self._read(key, parse)
        return None

    def _read_all(self, keys: list[str], parse: Callable[[bytes], T]) -> list[T]:
        """Reads the objects, and leaves out those that are missing, damaged or from a newer version."""
        return [found for found in transfer(lambda key: self._find(key, parse), keys) if found is not None]


def transfer(call: Callable[[K], T], items: Iterable[K]) -> list[T]:
    """Works like `map`, with several requests to the store under way at once."""
    with ThreadPoolExecutor(_TRANSFERS) as pool:
        return list(pool.map(call, items))


def dataset_files(dataset: Dataset) -> set[File]:
    return set(files_in(dataset))


def step_of(key: str) -> str | None:
    """Returns the step that a record, a failure, a checkpoint or an attempt's file belongs to."""
    found = _STEP_KEY.fullmatch(key)
    return found and (found[1] or found[2])
