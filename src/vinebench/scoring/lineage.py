"""Finds every image that a trial's weights have learnt from, so that a later study is never scored on one."""

import json
from collections.abc import Collection, Iterable

import numpy as np

from vinebench.data.dataset import Dataset, Sample
from vinebench.scoring.results import Results, Trial
from vinebench.store import Store
from vinebench.store.manifest import Start
from vinebench.study.methods import METHODS
from vinebench.study.relatives import picture_keys


def seen_images(store: Store, results: Results, trial: Trial) -> tuple[str, ...]:
    """Returns sorted checksums for the images that a trial, its teachers or the starts of any of them trained on.

    Unlabelled images count. A trial's teachers have the same training images as itself.
    """
    part, method = results.partition(trial), METHODS.get(trial.slot.method)
    samples = list(part.train)
    if method is None or method.needs_unlabelled:
        samples += part.pool
    if trial.train and trial.train.held_out_weights:
        samples += part.val
    seen = {checksum for sample in samples for checksum in _checksums(sample)}
    for model in (trial.slot.model, *trial.steps.teachers):
        if start := results.revision.starts.get(model):
            seen |= seen_by_start(store, start)
    return tuple(sorted(seen))


def seen_by_start(store: Store, start: Start) -> set[str]:
    return set(json.loads(store.fetch(start.seen_images)))


def already_seen(samples: Iterable[Sample], seen: Collection[str], dataset: Dataset) -> list[Sample]:
    """Returns those of the dataset's `samples` that are among the `seen_images`, or a copy of an image that is."""
    parts = (dataset.train, dataset.val, dataset.test, dataset.buffer, dataset.unlabeled, dataset.withheld)
    known = (sample for part in parts for sample in part if any(each in seen for each in _checksums(sample)))
    pictures = {key for sample in known for key in picture_keys(sample)}
    return [sample for sample in samples if pictures & picture_keys(sample)]


def _checksums(sample: Sample) -> set[str]:
    """Returns those of the image, and of its masks, by which a photo is still known after it was saved again."""
    masks = (mask.digest for mask in sample.masks.values() if np.count_nonzero(mask.counts) > 1)
    return {sample.checksum, sample.image.sha256, *masks}
