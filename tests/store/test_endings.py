"""How a command ends on SIGTERM and on a full temporary disk. `tests/study/test_run.py` stops a run."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.commandline import command
from tests.store.damage import in_mount_namespace

FORMAT_1 = Path(__file__).with_name("format1")


@pytest.fixture
def export(tmp_path, monkeypatch):
    """Returns a command that exports a small study, with its temporary files in `scratch`."""
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "format1"))
    Path("scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("scratch").absolute()))
    return command("export", "released", "-o", "model", "--store", "store")


def test_sigterm_stops_an_export_and_leaves_nothing_behind(export):
    with subprocess.Popen(export, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Exporting"))
        process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == 143
    assert not Path("model").exists()
    assert not list(Path("scratch").glob("vinebench*"))


def test_a_full_temporary_disk_gets_a_message(export):
    done = in_mount_namespace("mount -t tmpfs -o size=4k tmpfs scratch", export)
    assert done.returncode == 2, done.stderr
    assert "TMPDIR" in done.stderr
    assert "Traceback" not in done.stderr
