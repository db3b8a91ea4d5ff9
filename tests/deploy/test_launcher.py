"""cluster/hosts.yaml, as Ray's launcher and autoscaler read it. Nothing is launched."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.commands import _set_up_config_for_head_node
from ray.autoscaler._private.node_provider_availability_tracker import NodeAvailabilitySummary
from ray.autoscaler._private.resource_demand_scheduler import ResourceDemandScheduler
from ray.autoscaler._private.util import prepare_config, validate_config, with_envs
from ray.autoscaler.node_provider import NodeProvider
from ray.autoscaler.tags import NODE_KIND_HEAD, TAG_RAY_NODE_KIND, TAG_RAY_USER_NODE_TYPE

from tests.deploy.tools import ROOT, run


def launcher_config(**provider):
    config = yaml.safe_load((ROOT / "cluster/hosts.yaml").read_text())
    config["provider"] |= provider
    return prepare_config(config)


def test_the_launcher_accepts_the_file_and_its_commands_are_valid_shell():
    config = launcher_config()
    validate_config(config)
    assert config["max_workers"] == len(config["provider"]["worker_ips"])
    assert all((ROOT / source).exists() for source in config["file_mounts"].values() if not source.startswith("~"))
    for key in ("head_setup_commands", "head_start_ray_commands", "worker_start_ray_commands"):
        run("bash", "-n", input="\n".join(config[key]))


def test_the_head_gets_the_key_with_which_it_starts_the_workers():
    config, file = _set_up_config_for_head_node(launcher_config(), NodeProvider({}, "test"), False, False)
    with file:
        on_head = json.loads(Path(file.name).read_text())
    assert config["file_mounts"][on_head["auth"]["ssh_private_key"]] == config["auth"]["ssh_private_key"]


def test_the_head_starts_the_older_autoscaler_although_the_launcher_asks_for_the_newer(tmp_path):
    """Runs the head's last command, with a script in place of `ray` as the only program on the PATH."""
    (tmp_path / "vinebench").mkdir()
    (tmp_path / "vinebench/store.env").touch()
    (tmp_path / "ray").write_text('#!/bin/sh\necho "$1 $RAY_enable_autoscaler_v2"\n')
    (tmp_path / "ray").chmod(0o755)
    start = with_envs(launcher_config()["head_start_ray_commands"], {"RAY_enable_autoscaler_v2": "1"})[-1]
    assert run(shutil.which("bash"), "-c", start, env={"HOME": str(tmp_path), "PATH": str(tmp_path)}) == "start 0\n"


@pytest.mark.parametrize("hosts", [1, 2, 3])
def test_that_autoscaler_asks_for_a_worker_on_every_host(hosts):
    config = launcher_config(worker_ips=[f"192.0.2.{11 + index}" for index in range(hosts)])
    node_type = config["head_node_type"]

    class HeadAlone(NodeProvider):
        def node_tags(self, node_id):
            return {TAG_RAY_NODE_KIND: NODE_KIND_HEAD, TAG_RAY_USER_NODE_TYPE: node_type}

        def internal_ip(self, node_id):
            return config["provider"]["head_ip"]

    scheduler = ResourceDemandScheduler(
        HeadAlone({}, "test"), config["available_node_types"], config["max_workers"], node_type, upscaling_speed=1
    )
    launched, _ = scheduler.get_nodes_to_launch(["head"], {}, [], {}, [], {}, [], NodeAvailabilitySummary({}))
    assert launched == {node_type: hosts}
