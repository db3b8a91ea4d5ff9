"""The words with which tables and pages name and explain metrics, methods and trials."""

from collections.abc import Sequence

from vinebench.scoring.metrics import Metric
from vinebench.store.manifest import Slot

METRIC_NAMES: dict[Metric, str] = {
    "msa": "MSA",
    "miou": "mIoU",
    "dice": "Dice",
    "pixel_accuracy": "Pixel accuracy",
    "complement_accuracy": "Complement accuracy",
}

METRIC_MEANINGS: dict[Metric, str] = {
    "msa": "Mean segmentation accuracy is the share of a class's pixels that were found, averaged over the images that "
    "hold the class. The total is the mean of the classes. It does not punish a class for being over-painted.",
    "miou": "Intersection over union of a class's predicted and true pixels, pooled over the images. The total is the "
    "mean of the classes.",
    "dice": "Twice the intersection of a class's predicted and true pixels, over the sum of their areas, pooled over "
    "the images. The total is the mean of the classes.",
    "pixel_accuracy": "The share of all pixels that are right. Large classes dominate it. It has no per-class form.",
    "complement_accuracy": "Accuracy on the pixels whose label is not the class, so it says little about the class "
    "itself. It is here for comparison with the vineyard paper. The total is the mean of the classes.",
}

METHOD_MEANINGS = {
    "plain": "trains on the labelled images alone",
    "pseudolabel": "adds unlabelled images, labelled by the plain model of the same architecture and backbone",
    "distillation": "adds unlabelled images, labelled by the best plain model",
    "model_distillation": "adds unlabelled images, labelled by the mean probabilities of up to five best plain models",
    "consistency": "learns to agree with a teacher's predictions on differently augmented unlabelled images",
}


def trial_name(slot: Slot, seeds: Sequence[int]) -> str:
    """Within a label set. The seed is left out where the study has only one."""
    return f"{slot.model} ({slot.method}{f', seed {slot.seed}' if len(seeds) > 1 else ''})"
