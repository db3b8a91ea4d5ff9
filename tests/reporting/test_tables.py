import csv
import io
import math
from statistics import fmean, stdev

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.reporting.studies import AWKWARD_CLASSES, CPU, FakeStudy
from vinebench.media.tiling import Geometry
from vinebench.reporting.table import Gain, Mean, Table
from vinebench.reporting.tables import means, speed
from vinebench.reporting.tables import scores as score_tables
from vinebench.reporting.tables.paper import beside_paper
from vinebench.reporting.tables.trials import trial_table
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


def test_scores_are_averaged_over_seeds_and_the_best_are_marked():
    study = FakeStudy(seeds=(0, 1), labelsets=("BLDO", "OSO"))
    for seed in (0, 1):
        study.fail(study.steps("fpn:resnet18", seed=seed), "Out of memory")
    results = study.results()
    table = score_tables.by_class(Analysis(results), "BLDO", "plain", "dice")
    own = [t.test for t in results.trials if str(t.slot).startswith("unet:resnet18 plain BLDO")]
    assert table.rows[0][3] == pytest.approx(fmean(scores.per_class["dice"][2] for scores in own))
    assert table.rows[0][-1] == pytest.approx(fmean(scores.total["dice"] for scores in own))
    assert table.rows[0][-1].deviation == pytest.approx(stdev(scores.total["dice"] for scores in own))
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


def test_the_front_takes_the_time_of_a_whole_image():
    study = FakeStudy(models=["unet:resnet18", "fpn:resnet18"], methods=["plain"], spread=0, noise=0)
    whole, _, tiled, _ = study.timings
    quick_tile = tiled.timings[0].model_copy(update={"median_ms": whole.timings[0].median_ms / 2})
    study.timings = [whole, tiled.model_copy(update={"height": 32, "width": 40, "timings": (quick_tile,)})]
    results = study.results()
    tiles = len(list(Geometry(scale=1, height=32, width=40).tiles(48, 64)))
    points = speed.trade_offs(Analysis(results), "BLDO", speed.platforms(results)[0])
    assert [(p.model, p.ms, p.on_front) for p in points] == [("unet:resnet18", 20, True), ("fpn:resnet18", 40, False)]
    row = speed.times_table(results, speed.hardware_name(whole.hardware)).frame().iloc[1]
    assert (row["Image"], row["Tiles"], row["Median ms"]) == ("64×48", tiles, 10 * tiles)


def test_runtimes_that_the_study_does_not_score_are_timed_but_have_no_front():
    results = FakeStudy().results()
    assert [name.split(" on ")[0] for name in speed.platforms(results)] == ["PyTorch", "PyTorch"]
    table = speed.times_table(results, speed.hardware_name(CPU))
    assert "OpenVINO INT8" in table.frame()["Runtime"].tolist()
    assert "does not score OpenVINO INT8" in table.note


def test_each_variant_has_its_own_time():
    variants = ["unet:resnet18@image_side=512", "unet:resnet18@image_side=1024"]
    results = FakeStudy(models=variants, methods=["plain"]).results()
    points = speed.trade_offs(Analysis(results), "BLDO", speed.platforms(results)[0])
    assert [(point.model, point.ms) for point in points] == list(zip(variants, (20, 57), strict=True))


@given(st.lists(st.floats(0, 100), min_size=2, max_size=6))
def test_a_mean_keeps_the_sample_deviation_of_its_known_values(values):
    mean = Mean.of([*values, math.nan])
    assert (mean, mean.deviation) == pytest.approx((fmean(values), stdev(values)), abs=1e-9)


def test_a_mean_shows_its_spread_in_every_form():
    table = Table("T", ["Model", "mIoU"], [["a", Mean.of([59.1, 49.8])], ["b", Mean.of([50.0])], ["c", Mean.of([])]])
    assert all("54.45 ± 6.58" in form for form in (table.text(), table.markdown(), table.html()))
    assert r"54.45 $\pm$ 6.58" in table.latex()
    rows = list(csv.reader(io.StringIO(table.csv())))
    assert rows[0] == ["Model", "mIoU", "mIoU SD"]
    assert float(rows[1][2]) == pytest.approx(stdev([59.1, 49.8]))
    assert rows[2:] == [["b", "50.0", ""], ["c", "", ""]]


def test_csv_keeps_whole_numbers_whole_and_text_that_looks_like_a_number():
    table = Table("T", ["a", "a", "b"], [[8, "007", True], [None, "NA", False]], caveats=["=Beware"])
    assert table.csv() == "a,a,b,caveats\n8,007,True,'=Beware\n,NA,False,'=Beware\n"
    assert "| 007 " in table.markdown()
    assert Table("T", ["a", "b"], []).csv() == "a,b\n"


@pytest.fixture(scope="module")
def full():
    options = {"seeds": (0, 1), "luck": 0.02, "folds": 3, "labels": (4, 8), "teachers": ["dpt:dinov2_small"]}
    study = FakeStudy(models=1, methods=["plain", "distillation"], **options)
    study.fail(study.steps("unet:resnet18", "distillation", labels=4), "Out of memory")
    return study.results()


def spread_of(trials, split="test"):
    values = [getattr(trial, split).total["miou"] for trial in trials]
    return pytest.approx([fmean(values), stdev(values)])


def plain(trials, labels=None):
    return [t for t in trials if (t.slot.model, t.slot.method, t.slot.labels) == ("unet:resnet18", "plain", labels)]


def test_seeds_and_folds_have_their_spread_beside_their_mean(full):
    row = means.seed_table(full, "BLDO").frame().set_index(["Model", "Method"]).loc["unet:resnet18", "plain"]
    assert row[["mIoU", "mIoU SD"]].tolist() == spread_of(plain(full.trials))
    best = full.ranked("BLDO")[0]
    row = means.fold_table(full, "BLDO").frame().iloc[0]
    assert row[["Mean", "Mean SD"]].tolist() == spread_of(best.folds, "val")
    assert (row["Fold 2"], row["Pooled"]) == (best.folds[1].val.total["miou"], best.val.total["miou"])
    table = trial_table(full, "BLDO")
    assert table.frame().loc[0, ["Val. over folds", "Val. over folds SD"]].tolist() == spread_of(best.folds, "val")
    assert [table.columns[column] for _, column in table.marked] == ["Val. mIoU"]


def test_subsets_stand_beside_all_labels(full):
    table = means.subset_table(full, "BLDO")
    row = table.frame().set_index(["Model", "Method"]).loc["unet:resnet18", "plain"]
    assert row[["8 labels", "8 labels SD"]].tolist() == spread_of(plain(full.label_trials, 8))
    assert row[["All 16", "All 16 SD"]].tolist() == spread_of(plain(full.trials))
    assert "Failed: unet:resnet18 (distillation, seed 0, 4 labels)" in table.note


def test_a_teacher_has_a_row_only_where_it_was_trained(full):
    def models(method):
        return [row[0] for row in score_tables.by_class(Analysis(full), "BLDO", method, "miou").rows]

    assert (models("plain"), models("distillation")) == (["unet:resnet18", "dpt:dinov2_small"], ["unet:resnet18"])
    assert "to teach the others: dpt:dinov2_small" in trial_table(full, "BLDO").note


def test_a_study_of_one_seed_without_folds_or_subsets_has_no_such_tables():
    results = FakeStudy().results()
    assert [t(results, "BLDO").rows for t in (means.seed_table, means.fold_table, means.subset_table)] == [[]] * 3
