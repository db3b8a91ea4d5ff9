import csv
import os
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.commandline import vinebench
from tests.inference.handmade import blocks, read_mask, save_image, save_video, write_export
from vinebench.errors import UserError
from vinebench.inference import Predictor, batch, predict_files
from vinebench.inference.inputs import distinct_stems


def rows(output):
    with (output / "cover.csv").open(newline="", encoding="utf-8", errors="surrogateescape") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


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
    endings = ["/000000.png" if name.endswith(".mp4") else ".png" for name in names]
    masks = [f"{stem}{ending}".lower() for stem, ending in zip(distinct_stems(names), endings, strict=True)]
    assert len(set(masks)) == len(names)
    assert not any(other.startswith(f"{mask}/") for mask in masks for other in masks)


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_a_video_gives_upright_masks_and_times(predictor, tmp_path, monkeypatch, rotation):
    masks = [blocks(seed) for seed in range(4)]
    save_video(tmp_path / "10:30.mp4", masks, rotation)
    monkeypatch.chdir(tmp_path)
    predict_files(predictor, "10:30.mp4", "out")
    found = rows(tmp_path / "out")
    assert [(int(row["frame"]), float(row["seconds"])) for row in found] == [(0, 0), (1, 0.2), (2, 0.4), (3, 0.6)]
    assert found[3]["mask"] == "masks/10:30/000003.png"
    for row, mask in zip(found, masks, strict=True):
        assert np.array_equal(read_mask(tmp_path / "out" / row["mask"]), np.rot90(mask, rotation // 90))


def test_a_slow_disk_holds_back_the_decoder(predictor, tmp_path, monkeypatch):
    video, held, read, encode = (
        save_video(tmp_path / "v.mp4", [blocks(0)] * 40),
        [0],
        batch.read_frames,
        batch.encode_mask,
    )

    def counted(path):
        for frame in read(path):
            held.append(frame.number - len(list(tmp_path.glob("out/masks/v/*.png"))))
            yield frame

    monkeypatch.setattr(batch, "read_frames", counted)
    monkeypatch.setattr(batch, "encode_mask", lambda *arguments: time.sleep(0.01) or encode(*arguments))
    assert predict_files(predictor, video, tmp_path / "out").frames == 40
    assert 1 < max(held) <= 2 * batch.QUEUED_FRAMES + 1


def test_unreadable_files_are_reported_and_the_rest_go_on(model, tmp_path):
    source = tmp_path / "in"
    whole = save_image(source / "z.jpg", blocks(0)).read_bytes()
    (source / "cut.jpg").write_bytes(whole[:-40])
    (source / "empty.mp4").write_bytes(b"")
    (source / "gone.png").symlink_to("nowhere")
    video = save_video(source / "short.mp4", [blocks(seed) for seed in range(60)], movflags="faststart")
    video.write_bytes(video.read_bytes()[:-500])
    done = vinebench("predict", model, source, "-o", tmp_path / "out", status=1)
    for name in ("cut.jpg", "empty.mp4", "gone.png", "short.mp4"):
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


@pytest.mark.parametrize("name", ["masks/a.png", "masks/other.png", "overlays/a.jpg", "cover.csv", "masks"])
@pytest.mark.parametrize("after_a_run", [False, True])
def test_users_files_and_corrections_are_left_alone(predictor, tmp_path, name, after_a_run):
    image, output = save_image(tmp_path / "a.png", blocks(0)), tmp_path / "out"
    if after_a_run and name != "masks":
        predict_files(predictor, image, output, overlays=True)
    (output / name).parent.mkdir(parents=True, exist_ok=True)
    (output / name).write_bytes(b"hours of work")
    before = contents(tmp_path)
    with pytest.raises(UserError, match="Choose a new or empty folder"):
        predict_files(predictor, image, output, overlays=True)
    assert contents(tmp_path) == before


def test_runs_add_up_and_replace_only_what_the_same_file_gave(predictor, tmp_path):
    output = tmp_path / "out"
    predict_files(predictor, save_image(tmp_path / "monday/a.png", blocks(0)), output)
    predict_files(predictor, save_video(tmp_path / "v.mp4", [blocks(1)] * 3), output)
    predict_files(predictor, save_video(tmp_path / "v.mp4", [blocks(2)]), output)
    assert [row["mask"] for row in rows(output)] == ["masks/a.png", "masks/v/000000.png"]
    assert len(contents(output / "masks")) == 2
    before = contents(output)
    with pytest.raises(UserError, match=r"monday/a\.png"):
        predict_files(predictor, save_image(tmp_path / "tuesday/a.png", blocks(3)), output)
    with pytest.raises(UserError, match="other classes"):
        predict_files(Predictor(write_export(tmp_path / "other", names="xyz")), tmp_path / "v.mp4", output)
    assert contents(output) == before


def test_an_interrupted_run_can_be_repeated(predictor, tmp_path):
    def interrupt(outcome):
        if outcome.frames == 5:
            raise KeyboardInterrupt

    video = save_video(tmp_path / "v.mp4", [blocks(0)] * 20)
    with pytest.raises(KeyboardInterrupt):
        predict_files(predictor, video, tmp_path / "out", report=interrupt)
    assert len(rows(tmp_path / "out")) == 5
    predict_files(predictor, video, tmp_path / "out")
    assert len(rows(tmp_path / "out")) == 20


def test_names_stay_text_in_the_csv(tmp_path):
    predictor = Predictor(write_export(tmp_path / "model", names=("=1+1", 'a,"b"', "c")))
    save_image(tmp_path / "in/@sum.png", blocks(0))
    save_image(tmp_path / "in" / os.fsdecode(b"caf\xe9.png"), blocks(0))
    predict_files(predictor, tmp_path / "in", tmp_path / "out")
    first, _ = rows(tmp_path / "out")
    assert first["file"] == "'@sum.png"
    assert list(first)[3:6] == ["'=1+1", 'a,"b"', "c"]
