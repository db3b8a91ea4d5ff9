"""Chooses the frames to hold out: a few stretches that resemble the whole, and cost few frames as gaps."""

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


def carve(
    labelsets: Mapping[str, Collection[str]],
    amounts: Mapping[str, Sequence[int]],
    relations: Relations,
    share: float,
    fixed: Collection[str] = (),
    reserve: int = 1,
) -> set[str]:
    """About `share` of the images, whose label sets are the values of `labelsets`, and among them all of `fixed`.

    `amounts` are each image's pixels by class, and may be empty. Each label set keeps `reserve` independent images.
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
    # Python's own generator gives the same numbers in every version, which numpy's does not promise.
    chance = random.Random(0)

    def pick(among: np.ndarray) -> int:
        return int(among[int(chance.random() * len(among))])

    def search() -> tuple[float, list[bool]]:
        count = max(1, round((target - kept.sum()) * len(blocks) / len(order)))
        chosen = np.zeros(len(blocks), bool)
        chosen[((np.arange(count) + chance.random()) * len(blocks) / count).astype(int)] = True
        least = cost(chosen[block_of] | kept)
        for _ in range(_MOVES):
            trial, move = chosen.copy(), chance.random()
            if move > 0.15 and chosen.any():
                trial[pick(np.flatnonzero(chosen))] = False
            if move < 0.85 and not chosen.all():
                trial[pick(np.flatnonzero(~chosen))] = True
            if (value := cost(trial[block_of] | kept)) < least:
                chosen, least = trial, value
        return least, (chosen[block_of] | kept).tolist()

    _, held = min(search() for _ in range(_RESTARTS))
    return {name for name, is_held in zip(order, held, strict=True) if is_held}


def _cut(units: list[list[str]], length: float) -> list[list[str]]:
    """Cuts a run into blocks of about that many frames, between its units."""
    count = min(len(units), max(1, round(sum(map(len, units)) / length)))
    bounds = [index * len(units) // count for index in range(count + 1)]
    return [[name for unit in units[start:end] for name in unit] for start, end in itertools.pairwise(bounds)]


class _Cost:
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
        starved = (held @ self._covers < 1).sum() + (self._reserve - ~held @ self._covers).clip(0).sum()
        bunched = np.abs(held.cumsum() / count - self._even).max()
        stretches = held[0] + (held[1:] & ~held[:-1]).sum()
        cost = 1000 * starved + 3 * abs(math.log(count / self._target)) + 5 * lost.mean() + bunched + 0.5 / stretches
        if self._totals.size:
            inside, left = np.array([held, ~held & ~lost]) @ self._pixels
            ratio = inside / max(1, inside.sum()) / (self._totals / self._totals.sum())
            unlike = np.abs(np.log(ratio.clip(0.05, 20)))[self._divisible]
            cost += (
                10 * (inside == self._totals).sum() + 2 * (left == 0).sum() + 2 * (inside[self._divisible] == 0).sum()
            )
            cost += (unlike.max() + unlike.mean()) / 4 if unlike.size else 0
        return round(float(cost), 9)
