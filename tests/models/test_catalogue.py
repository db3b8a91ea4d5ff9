import os
import sys

import pytest

from tests.commandline import vinebench_json
from vinebench_cli.commands.models import models
from vinebench_trainer.models.catalogue import describe


def test_the_command_lists_the_papers_models_without_the_hub(tmp_path):
    listing = vinebench_json("models", "--json", env=os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"})
    paper = [entry for entry in listing["models"] if entry["in_paper"]]
    kinds = {entry["model"].partition(":")[0] for entry in paper}
    assert (len(paper), len(kinds)) == (23, 13)
    assert kinds < {architecture["name"] for architecture in listing["architectures"]}
    assert all(entry["commercial_use"] for entry in listing["models"] if ":" in entry["model"])


def test_a_non_commercial_licence_shows(capsys, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    models(["FPN:ConvNeXtV2_atto, contextnet"])
    _title, _heading, _rule, convnext, contextnet, *_ = capsys.readouterr().out.splitlines()
    assert convnext.endswith("cc-by-nc-4.0 (non-commercial)")
    assert contextnet.split() == ["contextnet", "0.86", "yes", "random", "-"]


@pytest.mark.parametrize(
    ("name", "millions"),
    [("cgnet", 0.5), ("contextnet", 0.85), ("fpenet", 0.38), ("lednet", 0.94), ("hrnet:hrnet_w18_small", 1.5)],
)
def test_sizes_are_near_the_published_ones(name, millions):
    assert describe(name).parameters / 1e6 == pytest.approx(millions, rel=0.1)
