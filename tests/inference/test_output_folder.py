"""`predict`, and the guard that all commands share, lose none of the files that are in the output folder."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.inference.handmade import blocks, contents, read_mask, rows, save_image, save_video, write_export
from vinebench.errors import UserError
from vinebench.inference import Predictor, predict_files
from vinebench.output_folder import OutputFolder, file_checksum, journal_of, write_new_file


def outputs(folder):
    return {path: data for path, data in contents(folder).items() if path != journal_of(folder, "predict")}


@pytest.mark.parametrize("name", ["masks/a.png", "masks/other.png", "overlays/a.jpg", "confidence/a.png", "cover.csv"])
@pytest.mark.parametrize("after_a_run", [False, True])
def test_users_files_and_corrections_are_left_alone(predictor, tmp_path, name, after_a_run):
    image, output = save_image(tmp_path / "a.png", blocks(0)), tmp_path / "out"
    if after_a_run:
        predict_files(predictor, image, output, overlays=True, confidence=True)
    (output / name).parent.mkdir(parents=True, exist_ok=True)
    (output / name).write_bytes(b"hours of work")
    before = contents(tmp_path)
    with pytest.raises(UserError, match="Choose a new or empty folder"):
        predict_files(predictor, image, output, overlays=True, confidence=True)
    assert contents(tmp_path) == before


def test_runs_add_up_and_replace_only_what_the_same_content_gave(predictor, tmp_path):
    output = tmp_path / "out"
    predict_files(predictor, save_image(tmp_path / "monday/a.png", blocks(0)), output)
    predict_files(predictor, save_video(tmp_path / "v.mp4", [blocks(1)] * 2), output)
    predict_files(predictor, shutil.move(tmp_path / "v.mp4", tmp_path / "monday"), output)
    assert [row["mask"] for row in rows(output)] == ["masks/a.png", "masks/v/000000.png", "masks/v/000001.png"]
    before = contents(output)
    with pytest.raises(UserError, match=r"monday/a\.png"):
        predict_files(predictor, save_image(tmp_path / "tuesday/A.png", blocks(3)), output)
    with pytest.raises(UserError, match="other classes"):
        predict_files(Predictor(write_export(tmp_path / "other", names="xyz")), tmp_path / "monday", output)
    assert contents(output) == before


@pytest.mark.parametrize("name", ["a.png", "a.mp4"])
def test_a_second_card_at_the_same_path_replaces_nothing_of_the_first(predictor, tmp_path, name):
    def fill_card(seed):
        path = tmp_path / "card" / name
        return save_image(path, blocks(seed)) if name == "a.png" else save_video(path, [blocks(seed)] * 2)

    predict_files(predictor, fill_card(0).parent, tmp_path / "out")
    before = contents(tmp_path / "out")
    with pytest.raises(UserError, match="made from another file"):
        predict_files(predictor, fill_card(1).parent, tmp_path / "out")
    assert contents(tmp_path / "out") == before


def test_a_mask_that_gets_another_name_leaves_no_twin(predictor, tmp_path):
    predict_files(predictor, save_image(tmp_path / "in/day/a.png", blocks(0)), tmp_path / "out")
    predict_files(predictor, tmp_path / "in", tmp_path / "out")
    assert [row["mask"] for row in rows(tmp_path / "out")] == ["masks/day/a.png"]
    assert list(contents(tmp_path / "out/masks")) == [tmp_path / "out/masks/day/a.png"]


def test_good_outputs_outlive_a_broken_input_and_a_run_without_overlays(predictor, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out"
    broken = [save_image(source / "a.jpg", blocks(0)), save_video(source / "v.mkv", [blocks(n) for n in range(20)])]
    save_image(source / "z.png", blocks(1))
    predict_files(predictor, source, output, overlays=True, confidence=True)
    before = outputs(output)
    for path in broken:
        path.write_bytes(path.read_bytes()[:-150])
    summary = predict_files(predictor, source, output)
    assert summary.frames == 1
    assert [failure.partition(": ")[0] for failure in summary.failures] == list(map(str, broken))
    assert outputs(output) == before


def test_the_whole_copy_of_a_cut_video_completes_its_masks(predictor, tmp_path):
    video = save_video(tmp_path / "v.mkv", [blocks(seed) for seed in range(20)])
    whole = video.read_bytes()
    video.write_bytes(whole[:-300])
    assert 0 < predict_files(predictor, video, tmp_path / "out").frames < 20
    video.write_bytes(whole)
    assert predict_files(predictor, video, tmp_path / "out").failures == []
    assert len(rows(tmp_path / "out")) == 20


def test_an_interrupted_run_leaves_no_drafts_and_takes_nothing_from_an_earlier_one(predictor, tmp_path):
    def interrupt(summary):
        if summary.frames == 5:
            raise KeyboardInterrupt

    video, output = save_video(tmp_path / "v.mp4", [blocks(0)] * 20), tmp_path / "out"
    for frames, overlay_video in ((5, False), (20, True)):
        with pytest.raises(KeyboardInterrupt):
            predict_files(predictor, video, output, overlays=True, report=interrupt)
        assert (len(rows(output)), (output / "overlays/v.mp4").exists()) == (frames, overlay_video)
        assert [path.name for path in output.rglob(".*")] == [".vinebench-predict"]
        predict_files(predictor, video, output, overlays=True)


_KILLED = """
import os, signal, sys
from vinebench.inference import Predictor, predict_files
kill = lambda summary: summary.frames == 5 and os.kill(os.getpid(), signal.SIGKILL)
predict_files(Predictor(sys.argv[1]), sys.argv[2], sys.argv[3], overlays=True, report=kill)
"""


def test_a_killed_run_does_not_lock_its_folder_or_lose_its_rows(model, predictor, tmp_path):
    video, output = save_video(tmp_path / "v.mp4", [blocks(0)] * 20), tmp_path / "out"
    assert subprocess.call([sys.executable, "-c", _KILLED, model, video, output]) == -signal.SIGKILL
    predict_files(predictor, save_image(tmp_path / "a.png", blocks(1)), output)
    assert [row["file"] for row in rows(output)] == ["v.mp4"] * 5 + ["a.png"]
    assert [path.name for path in output.rglob(".*")] == [".vinebench-predict"]


def test_a_kill_between_the_journal_and_the_file_leaves_the_old_version_ours(predictor, tmp_path):
    image, output = save_image(tmp_path / "a.png", blocks(0)), tmp_path / "out"
    predict_files(predictor, image, output)
    with journal_of(output, "predict").open("a") as journal:
        journal.write('\n["masks/a.png", "never placed", ""]\n["cover.c')
    assert predict_files(predictor, image, output).frames == 1


def test_the_rows_and_masks_of_the_first_release_are_kept(predictor, tmp_path):
    image, output = save_image(tmp_path / "a.png", blocks(0)), tmp_path / "out"
    predict_files(predictor, image, output)
    entries = [(name, file_checksum(output / name), str(image)) for name in ("masks/a.png", "cover.csv")]
    journal_of(output, "predict").write_text("\n".join(map(json.dumps, entries)))
    predict_files(predictor, save_image(tmp_path / "b.png", blocks(1)), output)
    assert [row["file"] for row in rows(output)] == ["a.png", "b.png"]
    with pytest.raises(UserError, match="earlier version"):
        predict_files(predictor, save_image(image, blocks(2)), output)
    assert np.array_equal(read_mask(output / "masks/a.png"), blocks(0))


def test_two_runs_do_not_write_one_folder_at_once(predictor, tmp_path):
    with OutputFolder(tmp_path / "out", "predict").opened(), pytest.raises(UserError, match="Another run"):
        predict_files(predictor, save_image(tmp_path / "a.png", blocks(0)), tmp_path / "out")


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError(28, "No space left on device")])
def test_a_folder_is_replaced_only_when_all_new_files_are_whole(tmp_path, error):
    def failing():
        yield "a", b"new"
        raise error

    OutputFolder(tmp_path / "old", "export").replace_all([("a", b"old"), ("b/c", b"old")])
    before = contents(tmp_path)
    for name in ("old", "new"):
        with pytest.raises((KeyboardInterrupt, UserError)):
            OutputFolder(tmp_path / name, "export").replace_all(failing())
    assert contents(tmp_path) == before
    assert not (tmp_path / "new").exists()
    OutputFolder(tmp_path / "old", "export").replace_all([("a", b"new")])
    assert {path.name for path in contents(tmp_path)} == {"a", ".vinebench-export"}


def test_a_single_file_is_never_overwritten(tmp_path):
    write_new_file(tmp_path / "new/a.png", b"first")
    with pytest.raises(UserError, match="exists already"):
        write_new_file(tmp_path / "new/a.png", b"second")
    assert (tmp_path / "new/a.png").read_bytes() == b"first"
