import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.commandline import vinebench
from tests.inference.handmade import COLORS, blocks, read_mask, rows, save_image, save_video, write_export
from vinebench.errors import UserError
from vinebench.inference import Predictor, predict_files
from vinebench.inference.inputs import distinct_stems


def test_a_tree_is_mirrored_and_equal_names_do_not_meet(predictor, tmp_path):
    expected = {"a.jpg": "a.jpg.png", "a.png": "a.png.png", "row 1/b.c.JPG": "row 1/b.c.png", "é/b.c.JPG": "é/b.c.png"}
    for seed, name in enumerate(expected):
        save_image(tmp_path / "in" / name, blocks(seed))
    (tmp_path / "in/._a.jpg").write_bytes(b"litter")
    (tmp_path / "in/photo.heic").write_bytes(b"")
    outcome = predict_files(predictor, tmp_path / "in", tmp_path / "out", overlays=True)
    assert (outcome.frames, outcome.failures, outcome.skipped) == (4, [], [tmp_path / "in/photo.heic"])
    for seed, (row, (name, mask)) in enumerate(zip(rows(tmp_path / "out"), expected.items(), strict=True)):
        assert (row["file"], row["mask"]) == (name, f"masks/{mask}")
        assert np.array_equal(read_mask(tmp_path / "out/masks" / mask), blocks(seed))
        assert float(row["green"]) == pytest.approx(100 * np.mean(blocks(seed) == 1), abs=1e-3)
        with Image.open((tmp_path / "out/overlays" / mask).with_suffix(".jpg")) as overlay:
            assert np.mean(np.array(overlay).argmax(2) == blocks(seed)) > 0.95


_PARTS = st.sampled_from(["a", "A", "a.jpg", "a.png", "a.mp4", "a.jpg~2"])
_NAMES = st.builds(
    lambda parts, suffix: "/".join(parts) + suffix,
    st.lists(_PARTS, min_size=1, max_size=2),
    st.sampled_from([".jpg", ".png", ".mp4"]),
)


@given(st.lists(_NAMES, unique=True, max_size=12))
def test_no_output_takes_the_place_of_another_in_any_letter_case(names):
    outputs = [
        f"{stem}{ending}".lower()
        for name, stem in zip(names, distinct_stems(names), strict=True)
        for ending in (("/000000.png", ".mp4") if name.endswith(".mp4") else (".png", ".jpg"))
    ]
    assert len(set(outputs)) == 2 * len(names)
    assert not any(other.startswith(f"{output}/") for output in outputs for other in outputs)


def test_unreadable_files_are_reported_and_the_rest_go_on(model, tmp_path):
    source = tmp_path / "in"
    whole = save_image(source / "z.jpg", blocks(0)).read_bytes()
    (source / "cut.jpg").write_bytes(whole[:-40])
    noise = save_image(source / "zeros.jpg", np.random.default_rng(0).integers(3, size=(32, 48))).read_bytes()
    (source / "zeros.jpg").write_bytes(noise[: len(noise) // 2].ljust(len(noise), b"\0"))
    (source / "empty.mp4").write_bytes(b"")
    (source / "gone.png").symlink_to("nowhere")
    video = save_video(source / "short.mp4", [blocks(seed) for seed in range(60)], movflags="faststart")
    video.write_bytes(video.read_bytes()[:-500])
    done = vinebench("predict", model, source, "-o", tmp_path / "out", status=1)
    for name in ("cut.jpg", "empty.mp4", "gone.png", "short.mp4", "zeros.jpg"):
        assert f"Unreadable: {source / name}: " in done.stderr
    assert {row["file"] for row in rows(tmp_path / "out")} == {"short.mp4", "z.jpg"}


@pytest.mark.parametrize(
    ("source", "message"), [("missing", "no file or folder"), ("", "no images"), ("notes.txt", "Nothing could be read")]
)
def test_input_without_frames_is_a_mistake(model, tmp_path, source, message):
    (tmp_path / "notes.txt").write_text("notes")
    assert message in vinebench("predict", model, tmp_path / source, "-o", tmp_path / "out", status=2).stderr


def test_earlier_predictions_are_never_input(predictor, tmp_path):
    save_image(tmp_path / "a.png", blocks(0))
    for output in ("out", "out", "other", ".", "."):
        outcome = predict_files(predictor, tmp_path, tmp_path / output, overlays=True)
        assert (outcome.frames, outcome.skipped, len(rows(tmp_path / output))) == (1, [], 1)
    with pytest.raises(UserError, match="lies where the output goes"):
        predict_files(predictor, tmp_path / "out/masks", tmp_path / "out")


def test_names_stay_text_in_the_csv(tmp_path):
    predictor = Predictor(write_export(tmp_path / "model", names=("=1+1", 'a,"b"', "c")))
    save_image(tmp_path / "in/@sum.png", blocks(0))
    save_image(tmp_path / "in" / os.fsdecode(b"caf\xe9.png"), blocks(0))
    predict_files(predictor, tmp_path / "in", tmp_path / "out")
    first, _ = rows(tmp_path / "out")
    assert first["file"] == "'@sum.png"
    assert list(first)[3:6] == ["'=1+1", 'a,"b"', "c"]


def test_inputs_unlike_the_training_images_are_named(tmp_path):
    model, source = write_export(tmp_path / "model", resizes=True), tmp_path / "in"
    save_image(source / "usual.png", blocks(0))
    save_image(source / "double.png", blocks(0, (64, 96)))
    save_image(source / "strip.png", blocks(0, (32, 160)))
    Image.fromarray(80 * blocks(0)).save(source / "night.jpg")
    Image.fromarray(COLORS[blocks(0)]).save(source / "stack.tif", append_images=[Image.new("RGB", (48, 32))])
    said = dict(
        line.split(": ", 1) for line in vinebench("predict", model, source, "-o", tmp_path / "out").stderr.splitlines()
    )
    assert said.keys() == {"double.png", "strip.png", "night.jpg", "stack.tif"}
    assert said["double.png"].startswith("Resized to the training size, 48×32")
    assert said["strip.png"].startswith("Not resized")
    assert said["night.jpg"].startswith("Grey")
    assert "several pages" in said["stack.tif"]


def test_the_command_writes_confidences_and_leaves_doubtful_pixels_out(model, tmp_path):
    pixels = COLORS[np.zeros((32, 96), np.uint8)]
    pixels[:, 72:] = (101, 100, 0)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    options = ["--confidence", "--min-confidence", 0.8, "--scale", 1]
    assert vinebench("predict", model, tmp_path / "a.png", "-o", tmp_path / "out", *options).stderr == ""
    assert read_mask(tmp_path / "out/masks/a.png")[0, [0, -1]].tolist() == [0, 255]
    with Image.open(tmp_path / "out/confidence/a.png") as confidence:
        assert np.array(confidence)[0, [0, -1]].tolist() == [255, round(255 / (1 + np.exp(-1)))]
    assert [float(rows(tmp_path / "out")[0][name]) for name in ("red", "green", "blue")] == [75, 0, 0]


def test_a_lone_damaged_image_has_the_status_of_one_among_others(model, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(save_image(tmp_path / "whole.jpg", blocks(0)).read_bytes()[:300])
    assert "cut.jpg" in vinebench("predict", model, tmp_path / "cut.jpg", "-o", tmp_path / "out", status=1).stderr
