"""A study as it stands in the store: its trials, their states and their scores."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Literal, Self, TypeVar

import numpy as np

from vinebench.data.dataset import Dataset
from vinebench.scoring import caveats, metrics, readiness
from vinebench.scoring.merit import as_scored, merit, missed_by_any
from vinebench.store.ledger import Ledger
from vinebench.store.manifest import Manifest, Revision, Slot, TrialSteps
from vinebench.store.records import (
    AnyRecord,
    Failure,
    Heartbeat,
    LabelRecord,
    Record,
    ScoreRecord,
    TimeRecord,
    TrainRecord,
)
from vinebench.store.settings import StoredStudy
from vinebench.study.partition import DataSource, Partition

Status = Literal["done", "running", "pending", "failed"]
R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Trial:
    steps: TrialSteps
    status: Status
    train: TrainRecord | None = None
    score: ScoreRecord | None = None
    labels: LabelRecord | None = None
    cause: str | None = None
    """Why it failed."""
    progress: float = 0.0
    """Of its training, from 0 to 1."""
    folds: tuple["Trial", ...] = ()
    """The same model, method and seed, trained once for each fold. It is done only when they are."""

    @cached_property
    def id(self) -> str:
        return self.steps.id

    @property
    def slot(self) -> Slot:
        return self.steps.slot

    @cached_property
    def val(self) -> metrics.Scores | None:
        """The scores that rank it. With folds, they pool the folds' validation images, and wait for every fold."""
        if not self.folds:
            return self.own_val
        matrices = [fold.train.val for fold in self.folds if fold.train]
        return metrics.score(np.concatenate(matrices)) if len(matrices) == len(self.folds) else None

    @cached_property
    def own_val(self) -> metrics.Scores | None:
        """The scores of its own weights on its own validation images. Without folds, this is `val`."""
        return metrics.score(self.train.val) if self.train else None

    @cached_property
    def test(self) -> metrics.Scores | None:
        return metrics.score(self.score.test) if self.score else None

    @cached_property
    def missed_classes(self) -> list[int]:
        """The indices of the classes that it hardly finds on validation."""
        return missed_by_any(self.val, self.own_val)

    @property
    def still_rising(self) -> bool:
        """Whether its validation score was still rising when training ended."""
        return self.train is not None and readiness.still_rising(self.train)

    def with_folds(self, folds: Sequence["Trial"]) -> "Trial":
        """Returns the trial with its folds, and with the status and progress of them all."""
        statuses = {each.status for each in (self, *folds)}
        precedence: tuple[Status, ...] = ("failed", "running", "pending", "done")
        fold_causes = (f"Fold {fold.slot.fold} failed: {fold.cause}" for fold in folds if fold.cause)
        return replace(
            self,
            folds=tuple(folds),
            status=next(status for status in precedence if status in statuses),
            cause=self.cause or next(fold_causes, None),
            progress=fmean(each.progress for each in (self, *folds)),
        )


@dataclass(frozen=True)
class Results:
    manifest: Manifest
    revision: Revision
    dataset: Dataset
    trials: tuple[Trial, ...]
    """The main trials: on all labels, each with its folds inside it."""
    timings: tuple[TimeRecord, ...]
    label_trials: tuple[Trial, ...] = ()
    """The trials on subsets of the labels. They have no folds."""

    @classmethod
    def of(
        cls,
        manifest: Manifest,
        revision: Revision,
        dataset: Dataset,
        trials: Sequence[Trial],
        timings: Iterable[TimeRecord],
    ) -> Self:
        """Sorts one trial for each of the revision's slots into main trials, their folds and label trials."""
        folds = defaultdict(list)
        for trial in trials:
            if trial.slot.fold:
                folds[trial.slot.model_copy(update={"fold": None})].append(trial)
        # An earlier revision lacks the folds that a later one still uses, and a part of them cannot be pooled.
        main = tuple(
            trial.with_folds(folds[trial.slot]) if len(folds[trial.slot]) == revision.study.folds else trial
            for trial in trials
            if trial.slot.is_main
        )
        return cls(manifest, revision, dataset, main, tuple(timings), tuple(t for t in trials if t.slot.labels))

    @cached_property
    def study(self) -> StoredStudy:
        """Its settings. A `select_by` metric from a newer version is replaced with mIoU, as a caveat says."""
        study = self.revision.study
        return study if study.select_by in metrics.METRICS else study.model_copy(update={"select_by": "miou"})

    @property
    def every_trial(self) -> list[Trial]:
        """The main trials, each followed by its folds, and then the label trials."""
        return [*(each for trial in self.trials for each in (trial, *trial.folds)), *self.label_trials]

    @cached_property
    def caveats(self) -> list[str]:
        """What must be said wherever these scores are shown."""
        return [*self.study_caveats, *caveats.about_backbones(self.revision)]

    @cached_property
    def study_caveats(self) -> list[str]:
        """The caveats that follow from the data and the settings, for rows that name their own weights."""
        return list(caveats.about_study(self.manifest, self.revision, self.dataset))

    def ranked(self, labelset: str, class_index: int | None = None) -> list[Trial]:
        """Returns the finished main trials of a label set, best first on validation, overall or for one class.

        A trial that misses a class comes after all that do not.
        """

        def key(trial: Trial) -> tuple[float, ...]:
            assert trial.val is not None
            return merit(trial.val, self.study.select_by, trial.missed_classes, class_index)

        done = [trial for trial in self.trials if trial.status == "done" and trial.slot.labelset == labelset]
        return sorted(done, key=key, reverse=True)

    def not_ready(self, trial: Trial) -> str | None:
        """Returns why a trained model is not ready for use and what to do, or None if nothing is wrong."""
        return not_ready(trial, self.dataset.class_names)

    def timings_of(self, model: str) -> list[TimeRecord]:
        """Returns the timings of a model or variant, as `Slot.model` names it: one for each kind of hardware."""
        if not self.revision.timings_by_model:
            return [record for record in self.timings if record.model == model]
        return [record for record in self.timings if record.id in self.revision.timings_by_model.get(model, ())]

    def partition(self, trial: Trial) -> Partition:
        """Returns the images that a trial was trained, validated and tested on, in the order of its matrices."""
        revision = self.revision
        source = DataSource.of(trial.slot, revision.dataset, revision.study.protocol, revision.images)
        return source.partition(self.dataset)


