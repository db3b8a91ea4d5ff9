"""What is kept in the store about steps and studies: JSON with a format version, never a pickle."""

import base64
import zlib
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, TypeAdapter

from vinebench.errors import UserError
from vinebench.media.tiling import Geometry
from vinebench.study.study_file import Study
from vinebench.values import File, Value, digest


def _unpack(value: Any) -> np.ndarray:
    if isinstance(value, np.ndarray):
        return value
    try:
        return np.frombuffer(zlib.decompress(base64.b64decode(value["counts"])), "<i4").reshape(value["shape"])
    except (zlib.error, KeyError, TypeError) as error:
        raise ValueError("The matrices are damaged.") from error


def _pack(matrices: np.ndarray) -> dict[str, object]:
    counts = base64.b64encode(zlib.compress(matrices.astype("<i4").tobytes())).decode()
    return {"shape": matrices.shape, "counts": counts}


Confusions = Annotated[np.ndarray, PlainValidator(_unpack), PlainSerializer(_pack)]
"""One confusion matrix per image, in the order of the dataset's split: (images, classes, classes)."""


class Document(Value):
    format: Literal[1] = 1


class Hardware(Value):
    device: Literal["cpu", "cuda"]
    name: str
    threads: int


class Record(Document):
    """The proof that a step is done."""

    id: str
    attempt: str
    finished: datetime
    seconds: float
    hardware: Hardware
    versions: dict[str, str]

    @property
    def files(self) -> list[File]:
        return [value for _, value in self if isinstance(value, File)]


class CurvePoint(Value):
    step: int
    seconds: float
    train_loss: float
    val_loss: float
    val_score: float
    """In the study's `select_by` metric."""


class TrainRecord(Record):
    kind: Literal["train"] = "train"
    model: str
    classes: int
    geometry: Geometry
    weights: File
    held_out_weights: File | None = None
    """Where the recipe refits: the weights from before that, which `val` scores and which teach."""
    pretrained: str | None
    """The tag of the weights that the encoder started from. None for random weights."""
    parameters: int
    lr: float
    best_step: int
    resumed_at: int = 0
    """The step at which the last attempt took over from a checkpoint."""
    curve: tuple[CurvePoint, ...]
    val: Confusions


class PseudoLabel(Value):
    mask: File
    """A palette PNG of class indices."""
    confidence: File
    """A greyscale PNG of the probability of the chosen class, where 255 is 1."""
    mean_confidence: float


class PseudoLabels(Document):
    labels: dict[str, PseudoLabel]
    """By the checksum of the image."""


class LabelRecord(Record):
    kind: Literal["label"] = "label"
    origin: Literal["model-labelled"] = "model-labelled"
    teachers: tuple[str, ...]
    """The ids of their training steps."""
    images: int
    index: File
    """`PseudoLabels`."""


class ScoreRecord(Record):
    kind: Literal["score"] = "score"
    test: Confusions
    masks: File
    """A zip of the predicted palette PNGs, each named `<checksum of the image>.png`."""


class Timing(Value):
    runtime: str
    median_ms: float
    p95_ms: float
    per_100_images_ms: float
    peak_memory_mb: float


class TimeRecord(Record):
    kind: Literal["time"] = "time"
    model: str
    height: int
    width: int
    parameters: int
    timings: tuple[Timing, ...]
    note: str | None = None
    """Why a runtime was left out."""


AnyRecord = Annotated[TrainRecord | LabelRecord | ScoreRecord | TimeRecord, Field(discriminator="kind")]
ANY_RECORD: TypeAdapter[AnyRecord] = TypeAdapter(AnyRecord)


class Heartbeat(Document):
    """Rewritten every few seconds while an attempt runs."""

    step: str
    attempt: str
    started: datetime
    updated: datetime
    progress: float
    """From 0 to 1."""
    advanced: datetime | None = None
    """When `progress` last rose. A hung step goes on beating, but this stands still."""
    images_per_second: float = 0.0


class Failure(Document):
    """Why a step's latest attempt failed."""

    step: str
    failed: datetime
    cause: str
    traceback: str = ""
    kind: Literal["error", "crash", "memory", "lost"] = "error"
    """An error would happen again. The driver can do something about the others."""
    key: str | None = None
    """The object that was lost."""


class Checkpoint(Document):
    """Training as it stood after a step, for the next attempt to go on from."""

    tensors: File
    state: dict[str, Any]


class Slot(Value):
    model: str
    method: str
    labelset: str
    seed: int

    def __str__(self) -> str:
        return f"{self.model} {self.method} {self.labelset} seed {self.seed}"


class TrialSteps(Value):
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


class Revision(Value):
    """A study as one run planned it."""

    study: Study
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


class Snapshot(Document):
    """A copy of a study's records in one object, which saves readers thousands of requests."""

    records: tuple[AnyRecord, ...]
