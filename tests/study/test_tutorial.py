"""Runs the commands of the tutorial, as they are printed."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.commandline import vinebench_json
from tests.data.layouts import generate, write_cvat
from vinebench.api.datasets import check_dataset

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def picks(folder):
    with (folder / "ranking.csv").open() as table:
        return {Path(row["image"]).stem for row in csv.DictReader(table)}


def test_the_tutorial_leads_from_a_cvat_export_to_the_robot_and_through_a_second_round(tmp_path):
    frames = generate(train=24, test=0, size=(64, 96))
    export = write_cvat(tmp_path / "task", frames[:14], unlabeled=frames[14:], subsets=False)
    shutil.make_archive(tmp_path / "my-export", "zip", export)
    path, store = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", tmp_path / "store"
    environment = os.environ | {"PATH": path, "VINEBENCH_STORE": str(store)}
    there = {"cwd": tmp_path, "env": environment}

    def follow(text):
        script = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
        done = subprocess.run(["sh", "-ex", "-c", script], capture_output=True, text=True, **there)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    first_round, second_round = TUTORIAL.read_text().split("## 6.")
    follow(first_round)
    for made in ("overlays.png", "report/report.html", "model/README.md", "next/cvat.zip"):
        assert (tmp_path / made).stat().st_size
    assert not list((tmp_path / "model/.venv").glob("lib/*/site-packages/torch"))
    with (tmp_path / "predictions/cover.csv").open() as table:
        assert len(list(csv.reader(table))) == 1 + len(frames)
    assert vinebench_json("evaluate", "predictions", "--data", "my-export", "--json", **there)["miou"] > 70

    before = check_dataset(tmp_path / "my-export", store=store)
    corrected = [frame for frame in frames if frame.stem in picks(tmp_path / "next")]
    shutil.make_archive(tmp_path / "corrected", "zip", write_cvat(tmp_path / "project", corrected, subsets=False))
    assert "started from" in follow(second_round).lower()
    after = check_dataset(tmp_path / "my-export", store=store)
    assert after.images["test"] == before.images["test"]
    assert (after.splits["train"], after.splits["unlabeled"]) == (before.splits["train"] + 5, 5)
    assert picks(tmp_path / "next2") == {frame.stem for frame in frames[14:]} - picks(tmp_path / "next")
