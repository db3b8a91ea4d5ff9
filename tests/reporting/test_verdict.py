import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reporting.nulls import Null
from tests.reporting.studies import FakeStudy, matrices
from vinebench.reporting.summary import Summary, aggregate
from vinebench.reporting.verdict import verdict
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.model_comparison import frame_blocks
from vinebench.store import open_store
from vinebench.store.ledger import Ledger


def said(study):
    return " ".join(verdict(Analysis(study.results())))


def test_the_summary_is_stored_with_its_verdict(tmp_path):
    store = open_store(str(tmp_path))
    sentences = aggregate(Ledger(store), FakeStudy(models=10, labelsets=("BLDO", "OSO")).results())
    (entry,) = store.entries("summaries")
    summary = Summary.model_validate_json(store.get(entry.key))
    assert list(summary.verdict) == sentences
    assert json.loads(store.get(entry.key))["format"] == 1
    assert len(summary.trials) == 80
    assert summary.labelsets["OSO"].methods.alpha == 0.05 / 4
    assert any(line.startswith("OSO: The method distillation is better than plain") for line in sentences)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"models": 1, "methods": ["plain"]}, "the only finished trial"),
        ({"models": 3}, "Too few models"),
        ({"methods": ["pseudolabel", "distillation"]}, "plain, which is not among"),
        ({"runs": (5,)}, "Too few test frames"),
        ({"models": 9, "noise": 0, "gain": 0, "spread": 0}, "No clear winner"),
        ({"models": 9, "noise": 0, "gain": 0, "spread": 0}, "No clear difference from plain"),
        ({"models": 9, "gain": -0.05}, "pseudolabel is worse than plain"),
        ({"select_by": "msa"}, "ahead of every other model in test MSA"),
        ({"protocol": "paper"}, "with the best test mIoU"),
    ],
)
def test_every_kind_of_study_gets_an_answer(settings, words):
    assert words in said(FakeStudy(**settings))


def test_failed_and_unfinished_trials_are_named():
    study = FakeStudy(models=2, methods=["plain"])
    study.fail(study.steps("unet:resnet18"), "Out of memory")
    study.hold_back(study.steps("fpn:resnet18"))
    text = said(study)
    assert "No trial has finished" in text
    assert "1 failed trial: unet:resnet18 (plain)" in text
    assert "1 trial still to finish" in text


def test_a_better_test_score_is_reported_and_changes_no_choice():
    study = FakeStudy(models=2, methods=["plain"])
    study.rescore(study.steps("unet:resnet18"), test=matrices(np.full((24, 5), 0.99)))
    text = said(study)
    assert "The recommended model is fpn:resnet18" in text
    assert "fpn:resnet18 has a lower test mIoU than unet:resnet18" in text


def test_the_vineyards_test_frames_make_eight_blocks():
    assert np.bincount(frame_blocks(["a"] * 13 + ["b"] * 11)[0]).tolist() == [4, 3, 3, 3, 3, 3, 3, 2]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=80), st.floats(0, 0.9))
def test_blocks_are_few_and_only_those_of_one_run_are_correlated(lengths, frame_correlation):
    runs = np.repeat(np.arange(len(lengths)), lengths)
    block_of, correlation = frame_blocks(runs.astype(str).tolist(), frame_correlation)
    assert set(block_of) == set(range(len(correlation))) and len(correlation) <= 40
    holds = np.zeros((len(correlation), len(lengths)))
    holds[block_of, runs] = 1
    assert np.array_equal(correlation > 0, holds @ holds.T > 0)


@pytest.mark.parametrize(
    ("null", "studies"),
    [(Null(10, models_differ=True), 100), (Null(2, ("plain",)), 600), (Null(4, ("plain",), correlation=0.8), 400)],
)
def test_differences_that_are_not_there_are_seldom_claimed(null, studies):
    assert null.false_claims(studies) <= 0.07
