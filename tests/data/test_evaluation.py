import numpy as np
import pytest

from tests.data import layouts
from tests.data.layouts import generate, save, write_folders
from vinebench.data.prepare import prepare
from vinebench.errors import UserError
from vinebench.media.mask_files import encode_mask
from vinebench.scoring.evaluation import evaluate

FRAMES = generate()
TESTED = FRAMES[8:]
TRUTH = np.array([frame.mask for frame in TESTED])
GUESS = np.roll(TRUTH, 3, axis=2)
NAMED = [
    {"name": name, "value": index, "color": layouts.COLORS[index].tolist()} for index, name in enumerate(layouts.NAMES)
]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = write_folders(tmp_path_factory.mktemp("data"), FRAMES)
    return prepare(str(save(folder / "dataset.yaml", {"classes": NAMED})))


def _predict(folder, masks, encode=lambda mask: mask, name="{}.png"):
    for frame, mask in zip(TESTED, masks, strict=False):
        save(folder / name.format(frame.stem), encode(mask))
    return folder


@pytest.mark.parametrize(
    ("encode", "name"),
    [
        (lambda mask: encode_mask(mask, layouts.COLORS.tolist()), "masks/{}.png"),
        (lambda mask: encode_mask(mask, layouts.COLORS.tolist()), "masks/test/images/{}.png"),
        (lambda mask: layouts.palette(mask, layouts.COLORS[::-1] // 3), "{}.png"),
        (lambda mask: layouts.palette(mask, layouts.COLORS[[0, 2, 3, 1]] // np.uint8([[1], [1], [2], [2]])), "{}.png"),
        (layouts.COLOR_ENCODINGS["renumbered palettes"], "{}.png"),
        (layouts.COLOR_ENCODINGS["RGB"], "{}_mask.png"),
        (lambda mask: mask, "{}_pred.png"),
        (lambda mask: mask.astype(np.int32), "{}.jpg.tif"),
    ],
)
def test_any_form_gives_the_scores_of_the_definitions(tmp_path, prepared, encode, name):
    total = evaluate(_predict(tmp_path, GUESS, encode, name), prepared).scores.total
    recalls = [[(guess[truth == c] == c).mean() for truth, guess in zip(TRUTH, GUESS, strict=True)] for c in range(4)]
    overlaps = [((c == TRUTH) & (c == GUESS)).sum() / ((c == TRUTH) | (c == GUESS)).sum() for c in range(4)]
    assert total["pixel_accuracy"] == pytest.approx(100 * (TRUTH == GUESS).mean())
    assert (total["msa"], total["miou"]) == pytest.approx((100 * np.mean(recalls), 100 * np.mean(overlaps)))


@pytest.mark.parametrize(
    ("value", "encode"),
    [
        (255, np.copy),
        (9, np.copy),
        (200, np.copy),
        (4, np.uint8([*layouts.COLORS, (0, 100, 0)]).__getitem__),
        (255, layouts.palette),
        (4, np.uint8([*layouts.COLORS, (255, 255, 0)]).__getitem__),
    ],
)
def test_pixels_of_no_class_count_as_wrong(tmp_path, prepared, value, encode):
    done = evaluate(_predict(tmp_path, np.where(TRUTH == 2, value, TRUTH), encode), prepared)
    assert done.unclassified == (TRUTH == 2).sum()
    assert done.scores.total["pixel_accuracy"] == pytest.approx(100 * (TRUTH != 2).mean())
    assert done.scores.total["miou"] == 75


def test_missing_and_misshapen_masks_are_all_listed(tmp_path, prepared):
    with pytest.raises(UserError, match=r"(?s)plant_0100\.jpg.*plant_0080\.png: It is 96×71"):
        evaluate(_predict(tmp_path, [TRUTH[0, 1:], TRUTH[1]]), prepared)


def test_the_values_of_the_datasets_own_masks(tmp_path):
    binary = prepare(str(write_folders(tmp_path / "binary", FRAMES, lambda mask: mask > 0)))
    for white in (1, 255):
        folder = _predict(tmp_path / "out", (TRUTH > 0) * np.uint8(white))
        assert evaluate(folder, binary).scores.total["miou"] == 100
    shifted = prepare(str(write_folders(tmp_path / "shifted", FRAMES, lambda mask: mask + 1)))
    assert evaluate(_predict(folder, TRUTH + 1), shifted).scores.total["miou"] == 100
    with pytest.raises(UserError, match="--numbering"):
        evaluate(_predict(folder, TRUTH.clip(0, 2) + 1), shifted)
    assert evaluate(folder, shifted, numbering="stored").scores.per_class["miou"][1] == 100
