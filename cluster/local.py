#!/usr/bin/env python3
"""A cluster on this machine, on loopback alone: a Ray head, SeaweedFS, the dashboard and the exporter."""

import json
import os
import secrets
import shlex
import shutil
import site
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import boto3
import psutil
import typer
from botocore.exceptions import BotoCoreError, ClientError

from vinebench.errors import UserError
from vinebench.study.study_file import find_study
from vinebench_cli.app import launch, new_app
from vinebench_cli.options import DataOption
from vinebench_trainer.hardware import Machine

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
S3, JOBS, DASHBOARD, METRICS, GCS = 8333, 8265, 8501, 9464, 6390  # Ray's usual 6379 is also that of Redis.
MASTER, VOLUME, FILER = 9333, 9334, 9335
BUCKET = "vinebench"
START_SECONDS = 180
STOP_SECONDS = 60  # SeaweedFS may wait some 25 s for its own connections to close.

Folder = Annotated[Path, typer.Option("--dir", help="Holds the store's data, its credentials and the logs.")]
DEFAULT_FOLDER = ROOT / "vinebench-cluster"
app = new_app()


class Daemons:
    """The processes that `up` started. An id counts only with its start time, because ids are reused."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / "processes.json"
        self._started: dict[str, list] = json.loads(self._file.read_text()) if self._file.exists() else {}

    def alive(self) -> dict[str, psutil.Process]:
        found = {}
        for name, (pid, created) in self._started.items():
            with suppress(psutil.NoSuchProcess):
                if _runs(process := psutil.Process(pid)) and abs(process.create_time() - created) < 2:
                    found[name] = process
        return found

    def start(self, name: str, command: list[str], env: dict[str, str], cwd: Path) -> None:
        with (self._folder / f"{name}.log").open("wb") as log:
            process = psutil.Popen(
                command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        self._started[name] = [process.pid, process.create_time()]
        self._file.write_text(json.dumps(self._started))

    def wait_for(self, name: str, attempt: Callable[[], object]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while name in self.alive() and time.monotonic() < deadline:
            with suppress(OSError, BotoCoreError, ClientError):
                attempt()
                return
            time.sleep(0.3)
        raise UserError(f"The {name} did not start. Its log is {self._folder / name}.log.")

    def stop(self) -> None:
        """Stops the processes in reverse order, so that the store stops last, when nothing writes to it."""
        for process in reversed(self.alive().values()):
            with suppress(psutil.NoSuchProcess):
                _end([process, *process.children(recursive=True)])
        self._file.unlink(missing_ok=True)


@app.command()
def up(
    study: Annotated[str | None, typer.Option(envvar="VINEBENCH_STUDY", help="What a job runs by default.")] = None,
    data: DataOption = None,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Start the cluster, with the results of earlier runs."""
    folder = folder.expanduser().resolve()
    daemons = Daemons(folder)
    if daemons.alive():
        raise UserError(f"The cluster in {folder} is up already. Run `cluster/local.py down` first.")
    defaults = {}  # Jobs run in the repository's root, so paths are made absolute.
    if study:
        defaults["VINEBENCH_STUDY"] = str(find_study(study))
    if data:
        defaults["VINEBENCH_DATA"] = str(path.resolve()) if (path := Path(data).expanduser()).exists() else data
    _check_machine()
    store = _credentials(folder)
    # The user's own AWS settings, such as a profile or a session token, belong to another store.
    env = {name: value for name, value in os.environ.items() if not name.startswith("AWS_") and name != "RAY_ADDRESS"}
    env |= store | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}  # For the `python3` of the job's script.
    os.environ.clear()
    os.environ.update(env)
    try:
        _start(daemons, folder, env | defaults)
    except BaseException:
        daemons.stop()
        raise
    print(
        f"Submit a study:  ray job submit pipelines/full_study.py\n"
        f"Dashboard:       http://127.0.0.1:{DASHBOARD}\n"
        f"Metrics:         http://127.0.0.1:{METRICS}/metrics\n"
        f"Use the store:   source {shlex.quote(str(folder / 'env'))}"
    )


@app.command()
def down(folder: Folder = DEFAULT_FOLDER) -> None:
    """Stop what `up` started. The store's data stays."""
    folder = folder.expanduser().resolve()
    daemons = Daemons(folder)
    if not (folder / "processes.json").exists():
        print(f"No cluster is up in {folder}.")
        return
    daemons.stop()
    print(f"Stopped. The results stay in {folder}.")


