"""The layout of a store: which record lies under which key."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import TypeVar

from pydantic import ValidationError

from vinebench.data.dataset import Dataset
from vinebench.errors import UserError, unknown
from vinebench.store import Damaged, Lost, Missing, Store, StoreError
from vinebench.store.leases import alive
from vinebench.store.manifest import Manifest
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
_STUDY_KEY = re.compile(r"studies/[0-9a-f]{24}\.json")
_STEP_KEY = re.compile(r"(?:records|failures|checkpoints)/([0-9a-f]{24})\.json|attempts/([0-9a-f]{24})/[0-9a-f]{16}/.+")

K = TypeVar("K")
T = TypeVar("T")
R = TypeVar("R", bound=Record)


def now() -> datetime:
    return datetime.now(UTC)


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store = store

    def publish(self, dataset: Dataset, read: Callable[[File], bytes]) -> None:
        """Stores a dataset and those of its files that the store lacks. `read` gives a file's bytes."""
        stored = {entry.key for entry in self.store.entries("blobs")}
        missing = (file for file in dataset_files(dataset) if file.key not in stored)
        transfer(lambda file: self.store.put(file.key, read(file)), missing)
        self.save_dataset(dataset)

    def save_dataset(self, dataset: Dataset) -> None:
        self.store.put(f"datasets/{digest(dataset)}.json", dataset.model_dump_json().encode())

    def dataset(self, dataset_id: str) -> Dataset:
        return self._read(f"datasets/{dataset_id}.json", Dataset.model_validate_json)

    def earlier_datasets(self, study: str | None = None) -> Iterator[Dataset]:
        """The datasets that studies here have used: those of `study` first, then the newest first."""
        own = _study_key(study or "")
        manifests = sorted(
            self.manifests(), key=lambda m: (_study_key(m.current.study.name) == own, m.current.updated), reverse=True
        )
        revisions = (revision for manifest in manifests for revision in manifest.revisions)
        for dataset_id in dict.fromkeys(revision.dataset for revision in revisions):
            with suppress(Lost):  # The next run on that data stores it again.
                yield self.dataset(dataset_id)

    def commit(self, record: AnyRecord) -> None:
        """Of several attempts at a step, the first to commit counts. Only a damaged record is replaced."""
        key, data = f"records/{record.id}.json", record.model_dump_json().encode()
        if not self.store.put_if_absent(key, data) and not self.records([record.id]):
            self.store.put(key, data)

    def revoke(self, step_id: str) -> None:
        self.store.delete(f"records/{step_id}.json")

    def files_of(self, record: AnyRecord) -> list[File]:
        if not isinstance(record, LabelRecord):
            return record.files
        labels = self.pseudo_labels(record).values()
        return [record.index, *(file for label in labels for file in (label.mask, label.confidence))]

    def pseudo_labels(self, record: LabelRecord) -> dict[str, PseudoLabel]:
        """By the checksum of the image."""
        return PseudoLabels.model_validate_json(self.store.fetch(record.index)).labels

    def record(self, step_id: str, kind: type[R]) -> R:
        return self._read(f"records/{step_id}.json", kind.model_validate_json)

    def records(self, step_ids: Iterable[str]) -> dict[str, AnyRecord]:
        """The records of those steps that are done."""
        wanted = set(step_ids)
        if len(wanted) > 2 * _TRANSFERS:
            wanted &= {PurePosixPath(entry.key).stem for entry in self.store.entries("records")}
        found = self._read_all([f"records/{step_id}.json" for step_id in wanted], ANY_RECORD.validate_json)
        return {record.id: record for record in found}

    def beat(self, heartbeat: Heartbeat) -> None:
        self.store.put(f"heartbeats/{heartbeat.attempt}.json", heartbeat.model_dump_json().encode())

    def stop_beating(self, attempt: str) -> None:
        self.store.delete(f"heartbeats/{attempt}.json")

    def running(self) -> dict[str, Heartbeat]:
        """By step id. A heartbeat that has stopped does not count."""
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

    def save_manifest(self, manifest: Manifest) -> None:
        self.store.put(f"studies/{_study_key(manifest.current.study.name)}", manifest.model_dump_json().encode())

    def find_manifest(self, study: str) -> Manifest | None:
        return self._read_manifest(f"studies/{_study_key(study)}")

    def manifest(self, study: str) -> Manifest:
        if manifest := self.find_manifest(study):
            return manifest
        if names := [manifest.current.study.name for manifest in self.manifests()]:
            raise UserError(f"{unknown('study', study, names)} (The store is {self.store.url}.)")
        raise UserError(f"The store {self.store.url} holds no studies. Run one, or name another with --store.")

    def manifests(self) -> list[Manifest]:
        keys = [entry.key for entry in self.store.entries("studies") if _STUDY_KEY.fullmatch(entry.key)]
        return list(filter(None, transfer(self._read_manifest, keys)))

    def forget(self, study: str) -> None:
        for folder in ("snapshots", "summaries", "studies"):
            self.store.delete(f"{folder}/{_study_key(study)}")

    def save_snapshot(self, study: str, records: Iterable[AnyRecord]) -> None:
        self.store.put(f"snapshots/{_study_key(study)}", Snapshot(records=tuple(records)).model_dump_json().encode())

    def snapshot(self, study: str) -> dict[str, AnyRecord]:
        """It is only a copy, so one that is missing or damaged counts as empty."""
        snapshot = self._find(f"snapshots/{_study_key(study)}", Snapshot.model_validate_json)
        return {record.id: record for record in snapshot.records} if snapshot else {}

    def save_summary(self, study: str, summary: Document) -> None:
        self.store.put(f"summaries/{_study_key(study)}", summary.model_dump_json().encode())

    def _read(self, key: str, parse: Callable[[bytes], T]) -> T:
        data = self.store.get(key)
        try:
            return parse(data)
        except ValidationError as error:
            if any(fault["loc"][-1:] == ("format",) for fault in error.errors()):
                version = json.loads(data).get("format")
                raise UserError(f"{key} in {self.store.url} has format {version}. Upgrade vinebench.") from error
            raise Damaged(key, self.store.url) from error

    def _read_manifest(self, key: str) -> Manifest | None:
        """A damaged one must not count as missing: `gc` would take its study's results for rubbish."""
        try:
            return self._read(key, Manifest.model_validate_json)
        except Missing:
            return None
        except Damaged:
            raise StoreError(
                f"{key} in {self.store.url} is damaged. Delete it and run its study again, which reuses all results."
            ) from None

    def _find(self, key: str, parse: Callable[[bytes], T]) -> T | None:
        with suppress(Lost):
            return self._read(key, parse)
        return None

    def _read_all(self, keys: list[str], parse: Callable[[bytes], T]) -> list[T]:
        """Leaves out what is missing or damaged."""
        return [found for found in transfer(lambda key: self._find(key, parse), keys) if found is not None]


def transfer(call: Callable[[K], T], items: Iterable[K]) -> list[T]:
    """`map`, with several requests to the store under way at once."""
    with ThreadPoolExecutor(_TRANSFERS) as pool:
        return list(pool.map(call, items))


def dataset_files(dataset: Dataset) -> set[File]:
    parts = (dataset.train, dataset.val, dataset.test, dataset.buffer, dataset.unlabeled, dataset.withheld)
    samples = [sample for part in parts for sample in part]
    return {sample.image for sample in samples} | {mask.file for sample in samples for mask in sample.masks.values()}


def step_of(key: str) -> str | None:
    """The step that a record, a failure, a checkpoint or an attempt's file belongs to."""
    found = _STEP_KEY.fullmatch(key)
    return found and (found[1] or found[2])


def _study_key(name: str) -> str:
    """A study's name may hold any text, in any letter case, so it never becomes a key itself."""
    return f"{digest(name.casefold())}.json"
