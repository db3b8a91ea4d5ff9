"""How well training uses a GPU: the time per step of eight networks and, with Ray and data, that of whole studies.

python -m benchmarks.gpu                      # under five minutes; needs no Ray, data or pretrained weights
python -m benchmarks.gpu --data vineyard      # also a study of four trials; add `--study full` for that preset
python -m benchmarks.gpu --crop 64 --steps 2  # a rehearsal on a CPU
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import vinebench
from vinebench.study.recipe import Recipe
from vinebench_trainer import models
from vinebench_trainer.device import Device, release_memory
from vinebench_trainer.segmenter import place
from vinebench_trainer.training import freezing
from vinebench_trainer.training.capture import WARM_UP_CALLS
from vinebench_trainer.training.crops import Example
from vinebench_trainer.training.objective import Objective, TrainingTask
from vinebench_trainer.training.step import Stepper

BARE_GRAPH_MS = {
    "deeplabv3plus:resnext50_32x4d": 20.7,
    "unet:resnet50": 18.5,
    "deeplabv3plus:efficientnet_b3": 32.7,
    "hrnet:hrnet_w30": 48.7,
    "cgnet": 22.6,
    "bisenet:resnet18": 6.8,
    "linknet:resnet18": 9.1,
    "dpt:dinov2_small": 14.2,
}
"""The targets: a bare CUDA graph of each step on an H200, with the data on the GPU. See docs/training.md."""
CLASSES = 5


def time_step(model: str, crop: int, steps: int, device: Device) -> tuple[float, str]:
    """Returns the milliseconds per step of eight crops, the host's work included, and how the steps ran."""
    rng = np.random.default_rng(0)
    image, mask = rng.integers(256, size=(480, 640, 3), dtype=np.uint8), rng.integers(CLASSES, size=(15, 20))
    mask = mask.repeat(32, 0).repeat(32, 1).astype(np.uint8)
    examples = [Example(mask.shape, lambda: image, lambda: mask, np.bincount(mask.ravel()).tolist())] * 46
    network = place(models.build(model, CLASSES, pretrained=False), device)
    if model.startswith("dpt") and network.encoder:
        freezing.freeze(network.encoder, 0.5)
    freezing.train_unfrozen(network)
    task = TrainingTask(Recipe(steps=steps, batch_size=8, crop=crop), CLASSES, (crop, crop), 0, examples)
    stepper = Stepper(network, Objective(network, task, device))
    untimed, started = WARM_UP_CALLS + 1, 0.0
    for index in stepper.steps(range(untimed + steps), untimed + steps):
        if index == untimed:
            stepper.pop_loss_sums()  # It waits for the GPU.
            started = time.perf_counter()
        stepper.take(1e-4)
    stepper.pop_loss_sums()
    return 1000 * (time.perf_counter() - started) / steps, stepper.execution


def time_study(study: str, data: str) -> tuple[float, float]:
    """Returns the seconds that a study takes in an empty store, and the percentage of them that the GPU was busy."""
    query = ["nvidia-smi", "--id=0", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop=1"]
    with tempfile.TemporaryDirectory() as store, subprocess.Popen(query, stdout=subprocess.PIPE, text=True) as watcher:
        started = time.perf_counter()
        try:
            run = vinebench.run_study(study, data, store)
        finally:
            watcher.terminate()
        seconds = time.perf_counter() - started
        assert not run.failed_steps, run
        return seconds, statistics.fmean(map(float, watcher.communicate()[0].split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--crop", type=int, default=448)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--data")
    parser.add_argument("--study", default=str(Path(__file__).with_name("four_trials.yaml")))
    options = parser.parse_args()
    device = Device.best()
    print(device.hardware().name)
    for model, bare in BARE_GRAPH_MS.items():
        milliseconds, execution = time_step(model, options.crop, options.steps, device)
        print(f"{model:32}{milliseconds:8.1f} ms {milliseconds / bare:6.2f} × the bare graph  {execution}", flush=True)
        release_memory()
    if options.data and find_spec("ray"):
        seconds, busy = time_study(options.study, options.data)
        print(f"{Path(options.study).stem}: {seconds:.0f} s, with the GPU busy {busy:.0f}% of the time")
    elif options.data:
        print("Ray is not installed, so no study was timed.")


if __name__ == "__main__":
    main()
