import csv
import io
import math
import re
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.reporting.studies import AWKWARD_CLASSES, FakeStudy
from vinebench.reporting import charts
from vinebench.reporting.table import Gain, Table
from vinebench.reporting.tables import scores as score_tables
from vinebench.reporting.tables import speed
from vinebench.reporting.tables.paper import beside_paper
from vinebench.scoring.analysis import Analysis

NAMES = st.sampled_from(AWKWARD_CLASSES) | st.text("a1_*%&<>=+@|`[]()\\{}$#~^\"',;!", min_size=1, max_size=8)


@given(NAMES)
def test_names_stay_text_in_markdown(name):
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(Table("T", [name, "b"], [[name, 1.0]]).markdown())
    cells = [token.children for token in tokens if token.type == "inline"][1:]
    assert [[(child.type, child.content) for child in cell] for cell in cells[::2]] == [[("text", name)]] * 2


@given(NAMES)
def test_names_stay_text_in_csv_and_negative_numbers_stay_numbers(name):
    heading, row = csv.reader(io.StringIO(Table("T", [name, "b", "c"], [[name, Gain(-1.5), math.nan]]).csv()))
    assert heading[0] == row[0] == ("'" + name if name[0] in "=+@" else name)
    assert row[1:] == ["-1.5", ""]


@given(NAMES)
def test_names_stay_text_in_latex(name):
    row = Table("T", ["a"], [[name]]).latex().partition("\\midrule\n")[2].partition(" \\\\\n")[0]
    assert not re.search(r"[\\&%$#_{}~^<>|\[*]", re.sub(r"\\[&%$#_{}]|\\text[a-z]+\{\}|\{[\[*]\}", "", row))


def test_scores_are_averaged_over_seeds_and_the_best_are_marked():
    study = FakeStudy(seeds=(0, 1), labelsets=("BLDO", "OSO"))
    for seed in (0, 1):
        study.fail(study.steps("fpn:resnet18", seed=seed), "Out of memory")
    results = study.results()
    table = score_tables.by_class(Analysis(results), "BLDO", "plain", "dice")
    own = [t.test for t in results.trials if str(t.slot).startswith("unet:resnet18 plain BLDO")]
    assert table.rows[0][3] == pytest.approx(fmean(scores.per_class["dice"][2] for scores in own))
    assert table.rows[0][-1] == pytest.approx(fmean(scores.total["dice"] for scores in own))
    assert sorted(table.marked) == [(2, column) for column in range(1, 7)]
    assert math.isnan(table.rows[1][1])
    assert "Failed: fpn:resnet18 (plain, seed 0)" in table.note
    sides = score_tables.by_labelset(Analysis(results), "plain", "dice")
    assert (sides.columns, sides.rows[0][1]) == (["Model", "BLDO", "OSO"], table.rows[0][-1])


def test_the_papers_figures_stand_beside_the_matching_measure():
    models = ["manet:efficientnet_b3.ra2_in1k", "contextnet"]
    results = FakeStudy(models=models, dataset="vineyard", synthetic=False).results()
    scores = {(trial.slot.model, trial.slot.method): trial.test for trial in results.trials}
    ours = {row[3]: row[4] for row in beside_paper(Analysis(results), "BLDO").rows}
    assert ours == {
        84.78: None,
        85.86: None,
        83.44: scores["contextnet", "distillation"].total["pixel_accuracy"],
        85.69: scores[models[0], "plain"].per_class["complement_accuracy"][4],
    }


@pytest.mark.parametrize("settings", [{"dataset": "vineyard"}, {"synthetic": False}])
def test_the_papers_figures_are_for_its_own_data_alone(settings):
    assert not beside_paper(Analysis(FakeStudy(**settings).results()), "BLDO").rows


def test_the_front_holds_the_models_that_none_beats_on_both():
    results = FakeStudy(models=12, methods=["plain"]).results()
    points = speed.trade_offs(Analysis(results), "BLDO", speed.platforms(results)[0])
    assert len(points) == 12
    for point in points:
        assert point.on_front != any(other.ms <= point.ms and other.val > point.val for other in points)


def test_the_diagram_joins_the_methods_within_the_critical_difference():
    procedure = Analysis(FakeStudy().results()).procedure("BLDO", "miou")
    ranks = {"a": 1.2, "b": 2.0, "c": 2.1, "d": 2.9, "e": 4.5}
    chart = charts.critical_difference(procedure.model_copy(update={"mean_ranks": ranks, "critical_difference": 1}))
    (bars,) = (layer["data"]["values"] for layer in chart["layer"] if layer["mark"]["type"] == "rule")
    assert sorted((bar["x"], bar["x2"]) for bar in bars) == [(1.2, 2.1), (2.0, 2.9)]
