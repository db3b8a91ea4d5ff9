"""The paper's procedure: a test of all methods together, then each against the best (García et al. 2010)."""

import math
import warnings
from typing import Literal

import numpy as np
from scipy import stats

from vinebench.stats.grid import ALPHA, Grid, holm, with_ties
from vinebench.values import Value

_NEGLIGIBLE = 1e-20
"""A sum of squares below this, of scores scaled to at most 1, is rounding error."""


class Check(Value):
    statistic: float
    p: float


class Friedman(Value):
    """Without tie correction, as the literature prints it."""

    statistic: float
    iman_davenport: float | None
    """None where every block ranks the methods alike, which makes it infinite."""
    degrees_of_freedom: tuple[int, int]
    p: float


class Anova(Value):
    statistic: float | None
    """None where the differences between methods are the same in every block, which makes it infinite."""
    p: float


class PostHoc(Value):
    method: str
    control: str
    statistic: float
    """z from mean ranks after Friedman's test, t after the ANOVA."""
    p: float
    adjusted_p: float
    cohens_d: float | None
    """Over the pooled standard deviation of the two methods. None where that is zero and the means differ."""
    significant: bool
    """Both the test of all methods and this one are."""


class Procedure(Value):
    blocks: int
    left_out: tuple[str, ...]
    """The blocks that lack a method."""
    mean_ranks: dict[str, float]
    """Best first; rank 1 is best."""
    means: dict[str, float]
    deviations: dict[str, float]
    shapiro_wilk: Check | None
    levene: Check | None
    """Each is None where the scores vary too little for it."""
    test: Literal["friedman", "anova"]
    friedman: Friedman
    anova: Anova
    eta_squared: float
    critical_difference: float
    """Nemenyi's, between mean ranks."""
    posthoc: tuple[PostHoc, ...]
    """Holm after Friedman's test, Bonferroni-Dunn after the ANOVA."""

    @property
    def p(self) -> float:
        return self.anova.p if self.test == "anova" else self.friedman.p


def paper_procedure(grid: Grid) -> Procedure | None:
    """None without two methods and two blocks that have them all."""
    methods = grid.scored_methods
    if len(methods) < 2:
        return None
    blocks, raw = grid.paired(methods)
    n, k = raw.shape
    if n < 2:
        return None
    scores = with_ties(grid.merit(raw), np.abs(raw).max())
    means = scores.mean(axis=0)
    ranks = stats.rankdata(-scores, axis=1).mean(axis=0)
    between = n * ((means - means.mean()) ** 2).sum()
    residual = ((scores - means - scores.mean(axis=1, keepdims=True) + means.mean()) ** 2).sum()
    error_df = (n - 1) * (k - 1)

    friedman = _friedman(ranks, n)
    if residual > _NEGLIGIBLE:
        ratio = between * (n - 1) / residual
        anova = Anova(statistic=ratio, p=stats.f.sf(ratio, k - 1, error_df))
    else:
        anova = Anova(statistic=None, p=friedman.p) if between > _NEGLIGIBLE else Anova(statistic=0.0, p=1.0)
    shapiro_wilk, levene = _conditions(scores)
    parametric = residual > _NEGLIGIBLE and all(check and check.p > ALPHA for check in (shapiro_wilk, levene))

    rank_error = math.sqrt(k * (k + 1) / (6 * n))
    best = int(means.argmax() if parametric else ranks.argmin())
    others = [index for index in np.argsort(ranks, kind="stable") if index != best]
    if parametric:
        statistics = (means[best] - means[others]) / math.sqrt(2 * residual / error_df / n)
        p_values = (2 * stats.t.sf(statistics, error_df)).tolist()
        adjusted = [min(1.0, p * (k - 1)) for p in p_values]
    else:
        statistics = (ranks[others] - ranks[best]) / rank_error
        p_values = (2 * stats.norm.sf(statistics)).tolist()
        adjusted = holm(p_values)
    differ = (anova if parametric else friedman).p <= ALPHA
    return Procedure(
        blocks=n,
        left_out=tuple(sorted(set(grid.blocks) - set(blocks), key=grid.blocks.index)),
        mean_ranks={methods[index]: ranks[index] for index in np.argsort(ranks, kind="stable")},
        means=dict(zip(methods, raw.mean(axis=0), strict=True)),
        deviations=dict(zip(methods, raw.std(axis=0, ddof=1), strict=True)),
        shapiro_wilk=shapiro_wilk,
        levene=levene,
        test="anova" if parametric else "friedman",
        friedman=friedman,
        anova=anova,
        eta_squared=between / ((scores - scores.mean()) ** 2).sum() if between > _NEGLIGIBLE else 0.0,
        critical_difference=stats.studentized_range.isf(ALPHA, k, np.inf) / math.sqrt(2) * rank_error,
        posthoc=tuple(
            PostHoc(
                method=methods[index],
                control=methods[best],
                statistic=statistic,
                p=p,
                adjusted_p=adjusted_p,
                cohens_d=_cohens_d(scores[:, best], scores[:, index]),
                significant=differ and adjusted_p <= ALPHA,
            )
            for index, statistic, p, adjusted_p in zip(others, statistics, p_values, adjusted, strict=True)
        ),
    )


def _friedman(mean_ranks: np.ndarray, n: int) -> Friedman:
    k = len(mean_ranks)
    statistic = 12 * n / (k * (k + 1)) * ((mean_ranks - (k + 1) / 2) ** 2).sum()
    degrees = (k - 1, (k - 1) * (n - 1))
    if math.isclose(statistic, n * (k - 1)):
        # The F distribution would give 0 even for two blocks. This is the exact chance of such agreement.
        p = math.exp((1 - n) * math.lgamma(k + 1))
        return Friedman(statistic=statistic, iman_davenport=None, degrees_of_freedom=degrees, p=p)
    ratio = (n - 1) * statistic / (n * (k - 1) - statistic)
    return Friedman(
        statistic=statistic, iman_davenport=ratio, degrees_of_freedom=degrees, p=stats.f.sf(ratio, *degrees)
    )


def _conditions(scores: np.ndarray) -> tuple[Check | None, Check | None]:
    """Normality of the scores around their methods' means, and equality of the methods' variances."""
    centred = scores - scores.mean(axis=0)
    distances = np.abs(centred)
    shapiro_wilk = levene = None
    if (centred**2).sum() > _NEGLIGIBLE:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Its p is approximate past 5,000 scores.
            statistic, p = stats.shapiro(centred.ravel())
        shapiro_wilk = Check(statistic=statistic, p=p)
    if ((distances - distances.mean(axis=0)) ** 2).sum() > _NEGLIGIBLE:
        statistic, p = stats.levene(*scores.T, center="mean")
        levene = Check(statistic=statistic, p=p)
    return shapiro_wilk, levene


def _cohens_d(control: np.ndarray, other: np.ndarray) -> float | None:
    difference = control.mean() - other.mean()
    variance = (control.var(ddof=1) + other.var(ddof=1)) / 2
    if variance > _NEGLIGIBLE:
        return difference / math.sqrt(variance)
    return 0.0 if difference**2 <= _NEGLIGIBLE else None
