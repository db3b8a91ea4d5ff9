import base64
import io
import shutil
from functools import partial

import numpy as np
import pytest
from PIL import Image

from tests.data import layouts
from tests.data.inspection import dataset_of, masks_of, names, pixels, refusal, said
from tests.data.layouts import generate, save, true_counts, write_coco, write_folders, write_unsplit
from vinebench.data.prepare import prepare
from vinebench.data.settings import settings_text
from vinebench.values import digest

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

FRAMES = generate()
EXACT = {
    "cvat": layouts.write_cvat,
    "roboflow": layouts.write_roboflow,
    "coco runs": partial(write_coco, form="runs"),
    "coco compressed": partial(write_coco, form="compressed"),
    "cvat brush": partial(layouts.write_cvat_xml, brush=True),
    "label studio brush": partial(layouts.write_label_studio, brush=True),
    "cityscapes": layouts.write_cityscapes,
    "camvid": layouts.write_camvid,
    "nnunet": layouts.write_nnunet,
    "a folder for each class": layouts.write_class_folders,
    "a file for each class": partial(layouts.write_class_folders, mask="{split}/masks/{stem}_{name}.png"),
}
DRAWN = {
    "coco": write_coco,
    "coco from roboflow": partial(write_coco, images="{split}", file="{split}/_annotations.coco.json"),
    "coco with one folder": partial(write_coco, images="images", file="{split}.json"),
    "labelme": layouts.write_labelme,
    "cvat xml": layouts.write_cvat_xml,
    "label studio": layouts.write_label_studio,
    "yolo": layouts.write_yolo,
    "yolo with dataset.yaml": partial(layouts.write_yolo, settings="dataset.yaml"),
}
WRITERS = {"folders": write_folders, **EXACT, **DRAWN}


@pytest.mark.parametrize("layout", [*EXACT, *DRAWN])
def test_every_tool_gives_the_same_counts_and_splits(tmp_path, layout):
    dataset = dataset_of(WRITERS[layout](tmp_path, FRAMES))
    assert pixels(dataset) == pytest.approx(true_counts(FRAMES), rel=0 if layout in EXACT else 0.02)
    assert [name[:10] for name in names(dataset.test)] == [frame.stem for frame in FRAMES[8:]]
    assert not said(dataset, "warning")


@pytest.mark.parametrize("layout", WRITERS)
def test_the_written_settings_give_the_same_samples(tmp_path, layout):
    prepared = prepare(str(WRITERS[layout](tmp_path / "data", FRAMES)))
    path = tmp_path / "elsewhere" / "dataset.yaml"
    again = dataset_of(save(path, settings_text(prepared.settings, prepared.root, path)))
    assert again.model_dump(exclude={"findings"}) == prepared.dataset.model_dump(exclude={"findings"})


@pytest.mark.parametrize("layout", WRITERS)
def test_marks_line_ends_litter_and_a_move_change_nothing(tmp_path, layout):
    clean = dataset_of(WRITERS[layout](tmp_path / "clean", FRAMES))
    moved = shutil.copytree(tmp_path / "clean", tmp_path / "Käse [1]" / "año 2")
    for path in list(moved.rglob("*.*")):
        if path.suffix in (".txt", ".csv", ".json", ".yaml"):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        for litter in (f"._{path.name}", ".DS_Store", "Thumbs.db", "notes.txt", f"__MACOSX/{path.name}"):
            save(path.parent / litter, "not an image")
    assert digest(dataset_of(moved.parent)) == digest(clean)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{split}/{stem}.jpg", "labels/{split}/{stem}.png"),
        ("{split}_images/{stem}.JPG", "{split}_masks/{stem}_mask.png"),
        ("{split}/{stem}.jpg", "{split}/{stem}_mask.png"),
        ("{split}/{stem}.jpg", "{split}/{stem}.png"),
        ("{split}/color_{stem}.png", "{split}/gt_{stem}.png"),
        ("{split}/raw/row 1. {stem}.v2.jpg", "{split}/Ground Truth/row 1. {stem}.v2.jpg.png"),
        ("{split}/images/DSC {stem}.jpg", "{split}/annotations/{stem}_manual1.png"),
        ("{split}/images/{stem}.jpg", "{split}/by Ana/{stem}.png"),
        ("segmentation/{split}/images/{stem}.jpg", "segmentation/{split}/masks/img/{stem}.png"),
        ("{split}/images/low_visibility/{stem}.jpg", "{split}/masks/low_visibility/{stem}.png"),
        ("{split}/images/instance_{stem}.jpg", "{split}/masks/{stem}.png"),
        ("{split}/{stem}/image_1.jpg", "{split}/{stem}/mask_1.png"),
    ],
)
def test_plain_folders_as_people_arrange_them(tmp_path, image, mask):
    prepared = prepare(str(write_folders(tmp_path, FRAMES, image=image, mask=mask)))
    dataset = prepared.dataset
    found = {sample.name: sample.masks["default"].counts for sample in (*dataset.train, *dataset.val, *dataset.test)}
    assert found == {
        image.format(**vars(f)).removeprefix("segmentation/"): tuple(np.bincount(f.mask.ravel())) for f in FRAMES
    }
    assert (len(dataset.test), dataset.unlabeled) == (3, ())


