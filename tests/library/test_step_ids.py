"""A step's id changes when its result can, and at no other time."""

import pytest
from pydantic import create_model

from tests.library.plans import DATASET, ids, play, study
from vinebench.store.manifest import KnownTraits
from vinebench.study.planner import Planner
from vinebench.study.recipe import Recipe
from vinebench.study.setups import Surroundings
from vinebench.study.steps import LabelStep, ScoreStep, TimeStep, TrainStep

# Ids leave out settings that have their default, so results trained with an old default would pass for new ones.
# After changing a default, raise TrainStep.VERSION and then edit these two tables. A new setting is only added here.
PINNED_DEFAULTS = {
    "TrainStep.VERSION": 4,
    "schedule": "cosine",
    "augmentation": "default",
    "steps": None,
    "length": 1.0,
    "steps_per_image": None,
    "batch_size": 4,
    "crop": 288,
    "image_side": 1024,
    "magnify": 1.0,
    "tile": None,
    "vertical_flip": False,
    "rotation": 0.0,
    "optimiser": "muon",
    "lr": 0.002,
    "encoder_lr": None,
    "weight_decay": 0.01,
    "dice_weight": 1.0,
    "log_dice": True,
    "class_weights": None,
    "freeze": 0.0,
    "views": None,
    "validations": 3,
    "refit": 0.0,
    "unlabelled_share": 0.5,
    "pool_pseudo_labels": False,
    "confidence": 0.95,
    "precision": "auto",
}
PINNED_IDS = {
    "train": "f2c035ff9c0cdb094927bf11",
    "label": "0a7344430b69ca80acab1962",
    "student": "25b29f97619f03640476d2bb",
    "score": "71bbf0554e712714a89cc290",
    "time": "b11711a0f8fb3a984184c2ed",
    "trial": "dca360c30e00",
}


def test_a_default_changes_only_together_with_the_version_of_training():
    defaults = {"TrainStep.VERSION": TrainStep.VERSION} | Recipe().model_dump()
    assert defaults == PINNED_DEFAULTS, "If a default has changed, raise TrainStep.VERSION before pinning it again."


def test_ids_stay_as_they_were_released():
    pinned = study("nets.Tiny", methods="pseudolabel", recipe={"steps": 100, "crop": 96})
    plan, _, _ = play(pinned, code={"nets.Tiny": "its checksum"})
    plain, student = plan.trials
    found = {"train": plain.train, "label": student.labels, "student": student.train, "score": student.score}
    assert found | {"time": plan.timings[0], "trial": student.id} == PINNED_IDS, "Every store would run these again."


def plain_step(**settings):
    return Planner(study("m1", **settings), DATASET).plain_steps["m1", "A", 0]


def test_a_new_setting_changes_no_id_until_it_is_used():
    newer_recipe = create_model("Recipe", __base__=Recipe, mixup=(float, 0.0))
    newer_step = create_model("TrainStep", __base__=TrainStep, recipe=(newer_recipe, ...), warm=(bool, False))
    step = plain_step()

    def id_with(**settings):
        fields = {name: getattr(step, name) for name in TrainStep.model_fields}
        return newer_step(**fields | {"recipe": step.recipe.model_dump() | settings}).id

    assert id_with() == step.id != id_with(mixup=0.2)


@pytest.mark.parametrize(
    "settings",
    [
        {"recipe": {"lr": Recipe().lr}},
        {"recipe": {"image_side": 2000}},
        {"pretrained": False},
        {"checkpoint_seconds": 1},
    ],
)
def test_a_setting_that_has_no_effect_changes_no_id(settings):
    assert plain_step(**settings).id == plain_step().id  # The images are small, and the network has no backbone.


def steps_run_after(before, after, **known):
    return [type(step) for step in play(after, records=play(before)[1], **known)[2]]


def test_another_tile_predicts_again_and_trains_only_the_students_whose_labels_change():
    def tiled(tile, methods="plain,consistency"):
        return study("m1", methods=methods, recipe={"crop": 96, "tile": tile})

    assert steps_run_after(tiled(None), tiled(800)) == []
    assert steps_run_after(tiled(None), tiled(200)) == [ScoreStep, ScoreStep, TimeStep]
    again = steps_run_after(tiled(None, "pseudolabel"), tiled(200, "pseudolabel"))
    assert again == [ScoreStep, LabelStep, TrainStep, ScoreStep, TimeStep]
    assert len(Planner(tiled([200, 300], "plain"), DATASET).plan({}).ready) == 1
    assert TrainStep in steps_run_after(tiled(None), tiled(64))  # It cuts the crops.


def test_the_weights_and_the_architectures_version_are_hashed():
    def plan(**traits):
        known = KnownTraits(code="", traits={"unet:resnet18 pretrained": {"weights": "resnet18.a1_in1k"} | traits})
        return play(study("unet:resnet18"), surroundings=Surroundings(traits=known))[0]

    first, other_weights, other_layers = plan(), plan(weights="resnet18.tv_in1k"), plan(version=2)
    assert len({ids(each, "train")["unet:resnet18", "plain"] for each in (first, other_weights, other_layers)}) == 3
    assert first.timings == other_weights.timings != other_layers.timings


def test_installing_a_runtime_times_again_and_nothing_else():
    installed = Surroundings(packages=("onnxruntime-gpu==1.32",))
    assert steps_run_after(study("m1"), study("m1"), surroundings=installed) == [TimeStep]
