"""Times a model in a process of its own. Only there is the peak of memory the model's, and no earlier work's."""

import itertools
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np
import psutil

from vinebench.inference.runtimes import RUNTIMES, Infer
from vinebench.store import open_store
from vinebench.store.records import Hardware, Timing, TrainRecord
from vinebench.values import Value

PYTORCH = "PyTorch"
WARM_UP_RUNS = 2
FEWEST_RUNS, MOST_RUNS = 5, 100


class TimingRequest(Value):
    hardware: Hardware
    folder: Path
    """Holds the exported models."""
    image: Path
    """An input, as NumPy saves it."""
    seconds: float = 0.5
    """Between the fewest and the most runs, they go on for this long."""
    store: str = ""
    trained: TrainRecord | None = None
    """Where PyTorch finds its weights."""


class Stopwatch:
    """Its process starts at once, so that slow imports can pass while the caller does other work."""

    def __init__(self, runtime: str) -> None:
        """`runtime` is `PYTORCH` or a key of `RUNTIMES`."""
        self._runtime = runtime
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, runtime],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # Users' own networks are on it.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()

    def time(self, order: TimingRequest) -> Timing:
        output, errors = self._process.communicate(order.model_dump_json().encode())
        if status := self._process.returncode:
            cause = errors.decode(errors="replace").strip()[-500:]
            raise RuntimeError(f"Timing with {self._runtime} ended with status {status}. {cause}")
        return Timing.model_validate_json(output.splitlines()[-1])


def clock(infer: Infer, image: np.ndarray, seconds: float) -> list[float]:
    """The milliseconds of each run after the warm-up."""
    for _ in range(WARM_UP_RUNS):
        infer(image)
    ticks = [time.perf_counter()]
    while len(ticks) <= FEWEST_RUNS or (len(ticks) <= MOST_RUNS and ticks[-1] - ticks[0] < seconds):
        infer(image)
        ticks.append(time.perf_counter())
    return [1000 * (end - start) for start, end in itertools.pairwise(ticks)]


def _pytorch() -> Callable[[TimingRequest], tuple[Infer, Callable[[], int]]]:
    import torch

    from vinebench_trainer.device import Device
    from vinebench_trainer.segmenter import Labeller, load_segmenter

    def load(order: TimingRequest) -> tuple[Infer, Callable[[], int]]:
        torch.set_num_threads(order.hardware.threads)
        device = Device(torch.device(order.hardware.device), None)
        assert order.trained is not None
        labeller = Labeller(load_segmenter(open_store(order.store), order.trained, device))

        @torch.inference_mode()
        def infer(images: np.ndarray) -> np.ndarray:
            # Copying the mask back synchronises: it waits for all that the GPU has queued.
            return labeller(torch.from_numpy(images).to(device.torch)).cpu().numpy()

        return infer, torch.cuda.max_memory_reserved if order.hardware.device == "cuda" else peak_resident_bytes

    return load


def peak_resident_bytes() -> int:
    """Of this process."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # Here `ru_maxrss` starts from the parent's peak.
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _serve(runtime: str) -> None:
    load = _pytorch() if runtime == PYTORCH else None
    order = TimingRequest.model_validate_json(sys.stdin.buffer.read())
    if load:
        title, (infer, peak_bytes) = PYTORCH, load(order)
    else:
        title, peak_bytes = RUNTIMES[runtime].title, peak_resident_bytes
        infer = RUNTIMES[runtime].load(order.folder, order.hardware.threads)
    times = clock(infer, np.load(order.image), order.seconds)
    timing = Timing(
        runtime=title,
        median_ms=float(np.median(times)),
        p95_ms=float(np.percentile(times, 95)),
        per_100_images_ms=100 * float(np.mean(times)),
        peak_memory_mb=peak_bytes() / 2**20,
    )
    print(f"\n{timing.model_dump_json()}", flush=True)
    os._exit(0)  # Unloading torch takes a second.


if __name__ == "__main__":
    _serve(sys.argv[1])
