"""Which images a trial trains, validates and tests on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from vinebench.data.dataset import Dataset, Sample
from vinebench.store.manifest import ImageChoice, Slot
from vinebench.study.relatives import unrelated
from vinebench.values import Value, digest


@dataclass(frozen=True)
class Partition:
    """The images that play each part in a trial. The pool is the unlabelled images that it may learn from."""

    train: list[Sample]
    val: list[Sample]
    test: list[Sample]
    pool: list[Sample]


class DataSource(Value):
    """Where a step finds its images. A step's id does not hash this, but the content of the images that it reads."""

    dataset: str
    labelset: str
    protocol: str
    fold_images: tuple[str, ...] | None = None
    """For a fold, the names of its validation images."""
    labelled_images: tuple[str, ...] | None = None
    """For a subset of the labels, the names of the training images that keep their masks."""

    @classmethod
    def of(cls, slot: Slot, dataset: str, protocol: str, images: Mapping[str, ImageChoice]) -> Self:
        """Returns the source of a slot's images. `dataset` is the dataset's id, and `images` are by label set."""
        return cls(
            dataset=dataset,
            labelset=slot.labelset,
            protocol=protocol,
            fold_images=images[slot.labelset].folds[slot.fold - 1] if slot.fold else None,
            labelled_images=images[slot.labelset].label_orders[slot.seed][: slot.labels] if slot.labels else None,
        )

    def partition(self, dataset: Dataset) -> Partition:
        train, val, test = (dataset.labelled(split, self.labelset) for split in ("train", "val", "test"))
        pool = list(dataset.unlabeled)
        if self.protocol == "paper":
            buffer = [sample for sample in dataset.buffer if self.labelset in sample.masks]
            train, val = sorted([*train, *val, *buffer], key=lambda sample: sample.name), test
            pool += dataset.withheld
        if self.fold_images is not None:
            held, labelled = set(self.fold_images), [*train, *val]
            val = [sample for sample in labelled if sample.name in held]
            train, pool = (unrelated(each, val, dataset.neighbours or 0) for each in (labelled, pool))
        if self.labelled_images is not None:
            kept = set(self.labelled_images)
            pool += [sample.model_copy(update={"masks": {}}) for sample in train if sample.name not in kept]
            train = [sample for sample in train if sample.name in kept]
        return Partition(train, val, test, pool)

    def fingerprint(self, samples: list[Sample]) -> str:
        """Returns a digest of these images and of their masks in the label set."""
        return digest([(sample.image.sha256, sample.masks[self.labelset].digest) for sample in samples])
