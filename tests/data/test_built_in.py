import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from tests.data.inspection import dataset_of, names, pixels, refusal, said
from tests.data.layouts import COLOR_ENCODINGS, generate, save, write_folders
from vinebench.data.audit import class_pixels
from vinebench.data.builtin import download
from vinebench.data.builtin.sample import write_sample
from vinebench.data.prepare import prepare
from vinebench.scoring.evaluation import evaluate
from vinebench.values import digest

CLASSES = ["background", "leaves", "wood", "pole", "bunch"]


@pytest.fixture(scope="module")
def vineyard(reference_dir):
    return prepare(str(reference_dir / "data" / "vineyard"))


def test_the_published_vineyard(vineyard):
    dataset = vineyard.dataset
    assert download.content_digest(vineyard.root) == download.DIGEST
    assert (dataset.name, dataset.class_names, dataset.labelsets) == ("vineyard", CLASSES, ("BLDO", "OSO"))
    assert "CNR-STIIMA" in dataset.credit
    assert len(dataset.train + dataset.val + dataset.buffer) == 61
    assert (len(dataset.test), len(dataset.unlabeled + dataset.withheld)) == (24, 320)
    assert [sum(pixels(dataset, each).values()) for each in dataset.labelsets] == [85 * 640 * 480] * 2
    assert len({sample.run for sample in dataset.test}) == 2
    assert not said(dataset, "warning")


def test_its_validation_split(vineyard):
    dataset = vineyard.dataset
    train, val = (np.array([int(name[6:-4]) for name in names(part)]) for part in (dataset.train, dataset.val))
    assert np.abs(train[:, None] - val).min() > 2
    assert 9 <= len(val) <= 12 and len(dataset.buffer) <= 4 and len({sample.run for sample in dataset.val}) >= 3
    for labelset in dataset.labelsets:
        held, trained = (class_pixels(dataset, part, labelset) / len(part) for part in (dataset.val, dataset.train))
        assert np.abs(np.log(held / trained)).max() < np.log(1.5)
    assert {f"color_{number}.jpg" for number in (152, 153, 167, 178, 190)} <= set(names(dataset.withheld))
    assert "color00153.jpg" in names(dataset.unlabeled)


def test_its_own_test_masks_score_100(vineyard):
    folder = vineyard.root / "Labeled Images/Test/Ground Truth/OSO labels"
    assert evaluate(folder, vineyard, "oso").scores.total["miou"] == 100


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A local server with a small stand-in for the repository's archive."""
    published = tmp_path / "published" / "Repository-abc"
    frames = [frame.with_mask(frame.mask > 0) for frame in generate()]
    for split, part in (("Training", frames[:8]), ("Test", frames[8:])):
        base = f"Labeled Images/{split}"
        for labelset in ("BLDO", "OSO"):
            mask = f"{base}/Ground Truth/{labelset} labels/gt_{{stem}}.png"
            write_folders(
                published,
                part,
                lambda m: COLOR_ENCODINGS["RGB"](m).clip(0, 1) * 255,
                f"{base}/Color/color_{{stem}}.jpg",
                mask,
            )
    shutil.make_archive(tmp_path / "archive", "zip", published.parent)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("VINEBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "URL", f"http://127.0.0.1:{server.server_port}/archive.zip")
    monkeypatch.setattr(download, "DIGEST", download.content_digest(published))
    yield published
    server.shutdown()
    server.server_close()


def test_the_download_happens_once_and_is_verified(host, tmp_path):
    assert digest(dataset_of("vineyard")) == digest(dataset_of(host))
    (tmp_path / "archive.zip").unlink()
    assert dataset_of("vineyard").class_names == CLASSES
    next((tmp_path / "cache").rglob("*.png")).unlink()
    assert "has changed" in refusal("vineyard")


@pytest.mark.parametrize("fault", ["missing", "cut", "other contents"])
def test_a_failed_download_says_how_to_go_on_and_leaves_nothing(host, tmp_path, fault):
    archive = tmp_path / "archive.zip"
    if fault == "missing":
        archive.unlink()
    elif fault == "cut":
        save(archive, archive.read_bytes()[:5000])
    else:
        save(next(host.rglob("*.png")), b"other")
        shutil.make_archive(tmp_path / "archive", "zip", host.parent)
    assert "--data" in refusal("vineyard")
    assert not list((tmp_path / "cache").iterdir())


def test_the_sample_is_marked_synthetic_and_holds_every_class_in_every_split():
    dataset = dataset_of("sample")
    assert (dataset.synthetic, dataset.class_names, dataset.labelsets) == (True, CLASSES, ("BLDO", "OSO"))
    assert list(map(len, (dataset.train, dataset.val, dataset.test, dataset.unlabeled))) == [12, 12, 32, 96]
    assert pixels(dataset, "BLDO") != pixels(dataset, "OSO")
    assert not said(dataset, "warning")


def test_the_sample_depends_on_its_seed_alone(tmp_path):
    first, again, other = (
        dataset_of(write_sample(tmp_path / name, train=5, val=1, test=2, unlabeled=1, size=(50, 35), seed=seed))
        for name, seed in (("a", 0), ("b", 0), ("c", 1))
    )
    assert digest(first) == digest(again) != digest(other)
    assert (first.test[0].height, first.test[0].width) == (50, 35)
