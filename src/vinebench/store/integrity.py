"""Checks that a finished step's files are still in the store, and finds lost records in a study's snapshot."""

from collections.abc import Callable
from contextlib import suppress

from vinebench.store import Damaged, Lost, Missing, Store
from vinebench.store.ledger import Ledger, transfer
from vinebench.store.manifest import Manifest
from vinebench.store.records import AnyRecord, ScoreRecord
from vinebench.values import File


def check_files(ledger: Ledger, record: AnyRecord) -> None:
    """Reads all of a step's files, and raises `Lost` for one that is missing or has the wrong checksum."""
    transfer(lambda file: len(ledger.store.fetch(file)), ledger.files_of(record))


def check_sizes(ledger: Ledger, record: AnyRecord) -> None:
    """Like `check_files`, but compares sizes from a listing. It reads only files whose size the record lacks."""
    store, files = ledger.store, ledger.files_of(record)
    sizes = {each.key: each.size for each in store.entries(f"attempts/{record.id}/{record.attempt}")} if files else {}
    for file in files:
        if file.key not in sizes or file.size is None:
            store.fetch(file)
        elif sizes[file.key] != file.size:
            raise Damaged(file.key, store.url)


def repair(store: Store, file: File, read: Callable[[File], bytes]) -> None:
    """Writes a file again, with the bytes that `read` gives, unless the store has it intact."""
    try:
        store.fetch(file)
    except (Missing, Damaged):
        store.put(file.key, read(file))


def snapshot_only(ledger: Ledger, study: str, manifest: Manifest | None) -> dict[str, AnyRecord]:
    """Returns the records that are damaged or missing, but have a valid copy in the study's snapshot."""
    snapshot = ledger.snapshot(study)
    stored = ledger.records(snapshot)
    trials = [trial for revision in manifest.revisions for trial in revision.trials] if manifest else []
    train_of = {trial.score: trial.train or "" for trial in trials}

    def holds(record: AnyRecord) -> bool:
        """A score is void once its model has been trained again, which on a GPU gives other weights."""
        if not isinstance(record, ScoreRecord):
            return True
        scored = snapshot.get(train_of.get(record.id, ""))
        return scored is not None and stored.get(scored.id, scored).attempt == scored.attempt

    return {step: record for step, record in snapshot.items() if step not in stored and holds(record)}


def restore_records(ledger: Ledger, study: str, manifest: Manifest | None) -> int:
    """Writes back those of the `snapshot_only` records whose files are intact, and returns how many."""
    restored = 0
    for record in snapshot_only(ledger, study, manifest).values():
        with suppress(Lost):
            check_files(ledger, record)
            ledger.commit(record)
            restored += 1
    return restored
