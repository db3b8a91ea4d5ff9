"""The image viewer, on the Predictions and Pseudo-labels pages."""

import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import expect

from tests.dashboard.browser import choose, follow, lacks, open_page, query_of, settle, shows, visit, wait_for_query
from tests.dashboard.pictured import PicturedStudy
from tests.reporting.studies import AWKWARD_NAME
from vinebench.data.dataset import IGNORE
from vinebench_dashboard import overlays

POLE = 3
WIRES = (301, 902, 1503, 2104, 2705, 3306)


def painted(png, color):
    return (np.asarray(Image.open(io.BytesIO(png)).convert("RGBA")) == (*color, 255)).all(axis=2)


def wait_for_pictures(page):
    for picture in page.locator(".window img").all():
        expect(picture).to_have_js_property("complete", True)
        expect(picture).not_to_have_js_property("naturalWidth", 0)


def lines_on_screen(pane):
    """Counts the upright lines across the middle of a pane that are more orange than the grey photo."""
    pixels = np.asarray(Image.open(io.BytesIO(pane.screenshot())).convert("RGB")).astype(int)
    row = pixels[len(pixels) // 2]
    return int((np.diff((row[:, 0] - row[:, 2] > 40).astype(int)) == 1).sum())


@given(st.integers(1, 700), st.integers(1, 700), st.randoms(use_true_random=False))
def test_one_missed_pixel_shows_at_every_level(height, width, random):
    truth = np.zeros((height, width), np.uint8)
    row, column = random.randrange(height), random.randrange(width)
    truth[row, column] = 1
    errors = overlays.error_overlay(truth, np.zeros_like(truth), 1)
    for level, png in enumerate(errors):
        assert np.argwhere(painted(png, overlays.MISSED)).tolist() == [[row >> level, column >> level]]


def test_errors_are_split_and_ignored_pixels_are_none():
    truth, predicted = np.array([[[1, 1, 0, IGNORE, 0, 2]], [[1, 0, 1, 1, 0, 0]]], np.uint8)
    (of_class,), (of_all,) = (overlays.error_overlay(truth, predicted, index) for index in (1, None))
    kinds = (overlays.FOUND, overlays.MISSED, overlays.FALSE, overlays.IGNORED)
    assert [np.flatnonzero(painted(of_class, color)).tolist() for color in kinds] == [[0], [1], [2], [3]]
    assert np.flatnonzero(painted(of_all, overlays.WRONG)).tolist() == [1, 2, 5]
    (classes,) = overlays.class_overlay(truth, kinds[:3])
    assert [np.flatnonzero(painted(classes, color)).tolist() for color in kinds] == [[2, 4], [0, 1], [5], [3]]


def test_missed_wires_of_three_pixels_show_in_twelve_megapixels(page, served):
    truth = np.zeros((3000, 4000), np.uint8)
    for left in WIRES:
        truth[:, left : left + 3] = POLE
    study = PicturedStudy("wires", {"wires.jpg": truth}, lambda *_: np.zeros_like(truth), models=1, methods=["plain"])
    study.save(served.ledger)
    visit(page, served.address, "predictions", study="wires", **{"class": "pole"})
    shows(page, "54,000 px missed, 0 px false", "pole missed", "false pole", "ignored pixels")
    errors = page.locator(".window").last
    wait_for_pictures(page)
    assert lines_on_screen(errors) == len(WIRES)

    page.get_by_role("button", name="100%").click()
    expect(page.get_by_label("Zoom", exact=True)).to_have_text("100%")
    for picture in errors.locator("img").all():
        expect(picture).to_have_js_property("naturalWidth", 4000)
    wait_for_pictures(page)
    assert lines_on_screen(errors) == 1
    box = errors.bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 220, box["y"] + 50)
    page.mouse.up()
    assert {round(stage.evaluate("stage => stage.offsetLeft"), -1) for stage in page.locator(".stage").all()} == {
        round(box["width"] / 2 - 2000 + 200, -1)
    }
    page.get_by_role("button", name="Enlarge").click()
    assert errors.bounding_box()["width"] > 1.8 * box["width"]
    pane = errors.element_handle()
    page.get_by_label("Opacity").fill("0")
    wait_for_query(page, opacity="0")
    page.locator(".strip a[href*='opacity=0']").wait_for()
    settle(page)
    assert pane.evaluate("pane => pane.isConnected")
    assert lines_on_screen(errors) == 0


def test_the_image_stays_while_the_models_change_and_damage_hides_nothing_else(page, served):
    truth = np.zeros((48, 64), np.uint8)
    truth[:, 32:], truth[:4, :4] = 1, POLE

    def predict(model, name, truth):
        """Image n has n wrong rows for the best model, and the reverse for the other. Image 3 loses its pole."""
        number, predicted = int(name[0]), truth.copy()
        predicted[47 - 4 * (number if model.startswith("fpn") else 9 - number) :] = 2
        predicted[:1, :4] = 0 if number == 3 else POLE
        return predicted

    study = PicturedStudy("rows", {f"{n} <b>.jpg": truth for n in range(10)}, predict, models=2).save(served.ledger)
    served.ledger.store.put(study.dataset.test[8].image.key, b"not a picture")
    visit(page, served.address, "predictions", study="rows")
    wait_for_query(page, image="9 <b>.jpg")
    strip, title = page.locator(".strip a"), page.locator(".viewer h3")
    expect(strip).to_contain_text([f"{number} <b>.jpg" for number in (9, 8, 7, 6, 5, 3, 4, 2)])
    strip.nth(1).click()
    shows(page, "Cannot show the photo of 8 <b>.jpg", "is damaged")
    expect(page.locator(".window .overlay")).to_have_count(5)
    page.get_by_role("link", name="Next").click()
    expect(title).to_contain_text("1 <b>.jpg")
    choose(page, "Image", "5 <b>.jpg")
    expect(title).to_contain_text("5 <b>.jpg")
    lacks(page, "Cannot show")
    page.get_by_role("button", name="Zoom in").click()
    zoom = page.get_by_label("Zoom", exact=True).text_content()
    steps = [
        ("Compare", "one model", "fpn:resnet18 (distillation)", "9 "),
        ("Model", "unet", "unet:resnet18 (distillation)", "0 "),
        ("Class", "pole", "0 px missed", "3 "),
        ("Compare", "each class", ", best for ", "3 "),
    ]
    for label, option, caption, worst in steps:
        choose(page, label, option)
        expect(page.locator(".panes")).to_contain_text(caption)
        expect(strip.first).to_contain_text(worst)
        expect(title).to_contain_text("5 <b>.jpg")
        expect(page.get_by_label("Zoom", exact=True)).to_have_text(zoom)
    open_page(page, "scores")
    open_page(page, "predictions")
    expect(title).to_contain_text("5 <b>.jpg")
    assert not page.locator("b").count()


def test_label_sets_and_teachers_are_compared_on_one_image(page, served):
    visit(page, served.address, "predictions", study=AWKWARD_NAME, compare="labelsets")
    shows(page, "Truth: BLDO", "Truth: OSO")
    follow(page, "pseudolabels", study=AWKWARD_NAME, unlabelled="unlabeled/frame_1.png")
    shows(page, "Confidence: mean 0.80", "Confidence: 0")
    page.wait_for_url("**teachers=*")
    first = query_of(page)["teachers"]
    choose(page, "Teachers", "(2)")
    page.wait_for_url(lambda url: first not in url)
    expect(page.locator(".viewer h3")).to_contain_text("unlabeled/frame_1.png")
