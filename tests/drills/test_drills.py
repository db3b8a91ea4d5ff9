"""Studies on a cluster of several nodes, with faults. Each must end with the weights and scores of a calm run."""

import json
import re
import time
from contextlib import closing

import psutil
import pytest
import safetensors.torch
import timm
import yaml

from tests.deploy.tools import need
from tests.drills.rig import CLIENT, MEMORY_MARGIN_GB, STORE, WORKERS, Rig
from tests.network import Network
from tests.shapes import write_shapes

STUDY = {
    "data": "shapes",
    "models": ["nets.Slow", "nets.Greedy"],
    "methods": ["distillation"],
    "pretrained": False,
    "time_inference": False,
    "checkpoint_seconds": 0.5,
    "recipe": {"steps": 100, "batch_size": 4, "crop": 32, "lr": 0.03, "validations": 2},
}


@pytest.fixture(scope="module")
def rig():
    if psutil.virtual_memory().available < 14 * 2**30:
        pytest.skip("needs 14 GB of free memory")
    need("weed")
    with Network() as network, closing(Rig(network)) as rig:
        write_shapes(rig.head / "shapes")
        (rig.head / "drill.yaml").write_text(yaml.safe_dump(STUDY))
        rig.start("drill.yaml")
        yield rig


@pytest.fixture(scope="module")
def before_workers(rig):
    """Submits the study to a head without workers, and starts them once the driver says that it waits."""
    job = rig.submit()
    said = next(line for line in job.stdout if "Waiting for" in line)
    manifests = rig.objects(STORE, "studies")
    (driver,) = filter(is_driver, rig.hosts["head"].processes())
    driver.suspend()  # Or the first worker could run every trial before the second is up.
    for name in WORKERS:
        rig.start_worker(name)
    driver.resume()
    finish(job)
    return said, manifests


@pytest.fixture(scope="module")
def calm(rig, before_workers):
    return outcome(rig, STORE)


@pytest.fixture
def store(request, before_workers):
    return f"{STORE}/{request.node.name}"


def finish(job):
    printed, _ = job.communicate(timeout=400)
    assert job.returncode == 0, printed
    return printed


def outcome(rig, store):
    """Returns every record's id, with its weights or its test matrices."""
    return {
        each["id"]: each.get("test") or each.get("weights", {}).get("sha256") for each in rig.objects(store, "records")
    }


def attempts(rig, store):
    return {each["id"]: each["attempt"] for each in rig.objects(store, "records")}


def test_a_study_that_waits_for_its_first_worker_says_so_and_can_be_monitored(before_workers):
    said, manifests = before_workers
    assert "kubectl describe pods" in said
    assert [len(manifest["current"]["trials"]) for manifest in manifests] == [4]


def test_the_submit_command_runs_trials_on_the_gpus_of_both_workers(rig, calm):
    trials = json.loads(rig.run("hub", "vinebench", "results", "drill", "--format", "json"))
    assert [trial["status"] for trial in trials] == ["done"] * 4
    assert len(calm) == 4 + 4 + 1
    actors = json.loads(rig.run("head", "ray", "list", "actors", "--detail", "--format=json", env=CLIENT))
    on_gpus = [each for each in actors if any(name.startswith("GPU") for name in each["required_resources"])]
    assert len({each["node_id"] for each in on_gpus}) == 2


def test_a_worker_is_killed_in_mid_trial(rig, calm, store):
    job = rig.submit("--store", store)
    rig.wait_for(store, "checkpoints", 2)
    rig.hosts[WORKERS[0]].kill_all()
    rig.start_worker(WORKERS[0])
    assert "resumed at step" in finish(job)
    assert outcome(rig, store) == calm


def is_driver(process):
    return process.cmdline()[1:2] == ["pipelines/full_study.py"]


def test_a_job_that_is_stopped_leaves_no_heartbeat(rig, store):
    job = rig.submit("--store", store, "--steps", "5000")
    rig.wait_for(store, "checkpoints", 1)
    (driver,) = filter(is_driver, rig.hosts["head"].processes())
    driver.terminate()
    job.communicate(timeout=400)
    assert rig.objects(store, "heartbeats") == []


