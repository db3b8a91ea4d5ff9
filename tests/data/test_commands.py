import json
import os
import resource

import numpy as np
from PIL import Image

from tests.commandline import vinebench, vinebench_json
from tests.data.layouts import generate, save, true_counts, write_cvat, write_folders
from tests.data.test_images import png_header
from vinebench.api.datasets import check_dataset

FRAMES = generate()


def test_check_reports_and_writes_only_what_it_is_asked_to(tmp_path):
    data = write_cvat(tmp_path / "data", FRAMES)
    before = sorted(tmp_path.rglob("*"))
    report = vinebench_json("check", data, "--json", "--store", tmp_path / "store")
    assert sorted(tmp_path.rglob("*")) == before
    assert report["pixels"] == {"default": true_counts(FRAMES)}
    assert [report["splits"][split] for split in ("train", "val", "test", "unlabeled")] == [6, 2, 3, 0]
    checked = check_dataset(data, store=tmp_path / "store")
    assert (checked.to_json(), checked.classes) == (report, report["classes"])

    printed = vinebench("check", data, "--write-yaml", data / "dataset.yaml", "--sheet", tmp_path / "sheet.png").stdout
    assert "11 labelled images" in printed and "'voc'" in printed
    assert Image.open(tmp_path / "sheet.png").width > 1000
    save(data / "dataset.yaml", "name: mine")
    assert "exists already" in vinebench("check", data, "--write-yaml", data / "dataset.yaml", status=2).stderr
    assert (data / "dataset.yaml").read_text() == "name: mine"


def test_what_is_past_the_limits_is_refused_under_a_cap_on_memory(tmp_path):
    classes = np.arange(72 * 96, dtype=np.uint16).reshape(72, 96) // 24
    write_folders(tmp_path, FRAMES, lambda _: classes)
    save(tmp_path / "unlabeled/huge\x1b[2J.png", png_header(60_000, 60_000))

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    done = vinebench("check", tmp_path, "--json", status=2, preexec_fn=cap, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert "80 megapixels" in done.stderr and "150 classes" in done.stderr and "\x1b" not in done.stderr
    assert [each["level"] for each in json.loads(done.stdout)["findings"]].count("error") == 2


def test_evaluate(tmp_path):
    data = write_folders(tmp_path / "sample", FRAMES)
    scores = vinebench_json("evaluate", data / "test", "--data", data, "--json")
    assert (scores["msa"], scores["miou"], scores["pixel_accuracy"]) == (100, 100, 100)
    assert list(scores["per_class"]) == ["class_0", "class_1", "class_2", "class_3"]
    assert "100.00" in vinebench("evaluate", data / "test/masks", "--data", "sample", cwd=tmp_path).stdout
