import pytest
from hypothesis import given
from hypothesis import strategies as st

from vinebench.data.dataset import Mask, Sample
from vinebench.errors import UserError
from vinebench.study.length import ModelTraits, TrainingSet, fit_recipe
from vinebench.study.recipe import Recipe
from vinebench.values import File

PRETRAINED = ModelTraits(weights="resnet18.tv_in1k")


def data(counts=(50, 44, 2, 2, 2), images=46, size=(480, 640)):
    file = File.blob(b"")
    masks = {"A": Mask(file=file, digest="", counts=counts)}
    sample = Sample(name="", image=file, height=size[0], width=size[1], run="", masks=masks)
    return TrainingSet([sample] * images, "A", ["soil", "crop", "weed", *map(str, range(len(counts)))][: len(counts)])


def fitted(dataset=None, traits=PRETRAINED, on_gpu=False, **settings):
    return fit_recipe(Recipe(**settings), dataset or data(), traits, on_gpu=on_gpu)


@pytest.mark.parametrize(
    "harder",
    [
        {"dataset": data((50, 38, 2, 2, 2, 2, 2, 2))},
        {"dataset": data((500, 459, 20, 20, 1))},
        {"dataset": data(size=(768, 1024))},
        {"dataset": data(images=200)},
        {"traits": ModelTraits()},
        {"on_gpu": True},
        {"length": 2},
    ],
)
def test_what_is_harder_trains_for_longer(harder):
    assert fitted(**harder).steps > 1.15 * fitted().steps


@given(st.lists(st.integers(0, 10**8), min_size=2, max_size=40), st.integers(1, 500), st.integers(16, 8000))
def test_no_dataset_makes_training_absurdly_short_or_long(counts, images, side):
    assert 0.6 <= fitted(data(tuple(counts), images, (side, side))).steps / fitted().steps <= 3.2


def test_a_stated_length_holds_on_every_machine():
    assert fitted(steps=123, on_gpu=True, length=5).steps == 123
    assert fitted(steps_per_image=10, on_gpu=True).steps == 460
    assert fitted(base="paper").steps is None


def test_only_a_network_that_depends_on_its_inputs_size_gets_tiles_near_its_crops():
    transformer = ModelTraits(size_dependent=True)
    assert (fitted(crop=200).tile, fitted(traits=transformer, crop=200).tile) == (None, 290)
    assert (fitted(traits=transformer, tile=900).tile, fitted(traits=transformer, crop=None).tile) == (900, None)


def test_class_weights_follow_the_datasets_order():
    three = data((64, 16, 1))
    assert fitted(three, class_weights={"Weed": 5}).class_weights == (1, 1, 5)
    assert fitted(three, class_weights="balanced").class_weights == (1, 2, 8)
    with pytest.raises(UserError, match="Did you mean 'weed'"):
        fitted(three, class_weights={"weeds": 5})
    with pytest.raises(UserError, match="2 weights, but the dataset has 3 classes"):
        fitted(three, class_weights=[1, 2])
