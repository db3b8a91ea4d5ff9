"""Muon, and how the optimiser shares a network's weights between it and AdamW."""

import copy

import pytest
import torch
from torch import nn

from tests.trainer.tasks import new_stepper
from vinebench.study.recipe import Recipe
from vinebench_trainer.device import Device
from vinebench_trainer.models import Network
from vinebench_trainer.training.muon import MOMENTUM, Muon, orthogonalise, suitable_weights
from vinebench_trainer.training.optimiser import Optimiser


@pytest.mark.parametrize("shape", [(3, 16, 40), (2, 90, 20)])
@pytest.mark.parametrize("size", [1e-6, 1, 1e4])
def test_orthogonalising_evens_out_the_singular_values_and_keeps_the_directions(shape, size):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    uneven = left @ torch.diag(torch.logspace(0, -2, min(shape[1:]))) @ right * size
    values = left.mT @ orthogonalise(uneven) @ right.mT
    diagonal = values.diagonal(dim1=1, dim2=2)
    assert 0.6 < diagonal.min() <= diagonal.max() < 1.25
    assert torch.allclose(values, torch.diag_embed(diagonal), atol=1e-3)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_convolution_moves_as_its_matrix_does_in_pytorchs_muon(layout):
    torch.manual_seed(0)
    start = torch.randn(2, 24, 16, 3, 3)
    ours = [nn.Parameter(each.clone(memory_format=layout)) for each in start]
    theirs = [nn.Parameter(each.flatten(1).clone()) for each in start]
    muon = Muon(ours, 0.1, torch.float32)
    muon.lr.fill_(0.05)
    reference = torch.optim.Muon(theirs, 0.05, 0.1, MOMENTUM, adjust_lr_fn="match_rms_adamw")
    for gradients in torch.randn(3, *start.shape):
        for mine, other, gradient in zip(ours, theirs, gradients, strict=True):
            mine.grad, other.grad = gradient, gradient.flatten(1)
        muon.step()
        reference.step()
    moved, expected = torch.stack(ours) - start, torch.stack(theirs).view_as(start) - start
    assert (moved - expected).norm() < 0.03 * expected.norm()  # PyTorch's rounds to bfloat16.


def test_a_missing_or_overflowed_gradient_moves_nothing():
    unused, overflowed = weights = [nn.Parameter(torch.ones(16, 16)) for _ in range(2)]
    overflowed.grad = torch.full((16, 16), torch.inf)
    muon = Muon(weights, 0, torch.float32)
    muon.lr.fill_(0.1)
    muon.step()
    assert (unused == 1).all() and (overflowed == 1).all()


def test_float16s_scale_falls_when_only_muons_gradients_overflow_and_a_checkpoint_keeps_it():
    layer = nn.Linear(16, 16)
    first, resumed = (Optimiser(Network(layer), Recipe(), Device(torch.device("cpu"), torch.float16)) for _ in range(2))

    def gradient_is_right(optimiser):
        optimiser.minimise((4 * layer.weight.half()).float().sum() + layer.bias.sum())
        return bool((layer.weight.grad == 4).all())

    assert [gradient_is_right(first) for _ in range(4)] == [False, False, False, True]
    resumed.load(first.tensors())
    assert gradient_is_right(resumed)


def test_narrow_depthwise_and_large_layers_are_left_to_adamw():
    taken = [nn.Conv2d(16, 32, 3), nn.Linear(64, 64)]
    left = [nn.Conv2d(3, 32, 3), nn.Conv2d(32, 32, 3, groups=32), nn.Conv2d(256, 256, 3), nn.Conv2d(32, 5, 1)]
    assert suitable_weights(nn.Sequential(*taken, *left)) == {layer.weight for layer in taken}


def take(stepper, indices):
    for _ in stepper.steps(indices, total=10):
        stepper.take(0.01)


def test_each_optimiser_trains_every_weight_and_only_muon_keeps_its_momentum():
    for name in ("muon", "adamw"):
        stepper, network = new_stepper("contextnet", "supervised", optimiser=name, weight_decay=0)
        before = copy.deepcopy(list(network.parameters()))
        take(stepper, [0])
        assert not any(map(torch.equal, before, network.parameters()))
        assert any(key.endswith(".muon") for key in stepper.optimiser.tensors()) == (name == "muon")


def test_a_restored_optimiser_goes_on_as_the_first_does():
    (first, trained), (second, restored) = (new_stepper("contextnet", "supervised") for _ in range(2))
    take(first, [0, 1])
    restored.load_state_dict(trained.state_dict())
    second.optimiser.load(copy.deepcopy(first.optimiser.tensors()))
    for stepper in (first, second):
        take(stepper, [2, 3])
    assert all(map(torch.equal, trained.parameters(), restored.parameters()))
