"""Whole studies, without Ray."""

import io
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

from tests.studies import run_without_ray, tiny_study
from vinebench.errors import UserError
from vinebench.media.images import decode_image
from vinebench.media.mask_files import decode_mask
from vinebench.media.tiling import Geometry
from vinebench.store.ledger import Ledger
from vinebench.store.records import PseudoLabels
from vinebench.study.steps import LabelStep, ScoreStep, TrainStep
from vinebench_trainer import images, models
from vinebench_trainer.device import Device
from vinebench_trainer.models.transfer import transfer_weights
from vinebench_trainer.segmenter import load_segmenter

THREE = "tests.nets.Tiny,tests.nets.wide,tests.nets.narrow"


def weights(results):
    return {trial.slot: trial.train.weights.sha256 for trial in results.trials}


def test_every_method_learns_on_either_store(shapes, store):
    results = run_without_ray(tiny_study(shapes, {"steps": 60}), Ledger(store))
    assert len(results.trials) == 5
    for trial in results.trials:
        assert trial.test.total["miou"] > 85, trial.slot
        assert trial.val.total["miou"] == max(point.val_score for point in trial.train.curve)
        assert trial.train.curve[-1].step == 60


def test_a_magnified_model_learns_and_predicts_in_tiles(shapes, new_ledger):
    study = tiny_study(shapes, {"steps": 60, "magnify": 2, "tile": 64}, methods="plain")
    (trial,) = run_without_ray(study, new_ledger()).trials
    assert trial.train.geometry == Geometry(scale=2, height=32, width=32, frame=(48, 64))
    assert trial.test.total["miou"] > 85


def test_changing_the_test_masks_changes_no_weights_and_no_teacher(shapes, new_ledger):
    study = tiny_study(shapes, models=THREE)
    before = run_without_ray(study, new_ledger())
    for path in (shapes / "test/masks").iterdir():
        Image.fromarray(2 - np.asarray(Image.open(path))).save(path)
    after = run_without_ray(study, new_ledger())  # Another store, so that all is trained afresh.
    assert weights(before) == weights(after)
    assert [trial.steps.teachers for trial in before.trials] == [trial.steps.teachers for trial in after.trials]
    labelset = before.revision.labelsets[0]
    assert [trial.slot for trial in before.ranked(labelset)] == [trial.slot for trial in after.ranked(labelset)]
    assert all(old.test.total != new.test.total for old, new in zip(before.trials, after.trials, strict=True))


def test_the_seed_alone_decides_the_weights(shapes, new_ledger):
    study = tiny_study(shapes, {"steps": 3}, models="cgnet", methods="consistency")
    alone = weights(run_without_ray(study, new_ledger()))
    after_another = weights(run_without_ray(study.overridden(seeds="1,0"), new_ledger()))
    assert alone.items() < after_another.items()
    assert len(set(after_another.values())) == 2


def test_an_ensemble_labels_with_its_mean_probabilities(shapes, new_ledger):
    ledger = new_ledger()
    results = run_without_ray(tiny_study(shapes, {"steps": 4}, models=THREE, methods="model_distillation"), ledger)
    plain = [trial for trial in results.trials if trial.slot.method == "plain"]
    (record,) = {trial.labels.id: trial.labels for trial in results.trials if trial.labels}.values()
    assert (record.origin, set(record.teachers)) == ("model-labelled", {trial.train.id for trial in plain})

    image = results.dataset.unlabeled[0].image
    pixels = torch.from_numpy(decode_image(ledger.store.fetch(image)))[None]
    teachers = [load_segmenter(ledger.store, trial.train, Device(torch.device("cpu"), None)) for trial in plain]
    confidence, expected = torch.cat([teacher(pixels) for teacher in teachers]).softmax(1).mean(0).detach().max(0)
    label = PseudoLabels.model_validate_json(ledger.store.fetch(record.index)).labels[image.sha256]
    assert (decode_mask(ledger.store.fetch(label.mask)) == expected.numpy()).mean() > 0.97
    stored = np.asarray(Image.open(io.BytesIO(ledger.store.fetch(label.confidence)))) / 255
    assert stored == pytest.approx(confidence.numpy(), abs=0.05)


def test_refitting_learns_from_the_validation_images_but_chooses_and_teaches_without_them(shapes, new_ledger):
    ledger = new_ledger()
    before = run_without_ray(tiny_study(shapes, {"steps": 12}, methods="pseudolabel"), ledger)
    results = run_without_ray(tiny_study(shapes, {"steps": 16, "refit": 0.25}, methods="pseudolabel"), ledger)
    for short, refitted in zip(before.trials, results.trials, strict=True):
        assert refitted.train.held_out_weights.sha256 == short.train.weights.sha256 != refitted.train.weights.sha256
        assert refitted.val.total == short.val.total
    assert "also trained on the validation images" in results.caveats[-1]


