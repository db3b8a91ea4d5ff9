"""Each method against a baseline: a two-sided Wilcoxon signed-rank test over blocks, with Holm's correction.

It takes the blocks as independent, as datasets are. A study's models are not, so its verdict uses `comparisons`.
"""

import math
from typing import Literal

import numpy as np
from scipy import special

from vinebench.stats.grid import ALPHA, Grid, with_ties
from vinebench.values import Value

_EXACT_UP_TO = 200
_MOST_VALUES_TO_PAIR = 2000


class MethodGain(Value):
    """A positive gain is an improvement, also where lower scores are better."""

    method: str
    blocks: int
    wins: int
    ties: int
    losses: int
    mean: float
    median: float
    hodges_lehmann: float
    """The median of the means of all pairs of gains: the estimate that belongs to the signed-rank test."""
    interval: tuple[float, float] | None
    """The mean's 95% t-interval, without correction. One block gives none."""
    statistic: float
    """The smaller rank sum, with the ranks of zero differences split between the signs."""
    p: float
    adjusted_p: float
    outcome: Literal["better", "worse", "unclear", "too_few"]
    left_out: tuple[str, ...]
    """The blocks that lack this method or the baseline."""


class Gains(Value):
    baseline: str
    alpha: float
    blocks_needed: int
    """The fewest blocks at which a method that wins them all is sure to pass the test."""
    methods: tuple[MethodGain, ...]


def paired_gains(grid: Grid, baseline: str) -> dict[str, dict[str, float]]:
    """Returns method → block → gain, for the methods that share a block with the baseline."""
    gains = {}
    for method in grid.methods:
        if method != baseline and baseline in grid.methods:
            blocks, scores = grid.paired([method, baseline])
            if blocks:
                differences = grid.merit(scores[:, 0] - scores[:, 1])
                differences[with_ties(differences, np.abs(scores).max()) == 0] = 0.0
                gains[method] = dict(zip(blocks, differences.tolist(), strict=True))
    return gains


def against_baseline(grid: Grid, baseline: str, alpha: float = ALPHA) -> Gains | None:
    """Tests every other method against the baseline. Returns None if there is nothing to compare."""
    from statsmodels.stats.multitest import multipletests

    gains = paired_gains(grid, baseline)
    if not gains:
        return None
    scale = float(np.nanmax(np.abs(grid.scores)))
    tests = [signed_rank(with_ties(np.array(list(each.values())), scale)) for each in gains.values()]
    needed = math.ceil(math.log2(2 * len(gains) / alpha))
    methods = []
    corrected = multipletests([p for *_, p in tests], method="holm")[1]
    for (method, by_block), (up, down, p), adjusted in zip(gains.items(), tests, corrected, strict=True):
        values = np.array(list(by_block.values()))
        undecided = "too_few" if len(values) < needed else "unclear"
        methods.append(
            MethodGain(
                method=method,
                blocks=len(values),
                wins=int((values > 0).sum()),
                ties=int((values == 0).sum()),
                losses=int((values < 0).sum()),
                mean=values.mean(),
                median=np.median(values),
                hodges_lehmann=hodges_lehmann(values),
                interval=_interval(values),
                statistic=min(up, down),
                p=p,
                adjusted_p=adjusted,
                outcome=undecided if adjusted > alpha else "better" if up > down else "worse",
                left_out=tuple(block for block in grid.blocks if block not in by_block),
            )
        )
    return Gains(baseline=baseline, alpha=alpha, blocks_needed=needed, methods=tuple(methods))


def signed_rank(differences: np.ndarray) -> tuple[float, float, float]:
    """Returns the rank sums of the gains and of the losses, and the two-sided p-value.

    It is exact with ties and zeros too. SciPy's, which scikit-posthocs calls, is then approximate past 13 blocks.
    """
    from scipy.stats import rankdata

    ranks = rankdata(np.abs(differences))
    up, down, zero = (float(ranks[side].sum()) for side in (differences > 0, differences < 0, differences == 0))
    signed = ranks[differences != 0]
    if len(signed) > _EXACT_UP_TO:
        p = 2 * special.ndtr(-abs(up - down) / math.sqrt((signed**2).sum()))
    else:
        chances = np.ones(1)  # Of each doubled rank sum, as ties make half ranks.
        for rank in (2 * signed).astype(int):
            chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
        p = 2 * chances[: int(2 * min(up, down)) + 1].sum()
    return up + zero / 2, down + zero / 2, min(1.0, float(p))


def hodges_lehmann(values: np.ndarray) -> float:
    """Returns the median of the means of all pairs of values, each value also paired with itself.

    Past 2,000 values, evenly spaced quantiles stand for them, which bounds the memory.
    """
    if len(values) > _MOST_VALUES_TO_PAIR:
        values = np.quantile(values, (np.arange(_MOST_VALUES_TO_PAIR) + 0.5) / _MOST_VALUES_TO_PAIR)
    first, second = np.triu_indices(len(values))
    return float(np.median(values[first] + values[second]) / 2)


def _interval(values: np.ndarray) -> tuple[float, float] | None:
    if len(values) < 2:
        return None
    margin = special.stdtrit(len(values) - 1, 1 - ALPHA / 2) * values.std(ddof=1) / math.sqrt(len(values))
    return values.mean() - margin, values.mean() + margin
