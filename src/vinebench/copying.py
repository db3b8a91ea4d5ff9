"""Copies a study to another store: whole, or its scores alone."""

from pathlib import PurePath

from vinebench.errors import UserError
from vinebench.ledger import Ledger, transfer
from vinebench.liveness import in_use
from vinebench.records import AnyRecord, Manifest


def copy_study(name: str, source: Ledger, target: Ledger, *, scores_only: bool = False) -> int:
    """Checks each file, and returns the number of finished steps. The study appears only once it is whole."""
    manifest = source.manifest(name)
    if source.store.url == target.store.url:
        raise UserError(f"The study is in {source.store.url} already. Name another store to copy it to.")
    scores_only |= manifest.scores_only
    with in_use(target.store):
        records = _records(source, manifest)
        if (there := target.find_manifest(name)) and (kept := _records(target, there)):
            if kept.keys() - manifest.step_ids:
                raise _in_the_way(name, target, "with results that this one lacks")
            if scores_only and not there.scores_only:
                raise _in_the_way(name, target, "whose images and models a copy of the scores would hide")
            records |= kept if scores_only else {}
        for dataset in map(source.dataset, {revision.dataset for revision in manifest.revisions}):
            if scores_only:
                target.save_dataset(dataset)
            else:
                target.publish(dataset, source.store.fetch)
        if not scores_only:  # A record under its own key would tell other studies that its files are there.
            for step in records.keys() - target.records(records).keys():
                _copy_step(records[step], source, target)
            records = target.records(records)
        for failure in source.failures(manifest.step_ids).values():
            # A traceback holds the paths of the machine, and scores are copied to be published.
            target.fail(failure.model_copy(update={"traceback": ""}) if scores_only else failure)
        target.save_snapshot(name, (records[step] for step in sorted(records)))
        whole = manifest.model_copy(update={"expected_end": None})
        target.save_manifest(_without_paths(manifest) if scores_only else whole)
    return len(records)


def _records(ledger: Ledger, manifest: Manifest) -> dict[str, AnyRecord]:
    return ledger.snapshot(manifest.current.study.name) if manifest.scores_only else ledger.records(manifest.step_ids)


def _in_the_way(name: str, target: Ledger, reason: str) -> UserError:
    return UserError(
        f"{target.store.url} has another study named '{name}', {reason}. "
        "Copy to another store or prefix, or remove that study with `vinebench gc --forget`."
    )


def _copy_step(record: AnyRecord, source: Ledger, target: Ledger) -> None:
    transfer(lambda file: target.store.put(file.key, source.store.fetch(file)), source.files_of(record))
    target.commit(record)


def _without_paths(manifest: Manifest) -> Manifest:
    """The dataset keeps its own name, but not that of the folders above it."""
    current, *earlier = (
        each.model_copy(update={"study": each.study.model_copy(update={"data": PurePath(each.study.data).name})})
        for each in manifest.revisions
    )
    return Manifest(current=current, earlier=tuple(earlier), scores_only=True)
