import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.inference.handmade import COLORS, blocks, measured, save_image, write_export
from vinebench.errors import UserError
from vinebench.inference import Predictor
from vinebench.inference.runtimes import RUNTIMES


@pytest.mark.filterwarnings("ignore:A picture of")
@given(st.integers(1, 150), st.integers(1, 150))
def test_a_mask_has_the_size_of_any_image(predictor, height, width):
    mask = np.random.default_rng(height).integers(3, size=(height, width), dtype=np.uint8)
    assert np.array_equal(predictor(COLORS[mask]), mask)


@pytest.mark.filterwarnings("ignore:A picture of")
def test_tiles_leave_no_seams(tmp_path):
    image = np.random.default_rng(0).integers(256, size=(150, 203, 3), dtype=np.uint8)
    tiled = Predictor(write_export(tmp_path / "tiled", (32, 48), reach=4))
    whole = Predictor(write_export(tmp_path / "whole", image.shape[:2], reach=4))
    assert np.array_equal(tiled(image), whole(image))


def test_it_takes_arrays_pillow_images_and_paths_and_turns_them_upright(predictor, tmp_path):
    mask = blocks(0)
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save_image(tmp_path / "turned.jpg", np.rot90(mask), exif=exif)
    with Image.open(path) as image:
        for picture in (COLORS[mask], COLORS[mask][..., ::-1].copy()[..., ::-1], image, path, str(path)):
            assert np.array_equal(predictor(picture), mask)


@pytest.mark.parametrize("array", [np.zeros((4, 4, 3)), np.zeros((4, 4), np.uint8), np.zeros((3, 4, 4), np.uint8)])
def test_other_arrays_are_refused(predictor, array):
    with pytest.raises(UserError, match="RGB as uint8"):
        predictor(array)


def test_cover_is_in_percent(predictor):
    assert predictor.cover(np.array([[0, 0], [0, 2]], np.uint8)) == {"red": 75, "green": 0, "blue": 25}


@pytest.mark.parametrize("runtime", ["onnx", "OpenVINO"])
def test_threads_can_share_a_predictor(model, runtime):
    predictor, masks = Predictor(model, runtime, threads=2, streams=2), [blocks(seed) for seed in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(lambda mask: predictor(COLORS[mask]), masks)), masks)


def test_the_default_is_the_fastest_runtime_that_is_accurate_and_suits_the_machine(tmp_path, monkeypatch):
    monkeypatch.setitem(RUNTIMES, "bf16", replace(RUNTIMES["bf16"], suits_machine=lambda: False))
    times = {"onnx": measured(4), "openvino": measured(3), "bf16": measured(2), "int8": measured(1, "loses much")}
    folder = write_export(tmp_path, runtimes=times)
    assert Predictor(folder).runtime == "openvino"
    with pytest.raises(UserError, match="cannot run OpenVINO BF16"):
        Predictor(folder, "bf16")


@pytest.mark.parametrize("runtime", ["onnx", "openvino"])
@pytest.mark.parametrize("name", ["model.onnx", "model.json"])
def test_a_half_copied_export_is_named(tmp_path, runtime, name):
    file = write_export(tmp_path) / name
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(UserError, match=name):
        Predictor(tmp_path, runtime)
    file.unlink()
    with pytest.raises(UserError, match=name):
        Predictor(tmp_path, runtime)


@pytest.mark.parametrize(("runtime", "name"), [("onnx", "model.onnx"), ("int8", "model-int8.bin"), ("onnx", None)])
def test_damaged_weights_are_refused_in_new_exports_and_in_those_of_the_first_release(tmp_path, runtime, name):
    if name:
        file = shutil.copytree(Path(__file__).parents[1] / "store/format1/export", tmp_path / "old") / name
    else:
        file = write_export(tmp_path) / "model.onnx"
    Predictor(file.parent, runtime)
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    with pytest.raises(UserError, match=f"{file.name} is damaged: its checksum"):
        Predictor(file.parent, runtime)


def test_a_gpu_runtime_that_does_not_start_gives_way_to_the_next(tmp_path, monkeypatch):
    monkeypatch.setitem(RUNTIMES, "cuda", replace(RUNTIMES["cuda"], suits_machine=lambda: True))
    folder = write_export(tmp_path, runtimes={"from-the-future": measured(0), "cuda": measured(1), "onnx": measured(2)})
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        assert Predictor(folder).runtime == "onnx"
        with pytest.raises(UserError, match="CUDAExecutionProvider did not start"):
            Predictor(folder, "cuda")
    with pytest.raises(UserError, match="It needs TensorRT"):
        Predictor(folder, "tensorrt")


