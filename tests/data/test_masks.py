import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from tests.data import layouts
from tests.data.inspection import dataset_of, masks_of, pixels, refusal, said
from tests.data.layouts import COLORS, generate, save, true_counts, write_folders
from vinebench.data.findings import Findings
from vinebench.data.masks.classes import settle_classes
from vinebench.data.masks.raw import read_stored
from vinebench.data.masks.survey import survey
from vinebench.data.settings import Settings
from vinebench.media.mask_files import decode_mask, encode_mask

FRAMES = generate()
COUNTS = true_counts(FRAMES)
ENCODINGS = layouts.INDEX_ENCODINGS | layouts.COLOR_ENCODINGS
MASKS = arrays(np.uint8, st.tuples(st.integers(1, 6), st.integers(1, 6)), elements=st.integers(0, 3))


def _with_classes(folder, classes, **more):
    save(folder / "dataset.yaml", {"classes": classes, **more})
    return folder


def _by_color(dataset):
    nearest = [np.abs(COLORS.astype(int) - each.color).sum(axis=1).argmin() for each in dataset.classes]
    assert len(nearest) == 4
    return {layouts.NAMES[index]: count for index, count in zip(nearest, pixels(dataset).values(), strict=True)}


@pytest.mark.parametrize("encoding", layouts.INDEX_ENCODINGS)
def test_masks_of_values(tmp_path, encoding):
    write_folders(tmp_path, FRAMES, ENCODINGS[encoding])
    assert list(pixels(dataset_of(tmp_path)).values()) == list(COUNTS.values())
    assert pixels(dataset_of(_with_classes(tmp_path, layouts.NAMES))) == COUNTS


@pytest.mark.parametrize("encoding", [*layouts.COLOR_ENCODINGS, *layouts.LOSSY_ENCODINGS])
def test_masks_of_colours(tmp_path, encoding):
    lossy = encoding in layouts.LOSSY_ENCODINGS
    write_folders(tmp_path, FRAMES, (ENCODINGS | layouts.LOSSY_ENCODINGS)[encoding])
    inferred = dataset_of(tmp_path)
    stated = dataset_of(_with_classes(tmp_path, {name: list(color) for name, color in layouts.CLASSES.items()}))
    assert _by_color(inferred) == pytest.approx(COUNTS, rel=0.02 * lossy)
    assert pixels(stated) == pytest.approx(COUNTS, rel=0.02 * lossy)
    assert ("Snapped" in said(stated)) == lossy


@given(MASKS, st.sampled_from(list(ENCODINGS)), st.integers(1, 5))
def test_any_mask_is_read_back_from_any_encoding(tmp_path_factory, mask, encoding, scale):
    mask = np.kron(mask, np.ones((scale, scale), np.uint8))
    factor = {"16-bit, large values": 1000, "spread greys": 85}.get(encoding, 1)
    codes = COLORS.tolist() if encoding in layouts.COLOR_ENCODINGS else range(0, 4 * factor, factor)
    classes = dict(zip(layouts.NAMES, codes, strict=True))
    stored = read_stored(save(tmp_path_factory.getbasetemp() / "mask.png", ENCODINGS[encoding](mask)).read_bytes())
    surveys = [survey(stored)]
    legend = settle_classes(Settings(classes=classes), [], surveys, [], [], Findings())
    assert (legend.convert(stored, legend.reading(surveys)).indices == mask).all()


@given(arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9))), st.integers(1, 150))
def test_canonical_masks_keep_every_index(mask, classes):
    assert (decode_mask(encode_mask(mask, [(1, 2, 3)] * classes)) == mask).all()


BINARY = {
    "0 and 1": lambda mask: (mask > 0).astype(np.uint8),
    "0 and 255": lambda mask: (mask > 0) * np.uint8(255),
    "0 and 65535": lambda mask: (mask > 0) * np.uint16(65535),
    "1-bit": lambda mask: mask > 0,
    "black and white RGB": lambda mask: np.stack([(mask > 0) * np.uint8(255)] * 3, axis=2),
    "alpha alone": lambda mask: np.stack([mask * 0] * 3 + [(mask > 0) * np.uint8(255)], axis=2),
    "index in one channel": lambda mask: np.stack([(mask > 0).astype(np.uint8), mask * 0, mask * 0], axis=2),
    "smoothed": lambda mask: Image.fromarray(np.kron(mask > 0, np.full((3, 3), 255, np.uint8))).resize(
        mask.shape[::-1]
    ),
}


@pytest.mark.parametrize("encoding", [*BINARY, "JPEG"])
def test_two_classes(tmp_path, encoding):
    mask = "{split}/masks/{stem}.jpg" if encoding == "JPEG" else None
    dataset = dataset_of(write_folders(tmp_path, FRAMES, BINARY.get(encoding, BINARY["0 and 255"]), mask=mask))
    assert list(pixels(dataset).values()) == [COUNTS["background"], sum(COUNTS.values()) - COUNTS["background"]]


@pytest.mark.parametrize("encode", [lambda mask: mask, layouts.palette])
def test_255_is_ignored_beside_indices_even_in_a_mask_of_0_and_255(tmp_path, encode):
    frames = [FRAMES[0].with_mask((FRAMES[0].mask > 0) * 255), *FRAMES[1:]]
    dataset = dataset_of(write_folders(tmp_path, frames, encode))
    assert list(pixels(dataset).values()) == list(true_counts(frames).values())
    assert "255 is read as 'ignore'" in said(dataset)


