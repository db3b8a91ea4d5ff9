"""Copies a study to another store: whole, or its scores alone."""

from functools import partial
from pathlib import PurePath, PurePosixPath
from typing import Any

from vinebench.errors import UserError
from vinebench.store import Lost
from vinebench.store.documents import files_in, references_in
from vinebench.store.integrity import check_files, repair, snapshot_only
from vinebench.store.leases import in_use
from vinebench.store.ledger import Ledger, dataset_files, transfer
from vinebench.store.manifest import Manifest
from vinebench.store.manifest_files import ManifestLost
from vinebench.store.records import ANY_RECORD, AnyRecord, Failure, TimeRecord, TrainRecord

CAUSE_LEFT_OUT = "The cause is in the store that ran the study."

Records = dict[str, AnyRecord]


def copy_study(name: str, source: Ledger, target: Ledger, *, scores_only: bool = False) -> int:
    """Copies a study, and returns the number of its finished steps.

    The files that the target lacks or has damaged are copied, and checked as they are. The study appears in the
    target only once it is whole.
    """
    manifest = source.manifest(name)
    if source.store.url == target.store.url:
        raise UserError(f"The study is in {source.store.url} already. Name another store to copy it to.")
    records = _records(source, manifest)
    with in_use(target.store):
        try:
            there = target.find_manifest(name)
            kept = _records(target, there) if there else {}
        except ManifestLost:
            there, kept = None, target.snapshot(name)
        # A study that was timed again no longer names its old timings, and that does not make it another study.
        for step in kept.keys() - manifest.step_ids:
            if isinstance(kept[step], TimeRecord):
                del kept[step]
        if kept.keys() - manifest.step_ids - records.keys():
            raise _in_the_way(name, target, "with results that this one lacks")
        if not (scores_only or manifest.scores_only):
            return _copy_whole(manifest, records, source, target)
        if there and kept and not there.scores_only:
            raise _in_the_way(name, target, "whose images and models a copy of the scores would hide")
        return _copy_scores(manifest, _with_earlier_copy(manifest, records, kept), source, target)


def _records(ledger: Ledger, manifest: Manifest) -> Records:
    """Returns a study's records, with those that only its snapshot still has, and those that unknown fields name."""
    name, steps = manifest.current.study.name, references_in(manifest.model_dump_json().encode()) | manifest.step_ids
    if manifest.scores_only:
        records = ledger.snapshot(name)
    else:
        records = snapshot_only(ledger, name, manifest) | ledger.records(steps)
    return {step: record for step, record in records.items() if step in steps}


def _require_whole(manifest: Manifest, records: Records, source: Ledger) -> None:
    """Refuses a study that has lost the record of a finished step, as its copy would rank other trials."""
    store = source.store
    finished = {PurePosixPath(entry.key).stem for entry in store.entries("records")} & manifest.current.step_ids
    finished |= {
        step for each in manifest.earlier for trial in each.trials for step in (trial.train, trial.score) if step
    }
    unfinished = {*source.running(), *source.failures(manifest.current.step_ids)}
    for trial in manifest.current.trials:
        if manifest.scores_only and trial.train and not records:
            finished.add(trial.train)  # All its records were in the snapshot.
        elif trial.score in records:
            finished.update(trial.chain)
        elif trial.score and trial.score not in unfinished and next(store.entries(f"attempts/{trial.score}"), None):
            finished.add(trial.score)
    # A running study may have finished some since `records` was read.
    if lost := finished - records.keys() - source.records(finished - records.keys()).keys():
        raise UserError(
            f"The record of a finished step is damaged or missing (records/{min(lost)}.json in {store.url}), so a copy "
            "would not be whole. Run the study again, which rebuilds it, and then copy it."
        )


def _copy_whole(manifest: Manifest, records: Records, source: Ledger, target: Ledger) -> int:
    usable = _usable_in_target(manifest, records, target)
    _require_whole(manifest, records | usable, source)
    copy_file = partial(repair, target.store, read=source.store.fetch)
    for dataset in manifest.datasets:
        transfer(copy_file, dataset_files(source.dataset(dataset)))
        _copy_dataset(dataset, source, target)
    transfer(copy_file, files_in(manifest))
    for step in records.keys() - usable.keys():
        target.revoke(step)  # First, or a `gc` would take the new files for those of an attempt that lost.
        try:
            transfer(copy_file, records[step].files)  # A pseudo-label set's index, which names the rest, is one.
            transfer(copy_file, set(target.files_of(records[step])) - set(records[step].files))
        except Lost as lost:
            if step in manifest.current.step_ids:
                raise
            raise UserError(
                f"{lost.key} in {source.store.url} is {lost.STATE}. It belongs to a trial that `vinebench results "
                "--earlier` lists. Run the study with that trial's settings and --verify to rebuild it, or copy with "
                "--scores-only."
            ) from lost
        target.commit(records[step])
    failures = list(source.failures(manifest.step_ids - records.keys() - usable.keys()).values())
    return _finish(target, manifest.model_copy(update={"expected_end": None}), records | usable, failures)


