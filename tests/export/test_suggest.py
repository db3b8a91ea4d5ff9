import csv
import io
import zipfile
from collections import Counter
from itertools import pairwise
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.commandline import vinebench
from tests.data.inspection import dataset_of
from tests.data.layouts import generate, save, write_folders
from tests.shapes import scene, write_shapes
from tests.studies import run_without_ray, tiny_study
from vinebench.data.dataset import Sample
from vinebench.errors import UserError
from vinebench.store import open_store
from vinebench.store.ledger import Ledger
from vinebench.values import File
from vinebench_trainer.segmenter import segment
from vinebench_trainer.suggest.picking import Suggestion, spread, suggest, videos


def frame(name, run=None):
    return Sample(name=name, image=File.blob(name.encode()), width=1, height=1, run=run or name)


def picked(scores, count):
    """`scores` holds each video's disagreements. Returns each pick's video and frame number."""
    frames = [
        Suggestion(frame(str(number)), video, score) for video in scores for number, score in enumerate(scores[video])
    ]
    return [(pick.video, int(pick.sample.name)) for pick in spread(frames, count)]


@given(
    st.dictionaries(st.sampled_from("abc"), st.lists(st.integers(0, 100), min_size=1), min_size=1), st.integers(1, 30)
)
def test_picks_are_distinct_and_start_with_the_most_disputed(scores, count):
    picks = picked(scores, count)
    assert len(set(picks)) == len(picks) == min(count, sum(map(len, scores.values())))
    assert scores[picks[0][0]][picks[0][1]] == max(map(max, scores.values()))


def test_one_hard_stretch_of_one_video_does_not_take_every_pick():
    picks = picked({"hard": [20] * 40 + [30] * 20 + [20] * 40, "easy": [12] * 100}, 10)
    assert Counter(video for video, _ in picks) == {"hard": 6, "easy": 4}
    assert min(b - a for a, b in pairwise(sorted(number for video, number in picks if video == "hard"))) > 5


def test_videos_are_told_by_their_names_and_runs():
    names = ["color_9.jpg", "color_200.jpg", "color00009.jpg", "row2/color_9.jpg", "row2/gate.jpg"]
    found = videos([*map(frame, names), frame("other.jpg", run="color_9.jpg")], None)
    assert found == ["color_*.jpg", "color_*.jpg", "color*.jpg", "row2/color_*.jpg", "row2/gate.jpg", "color_*.jpg"]


@pytest.mark.parametrize(("settings", "count"), [("neighbours: 2", 1), ("neighbours: 0", 6), ("name: stills", 6)])
def test_photos_that_are_merely_numbered_are_no_video(tmp_path, settings, count):
    save(write_folders(tmp_path, generate()) / "dataset.yaml", settings)
    for number, each in enumerate(generate(train=6, test=0, seed=1)):
        save(tmp_path / f"unlabeled/photo_{number}.jpg", each.photo)
    dataset = dataset_of(tmp_path)
    assert len(set(videos(dataset.unlabeled, dataset.neighbours))) == count


def test_the_archive_holds_the_picks_with_model_labelled_masks(study, shapes, tmp_path):
    done = vinebench("suggest", "tiny", "-n", 3, "-o", tmp_path, "--store", study.ledger.store.url)
    assert "model-labelled" in done.stdout
    with (tmp_path / "ranking.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 3
    assert float(rows[0]["disagreement"]) == max(float(row["disagreement"]) for row in rows) > 0
    classes = study.results.dataset.classes
    with zipfile.ZipFile(tmp_path / "cvat.zip") as archive:
        assert b"model-labelled" in archive.read("README")
        labels = [line for line in archive.read("labelmap.txt").decode().splitlines() if line[0] != "#"]
        assert labels == ["{}:{},{},{}::".format(each.name, *each.color) for each in classes]
        stems = archive.read("ImageSets/Segmentation/default.txt").decode().splitlines()
        for stem, row in zip(stems, rows, strict=True):
            original = (shapes / row["source"]).read_bytes()
            assert (
                (tmp_path / "images" / row["image"]).read_bytes() == archive.read(f"JPEGImages/{stem}.png") == original
            )
            truth = scene(5000 + (int(stem.removeprefix("plant_")) - 5000) // 10)[1]
            mask = np.array(Image.open(io.BytesIO(archive.read(f"SegmentationClass/{stem}.png"))))
            assert np.mean((mask == np.array([each.color for each in classes])[truth]).all(2)) > 0.9


def test_one_model_is_enough_and_equal_names_stay_apart(tmp_path):
    data = write_shapes(tmp_path / "data", unlabeled=0)
    for seed, row in enumerate(("north", "south")):
        (data / "unlabeled" / row).mkdir(parents=True)
        Image.fromarray(scene(7000 + seed)[0]).save(data / "unlabeled" / row / "frame.png")
    ledger = Ledger(open_store(str(tmp_path / "store")))
    run_without_ray(tiny_study(data, methods="plain"), ledger)
    table = suggest(ledger, "tiny", tmp_path / "out", 5)
    assert "mirror image" in table.note
    assert max(row[-1] for row in table.rows) > 0
    assert sorted(path.name for path in (tmp_path / "out/images").iterdir()) == sorted(row[0] for row in table.rows)
    assert len({row[0] for row in table.rows}) == 2


@pytest.mark.parametrize(("refit", "reused"), [(0, True), (0.5, False)])
def test_stored_masks_save_predictions_and_change_no_pick(shapes, tmp_path, monkeypatch, refit, reused):
    ledger, predictions, tables = Ledger(open_store(str(tmp_path / "store"))), Counter(), {}
    for method in ("plain", "pseudolabel"):
        study = tiny_study(
            shapes, {"refit": refit}, name=method, methods=method, models="tests.nets.Tiny,tests.nets.wide"
        )
        run_without_ray(study, ledger)
        spy = Mock(wraps=segment)
        monkeypatch.setattr("vinebench_trainer.suggest.picking.segment", spy)
        tables[method], predictions[method] = suggest(ledger, method, tmp_path / method, 2), spy.call_count
    assert tables["pseudolabel"].rows == tables["plain"].rows
    assert predictions["pseudolabel"] == (2 if reused else predictions["plain"])
    assert predictions["plain"] > 2


def test_it_replaces_its_own_output_and_nobody_elses(study, tmp_path):
    suggest(study.ledger, "tiny", tmp_path, 3)
    suggest(study.ledger, "tiny", tmp_path, 1)
    assert len(list((tmp_path / "images").iterdir())) == 1
    (tmp_path / "cvat.zip").write_bytes(b"corrected masks")
    with pytest.raises(UserError, match=r"cvat\.zip was changed"):
        suggest(study.ledger, "tiny", tmp_path, 1)
    assert (tmp_path / "cvat.zip").read_bytes() == b"corrected masks"


def test_without_unlabelled_images_it_says_so(tmp_path):
    ledger = Ledger(open_store(str(tmp_path / "store")))
    run_without_ray(tiny_study(write_shapes(tmp_path / "data", unlabeled=0)), ledger)
    with pytest.raises(UserError, match="no unlabelled images"):
        suggest(ledger, "tiny", tmp_path / "out", 5)
