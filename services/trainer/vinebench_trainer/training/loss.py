"""The training loss: cross-entropy plus Dice."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vinebench.data.dataset import IGNORE

DICE_FLOOR = 0.01
"""Added to Dice before its logarithm, which bounds the gradient for a class that is missed entirely."""
_TINY = 1e-30


class Loss(NamedTuple):
    total: Tensor
    cross_entropy: Tensor
    """Per pixel of the labelled crops, without class weights: the measure that validation reports too."""


class SegmentationLoss(nn.Module):
    """Dice counts each class in the batch alike, however few its pixels. A batch that is all ignored has no loss.

    1 − Dice has almost no gradient for a class that is not yet predicted, so rare classes come in late. −log Dice has
    its largest gradient there.
    """

    class_weights: Tensor

    def __init__(self, class_weights: Sequence[float], dice_weight: float = 1.0, log_dice: bool = True) -> None:
        super().__init__()
        self.register_buffer("class_weights", torch.tensor(class_weights, dtype=torch.float32), persistent=False)
        self.dice_weight = dice_weight
        self.log_dice = log_dice

    def forward(self, logits: Tensor, masks: Tensor, labelled: int | None = None) -> Loss:
        """Takes masks (N, h, w), and logits (N, classes, h, w) or of half that size.

        The first `labelled` masks are true ones, and the others are a teacher's.
        """
        if logits.shape[-2:] != masks.shape[-2:]:
            masks = _halved(masks)
        probabilities = logits.contiguous().float().softmax(1)
        scored = masks != IGNORE
        target, counted = masks * scored, scored.float()
        of_true_class = probabilities.gather(1, target[:, None])[:, 0]
        surprise = self._by_class(-(of_true_class + _TINY).log() * counted, target)
        pixels = self._by_class(counted, target)
        true = pixels.sum(0)
        total = (surprise.sum(0) * self.class_weights).sum() / (true * self.class_weights).sum().clamp(min=1e-6)
        if self.dice_weight:
            hits = self._by_class(of_true_class * counted, target).sum(0)
            predicted = (counted.flatten(1)[:, None] @ probabilities.flatten(2).mT).sum((0, 1))
            dice = 2 * hits / (predicted + true).clamp(min=1)
            miss = -((dice + DICE_FLOOR) / (1 + DICE_FLOOR)).log() if self.log_dice else 1 - dice
            total = total + self.dice_weight * (miss * (true > 0)).sum() / (true > 0).sum().clamp(min=1)
        return Loss(total, surprise[:labelled].detach().sum() / pixels[:labelled].sum().clamp(min=1))

    def _by_class(self, values: Tensor, target: Tensor) -> Tensor:
        """Sums to (N, classes). Rows are summed apart first, or all of a GPU's threads would queue for a few cells."""
        return values.new_zeros(*values.shape[:2], len(self.class_weights)).scatter_add(2, target, values).sum(1)


def _halved(masks: Tensor) -> Tensor:
    """Keeps one pixel of each 2×2 block. Every other crop keeps the opposite corner, so that no shift is learnt."""
    blocks = masks.unfold(1, 2, 2).unfold(2, 2, 2)
    is_odd = torch.arange(len(masks), device=masks.device)[:, None, None] % 2 == 1
    return torch.where(is_odd, blocks[..., 1, 1], blocks[..., 0, 0])
