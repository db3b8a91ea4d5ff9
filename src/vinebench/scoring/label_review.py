"""Finds labels worth checking: regions where the best models agree with each other, confidently, and against the mask.

Only training and validation images are read. Correcting test masks where models disagree would flatter their scores.
"""

import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from vinebench.data.cvat_archive import cvat_archive, file_names
from vinebench.data.dataset import IGNORE, Dataset, Sample
from vinebench.errors import UserError
from vinebench.media.mask_files import decode_mask
from vinebench.scoring.results import Results, Trial
from vinebench.store import Store
from vinebench.study.methods import PLAIN

MOST_REVIEWERS = 3
MIN_CONFIDENCE = 0.7
"""The least mean probability that the models give their class."""
OUTLINE_SHARE = 0.005
"""Of the image's longer side. A model that draws an outline this far from the mask's has found no mistake."""
MIN_AREA_SHARE = 0.0001
"""Of the image. Smaller regions are left out, and so is any under `MIN_PIXELS`."""
MIN_PIXELS = 16
MOST_REGIONS = 10
"""For one image."""


class StoredPrediction(NamedTuple):
    classes: np.ndarray
    confidence: np.ndarray
    """The probability of each pixel's class, where 255 is 1."""


@dataclass(frozen=True)
class Region:
    labelled: int
    """The class that the mask gives most of it."""
    predicted: int
    box: tuple[int, int, int, int]
    """Left, top, right and bottom, in pixels."""
    pixels: int
    confidence: float
    """The models' mean confidence, without the outline."""
    bits: bytes
    """Which pixels of the box belong to it, from `np.packbits`."""

    def paint(self, mask: np.ndarray) -> None:
        """Writes the predicted class into the region's pixels of a mask."""
        left, top, right, bottom = self.box
        window = mask[top:bottom, left:right]
        inside = np.unpackbits(np.frombuffer(self.bits, np.uint8), count=window.size).reshape(window.shape)
        window[inside.astype(bool)] = self.predicted


@dataclass(frozen=True)
class ReviewedImage:
    sample: Sample
    split: str
    """`training` or `validation`."""
    regions: tuple[Region, ...] = ()
    problem: str | None = None
    """Why the image could not be reviewed."""


def reviewers(results: Results, labelset: str) -> list[Trial]:
    """Returns the best `plain` trials that stored their predictions on the labelled images.

    Other models come before further seeds of one. Students are left out, since they repeat their teachers' mistakes.
    So are trials that miss a class, if any other is there, since they dispute every label of it.
    """
    plain = [t for t in results.ranked(labelset) if t.slot.method == PLAIN and t.score and t.score.labelled_masks]
    able = [trial for trial in plain if not trial.missed_classes] or plain
    best = {trial.slot.model: trial for trial in reversed(able)}
    return sorted(able, key=lambda trial: trial is not best[trial.slot.model])[:MOST_REVIEWERS]


def review(store: Store, dataset: Dataset, trials: Sequence[Trial]) -> Iterator[ReviewedImage]:
    """Yields each training and validation image that all the `reviewers` predicted, with its doubtful regions."""
    labelset = trials[0].slot.labelset
    files = [trial.score.labelled_masks for trial in trials if trial.score and trial.score.labelled_masks]
    archives = [zipfile.ZipFile(io.BytesIO(store.fetch(file))) for file in files]
    predicted = set.intersection(*(set(archive.namelist()) for archive in archives))
    missed_by_all = set.intersection(*(set(trial.missed_classes) for trial in trials))
    splits = {"training": dataset.labelled("train", labelset), "validation": dataset.labelled("val", labelset)}
    for split, sample in ((split, sample) for split, samples in splits.items() for sample in samples):
        names = (f"{sample.image.sha256}.png", f"{sample.image.sha256}.confidence.png")
        if not predicted.issuperset(names):
            continue
        try:
            mask = decode_mask(store.fetch(sample.masks[labelset].file))
            predictions = [
                StoredPrediction(*(decode_mask(archive.read(name)) for name in names)) for archive in archives
            ]
        except UserError as error:
            yield ReviewedImage(sample, split, problem=str(error))
            continue
        for index in missed_by_all:
            mask[mask == index] = IGNORE
        yield ReviewedImage(sample, split, tuple(doubtful_regions(mask, predictions)))


def doubtful_regions(mask: np.ndarray, predictions: Sequence[StoredPrediction]) -> list[Region]:
    """Returns the regions of one mask that all the predictions confidently give another class, largest first."""
    agreed = predictions[0].classes
    disputed = (agreed != mask) & (mask != IGNORE)
    for other in predictions[1:]:
        disputed &= other.classes == agreed
    summed = np.asarray(np.stack([each.confidence for each in predictions]).sum(axis=0, dtype=np.uint16))
    certain = 255 * len(predictions)
    confident = disputed & (summed >= MIN_CONFIDENCE * certain)
    reach = 2 * max(2, round(OUTLINE_SHARE * max(mask.shape))) + 1
    least = max(MIN_PIXELS, MIN_AREA_SHARE * mask.size)
    regions = []
    for predicted in np.flatnonzero(np.bincount(agreed[confident]) >= least):
        claimed = disputed & (agreed == predicted)
        core = claimed & confident & ~ndimage.maximum_filter(mask == predicted, reach)
        groups, _ = ndimage.label(ndimage.maximum_filter(core, reach))  # Joins the cores that lie close together.
        sizes, windows = np.bincount(groups[core]), ndimage.find_objects(groups)
        for group in np.flatnonzero(sizes >= least):
            rows, columns = window = windows[group - 1]
            inside = (groups[window] == group) & claimed[window]
            region = Region(
                labelled=int(np.bincount(mask[window][inside]).argmax()),
                predicted=int(predicted),
                box=(columns.start, rows.start, columns.stop, rows.stop),
                pixels=int(inside.sum()),
                confidence=float(summed[window][inside & core[window]].mean() / certain),
                bits=np.packbits(inside).tobytes(),
            )
            regions.append(region)
    return sorted(regions, key=lambda region: region.pixels, reverse=True)[:MOST_REGIONS]


def review_archive(store: Store, dataset: Dataset, labelset: str, images: Sequence[ReviewedImage]) -> bytes:
    """Returns a CVAT archive of these images with their masks as they are. Its README lists where to look."""
    lines = ["These are the dataset's own masks, unchanged. Check the regions below: the models may be wrong too."]
    frames = []
    for name, image in zip(file_names([image.sample for image in images]), images, strict=True):
        sample = image.sample
        try:
            frames.append((name, store.fetch(sample.image), store.fetch(sample.masks[labelset].file)))
        except UserError:
            lines += ["", f"{sample.name} is left out, because the store's copy cannot be read."]
            continue
        lines += ["", f"{name} is {sample.name}, a {image.split} image."]
        for region in image.regions:
            left, top, right, bottom = region.box
            labelled, predicted = dataset.class_names[region.labelled], dataset.class_names[region.predicted]
            lines.append(f"  x {left} to {right}, y {top} to {bottom}: labelled {labelled}, predicted {predicted}")
    decoded = ((name, photo, decode_mask(mask)) for name, photo, mask in frames)
    return cvat_archive(dataset.classes, decoded, "\n".join([*lines, ""]), model_labelled=False)
