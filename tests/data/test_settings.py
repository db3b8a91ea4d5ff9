import av
import pytest

from tests.data import layouts
from tests.data.inspection import dataset_of, names, pixels, refusal
from tests.data.layouts import generate, save, true_counts, write_folders, write_unsplit
from vinebench.data.prepare import prepare
from vinebench.errors import UserError
from vinebench.values import digest

FRAMES = generate()
COUNTS = true_counts(FRAMES)


@pytest.mark.parametrize(
    ("write", "text"),
    [
        (write_folders, "classes: {background: 0, plant: [1, 2]}\nignore: 3"),
        (write_folders, "classes:\n- {name: background, value: 0}\n- plant: {value: [1, 2]}\nignore: {value: 3}"),
        (write_folders, "classes: {background: '0', plant: ['1', '2']}\nignore: '3'"),
        (layouts.write_cvat, "classes: {background: , plant: [Leaf, fruit]}\nignore: stem"),
        (layouts.write_roboflow, "classes: {plant: '*'}\nignore: [stem]"),
        (lambda *given: layouts.write_coco(*given, form="runs"), "classes: {plant: [leaf, fruit]}\nignore: '*'"),
        (
            lambda *given: write_folders(*given, layouts.COLOR_ENCODINGS["RGB"]),
            "classes: {background: [0, 0, 0], plant: ['#00c800', [230, 30, 30]]}\nignore: '#283CFA'",
        ),
    ],
)
def test_merged_and_ignored_classes(tmp_path, write, text):
    save(write(tmp_path, FRAMES) / "dataset.yaml", text)
    assert pixels(dataset_of(tmp_path)) == {
        "background": COUNTS["background"],
        "plant": COUNTS["leaf"] + COUNTS["fruit"],
    }


def test_a_mark_crlf_accents_and_backslashes_give_the_clean_result(tmp_path):
    write_folders(tmp_path / "données", FRAMES, image="photos/{stem}.jpg", mask="tracés/Zoë/{stem}.png")
    save(tmp_path / "été/x.jpg", generate(seed=1)[0].photo)
    text = "root: données\nclasses: [sol, feuillé, b, c]\nlabelsets:\n  Zoë: tracés/Zoë\nunlabeled: ../été\n"
    clean = dataset_of(save(tmp_path / "clean.yaml", text))
    assert (clean.class_names[1], clean.labelsets, names(clean.unlabeled)) == ("feuillé", ("Zoë",), ["x.jpg"])
    windows = text.replace("\n", "\r\n").replace("/", "\\")
    for encoding in ("utf-8-sig", "utf-16"):
        assert digest(dataset_of(save(tmp_path / "saved.yaml", windows.encode(encoding)))) == digest(clean)
    assert digest(dataset_of(save(tmp_path / "saved.yaml", text.replace("ë", "e\u0308")))) == digest(clean)
    assert "UTF-8" in refusal(save(tmp_path / "saved.yaml", windows.encode("cp1252")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clases: [a, b]", "Did you mean 'classes'"),
        ("classes: [{name: a, valeu: 1}]", "Did you mean 'value'"),
        ("classes: {a: 0, b: 0}", "both have the value 0"),
        ("classes: [a, A]", "listed twice"),
        ("classes:\n  a: 0\n  b: #00ff00", "needs quotes"),
        ("classes: {a: leaf}", "hold no names"),
        ("labelsets: {fine: maks}", "nothing below"),
        ("unlabeled: gone", "no images at"),
        ("videos: gone.mp4", "no video at"),
        ("groups: '('", "regular expression"),
        ("groups: images", "leaves no image"),
        ("root: gone", "no folder at"),
        ("ignore: [1, 2, 3, 4]", "two classes are needed"),
    ],
)
def test_mistakes_are_explained(tmp_path, text, message):
    save(write_unsplit(tmp_path, FRAMES) / "dataset.yaml", text)
    assert message in refusal(tmp_path)


def test_a_label_of_the_tool_is_never_dropped_in_silence(tmp_path):
    save(layouts.write_cvat(tmp_path, FRAMES) / "dataset.yaml", "classes: [leaf, fruit]")
    assert "does not place the labels stem" in refusal(tmp_path)
    save(tmp_path / "dataset.yaml", "classes: [leaf, fruit, stme]")
    assert "Did you mean 'stem'" in refusal(tmp_path)


def test_frames_are_sampled_from_a_video(tmp_path):
    write_folders(tmp_path, FRAMES)
    with av.open(str(tmp_path / "walk.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", rate=10, width=96, height=72)
        for frame in generate(train=12, test=0, seed=3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.photo, format="rgb24")))
        container.mux(stream.encode())
    save(tmp_path / "dataset.yaml", {"videos": [{"path": "walk.mp4", "every_seconds": 0.5}]})
    assert names(dataset_of(tmp_path).unlabeled) == ["walk_000000.jpg", "walk_000005.jpg", "walk_000010.jpg"]


def test_a_file_that_changes_after_the_audit_is_not_published(tmp_path):
    prepared = prepare(str(write_folders(tmp_path, FRAMES)))
    sample = prepared.dataset.test[0]
    assert prepared.read(sample.image) == (tmp_path / sample.name).read_bytes()
    save(tmp_path / "test/masks/plant_0080.png", FRAMES[0].mask)
    with pytest.raises(UserError, match="changed after it was checked"):
        prepared.read(sample.masks["default"].file)
