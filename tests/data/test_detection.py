"""Which files of a folder are masks, lists of classes and lists of splits, and which formats are refused."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFilter

from tests.data import layouts
from tests.data.inspection import dataset_of, masks_of, names, pixels, refusal, said
from tests.data.layouts import COLORS, NAMES, generate, save, true_counts, write_folders, write_unsplit
from vinebench.data.conversion import AnnotatedImage
from vinebench.data.cvat_archive import cvat_archive
from vinebench.output_folder import journal_of

FRAMES = generate(train=6, test=2, size=(48, 64))
COUNTS = true_counts(FRAMES)
OBJECT_IDS = np.kron(np.arange(192).reshape(12, 16), np.ones((4, 4))).astype(np.uint16)
IMAGES = "images/{stem}.jpg"


def white(mask):
    return (mask > 0) * np.uint8(255)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("via.json", {"a.jpg1": {"regions": [{"shape_attributes": {}}]}}, "VIA"),
        ("via.csv", "filename,region_shape_attributes", "VIA"),
        ("ann/plant_0000.jpg.json", {"objects": [{"classTitle": "leaf"}]}, "Supervisely"),
        ("annotations.xml", '<annotations><track id="0"/></annotations>', "CVAT for video"),
        ("default.json", {"items": [{"annotations": [{"label_id": 0}]}]}, "Datumaro"),
        ("min.json", [{"image": "a.jpg", "label": [{"polygonlabels": ["leaf"]}]}], "JSON-MIN"),
        ("masks/task-1-annotation-1-by-1-tag-leaf-0.png", FRAMES[0].mask, "Label Studio"),
        ("Annotations/plant_0000.xml", "<annotation><bndbox></bndbox></annotation>", "VOC boxes"),
        ("export.zip", "PK", "Unpack"),
    ],
)
def test_other_formats_are_refused_by_name(tmp_path, file, content, message):
    save(tmp_path / "images/plant_0000.jpg", FRAMES[0].photo)
    save(tmp_path / file, content)
    assert message in refusal(tmp_path) and file in refusal(tmp_path)


def test_panoptic_ids_are_never_classes_and_do_not_stand_in_the_way(tmp_path):
    write_folders(tmp_path, FRAMES, lambda mask: COLORS[mask], IMAGES, "annotations/panoptic_all/{stem}.png")
    segments = [{"file_name": f"{frame.stem}.png", "segments_info": []} for frame in FRAMES]
    save(tmp_path / "annotations/panoptic_all.json", {"images": [], "annotations": segments})
    assert "COCO panoptic" in refusal(tmp_path)
    dataset = dataset_of(layouts.write_coco(tmp_path, FRAMES, "runs", "images"))
    assert pixels(dataset) == COUNTS and "COCO panoptic" in said(dataset, "warning")


def test_annotations_without_their_images_say_where_those_are(tmp_path):
    for frame in FRAMES:
        save(tmp_path / f"{frame.stem}.json", layouts.labelme_file(frame) | {"imageData": "AAAA"})
    assert "imageData" in refusal(tmp_path)


@pytest.mark.parametrize(
    "other",
    ["leaf_instances/{stem}.png", "visibility/{stem}.png", "semantics/{stem}_inst.png", "images/{stem}_viz.jpg"],
)
def test_instance_and_visibility_maps_are_no_label_sets(tmp_path, other):
    write_folders(tmp_path, FRAMES, image=IMAGES, mask="semantics/{stem}.png")
    dataset = dataset_of(write_folders(tmp_path, FRAMES, lambda mask: mask * 7, IMAGES, other))
    assert (dataset.labelsets, dataset.unlabeled, said(dataset, "warning")) == (("default",), (), "")
    assert list(pixels(dataset).values()) == list(COUNTS.values())


@pytest.mark.parametrize(
    "twin", ["images/nir/{stem}.png", "images/{stem}_NIR.png", "images/depth_{stem}.png", "unlabeled/depth/x{stem}.png"]
)
def test_infrared_and_depth_twins_are_not_unlabelled_images(tmp_path, twin):
    write_unsplit(tmp_path, FRAMES)
    for frame, other in zip(FRAMES, generate(seed=1, size=(48, 64)), strict=False):
        save(tmp_path / twin.format(stem=frame.stem), other.photo[..., 0])
    save(tmp_path / "unlabeled/sowing_depth_trial/a.jpg", generate(seed=2)[0].photo)
    dataset = dataset_of(tmp_path)
    assert (names(dataset.unlabeled), dataset.withheld, dataset.color) == (["a.jpg"], (), True)
    assert "infrared or depth" in said(dataset, "warning")


def test_one_of_several_bands_must_be_chosen_and_labelled_twins_share_a_split(tmp_path):
    others = [replace(f, photo=g.photo) for f, g in zip(FRAMES, generate(seed=1, size=(48, 64)), strict=False)]
    for band, frames in (("nir", FRAMES), ("red", others)):
        write_folders(tmp_path / "a", frames, image=f"images/{{stem}}_{band}.png", mask="masks/{stem}.png")
    assert "plant_0000_red.png" in refusal(tmp_path / "a")
    save(tmp_path / "a/dataset.yaml", {"skip": "*_red.png"})
    assert list(pixels(dataset_of(tmp_path / "a")).values()) == list(COUNTS.values())
    for band, frames in (("nir", FRAMES), ("rgb", others)):
        write_folders(tmp_path / "b", frames, image=f"{band}/images/{{stem}}.jpg", mask=f"{band}/masks/{{stem}}.png")
    dataset = dataset_of(tmp_path / "b")
    assert not set(names(dataset.train)) & set(names(dataset.val + dataset.test))


@pytest.mark.parametrize("encode", [white, lambda mask: COLORS[mask], lambda mask: OBJECT_IDS])
def test_label_sets_of_different_kinds_are_refused_before_all_are_decoded(tmp_path, monkeypatch, encode):
    write_folders(write_unsplit(tmp_path, FRAMES), FRAMES, encode, IMAGES, "plant_masks/{stem}.png")
    with monkeypatch.context() as patch:
        patch.delattr(AnnotatedImage, "load")
        advice = refusal(tmp_path).split("`")[1]
    save(tmp_path / "dataset.yaml", advice)
    assert list(pixels(dataset_of(tmp_path)).values()) == list(COUNTS.values())


def test_black_and_white_masks_of_the_same_objects_are_label_sets(tmp_path):
    for name, shift in (("ana", 0), ("ben", 2)):
        moved = [frame.with_mask(np.roll(frame.mask, shift)) for frame in FRAMES]
        write_folders(tmp_path, moved, white, IMAGES, f"masks/{name}/{{stem}}.png")
    assert dataset_of(tmp_path).labelsets == ("ana", "ben")
    write_folders(tmp_path, FRAMES, lambda mask: white(mask == 0), IMAGES, "masks/soil/{stem}.png")
    assert "each class" in refusal(tmp_path)


@pytest.mark.parametrize(
    "codes",
    [
        np.uint8([0, 100, 101, 200]),
        np.uint8([0, 253, 254, 120]),
        np.uint8([(0, 0, 0), (0, 200, 0), (0, 201, 0), (9, 9, 250)]),
    ],
)
def test_close_values_in_crisp_masks_are_separate_classes(tmp_path, codes):
    dataset = dataset_of(write_folders(tmp_path, FRAMES, lambda mask: codes[mask]))
    assert sorted(pixels(dataset).values()) == sorted(COUNTS.values())
    assert "look almost the same" in said(dataset, "warning")


def test_a_close_value_that_the_list_lacks_is_refused(tmp_path):
    write_folders(tmp_path, FRAMES, lambda mask: np.uint8([0, 100, 101, 200])[mask])
    assert "value 101" in refusal(save(tmp_path / "dataset.yaml", {"classes": {"a": 0, "b": 100, "c": 200}}))


@pytest.mark.parametrize("blur", [ImageFilter.BoxBlur(1), ImageFilter.GaussianBlur(0.7), ImageFilter.GaussianBlur(1.2)])
def test_smoothed_straight_edges_are_no_classes(tmp_path, blur):
    mask = np.pad(np.full((24, 30), 255, np.uint8), ((12, 12), (14, 20)))
    dataset = dataset_of(write_folders(tmp_path, FRAMES, lambda _: Image.fromarray(mask).filter(blur)))
    assert pixels(dataset) == pytest.approx({"class_0": 8 * 2352, "class_255": 8 * 720}, rel=0.02)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("_classes.csv", "Pixel Value; Class\n0; background\n1; leaf\n2; fruit\n3; stem"),
        ("_classes.csv", "Classes\n\nClass,Pixel Value,Note\nstem,3,a\nleaf,1,b\nfruit,2,\nbackground,0,\n,,"),
        ("labelmap.txt", "background:::\nleaf:::\nfruit:::\nstem:::"),
        ("class_names.txt", "__ignore__\n_background_\nleaf\nfruit\nstem"),
    ],
)
def test_lists_of_classes(tmp_path, file, text):
    save(write_folders(tmp_path, FRAMES) / file, text)
    assert pixels(dataset_of(tmp_path)) == COUNTS


@pytest.mark.parametrize(
    ("file", "line"), [("label_names.txt", "{name}"), ("_classes.csv", "{index},{name}"), ("labelmap.txt", "{name}:::")]
)
def test_lists_that_number_the_classes_differently_each_serve_their_own_masks(tmp_path, file, line):
    for number, frame in enumerate(FRAMES):
        order, folder = np.roll(np.arange(4), number), tmp_path / f"{frame.stem}_json"
        save(folder / "img.png", frame.photo)
        save(folder / "label.png", np.argsort(order).astype(np.uint8)[frame.mask])
        save(folder / "label_viz.png", frame.photo // 2)
        save(folder / file, "\n".join(line.format(index=i, name=NAMES[n]) for i, n in enumerate(order)))
    dataset = dataset_of(tmp_path)
    assert (pixels(dataset), dataset.unlabeled) == (COUNTS, ())


def test_ignored_pixels_come_back_from_a_cvat_archive(tmp_path):
    classes = dataset_of(layouts.write_roboflow(tmp_path / "first", FRAMES)).classes
    masks = {f"{frame.stem}.jpg": np.where(frame.mask == 3, 255, frame.mask) for frame in FRAMES}
    photos = [path.read_bytes() for path in sorted(tmp_path.rglob("*.jpg"), key=lambda path: path.name)]
    archive = save(tmp_path / "a.zip", cvat_archive(classes, zip(masks, photos, masks.values(), strict=True), ""))
    shutil.unpack_archive(archive, tmp_path / "second")
    assert all((mask == masks[name]).all() for name, mask in masks_of(tmp_path / "second").items())


@pytest.mark.parametrize(
    "files",
    [
        {"train_test_split.yaml": "train: [0, 20]\nval: [030]\ntest: [010, 70]"},
        {"meta/split.json": {"splits": {"validation": ["plant_0030"], "test_ids": ["plant_0010.jpg", "plant_0070"]}}},
        {"val_ids.txt": "30", "test.lst": "10\n70"},
        {"val.txt": "images/plant_0030.jpg masks/plant_0030.png", "test.csv": "image\nplant_0010\nplant_0070"},
        {"info.csv": "n;file;set\n1;plant_0010.jpg;Test\n2;plant_0030.jpg;val\n3;plant_0070.jpg;test"},
        {"split.txt": "plant_0010 test\nplant_0030 val\nplant_0070 test"},
    ],
)
def test_files_that_state_splits_are_read(tmp_path, files):
    for file, content in files.items():
        save(tmp_path / file, content)
    save(tmp_path / "quality.csv", "plant_0000.jpg,valid\nplant_0020.jpg,valid")
    dataset = dataset_of(write_unsplit(tmp_path, FRAMES))
    assert (names(dataset.val), names(dataset.test)) == (["plant_0030.jpg"], ["plant_0010.jpg", "plant_0070.jpg"])


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("splits.xlsx", "PK"),
        ("test.txt", "birch\nelm"),
        ("split.yaml", "train: [0, 1]\ntest: [10]"),
        ("folds.json", [{}]),
    ],
)
def test_split_files_that_cannot_be_read_are_named(tmp_path, file, content):
    save(write_unsplit(tmp_path, FRAMES[1:]) / file, content)
    assert f"were not read, since no list of this dataset's images was found in them: {file}" in said(
        dataset_of(tmp_path)
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
@pytest.mark.parametrize(
    "paths",
    [
        {"train": "images/june", "val": ["images/july"], "test": "images/august"},
        {"path": "../datasets/x", "train": "../images/june", "val": "./held.txt", "test": "C:\\x\\images\\august\\"},
        {"train": "images", "val": "/content/x/images/july", "test": "images/august"},
    ],
)
def test_the_splits_of_a_yolo_export_are_kept(tmp_path, paths):
    months = ["june"] * 6 + ["july", "august"]
    layouts.write_yolo(tmp_path, [replace(frame, split=month) for frame, month in zip(FRAMES, months, strict=True)])
    save(tmp_path / "data.yaml", paths | {"names": NAMES[1:]})
    save(tmp_path / "held.txt", "./images/july/plant_0060.jpg")
    dataset = dataset_of(tmp_path)
    assert (names(dataset.val), names(dataset.test)) == (["plant_0060.jpg"], ["plant_0070.jpg"])


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_a_yolo_export_that_validates_on_its_training_images_gets_a_real_split(tmp_path):
    save(
        layouts.write_yolo(tmp_path, FRAMES) / "data.yaml",
        {"train": "images/train", "val": "images/train", "names": NAMES[1:]},
    )
    dataset = dataset_of(tmp_path)
    assert [len(dataset.train), len(dataset.val), len(dataset.test)] == [5, 1, 2]


def write_second_round(folder, frames):
    """CVAT's export of two more frames. It lists the classes in another order than the first round."""
    layouts.write_cvat(folder / "round2", [replace(frame, split="train") for frame in frames], subsets=False)


