import csv
import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest

from tests.commandline import vinebench, vinebench_json
from tests.reporting.studies import AWKWARD_CLASSES, AWKWARD_NAME, FakeStudy, matrices
from vinebench.store import open_store
from vinebench.store.ledger import Ledger

CAUSE = "Out of memory [bold]\x1b[2J"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    ledger = Ledger(open_store(str(folder)))
    old = FakeStudy(AWKWARD_NAME, models=1, methods=["plain"], dataset="old").save(ledger)
    study = FakeStudy(AWKWARD_NAME, labelsets=("BLDO", "OSO"), classes=AWKWARD_CLASSES)
    study.fail(study.steps("unet:resnet18", "distillation"), CAUSE)
    study.hold_back(study.steps("fpn:resnet18", "distillation"))
    study.save(ledger, earlier=[old])
    return folder


def results(folder, *options):
    return vinebench("results", AWKWARD_NAME, "--store", folder, *options)


def test_json_lists_every_trial_and_recommends_on_validation(folder):
    trials = vinebench_json("results", AWKWARD_NAME.upper(), "--store", folder, "--format", "json", "--earlier")
    current = [trial for trial in trials if not trial["earlier"]]
    assert len(current) == 24
    promised = {"id", "model", "method", "labelset", "seed", "status", "msa", "miou", "pixel_accuracy", "per_class"}
    assert all(trial.keys() >= {*promised, "train_seconds"} for trial in trials)
    for labelset in ("BLDO", "OSO"):
        done = [trial for trial in current if trial["labelset"] == labelset and trial["status"] == "done"]
        assert [t for t in done if t["recommended"]] == [max(done, key=lambda trial: trial["validation"]["miou"])]
    assert tuple(trials[0]["per_class"]) == AWKWARD_CLASSES
    unfinished = {(trial["status"], trial["cause"], trial["msa"]) for trial in trials if trial["status"] != "done"}
    assert unfinished == {("failed", CAUSE, None), ("pending", None, None)}
    (earlier,) = (trial for trial in trials if trial["earlier"])
    assert not earlier["recommended"]
    assert earlier["caveats"][0].startswith("From earlier data")


def test_the_terminal_table_keeps_names_and_says_what_is_missing(folder):
    output = results(folder).stdout
    assert all(name in output for name in (AWKWARD_NAME, *AWKWARD_CLASSES))
    assert output.count("Synthetic data") == 2
    assert "Out of memory [bold]" in output and "\x1b" not in output
    assert "Not shown: 1 trial of earlier data or settings" in output


def test_csv_is_rectangular_and_carries_the_caveats(folder):
    rows = list(csv.DictReader(io.StringIO(results(folder, "--format", "csv").stdout)))
    assert len(rows) == 24
    assert all("Synthetic data" in row["caveats"] and None not in row for row in rows)
    assert 50 < float(rows[0]["msa:=1+1"]) < 100


@pytest.mark.parametrize(
    ("form", "name"), [("markdown", r"\<b\>soil\</b\>"), ("latex", r"\textless{}b\textgreater{}soil")]
)
def test_documents_escape_names_and_carry_the_caveats(folder, form, name):
    done = results(folder, "--format", form)
    assert name in done.stdout
    assert done.stdout.count("Synthetic data") == len(re.findall(r"^\*\*|^\\begin\{table", done.stdout, re.M)) >= 2
    assert "Failed: unet:resnet18 distillation" in done.stderr


def test_class_columns_name_their_measure(folder):
    (best, *_) = vinebench_json("results", AWKWARD_NAME, "--store", folder, "--format", "json")
    for options, metric, heading in (
        ((), "miou", "=1+1 IoU"),
        (("--metric", "Precision"), "precision", "=1+1 precision"),
    ):
        lines = results(folder, "--format", "markdown", *options).stdout.splitlines()
        row = dict(zip(*([cell.strip() for cell in lines[number].split("|")] for number in (2, 4)), strict=True))
        assert row[heading] == f"{best['per_class']['=1+1'][metric]:.2f}"
    assert "Did you mean 'miou'?" in vinebench("results", "x", "--metric", "iou", status=2).stderr


def test_trials_that_are_not_ready_are_marked_with_what_to_do(tmp_path):
    study = FakeStudy("field", models=["unet:resnet18", "contextnet"], methods=["plain"])
    for steps in study.trials:
        record = study.records[steps.train]
        level = [point.model_copy(update={"val_score": 60.0}) for point in record.curve]
        study.records[steps.train] = record.model_copy(update={"curve": tuple(level)})
    study.rescore(study.steps("contextnet"), val=matrices(np.array([[1, 1, 1, 1, 0]] * 3)))
    study.save(Ledger(open_store(str(tmp_path))))

    def printed(form):
        return vinebench("results", "field", "--store", tmp_path, "--format", form).stdout

    ready, unready = csv.DictReader(io.StringIO(printed("csv")))
    assert (ready["not_ready"], ready["recommended"], unready["missed_classes"]) == ("", "True", "bunch")
    assert json.loads(printed("json"))[1]["not_ready"] == unready["not_ready"]
    assert "contextnet started from random weights" in unready["caveats"]
    for text in (printed("table"), printed("markdown")):
        assert re.findall(r"^\W*(\S+) .* not ready  ?.*\d", text, re.M) == ["contextnet"]
        assert "It misses bunch on validation. Train for longer" in text
        assert "contextnet started from random weights" in text


def test_an_unknown_study_is_a_message(tmp_path):
    assert "holds no studies" in vinebench("results", "demo", "--store", tmp_path, status=2).stderr


def test_it_imports_nothing_slow(folder):
    command = [sys.executable, "-X", "importtime", "-m", "vinebench_cli", "results", AWKWARD_NAME, "--store", folder]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "vinebench.reporting.table" in imported
    assert not imported & {"scipy", "pandas", "altair", "torch", "streamlit"}
