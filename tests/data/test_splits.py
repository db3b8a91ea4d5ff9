import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.data import layouts
from tests.data.inspection import dataset_of, names, pixels, refusal, said
from tests.data.layouts import generate, save, write_folders, write_unsplit
from vinebench.data.prepare import prepare
from vinebench.values import digest

PHOTOS = generate(train=60, test=0, size=(36, 48), step=1)
CHAIN = layouts.filmed(PHOTOS)
FRAMES = generate(train=12, test=3)


def _numbers(samples):
    return np.array([int(name[6:10]) for name in names(samples)])


def _gap(first, second):
    return np.abs(_numbers(first)[:, None] - _numbers(second)).min()


@settings(max_examples=15)
@given(st.lists(st.sampled_from([1, 1, 1, 2, 3, 9]), min_size=3, max_size=45))
def test_any_numbering_splits_soundly_and_repeatably(steps):
    with tempfile.TemporaryDirectory() as folder:
        frames = [replace(f, stem=f"plant_{number:04d}") for f, number in zip(CHAIN, np.cumsum(steps), strict=False)]
        save(Path(folder) / "dataset.yaml", "neighbours: 2")
        dataset = dataset_of(write_unsplit(Path(folder), frames))
        assert digest(dataset_of(folder, dataset)) == digest(dataset)
    assert dataset.train and dataset.val and dataset.test
    everything = dataset.train + dataset.val + dataset.test + dataset.buffer
    assert sorted(names(everything)) == [f"{frame.stem}.jpg" for frame in frames]
    gap = min(_gap(dataset.train, dataset.val), _gap(dataset.train + dataset.val, dataset.test))
    assert gap > 2 or (len(frames) < 12 and "neighbour" in said(dataset, "warning"))
    for part in (dataset.train, dataset.val, dataset.test):
        starts = [sample.run == sample.name for sample in part]
        assert starts == [True, *(np.diff(_numbers(part)) > 2)]


def test_one_long_chain_gives_several_stretches_and_loses_little(tmp_path):
    dataset = dataset_of(write_unsplit(tmp_path, CHAIN))
    assert 10 <= len(dataset.test) <= 14
    assert 0.15 <= len(dataset.val) / (len(dataset.val) + len(dataset.train)) <= 0.22
    assert len(dataset.buffer) <= 10
    assert min(len({sample.run for sample in part}) for part in (dataset.val, dataset.test)) >= 2


@pytest.mark.parametrize(("count", "sizes"), [(3, [1, 1, 1]), (5, [3, 1, 1])])
def test_a_handful_of_images_is_enough(tmp_path, count, sizes):
    dataset = dataset_of(write_unsplit(tmp_path, CHAIN[:count]))
    assert [len(dataset.train), len(dataset.val), len(dataset.test)] == sizes


def test_two_images_are_not(tmp_path):
    assert "at least three" in refusal(write_unsplit(tmp_path, CHAIN[:2]))


def test_a_rare_class_reaches_validation_and_training(tmp_path):
    frames = generate(train=30, test=3, size=(36, 48))
    frames = [frame if index in (4, 5) else frame.with_mask(frame.mask % 3) for index, frame in enumerate(frames)]
    dataset = dataset_of(write_folders(tmp_path, frames))
    assert [sum(s.masks["default"].counts[3] > 0 for s in part) for part in (dataset.train, dataset.val)] == [1, 1]
    assert "'class_3' is in no test image" in said(dataset, "warning")


@pytest.mark.parametrize("encode", [lambda mask: mask, layouts.palette, layouts.COLOR_ENCODINGS["RGB"]])
@pytest.mark.parametrize("write", [write_folders, write_unsplit])
def test_test_masks_influence_nothing(tmp_path, write, encode):
    before = dataset_of(write(tmp_path, FRAMES, encode=encode))
    changed = [f.with_mask(3 - f.mask.clip(0, 1)) for f in FRAMES if f"{f.stem}.jpg" in names(before.test)]
    after = dataset_of(write(tmp_path, changed, encode=encode))
    assert after.test != before.test
    assert after.model_dump(exclude={"test", "findings"}) == before.model_dump(exclude={"test", "findings"})


