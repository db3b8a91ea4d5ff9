"""What is kept in the store about steps: JSON with a format version, never a pickle."""

import base64
import zlib
from datetime import datetime
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, TypeAdapter

from vinebench.media.tiling import Geometry
from vinebench.store.settings import StoredRecipe
from vinebench.values import File, StoredValue, added_field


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


class Document(StoredValue):
    format: Literal[1] = 1


class Hardware(StoredValue):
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


class CurvePoint(StoredValue):
    step: int
    seconds: float
    train_loss: float
    """The whole loss, as a mean since the previous point."""
    val_loss: float
    """Cross-entropy alone."""
    val_score: float
    """In the study's `select_by` metric."""


class LossPoint(StoredValue):
    """Means over the training steps since the previous point."""

    step: int
    loss: float
    cross_entropy: float
    """On the labelled crops alone, so it can be compared with `CurvePoint.val_loss`."""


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
    """One point for each validation."""
    val: Confusions
    losses: tuple[LossPoint, ...] = added_field(())
    recipe: StoredRecipe | None = added_field(None)
    """The settings that this training read, with those that were left to vinebench filled in."""
    architecture_version: int = added_field(1)
    """The weights load into, and predict with, this version of a built-in architecture."""
    execution: str = added_field("eager")
    """How the steps ran: `eager`, `CUDA graph`, `compiled CUDA graph`, or `eager, because` and why."""
    started_from: str | None = added_field(None)
    """The trial or export whose weights it started from, as tables name it."""

    def with_geometry(self, geometry: Geometry | None) -> "TrainRecord":
        """Returns the record of the same weights predicting with other tiles. None changes nothing."""
        return self.model_copy(update={"geometry": geometry or self.geometry})

    def before_refit(self) -> "TrainRecord":
        """Returns the record with the weights that never saw the validation images."""
        return self.model_copy(update={"weights": self.held_out_weights or self.weights})


class PseudoLabel(StoredValue):
    mask: File
    """A palette PNG of class indices."""
    confidence: File
    """A greyscale PNG of the probability of the chosen class, where 255 is 1."""
    mean_confidence: float
    counts: tuple[int, ...] = added_field(())
    """The pixels of each class."""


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
    labelled_masks: File | None = added_field(None)
    """The same for the training and validation images, each with a grey `<checksum>.confidence.png` (255 is 1)."""
    geometry: Geometry | None = added_field(None)
    """Set where the model predicted with other tiles than it was trained with."""
    val: Confusions | None = added_field(None)
    """With `geometry`: the validation images, scored again with those tiles."""


class Timing(StoredValue):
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


class Snapshot(Document):
    """A copy of a study's records in one object, which saves readers thousands of requests."""

    records: tuple[AnyRecord, ...]
