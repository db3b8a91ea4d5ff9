"""Shapes: their order, their orientation, and the native exports of CVAT and Label Studio."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tests.data import layouts
from tests.data.inspection import dataset_of, masks_of, names, pixels, refusal, said
from tests.data.layouts import generate, save, true_counts
from vinebench.data.prepare import prepare
from vinebench.data.settings import settings_text

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

FRAMES = generate(train=4, test=1)
FIRST = "plant_0000.jpg"
UNORDERED = [layouts.write_coco, layouts.write_yolo, layouts.write_label_studio]


def box(left, top, right, bottom):
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)


def with_shapes(*shapes):
    return [replace(frame, shapes=list(shapes)) for frame in FRAMES]


NESTED = (1, box(12, 9, 84, 63)), (2, box(24, 18, 48, 45)), (3, box(30, 27, 36, 36))


@pytest.mark.parametrize("write", UNORDERED)
def test_without_a_drawing_order_enclosed_shapes_lie_on_top(tmp_path, write):
    frames = [replace(f, shapes=order) for f, order in zip(FRAMES, itertools.permutations(NESTED), strict=False)]
    dataset = dataset_of(write(tmp_path, frames))
    each = {"background": 3024, "leaf": 3888 - 648, "fruit": 648 - 54, "stem": 54}
    assert pixels(dataset) == {name: 5 * count for name, count in each.items()}
    assert not said(dataset, "warning")


@pytest.mark.parametrize("write", [layouts.write_labelme, layouts.write_cvat_xml])
def test_a_drawing_order_is_kept_and_what_it_hides_is_named(tmp_path, write):
    dataset = dataset_of(write(tmp_path, with_shapes((1, box(30, 27, 36, 36)), (2, box(24, 18, 48, 45)))))
    assert (pixels(dataset)["leaf"], pixels(dataset)["fruit"]) == (0, 5 * 648)
    assert "5 of 'leaf'" in said(dataset, "warning")


@pytest.mark.parametrize("write", [*UNORDERED, layouts.write_labelme, layouts.write_cvat_xml])
def test_doubled_shapes_and_points_far_outside_are_reported(tmp_path, write):
    frames = with_shapes((1, box(12, 9, 97, 36)), (2, box(12, 45, 24, 54)))
    frames[0].shapes.append((3, box(12, 45, 24, 54)))
    frames[1].shapes.append((3, box(72, 45, 120, 63)))
    hidden, outside = said(dataset_of(write(tmp_path, frames)), "warning").splitlines()[:2]
    assert "1 of 'fruit'" in hidden and "plant_0000.jpg" in hidden
    assert "far outside" in outside and "1 shape," in outside and "plant_0010.jpg" in outside


def write_turned_coco(folder, shape):
    """The photos are 96×72 upright, and the file states their stored size, as Label Studio's does."""
    exif = Image.Exif()
    exif[0x0112] = 6
    for frame in FRAMES:
        save(folder / "images" / f"{frame.stem}.jpg", np.rot90(frame.photo), exif=exif)
    content = layouts.coco_file(with_shapes((1, shape)))
    content["images"] = [each | {"width": 72, "height": 96} for each in content["images"]]
    return save(folder / "result.json", content).parent


@pytest.mark.parametrize(
    ("shape", "corners", "wrong"),
    [(box(60, 0, 90, 10), [[0, 60], [9, 89]], "stored"), (box(0, 60, 10, 90), [[0, 6], [9, 35]], "upright")],
)
def test_the_points_say_which_way_round_a_turned_photo_was_labelled(tmp_path, shape, corners, wrong):
    mask = masks_of(write_turned_coco(tmp_path, shape))[FIRST]
    assert np.argwhere(mask == 1)[[0, -1]].tolist() == corners
    save(tmp_path / "dataset.yaml", {"mask_orientation": wrong})
    assert "outside" in refusal(tmp_path)


def test_points_that_fit_both_ways_round_are_asked_about(tmp_path):
    assert "do not show which way" in refusal(write_turned_coco(tmp_path, box(0, 0, 30, 10)))
    save(tmp_path / "dataset.yaml", {"mask_orientation": "upright"})
    assert masks_of(tmp_path)[FIRST][:10, :30].all()


