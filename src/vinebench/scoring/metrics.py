"""Every score, as a percentage, from one confusion matrix per image (rows: truth, columns: prediction)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vinebench.data.dataset import IGNORE

Metric = str
"""A key of `METRICS`."""


class PixelCounts:
    """What every metric is computed from. Leading axes are kept, so many trials can be scored at once."""

    def __init__(self, image_hits: np.ndarray, image_true: np.ndarray, image_predicted: np.ndarray) -> None:
        """Each is shaped (..., images, classes). `hits`, `true` and `predicted` are their sums over the images."""
        self.image_hits, self.image_true, self.image_predicted = image_hits, image_true, image_predicted
        self.hits, self.true, self.predicted = (
            each.sum(axis=-2, dtype=np.int64) for each in (image_hits, image_true, image_predicted)
        )

    @classmethod
    def of(cls, matrices: np.ndarray) -> "PixelCounts":
        """Returns the counts in confusion matrices that are shaped (..., images, classes, classes)."""
        hits = np.diagonal(matrices, axis1=-2, axis2=-1)
        return cls(hits, matrices.sum(axis=-1, dtype=np.int64), matrices.sum(axis=-2, dtype=np.int64))

    def of_images(self, images: np.ndarray) -> "PixelCounts":
        """Returns the counts of the images that an array of indices, or of booleans, picks."""
        return PixelCounts(*(each[..., images, :] for each in (self.image_hits, self.image_true, self.image_predicted)))


@dataclass(frozen=True)
class MetricDefinition:
    title: str
    meaning: str
    formula: Callable[[PixelCounts], np.ndarray]
    """Gives a score for each class if the metric has a `class_title`, and otherwise the total."""
    class_title: str | None = None
    """What one class's score is called. The total is then the mean of the classes."""
    selects: bool = True
    """Whether a study may name it in `select_by`."""

    @property
    def per_class(self) -> bool:
        return self.class_title is not None

    def of_classes(self, counts: PixelCounts) -> np.ndarray:
        """Returns the scores of a per-class metric, shaped (..., classes). A class that no mask holds has NaN."""
        return np.where(counts.true > 0, self.formula(counts), np.nan)

    def total(self, counts: PixelCounts) -> np.ndarray:
        return _mean(self.of_classes(counts), axis=-1) if self.per_class else self.formula(counts)


def _iou(counts: PixelCounts) -> np.ndarray:
    return _percent(counts.hits, counts.true + counts.predicted - counts.hits)


METRICS: dict[Metric, MetricDefinition] = {
    "msa": MetricDefinition(
        "MSA",
        "Mean segmentation accuracy is the share of a class's pixels that were found, averaged over the images that "
        "hold the class. The total is the mean of the classes. It does not punish a class for being over-painted.",
        lambda counts: _mean(_percent(counts.image_hits, counts.image_true), axis=-2),
        class_title="MSA",
    ),
    "miou": MetricDefinition(
        "mIoU",
        "Intersection over union of a class's predicted and true pixels, pooled over the images. The total is the "
        "mean of the classes.",
        _iou,
        class_title="IoU",
    ),
    "dice": MetricDefinition(
        "Dice",
        "Twice the intersection of a class's predicted and true pixels, over the sum of their areas, pooled over "
        "the images. The total is the mean of the classes.",
        lambda counts: _percent(2 * counts.hits, counts.true + counts.predicted),
        class_title="Dice",
    ),
    "pixel_accuracy": MetricDefinition(
        "Pixel accuracy",
        "The share of all pixels that are right. Large classes dominate it. It has no per-class form.",
        lambda counts: _percent(counts.hits.sum(axis=-1), counts.true.sum(axis=-1)),
    ),
    "complement_accuracy": MetricDefinition(
        "Complement accuracy",
        "Accuracy on the pixels whose label is not the class, so it says little about the class itself. It is here "
        "for comparison with the vineyard paper. The total is the mean of the classes.",
        lambda counts: _percent(*(each.sum(axis=-1, keepdims=True) - each for each in (counts.hits, counts.true))),
        class_title="complement accuracy",
    ),
    "precision": MetricDefinition(
        "Precision",
        "The share of the pixels predicted as a class that belong to it, pooled over the images. It is 0 for a class "
        "that is never predicted. The total is the mean of the classes.",
        lambda counts: _percent(counts.hits, np.maximum(counts.predicted, 1)),
        class_title="precision",
        selects=False,  # A model that paints only its surest pixels would win.
    ),
    "worst_class": MetricDefinition(
        "Worst class IoU",
        "The lowest IoU among the classes that the images hold. It has no per-class form.",
        lambda counts: np.fmin.reduce(np.where(counts.true > 0, _iou(counts), np.nan), axis=-1),
    ),
}


@dataclass(frozen=True)
class Scores:
    """A score with no pixels behind it is NaN, and is left out of the totals."""

    total: dict[Metric, float]
    per_class: dict[Metric, np.ndarray]
    """In class order, for the metrics that have a per-class form."""

    def to_json(self, class_names: list[str]) -> dict[str, object]:
        """Returns the totals, and `per_class` as class → metric → score, with None for NaN."""
        per_class = {
            name: {metric: _or_none(values[index]) for metric, values in self.per_class.items()}
            for index, name in enumerate(class_names)
        }
        return {**{metric: _or_none(value) for metric, value in self.total.items()}, "per_class": per_class}


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Returns the confusion matrix of one image, without its ignored pixels."""
    scored = truth != IGNORE
    pairs = truth[scored].astype(np.int32) * classes + predicted[scored]
    return np.bincount(pairs, minlength=classes * classes).reshape(classes, classes)


def score(matrices: np.ndarray) -> Scores:
    """Returns the scores of a stack of confusion matrices, shaped (images, classes, classes).

    A class that the truth never holds has no score. Predicting it lowers the score of the true class.
    """
    counts = PixelCounts.of(matrices)
    per_class = {name: metric.of_classes(counts) for name, metric in METRICS.items() if metric.per_class}
    means = dict(zip(per_class, _mean(np.stack(list(per_class.values())), axis=-1), strict=True))
    total = {name: float(means[name] if name in means else metric.total(counts)) for name, metric in METRICS.items()}
    return Scores(total, per_class)


def _percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return 100.0 * part / whole


def _mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Returns `np.nanmean` without its warning when all are NaN."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / (~np.isnan(values)).sum(axis=axis)


def _or_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
