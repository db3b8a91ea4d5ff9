"""`vinebench run` as a user starts it, with a real Ray."""

import ipaddress
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest
import yaml

from tests.commandline import command, vinebench, vinebench_json
from tests.deploy.tools import need
from tests.network import Network
from tests.shapes import write_shapes
from vinebench.store import open_store
from vinebench.store.ledger import Ledger

ROOT = Path(__file__).parents[2]


@pytest.fixture
def write_study(tmp_path, monkeypatch):
    """Writes a study file, with its data and its own networks beside it, and makes that folder the working one."""
    write_shapes(tmp_path / "shapes")
    shutil.copy(ROOT / "tests/nets.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VINEBENCH_STORE", "store")
    monkeypatch.setenv("FAULT_FILE", str(tmp_path / "fault"))

    def write(**settings):
        recipe = {"steps": 30, "batch_size": 4, "crop": 32, "lr": 0.03}
        study = {"data": "shapes", "pretrained": False, "time_inference": False, "recipe": recipe} | settings
        Path("mine.yaml").write_text(yaml.safe_dump(study))
        return "mine.yaml"

    return write


def counts(*arguments, **options):
    return tuple(vinebench_json("run", *arguments, "--json", **options)["trials"].values())


def test_a_study_on_s3_is_run_reused_and_widened(write_study, s3_url, monkeypatch):
    monkeypatch.setenv("VINEBENCH_STORE", s3_url)
    study = write_study(models=["nets.Tiny", "nets.wide"])
    done = vinebench("run", study, "--json")
    assert json.loads(done.stdout)["trials"] == {"total": 10, "trained": 10, "reused": 0, "failed": 0}
    assert re.search(r"^\[10/10 trials.*\] done train", done.stderr, re.MULTILINE)
    assert "\x1b" not in done.stderr
    assert {row["status"] for row in vinebench_json("results", "mine", "--format", "json")} == {"done"}

    again = subprocess.run(
        [sys.executable, "-X", "importtime", ROOT / "pipelines/full_study.py", "--json"],
        env=os.environ | {"VINEBENCH_STUDY": study},
        capture_output=True,
        text=True,
        check=True,
    )
    assert json.loads(again.stdout)["trials"] == {"total": 10, "trained": 0, "reused": 10, "failed": 0}
    assert not re.search(r"\| +(torch|ray)$", again.stderr, re.MULTILINE)

    # The new model is the worst, so it joins the ensemble and does not become the best teacher.
    assert counts(study, "--models", "nets.Tiny,nets.wide,nets.narrow") == (15, 5 + 2, 8, 0)


def test_failures_stay_visible_and_the_next_run_tries_them_again(write_study):
    study = write_study(models=["nets.Tiny", "nets.Faulty", "nets.Fatal"], methods=["pseudolabel"])
    Path("fault").touch()
    assert counts(study, status=1) == (6, 2, 0, 4)
    listed = vinebench("results", "mine").stdout
    assert "a loose wire" in listed
    assert "The worker died" in listed
    Path("fault").unlink()
    assert counts(study) == (6, 4, 2, 0)


def test_ctrl_c_sigterm_and_kill_lose_only_the_steps_in_flight(write_study, tmp_path):
    study = write_study(models=["nets.Slow"], methods=["plain"], seeds=list(range(12)), recipe={"steps": 10})
    store = open_store("store")
    (scratch := tmp_path / ("long" * 30)).mkdir()  # As under Slurm.

    def stop_after_a_trial(how):
        before = set(store.entries("records"))
        heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job inherits "ignore".
        options = {"preexec_fn": heed_ctrl_c, "env": os.environ | {"TMPDIR": str(scratch)}}
        with subprocess.Popen(command("run", study), stderr=subprocess.PIPE, text=True, **options) as run:
            next(line for line in run.stderr if "] done train" in line)
            children = psutil.Process(run.pid).children(recursive=True)
            run.send_signal(how)
            last_words = run.communicate(timeout=120)[1]
            deadline = time.monotonic() + 300  # Some of Ray's processes first wait for its head to come back.
            while any(map(is_alive, children)):
                assert time.monotonic() < deadline, "Ray outlived the run"
                time.sleep(0.2)
        assert before < set(store.entries("records"))
        if how != signal.SIGKILL:
            assert "Stopped." in last_words
            assert "Traceback" not in last_words
            assert [*store.entries("heartbeats"), *store.entries("leases")] == []
            assert Ledger(store).manifest("mine").expected_end is None
            assert [path.name for path in scratch.iterdir() if not path.name.startswith("torchinductor")] == []
        return run.returncode

    assert stop_after_a_trial(signal.SIGINT) == 130
    assert stop_after_a_trial(signal.SIGTERM) == 143
    assert stop_after_a_trial(signal.SIGKILL) == -signal.SIGKILL
    kept = set(store.entries("records"))
    finished = len(Ledger(store).records(trial.train for trial in Ledger(store).manifest("mine").current.trials))
    assert 3 <= finished < 12
    assert counts(study) == (12, 12 - finished, finished, 0)
    assert kept < set(store.entries("records"))


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_local_run_stays_on_loopback(write_study):
    """It runs in a network of its own, with a routable address and a default route that leads nowhere."""
    need("strace")
    trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-o", "trace", "-e", "trace=bind,connect,sendto,sendmsg,sendmmsg"]
    study = write_study(models=["contextnet"], methods=["plain"], time_inference=True, recipe={"steps": 2})
    with Network() as network:
        run = subprocess.run([*network.add_host().join, *trace, *command("run", study)], capture_output=True)
    assert run.returncode == 0, run.stderr.decode()

    calls = re.findall(
        r'(\w+)\(.*sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"',
        Path("trace").read_text(errors="replace"),
    )
    assert {"bind", "connect"} <= {call for call, _, _ in calls}
    assert {each for each in calls if each[1] == "53" or not is_loopback(each[2])} == set()


def is_loopback(address):
    return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback


def test_a_dry_run_prints_the_plan_and_stores_nothing(write_study):
    printed = vinebench("run", write_study(models=["cgnet", "lednet"]), "--dry-run").stdout
    assert re.search(r"lednet distillation .* train after its teachers", printed)
    assert "10 trials" in printed
    assert not Path("store").exists()


def test_every_misspelt_model_is_named_before_anything_is_stored(write_study):
    error = vinebench("run", write_study(models=["unte:resnet18", "unet:resnett18"]), status=2).stderr
    assert "'unet'" in error
    assert "'resnet18'" in error
    assert not Path("store").exists()


def test_weights_that_cannot_be_had_stop_the_run_before_training(write_study, tmp_path):
    offline = os.environ | {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    study = write_study(models=["cgnet", "unet:resnet18"], pretrained=True)
    assert "pretrained: false" in vinebench("run", study, status=2, env=offline).stderr
    assert not Path("store/attempts").exists()
