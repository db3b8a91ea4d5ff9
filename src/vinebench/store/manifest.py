"""A study's manifest: which settings it ran with, and which steps make up each of its trials."""

from collections.abc import Iterable
from datetime import datetime

from vinebench.errors import UserError
from vinebench.store.records import Document
from vinebench.store.settings import StoredStudy
from vinebench.values import StoredValue, digest


class Slot(StoredValue):
    model: str
    method: str
    labelset: str
    seed: int

    def __str__(self) -> str:
        return f"{self.model} {self.method} {self.labelset} seed {self.seed}"


class TrialSteps(StoredValue):
    """The steps that fill a slot. A student has none until its teachers are known."""

    slot: Slot
    train: str | None = None
    score: str | None = None
    labels: str | None = None
    teachers: tuple[str, ...] = ()
    """Their models, best first."""
    blocked: str | None = None
    """Why this trial cannot run."""

    @property
    def id(self) -> str:
        """Two slots can share their steps, as when the best model teaches itself. Each still has its own id."""
        return digest(self.slot, self.score)[:12]

    @property
    def chain(self) -> list[str]:
        return [step for step in (self.labels, self.train, self.score) if step]


def step_ids(trials: Iterable[TrialSteps], timings: Iterable[str]) -> set[str]:
    return {step for trial in trials for step in trial.chain} | set(timings)


class Revision(StoredValue):
    """A study as one run planned it."""

    study: StoredStudy
    dataset: str
    labelsets: tuple[str, ...]
    updated: datetime
    trials: tuple[TrialSteps, ...]
    timings: tuple[str, ...] = ()
    """The ids of the timing steps."""
    skipped: dict[str, str] = {}
    """Method → why it does not run."""

    @property
    def step_ids(self) -> set[str]:
        return step_ids(self.trials, self.timings)


class Manifest(Document):
    current: Revision
    earlier: tuple[Revision, ...] = ()
    """Newest first. Each holds only the finished trials that a later run dropped or replaced."""
    expected_end: datetime | None = None
    """Set while a run is under way."""
    scores_only: bool = False
    """A copy that holds its records in the snapshot alone, and none of the files that they name."""

    @property
    def revisions(self) -> tuple[Revision, ...]:
        return self.current, *self.earlier

    @property
    def step_ids(self) -> set[str]:
        return {step for revision in self.revisions for step in revision.step_ids}

    @property
    def datasets(self) -> set[str]:
        return {revision.dataset for revision in self.revisions}

    def require_files(self) -> None:
        if self.scores_only:
            raise UserError(
                f"This copy of the study '{self.current.study.name}' holds its scores, and no images or models. "
                "To get those, run the study in another store."
            )
