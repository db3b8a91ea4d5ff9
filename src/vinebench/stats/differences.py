"""Intervals for differences in test score, which cover both the choice of test images and the luck of training.

Each side of a difference is an array shaped (seeds, 1 + blocks). Its first column is the score on all test images, and
the others are the scores with one block left out, all in percent. A seed that has not finished is a row of NaN.
"""

from collections.abc import Iterable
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
    first: np.ndarray, second: np.ndarray, blocks: ImageBlocks, alpha: float, correction: float | None = None
) -> list[Difference]:
    """Returns `first` less `second`, for each pair of sides. Both are shaped (pairs, seeds, 1 + blocks).

    The variance is the jackknife's over blocks plus that of both means over seeds. The sides' seeds are taken as
    independent: shared luck only makes the interval safer, and pairing would halve the few degrees of freedom. All the
    sides of one call inform each other's variance over seeds, so they should be alike, as one model's methods are.

    `correction` is Bonferroni's factor. By default it is the number of distinct pairs.
    """
    sides = np.stack([first, second])
    finished = ~np.isnan(sides[..., :1])
    seeds = finished.sum(axis=(2, 3))
    means = np.where(finished, sides, 0).sum(axis=2) / seeds[..., None]
    estimates, left_out = (means[0] - means[1])[:, 0], (means[0] - means[1])[:, 1:]

    of_seeds, seed_df = _variance_over_seeds(sides[..., 0], means[..., 0], seeds)
    of_images = np.full(len(estimates), np.nan)
    if blocks.count >= MIN_BLOCKS:
        of_images = np.maximum(left_out.var(axis=1) * (blocks.count - 1) * blocks.inflation, _LEAST_VARIANCE)
    errors = np.sqrt(of_images + of_seeds)
    df = _degrees_of_freedom(of_seeds, seed_df, of_images, max(1, blocks.count - 1))

    correction = correction or distinct_pairs(first, second)
    margins = -special.stdtrit(df, alpha / correction / 2) * errors
    adjusted = np.minimum(1, 2 * special.stdtr(df, -np.abs(estimates) / errors) * correction)
    return [
        Difference(
            difference=estimate,
            interval=None if np.isnan(p) else (max(-100, estimate - margin), min(100, estimate + margin)),
            adjusted_p=None if np.isnan(p) else p,
            outcome=_outcome(estimate, p, count, alpha),
            seeds=count,
            seed_share=share,
        )
        for estimate, margin, p, count, share in zip(
            estimates, margins, adjusted, seeds.min(axis=0).tolist(), np.nan_to_num(of_seeds / errors**2), strict=True
        )
    ]


def distinct_pairs(first: Iterable[np.ndarray], second: Iterable[np.ndarray]) -> int:
    """Counts the pairs of sides. Methods that shared one training, and so have the same scores, count once."""
    return len({a.tobytes() + b.tobytes() for a, b in zip(first, second, strict=True)})


def _variance_over_seeds(scores: np.ndarray, means: np.ndarray, seeds: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns each pair's variance over seeds, and its degrees of freedom. It is zero where a side has one seed.

    The degrees of freedom are those of all sides where their spreads are alike, and fall to those of one side where its
    spread dwarfs the others (Box). A side that so borrows from others counts with at least their pooled variance. With
    two sides and equal numbers of seeds, this is Welch's test.
    """
    variances = np.nansum((scores - means[..., None]) ** 2, axis=2) / np.maximum(seeds - 1, 1)
    distinct = list({row.tobytes(): index for index, row in enumerate(np.concatenate(scores))}.values())
    spreads, weights = variances.ravel()[distinct], seeds.ravel()[distinct] - 1
    if (total := weights @ spreads) <= _LEAST_VARIANCE:
        return np.zeros(scores.shape[1]), 1.0
    if len(distinct) > 2:
        variances = np.maximum(variances, total / weights.sum())
    return (variances / seeds).sum(axis=0) * (seeds.min(axis=0) > 1), total**2 / (weights @ spreads**2)


def _degrees_of_freedom(of_seeds: np.ndarray, seed_df: float, of_images: np.ndarray, image_df: int) -> np.ndarray:
    """Returns Satterthwaite's degrees of freedom, or fewer if the seeds' variance may well be larger than it looks.

    Two or three seeds often agree by chance. Satterthwaite's formula then credits the sum with the images' many
    degrees of freedom, just when the variance is too small. So it is also computed at the seeds' upper 90% limit.
    """

    def satterthwaite(seeds: np.ndarray) -> np.ndarray:
        return (seeds + of_images) ** 2 / (seeds**2 / seed_df + of_images**2 / image_df)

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
