"""A store and an export that commit 7951c7a wrote must open, report, export and predict as they did."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.commandline import vinebench, vinebench_json
from vinebench.inference import Predictor
from vinebench.scoring.results import ResultsReader
from vinebench.store import open_store
from vinebench.store.copy import copy_study
from vinebench.store.gc import collect
from vinebench.store.ledger import Ledger
from vinebench.values import digest

FORMAT_1 = Path(__file__).with_name("format1")
"""Its `write.sh` says how it was made."""


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Works in a copy of the folder, and returns the ledger of its store."""
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "format1"))
    monkeypatch.setenv("VINEBENCH_STORE", "store")
    return Ledger(open_store("store"))


def masks(folder):
    return {path.name: np.asarray(Image.open(path)).tolist() for path in Path(folder, "masks").iterdir()}


def with_keys_of(old, new):
    """Returns `new` without the keys, at any depth, that were added after `old` was written."""
    return {key: with_keys_of(old[key], new[key]) for key in old} if isinstance(old, dict) else new


def test_every_record_and_file_opens(released):
    results = ResultsReader(released, "released").read()
    assert [trial.status for trial in results.trials] == ["done", "done"]
    assert [len(record.timings) for record in results.timings] == [5]
    assert digest(results.dataset) == results.revision.dataset
    records = released.records(results.manifest.step_ids)
    assert len(records) == 6
    assert all(released.store.fetch(file) for record in records.values() for file in released.files_of(record))


def test_the_results_are_the_same(released):
    expected = json.loads(Path("results.json").read_text())
    rows = vinebench_json("results", "released", "--format", "json")
    assert [with_keys_of(old, row) for row, old in zip(rows, expected, strict=True)] == expected


def test_the_report_is_written(released):
    vinebench("report", "released", "-o", "report")
    (page,) = Path("report").glob("*.html")
    assert all(text in page.read_text() for text in ("boxnet.Tiny", "pseudolabel", "99.85"))


def test_the_old_export_predicts_the_same(released):
    vinebench("predict", "export", "shapes/test/images", "-o", "again", "--runtime", "onnx")
    assert masks("again") == masks("predicted")
    image = np.asarray(Image.open("shapes/test/images/plant_2000.png"))
    assert np.mean(Predictor("export", "openvino")(image) == masks("predicted")["plant_2000.png"]) > 0.995


def test_a_new_export_predicts_the_same_and_replaces_the_old_one(released):
    vinebench("export", "released", "-o", "export")
    assert json.loads(Path("export/model.json").read_text())["trial"] == "6a6979b2e063"
    predictor = Predictor("export", "onnx")
    for name, expected in masks("predicted").items():
        assert predictor(np.asarray(Image.open(f"shapes/test/images/{name}"))).tolist() == expected


def test_gc_removes_nothing_and_a_copy_is_whole(released, new_ledger):
    assert collect(released).removed == []
    target = new_ledger()
    copy_study("released", released, target)
    for folder in ("blobs", "datasets", "attempts", "records"):
        assert {each.key for each in target.store.entries(folder)} == {
            each.key for each in released.store.entries(folder)
        }
