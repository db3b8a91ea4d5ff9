import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vinebench.data.dataset import IGNORE
from vinebench.scoring.metrics import METRICS, PixelCounts, confusion, score


def scores_of(pairs, classes):
    return score(np.stack([confusion(np.uint8(truth), np.uint8(guess), classes) for truth, guess in pairs]))


def test_a_worked_example():
    # Class 1 has recall 1/2 in the first image and 1 in the second. The third lacks it. Class 2 is never true.
    scores = scores_of([([0, 0, 1, 1], [0, 0, 0, 1]), ([0, 0, 0, 1], [0, 2, 1, 1]), ([0, IGNORE], [0, 1])], 3)
    assert scores.per_class["msa"][:2] == pytest.approx([100 * (1 + 1 / 3 + 1) / 3, 75])
    assert scores.per_class["miou"][:2] == pytest.approx([100 * 4 / 7, 50])
    assert scores.per_class["dice"][:2] == pytest.approx([100 * 8 / 11, 100 * 4 / 6])
    assert scores.total["pixel_accuracy"] == pytest.approx(100 * 6 / 9)
    assert scores.total["miou"] == pytest.approx(50 * (4 / 7 + 1 / 2))
    assert scores.per_class["precision"][:2] == pytest.approx([100 * 4 / 5, 100 * 2 / 3])
    assert scores.total["worst_class"] == pytest.approx(50)
    assert set(scores.to_json(["a", "b", "c"])["per_class"]["c"].values()) == {None}


def test_complement_accuracy_flatters_a_model_that_misses_a_rare_class():
    scores = scores_of([([0] * 98 + [1] * 2, [0] * 100)], 2)
    assert scores.per_class["complement_accuracy"][1] == 100
    assert scores.per_class["msa"][1] == scores.per_class["precision"][1] == scores.total["worst_class"] == 0


@pytest.mark.parametrize("metric", METRICS)
def test_many_trials_are_scored_at_once_as_each_is_alone(metric):
    trials, images = np.random.default_rng(0).integers(0, 3, (4, 5, 3, 3)), np.array([0, 3, 3])
    totals = METRICS[metric].total(PixelCounts.of(trials).of_images(images))
    assert totals == pytest.approx([score(matrices[images]).total[metric] for matrices in trials])


@given(st.integers(0, 10**6), st.integers(2, 20), st.integers(1, 4))
def test_matrices_give_what_the_pixels_give(seed, classes, images):
    rng = np.random.default_rng(seed)
    truth = rng.choice([*range(classes), IGNORE], (images, 30))
    guess = rng.integers(classes, size=truth.shape)
    scores, scored, right = scores_of(zip(truth, guess, strict=True), classes), truth != IGNORE, truth == guess
    assert scores.total["pixel_accuracy"] == pytest.approx(100 * right[scored].mean())
    for index in np.unique(truth[scored]):
        own = truth == index
        recalls = [row[where].mean() for row, where in zip(right, own, strict=True) if where.any()]
        union = (own | (guess == index)) & scored
        assert scores.per_class["msa"][index] == pytest.approx(100 * np.mean(recalls))
        assert scores.per_class["miou"][index] == pytest.approx(100 * right[own].sum() / union.sum())
        assert scores.per_class["complement_accuracy"][index] == pytest.approx(100 * right[scored & ~own].mean())