def test_a_class_that_only_test_masks_hold_comes_last(tmp_path):
    frames = [f if f.split == "test" else f.with_mask(np.where(f.mask == 1, 0, f.mask)) for f in FRAMES]
    dataset = dataset_of(write_folders(tmp_path, frames))
    assert dataset.class_names == ["class_0", "class_2", "class_3", "class_1"]
    assert pixels(dataset)["class_1"] == layouts.true_counts(frames)["leaf"]


def test_more_labels_enlarge_the_splits_and_move_no_image_or_class(tmp_path):
    first = [frame.with_mask(np.where(frame.mask == 1, 0, frame.mask)) for frame in CHAIN[10:40:2]]
    before = dataset_of(write_unsplit(tmp_path / "data", first))
    unrelated = dataset_of(write_unsplit(tmp_path / "other", generate(seed=1)))
    after = dataset_of(write_unsplit(tmp_path / "data", CHAIN), unrelated, before)
    assert set(names(after.test)) > set(names(before.test))
    assert set(names(after.val)) > set(names(before.val))
    assert min(_gap(after.train, after.val), _gap(after.train + after.val, after.test)) > 2
    assert after.class_names == [*before.class_names, "class_1"]
    assert digest(dataset_of(tmp_path / "data", after, before)) == digest(after)


def test_renamed_images_stay_in_the_test_split_but_folders_win(tmp_path):
    before = dataset_of(write_unsplit(tmp_path / "first", FRAMES))
    renamed = [replace(frame, stem=f"x{frame.stem[::-1]}x") for frame in FRAMES]
    after = dataset_of(write_unsplit(tmp_path / "second", renamed), before)
    assert {sample.image for sample in after.test} == {sample.image for sample in before.test}
    stated = dataset_of(write_folders(tmp_path / "third", FRAMES), before)
    assert names(stated.test) == [f"{frame.stem}.jpg" for frame in FRAMES[12:]]