def test_orphans_are_listed_and_shift_nothing(tmp_path):
    write_unsplit(tmp_path, FRAMES)
    (tmp_path / "images/plant_0000.jpg").unlink()
    (tmp_path / "masks/plant_0050.png").unlink()
    dataset = dataset_of(tmp_path)
    assert names(dataset.unlabeled) == ["plant_0050.jpg"]
    assert "masks/plant_0000.png" in said(dataset, "warning")
    assert "images/plant_0050.jpg" in said(dataset, "warning")
    assert all((mask == FRAMES[int(name[6:9])].mask).all() for name, mask in masks_of(tmp_path).items())


@pytest.mark.parametrize(
    ("second", "labelsets"),
    [
        ("labels/{stem}.png", {"masks", "labels"}),
        ("masks_v2/{stem}.png", {"masks", "v2"}),
        ("corrected/{stem}.png", {"masks", "corrected"}),
        ("masks/{stem}_gt.png", {"default", "gt"}),
    ],
)
def test_two_sources_of_masks_are_two_label_sets(tmp_path, second, labelsets):
    write_unsplit(tmp_path, FRAMES)
    write_folders(tmp_path, FRAMES, lambda mask: mask % 3, "images/{stem}.jpg", second)
    dataset = dataset_of(tmp_path)
    assert set(dataset.labelsets) == labelsets
    assert sorted(pixels(dataset, each)["class_3"] for each in labelsets) == [0, true_counts(FRAMES)["stem"]]


def test_batches_of_masks_are_one_label_set_and_depth_is_not_one(tmp_path):
    for batch, frames in (("monday", FRAMES[:5]), ("friday", FRAMES[5:])):
        write_folders(tmp_path, frames, image="images/{stem}.jpg", mask=f"masks/{batch}/{{stem}}.png")
    for frame in FRAMES:
        save(tmp_path / "depth" / f"{frame.stem}.png", frame.photo[..., 0])
    dataset = dataset_of(tmp_path)
    assert (dataset.labelsets, dataset.unlabeled) == (("default",), ())
    assert "depth (11)" in said(dataset, "warning")


def test_two_layouts_are_named_and_one_can_be_chosen(tmp_path):
    write_coco(write_folders(tmp_path, FRAMES), FRAMES, images="{split}/images")
    assert all(layout in refusal(tmp_path) for layout in ("'folders'", "'coco'"))
    save(tmp_path / "dataset.yaml", "layout: coco")
    assert dataset_of(tmp_path).class_names == layouts.NAMES


def test_cvat_frames_without_a_mask_are_unlabelled(tmp_path):
    dataset = dataset_of(layouts.write_cvat(tmp_path, FRAMES[2:], unlabeled=FRAMES[:2], subsets=False))
    assert names(dataset.unlabeled) == ["plant_0000.jpg", "plant_0010.jpg"]
    assert dataset.class_names == ["fruit", "background", "leaf", "stem"]


def test_cvat_without_its_images_says_so(tmp_path):
    shutil.rmtree(layouts.write_cvat(tmp_path, FRAMES) / "JPEGImages")
    assert "includes its images" in refusal(tmp_path)