def not_ready(trial: Trial, class_names: Sequence[str]) -> str | None:
    """Returns why a trained model is not ready for use and what to do, or None if nothing is wrong."""
    if not (train := trial.train):
        return None
    steps = (train.recipe and train.recipe.steps) or max((point.step for point in train.curve), default=train.best_step)
    return readiness.advice([class_names[index] for index in trial.missed_classes], trial.still_rising, steps)


class ResultsReader:
    """Reads one study. Records never change, so each further `read` fetches only the new ones."""

    def __init__(self, ledger: Ledger, study: str) -> None:
        self._ledger = ledger
        self._study = study
        self._records = ledger.snapshot(study)
        self._datasets: dict[str, Dataset] = {}
        self._done: dict[TrialSteps, Trial] = {}

    def read(self) -> Results:
        manifest = self._ledger.manifest(self._study)
        return self._results(manifest, manifest.current)

    def read_earlier(self) -> list[Results]:
        """Returns the finished trials that later runs dropped or replaced, newest first."""
        manifest = self._ledger.manifest(self._study)
        earlier = (self._results(manifest, revision) for revision in manifest.earlier)
        return [results for results in earlier if results.trials or results.label_trials]

    def _results(self, manifest: Manifest, revision: Revision) -> Results:
        if revision.dataset not in self._datasets:
            self._datasets[revision.dataset] = self._ledger.dataset(revision.dataset)
        self._records |= self._ledger.records(revision.step_ids - self._records.keys())
        unfinished = revision.step_ids - self._records.keys()
        failures = self._ledger.failures(unfinished) if unfinished else {}
        running = self._ledger.running() if unfinished else {}
        trials = tuple(self._done.get(s) or trial_of(s, self._records, failures, running) for s in revision.trials)
        self._done |= {trial.steps: trial for trial in trials if trial.status == "done"}
        timings = tuple(filter(None, (find(self._records, step, TimeRecord) for step in revision.timings)))
        return Results.of(manifest, revision, self._datasets[revision.dataset], trials, timings)


def find(records: Mapping[str, AnyRecord], step_id: str | None, kind: type[R]) -> R | None:
    record = records.get(step_id or "")
    return record if isinstance(record, kind) else None


def trial_of(
    steps: TrialSteps,
    records: Mapping[str, AnyRecord],
    failures: Mapping[str, Failure],
    running: Mapping[str, Heartbeat],
) -> Trial:
    train = find(records, steps.train, TrainRecord)
    score = find(records, steps.score, ScoreRecord)
    labels = find(records, steps.labels, LabelRecord)
    unfinished = [step for step in steps.chain if step not in records]
    cause = steps.blocked or next((failures[step].cause for step in unfinished if step in failures), None)
    beat = running.get(steps.train or "")
    status: Status
    if train and score:
        status = "done"
    elif cause:  # It outweighs the last heartbeat of a worker that died. The driver clears it before a new try.
        status = "failed"
    else:
        status = "running" if any(step in running for step in unfinished if step != steps.labels) else "pending"
    progress = 1.0 if train else beat.progress if beat else 0.0
    train = train and as_scored(train, score)
    return Trial(steps, status, train, score, labels, cause if status == "failed" else None, progress)
