"""Scores a network in training on the validation images."""

from dataclasses import dataclass

import numpy as np
import torch

from vinebench.data.dataset import IGNORE
from vinebench.scoring import metrics
from vinebench.study.steps import TrainStep
from vinebench_trainer.images import full_image, full_mask
from vinebench_trainer.segmenter import Segmenter, probabilities
from vinebench_trainer.steps.attempt import Attempt


@dataclass(frozen=True)
class Validation:
    matrices: np.ndarray
    loss: float
    """Cross-entropy per pixel."""
    score: float


def validate(segmenter: Segmenter, step: TrainStep, attempt: Attempt) -> Validation:
    segmenter.eval()
    samples = attempt.partition.val
    matrices = np.zeros((len(samples), step.classes, step.classes), np.int64)
    loss = 0.0
    for sample, matrix in zip(samples, matrices, strict=True):
        truth = full_mask(attempt.store, sample.masks[step.source.labelset].file)
        for window, tile in probabilities([segmenter], full_image(attempt.store, sample.image), attempt.device):
            matrix += metrics.confusion(truth[window], tile.max(0).indices.byte().cpu().numpy(), step.classes)
            target = torch.tensor(truth[window], device=tile.device).long()
            scored = target != IGNORE
            loss -= float((tile.gather(0, (target * scored)[None])[0].clamp(min=1e-12).log() * scored).sum())
    return Validation(matrices, loss / max(1, matrices.sum()), metrics.score(matrices).total[step.select_by])
