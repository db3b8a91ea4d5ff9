"""Saves a run's manifest without losing a finished trial of any other run of the same study, past or present."""

from collections.abc import Iterable, Mapping

from vinebench.store.ledger import Ledger
from vinebench.store.manifest import Manifest, Revision, TrialSteps
from vinebench.store.records import AnyRecord


class History:
    """Each save first merges the backups that other runs have written, so two runs at once both keep their trials."""

    def __init__(self, ledger: Ledger, study: str, previous: Manifest | None) -> None:
        self.records: dict[str, AnyRecord] = {}
        """Of the steps that only merged runs have."""
        self._ledger = ledger
        self._files = ledger.manifest_files(study)
        self._before = previous.revisions if previous else ()
        self._merged: tuple[Revision, ...] = ()
        self._own_backup: str | None = None

    def save(self, manifest: Manifest, records: Mapping[str, AnyRecord]) -> None:
        """Writes `manifest`, with the finished trials that it lacks as its earlier revisions."""
        written = None
        while True:
            others = self._files.backups(but=self._own_backup)
            revisions = [revision for other in others.values() if other for revision in other.revisions]
            steps = {step for revision in revisions for step in revision.step_ids}
            self.records |= self._ledger.records(steps - records.keys() - self.records.keys())
            self._merged = _earlier(
                manifest.current, [*revisions, *self._merged, *self._before], {*records, *self.records}
            )
            trials = {trial.id for revision in self._merged for trial in revision.trials}
            # Another run may have saved between our reading and our writing, so the last step is always to read.
            if trials == written:
                return
            replaced = [*others, *filter(None, [self._own_backup])]
            self._own_backup = self._files.write(manifest.model_copy(update={"earlier": self._merged}), replaced)
            written = trials


def _earlier(current: Revision, revisions: Iterable[Revision], done: set[str]) -> tuple[Revision, ...]:
    """Returns the revisions, newest first, each with only those finished trials that no newer one has."""
    shown = {trial.id for trial in current.trials}
    earlier = []
    for revision in sorted(revisions, key=lambda revision: revision.updated, reverse=True):
        if kept := tuple(trial for trial in revision.trials if _is_finished(trial, done) and trial.id not in shown):
            earlier.append(revision.model_copy(update={"trials": kept}))
            shown.update(trial.id for trial in kept)
    return tuple(earlier)


def _is_finished(trial: TrialSteps, done: set[str]) -> bool:
    return trial.train in done and (trial.score is None or trial.score in done)
