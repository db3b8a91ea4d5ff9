"""A study as it stands in the store: its trials, their states and their scores."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar

from vinebench.data.dataset import Dataset
from vinebench.scoring import metrics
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

    @cached_property
    def id(self) -> str:
        return self.steps.id

    @property
    def slot(self) -> Slot:
        return self.steps.slot

    @cached_property
    def val(self) -> metrics.Scores | None:
        return metrics.score(self.train.val) if self.train else None

    @cached_property
    def test(self) -> metrics.Scores | None:
        return metrics.score(self.score.test) if self.score else None


@dataclass(frozen=True)
class Results:
    manifest: Manifest
    revision: Revision
    dataset: Dataset
    trials: tuple[Trial, ...]
    timings: tuple[TimeRecord, ...]

    @property
    def study(self) -> StoredStudy:
        return self.revision.study

    @cached_property
    def caveats(self) -> list[str]:
        """What must be said wherever these scores are shown."""
        notes = []
        if self.revision.dataset != self.manifest.current.dataset:
            notes.append(f"From earlier data, last run on {self.revision.updated:%Y-%m-%d}.")
        elif self.revision is not self.manifest.current:
            notes.append(f"From earlier settings, last run on {self.revision.updated:%Y-%m-%d}.")
        if self.study.selected_on_test:
            notes.append("Selected on the test set, as in the paper: these scores are optimistic.")
        if self.dataset.synthetic:
            notes.append("Synthetic data: these scores say nothing about real images.")
        if random := [model.name for model in self.study.models if not self.study.is_pretrained(model)]:
            notes.append(f"{self._named(random)} started from random weights.")
        if refitted := [model.name for model in self.study.models if self.study.recipe_of(model).refit]:
            notes.append(f"{self._named(refitted)} also trained on the validation images, after being scored on them.")
        return notes

    def _named(self, models: list[str]) -> str:
        return "All models" if len(models) == len(self.study.models) > 1 else ", ".join(models)

    def ranked(self, labelset: str, class_index: int | None = None) -> list[Trial]:
        """The finished trials of a label set, best first on validation, overall or for one class."""
        metric = self.study.select_by

        def merit(trial: Trial) -> float:
            assert trial.val is not None
            if class_index is None:
                value = trial.val.total[metric]
            else:
                value = trial.val.per_class.get(metric, trial.val.per_class["miou"])[class_index]
            return -math.inf if math.isnan(value) else value

        done = [trial for trial in self.trials if trial.status == "done" and trial.slot.labelset == labelset]
        return sorted(done, key=merit, reverse=True)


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
        """Finished trials that later runs dropped or replaced, newest first."""
        manifest = self._ledger.manifest(self._study)
        return [self._results(manifest, revision) for revision in manifest.earlier]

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
        return Results(manifest, revision, self._datasets[revision.dataset], trials, timings)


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
    return Trial(steps, status, train, score, labels, cause if status == "failed" else None, progress)
