"""Copies a study to another store: whole, or its scores alone."""

from pathlib import PurePath

from vinebench.errors import UserError
from vinebench.store.leases import in_use
from vinebench.store.ledger import Ledger, transfer
from vinebench.store.manifest import Manifest
from vinebench.store.records import AnyRecord, Failure

CAUSE_LEFT_OUT = "The cause is in the store that ran the study."


def copy_study(name: str, source: Ledger, target: Ledger, *, scores_only: bool = False) -> int:
    """Checks each file, and returns the number of finished steps. The study appears only once it is whole."""
    manifest = source.manifest(name)
    if source.store.url == target.store.url:
        raise UserError(f"The study is in {source.store.url} already. Name another store to copy it to.")
    with in_use(target.store):
        there = target.find_manifest(name)
        kept = _records(target, there) if there else {}
        if kept.keys() - manifest.step_ids:
            raise _in_the_way(name, target, "with results that this one lacks")
        if not (scores_only or manifest.scores_only):
            return _copy_whole(manifest, source, target)
        if there and kept and not there.scores_only:
            raise _in_the_way(name, target, "whose images and models a copy of the scores would hide")
        return _copy_scores(manifest, source, target, kept)


def _copy_whole(manifest: Manifest, source: Ledger, target: Ledger) -> int:
    for dataset in manifest.datasets:
        target.publish(source.dataset(dataset), source.store.fetch)
    records = target.records(manifest.step_ids)
    missing = source.records(manifest.step_ids - records.keys())
    for record in missing.values():
        transfer(lambda file: target.store.put(file.key, source.store.fetch(file)), source.files_of(record))
        target.commit(record)
    failures = list(source.failures(manifest.step_ids).values())
    whole = manifest.model_copy(update={"expected_end": None})
    return _finish(target, whole, records | target.records(missing), failures)


def _copy_scores(manifest: Manifest, source: Ledger, target: Ledger, kept: dict[str, AnyRecord]) -> int:
    """The records go in the snapshot alone: under their own keys they would tell other studies that files are there."""
    for dataset in manifest.datasets:
        target.save_dataset(source.dataset(dataset))
    # Scores are copied to be published, and an error's text may name folders, hosts and people.
    failures = [
        Failure(step=step, failed=failure.failed, cause=CAUSE_LEFT_OUT)
        for step, failure in source.failures(manifest.step_ids).items()
    ]
    return _finish(target, _without_paths(manifest), _records(source, manifest) | kept, failures)


def _finish(target: Ledger, manifest: Manifest, records: dict[str, AnyRecord], failures: list[Failure]) -> int:
    for failure in failures:
        target.fail(failure)
    target.save_snapshot(manifest.current.study.name, (records[step] for step in sorted(records)))
    target.save_manifest(manifest)
    return len(records)


def _records(ledger: Ledger, manifest: Manifest) -> dict[str, AnyRecord]:
    return ledger.snapshot(manifest.current.study.name) if manifest.scores_only else ledger.records(manifest.step_ids)


def _in_the_way(name: str, target: Ledger, reason: str) -> UserError:
    return UserError(
        f"{target.store.url} has another study named '{name}', {reason}. "
        "Copy to another store or prefix, or remove that study with `vinebench gc --forget`."
    )


def _without_paths(manifest: Manifest) -> Manifest:
    """The dataset keeps its own name, but not that of the folders above it."""
    current, *earlier = (
        each.model_copy(update={"study": each.study.model_copy(update={"data": PurePath(each.study.data).name})})
        for each in manifest.revisions
    )
    return Manifest(current=current, earlier=tuple(earlier), scores_only=True)
