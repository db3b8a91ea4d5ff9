"""What disks, people and newer versions do to a store."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

FOLDERS = ("studies", "backups", "snapshots", "summaries", "records", "attempts", "checkpoints", "datasets", "blobs")


def keys(store, *folders):
    return {entry.key for folder in folders or FOLDERS for entry in store.entries(folder)}


def truncate(store, key):
    data = store.get(key)
    store.put(key, data[: len(data) // 2])


def delete(store, key):
    store.delete(key)


def edit(store, key, **fields):
    store.put(key, json.dumps(json.loads(store.get(key)) | fields).encode())


def age(store, seconds):
    """Makes all in a folder store look as if it had been written that long ago."""
    for path in Path(store.url).rglob("*"):
        os.utime(path, (time.time() - seconds,) * 2)


def in_mount_namespace(script, command, cwd=None):
    """Runs a shell script that mounts file systems, and then the command, which alone sees them."""
    namespace = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.call([*namespace, "true"]):
        pytest.skip("needs the right to make a mount namespace")
    line = [*namespace, "sh", "-c", f'{script} && exec "$@"', "-", *command]
    return subprocess.run(line, cwd=cwd, capture_output=True, text=True, check=False)


def record_key(record):
    return f"records/{record.id}.json"
