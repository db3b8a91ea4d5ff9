import io

import numpy as np
import pandas as pd
import pytest

from tests.commandline import vinebench
from tests.reporting.studies import AWKWARD_CLASSES, FakeStudy
from vinebench.api.results import load_results, read_results
from vinebench.errors import UserError
from vinebench.store import open_store
from vinebench.store.ledger import Ledger

VARIANTS = ["unet:resnet18@lr=0.001", "unet:resnet18@lr=0.004"]
TEACHER = "dpt:dinov2_small"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    ledger = Ledger(open_store(str(folder)))
    old = FakeStudy("field", models=1, methods=["plain"], dataset="old", runs=(2,)).save(ledger)
    options = {"folds": 2, "labels": (4,), "teachers": [TEACHER], "classes": AWKWARD_CLASSES, "runs": (3, 2)}
    study = FakeStudy("field", models=VARIANTS, methods=["plain", "distillation"], **options)
    study.fail(study.steps(VARIANTS[0], labels=4), "Out of memory")
    steps = study.steps(TEACHER)
    test = study.records[steps.score].test.copy()
    test[1] = 0
    test[1, :2, :3] = [[6, 2, 1], [3, 8, 0]]
    study.rescore(steps, test=test)
    study.save(ledger, earlier=[old])

    waiting = FakeStudy("waiting", models=1, methods=["plain"])
    waiting.hold_back(waiting.trials[0])
    waiting.save(ledger)
    return folder


def test_there_is_a_row_for_each_trial_fold_and_subset(store):
    frame = load_results("field", store=store)
    main = frame[frame.fold.isna() & frame.labels.isna()]
    assert (len(main), frame.fold.count(), frame.labels.count(), frame.id.nunique()) == (5, 10, 5, 20)
    assert frame.id[frame.recommended].tolist() == [main.id[main.validation_miou.idxmax()]] == [frame.id[0]]
    assert set(frame.model[frame.teacher_only]) == {TEACHER}
    assert set(main.training_images) == {8} and set(frame.training_images[frame.labels.notna()]) == {4}
    assert frame.cause.dropna().tolist() == ["Out of memory"]
    (results,) = read_results("field", store)
    for trial in (trial for trial in results.every_trial if trial.test):
        assert frame.set_index("id").loc[trial.id, "miou:=1+1"] == trial.test.per_class["miou"][1]


def test_the_columns_and_scores_are_those_of_the_csv(store):
    frame = load_results("field", store=store, earlier=True)
    text = vinebench("results", "field", "--store", store, "--format", "csv", "--earlier").stdout
    printed = pd.read_csv(io.StringIO(text), dtype={"id": str})
    assert printed.columns.tolist() == frame.columns.tolist()
    assert printed.id.tolist() == frame.id.tolist()
    scores = frame.select_dtypes(float).columns
    assert {"miou", "validation_miou", "precision:=1+1"} <= set(scores)
    pd.testing.assert_frame_equal(printed[scores], frame[scores])
    assert frame.earlier.sum() == 1


@pytest.mark.parametrize("form", ["table", "markdown", "latex"])
def test_the_printed_forms_have_the_folds_and_the_subsets(store, form):
    text = vinebench("results", "field", "--store", store, "--format", form).stdout
    assert all(words in text for words in ("mIoU in each fold", "mIoU by number of labels", "lr=0.004", "to teach"))


def test_each_image_has_each_class_s_iou_precision_and_recall(store):
    frame = load_results("field", store=store, per_image=True)
    assert len(frame) == 19 * 5
    teacher = frame[(frame.model == TEACHER) & frame.fold.isna() & frame.labels.isna()].set_index("image")
    row = teacher.loc["test/frame_1.png"]
    assert row[["iou:=1+1", "precision:=1+1", "recall:=1+1"]].tolist() == pytest.approx([800 / 13, 80, 800 / 11])
    assert row["pixel_accuracy"] == 70
    assert np.isnan(row["iou:_a_b_"]) and (row["true_pixels:_a_b_"], row["predicted_pixels:_a_b_"]) == (0, 1)
    trial = load_results("field", store=store).set_index("id").loc[row["id"]]
    assert teacher["recall:=1+1"].mean() == pytest.approx(trial["msa:=1+1"])
    assert load_results("field", store=store, per_image=True, earlier=True).earlier.sum() == 2


def test_a_study_without_scores_has_its_columns_and_the_store_has_the_command_s_default(store, monkeypatch, capsys):
    monkeypatch.setenv("VINEBENCH_STORE", str(store))
    frame, images = load_results("waiting"), load_results("waiting", per_image=True)
    assert frame.status.tolist() == ["pending"]
    assert frame.miou.dtype == frame["miou:bunch"].dtype == frame.validation_miou.dtype == float
    assert images.empty and "iou:bunch" in images
    assert capsys.readouterr() == ("", "")
    with pytest.raises(UserError, match="Did you mean 'waiting'"):
        load_results("wating")
