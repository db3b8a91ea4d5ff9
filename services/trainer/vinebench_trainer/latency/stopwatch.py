"""Times a model in a fresh process, so that the peak of memory does not include any earlier work."""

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

from vinebench.inference.runtimes import PYTORCH, RUNTIMES, Infer, RuntimeUnavailable
from vinebench.store import open_store
from vinebench.store.records import Hardware, Timing, TrainRecord
from vinebench.values import Value

WARM_UP_RUNS = 2
FEWEST_RUNS, MOST_RUNS = 5, 100
_UNSUPPORTED_STATUS = 3


class UnsupportedNetwork(Exception):
    """The runtime cannot load this network, for example for lack of an operator. Another try would end the same way."""


class TimingCrashed(Exception):
    """The timing process died twice, ran out of memory or lacked a library. A later try may succeed."""


class TimingRequest(Value):
    hardware: Hardware
    folder: Path
    """Holds the exported models."""
    image: Path
    """One tile, as NumPy saves it."""
    seconds: float = 0.5
    """How long the runs go on, within `FEWEST_RUNS` and `MOST_RUNS`."""
    store: str = ""
    trained: TrainRecord | None = None
    """Where PyTorch finds its weights."""


class Stopwatch:
    """Times one runtime. Its process starts at once, so that slow imports pass while the caller does other work."""

    def __init__(self, runtime: str) -> None:
        """`runtime` is `PYTORCH` or a key of `RUNTIMES`."""
        self._runtime = runtime
        self._process = self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()

    def time(self, request: TimingRequest) -> Timing:
        """Returns the time of one tile. After a crash it tries once more."""
        try:
            return self._ask(request)
        except TimingCrashed:
            self._process = self._start()
            return self._ask(request)

    def _start(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, self._runtime],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # Users' own networks are on it.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def _ask(self, request: TimingRequest) -> Timing:
        output, errors = self._process.communicate(request.model_dump_json().encode())
        cause = " ".join(errors.decode(errors="replace").split())[-500:]
        if (status := self._process.returncode) == _UNSUPPORTED_STATUS:
            raise UnsupportedNetwork(f"{RUNTIMES[self._runtime].title} cannot load this network. {cause}")
        if status:
            raise TimingCrashed(f"The process that timed {self._runtime} ended with status {status}. {cause}")
        return Timing.model_validate_json(output.splitlines()[-1])


def clock(infer: Infer, image: np.ndarray, seconds: float) -> list[float]:
    """Returns the milliseconds of each run after the warm-up."""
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

    def load(request: TimingRequest) -> tuple[Infer, Callable[[], int]]:
        torch.set_num_threads(request.hardware.threads)
        device = Device(torch.device(request.hardware.device), None)
        assert request.trained is not None
        labeller = Labeller(load_segmenter(open_store(request.store), request.trained, device))

        @torch.inference_mode()
        def infer(images: np.ndarray) -> list[np.ndarray]:
            # Copying the mask back synchronises: it waits for all that the GPU has queued.
            return [labeller(torch.from_numpy(images).to(device.torch)).cpu().numpy()]

        return infer, torch.cuda.max_memory_reserved if request.hardware.device == "cuda" else peak_resident_bytes

    return load


def peak_resident_bytes() -> int:
    """Returns the most memory that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # Here `ru_maxrss` starts from the parent's peak.
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _load_or_exit(runtime: str, request: TimingRequest) -> Infer:
    try:
        return RUNTIMES[runtime].load(request.folder, request.hardware.threads)
    except (ImportError, MemoryError, OSError, RuntimeUnavailable):
        raise
    except Exception as error:  # ONNX Runtime's errors have no narrower base.
        if re.search(r"(?i)bad.alloc|out of memory|failed to allocate", str(error)):
            raise
        print(error, file=sys.stderr)
        sys.exit(_UNSUPPORTED_STATUS)


def _serve(runtime: str) -> None:
    load = _pytorch() if runtime == PYTORCH else None
    request = TimingRequest.model_validate_json(sys.stdin.buffer.read())
    if load:
        title, (infer, peak_bytes) = PYTORCH, load(request)
    else:
        title, peak_bytes = RUNTIMES[runtime].title, peak_resident_bytes
        infer = _load_or_exit(runtime, request)
    times = clock(infer, np.load(request.image), request.seconds)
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
