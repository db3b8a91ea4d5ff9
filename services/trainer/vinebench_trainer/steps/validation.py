"""Scores a network on the validation images. All counting stays on the device until the last image is done."""

import torch
from torch import Tensor
from torch.nn import functional as F

from vinebench.data.dataset import IGNORE
from vinebench.media.tiling import resize_nearest
from vinebench.prefetch import map_ahead
from vinebench.scoring import metrics
from vinebench_trainer.images import full_image, full_mask
from vinebench_trainer.segmenter import Segmenter, predict_images
from vinebench_trainer.steps.attempt import Attempt
from vinebench_trainer.training.loop import Validation


def validate(segmenter: Segmenter, attempt: Attempt, metric: metrics.Metric) -> Validation:
    """Leaves the segmenter in evaluation mode."""
    segmenter.eval()
    store, device, samples = attempt.store, attempt.device, attempt.partition.val
    images = map_ahead(lambda sample: full_image(store, sample.image), samples, device.batch_tiles)
    truths = map_ahead(
        lambda sample: full_mask(store, sample.masks[attempt.labelset].file), samples, device.batch_tiles
    )
    surprise, pixels = torch.zeros(2, dtype=torch.float64, device=device.torch)
    matrices = []
    for prediction, truth in zip(predict_images([segmenter], images, device), truths, strict=True):
        target = device.upload(resize_nearest(truth, prediction.working_size))
        mask = torch.empty_like(target)
        for window, probabilities in prediction.tiles:
            mask[window] = probabilities.max(0).indices
            scored = target[window] != IGNORE
            true_class = probabilities.gather(0, (target[window] * scored).long()[None])[0]
            surprise -= (true_class.clamp(min=1e-12).log() * scored).sum()
            pixels += scored.sum()
        if mask.shape != truth.shape:
            mask, target = (
                F.interpolate(mask[None, None], truth.shape, mode="nearest-exact")[0, 0],
                device.upload(truth),
            )
        matrices.append(_confusion(target, mask, len(attempt.dataset.classes)))
    counts = torch.stack(matrices).cpu().numpy()
    return Validation(counts, float(surprise / pixels.clamp(min=1)), metrics.score(counts).total[metric])


def _confusion(truth: Tensor, predicted: Tensor, classes: int) -> Tensor:
    """Counts as `metrics.confusion` does. `bincount` would wait for the GPU, to learn the size of its result."""
    cells = classes * classes
    pairs = (truth.long() * classes + predicted).clamp(max=cells).flatten()  # Ignored pixels go to one more cell.
    counts = pairs.new_zeros(cells + 1).scatter_add_(0, pairs, pairs.new_ones(()).expand_as(pairs))
    return counts[:cells].view(classes, classes)