def test_labels_that_differ_in_case_stay_apart_until_merged(tmp_path):
    layouts.write_labelme(tmp_path / "data", with_shapes(*NESTED))
    for path in tmp_path.rglob("*.json"):
        save(path, path.read_text().replace("fruit", "Leaf").replace("stem", "_background_"))
    prepared = prepare(str(tmp_path / "data"))
    assert pixels(prepared.dataset) == {"background": 5 * 3078, "leaf": 5 * 3240, "Leaf": 5 * 594}
    assert "`Leaf: [Leaf, leaf]`" in said(prepared.dataset, "warning")
    written = save(tmp_path / "a.yaml", settings_text(prepared.settings, prepared.root, tmp_path / "a.yaml"))
    assert dataset_of(written, prepared.dataset).classes == prepared.dataset.classes
    save(tmp_path / "data/dataset.yaml", "classes: {Leaf: [Leaf, leaf]}")
    assert pixels(dataset_of(tmp_path / "data"))["Leaf"] == 5 * (3240 + 594)


def test_coco_namesakes_under_different_parents_stay_apart(tmp_path):
    content = layouts.coco_file(FRAMES)
    content["categories"][3] |= {"name": "leaf", "supercategory": "weeds"}
    save(layouts.write_coco(tmp_path, FRAMES, file="all.json") / "all.json", content)
    assert dataset_of(tmp_path).class_names == ["background", "plants leaf", "fruit", "weeds leaf"]


def test_cvat_ellipses_turned_boxes_and_lines(tmp_path):
    file = layouts.write_cvat_xml(tmp_path, with_shapes((1, box(0, 0, 5, 5)))) / "annotations.xml"
    more = (
        '<ellipse label="fruit" cx="70" cy="36" rx="20" ry="5" rotation="90"/>'
        '<box label="stem" xtl="10" ytl="30" xbr="50" ybr="34" rotation="45"/><polyline label="stem" points="1,1;9,9"/>'
    )
    save(file, file.read_text().replace("</image>", f"{more}</image>", 1))
    mask = masks_of(tmp_path)[FIRST]
    assert (mask[20, 70], mask[36, 85], mask[42, 40], mask[22, 40]) == (2, 0, 3, 0)
    assert "polyline (1)" in said(dataset_of(tmp_path), "warning")


def test_label_studio_tasks_as_a_real_project_holds_them(tmp_path):
    frames = generate(train=7, test=1)
    tasks = json.loads((layouts.write_label_studio(tmp_path, frames) / "project-3.json").read_text())
    size = {"original_width": 96, "original_height": 72}
    ellipse = {"x": 75, "y": 50, "radiusX": 25, "radiusY": 5, "rotation": 90}
    rectangle = {"x": 25, "y": 25, "width": 25, "height": 100 / 12, "rotation": 90, "rectanglelabels": ["leaf"]}
    latest = [
        {"id": "e", "type": "ellipse", "value": ellipse} | size,
        {"id": "e", "type": "labels", "value": {"labels": ["fruit"]}},
        {"type": "rectanglelabels", "value": rectangle} | size,
        {"type": "choices", "value": {"choices": ["sunny"]}},
    ]
    tasks[0]["annotations"].insert(0, {"result": latest, "updated_at": "2025-06-01T10:00:00Z"})
    tasks[1]["annotations"][0]["was_cancelled"] = True
    tasks[2] |= {"predictions": tasks[2]["annotations"], "annotations": []}
    tasks[3]["data"] = {"plot": "3", "photo": "/data/local-files/?d=field%20a/plant_0030.jpg"}
    (tmp_path / "images/train/plant_0040.jpg").rename(tmp_path / "images/train/plant (0040).jpg")
    save(tmp_path / "project-3.json", tasks)
    dataset, masks = dataset_of(tmp_path), masks_of(tmp_path)
    assert names(dataset.unlabeled) == ["plant_0010.jpg", "plant_0020.jpg"]
    assert "several annotations" in said(dataset, "warning")
    leaf, fruit = (masks[FIRST] == dataset.class_names.index(name) for name in ("leaf", "fruit"))
    assert np.argwhere(leaf)[[0, -1]].tolist() == [[18, 18], [41, 23]]
    assert (fruit[15, 72], fruit[36, 80]) == (True, False)


