"""Every score, as a percentage, from one confusion matrix per image (rows: truth, columns: prediction)."""

from dataclasses import dataclass

import numpy as np

from vinebench.data.dataset import IGNORE

Metric = str
METRICS: tuple[Metric, ...] = ("msa", "miou", "dice", "pixel_accuracy", "complement_accuracy")


@dataclass(frozen=True)
class Scores:
    """A score with no pixels behind it is NaN, and is left out of the totals."""

    total: dict[Metric, float]
    per_class: dict[Metric, np.ndarray]
    """In class order. Pixel accuracy has no per-class form."""

    def to_json(self, class_names: list[str]) -> dict[str, object]:
        """The totals, and `per_class` as class → metric → score, with None for NaN."""
        per_class = {
            name: {metric: _or_none(values[index]) for metric, values in self.per_class.items()}
            for index, name in enumerate(class_names)
        }
        return {**{metric: _or_none(value) for metric, value in self.total.items()}, "per_class": per_class}


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """The matrix of one image, without its ignored pixels."""
    scored = truth != IGNORE
    pairs = truth[scored].astype(np.int32) * classes + predicted[scored]
    return np.bincount(pairs, minlength=classes * classes).reshape(classes, classes)


def score(matrices: np.ndarray) -> Scores:
    """Scores of a stack of matrices, shaped (images, classes, classes).

    `msa` is Equation 1 of the paper: a class's recall in each image that holds it, averaged over those images. The
    others pool all pixels. A class that the truth never holds has no score; predicting it costs the true class.
    """
    hits = np.diagonal(matrices, axis1=1, axis2=2)
    true = matrices.sum(axis=2, dtype=np.int64)
    all_hits, all_true = hits.sum(axis=0, dtype=np.int64), true.sum(axis=0)
    all_predicted = matrices.sum(axis=(0, 1), dtype=np.int64)
    per_class: dict[Metric, np.ndarray] = {
        "msa": _mean(_percent(hits, true)),
        "miou": _percent(all_hits, all_true + all_predicted - all_hits),
        "dice": _percent(2 * all_hits, all_true + all_predicted),
        "complement_accuracy": _percent(all_hits.sum() - all_hits, all_true.sum() - all_true),
    }
    for values in per_class.values():
        values[all_true == 0] = np.nan
    total = {metric: float(_mean(values)) for metric, values in per_class.items()}
    total["pixel_accuracy"] = float(_percent(all_hits.sum(), all_true.sum()))
    return Scores({metric: total[metric] for metric in METRICS}, per_class)


def _percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return 100.0 * part / whole


def _mean(values: np.ndarray) -> np.ndarray:
    """`np.nanmean` over the first axis, without its warning when all are NaN."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)


def _or_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
