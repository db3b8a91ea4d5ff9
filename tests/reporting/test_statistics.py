import itertools
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import linalg, stats

from tests.commandline import vinebench, vinebench_json
from vinebench.reporting.method_comparison import compare
from vinebench.reporting.tables.ranking import procedure_tables, signed_rank_table
from vinebench.stats.gains import against_baseline, hodges_lehmann, signed_rank
from vinebench.stats.grid import Grid
from vinebench.stats.procedure import paper_procedure


def grid(scores):
    scores = np.array(scores, float)
    scores = scores if scores.ndim == 3 else scores[..., None]
    return Grid(tuple(f"b{n}" for n in range(len(scores))), tuple("ABCDEF"[: scores.shape[1]]), scores)


def test_garcia_and_herrera_2008(reference_dir):
    found = vinebench_json("stats", reference_dir / "stats/garcia2008_accuracy.csv", "--json")
    ranks = {"C4.5": 2.1, "k-NN(k=1)": 3.25, "NaiveBayes": 2.2, "Kernel": 4.3333, "CN2": 3.1167}
    assert found["mean_ranks"] == pytest.approx(ranks, abs=1e-4)
    friedman = [found["friedman"][key] for key in ("statistic", "iman_davenport", "p")]
    assert friedman == pytest.approx([39.647, 14.309, 1.593e-09], rel=1e-3, abs=0)
    raw = {"Kernel": 4.487e-08, "k-NN(k=1)": 0.004849, "CN2": 0.012763, "NaiveBayes": 0.80650}
    assert {row["method"]: row["p"] for row in found["posthoc"]} == pytest.approx(raw, rel=1e-3, abs=0)
    assert [row["adjusted_p"] for row in found["posthoc"]] == pytest.approx(
        [0.8065, 0.025526, 0.014547, 1.795e-07], rel=1e-3
    )
    assert {row["control"] for row in found["posthoc"]} == {"C4.5"}


def test_demsar_2006(reference_dir):
    procedure = compare(reference_dir / "stats/demsar2006_ranks.csv", higher_is_better=False).procedure
    ranks = {"C4.5": 3.143, "C4.5+m": 2.0, "C4.5+cf": 2.893, "C4.5+m+cf": 1.964}
    assert procedure.mean_ranks == pytest.approx(ranks, abs=1e-3)
    figures = [procedure.friedman.statistic, procedure.friedman.iman_davenport, procedure.critical_difference]
    assert figures == pytest.approx([9.28, 3.69, 1.25], abs=0.005)
    first = compare(reference_dir / "stats/demsar2006_auc.csv").gains.methods[0]
    assert (first.method, first.statistic, first.outcome) == ("C4.5+m", 12, "better")


def test_ranks_taken_for_scores_are_pointed_out(reference_dir):
    assert "--lower-is-better" in vinebench("stats", reference_dir / "stats/demsar2006_ranks.csv").stdout


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=9))
def test_the_signed_rank_p_is_that_of_all_sign_flips(differences):
    ranks = stats.rankdata(np.abs(differences)) * np.sign(differences)
    signs = 1 - 2 * (np.arange(2 ** len(ranks))[:, None] >> np.arange(len(ranks)) & 1)
    assert signed_rank(np.array(differences))[2] == pytest.approx(np.mean(abs(signs @ ranks) >= abs(ranks.sum())))


@pytest.mark.parametrize("blocks", [20, 400])
def test_the_signed_rank_p_is_scipys_without_ties(blocks):
    differences = np.random.default_rng(0).normal(0.15, 1, blocks)
    assert signed_rank(differences)[2] == pytest.approx(stats.wilcoxon(differences).pvalue)


def test_the_verdict_quotes_the_estimate_that_belongs_to_its_test(tmp_path):
    gains = [-0.01 * n for n in range(1, 22)] + [3 + n for n in range(20)]
    (tmp_path / "s.csv").write_text("set,plain,mix\n" + "".join(f"d{n},50.0,{50 + g}\n" for n, g in enumerate(gains)))
    comparison = compare(tmp_path / "s.csv")
    (gain,) = comparison.gains.methods
    assert gain.outcome == "better" and gain.median < 0
    assert gain.hodges_lehmann == pytest.approx(
        np.median([(a + b) / 2 for n, a in enumerate(gains) for b in gains[n:]])
    )
    assert f"typical gain of +{gain.hodges_lehmann:.2f}" in comparison.verdict[0]


def test_the_estimate_of_many_blocks_is_close_to_the_exact_one():
    assert hodges_lehmann(np.random.default_rng(0).exponential(size=50_000)) == pytest.approx(0.839, abs=0.01)


