"""`cluster/local.py` and the literal submit command, on a host that has a routable address and no way out."""

import json
import sys
from subprocess import PIPE

import pytest
import yaml

from tests.deploy.tools import ROOT, TINY_STUDY, eventually, need, run
from tests.network import PATH, PYTHONPATH, Network, sandbox
from tests.shapes import write_shapes


@pytest.fixture
def network():
    need("weed")
    with Network() as network:
        yield network


def test_up_submit_down_and_up_again(network, tmp_path):
    host = network.add_host()
    write_shapes(tmp_path / "shapes")
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(TINY_STUDY))
    for folder in ("home", "tmp"):
        (tmp_path / folder).mkdir()
    # A /tmp of its own, where Ray and SeaweedFS keep their sockets. The daemons are to outlive the command.
    machine = [*host.enter, *sandbox("--bind", tmp_path / "tmp", "/tmp", "--bind", tmp_path, "/user")]
    machine.remove("--die-with-parent")
    env = {"PATH": PATH, "HOME": "/user/home", "PYTHONPATH": PYTHONPATH, "OMP_NUM_THREADS": "1", "AWS_PROFILE": "other"}

    def shell(line, **options):
        return run(*machine, "--chdir", "/user", "bash", "-c", line, env=env, **options)

    local = f"{ROOT}/cluster/local.py"
    like_ours = [sys.executable, "-uc", "import sys; print(); sys.stdin.read()", "gcs_server", "weed"]
    bystander = network.spawn([*host.enter, *like_ours], stdin=PIPE, stdout=PIPE)
    bystander.stdout.readline()
    before = host.processes()

    assert "holds other files" in shell(f"{local} up --dir shapes", status=2)
    assert "no study file" in shell(f"{local} up --dir cluster --study absent.yaml", status=2)
    assert "ray job submit" in shell(f"{local} up --dir cluster --study mine.yaml --data shapes")
    assert "is up already" in shell(f"{local} up --dir cluster", status=2)
    assert "is in use" in shell(f"{local} up --dir second", status=2)

    assert "1 trials: 1 trained, 0 reused, 0 failed." in shell("ray job submit pipelines/full_study.py")
    assert host.get("127.0.0.1:8265", "/api/jobs/")[0] == 401
    assert host.get("127.0.0.1:8333", "/vinebench")[0] == 403
    assert host.get("127.0.0.1:8501")[0] == 200
    eventually(lambda: 'vinebench_trials{state="done",study="mine"} 1' in host.get("127.0.0.1:9464", "/metrics")[1])
    assert {address for address, _ in host.listening()} == {"127.0.0.1"}
    # Any packet for another host, a name server or a metadata address too, would have asked for the gateway first.
    assert run(*host.enter, "ip", "-4", "neighbour", "show") == ""
    assert not (tmp_path / "home/ray_bootstrap_config.yaml").exists()

    shell(f"{local} down --dir cluster")
    eventually(lambda: host.processes() == before, seconds=20)
    assert bystander.poll() is None

    shell(f"{local} up --dir cluster")
    rows = shell("unset AWS_PROFILE && source cluster/env && vinebench results mine --format json")
    assert [row["status"] for row in json.loads(rows)] == ["done"]