def test_copies_and_neighbours_of_test_images(tmp_path):
    frames = generate(train=8, test=3, size=(144, 192))
    write_folders(tmp_path, frames)
    tested = frames[-1]
    flipped = replace(tested, split="train", stem="flipped", photo=tested.photo[:, ::-1] + 9, mask=tested.mask[:, ::-1])
    neighbour = replace(frames[0], stem="plant_0102", photo=frames[0].photo[::-1] // 2 + frames[1].photo // 2)
    write_folders(tmp_path, [replace(tested, split="train", stem="same"), flipped, neighbour])
    save(tmp_path / "unlabeled/smaller.jpg", Image.fromarray(tested.photo).reduce(2), quality=70)
    for number, frame in zip((78, 77), generate(seed=2), strict=False):
        save(tmp_path / f"unlabeled/plant_{number:04d}.jpg", frame.photo)
    save(tmp_path / "dataset.yaml", {"splits": {"val": "*/plant_0000.jpg"}, "neighbours": 2})
    dataset = dataset_of(tmp_path)
    assert not {"same.jpg", "flipped.jpg"} & set(names(dataset.train + dataset.val + dataset.buffer))
    assert all(name in said(dataset, "warning") for name in ("same.jpg", "flipped.jpg", "plant_0102.jpg"))
    assert (names(dataset.unlabeled), set(names(dataset.withheld))) == (
        ["plant_0077.jpg"],
        {"plant_0078.jpg", "smaller.jpg"},
    )


def test_roboflow_variants_stay_together(tmp_path):
    variants = [replace(frame, stem=f"plant_{index // 3 * 10:04d}") for index, frame in enumerate(PHOTOS[:30])]
    dataset = dataset_of(layouts.write_roboflow(tmp_path, [*variants, replace(PHOTOS[30], split="test")]))
    train, val = set(_numbers(dataset.train)), set(_numbers(dataset.val))
    assert (train & val, 30 in train | val, len(dataset.train + dataset.val)) == (set(), False, 27)


def test_folders_that_each_count_from_zero_are_not_neighbours(tmp_path):
    write_folders(
        tmp_path,
        [*CHAIN[:20], *(replace(f, stem=g.stem, split="test") for f, g in zip(CHAIN[20:25], CHAIN, strict=False))],
    )
    for frame, namesake in zip(CHAIN[30:], CHAIN, strict=False):
        save(tmp_path / f"unlabeled/{namesake.stem}.jpg", frame.photo)
    dataset = dataset_of(tmp_path)
    assert (len(dataset.unlabeled), said(dataset, "warning")) == (30, "")


def test_a_fixed_camera_is_not_taken_for_copies(tmp_path):
    frames = [replace(frame, photo=FRAMES[0].photo + index) for index, frame in enumerate(FRAMES)]
    dataset = dataset_of(write_folders(tmp_path, frames))
    assert len(dataset.train + dataset.val) == 12
    assert "fixed camera" in said(dataset, "warning")


@pytest.mark.parametrize("groups", ["folder", r"(plot\d)/", {f"p{n}": f"*/plot{n}" for n in range(5)}])
def test_groups_are_never_divided(tmp_path, groups):
    frames = [replace(frame, stem=f"plot{index % 5}/{frame.stem}") for index, frame in enumerate(FRAMES)]
    write_unsplit(tmp_path, frames)
    for plot in range(5):
        save(tmp_path / f"unlabeled/plot{plot}/a.jpg", CHAIN[plot].photo)
    save(tmp_path / "dataset.yaml", {"groups": groups})
    dataset = dataset_of(tmp_path)
    parts = (dataset.train, dataset.val, dataset.test, dataset.unlabeled)
    train, val, test, unlabeled = ({sample.name.split("/")[1] for sample in part} for part in parts)
    assert (len(train), len(val), len(test), len(train | val | test), unlabeled) == (3, 1, 1, 5, train)


def test_a_label_set_that_covers_few_images_is_in_every_split(tmp_path):
    write_unsplit(tmp_path, FRAMES)
    (tmp_path / "masks_fine").mkdir()
    for frame in FRAMES[5:8]:
        shutil.copy(tmp_path / f"masks/{frame.stem}.png", tmp_path / "masks_fine")
    dataset = dataset_of(tmp_path)
    assert [len(dataset.labelled(split, "fine")) for split in ("train", "val", "test")] == [1, 1, 1]


@pytest.mark.parametrize(("frames", "decision"), [(PHOTOS, "separate photos"), (CHAIN, "video frames")])
def test_the_pictures_decide_whether_numbered_images_are_neighbours(tmp_path, frames, decision):
    write_unsplit(tmp_path, frames[:40:2])
    for frame in frames[1:40:2]:
        save(tmp_path / f"unlabeled/{frame.stem}.jpg", frame.photo)
    dataset = dataset_of(tmp_path)
    assert f"Read as {decision}" in said(dataset)
    assert bool(dataset.withheld) == bool(dataset.buffer) == (frames is CHAIN)
    save(tmp_path / "dataset.yaml", {"neighbours": 0 if frames is CHAIN else 2})
    assert bool(dataset_of(tmp_path).withheld) == (frames is PHOTOS)


def test_a_burst_among_separate_photos_is_kept_apart(tmp_path):
    write_folders(
        tmp_path, [replace(frame, split="test" if i in (9, 15) else "train") for i, frame in enumerate(PHOTOS[:20])]
    )
    for number, photo in ((10, np.roll(PHOTOS[9].photo, 6, axis=1)), (16, PHOTOS[16].photo)):
        save(tmp_path / f"train/images/plant_{number:04d}.jpg", photo)
        (tmp_path / f"train/masks/plant_{number:04d}.png").unlink()
    dataset = dataset_of(tmp_path)
    assert (names(dataset.withheld), names(dataset.unlabeled)) == (["plant_0010.jpg"], ["plant_0016.jpg"])


def test_the_test_set_of_a_pilot_grows_by_images_that_no_model_has_seen(tmp_path):
    pilot = dataset_of(write_unsplit(tmp_path, PHOTOS[:5]))
    grown = prepare(str(write_unsplit(tmp_path, PHOTOS[:48])), [pilot])
    test, val = set(names(grown.dataset.test)), set(names(grown.dataset.val))
    assert 8 <= len(test) <= 11 and test > set(names(pilot.test)) and val > set(names(pilot.val))
    assert not (test | val) & set(names(pilot.train))
    assert f"from 1 to {len(test)} images" in grown.findings[-1].message
    more = prepare(str(write_unsplit(tmp_path, PHOTOS[:52])), [grown.dataset, pilot])
    assert (set(names(more.dataset.test)), more.test_change) == (test, None)


def test_a_stated_test_set_that_changes_is_announced(tmp_path):
    before = dataset_of(write_folders(tmp_path, FRAMES))
    save(tmp_path / "dataset.yaml", {"splits": {"train": "*/plant_0120.jpg"}})
    assert "has lost 1 image" in prepare(str(tmp_path), [before]).test_change


def test_a_labelled_copy_takes_its_twin_out_of_the_pool(tmp_path):
    frames = layouts.filmed(generate(train=40, test=0, step=1))
    layouts.write_cvat(tmp_path, frames[:20], unlabeled=frames[20:], subsets=False)
    before = dataset_of(tmp_path)
    layouts.write_cvat(tmp_path / "round2", frames[30:32], subsets=False)
    save(tmp_path / "round2/JPEGImages/plant_0031.jpg", frames[31].photo, quality=75)
    after = dataset_of(tmp_path, before)
    assert set(names(before.unlabeled)) - set(names(after.unlabeled)) == {"plant_0030.jpg", "plant_0031.jpg"}
    assert len({sample.series for sample in (*after.train, *after.unlabeled)}) == 1


def test_unlabelled_members_of_a_stated_test_split_are_withheld(tmp_path):
    write_folders(tmp_path / "a", FRAMES[:8], image="images/june/{stem}.jpg", mask="masks/june/{stem}.png")
    write_folders(tmp_path / "a", FRAMES[8:11], image="images/july/{stem}.jpg", mask="masks/july/{stem}.png")
    for frame, name in zip(FRAMES[11:], ["images/july/a", "unlabeled/july/b", "images/june/c"], strict=False):
        save(tmp_path / f"a/{name}.jpg", frame.photo)
    save(tmp_path / "a/dataset.yaml", {"splits": {"test": "*/july"}})
    save(write_folders(tmp_path / "b", FRAMES[1:]) / "test/unlabeled/a.jpg", FRAMES[0].photo)
    stated = dataset_of(tmp_path / "a")
    assert (sorted(names(stated.withheld)), names(stated.unlabeled)) == (["a.jpg", "b.jpg"], ["c.jpg"])
    assert names(dataset_of(tmp_path / "b").withheld) == ["a.jpg"]


def test_frames_labelled_from_several_videos_stay_in_them(tmp_path):
    write_unsplit(tmp_path, generate(seed=3))
    for row, frames in (("row1", CHAIN[:15]), ("row2", CHAIN[30:45])):
        for frame in frames:
            save(tmp_path / f"unlabeled/{row}/f{frame.stem}.jpg", frame.photo, quality=92)
    write_unsplit(tmp_path / "round2", [replace(frame, stem=f"f{frame.stem}") for frame in (CHAIN[7], CHAIN[37])])
    save(tmp_path / "dataset.yaml", {"splits": {"test": "round2"}})
    withheld = {int(name[7:11]) for name in names(dataset_of(tmp_path).withheld)}
    assert withheld == {*range(5, 10), *range(35, 40)}
