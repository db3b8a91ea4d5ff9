import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests.reporting.nulls import Simulation
from vinebench.stats.blocks import frame_correlation, image_blocks
from vinebench.stats.differences import differences
from vinebench.stats.label_curve import labels_to_reach

PHOTOS = image_blocks(tuple("abcdefghij"))


def side(*seeds):
    """One side of a difference whose score is the mean of ten photos' own."""
    return np.array([[[np.mean(each), *((np.sum(each) - each) / 9)] for each in np.array(seeds, float)]])


def test_the_vineyards_test_frames_make_eight_blocks():
    blocks = image_blocks(("a",) * 13 + ("b",) * 11)
    assert np.bincount(blocks.of_image).tolist() == [4, 3, 3, 3, 3, 3, 3, 2]
    assert blocks.inflation > 3 and PHOTOS.inflation == 1


@given(st.lists(st.integers(1, 30), min_size=1, max_size=40))
def test_blocks_are_few_and_hold_images_that_follow_each_other(lengths):
    blocks = image_blocks(tuple(np.repeat(np.arange(len(lengths)), lengths).astype(str)))
    assert set(np.diff(blocks.of_image, prepend=0)) <= {0, 1}
    assert min(len(lengths), 2) <= blocks.count == blocks.of_image[-1] + 1 <= 20


def test_frames_that_are_nearly_alike_raise_the_assumed_correlation():
    noise = np.random.default_rng(0).normal(size=(4, 200))
    assert [frame_correlation(scores, ["a"] * 200) for scores in (noise, noise.cumsum(axis=1))] == [0.8, 0.95]


def test_with_one_seed_and_separate_photos_it_is_the_paired_t_test():
    first, second = np.random.default_rng(0).normal([[62], [60]], 1, (2, 10))
    (found,), expected = differences(side(first), side(second), PHOTOS, 0.05), stats.ttest_rel(first, second)
    assert [found.adjusted_p, *found.interval] == pytest.approx([expected.pvalue, *expected.confidence_interval()])
    assert found.outcome == "ahead"


def test_with_images_that_all_agree_it_is_welchs_test_over_the_seeds():
    first, second = [66, 69, 67], [59.1, 49.8, 55]
    sides = (side(*np.repeat(each, 10).reshape(3, 10)) for each in (first, second))
    (found,), expected = differences(*sides, PHOTOS, 0.05), stats.ttest_ind(first, second, equal_var=False)
    assert [found.adjusted_p, *found.interval] == pytest.approx([expected.pvalue, *expected.confidence_interval()])
    assert (found.outcome, found.seed_share) == ("better", pytest.approx(1))


def test_methods_that_shared_one_training_are_corrected_for_once():
    a, b, plain = (side(each) for each in np.random.default_rng(0).normal([[62], [62], [60]], 1, (3, 10)))

    def first_p(*methods):
        return differences(np.vstack(methods), np.vstack([plain] * len(methods)), PHOTOS, 0.05)[0].adjusted_p

    assert first_p(a, a, a) == first_p(a) == pytest.approx(first_p(a, b) / 2)


@given(st.lists(st.floats(0, 100), min_size=3, max_size=3), st.floats(-10, 110))
def test_a_label_curve_is_never_extended(scores, target):
    labels = labels_to_reach([8, 16, 64], scores, target)
    assert (labels is None) == (target > max(scores))
    if labels is not None and target > scores[0]:
        assert 8 <= labels <= 64
        assert np.interp(np.log(labels), np.log([8, 16, 64]), scores) == pytest.approx(target, abs=1e-6)


@pytest.mark.parametrize(
    ("null", "studies"),
    [
        (Simulation(models=10, methods=4, frame_noise=0.3), 150),
        (Simulation(seed_luck=0.1, teacher_luck=3, frame_noise=0.3), 600),
        (Simulation(methods=4, baseline_luck=3, runs=(1,) * 12), 400),
        (Simulation(seeds=1, seed_luck=0, teacher_luck=0, correlation=0.8), 600),
    ],
)
def test_differences_that_are_not_there_are_seldom_claimed(null, studies):
    assert null.false_claims(studies, seed=1) <= 0.06


def test_a_gain_of_six_points_is_mostly_found_with_three_seeds():
    assert Simulation(gain=6, runs=(1,) * 24).power(100, seed=1) >= 0.8
