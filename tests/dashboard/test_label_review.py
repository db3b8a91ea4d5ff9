"""Labels worth checking."""

import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import expect

from tests.dashboard.browser import download, lacks, shows, visit
from tests.shapes import write_shapes
from tests.studies import run_without_ray, tiny_study
from vinebench.data.dataset import IGNORE
from vinebench.scoring.label_review import StoredPrediction, doubtful_regions, review, reviewers

PLANTED = {
    "train/masks/plant_10.png": (1, 2),
    "train/masks/plant_70.png": (2, 0),
    "val/masks/plant_1000.png": (1, 0),
    "test/masks/plant_2000.png": (1, 2),
}
"""Mask → the true class of one object, and the class that it is given."""


def sure(classes, confidence=0.95):
    return StoredPrediction(classes, np.full(classes.shape, round(255 * confidence), np.uint8))


def boxes(size=(200, 300)):
    truth = np.zeros(size, np.uint8)
    truth[20:80, 30:120], truth[120:160, 200:260] = 1, 2
    return truth


def test_a_wrong_class_and_a_forgotten_wire_are_found():
    truth = boxes()
    truth[:, 150:153] = 2
    mask = boxes()
    mask[mask == 1] = 2
    wrong, forgotten = doubtful_regions(mask, [sure(truth)] * 2)
    assert (wrong.labelled, wrong.predicted, wrong.pixels) == (2, 1, 60 * 90)
    assert (forgotten.labelled, forgotten.predicted, forgotten.pixels) == (0, 2, 200 * 3)
    for region in (wrong, forgotten):
        region.paint(mask)
    assert (mask == truth).all()


@given(st.integers(-2, 2), st.integers(-2, 2))
def test_a_shifted_outline_is_no_mistake(down, right):
    assert doubtful_regions(np.roll(boxes(), (down, right), (0, 1)), [sure(boxes())]) == []


def test_models_that_are_unsure_or_disagree_and_ignored_pixels_dispute_nothing():
    truth, empty = boxes(), np.zeros_like(boxes())
    assert len(doubtful_regions(empty, [sure(truth), sure(truth)])) == 2
    assert doubtful_regions(empty, [sure(truth, 0.4), sure(truth, 0.4)]) == []
    assert doubtful_regions(empty, [sure(truth), sure(truth * 2)]) == []
    assert doubtful_regions(np.full_like(truth, IGNORE), [sure(truth)]) == []


@pytest.fixture(scope="module")
def mislabelled(served, tmp_path_factory):
    """Tiny networks, really trained on masks of which some are wrong."""
    data = write_shapes(tmp_path_factory.mktemp("mislabelled"), train=12, val=5)
    for name, (true, given_class) in PLANTED.items():
        mask = np.array(Image.open(data / name))
        mask[mask == true] = given_class
        Image.fromarray(mask).save(data / name)
    models = ["tests.nets.Tiny", "tests.nets.wide"]
    study = tiny_study(data, {"steps": 60}, name="mislabelled", models=models, methods=["plain"])
    return run_without_ray(study, served.ledger)


def test_trained_networks_find_the_planted_mistakes_and_no_test_mask(served, mislabelled):
    trials = reviewers(mislabelled, mislabelled.revision.labelsets[0])
    found = {
        image.sample.name.replace("images", "masks"): {(region.predicted, region.labelled) for region in image.regions}
        for image in review(served.ledger.store, mislabelled.dataset, trials)
        if image.regions
    }
    assert found == {name: {mistake} for name, mistake in PLANTED.items() if not name.startswith("test")}


def test_the_page_lists_them_and_offers_the_frames_for_cvat(page, served, mislabelled):
    # With a default left to pin, the page would be drawn a second time, which cancels a download.
    choices = {"labelset": mislabelled.revision.labelsets[0], "frame": "val/images/plant_1000.png"}
    visit(page, served.address, "labels", study="mislabelled", **choices)
    shows(
        page,
        "In 3 of 17 training and validation images",
        "val/images/plant_1000.png",
        "the models' class in each region",
    )
    lacks(page, "plant_2000")
    expect(page.locator(".window").first.locator(".box")).not_to_have_count(0)
    file = download(page, page.get_by_role("button", name="Frames for CVAT"))
    with zipfile.ZipFile(file.path()) as archive:
        assert set(archive.read("ImageSets/Segmentation/default.txt").split()) == {
            b"plant_10",
            b"plant_70",
            b"plant_1000",
        }
        assert b"model-labelled" not in archive.read("labelmap.txt")
        assert b"plant_1000.png is val/images/plant_1000.png, a validation image" in archive.read("README")
        mask = np.array(Image.open(io.BytesIO(archive.read("SegmentationClass/plant_10.png"))))
    assert not (mask == mislabelled.dataset.classes[1].color).all(axis=2).any()  # The user's mask, mistake and all.
