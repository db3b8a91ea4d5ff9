"""The outcomes of the tests, as tables."""

from collections.abc import Sequence

from vinebench.reporting.table import Gain, Precise, Table, shown
from vinebench.scoring.label_curves import LabelCurves
from vinebench.stats.comparisons import Comparisons, ModelDifference
from vinebench.stats.differences import Difference
from vinebench.stats.gains import Gains
from vinebench.stats.grid import ALPHA
from vinebench.stats.procedure import Check, Procedure
from vinebench.study.methods import PLAIN
from vinebench.text import Cell, counted, listed

OUTCOMES = {
    "better": "better",
    "worse": "worse",
    "ahead": "ahead with one seed",
    "behind": "behind with one seed",
    "unclear": "no clear difference",
    "too_few": "too few to tell",
}
_INTERVAL = ("Low", "High", "Adjusted p", "Verdict")


def gains_table(comparisons: Comparisons, gains: Sequence[ModelDifference]) -> Table:
    """Returns each model's gain over its own `plain` trials, in the order of `gains`."""
    return Table(
        f"Each model's gain over {PLAIN}",
        ["Model", "Method", "Seeds", "Gain", *_INTERVAL],
        [[each.model, each.method, *_cells(each)] for each in gains],
        f"{PLAIN} trains on the labelled images alone. {_how(comparisons, gains)}",
    )


def mean_gains_table(comparisons: Comparisons) -> Table:
    gains = comparisons.mean_gains
    note = f"The mean is of these models, and says nothing of others. {_how(comparisons, gains)}"
    for each in gains:
        if each.left_out:
            note += f" Left out for {each.method}, lacking a seed: {listed(each.left_out)}."
    return Table(
        f"The mean gain over {PLAIN} across models",
        ["Method", "Models", "Gained", "Seeds", "Mean gain", *_INTERVAL],
        [[each.method, each.models, each.wins, *_cells(each)] for each in gains],
        note,
    )


def models_table(comparisons: Comparisons, chosen: str) -> Table:
    """`chosen` names the recommended model and its method."""
    return Table(
        "Other models against the chosen one",
        ["Model", "Method", "Seeds", "Difference", *_INTERVAL],
        [[each.model, each.method, *_cells(each)] for each in comparisons.models],
        f"The test score of each model with its best method, less that of {chosen}. "
        + _how(comparisons, comparisons.models),
    )


def label_worth_table(curves: LabelCurves, comparisons: Comparisons) -> Table:
    return Table(
        "What the unlabelled images are worth",
        ["Model", "Method", "Labels", "Seeds", "Gain", *_INTERVAL, f"Labels for {PLAIN} to match"],
        [
            [each.model, each.method, each.labels, *_cells(each), label_count(each.plain_labels, each.most_labels)]
            for each in curves.worth
        ],
        f"The gain is over {PLAIN} with the same labels. The last column is read from the curve of {PLAIN}, between "
        f"its measured points and never beyond them. {_how(comparisons, curves.worth)}",
    )


def label_count(labels: float | None, most: int) -> str:
    """Returns a reading of a label curve that ends at `most`, where None lies beyond its end."""
    return f"more than {most}" if labels is None else f"{labels:.0f}"


def signed_rank_table(gains: Gains) -> Table:
    """Returns the tests on a user's own table of scores."""
    note = (
        f"Two-sided Wilcoxon signed-rank tests over blocks, with Holm's correction, at the level {gains.alpha}. The "
        "typical gain is their Hodges-Lehmann estimate. Low and high bound the mean's 95% t-interval."
    )
    for each in gains.methods:
        if each.left_out:
            note += f" Without a pair for {each.method}: {listed(each.left_out)}."
    return Table(
        f"Each method against {gains.baseline}",
        ["Method", "Wins", "Ties", "Losses", "Typical gain", "Mean gain", "Low", "High", "p", "Adjusted p", "Verdict"],
        [
            [
                *(each.method, each.wins, each.ties, each.losses, Gain(each.hodges_lehmann), Gain(each.mean)),
                *(*_bounds(each.interval), Precise(each.p), Precise(each.adjusted_p), OUTCOMES[each.outcome]),
            ]
            for each in gains.methods
        ],
        note,
    )


def procedure_tables(procedure: Procedure, block: str) -> list[Table]:
    """Returns the paper's Tables 4 and 5. `block` is the word for a row of the scores, such as `model`."""
    friedman, anova, parametric = procedure.friedman, procedure.anova, procedure.test == "anova"
    ratio = anova.statistic if parametric else friedman.iman_davenport
    test = "Repeated-measures ANOVA" if parametric else f"Friedman {friedman.statistic:.3f}, Iman-Davenport"
    source = "permutation " if friedman.permutation else ""
    source = f"Greenhouse-Geisser epsilon {anova.epsilon:.2f}, corrected " if parametric else source
    note = (
        f"Shapiro-Wilk {_check(procedure.shapiro_wilk)}; Levene {_check(procedure.levene)}. "
        f"{test} F{friedman.degrees_of_freedom} {'is infinite' if ratio is None else f'= {ratio:.3f}'}, "
        f"{source}p = {procedure.p:.4g}, eta squared {procedure.eta_squared:.2f}, over "
        f"{counted(procedure.blocks, block)}, taken as independent. "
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
        f"{'Paired t-tests with Bonferroni-Dunn' if parametric else 'Mean ranks with Holm'} against "
        f"{procedure.posthoc[0].control}, at {ALPHA}, and "
        "only if the test of all methods found a difference. The verdict does not rest on this: the outcome for a pair "
        "depends on which other methods are in the pool.",
    )
    return [ranks, posthoc]


def _bounds(interval: tuple[float, float] | None) -> list[Cell]:
    return [Gain(bound) for bound in interval] if interval else [None, None]


def _cells(each: Difference) -> list[Cell]:
    p = None if each.adjusted_p is None else Precise(each.adjusted_p)
    return [each.seeds, Gain(each.difference), *_bounds(each.interval), p, OUTCOMES[each.outcome]]


def _how(comparisons: Comparisons, rows: Sequence[Difference]) -> str:
    """Returns the sentences that say what the rows' intervals cover, and at which level."""
    alpha, blocks = comparisons.alpha, counted(comparisons.blocks, "block")
    shared = f" ({ALPHA} shared between the study's {round(ALPHA / alpha)} questions)" if alpha < ALPHA else ""
    seeds = ", and the seeds" if any(each.seeds > 1 for each in rows) else ""
    one = " With one seed, a row holds for these trained networks only." if any(e.seeds == 1 for e in rows) else ""
    return (
        f"Low and high cover the test images, in {blocks}{seeds}, with Bonferroni's correction, at the level "
        f"{alpha:.3g}{shared}.{one}"
    )


def _check(check: Check | None) -> str:
    return f"W = {check.statistic:.3f}, p = {shown(Precise(check.p))}" if check else "needs scores that vary more"
