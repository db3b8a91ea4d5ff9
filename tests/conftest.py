import os
import shutil
import socket
import subprocess
import time
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from tests import seaweed
from tests.shapes import write_shapes
from vinebench.store import StoreError, open_store
from vinebench.store.ledger import Ledger

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


SLOWEST_FILES = ["test_drills", "test_run", "test_graph", "test_tutorial", "test_containers", "test_local_cluster"]


def pytest_collection_modifyitems(items):
    """Starts the slowest files first, so that neither core is left alone with one of them at the end."""
    places = {name: place for place, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


def pytest_sessionfinish(session):
    """`.ci/run` provides all that tests need, so there a skip is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("VINEBENCH_FAIL_ON_SKIP") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def _own_settings(tmp_path_factory):
    """Keeps the developer's store, data, credentials and cluster out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name in ("VINEBENCH_DATA", "VINEBENCH_STUDY", "RAY_ADDRESS") or name.startswith("AWS_"):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("RAY_worker_niceness", "0")  # Or tests that run beside a study starve its workers.
        patch.setenv("VINEBENCH_STORE", str(tmp_path_factory.mktemp("default-store")))
        patch.setenv("VINEBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def reference_dir():
    if not os.environ.get("VINEBENCH_REFERENCE_DIR"):
        pytest.skip("VINEBENCH_REFERENCE_DIR is not set: it names the folder with the vineyard data")
    return Path(os.environ["VINEBENCH_REFERENCE_DIR"]).resolve()


@pytest.fixture(scope="session")
def s3_bucket(tmp_path_factory, _own_settings):
    """A bucket on a real SeaweedFS, with boto3's variables set to reach it."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS (`weed`) is not on PATH")
    import boto3

    folder = tmp_path_factory.mktemp("seaweedfs")
    ports = _seaweed_ports()
    command, variables = seaweed.configure(folder, "127.0.0.1", ports)
    with (folder / "log").open("wb") as log, pytest.MonkeyPatch.context() as patch:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        for name, value in variables.items():
            patch.setenv(name, value)
        try:
            _eventually(lambda: socket.create_connection(("127.0.0.1", ports[-1])).close(), OSError)
            client = boto3.client("s3")
            _eventually(lambda: client.create_bucket(Bucket="studies"), client.exceptions.ClientError)
            _eventually(lambda: open_store("s3://studies").put("ready", b"1"), StoreError)
            yield "s3://studies"
        finally:
            server.kill()
            server.wait()


@pytest.fixture
def s3_url(s3_bucket):
    return f"{s3_bucket}/{uuid.uuid4().hex}"


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    """An empty store of each kind."""
    return open_store(request.getfixturevalue("s3_url") if request.param == "s3" else str(tmp_path / "store"))


@pytest.fixture
def shapes(tmp_path):
    return write_shapes(tmp_path / "shapes")


@pytest.fixture
def new_ledger(tmp_path_factory):
    return lambda: Ledger(open_store(str(tmp_path_factory.mktemp("store"))))


def _seaweed_ports():
    """Four free ports. SeaweedFS also takes each one plus 10,000, for gRPC."""
    for first in range(20_000 + os.getpid() % 500 * 4, 22_700, 4):
        ports = range(first, first + 4)
        try:
            for port in (*ports, *(port + 10_000 for port in ports)):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return ports
    raise RuntimeError("No free ports")


def _eventually(action, errors, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return action()
        except errors:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
