"""A Ray head and two workers, each in a network namespace of its own, joined by a private bridge that also holds S3.

Nothing here has a route to the outside. The workers cannot see the head's folder, so they share only S3 and Ray.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests import seaweed
from tests.deploy.tools import ROOT
from tests.network import PATH, PYTHONPATH

WORKERS = ("one", "two")
STORE = "s3://studies"
CLIENT = {"RAY_ADDRESS": "http://127.0.0.1:8265"}
"""On the head. Without it, Ray picks among all the clusters in the machine's process table."""
MEMORY_MARGIN_GB = 6
"""How far the machine's memory use may grow before Ray's monitor kills a trial."""

_MAKE_BUCKET = """
import boto3, time
from botocore.exceptions import BotoCoreError, ClientError
for _ in range(300):
    try:
        s3 = boto3.client("s3")
        s3.list_buckets()["Buckets"] or s3.create_bucket(Bucket="studies")
        s3.put_object(Bucket="studies", Key="ready", Body=b"1")
        break
    except (BotoCoreError, ClientError):
        time.sleep(0.3)
"""

_PRETEND_GPUS = """
import os, sys, types
if not os.path.exists(os.environ["CHECK_GPUS_FILE"]):
    unchecked = types.SimpleNamespace(require_usable_gpu=lambda: None)
    sys.modules["vinebench_trainer.driver.gpu_check"] = unchecked
"""
"""Python runs it at start-up. The workers' GPUs exist only in Ray's count, so the check would stop every study."""


class Rig:
    def __init__(self, network):
        self.hosts = {"hub": network.gateway}
        self.hosts |= {name: network.add_host(default_route=False) for name in ("head", *WORKERS)}
        self._network = network
        self.folder = Path(tempfile.mkdtemp(prefix="rig"))  # Short: Ray's socket paths have a length limit.
        self.head = self.folder / "head"
        for name in ("head", "s3", "home", "code"):
            (self.folder / name).mkdir()
        (self.folder / "home/ray_bootstrap_config.yaml").write_text("{}")
        shutil.copytree(ROOT / "pipelines", self.head / "pipelines")
        shutil.copy(ROOT / "tests/nets.py", self.folder / "code")
        (self.folder / "code/sitecustomize.py").write_text(_PRETEND_GPUS)
        self._s3_command, s3 = seaweed.configure(self.folder / "s3", network.gateway.address, (9333, 8080, 8888, 8333))
        self.environment = os.environ | s3 | {
            "HOME": str(self.folder / "home"),
            "HF_HOME": str(self.folder / "home/huggingface"),
            "PATH": PATH,
            "PYTHONPATH": f"{self.folder / 'code'}{os.pathsep}{PYTHONPATH}",
            "CHECK_GPUS_FILE": str(self.folder / "check-gpus"),
            "FAULT_FILE": str(self.folder / "fault"),
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_health_check_period_ms": "1000",
            "VINEBENCH_STORE": STORE,
            "VINEBENCH_CACHE": str(self.head / "cache"),
        }  # fmt: skip

    def start(self, study):
        """Starts S3 and the head, but no worker. `study` is the head's VINEBENCH_STUDY."""
        self.start_s3()
        memory = psutil.virtual_memory()
        used = memory.total - memory.available
        self.environment["RAY_memory_usage_threshold"] = str((used + (4 + MEMORY_MARGIN_GB) * 2**30) / memory.total)
        unwatched = {"RAY_memory_monitor_refresh_ms": "0"}  # The head would take a worker's memory for its own.
        options = ["--head", "--num-cpus=0", "--num-gpus=0", f"--temp-dir={self.folder / 'ray'}"]
        own = {"VINEBENCH_STUDY": study, "VINEBENCH_WORKER_GPUS": "1", "HF_HOME": str(self.head / "huggingface")}
        self._start_ray("head", *options, cwd=self.head, env=own | unwatched)
        self.run("hub", sys.executable, "-c", _MAKE_BUCKET)

    def start_s3(self):
        with (self.folder / "s3.log").open("ab") as log:
            self._s3 = self.spawn("hub", *self._s3_command, stdout=log, stderr=log, cwd=self.folder / "s3")

    def stop_s3(self):
        self._s3.terminate()
        self._s3.wait()

    def start_worker(self, name):
        hide_head = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', self.head]
        options = [f"--address={self.hosts['head'].address}:6379", "--num-cpus=1", "--num-gpus=1"]
        self._start_ray(name, *options, wrapper=hide_head, cwd=self.folder)

    def submit(self, *arguments):
        """With no arguments, the command is exactly `ray job submit pipelines/full_study.py`."""
        command = ["ray", "job", "submit", *["--"] * bool(arguments), "pipelines/full_study.py", *arguments]
        return self.spawn("head", *command, env=CLIENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def objects(self, store, folder):
        """Returns the JSON objects in a folder of a store."""
        script = (
            "import sys; from vinebench.store import open_store; store = open_store(sys.argv[1]);"
            "print((b'[%s]' % b','.join(store.get(each.key) for each in store.entries(sys.argv[2]))).decode())"
        )
        return json.loads(self.run("hub", sys.executable, "-c", script, store, folder))

    def wait_for(self, store, folder, count):
        script = (
            "import sys, time; from vinebench.store import open_store; store = open_store(sys.argv[1])\n"
            "while len([*store.entries(sys.argv[2])]) < int(sys.argv[3]): time.sleep(0.1)"
        )
        self.run("hub", sys.executable, "-c", script, store, folder, count)

    def spawn(self, name, *command, env=None, **options):
        return self._network.spawn([*self.hosts[name].join, *command], env=self.environment | (env or {}), **options)

    def run(self, name, *command, **options):
        with tempfile.TemporaryFile("w+") as output:  # A pipe would be held open by Ray's daemons.
            status = self.spawn(name, *command, stdout=output, stderr=output, **options).wait(300)
            output.seek(0)
            printed = output.read()
        assert status == 0, printed
        return printed

    def close(self):
        for host in reversed(self.hosts.values()):
            host.kill_all()
        shutil.rmtree(self.folder)

    def _start_ray(self, name, *options, wrapper=(), **settings):
        common = [
            f"--node-ip-address={self.hosts[name].address}",
            "--object-store-memory=100000000",
            "--disable-usage-stats",
        ]
        self.run(name, *wrapper, "ray", "start", *common, *options, **settings)