def test_masks_of_0_and_1_mixed_with_masks_of_0_and_255_are_asked_about(tmp_path):
    write_folders(tmp_path, [f.with_mask((f.mask > 0) * (1, 255)[i % 2]) for i, f in enumerate(FRAMES)])
    assert "Either 255 is a class" in refusal(tmp_path)
    dataset = dataset_of(_with_classes(tmp_path, {"soil": 0, "plant": [1, 255]}))
    assert pixels(dataset)["plant"] == sum(COUNTS.values()) - COUNTS["background"]


def test_palettes_that_disagree_are_asked_about(tmp_path):
    write_folders(tmp_path, FRAMES, layouts.palette)
    write_folders(tmp_path, FRAMES[:3], lambda mask: layouts.palette(mask, COLORS // 2))
    assert "Either the indices are the classes or the colours are" in refusal(tmp_path)
    assert pixels(dataset_of(_with_classes(tmp_path, dict(enumerate(layouts.NAMES))))) == COUNTS


def test_a_stated_colour_that_contradicts_the_palette_is_asked_about(tmp_path):
    classes = [{"name": name, "value": i, "color": COLORS[-i].tolist()} for i, name in enumerate(layouts.NAMES)]
    assert "different classes" in refusal(_with_classes(write_folders(tmp_path, FRAMES, layouts.palette), classes))


@pytest.mark.parametrize("encoding", ["grey", "RGB"])
def test_a_class_of_thin_lines_survives(tmp_path, encoding):
    frames = [frame.with_mask(np.where(np.arange(96) == 5, 3, frame.mask % 3)) for frame in FRAMES]
    dataset = dataset_of(write_folders(tmp_path, frames, ENCODINGS[encoding]))
    assert sorted(pixels(dataset).values()) == sorted(true_counts(frames).values())


def test_an_edge_never_becomes_a_third_class(tmp_path):
    colors = np.uint8([(0, 0, 0), (255, 255, 0), (160, 60, 0)])
    picture = colors[np.repeat([0, 1, 0, 2], 24)][None].repeat(72, axis=0)
    picture[:, 23] = (120, 120, 0)
    write_folders(tmp_path, FRAMES, lambda _: picture)
    _with_classes(tmp_path, dict(zip("abc", colors.tolist(), strict=True)))
    assert masks_of(tmp_path)["plant_0000.jpg"][0].tolist() == np.repeat([0, 1, 0, 2], 24).tolist()


@pytest.mark.parametrize(("encoding", "missing"), [("RGB", "#283cfa"), ("JPEG", "far from every"), ("grey", "value 3")])
def test_a_class_that_the_list_lacks_is_refused(tmp_path, encoding, missing):
    write_folders(tmp_path, FRAMES, (ENCODINGS | layouts.LOSSY_ENCODINGS)[encoding])
    classes = [{"name": layouts.NAMES[i], "value": i, "color": COLORS[i].tolist()} for i in range(3)]
    assert missing in refusal(_with_classes(tmp_path, classes))


def test_indices_saved_as_jpeg_are_refused(tmp_path):
    assert "JPEG" in refusal(write_folders(tmp_path, FRAMES, mask="{split}/masks/{stem}.jpg"))
    assert "JPEG" in refusal(_with_classes(tmp_path, dict(enumerate(layouts.NAMES))))


def test_all_faulty_files_are_listed_at_once(tmp_path):
    write_folders(tmp_path, FRAMES)
    faulty = ["train/images/plant_0000.jpg", "train/masks/plant_0010.png", "unlabeled/a.jpg"]
    for name in faulty:
        whole = (tmp_path / name).read_bytes() if "plant" in name else b""
        save(tmp_path / name, whole[: len(whole) * 2 // 3])
    save(tmp_path / "train/masks/plant_0020.png", FRAMES[2].mask[1:])
    save(tmp_path / "test/masks/plant_0080.png", FRAMES[8].mask.T)
    save(tmp_path / "train/masks/plant_0030.png", FRAMES[3].mask + 4)
    message = refusal(_with_classes(tmp_path, dict(enumerate(layouts.NAMES))))
    assert all(name in message for name in [*faulty, "plant_0020.png", "plant_0030.png", "plant_0080.png", "6 errors"])


@pytest.mark.parametrize("encode", [lambda mask: mask, lambda mask: np.stack([mask, mask * 97, mask * 41], axis=2)])
def test_the_limit_on_classes(tmp_path, encode):
    def striped(count):
        stripes = np.kron(np.arange(192).reshape(12, 16) % count, np.ones((6, 6)))
        return write_folders(tmp_path, [frame.with_mask(stripes) for frame in FRAMES], encode)

    assert "limit is 150 classes" in refusal(striped(151))
    assert len(dataset_of(striped(150)).classes) == 150


def test_a_photo_given_as_a_mask_is_refused(tmp_path):
    save(write_folders(tmp_path, FRAMES) / "train/masks/plant_0000.png", FRAMES[0].photo)
    assert "plant_0000.png: This holds thousands of values" in refusal(tmp_path)
