"""What this machine has, found without torch or Ray, so that a finished study need not load them."""

import os
import platform
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from vinebench.store.records import Hardware

MOST_TIMING_THREADS_BESIDE_GPU = 4


@dataclass(frozen=True)
class Machine:
    cpu: str
    """The processor's name."""
    cpus: int
    """How many physical cores may be used."""
    gpu: str | None = None
    gpu_memory_gb: float = 0

    @classmethod
    def here(cls) -> "Machine":
        return cls(cpu_name(), _cpus(), *_smallest_gpu())

    @property
    def timing_threads(self) -> int:
        """The cores on which a model's CPU speed is measured. With a GPU they are few, so that training can go on."""
        return min(MOST_TIMING_THREADS_BESIDE_GPU, max(1, self.cpus // 2)) if self.gpu else self.cpus

    def hardware(self) -> list[Hardware]:
        """Returns the devices on which models are timed: the CPU, then the GPU if there is one."""
        gpu = [Hardware(device="cuda", name=self.gpu, threads=1)] if self.gpu else []
        return [Hardware(device="cpu", name=self.cpu, threads=self.timing_threads), *gpu]


@cache
def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


def _cpus() -> int:
    """Counts physical cores, within a container's quota. A core's second thread adds nothing to matrix products."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limits = Path("/sys/fs/cgroup/cpu.max")
    if limits.exists() and (quota := re.match(r"(\d+) (\d+)", limits.read_text())):
        allowed = min(allowed, max(1, int(quota[1]) // int(quota[2])))
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


def _smallest_gpu() -> tuple[str | None, float]:
    """Returns the name and the gigabytes of the GPU with the least memory."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return None, 0
    query = ["nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader,nounits"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    # Where the GPU shares the CPU's memory, its size is given as [N/A].
    gpus = [(name, int(size or 0) / 1024) for name, size in re.findall(r"(?m)^(.+), (?:(\d+)|\[N/A\])$", listed)]
    return min(gpus, key=lambda gpu: gpu[1], default=(None, 0))
