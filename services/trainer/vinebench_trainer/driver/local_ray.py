"""A private Ray on this machine. A helper process starts it, so the driver can do other work meanwhile.

The helper ends Ray and removes its folders as soon as its standard input closes, even if the driver was killed.
"""

import getpass
import json
import logging
import os
import secrets
import shutil
import site
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

from vinebench.errors import UserError

LONGEST_SOCKET_PARENT = 17
"""In bytes. A socket's path may have 103 on macOS and 107 on Linux, and Ray's own names take up the rest."""
LEAST_FREE_MB = 20
"""For Ray's logs and Tune's notes."""
_REPORT = "vinebench-ray:"


class LocalRay:
    def __init__(self, cpus: int) -> None:
        """Begins to start Ray and returns at once. Call it before `import ray`, which reads the first variable."""
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray then listens on loopback only.
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
        socket_parent = _socket_parent()
        _require_space(tempfile.gettempdir(), socket_parent)
        self._scratch = tempfile.TemporaryDirectory(prefix="vinebench-ray-", ignore_cleanup_errors=True)
        self._session = tempfile.TemporaryDirectory(prefix="vb-", dir=socket_parent, ignore_cleanup_errors=True)
        self.scratch = Path(self._scratch.name)
        """The home and the temporary folder of Ray's processes. It is removed with them."""
        # Ray's daemons ask cloud metadata addresses where they run, unless this file lies in their home.
        (self.scratch / "ray_bootstrap_config.yaml").write_text("{}")
        kept_between_runs = {
            "PYTHONUSERBASE": site.getuserbase(),  # Where `pip install --user` put vinebench.
            "TORCHINDUCTOR_CACHE_DIR": _compile_cache(),
        }
        self._helper = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(cpus), self._session.name, self._scratch.name],
            env=kept_between_runs | dict(os.environ) | {"HOME": self._scratch.name, "TMPDIR": self._scratch.name},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,  # Ctrl-C reaches the driver alone, which then stops Ray in good order.
        )

    def wait_for_address(self) -> str:
        """Returns Ray's address once it has started."""
        reports = (line.removeprefix(_REPORT) for line in self._helper.stdout or () if line.startswith(_REPORT))
        report = json.loads(next(reports, '{"error": "Its process ended."}'))
        if "error" in report:
            raise UserError(
                f"Ray could not start on this machine: {report['error']} "
                f"Check that there is free memory, and free space in {Path(self._session.name).parent}."
            )
        return report["address"]

    def stop(self) -> None:
        """Returns when Ray's processes have ended and their folders are gone."""
        with suppress(BrokenPipeError), self._helper:  # If the helper has died, closing its input raises too.
            print("stop", file=self._helper.stdin, flush=True)
        self._session.cleanup()
        self._scratch.cleanup()


def _socket_parent() -> str:
    """Returns the user's temporary folder if its path is short enough for Ray's sockets, or else the system's."""
    for folder in (os.environ.get("RAY_TMPDIR"), tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm"):
        if folder and len(os.fsencode(Path(folder).absolute())) <= LONGEST_SOCKET_PARENT and os.access(folder, os.W_OK):
            return folder
    raise UserError(
        f"Ray needs a writable folder for its sockets, with a path of at most {LONGEST_SOCKET_PARENT} characters. "
        "Name one in RAY_TMPDIR."
    )


def _require_space(*folders: str) -> None:
    for folder in folders:
        if shutil.disk_usage(folder).free < LEAST_FREE_MB * 2**20:
            raise UserError(
                f"The disk that holds {folder} is full: Ray needs {LEAST_FREE_MB} MB there. "
                "Free some space, or name a folder on another disk in TMPDIR."
            )


def _compile_cache() -> str:
    """Returns where `torch.compile` would keep its cache if the workers had the user's temporary folder."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user without a name.
        user = f"uid_{os.getuid()}"
    return str(Path(tempfile.gettempdir(), f"torchinductor_{user}"))


def _run_helper(cpus: str, session: str, scratch: str) -> NoReturn:
    """Starts Ray, reports its address or the error, and keeps it until a line or the end of the input arrives."""

    def stop_when_asked() -> None:
        sys.stdin.readline()
        _end_helper(session, scratch)

    watcher = threading.Thread(target=stop_when_asked, daemon=True)
    watcher.start()
    try:
        print(_REPORT + json.dumps(_start_ray(int(cpus), session)), flush=True)
        watcher.join()
    finally:
        _end_helper(session, scratch)


def _start_ray(cpus: int, session: str) -> dict[str, str]:
    try:
        import ray

        ray.init(
            address="local",
            num_cpus=cpus,
            include_dashboard=False,
            object_store_memory=100 * 2**20,  # Data goes through the store, not through Ray.
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=session,
            # Tune's workers have variables of their own, so they could not use processes that were started ahead.
            _system_config={"enable_worker_prestart": False, "prestart_worker_first_driver": False},
        )
    except Exception as error:
        return {"error": f"{str(error).strip().splitlines()[0].rstrip('.')}." if str(error) else repr(error)}
    return {"address": ray.get_runtime_context().gcs_address}


def _end_helper(*folders: str) -> NoReturn:
    """Kills Ray's processes, which hold nothing that is not in the store, and then removes their folders."""
    processes = psutil.Process().children(recursive=True)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    for process in processes:
        with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            if process.status() != psutil.STATUS_ZOMBIE:
                process.wait(0.2)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    _run_helper(*sys.argv[1:])
