"""The private Ray of a run on one machine."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.deploy.tools import eventually
from vinebench.errors import UserError
from vinebench_trainer.driver import local_ray

DRIVER = """
import json, signal, sys, tempfile
from vinebench_trainer.driver.cluster import Cluster
signal.signal(signal.SIGTERM, own_handler := lambda *_: None)
cluster = Cluster([])
cluster.node()
import ray
left_by_worker = ray.get(ray.remote(lambda: tempfile.mkdtemp()).remote())
session = ray.get_runtime_context().get_temp_dir()
print(json.dumps([session, left_by_worker, signal.getsignal(signal.SIGTERM) is own_handler]), flush=True)
sys.stdin.read()
"""


def test_a_full_temporary_disk_is_named_before_ray_starts(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(local_ray, "LEAST_FREE_MB", 2**40)
    with pytest.raises(UserError, match=r"is full.*TMPDIR"):
        local_ray.LocalRay(cpus=1)


def test_a_helper_that_died_is_reported_and_its_folders_are_removed(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    private = local_ray.LocalRay(cpus=1)
    with pytest.raises(UserError, match="Its process ended"):
        private.wait_for_address()
    private._helper.wait()
    private.stop()
    assert not private.scratch.exists()


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_it_starts_under_a_long_tmpdir_and_leaves_nothing_even_if_the_driver_is_killed(tmp_path):
    (long := tmp_path / ("job-" * 30)).mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", DRIVER], env=os.environ | {"TMPDIR": str(long)}, **pipes) as driver:
        session, left_by_worker, keeps_handler = json.loads(driver.stdout.readline())
        assert any(Path(session).iterdir())
        processes = psutil.Process(driver.pid).children(recursive=True)
        driver.kill()
    assert keeps_handler
    assert left_by_worker.startswith(str(long))
    eventually(lambda: all(map(has_ended, processes)), seconds=60)
    assert not Path(session).exists()
    assert not any(long.iterdir())