@pytest.mark.parametrize("refit", [0, 0.5])
def test_training_reads_validation_masks_only_to_refit(shapes, new_ledger, monkeypatch, refit):
    drawn, scaled_mask = [], images.scaled_mask
    monkeypatch.setattr(images, "scaled_mask", lambda *given: drawn.append(given[1]) or scaled_mask(*given))
    results = run_without_ray(tiny_study(shapes, {"steps": 16, "refit": refit}, methods="plain"), new_ledger())
    train, val = (
        {mask.file for sample in part for mask in sample.masks.values()}
        for part in (results.dataset.train, results.dataset.val)
    )
    assert set(drawn[: len(drawn) // 2]) == train
    assert set(drawn[len(drawn) // 2 :]) == (train | val if refit else train)


def test_refitting_never_reaches_the_test_images(shapes, new_ledger):
    with pytest.raises(UserError, match="would train on the test images"):
        run_without_ray(tiny_study(shapes, {"refit": 0.25}, protocol="paper"), new_ledger())


def test_the_papers_recipe_stops_early_and_keeps_the_lowest_loss(shapes, new_ledger):
    recipe = {"base": "paper", "steps": None, "crop": None}
    results = run_without_ray(tiny_study(shapes, recipe, methods="pseudolabel", protocol="paper"), new_ledger())
    assert "Selected on the test set" in results.caveats[0]
    for trial, steps_per_epoch in zip(results.trials, (8 // 4, (8 + 4) // 4), strict=True):
        curve = trial.train.curve
        assert [point.step for point in curve] == [steps_per_epoch * (epoch + 1) for epoch in range(len(curve))]
        assert len(curve) < 40
        assert trial.train.best_step == min(curve, key=lambda point: point.val_loss).step
        assert trial.val.total["pixel_accuracy"] == pytest.approx(trial.test.total["pixel_accuracy"], abs=0.5)


def test_the_range_test_finds_a_rate_that_learns(shapes, new_ledger):
    (trial,) = run_without_ray(tiny_study(shapes, {"lr": "auto", "steps": 80}, methods="plain"), new_ledger()).trials
    assert 1e-3 < trial.train.lr <= 0.1
    assert trial.test.total["miou"] > 85


def test_a_frozen_encoder_stays_as_it_was(shapes, new_ledger):
    ledger, name = new_ledger(), "fpn:mobilenetv3_small_050"
    study = tiny_study(shapes, {"freeze": 1, "views": 1, "steps": 4}, models=name, methods="plain")
    (trial,) = run_without_ray(study, ledger).trials
    torch.manual_seed(0)
    start = models.build(name, 3, pretrained=False).state_dict()
    end = safetensors.torch.load(ledger.store.fetch(trial.train.weights))
    changed = {key for key in start if not torch.equal(start[key], end[key])}
    assert changed
    assert not any(".encoder." in key for key in changed)


def test_steps_compute_what_their_versions_say(shapes, new_ledger):
    """If this fails because a step now computes something else, raise its VERSION and enter the new figures."""
    recipe = {"precision": "float32", "steps": 20, "validations": 1, "confidence": 0.5}
    results = run_without_ray(tiny_study(shapes, recipe, methods="pseudolabel,consistency"), new_ledger())
    paper = run_without_ray(tiny_study(shapes, recipe | {"base": "paper"}, methods="plain"), new_ledger())
    trials = [*results.trials, *paper.trials]
    assert (TrainStep.VERSION, LabelStep.VERSION, ScoreStep.VERSION) == (4, 3, 2)
    assert [trial.train.curve[-1].train_loss for trial in trials] == pytest.approx(
        [0.9141, 0.8855, 0.8658, 0.1605], rel=0.003
    )
    assert [trial.test.total["miou"] for trial in trials] == pytest.approx([99.54, 99.62, 99.54, 99.25], abs=0.1)


def test_a_second_round_keeps_what_the_first_learnt_when_a_class_is_added_and_the_order_changes():
    torch.manual_seed(0)
    old, new, wider = (models.build("tests.nets.Tiny", classes, pretrained=False).eval() for classes in (3, 4, 5))
    transfer_weights(new, wider, old.state_dict(), [2, None, 0, 1])
    images = torch.rand(1, 3, 8, 8)
    torch.testing.assert_close(new(images)[:, [2, 3, 0]], old(images))


def test_training_starts_from_an_earlier_trial(shapes, new_ledger):
    ledger = new_ledger()
    (first,) = run_without_ray(tiny_study(shapes, {"steps": 60}, methods="plain"), ledger).trials
    nothing_learnt = {"steps": 1, "lr": 1e-6}
    (fresh,) = run_without_ray(tiny_study(shapes, nothing_learnt, name="fresh", methods="plain"), ledger).trials
    again = tiny_study(shapes, nothing_learnt, name="again", methods="plain", start_from=first.id)
    (second,) = run_without_ray(again, ledger).trials
    assert first.id in second.train.started_from
    assert second.test.total["miou"] > 85 > fresh.test.total["miou"]


def test_a_plain_trial_keeps_its_predictions_of_the_labelled_images_but_none_of_the_test_images(shapes, new_ledger):
    ledger = new_ledger()
    results = run_without_ray(tiny_study(shapes, methods="pseudolabel"), ledger)
    plain, student = results.trials
    names = zipfile.ZipFile(io.BytesIO(ledger.store.fetch(plain.score.labelled_masks))).namelist()
    labelled = {sample.image.sha256 for sample in (*results.dataset.train, *results.dataset.val)}
    assert set(names) == {f"{image}{ending}.png" for image in labelled for ending in ("", ".confidence")}
    assert student.score.labelled_masks is None
    assert "unlabelled_share" in student.train.recipe.model_dump().keys() - plain.train.recipe.model_dump().keys()


def test_a_class_with_no_weight_is_not_learnt(shapes, new_ledger):
    recipe = {"steps": 40, "dice_weight": 0, "class_weights": [1, 1, 0]}
    (trial,) = run_without_ray(tiny_study(shapes, recipe, methods="plain"), new_ledger()).trials
    assert trial.val.per_class["miou"][2] < 3 < 50 < trial.val.per_class["miou"][1]