def test_labelme_shapes(tmp_path):
    layouts.write_labelme(tmp_path, FRAMES)
    patch = io.BytesIO()
    Image.fromarray(np.eye(3, dtype=np.uint8)).save(patch, "PNG")
    shapes = [
        {"label": "leaf", "shape_type": "rectangle", "points": [[30, 20], [-5, 0]]},
        {"label": "fruit", "shape_type": "rectangle", "points": [[10, 10], [20, 30]]},
        {"label": "__ignore__", "shape_type": "circle", "points": [[60, 40], [70, 40]]},
        {"label": "stem", "shape_type": "mask", "points": [[94, 0], [96, 2]]},
        {"label": "stem", "shape_type": "line", "points": [[10, 60], [50, 60]]},
    ]
    shapes[3]["mask"] = base64.b64encode(patch.getvalue()).decode()
    save(tmp_path / "train/plant_0000.json", layouts.labelme_file(FRAMES[0]) | {"shapes": shapes})
    assert dataset_of(tmp_path).class_names == ["background", "fruit", "leaf", "stem"]
    mask = masks_of(tmp_path)["plant_0000.jpg"]
    assert [(mask == 1).sum(), (mask == 2).sum(), (mask[:3] == 3).sum(), (mask[:, 30] == 3).sum()] == [200, 500, 2, 10]
    assert (mask == 255).sum() == pytest.approx(314, abs=8)


def test_a_yolo_row_of_five_fields_is_a_box(tmp_path):
    save(layouts.write_yolo(tmp_path, FRAMES) / "labels/train/plant_0000.txt", "0 0.5 0.5 0.25 0.5\n")
    assert np.argwhere(masks_of(tmp_path)["plant_0000.jpg"] == 1)[[0, -1]].tolist() == [[18, 36], [53, 59]]
    assert "plant_0000.txt" in said(dataset_of(tmp_path), "warning")
    save(tmp_path / "dataset.yaml", "boxes: ignore")
    assert (masks_of(tmp_path)["plant_0000.jpg"] == 255).sum() == 36 * 24
    (tmp_path / "dataset.yaml").unlink()
    for path in tmp_path.glob("labels/*/*.txt"):
        save(path, "0 0.5 0.5 0.25 0.5\n")
    assert "detection" in refusal(tmp_path)


def test_many_coco_images_without_annotations_are_asked_about(tmp_path):
    content = layouts.coco_file(FRAMES[:8])
    content["annotations"] = content["annotations"][:12]
    save(write_coco(tmp_path, FRAMES) / "annotations/instances_train.json", content)
    assert "unannotated: background" in refusal(tmp_path)
    for choice, unlabeled in (("background", 0), ("unlabeled", 4)):
        save(tmp_path / "dataset.yaml", {"unannotated": choice})
        assert len(dataset_of(tmp_path).unlabeled) == unlabeled


def test_an_image_listed_in_two_splits_is_only_tested(tmp_path):
    write_coco(tmp_path, FRAMES, images="images")
    save(tmp_path / "annotations/instances_train.json", layouts.coco_file(FRAMES[:9]))
    dataset = dataset_of(tmp_path)
    assert "plant_0080.jpg" in set(names(dataset.test)) - set(names(dataset.train + dataset.val))
    assert "plant_0080.jpg" in said(dataset, "warning")


@pytest.mark.parametrize(
    ("layout", "file", "content", "message"),
    [
        ("labelme", "train/plant_0000.json", '{"version": "5", "sha', "not valid JSON"),
        ("labelme", "train/plant_0000.json", '{"shapes": [{"label": "leaf"}]}', "'points'"),
        ("coco", "annotations/instances_test.json", '{"images": [], "annotations": [', "not valid JSON"),
        ("coco", "annotations/instances_test.json", '{"info": {}, "images": [{"id": 1, "file_name"', "not valid JSON"),
        ("yolo", "labels/train/plant_0000.txt", "\n7 0 0 1 1 0 1", "Line 2 has the class 7"),
        ("yolo", "labels/train/plant_0000.txt", "0 10 10 50 10 50 50", "from 0 to 1"),
        ("labelme", "train/plant_0000.json", '{"shapes": [{"label": "Blätter"}]}'.encode("cp1252"), "UTF-8"),
        ("cvat xml", "annotations.xml", '<annotations><image name="a.jpg"><poly', "not valid XML"),
        ("label studio", "project-3.json", '[{"data": {}, "annotations": [{"result": [{"value"', "not valid JSON"),
        ("cvat", "labelmap.txt", "leaf:0;200;0::", "Line 1"),
        ("roboflow", "train/_classes.csv", "Pixel Value, Class", "no class"),
        ("cvat", "labelmap.txt", "leaf 0,0,0", "Line 1"),
        ("cvat", "labelmap.txt", "Blätter:0,0,0::".encode("cp1252"), "UTF-8"),
        ("roboflow", "train/_classes.csv", "Pixel Value, Class\nleaf", "Line 2"),
    ],
)
def test_a_damaged_annotation_is_named(tmp_path, layout, file, content, message):
    save(WRITERS[layout](tmp_path, FRAMES) / file, content)
    assert file in refusal(tmp_path)
    assert message in refusal(tmp_path)