def _usable_in_target(manifest: Manifest, records: Records, target: Ledger) -> Records:
    """Returns the target's own records of these steps, where their files are intact. Other studies may rely on them."""
    usable = target.records(manifest.step_ids | records.keys())
    for record in list(usable.values()):
        try:
            check_files(target, record)
        except Lost:
            del usable[record.id]
    # One step can give other weights in each store, and a score belongs to the weights that it was taken with.
    stored = target.records(records)
    for trial in (trial for revision in manifest.revisions for trial in revision.trials):
        ours, theirs = records.get(trial.train or ""), stored.get(trial.train or "")
        if not (isinstance(ours, TrainRecord) and isinstance(theirs, TrainRecord) and trial.score in records):
            continue
        if ours.weights.sha256 == theirs.weights.sha256:
            continue
        if trial.train not in usable:
            usable.pop(trial.score, None)
        elif trial.score not in usable:
            raise UserError(
                f"{target.store.url} has trained {trial.slot} too, with other weights, and has not scored it. "
                "Run the study there first, or copy to another store or prefix."
            )
    return usable


def _copy_dataset(dataset_id: str, source: Ledger, target: Ledger) -> None:
    source.dataset(dataset_id)  # Raises if it is damaged.
    key = f"datasets/{dataset_id}.json"
    target.store.put(key, source.store.get(key))


def _with_earlier_copy(manifest: Manifest, records: Records, copied: Records) -> Records:
    """Adds the copied records that the source has lost, but no score of weights that it has since replaced."""
    redone = {step for step in records.keys() & copied.keys() if records[step].attempt != copied[step].attempt}
    outdated = {trial.score for revision in manifest.revisions for trial in revision.trials if trial.train in redone}
    return {step: record for step, record in copied.items() if step not in outdated} | records


def _copy_scores(manifest: Manifest, records: Records, source: Ledger, target: Ledger) -> int:
    """Puts the records in the snapshot alone. Under their own keys, they would promise files to other studies."""
    _require_whole(manifest, records, source)
    for dataset in manifest.datasets:
        _copy_dataset(dataset, source, target)
    # Scores are copied to be published, and an error's text may name folders, hosts and people.
    failures = [
        Failure(step=step, failed=failure.failed, cause=CAUSE_LEFT_OUT)
        for step, failure in source.failures(manifest.step_ids).items()
    ]
    public = {step: _public_record(record) for step, record in records.items()}
    return _finish(target, _public_manifest(manifest), public, failures)


def _finish(target: Ledger, manifest: Manifest, records: Records, failures: list[Failure]) -> int:
    for failure in failures:
        target.fail(failure)
    target.save_snapshot(manifest.current.study.name, (records[step] for step in sorted(records)))
    target.save_manifest(manifest)
    return len(records)


def _in_the_way(name: str, target: Ledger, reason: str) -> UserError:
    return UserError(
        f"{target.store.url} has another study named '{name}', {reason}. "
        "Copy to another store or prefix, or remove that study with `vinebench gc --forget`."
    )


def _public_record(record: AnyRecord) -> AnyRecord:
    """Leaves out the text of errors, and the fields of newer versions, which may hold such text."""
    content = record.model_dump(mode="json", include=set(type(record).model_fields))
    if content.get("note"):
        content["note"] = f"A runtime was left out. {CAUSE_LEFT_OUT}"
    if "execution" in content:
        content["execution"] = content["execution"].partition(", because")[0]
    return ANY_RECORD.validate_python(_without_folders(content))


def _public_manifest(manifest: Manifest) -> Manifest:
    revisions = [revision.model_dump(mode="json") for revision in manifest.revisions]
    for revision in revisions:
        study = revision["study"]
        revision["study"] = _without_folders(study) | {"name": study["name"], "data": PurePath(study["data"]).name}
    return Manifest.model_validate({"current": revisions[0], "earlier": revisions[1:], "scores_only": True})


def _without_folders(content: Any) -> Any:
    """Cuts each path in JSON content down to its last name."""
    if isinstance(content, dict):
        return {key: _without_folders(value) for key, value in content.items()}
    if isinstance(content, list):
        return [_without_folders(value) for value in content]
    return PurePath(content).name if isinstance(content, str) and content.startswith(("/", "~/", "../")) else content
