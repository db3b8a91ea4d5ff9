"""The paper's procedure: a test of all methods together, then each against the best (García et al. 2010)."""

import math
import warnings
from typing import Literal

import numpy as np
from scipy import special

from vinebench.stats.grid import ALPHA, Grid, with_ties
from vinebench.values import Value

_NEGLIGIBLE = 1e-20
"""A sum of squares below this, of scores scaled to at most 1, is rounding error."""
_LEAST_DEGREES_FOR_F = 30
"""With fewer degrees of freedom of error, the F distribution fits ranks badly: it rejects 19% of null 3 × 3 tables."""
_PERMUTATIONS = 9999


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
    permutation: bool
    """Whether `p` comes from permuting the ranks, and not from the F distribution."""


class Anova(Value):
    statistic: float | None
    """None where the differences between methods are the same in every block, which makes it infinite."""
    epsilon: float = 1.0
    """Greenhouse and Geisser's correction for sphericity. It multiplies both degrees of freedom for `p`."""
    p: float


class PostHoc(Value):
    method: str
    control: str
    statistic: float | None
    """z from mean ranks after Friedman's test, or the paired t after the ANOVA. None where it is infinite."""
    p: float
    adjusted_p: float
    cohens_d: float | None
    """Over the pooled standard deviation of the two methods. None where that is zero and the means differ."""
    significant: bool
    """Whether both the test of all methods and this one found a difference."""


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
    """Runs the procedure on the blocks that have every method. Returns None without two of each."""
    methods = grid.scored_methods
    if len(methods) < 2:
        return None
    blocks, raw = grid.paired(methods)
    n, k = raw.shape
    if n < 2:
        return None
    from scipy import stats

    scores = with_ties(grid.merit(raw), np.abs(raw).max())
    means = scores.mean(axis=0)
    ranks = stats.rankdata(-scores, axis=1)
    mean_ranks = ranks.mean(axis=0)
    by_rank = np.argsort(mean_ranks, kind="stable").tolist()
    between = n * ((means - means.mean()) ** 2).sum()
    residuals = scores - means - scores.mean(axis=1, keepdims=True) + means.mean()

    friedman = _friedman(ranks)
    anova = _anova(between, residuals, friedman)
    shapiro_wilk, levene = _normality(residuals), _equal_variances(scores)
    parametric = all(check and check.p > ALPHA for check in (shapiro_wilk, levene))

    best = int(means.argmax()) if parametric else by_rank[0]
    others = [index for index in by_rank if index != best]
    tests = _paired_t_tests(scores, best, others) if parametric else _rank_tests(ranks, best, others)
    differ = (anova if parametric else friedman).p <= ALPHA
    return Procedure(
        blocks=n,
        left_out=tuple(sorted(set(grid.blocks) - set(blocks), key=grid.blocks.index)),
        mean_ranks={methods[index]: mean_ranks[index] for index in by_rank},
        means=dict(zip(methods, raw.mean(axis=0), strict=True)),
        deviations=dict(zip(methods, raw.std(axis=0, ddof=1), strict=True)),
        shapiro_wilk=shapiro_wilk,
        levene=levene,
        test="anova" if parametric else "friedman",
        friedman=friedman,
        anova=anova,
        eta_squared=between / ((scores - scores.mean()) ** 2).sum() if between > _NEGLIGIBLE else 0.0,
        critical_difference=stats.studentized_range.isf(ALPHA, k, np.inf) / math.sqrt(2) * _rank_error(ranks),
        posthoc=tuple(
            PostHoc(
                method=methods[index],
                control=methods[best],
                statistic=statistic if math.isfinite(statistic) else None,
                p=p,
                adjusted_p=adjusted_p,
                cohens_d=_cohens_d(scores[:, best], scores[:, index]),
                significant=differ and adjusted_p <= ALPHA,
            )
            for index, statistic, p, adjusted_p in zip(others, *tests, strict=True)
        ),
    )


def _friedman(ranks: np.ndarray) -> Friedman:
    n, k = ranks.shape
    statistic = 12 * n / (k * (k + 1)) * ((ranks.mean(axis=0) - (k + 1) / 2) ** 2).sum()
    degrees = (k - 1, (k - 1) * (n - 1))
    if math.isclose(statistic, n * (k - 1)):
        # The F distribution would give 0 even for two blocks. This is the exact chance of such agreement.
        p = math.exp((1 - n) * math.lgamma(k + 1))
        return Friedman(statistic=statistic, iman_davenport=None, degrees_of_freedom=degrees, p=p, permutation=True)
    ratio = (n - 1) * statistic / (n * (k - 1) - statistic)
    small = k == 2 or degrees[1] < _LEAST_DEGREES_FOR_F
    p = _permutation_p(ranks) if small else special.fdtrc(*degrees, ratio)
    return Friedman(statistic=statistic, iman_davenport=ratio, degrees_of_freedom=degrees, p=p, permutation=small)