@pytest.mark.parametrize("write", [write_folders, layouts.write_roboflow])
def test_a_second_round_from_cvat_does_not_renumber_the_first(tmp_path, write):
    write(tmp_path, FRAMES[2:])
    if write is write_folders:
        save(tmp_path / "class_names.txt", "\n".join(NAMES))
    write_second_round(tmp_path, FRAMES[:2])
    assert pixels(dataset_of(tmp_path)) == COUNTS


def test_masks_with_no_list_are_not_numbered_by_the_label_map_of_a_second_round(tmp_path):
    write_second_round(write_folders(tmp_path, FRAMES[2:]), FRAMES[:2])
    assert "round2/labelmap.txt" in refusal(tmp_path)
    colors = [[90, 90, 90], *COLORS[1:].tolist()]
    classes = [{"name": name, "value": index, "color": colors[index]} for index, name in enumerate(NAMES)]
    save(tmp_path / "dataset.yaml", {"classes": classes})
    assert pixels(dataset_of(tmp_path)) == COUNTS


def test_a_table_with_a_huge_cell_is_named_as_unread(tmp_path):
    save(write_unsplit(tmp_path, FRAMES) / "train.csv", "id,runs\nplant_0000," + "1 2 " * 40_000)
    assert "train.csv" in said(dataset_of(tmp_path), "warning")


def test_a_comment_in_a_list_of_names_is_no_class(tmp_path):
    save(write_folders(tmp_path, FRAMES) / "class_names.txt", "\n".join(["# in index order", *NAMES]))
    assert pixels(dataset_of(tmp_path)) == COUNTS


def test_predictions_inside_the_dataset_are_named(tmp_path):
    write_unsplit(tmp_path, FRAMES[2:])
    write_folders(tmp_path, FRAMES[:2], image=IMAGES, mask="out/masks/{stem}.png")
    save(journal_of(tmp_path / "out", "predict"), "")
    assert "`vinebench predict` wrote to out/masks" in said(dataset_of(tmp_path), "warning")