def test_a_frame_of_the_training_shape_is_seen_at_the_training_size_unless_a_scale_is_given(tmp_path):
    folder = write_export(tmp_path, reach=2, resizes=True)
    mask = np.zeros((128, 192), np.uint8)
    mask[:, 96:], mask[40:48, 40:48] = 1, 2  # At the training size, the model blurs this dot away.
    with pytest.warns(UserWarning, match="192×128: Resized to the training size"):
        found = Predictor(folder)(COLORS[mask])
    assert np.array_equal(found, mask % 2)
    assert np.array_equal(Predictor(folder, scale=0.25)(COLORS[mask]), found)
    assert Predictor(folder, scale=1)(COLORS[mask])[44, 44] == 2


@pytest.mark.parametrize("runtime", ["onnx", "openvino"])
def test_probabilities_are_the_softmax_of_the_logits_across_tiles(model, runtime):
    image = np.random.default_rng(0).integers(6, size=(50, 70, 3), dtype=np.uint8)
    expected = np.exp(image, dtype=float) / np.exp(image, dtype=float).sum(2, keepdims=True)
    predictor = Predictor(model, runtime, scale=1)
    np.testing.assert_allclose(predictor.probabilities(image), expected, rtol=1e-5)
    mask, confidence = predictor.with_confidence(image)
    np.testing.assert_allclose(confidence, expected.max(2), rtol=1e-5)
    assert np.array_equal(mask, predictor(image))
    doubtful = Predictor(model, runtime, scale=1, min_confidence=0.6)(image)
    assert np.array_equal(doubtful, np.where(expected.max(2) < 0.6, 255, mask))
    assert np.array_equal(np.array(predictor.overlay(image, doubtful))[doubtful == 255], image[doubtful == 255])


@pytest.mark.parametrize(
    ("facts", "options", "message"),
    [
        ({}, {"scale": 0}, "above 0"),
        ({}, {"scale": float("nan")}, "above 0"),
        ({}, {"scale": 1000}, "megapixels"),
        ({}, {"min_confidence": 90}, "from 0 to 1"),
        ({"has_logits": False}, {"min_confidence": 0.5}, "Export it again"),
    ],
)
def test_impossible_options_are_refused(tmp_path, facts, options, message):
    with pytest.raises(UserError, match=message):
        Predictor(write_export(tmp_path, **facts), **options)(COLORS[blocks(0)])


def test_deep_images_are_scaled_by_the_bits_of_the_training_images(tmp_path):
    predictor = Predictor(write_export(tmp_path, bit_depth=12, color=False))
    dark = np.full((32, 48), 160, np.uint16)
    Image.fromarray(dark).save(tmp_path / "dark.png")
    for picture in (dark, Image.fromarray(dark), tmp_path / "dark.png"):
        assert (np.array(predictor.overlay(picture, np.full((32, 48), 255, np.uint8))) == 10).all()
    with pytest.warns(UserWarning, match="learnt from grey"):
        predictor(COLORS[blocks(0)])


def test_a_bit_depth_that_has_to_be_guessed_is_named(predictor, tmp_path):
    Image.fromarray(np.full((32, 48), 900, np.uint16)).save(tmp_path / "deep.png")
    Image.fromarray(COLORS[blocks(0)]).save(tmp_path / "usual.png")
    assert "guessed" in predictor.decode((tmp_path / "deep.png").read_bytes())[1][0]
    assert predictor.decode((tmp_path / "usual.png").read_bytes())[1] == []


_FIRST_RUN_IN_THREADS = """
import sys, numpy
from concurrent.futures import ThreadPoolExecutor
from vinebench.inference import Predictor
predictor = Predictor(sys.argv[1], "openvino", threads=2, streams=2)
sys.setswitchinterval(1e-6)
print(len(list(ThreadPoolExecutor(4).map(predictor.infer, numpy.zeros((8, 1, 32, 48, 3), numpy.uint8)))))
"""


def test_two_threads_can_make_the_first_prediction_of_a_process(model):
    assert subprocess.check_output([sys.executable, "-c", _FIRST_RUN_IN_THREADS, model], timeout=300).strip() == b"8"
