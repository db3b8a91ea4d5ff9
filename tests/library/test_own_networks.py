import importlib
import sys

import pytest

from vinebench_trainer import own_networks

NETWORK = """
import importlib, pathlib, sys
import numpy, torch, not_installed
import blocks
from . import heads
from .parts.necks import Neck
sys.path.append(str(pathlib.Path(__file__).parent.parent / "vendor"))
import vendored

def Net(classes):
    from lazy import layer
    return importlib.import_module("named")
"""
IMPORTED = [
    "own/__init__",
    "own/net",
    "own/heads",
    "own/parts/necks",
    "blocks",
    "deeper",
    "lazy",
    "named",
    "vendor/vendored",
]
NOT_IMPORTED = ["own/plots", "analysis"]


@pytest.fixture
def write(tmp_path, monkeypatch):
    def write(folder):
        texts = {"own/net": NETWORK, "blocks": "import deeper\n", "deeper": "import blocks\n"}
        for name in (*IMPORTED, *NOT_IMPORTED):
            file = tmp_path / folder / f"{name}.py"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(texts.get(name, "") + "raise SystemExit('It must not run.')\n")
        monkeypatch.setattr(sys, "path", [str(tmp_path / folder), *sys.path])
        return tmp_path / folder

    return write


def checksum():
    return own_networks.checksums(["own.net.Net", "unet:resnet18"])["own.net.Net"]


def edit(file):
    file.write_text(file.read_text() + "WIDTH = 2\n")


@pytest.mark.parametrize("name", [*IMPORTED, *NOT_IMPORTED])
def test_only_an_edit_to_a_module_that_the_network_imports_changes_its_checksum(write, name):
    folder = write("code")
    before = checksum()
    edit(folder / f"{name}.py")
    assert (checksum() != before) == (name in IMPORTED)


def test_an_import_with_a_computed_name_may_reach_the_whole_package(write):
    folder = write("code")
    (folder / "own/heads.py").write_text("import importlib\nimportlib.import_module(f'own.{name}')\n")
    before = checksum()
    edit(folder / "own/plots.py")
    assert checksum() != before


def test_the_same_code_on_another_machine_has_the_same_checksum(write):
    write("here")
    before = checksum()
    for file in write("there").rglob("*.py"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert checksum() == before


def test_each_study_of_one_process_finds_the_network_in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(own_networks, "_lent", [])
    found = set()
    for width in (8, 16):
        (folder := tmp_path / str(width)).mkdir()
        (folder / "notebook_nets.py").write_text(f"WIDTH = {width}\n")
        own_networks.make_importable(["notebook_nets.Net"], [folder])
        assert width == importlib.import_module("notebook_nets").WIDTH
        found.add(own_networks.checksums(["notebook_nets.Net"])["notebook_nets.Net"])
    del sys.modules["notebook_nets"]
    assert len(found) == 2
