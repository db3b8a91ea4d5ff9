"""These need an NVIDIA GPU, and no Ray: `make test-gpu`."""

import numpy as np
import pytest
import torch

from tests.shapes import scene
from tests.trainer.tasks import CPU, new_stepper, small_model
from vinebench.media.tiling import Geometry
from vinebench.study.methods import METHODS
from vinebench_trainer import models
from vinebench_trainer.device import Device
from vinebench_trainer.models.architectures.registry import ARCHITECTURES
from vinebench_trainer.segmenter import Segmenter, place, segment_images
from vinebench_trainer.training import capture, step

OBJECTIVES = sorted({method.objective for method in METHODS.values()})
STEPS = 10


@pytest.fixture
def gpu():
    assert torch.cuda.is_available(), "torch finds no GPU that it can use."
    return Device.best()


def train(model, objective, device):
    """Returns each step's loss, and how the steps ran."""
    stepper, _ = new_stepper(model, objective, device)
    losses = []
    for index in stepper.steps(range(STEPS), STEPS):
        stepper.take(0.002 * (index + 1))
        losses.append(stepper.pop_loss_sums()[0])
    return losses, stepper.execution


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_architecture_is_captured(architecture, objective, gpu):
    losses, execution = train(small_model(architecture), objective, gpu)
    assert execution == "CUDA graph"
    assert np.isfinite(losses).all()


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("model", ["tests.nets.Deep", "tests.nets.Slow"])  # The second has dropout.
def test_a_captured_run_follows_an_uncaptured_one(model, objective, gpu, monkeypatch):
    captured, _ = train(model, objective, gpu.in_float32())
    monkeypatch.setattr(capture, "WARM_UP_CALLS", STEPS)
    uncaptured, execution = train(model, objective, gpu.in_float32())
    assert execution == "eager"
    assert captured == pytest.approx(uncaptured, rel=0.01)


def test_a_compiled_run_follows_an_uncompiled_one(gpu, monkeypatch):
    plain, _ = train("tests.nets.Tiny", "supervised", gpu.in_float32())
    monkeypatch.setattr(step, "COMPILE_FROM_PIXELS", 0)
    compiled, execution = train("tests.nets.Tiny", "supervised", gpu.in_float32())
    assert execution == "compiled CUDA graph"
    assert compiled == pytest.approx(plain, rel=0.01)


def test_float16_is_captured_with_its_scaler(gpu):
    losses, execution = train("tests.nets.Deep", "supervised", Device(gpu.torch, torch.float16))
    assert execution == "CUDA graph"
    assert losses[-1] < losses[0]


def test_batched_prediction_gives_the_masks_of_a_cpu(gpu):
    torch.manual_seed(0)
    segmenter = Segmenter(models.build("tests.nets.Tiny", 3, pretrained=False), Geometry(scale=1, height=32, width=32))
    images = [scene(seed, (40 + seed, 64))[0] for seed in range(7)]
    on_cpu = list(segment_images([segmenter.eval()], images, CPU))
    on_gpu = segment_images([place(segmenter, gpu)], images, gpu.in_float32())
    assert all((mine == theirs).mean() > 0.99 for (mine, _), (theirs, _) in zip(on_gpu, on_cpu, strict=True))


def test_a_network_that_cannot_be_captured_still_learns_and_says_why(gpu):
    losses, execution = train("tests.nets.Peeking", "supervised", gpu)
    assert execution.startswith("eager, because ")
    assert losses[-1] < losses[0]
    assert torch.rand(1, device=gpu.torch).item() < 1  # The failure has left the generator usable.