def test_the_driver_is_killed_and_submitted_again(rig, calm, store):
    job = rig.submit("--store", store)
    rig.wait_for(store, "records", 2)
    rig.hosts["head"].kill(only=is_driver)
    job.communicate()
    before = attempts(rig, store)
    assert len(before) < len(calm)
    finish(rig.submit("--store", store))
    assert before.items() < attempts(rig, store).items()
    assert outcome(rig, store) == calm


def test_s3_stops_for_30_seconds(rig, calm, store):
    job = rig.submit("--store", store)
    rig.wait_for(store, "checkpoints", 1)
    rig.stop_s3()
    time.sleep(30)
    rig.start_s3()
    finish(job)
    assert outcome(rig, store) == calm


def test_rays_memory_monitor_kills_a_trial(rig, calm, store):
    (rig.folder / "fault").write_text(str(MEMORY_MARGIN_GB + 6))
    assert "memory monitor ended a trial" in finish(rig.submit("--store", store))
    assert outcome(rig, store) == calm


def test_one_study_is_submitted_twice_at_once(rig, calm, store):
    for job in [rig.submit("--store", store) for _ in range(2)]:
        assert "0 failed" in finish(job)
    assert outcome(rig, store) == calm


def test_a_trial_that_runs_out_of_memory_on_a_shared_gpu_gets_one_to_itself(rig, store):
    study = STUDY | {"models": ["nets.NeedsWholeGpu"], "methods": ["plain"], "resources": {"gpus": 0.5}}
    (rig.head / "shared.yaml").write_text(yaml.safe_dump(study))
    printed = finish(rig.submit("shared.yaml", "--store", store))
    assert "Trying again" in printed
    assert "1 trained" in printed


def test_a_gpu_that_torch_cannot_use_stops_the_study(rig, store):
    (marker := rig.folder / "check-gpus").touch()
    try:
        printed, _ = (job := rig.submit("--store", store)).communicate(timeout=400)
    finally:
        marker.unlink()
    assert job.returncode != 0
    assert re.search(r"Error: \S+ has a GPU that PyTorch .* cannot use: \w", printed), printed
    assert "Traceback" not in printed
    assert rig.objects(store, "records") == []


def test_workers_get_pretrained_weights_that_only_the_head_has(rig, store):
    cached = rig.head / "huggingface/hub/models--timm--test_resnet.r160_in1k"
    for folder in ("refs", "snapshots/commit"):
        (cached / folder).mkdir(parents=True)
    (cached / "refs/main").write_text("commit")
    tensors = timm.create_model("test_resnet").state_dict()
    safetensors.torch.save_file(tensors, cached / "snapshots/commit/model.safetensors")
    study = STUDY | {"models": ["fpn:test_resnet"], "methods": ["plain"], "pretrained": True}
    (rig.head / "pretrained.yaml").write_text(yaml.safe_dump(study))
    finish(rig.submit("pretrained.yaml", "--store", store, "--steps", "2"))
    assert {each.get("pretrained") for each in rig.objects(store, "records")} == {"test_resnet.r160_in1k", None}


def test_two_workers_train_one_trial_through_ray_train(rig, store):
    """Training itself fails if the replicas end with different weights."""
    study = STUDY | {"models": ["nets.Slow"], "methods": ["consistency"], "workers_per_trial": 2}
    (rig.head / "wide.yaml").write_text(yaml.safe_dump(study))
    job = rig.submit("wide.yaml", "--store", store)
    rig.wait_for(store, "checkpoints", 1)
    everywhere = []
    for host in (rig.hosts[name] for name in WORKERS):
        addresses = [address for address, _ in host.listening(program="ray::RayTrainW")]
        assert host.address in addresses
        everywhere.append(len(addresses) - addresses.count(host.address))
    assert everywhere[0] == everywhere[1]  # With Ray's own backend, the first replica would have one more.
    finish(job)
    (trial,) = json.loads(rig.run("hub", "vinebench", "results", "wide", "--format", "json", "--store", store))
    assert trial["miou"] > 85
