"""Divides labelled images into folds for cross-validation, by whole groups and runs of neighbouring frames."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate

import numpy as np

from vinebench.data.dataset import Sample
from vinebench.data.splits.duplicates import clusters
from vinebench.errors import UserError
from vinebench.study.relatives import bond_keys, frame_keys, unrelated
from vinebench.text import counted

LONGEST_RUN_FOLDS = 2
LONGEST_RUN_SHARE = 0.6
"""A run that holds more than two folds' worth of the images, or this share of them, is cut into stretches."""

_Unit = list[Sample]
"""Copies and members of one group, which are never parted."""
_Block = list[_Unit]
"""A run or a stretch of one, in order. It goes to one fold."""


def make_folds(samples: Sequence[Sample], labelset: str, count: int, distance: int) -> tuple[tuple[str, ...], ...]:
    """Returns the names of each fold's validation images. Every image is in one fold.

    The folds have about the same size and classes. `distance` is how many frames apart neighbours can be.
    """
    in_order = sorted(samples, key=lambda sample: (sample.series or sample.name, sample.frame or 0, sample.name))
    runs = _linked(
        in_order, lambda s: bond_keys(s) | frame_keys(s, distance), lambda s: bond_keys(s) | frame_keys(s, 0)
    )
    blocks = [_linked(run, _unit_keys, _unit_keys) for run in runs]
    if (units := sum(map(len, blocks))) < count:
        fix = f"Set `folds: {units}`" if units > 1 else "Leave `folds` out"
        raise UserError(
            f"`folds: {count}` needs {count} separate images or groups, but the training and validation images of the "
            f"label set '{labelset}' make {counted(units, 'group')}. {fix}, or label more images."
        )
    stretches = [[sample for unit in block for sample in unit] for block in _cut_long_runs(blocks, count)]
    folds = _spread(stretches, labelset, count)
    if not all(unrelated(samples, fold, distance) for fold in folds):
        raise UserError(
            f"With `folds: {count}`, a fold of the label set '{labelset}' has no image to train on, because all are "
            "neighbours of its validation images. Label more images, or if the numbers in their names are not those "
            "of video frames, write `neighbours: 0` in dataset.yaml."
        )
    return tuple(tuple(sorted(sample.name for sample in fold)) for fold in folds)


def _unit_keys(sample: Sample) -> set[Hashable]:
    return bond_keys(sample) | frame_keys(sample, 0)


def _linked(
    samples: Sequence[Sample], reaches: Callable[[Sample], set[Hashable]], has: Callable[[Sample], set[Hashable]]
) -> list[list[Sample]]:
    """Returns the connected sets, in order, where an image is linked to those that have a key that it reaches."""
    holder = {key: sample.name for sample in samples for key in has(sample)}
    pairs = ((sample.name, holder[key]) for sample in samples for key in reaches(sample) if key in holder)
    first = clusters([sample.name for sample in samples], pairs)
    sets = defaultdict(list)
    for sample in samples:
        sets[first[sample.name]].append(sample)
    return list(sets.values())


def _cut_long_runs(runs: list[_Block], count: int) -> list[_Block]:
    """Cuts a run only where it would leave too little to train on, or where there are fewer runs than folds."""
    sizes = [sum(map(len, run)) for run in runs]
    longest = sum(sizes) * min(LONGEST_RUN_FOLDS / count, LONGEST_RUN_SHARE)
    pieces = [
        min(len(run), max(2, round(count * size / sum(sizes)))) if size > longest else 1
        for run, size in zip(runs, sizes, strict=True)
    ]
    while sum(pieces) < count:
        divisible = (index for index, run in enumerate(runs) if pieces[index] < len(run))
        pieces[max(divisible, key=lambda index: sizes[index] / pieces[index])] += 1
    return [stretch for run, each in zip(runs, pieces, strict=True) for stretch in _stretches(run, each)]


def _stretches(run: _Block, count: int) -> list[_Block]:
    """Cuts a run, between its units, into `count` stretches of about equal size."""
    if count == 1:
        return [run]
    ends = list(accumulate(map(len, run)))
    cut = min(range(1, len(run) - count + 2), key=lambda units: abs(ends[units - 1] - ends[-1] / count))
    return [run[:cut], *_stretches(run[cut:], count - 1)]


def _spread(blocks: list[list[Sample]], labelset: str, count: int) -> list[list[Sample]]:
    """Gives each block, the largest and rarest first, to the fold that has the fewest images like its own."""
    holders = np.array([np.sum([np.array(s.masks[labelset].counts) > 0 for s in block], axis=0) for block in blocks])
    sizes = np.array([len(block) for block in blocks])
    # A block's share of the images that hold each class, and its share of all images, which weighs as much as those.
    class_shares = holders / np.maximum(holders.sum(axis=0), 1)
    shares = np.column_stack([class_shares, math.sqrt(holders.shape[1]) * sizes / sizes.sum()])
    folds: list[list[Sample]] = [[] for _ in range(count)]
    loads = np.zeros((count, shares.shape[1]))
    for index in sorted(range(len(blocks)), key=lambda index: (-sizes[index], -class_shares[index].max())):
        fold = int((loads @ shares[index]).round(9).argmin())  # Rounded, so that every machine breaks ties alike.
        folds[fold] += blocks[index]
        loads[fold] += shares[index]
    return folds