def test_each_yolo_export_is_read_with_its_own_names(tmp_path):
    frames = generate()
    layouts.write_yolo(tmp_path / "june", frames[:4])
    layouts.write_yolo(tmp_path / "july", [replace(f, shapes=[(4 - i, p) for i, p in f.shapes]) for f in frames[4:]])
    save(tmp_path / "july/data.yaml", {"names": layouts.NAMES[:0:-1]})
    dataset = dataset_of(tmp_path)
    assert pixels(dataset) == pytest.approx(true_counts(frames), rel=0.02)
    assert "july/data.yaml names the classes of 7" in said(dataset)
    save(tmp_path / "july/old.yaml", {"names": layouts.NAMES[1:]})
    assert "name the classes differently" in refusal(tmp_path)


def test_yolo_names_stay_as_they_are_written(tmp_path):
    save(layouts.write_yolo(tmp_path, FRAMES) / "data.yaml", "names: [no, 010, 1.50]")
    assert dataset_of(tmp_path).class_names == ["background", "no", "010", "1.50"]
    save(tmp_path / "data.yaml", "names: [a, '', b]")
    assert "is empty" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("row", "settings"),
    [
        ("0 0.5 0.5 0.6 0.6 0.4 0.4 0.6 0.6", "kpt_shape: [2, 2]"),
        ("0 0.5 0.5 0.2 0.2 0.45 0.45 0.55 0.55", ""),
        ("0 0.5 0.5 0.4 0.4 0.4 0.4 1 0.6 0.6 1", ""),
        ("0 0.5 0.5 0.4 0.4 0.4 0.4 2", ""),
    ],
)
def test_yolo_poses_are_refused(tmp_path, row, settings):
    save(layouts.write_yolo(tmp_path, FRAMES) / "data.yaml", f"names: [leaf]\n{settings}")
    for path in tmp_path.glob("labels/*/*.txt"):
        save(path, row)
    assert "keypoints" in refusal(tmp_path)


def test_settings_in_the_dataset_yaml_of_a_yolo_export_count(tmp_path):
    file = layouts.write_yolo(tmp_path, FRAMES, "dataset.yaml") / "dataset.yaml"
    save(file, file.read_text() + "ignore: stem\n")
    assert dataset_of(tmp_path).class_names == layouts.NAMES[:3]


def test_empty_yolo_files_are_unlabelled_if_the_settings_say_so(tmp_path):
    save(layouts.write_yolo(tmp_path, FRAMES) / "labels/train/plant_0000.txt", "")
    assert dataset_of(tmp_path).unlabeled == ()
    save(tmp_path / "dataset.yaml", {"unannotated": "unlabeled"})
    assert names(dataset_of(tmp_path).unlabeled) == [FIRST]


def test_a_yolo_photo_without_a_file_is_background_and_an_infrared_twin_is_left_out(tmp_path):
    (layouts.write_yolo(tmp_path, FRAMES) / "labels/train/plant_0000.txt").unlink()
    save(tmp_path / "dataset.yaml", {"unannotated": "background"})
    clean = dataset_of(tmp_path)
    assert FIRST in names(clean.train)
    save(tmp_path / "images/train" / f"{FRAMES[1].stem}_nir.png", 255 - FRAMES[1].photo[..., 1])
    assert dataset_of(tmp_path).model_dump(exclude={"findings"}) == clean.model_dump(exclude={"findings"})


def test_a_brush_painted_on_the_stored_photo_is_never_scrambled(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    layouts.write_label_studio(tmp_path, FRAMES, brush=True)
    for frame in FRAMES:
        save(tmp_path / "images" / frame.split / f"{frame.stem}.jpg", frame.photo, exif=exif)
    save(tmp_path / "dataset.yaml", {"mask_orientation": "upright"})
    assert "as it is stored" in refusal(tmp_path)
    (tmp_path / "dataset.yaml").unlink()
    assert np.array_equal(masks_of(tmp_path)[FIRST] > 0, np.rot90(FRAMES[0].mask, -1) > 0)
