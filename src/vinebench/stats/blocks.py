"""Groups the test images into blocks, which the jackknife leaves out one at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
from scipy import special

MIN_BLOCKS = 4
LEAST_CORRELATION = 0.8
"""Assumed between neighbouring frames. Two dozen frames can show that it is higher, but not that it is lower."""
_MOST_CORRELATION = 0.95
_SHORTEST_BLOCK = 3
"""In frames of one run: about as long as one plant stays in view."""
_WANTED_BLOCKS = 8
_MOST_BLOCKS = 20
_EXACT_LEVEL = 0.01
"""About what is left of 5% after the usual corrections."""
_DRAWS = 40_000


@dataclass(frozen=True)
class ImageBlocks:
    of_image: np.ndarray
    """The block of each image, counted from 0."""
    count: int
    inflation: float
    """The factor on the jackknife's variance that makes up for the correlation between adjacent blocks."""


@lru_cache(maxsize=64)
def image_blocks(runs: tuple[str, ...], correlation: float = LEAST_CORRELATION) -> ImageBlocks:
    """Returns the blocks for images in these runs, given the correlation between neighbouring frames of a run.

    The inflation is the factor that makes a 99% t-interval right for the mean of a first-order autoregressive series in
    each run. It is found by drawing such series, with a fixed seed.
    """
    of_image = _cut(runs)
    sizes = np.bincount(of_image)
    count = len(sizes)
    covariance = _covariance_of_sums(runs, of_image, correlation)
    if count < MIN_BLOCKS or not np.triu(covariance, 1).any():
        return ImageBlocks(of_image, count, 1.0)
    sums = np.random.default_rng(0).multivariate_normal(np.zeros(count), covariance, _DRAWS, method="cholesky")
    totals = sums.sum(axis=1)
    left_out = (totals[:, None] - sums) / (len(runs) - sizes)
    squared_t = (totals / len(runs)) ** 2 / (left_out.var(axis=1) * (count - 1))
    inflation = np.quantile(squared_t, 1 - _EXACT_LEVEL) / special.stdtrit(count - 1, _EXACT_LEVEL / 2) ** 2
    return ImageBlocks(of_image, count, max(1.0, float(inflation)))


def frame_correlation(scores: np.ndarray, runs: Sequence[str]) -> float:
    """Returns the correlation to allow for, from how alike the trials' leads are in neighbouring frames.

    `scores` is shaped (trials, images). The result is never below `LEAST_CORRELATION`.
    """
    leads = scores - scores.mean(axis=0) if len(scores) > 1 else scores
    leads = leads - leads.mean(axis=1, keepdims=True)
    neighbours = np.array(runs[1:]) == np.array(runs[:-1])
    if not neighbours.any() or np.allclose(leads, 0):
        return LEAST_CORRELATION
    estimate = 1 - (np.diff(leads)[:, neighbours] ** 2).mean() / (2 * (leads**2).mean())
    estimate += (1 + 3 * estimate) / len(runs)  # Kendall's correction: a short series hides correlation in its mean.
    return round(float(np.clip(estimate, LEAST_CORRELATION, _MOST_CORRELATION)), 2)


def _cut(runs: Sequence[str]) -> np.ndarray:
    """Returns each image's block. Long runs are cut, and many short ones are joined with those next to them."""
    length = max(_SHORTEST_BLOCK, len(runs) / _WANTED_BLOCKS)
    run_lengths = [len(list(members)) for _, members in groupby(runs)]
    sizes = np.array(
        [len(part) for count in run_lengths for part in np.array_split(range(count), max(1, round(count / length)))],
        int,
    )
    blocks = np.arange(len(sizes))
    if len(sizes) > _MOST_BLOCKS:  # Joining in order also absorbs likeness that the images' names do not reveal.
        middles = (sizes.cumsum() - sizes / 2) / len(runs)
        blocks = np.unique((middles * _MOST_BLOCKS).astype(int), return_inverse=True)[1]
    return np.repeat(blocks, sizes)


def _covariance_of_sums(runs: Sequence[str], of_image: np.ndarray, correlation: float) -> np.ndarray:
    """Returns the covariance between the blocks' sums of values whose variance is 1."""
    sizes = np.bincount(of_image)
    with_earlier = np.zeros((len(sizes), len(sizes)))
    carried = np.zeros(len(sizes))  # This frame's covariance with the earlier frames of each block.
    for index, block in enumerate(of_image):
        carried *= correlation if index and runs[index] == runs[index - 1] else 0
        with_earlier[block] += carried
        carried[block] += 1
    return with_earlier + with_earlier.T + np.diag(sizes)
