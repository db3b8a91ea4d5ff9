"""Checks a finished dataset for missing classes and duplicates, and summarises it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from vinebench.data.dataset import Dataset, Sample, Split
from vinebench.data.findings import Findings, itemised
from vinebench.data.splits.assignment import labelled_samples
from vinebench.data.splits.relations import Relations
from vinebench.text import counted

_MISSING: dict[Split, str] = {
    "train": "no training image, so no model can learn it",
    "val": "no validation image, so it has no say in which model is chosen",
    "test": "no test image, so its scores are n/a",
}


def class_pixels(dataset: Dataset, samples: Sequence[Sample], labelset: str) -> np.ndarray:
    counts = [sample.masks[labelset].counts for sample in samples if labelset in sample.masks]
    return np.array(counts, np.int64).reshape(-1, len(dataset.classes)).sum(axis=0)


def summary(dataset: Dataset) -> dict[str, Any]:
    """Returns what `vinebench check --json` prints."""
    parts = ("train", "val", "test", "buffer", "unlabeled", "withheld")
    everything = labelled_samples(dataset)
    return {
        "name": dataset.name,
        "synthetic": dataset.synthetic,
        "classes": dataset.class_names,
        "labelsets": list(dataset.labelsets),
        "splits": {part: len(getattr(dataset, part)) for part in parts},
        "pixels": {
            labelset: dict(zip(dataset.class_names, class_pixels(dataset, everything, labelset).tolist(), strict=True))
            for labelset in dataset.labelsets
        },
        "findings": [finding.model_dump() for finding in dataset.findings],
        "images": {part: [sample.name for sample in getattr(dataset, part)] for part in parts},
    }


def audit(dataset: Dataset, relations: Relations, findings: Findings) -> None:
    for labelset in dataset.labelsets:
        _classes(dataset, labelset, findings)
    _duplicates(dataset, relations, findings)
    samples = labelled_samples(dataset)
    if len(dataset.test) < len(samples) / 20:
        findings.warning(f"The test split holds only {len(dataset.test)} of {len(samples)} labelled images.")
    sizes = Counter((sample.width, sample.height) for sample in (*samples, *dataset.unlabeled))
    described = itemised(f"{width}×{height} ({count})" for (width, height), count in sizes.most_common(5))
    findings.info(
        f"The images have {counted(len(sizes), 'size')}: {described}{', and more' if len(sizes) > 5 else ''}."
    )


def _classes(dataset: Dataset, labelset: str, findings: Findings) -> None:
    where = f" of '{labelset}'" if len(dataset.labelsets) > 1 else ""
    samples = [sample for sample in labelled_samples(dataset) if labelset in sample.masks]
    names = np.array(dataset.class_names)
    outside_test = class_pixels(dataset, (*dataset.train, *dataset.val, *dataset.buffer), labelset) > 0
    if outside_test.sum() < 2:
        held = f"only '{names[outside_test][0]}'" if outside_test.any() else "only ignored pixels"
        findings.error(
            f"The training masks{where} hold {held}, and two classes are needed. Check `classes` and `ignore`."
        )
        return
    present = class_pixels(dataset, samples, labelset) > 0
    if not present.all():
        findings.warning(f"No mask{where} holds {itemised(names[~present])}, so there will be no scores for it.")
    for split, consequence in _MISSING.items():
        counts = class_pixels(dataset, getattr(dataset, split), labelset)
        if not counts.any():
            findings.error(f"Every pixel of the {split} masks{where} is ignored. Label some, or change the split.")
        for name in names[present & (counts == 0)] if counts.any() else ():
            findings.warning(f"The class '{name}'{where} is in {consequence}.")
    if blank := [sample.name for sample in samples if np.count_nonzero(sample.masks[labelset].counts) < 2]:
        findings.warning(
            f"The masks{where} of {counted(len(blank), 'image')} hold one class or none: {itemised(blank)}. "
            "Delete those that were never labelled."
        )
    ignored = 1 - sum(sum(each.masks[labelset].counts) for each in samples) / sum(s.width * s.height for s in samples)
    if ignored:
        findings.info(f"{100 * ignored:.2g}% of the pixels{where} are ignored: neither trained on nor scored.")


def _duplicates(dataset: Dataset, relations: Relations, findings: Findings) -> None:
    copies = defaultdict(list)
    for sample in labelled_samples(dataset):
        copies[relations.pictures[sample.name]].append(sample.name)
    if twins := [" = ".join(names) for names in copies.values() if len(names) > 1]:
        findings.warning(
            f"These labelled images show the same picture, which therefore counts more than once: {itemised(twins)}."
        )
    files = defaultdict(list)
    for sample in (*dataset.train, *dataset.unlabeled):
        files[sample.image].append(sample)
    if twins := [" = ".join(s.name for s in same) for same in files.values() if len(same) > 1 and not same[-1].masks]:
        findings.info(f"These unlabelled images are duplicates: {itemised(twins)}.")
