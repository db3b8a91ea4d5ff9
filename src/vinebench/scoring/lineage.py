"""Finds every image that a trial's weights have learnt from, so that a later study is never scored on one."""

import json

from vinebench.scoring.results import Results, Trial
from vinebench.store import Store
from vinebench.store.manifest import Start
from vinebench.study.methods import METHODS


def seen_images(store: Store, results: Results, trial: Trial) -> tuple[str, ...]:
    """Returns the sorted checksums of the images that a trial, its teachers or the starts of any of them trained on.

    Unlabelled images count. A trial's teachers have the same training images as itself.
    """
    part, method = results.partition(trial), METHODS.get(trial.slot.method)
    samples = list(part.train)
    if method is None or method.needs_unlabelled:
        samples += part.pool
    if trial.train and trial.train.held_out_weights:
        samples += part.val
    seen = {sample.image.sha256 for sample in samples}
    for model in (trial.slot.model, *trial.steps.teachers):
        if start := results.revision.starts.get(model):
            seen |= seen_by_start(store, start)
    return tuple(sorted(seen))


def seen_by_start(store: Store, start: Start) -> set[str]:
    return set(json.loads(store.fetch(start.seen_images)))