def _permutation_p(ranks: np.ndarray) -> float:
    """Returns the chance of rank sums at least this uneven, if each block's ranks are shuffled among the methods."""
    from scipy import stats

    if ranks.shape[1] == 2:  # This is the sign test.
        wins, losses = (int((ranks[:, 0] == rank).sum()) for rank in (1, 2))
        return stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1.0
    # Reordering the methods or the blocks must not change a p-value that is sampled.
    observed, ranks = (ranks.sum(axis=0) ** 2).sum(), np.array(sorted(np.sort(ranks, axis=1).tolist()))
    sums = stats.permutation_test(
        ranks.T,
        lambda *methods, axis: sum(method.sum(axis=axis) ** 2 for method in methods),
        permutation_type="samples",
        vectorized=True,
        n_resamples=_PERMUTATIONS,
        rng=np.random.default_rng(0),
    ).null_distribution
    sampled = len(sums) == _PERMUTATIONS  # Otherwise these are all the permutations, the observed one among them.
    return ((sums >= observed).sum() + sampled) / (len(sums) + sampled)


def _anova(between: float, residuals: np.ndarray, friedman: Friedman) -> Anova:
    n, k = residuals.shape
    error = (residuals**2).sum()
    if error <= _NEGLIGIBLE:
        return Anova(statistic=None, p=friedman.p) if between > _NEGLIGIBLE else Anova(statistic=0.0, p=1.0)
    epsilon = min(1.0, error**2 / ((k - 1) * ((residuals.T @ residuals) ** 2).sum()))
    ratio = between * (n - 1) / error
    p = special.fdtrc(epsilon * (k - 1), epsilon * (k - 1) * (n - 1), ratio)
    return Anova(statistic=ratio, epsilon=epsilon, p=p)


def _normality(residuals: np.ndarray) -> Check | None:
    """Runs Shapiro and Wilk's test on what is left of the scores without the methods' and the blocks' effects."""
    from scipy import stats

    n, k = residuals.shape
    distinct = residuals[: 1 if n == 2 else n, : 1 if k == 2 else k]  # Of two rows or columns, one mirrors the other.
    if distinct.size < 3 or (residuals**2).sum() <= _NEGLIGIBLE:
        return None
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Its p is approximate past 5,000 scores.
        statistic, p = stats.shapiro(distinct.ravel())
    return Check(statistic=statistic, p=p)


def _equal_variances(scores: np.ndarray) -> Check | None:
    from scipy import stats

    distances = np.abs(scores - scores.mean(axis=0))
    if ((distances - distances.mean(axis=0)) ** 2).sum() <= _NEGLIGIBLE:
        return None
    statistic, p = stats.levene(*scores.T, center="mean")
    return Check(statistic=statistic, p=p)


def _rank_tests(ranks: np.ndarray, best: int, others: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns z, p and Holm's adjusted p for each other method's mean rank against the best."""
    from scikit_posthocs import posthoc_demsar
    from statsmodels.stats.multitest import multipletests

    p_values = posthoc_demsar(ranks, control=best).loc[best, others].to_numpy()
    behind = ranks[:, others].mean(axis=0) - ranks[:, best].mean()
    return behind / _rank_error(ranks), p_values, multipletests(p_values, method="holm")[1]


def _paired_t_tests(scores: np.ndarray, best: int, others: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns t, p and Bonferroni's adjusted p. Each pair has its own error, as a pooled one would need sphericity."""
    from scipy import stats
    from statsmodels.stats.multitest import multipletests

    leads = scores[:, [best]] - scores[:, others]
    varies = leads.var(axis=0) > _NEGLIGIBLE
    # The same lead in every block has no t. Its p is the chance that all blocks agree in sign.
    equal = leads.mean(axis=0) ** 2 <= _NEGLIGIBLE
    statistics, p_values = np.where(equal, 0.0, np.inf), np.where(equal, 1.0, 2.0 ** (1 - len(leads)))
    statistics[varies], p_values[varies] = stats.ttest_1samp(leads[:, varies], 0)
    return statistics, p_values, multipletests(p_values, method="bonferroni")[1]


def _rank_error(ranks: np.ndarray) -> float:
    """Returns the standard error of the difference between two mean ranks."""
    n, k = ranks.shape
    return math.sqrt(k * (k + 1) / (6 * n))


def _cohens_d(control: np.ndarray, other: np.ndarray) -> float | None:
    difference = control.mean() - other.mean()
    variance = (control.var(ddof=1) + other.var(ddof=1)) / 2
    if variance > _NEGLIGIBLE:
        return difference / math.sqrt(variance)
    return 0.0 if difference**2 <= _NEGLIGIBLE else None
