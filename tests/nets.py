"""Networks as a user would write them. They are tiny, so whole studies take seconds."""

import os
import signal
import time
from pathlib import Path

import torch
from torch import nn


class Tiny(nn.Sequential):
    def __init__(self, classes, width=8):
        super().__init__(
            nn.Conv2d(3, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU(), nn.Conv2d(width, classes, 1)
        )


def wide(classes):
    return Tiny(classes, 16)


def narrow(classes):
    return Tiny(classes, 1)


class Deep(nn.Sequential):
    """Has a layer that is wide enough for Muon."""

    def __init__(self, classes):
        super().__init__(Tiny(16), nn.ReLU(), nn.Conv2d(16, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, classes, 1))


class Peeking(Tiny):
    """Reads a tensor's value into Python, which a CUDA graph does not allow."""

    def forward(self, images):
        return super().forward(images / float(images.abs().max() + 1))


class Faulty(Tiny):
    """Passes the checks before training, then fails in it while the file that FAULT_FILE names exists."""

    def forward(self, images):
        if self.training and Path(os.environ["FAULT_FILE"]).exists():
            self.fail()
        return super().forward(images)

    def fail(self):
        raise RuntimeError("a loose wire")


class Fatal(Faulty):
    def fail(self):
        os.kill(os.getpid(), signal.SIGKILL)


class Slow(Tiny):
    """Trains for a few seconds, with dropout, so that a fault can strike in the middle."""

    def forward(self, images):
        time.sleep(0.03 * self.training)
        return super().forward(nn.functional.dropout(images, 0.1, self.training))


class Greedy(Slow):
    """The first to train while the file that FAULT_FILE names exists takes memory until it is killed."""

    def forward(self, images):
        fault = Path(os.environ["FAULT_FILE"])
        if self.training and fault.exists():
            hoard, gigabytes = [], int(fault.read_text())
            fault.unlink()
            for _ in range(4 * gigabytes):
                hoard.append(torch.ones(2**26))
                time.sleep(0.1)
            time.sleep(60)
        return super().forward(images)


class NeedsWholeGpu(Tiny):
    def forward(self, images):
        if self.training and held_gpus() < 1:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return super().forward(images)


def held_gpus():
    import ray

    return ray.get_runtime_context().get_assigned_resources().get("GPU", 0)
