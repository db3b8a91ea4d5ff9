"""Measures how accurate an exported model is: against PyTorch, against the labels, and at thresholds of confidence."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from vinebench.data.dataset import IGNORE, Sample
from vinebench.inference.probabilities import mask_and_confidence
from vinebench.inference.runtimes import Infer
from vinebench.media.images import decode_image
from vinebench.media.mask_files import decode_mask
from vinebench.media.tiling import Geometry
from vinebench.scoring import metrics
from vinebench.scoring.readiness import missed_classes
from vinebench.store import Store
from vinebench_trainer.segmenter import Segmenter

MAX_MIOU_LOSS = 0.5
MAX_CLASS_LOSS = 2.0
THRESHOLDS = (0.0, 0.5, 0.7, 0.9, 0.95)


class AtThreshold(NamedTuple):
    """What `--min-confidence` gives at one threshold. All scores are in percent, and NaN without pixels behind them."""

    threshold: float
    precision: np.ndarray
    recall: np.ndarray
    """By class. A pixel below the threshold counts as missed."""


class PyTorchMasks:
    """The masks that PyTorch gives for some tiles, with which each model file is compared."""

    def __init__(self, segmenter: Segmenter, tiles: Sequence[np.ndarray]) -> None:
        self.largest_value = 0.0
        """The largest magnitude that any layer gave."""
        layers = [layer for layer in segmenter.modules() if not isinstance(layer, torch.jit.ScriptModule)]
        hooks = [layer.register_forward_hook(self._note_range) for layer in layers]
        with torch.no_grad():
            self._pairs = [(tile, segmenter(torch.from_numpy(tile)).max(1).indices.byte().numpy()) for tile in tiles]
        for hook in hooks:
            hook.remove()

    def agreement(self, infer: Infer) -> float:
        """Returns the percentage of pixels on which a loaded model gives the same class."""
        return 100 * float(np.mean([np.mean(infer(tile)[0] == mask) for tile, mask in self._pairs]))

    def _note_range(self, layer: nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and output.is_floating_point() and output.numel():
            self.largest_value = max(self.largest_value, float(output.amax()), -float(output.amin()))


class Scorer:
    """Scores the masks that `predict` would write for labelled images in the store."""

    def __init__(self, store: Store, geometry: Geometry, labelset: str, classes: int) -> None:
        self._store = store
        self._geometry = geometry
        self._labelset = labelset
        self._classes = classes

    def score(self, infer: Infer, samples: Sequence[Sample]) -> metrics.Scores:
        matrices = [
            metrics.confusion(truth, self._geometry.predict(image, infer)[0][0], self._classes)
            for image, truth in self._load(samples)
        ]
        return metrics.score(np.stack(matrices))

    def at_thresholds(self, infer: Infer, samples: Sequence[Sample]) -> list[AtThreshold]:
        """Returns each class's precision and recall at each of `THRESHOLDS`. `infer` must return logits."""
        matrices = np.zeros((len(THRESHOLDS), self._classes, self._classes), np.int64)
        for image, truth in self._load(samples):
            [mask], [confidence] = self._geometry.predict(image, partial(mask_and_confidence, infer))
            for matrix, threshold in zip(matrices, THRESHOLDS, strict=True):
                matrix += metrics.confusion(np.where(confidence < threshold, IGNORE, truth), mask, self._classes)
        hits = matrices.diagonal(axis1=1, axis2=2)
        with np.errstate(invalid="ignore"):
            precision, recall = 100 * hits / matrices.sum(1), 100 * hits / matrices[0].sum(1)
        return list(map(AtThreshold, THRESHOLDS, precision, recall))

    def _load(self, samples: Sequence[Sample]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for sample in samples:
            truth = decode_mask(self._store.fetch(sample.masks[self._labelset].file))
            yield decode_image(self._store.fetch(sample.image)), truth


def fault(scores: metrics.Scores, reference: metrics.Scores, class_names: list[str]) -> str | None:
    """Returns what a runtime loses on validation, if that is too much for it to be the default."""
    if (loss := reference.total["miou"] - scores.total["miou"]) > MAX_MIOU_LOSS:
        return f"loses {loss:.2f} mIoU on validation, and the limit is {MAX_MIOU_LOSS}"
    losses = np.nan_to_num(reference.per_class["miou"] - scores.per_class["miou"])
    if losses.max() > MAX_CLASS_LOSS:
        worst = class_names[losses.argmax()]
        return f"loses {losses.max():.2f} IoU on {worst} on validation, and the limit is {MAX_CLASS_LOSS}"
    if missed := set(missed_classes(scores)).difference(missed_classes(reference)):
        return f"misses {class_names[min(missed)]} on validation, which float32 finds"
    return None
