"""A study's manifest: which settings it ran with, and which steps make up each of its trials."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from vinebench.errors import UserError
from vinebench.store.records import Document, Hardware
from vinebench.store.settings import StoredStudy
from vinebench.text import counted
from vinebench.values import File, StoredValue, added_field, digest


class Slot(StoredValue):
    """One trial's place in its study."""

    model: str
    """The model's name in the study. That of a variant is more than the name of its network."""
    method: str
    labelset: str
    seed: int
    fold: int | None = added_field(None)
    """Counted from 1. None for a trial that is validated on the dataset's own validation split."""
    labels: int | None = added_field(None)
    """How many training images keep their masks. None if all do."""

    @property
    def is_main(self) -> bool:
        """Whether it is neither a fold nor trained on a subset of the labels."""
        return self.fold is None and self.labels is None

    @property
    def data_title(self) -> str:
        """Returns, for example, `BLDO seed 0 fold 2`."""
        part = f" fold {self.fold}" if self.fold else f" with {counted(self.labels, 'label')}" if self.labels else ""
        return f"{self.labelset} seed {self.seed}{part}"

    def __str__(self) -> str:
        return f"{self.model} {self.method} {self.data_title}"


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


class Start(StoredValue):
    """The trained weights that a model starts from, as `start_from` named them."""

    reference: str
    """The trial's id, or the name of the export's folder."""
    title: str
    """What tables call it."""
    network: str
    version: int
    """Of the architecture that the weights fit."""
    weights: File
    class_names: tuple[str, ...]
    """The classes that the weights predict."""
    class_sources: tuple[int | None, ...]
    """For each class of the new dataset, its index in `class_names`. None for a class that was added."""
    seen_images: File
    """A JSON list of the checksums of all images that the weights have learnt from."""


class Lengths(StoredValue):
    """The numbers of training steps that were left to vinebench. They stay as they were first planned."""

    on_gpu: bool
    steps: dict[str, int]
    """By a digest of the data, network and settings that each was derived from."""


class KnownTraits(StoredValue):
    """What torch said of the study's networks, so that a finished study can be planned again without loading it."""

    code: str
    """A digest of the code and libraries that said it. With any others, they are asked again."""
    traits: dict[str, dict[str, Any]]


class ImageChoice(StoredValue):
    """The names of the images that a label set's folds and label subsets take."""

    folds: tuple[tuple[str, ...], ...] = ()
    """The validation images of each fold."""
    label_orders: dict[int, tuple[str, ...]] = {}
    """By seed. A subset of N labels keeps the masks of the first N images."""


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
    timings_by_model: dict[str, tuple[str, ...]] = added_field({})
    """Format 1 lacks this. There, each timing record names its model."""
    hardware: tuple[Hardware, ...] = added_field(())
    """What the timing steps were planned for."""
    images: dict[str, ImageChoice] = added_field({})
    """By label set, in a study with `folds` or `labels`."""
    starts: dict[str, Start] = added_field({})
    """By model."""
    lengths: Lengths | None = added_field(None)
    known_traits: KnownTraits | None = added_field(None)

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
    data_from: str = added_field("file")
    """Where the current `data` was named: `option`, `environment`, `file` or `preset`. A resumed study reads it."""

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
