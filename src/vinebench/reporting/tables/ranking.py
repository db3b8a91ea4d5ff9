"""The outcomes of the tests, as tables. `block` is the word for one of the things that a test is paired over."""

from vinebench.reporting.table import Gain, Precise, Table, shown
from vinebench.scoring.model_comparison import ModelComparison
from vinebench.stats.gains import Gains
from vinebench.stats.grid import ALPHA
from vinebench.stats.procedure import Check, Procedure
from vinebench.text import Cell, counted, listed

OUTCOMES = {"better": "better", "worse": "worse", "unclear": "no clear difference", "too_few": "too few to tell"}


def gains_table(gains: Gains, block: str) -> Table:
    note = f"Two-sided Wilcoxon signed-rank tests over {block}s, with Holm's correction, at {_level(gains.alpha)}. "
    note += "Low and high bound the mean's 95% t-interval."
    for each in gains.methods:
        if each.left_out:
            note += f" Without a pair for {each.method}: {listed(each.left_out)}."
    return Table(
        f"Each method against {gains.baseline}",
        ["Method", "Wins", "Ties", "Losses", "Median gain", "Mean gain", "Low", "High", "p", "Adjusted p", "Verdict"],
        [
            [
                *(each.method, each.wins, each.ties, each.losses, Gain(each.median), Gain(each.mean)),
                *(*_bounds(each.interval), Precise(each.p), Precise(each.adjusted_p), OUTCOMES[each.outcome]),
            ]
            for each in gains.methods
        ],
        note,
    )


def rivals_table(rivals: ModelComparison) -> Table:
    return Table(
        "Other models against the chosen one",
        ["Model", "Method", "Seed", "Difference", "Low", "High", "Adjusted p", "Verdict"],
        [
            [
                *(each.slot.model, each.slot.method, each.slot.seed, Gain(each.difference), *_bounds(each.interval)),
                *(None if each.adjusted_p is None else Precise(each.adjusted_p), OUTCOMES[each.outcome]),
            ]
            for each in rivals.rivals
        ],
        f"The test score of each model's best trial, less that of {rivals.chosen}. Paired t-intervals over "
        f"{counted(rivals.blocks, 'block')} of neighbouring frames, with Bonferroni's correction, at "
        f"{_level(rivals.alpha)}. They speak of these trained networks, within these recordings.",
    )


def procedure_tables(procedure: Procedure, block: str) -> list[Table]:
    """The paper's Tables 4 and 5."""
    friedman, parametric = procedure.friedman, procedure.test == "anova"
    ratio = procedure.anova.statistic if parametric else friedman.iman_davenport
    test = "Repeated-measures ANOVA" if parametric else f"Friedman {friedman.statistic:.3f}, Iman-Davenport"
    note = (
        f"Shapiro-Wilk {_check(procedure.shapiro_wilk)}; Levene {_check(procedure.levene)}. "
        f"{test} F{friedman.degrees_of_freedom} {'is infinite' if ratio is None else f'= {ratio:.3f}'}, "
        f"p = {procedure.p:.4g}, eta squared {procedure.eta_squared:.2f}, over {counted(procedure.blocks, block)}. "
        f"The methods {'differ' if procedure.p <= ALPHA else 'cannot be told apart'} by this test."
    )
    if procedure.left_out:
        note += f" Left out, lacking a method: {listed(procedure.left_out)}."
    ranks = Table(
        "The paper's procedure: all methods",
        ["Method", "Mean rank", "Mean", "Standard deviation"],
        [
            [method, rank, Precise(procedure.means[method]), Precise(procedure.deviations[method])]
            for method, rank in procedure.mean_ranks.items()
        ],
        note,
    )
    posthoc = Table(
        "The paper's procedure: each method against the best",
        ["Method", "t" if parametric else "z", "p", "Adjusted p", "Cohen's d", "Differs"],
        [
            [
                *(each.method, each.statistic, Precise(each.p), Precise(each.adjusted_p), each.cohens_d),
                "yes" if each.significant else "no",
            ]
            for each in procedure.posthoc
        ],
        f"{'Bonferroni-Dunn' if parametric else 'Holm'} against {procedure.posthoc[0].control}, at {ALPHA}, and "
        "only if the test of all methods found a difference. The verdict does not rest on this: the outcome for a pair "
        "depends on which other methods are in the pool.",
    )
    return [ranks, posthoc]


def _bounds(interval: tuple[float, float] | None) -> list[Cell]:
    return [Gain(bound) for bound in interval] if interval else [None, None]


def _level(alpha: float) -> str:
    shared = f" ({ALPHA} shared between the study's {round(ALPHA / alpha)} questions)" if alpha < ALPHA else ""
    return f"the level {alpha:.3g}{shared}"


def _check(check: Check | None) -> str:
    return f"W = {check.statistic:.3f}, p = {shown(Precise(check.p))}" if check else "needs scores that vary more"
