"""Chooses the images to hold out for validation or testing.

A local search picks blocks of consecutive images so that they resemble the whole dataset, and so that few of their
neighbours are lost to training.
"""

import itertools
import math
import random
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from vinebench.data.splits.relations import Relations

_MAX_STRETCHES = 10
_SHORTEST_STRETCH = 3
_RESTARTS = 4
_MOVES = 400
_ONLY_ADD, _ONLY_REMOVE = 0.15, 0.85
"""A move swaps one block for another, unless its random number is below the first or above the second."""

# The search minimises a sum of faults with these weights. Their order says what matters most, and a change to any of
# them changes the splits of existing datasets.
_EMPTY_SPLIT = 1000
"""For each image that a label set lacks to fill all its splits. No other gain may outweigh this."""
_CLASS_ONLY_HELD_OUT = 10
"""For each class whose every pixel is held out, so that no model could learn it."""
_LOST_NEIGHBOURS = 5
"""Times the share of the images that neighbour a held-out one, and so cannot be trained on."""
_WRONG_SIZE = 3
"""Times the logarithm of the ratio between the number of images held out and the number wanted."""
_CLASS_NOT_TRAINED = 2
"""For each class that no image left for training holds."""
_CLASS_NOT_HELD_OUT = 2
"""For each class that no held-out image holds, although two or more images do."""
_BUNCHED = 1
"""Times how unevenly the held-out images are spread over the dataset, from 0 to 1."""
_FEW_STRETCHES = 0.5
"""Divided by the number of held-out stretches, since one stretch shows only one place."""
_UNLIKE_SHARES = 0.25
"""Times the largest plus the mean log ratio between a class's share of the held-out pixels and of all pixels."""
_MAX_SHARE_RATIO = 20
"""Bounds that ratio, so that one absent class does not drown all the other faults."""


def choose_holdout(
    labelsets: Mapping[str, Collection[str]],
    amounts: Mapping[str, Sequence[int]],
    relations: Relations,
    share: float,
    fixed: Collection[str] = (),
    reserve: int = 1,
    barred: Collection[str] = (),
) -> set[str]:
    """Returns about `share` of the images that `labelsets` maps to their label sets.

    The result has all of `fixed`, and nothing else of `barred` or of what is bound to it. `amounts` are each image's
    pixels by class, and may be empty. Each label set keeps `reserve` independent images outside the result.
    """
    names = list(labelsets)
    target = max(1.0, share * len(names))
    stretches = max(1, min(round(math.sqrt(target)), round(target / _SHORTEST_STRETCH), _MAX_STRETCHES))
    units = [relations.runs(run, chained=False) for run in relations.runs(names)]
    blocks = [block for run in units for block in _cut(run, target / stretches)]
    order = [name for block in blocks for name in block]
    block_of = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    leaders = [unit for run in units for unit in run]
    cost = _Cost(order, leaders, labelsets, amounts, relations, target, reserve)
    kept = np.array([name in fixed for name in order])
    closed = {name for unit in leaders if any(each in barred for each in unit) for name in unit}
    free = np.array([name not in closed for name in order])
    # Python's own generator gives the same numbers in every version, which numpy's does not promise.
    chance = random.Random(0)

    def pick(among: np.ndarray) -> int:
        return int(among[int(chance.random() * len(among))])

    def search() -> tuple[float, list[bool]]:
        count = max(1, round((target - kept.sum()) * len(blocks) / len(order)))
        chosen = np.zeros(len(blocks), bool)
        chosen[((np.arange(count) + chance.random()) * len(blocks) / count).astype(int)] = True
        least = cost(chosen[block_of] & free | kept)
        for _ in range(_MOVES):
            trial, move = chosen.copy(), chance.random()
            if move > _ONLY_ADD and chosen.any():
                trial[pick(np.flatnonzero(chosen))] = False
            if move < _ONLY_REMOVE and not chosen.all():
                trial[pick(np.flatnonzero(~chosen))] = True
            if (value := cost(trial[block_of] & free | kept)) < least:
                chosen, least = trial, value
        return least, (chosen[block_of] & free | kept).tolist()

    _, held = min(search() for _ in range(_RESTARTS))
    return {name for name, is_held in zip(order, held, strict=True) if is_held}


def _cut(units: list[list[str]], length: float) -> list[list[str]]:
    """Cuts a run into blocks of about `length` images. A unit, which is a group or a set of copies, is never cut."""
    count = min(len(units), max(1, round(sum(map(len, units)) / length)))
    bounds = [index * len(units) // count for index in range(count + 1)]
    return [[name for unit in units[start:end] for name in unit] for start, end in itertools.pairwise(bounds)]


class _Cost:
    """Scores a choice of held-out images by the weighted sum of its faults. Lower is better."""

    def __init__(
        self,
        order: list[str],
        units: list[list[str]],
        labelsets: Mapping[str, Collection[str]],
        amounts: Mapping[str, Sequence[int]],
        relations: Relations,
        target: float,
        reserve: int,
    ) -> None:
        index = {name: position for position, name in enumerate(order)}
        edges = [(index[a], index[b]) for a in order for b in relations.neighbours(a, relations.distance) if b in index]
        self._from, self._to = np.array(edges, int).reshape(-1, 2).T
        sets = sorted({labelset for each in labelsets.values() for labelset in each})
        # A label set is counted once in each unit, since copies are no further images.
        self._covers = np.zeros((len(order), len(sets)))
        for unit in units:
            for column, labelset in enumerate(sets):
                self._covers[[index[name] for name in unit if labelset in labelsets[name]][:1], column] = 1
        # Sums of whole numbers are exact in floating point, so every machine finds the same costs.
        pixels = np.array([amounts.get(name, ()) for name in order], float)
        self._pixels = pixels[:, pixels.any(axis=0)]
        self._totals = self._pixels.sum(axis=0)
        self._divisible = (self._pixels > 0).sum(axis=0) > 1
        self._even = np.arange(1, len(order) + 1) / len(order)
        self._target, self._reserve = target, reserve

    def __call__(self, held: np.ndarray) -> float:
        count = int(held.sum())
        if not count:
            return math.inf
        lost = np.zeros(len(held), bool)
        lost[self._to[held[self._from]]] = True
        lost &= ~held
        lacking = (held @ self._covers < 1).sum() + (self._reserve - ~held @ self._covers).clip(0).sum()
        bunched = np.abs(held.cumsum() / count - self._even).max()
        stretches = held[0] + (held[1:] & ~held[:-1]).sum()
        cost = (
            _EMPTY_SPLIT * lacking
            + _WRONG_SIZE * abs(math.log(count / self._target))
            + _LOST_NEIGHBOURS * lost.mean()
            + _BUNCHED * bunched
            + _FEW_STRETCHES / stretches
        )
        if self._totals.size:
            inside, left = np.array([held, ~held & ~lost]) @ self._pixels
            ratio = inside / max(1, inside.sum()) / (self._totals / self._totals.sum())
            unlike = np.abs(np.log(ratio.clip(1 / _MAX_SHARE_RATIO, _MAX_SHARE_RATIO)))[self._divisible]
            cost += (
                _CLASS_ONLY_HELD_OUT * (inside == self._totals).sum()
                + _CLASS_NOT_TRAINED * (left == 0).sum()
                + _CLASS_NOT_HELD_OUT * (inside[self._divisible] == 0).sum()
            )
            cost += _UNLIKE_SHARES * (unlike.max() + unlike.mean()) if unlike.size else 0
        return round(float(cost), 9)