def _check_machine() -> None:
    if not shutil.which("weed"):
        raise UserError("SeaweedFS is not on PATH. Install it, as with `conda install -c conda-forge seaweedfs=4.18`.")
    seaweed = (S3, MASTER, VOLUME, FILER)
    for port in (JOBS, DASHBOARD, METRICS, GCS, *seaweed, *(port + 10_000 for port in seaweed)):
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            raise UserError(f"The cluster needs port {port}, which is in use. Stop what listens there.") from error


def _credentials(folder: Path) -> dict[str, str]:
    """Returns the variables that lead to the store. The key stays the same from one start to the next."""
    config = folder / "s3.json"
    if not config.exists():
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(f"{folder} holds other files. Give --dir a new or empty folder.")
        try:
            (folder / "store").mkdir(parents=True)
            folder.chmod(0o700)
        except OSError as error:
            raise UserError(f"Cannot create {folder}: {error.strerror}. Choose another --dir.") from error
        (folder / ".gitignore").write_text("*\n")
        keys = {"accessKey": "vinebench", "secretKey": secrets.token_hex(20)}
        config.write_text(json.dumps({"identities": [{"name": "owner", "credentials": [keys], "actions": ["Admin"]}]}))
    keys = json.loads(config.read_text())["identities"][0]["credentials"][0]
    store = {
        "VINEBENCH_STORE": f"s3://{BUCKET}",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{S3}",
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    shell = store | {"RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{JOBS}"}
    (folder / "env").write_text("".join(f"export {name}={value}\n" for name, value in shell.items()))
    return store


def _start(daemons: Daemons, folder: Path, env: dict[str, str]) -> None:
    weed = (
        "weed server -dir=store -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none "
        f"-master.port={MASTER} -volume.port={VOLUME} -filer.port={FILER} -s3 -s3.port={S3} -s3.port.iceberg=0 "
        "-s3.iam=false -s3.config=s3.json -master.volumeSizeLimitMB=256 -volume.max=0 -volume.preStopSeconds=0"
    )
    daemons.start("store", weed.split(), env, folder)
    ray = (
        f"ray start --head --block --node-ip-address=127.0.0.1 --port={GCS} --dashboard-host=127.0.0.1 "
        f"--dashboard-port={JOBS} --num-cpus={Machine.here().cpus} --object-store-memory=200000000"
    )
    daemons.start("head", ray.split(), env | _ray_settings(folder), ROOT)
    daemons.wait_for("store", _create_bucket)
    for name, command, port in (("dashboard", "dashboard", DASHBOARD), ("exporter", "metrics", METRICS)):
        daemons.start(name, ["vinebench", command, f"--port={port}"], env, folder)
    for name, port in (("dashboard", DASHBOARD), ("exporter", METRICS), ("head", JOBS)):
        daemons.wait_for(name, _socket_to(port))
    daemons.wait_for("head", _remove_address_file)


def _socket_to(port: int) -> Callable[[], None]:
    return lambda: socket.create_connection(("127.0.0.1", port)).close()


def _create_bucket() -> None:
    _socket_to(S3)()
    client = boto3.client("s3")
    if BUCKET not in {bucket["Name"] for bucket in client.list_buckets()["Buckets"]}:
        client.create_bucket(Bucket=BUCKET)


def _ray_settings(folder: Path) -> dict[str, str]:
    """Returns Ray's variables. Its home holds the file that keeps it from asking cloud metadata addresses."""
    home = folder / "home"
    home.mkdir(exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    # The user's usual token, in ~/.ray/auth_token, where `ray job submit` looks for it.
    token = subprocess.run(["ray", "get-auth-token", "--generate"], capture_output=True, text=True, check=False)
    if token.returncode:
        raise UserError(f"Ray cannot make its token: {token.stderr.strip().splitlines()[-1]}")
    return {
        "HOME": str(home),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),  # Datasets and weights.
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": token.stdout.strip(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Or Ray turns 127.0.0.1 into the routable address.
    }


def _remove_address_file() -> None:
    """Removes the file with Ray's address, or raises if `ray start` has not yet written it, as it does last.

    A client would turn the 127.0.0.1 in it into the routable address, where nothing listens. Without the file, the
    client takes the address from Ray's running processes, and leaves it as it is.
    """
    file = Path(os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp") / "ray/ray_current_cluster"
    if file.read_text() != f"127.0.0.1:{GCS}":
        raise FileNotFoundError(file)
    file.unlink()


def _runs(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _end(family: list[psutil.Process]) -> None:
    """Asks the first process to stop, waits for it, and then kills those of its children that are left."""
    family[0].terminate()
    deadline = time.monotonic() + STOP_SECONDS
    while _runs(family[0]) and time.monotonic() < deadline:
        time.sleep(0.1)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()


if __name__ == "__main__":
    launch(app)
