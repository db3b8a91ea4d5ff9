"""Intervals for differences in test score, which cover both the choice of test images and the luck of training.

Each side of a difference is an array shaped (seeds, 1 + blocks). Its first column is the score on all test images, and
the others are the scores with one block left out, all in percent. A seed that has not finished is a row of NaN.
"""

from typing import Literal

import numpy as np
from scipy import special

from vinebench.stats.blocks import MIN_BLOCKS, ImageBlocks
from vinebench.values import Value

Outcome = Literal["better", "worse", "ahead", "behind", "unclear", "too_few"]
"""`better` and `worse` hold for training again. `ahead` and `behind`, from one seed, hold for these networks only."""

_SEED_CONFIDENCE = 0.9
_LEAST_VARIANCE = 1e-24
"""Keeps equal scores from dividing zero by zero."""


class Difference(Value):
    difference: float
    """Between the means over seeds, in points."""
    interval: tuple[float, float] | None
    """The intervals of one question hold together, with confidence 1 − alpha. Too few test images give none."""
    adjusted_p: float | None
    outcome: Outcome
    seeds: int
    """Of the side that has fewer. With one, the interval covers the test images alone."""
    seed_share: float
    """The share of the variance that comes from the seeds, from 0 to 1."""


def differences(
    first: np.ndarray, second: np.ndarray, blocks: ImageBlocks, alpha: float, comparisons: int = 0, share: float = 1.0
) -> list[Difference]:
    """Returns `first` less `second`, for each pair of sides. Both are shaped (pairs, seeds, 1 + blocks).

    The variance is the sum of the jackknife's over blocks and of each side's over seeds. The sides' seeds are taken
    as independent: shared luck only makes the interval safer, and pairing would halve the few degrees of freedom.

    Bonferroni's correction counts `comparisons`, or the distinct pairs if those are more. Methods that shared one
    training therefore count once. `share` is the part of `alpha` that these pairs get, where a question has others.
    """
    sides = np.stack([first, second])
    seeds = (~np.isnan(sides[..., 0])).sum(axis=2)
    finished = ~np.isnan(sides[..., :1])
    means = np.where(finished, sides, 0).sum(axis=2) / seeds[..., None]
    estimates, left_out = (means[0] - means[1])[:, 0], (means[0] - means[1])[:, 1:]

    seed_df = np.maximum(seeds - 1, 1)
    covers_seeds = seeds.min(axis=0) > 1
    of_seeds = np.nansum((sides[..., 0] - means[..., :1]) ** 2, axis=2) / seed_df / seeds * covers_seeds
    of_images = np.full(len(estimates), np.nan)
    if blocks.count >= MIN_BLOCKS:
        of_images = np.maximum(left_out.var(axis=1) * (blocks.count - 1) * blocks.inflation, _LEAST_VARIANCE)
    variance = of_images + of_seeds.sum(axis=0)
    df = _degrees_of_freedom(of_seeds, seed_df, of_images, max(1, blocks.count - 1))

    distinct = {a.tobytes() + b.tobytes() for a, b in zip(first, second, strict=True)}
    correction = max(comparisons, len(distinct)) / share
    margins = -special.stdtrit(df, alpha / correction / 2) * np.sqrt(variance)
    adjusted = np.minimum(1, 2 * special.stdtr(df, -np.abs(estimates) / np.sqrt(variance)) * correction)
    seed_shares = np.nan_to_num(of_seeds.sum(axis=0) / variance)
    return [
        Difference(
            difference=estimate,
            interval=None if np.isnan(p) else (max(-100, estimate - margin), min(100, estimate + margin)),
            adjusted_p=None if np.isnan(p) else p,
            outcome=_outcome(estimate, p, count, alpha),
            seeds=count,
            seed_share=seed_share,
        )
        for estimate, margin, p, count, seed_share in zip(
            estimates, margins, adjusted, seeds.min(axis=0).tolist(), seed_shares, strict=True
        )
    ]


def _degrees_of_freedom(of_seeds: np.ndarray, seed_df: np.ndarray, of_images: np.ndarray, image_df: int) -> np.ndarray:
    """Returns Satterthwaite's degrees of freedom, or fewer if the seeds' variance may well be larger than it looks.

    Two or three seeds often agree by chance. Satterthwaite's formula then credits the sum with the images' many
    degrees of freedom, just when the variance is too small. So it is also computed at the seeds' upper 90% limit.
    """

    def satterthwaite(seeds: np.ndarray) -> np.ndarray:
        return (seeds.sum(axis=0) + of_images) ** 2 / ((seeds**2 / seed_df).sum(axis=0) + of_images**2 / image_df)

    upper_limit = of_seeds * seed_df / special.chdtri(seed_df, _SEED_CONFIDENCE)
    return np.minimum(satterthwaite(of_seeds), satterthwaite(upper_limit))


def _outcome(estimate: float, adjusted_p: float, seeds: int, alpha: float) -> Outcome:
    if np.isnan(adjusted_p):
        return "too_few"
    if adjusted_p > alpha:
        return "unclear"
    if seeds > 1:
        return "better" if estimate > 0 else "worse"
    return "ahead" if estimate > 0 else "behind"
