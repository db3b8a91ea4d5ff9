"""Learns from the labelled images, and from the masks that teachers gave the unlabelled ones."""

from vinebench_trainer.training.crops import CropSampler
from vinebench_trainer.training.objective import Objective


class PseudoLabelled(Objective):
    """Treats the teachers' masks as true ones: the same class-centred crops, and the same loss."""

    def split_batch(self) -> list[tuple[CropSampler, int]]:
        task, size = self.task, self.task.recipe.batch_size
        if task.recipe.pool_pseudo_labels:
            return [(self.sampler([*task.labelled, *task.unlabelled], 0), size)]
        unlabelled = min(max(int(size * task.recipe.unlabelled_share), 1), size - 1)
        return [(self.sampler(task.labelled, 0), size - unlabelled), (self.sampler(task.unlabelled, 1), unlabelled)]


OBJECTIVE = PseudoLabelled
