"""`run_study`, the `run` command around it, and which data a resumed study uses. The steps run in this process."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from tests.shapes import write_shapes
from tests.studies import drive_without_ray
from vinebench.api.studies import run_study
from vinebench.errors import UserError
from vinebench.store import open_store
from vinebench.study.study_file import PRESETS
from vinebench_cli.app import new_app
from vinebench_cli.commands.run import run

SETTINGS = {
    "models": ["tests.nets.Tiny"],
    "methods": ["plain"],
    "pretrained": False,
    "time_inference": False,
    "recipe": {"steps": 2, "batch_size": 2, "crop": 32, "lr": 1e-6, "validations": 1},
}


@pytest.fixture(autouse=True)
def _two_datasets(tmp_path, monkeypatch):
    monkeypatch.setattr("vinebench_trainer.driver.study.drive", drive_without_ray)
    monkeypatch.setenv("VINEBENCH_STORE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    write_shapes(tmp_path / "three", train=3, unlabeled=0)
    write_shapes(tmp_path / "four", train=4, unlabeled=0)


def write_study(**settings):
    Path("mine.yaml").write_text(yaml.safe_dump(SETTINGS | settings))
    return Path("mine.yaml")


def training_images(*arguments, **settings):
    return len(run_study(*arguments, **settings).results.dataset.train)


def invoke(*arguments):
    app = new_app()
    app.command()(run)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_a_run_prints_nothing_and_returns_its_verdict_and_table(capfd):
    done = run_study("quick", Path("three"), Path("other"), name="field", **SETTINGS | {"seeds": [0, 1]})
    assert capfd.readouterr() == ("", "")
    assert done.counts == {"total": 2, "trained": 2, "reused": 0, "failed": 0}
    assert done.store == open_store("other").url
    assert sorted(done.table()["seed"]) == [0, 1]
    assert done.verdict[0] in repr(done)


def test_an_unknown_setting_is_refused():
    with pytest.raises(UserError, match="seeds"):
        run_study(write_study(data="three"), seedz=[1])


def test_the_command_gives_each_not_ready_trial_its_advice():
    study = write_study(data="three")
    ((trial, advice),) = run_study(study).not_ready
    assert advice in invoke(study).stdout
    (entry,) = json.loads(invoke(study, "--json").stdout)["not_ready"]
    assert (entry["trial"], entry["model"], entry["advice"]) == (trial.id, "tests.nets.Tiny", advice)


def test_the_help_lists_every_preset():
    listed = re.search(r"or a preset:(.*?)\.", invoke("--help").stdout, re.DOTALL)[1]
    assert set(re.findall(r"\w+", listed)) - {"or"} == set(PRESETS)


@pytest.mark.parametrize("preset", ["quick", "demo"])
def test_a_preset_is_resumed_on_its_own_data_from_any_folder(preset, monkeypatch):
    run_study(preset, "three", seeds=0, **SETTINGS)
    monkeypatch.chdir("four")
    said = []
    assert run_study(preset, say=said.append, seeds=0, **SETTINGS).counts["trained"] == 0
    assert "own data" in said[0]


def test_data_given_as_an_option_outlasts_the_file_and_the_variable(monkeypatch):
    study = write_study(data="four")
    assert training_images(study, "three") == training_images(study) == 3
    monkeypatch.setenv("VINEBENCH_DATA", "four")
    assert training_images(study) == 3
    assert training_images(study, "four") == 4


def test_data_from_the_variable_follows_it_and_outlasts_it(monkeypatch):
    study = write_study(data="four")
    for name, count in (("four", 4), ("three", 3)):
        monkeypatch.setenv("VINEBENCH_DATA", name)
        assert training_images(study) == count
    monkeypatch.delenv("VINEBENCH_DATA")
    assert training_images(study) == 3


def test_data_from_the_file_follows_the_file_and_outlasts_its_key():
    assert training_images(write_study(data="four")) == 4
    assert training_images(write_study(data="three")) == training_images(write_study()) == 3


def test_a_study_stops_if_its_data_is_gone_or_no_longer_known():
    run_study(study := write_study(), "three")
    shutil.move("three", "moved")
    with pytest.raises(UserError, match=r"three, which is no longer there.*--data"):
        run_study(study)
    for folder in ("studies", "backups"):
        shutil.rmtree(Path("store", folder))
    with pytest.raises(UserError, match="give --data"):
        run_study(study)
    assert run_study(study, "moved").counts["reused"] == 1