def test_small_tables_get_the_exact_chance_of_their_rank_sums():
    tables = np.array(list(itertools.product(itertools.permutations([1, 2, 3]), repeat=3)))
    unevenness = (tables.sum(axis=1) ** 2).sum(axis=1)
    for value, index in zip(*np.unique(unevenness, return_index=True), strict=True):
        friedman = paper_procedure(grid(tables[index])).friedman
        assert friedman.permutation and friedman.p == pytest.approx(np.mean(unevenness >= value))


def test_a_sampled_p_does_not_depend_on_the_order_of_rows_and_columns():
    scores = np.random.default_rng(0).normal(size=(6, 4)).round(0)
    assert paper_procedure(grid(scores)).friedman.p == paper_procedure(grid(scores[::-1, ::-1])).friedman.p


def test_blocks_of_very_different_levels_do_not_fail_the_test_of_normality():
    scores = np.random.default_rng(0).normal(0, 1, (12, 3))
    checks = [paper_procedure(grid(scores + step * (np.arange(12) > 7)[:, None])).shapiro_wilk for step in (0, 60)]
    assert checks[0].p == pytest.approx(checks[1].p) and checks[1].p > 0.05


def test_the_anova_is_corrected_for_sphericity():
    scores = np.random.default_rng(0).normal([0, 0, 0.5, 2], [0.2, 0.2, 1, 4], (12, 4))
    anova = paper_procedure(grid(scores)).anova
    contrasts = linalg.helmert(4)
    roots = np.linalg.eigvalsh(contrasts @ np.cov(scores.T) @ contrasts.T)
    assert anova.epsilon == pytest.approx(roots.sum() ** 2 / (3 * (roots**2).sum())) and anova.epsilon < 0.5
    assert anova.p == pytest.approx(stats.f.sf(anova.statistic, 3 * anova.epsilon, 33 * anova.epsilon))


def test_normal_scores_take_the_anova_which_for_two_methods_is_the_paired_t_test():
    random = np.random.default_rng(1)
    scores = random.normal(70, 3, (15, 1)) + random.normal([0, 1], 1, (15, 2))
    procedure, paired = paper_procedure(grid(scores)), stats.ttest_rel(*scores.T)
    assert procedure.test == "anova"
    assert procedure.anova.statistic == pytest.approx(paired.statistic**2)
    (posthoc,) = procedure.posthoc
    assert [procedure.p, posthoc.adjusted_p] == pytest.approx([paired.pvalue] * 2)
    unpaired = abs(stats.ttest_ind(*scores.T).statistic)
    assert posthoc.cohens_d == pytest.approx(unpaired * math.sqrt(2 / 15))
    assert procedure.eta_squared == pytest.approx(unpaired**2 / (unpaired**2 + 28))


def test_one_collapsed_run_makes_a_mean_but_no_verdict():
    scores = np.column_stack([np.full(10, 80.0), 80 + np.linspace(-1, 1, 10)])
    scores[0, 0] = 20
    (gain,) = against_baseline(grid(scores), "A").methods
    assert gain.mean > 5 and abs(gain.median) < 0.5
    assert gain.outcome == "unclear"
    assert paper_procedure(grid(scores)).test == "friedman"


@pytest.mark.parametrize(("blocks", "outcome"), [(6, "too_few"), (7, "better")])
def test_the_blocks_needed_are_those_at_which_a_clean_sweep_passes(blocks, outcome):
    gains = against_baseline(grid(np.arange(blocks)[:, None] + [0, 1, 2, 3]), "A")
    assert gains.blocks_needed == 7
    assert {each.outcome for each in gains.methods} == {outcome}


def test_seeds_are_paired_and_incomplete_blocks_named():
    nan = math.nan
    table = grid([[[50, 90], [51, nan]], [[60, 70], [62, 74]], [[nan, 1], [1, nan]]])
    (gain,) = against_baseline(table, "A").methods
    assert (gain.mean, gain.left_out) == (2, ("b2",))
    assert paper_procedure(table).left_out == ("b2",)


@pytest.mark.filterwarnings("error")
@settings(max_examples=10)
@given(arrays(float, st.tuples(st.integers(2, 4), st.integers(2, 3)), elements=st.sampled_from([0, 0.1, 0.2, 0.3])))
def test_ties_and_constant_columns_give_an_answer(scores):
    procedure, gains = paper_procedure(grid(scores)), against_baseline(grid(scores), "A")
    json.dumps([procedure.model_dump(), gains.model_dump()], allow_nan=False)
    assert all(0 < p <= 1 for p in (procedure.p, *(each.adjusted_p for each in gains.methods)))
    tables = [*procedure_tables(procedure, "block"), signed_rank_table(gains)]
    assert not any("nan" in table.text() for table in tables)


def test_equal_methods_do_not_differ():
    procedure = paper_procedure(grid(np.full((8, 3), 0.7)))
    assert (procedure.p, set(procedure.mean_ranks.values())) == (1, {2})
