"""One suite over every architecture, on the smallest backbones that fit."""

import copy

import pytest
import safetensors.torch
import torch
from torch.nn import functional as F

from tests.trainer.tasks import small_model
from vinebench_trainer.models import build
from vinebench_trainer.models.architectures.registry import ARCHITECTURES

CLASSES = 3
NAMES = [small_model(architecture) for architecture in ARCHITECTURES]


@pytest.fixture(scope="module", params=NAMES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def batch():
    """Two images, each of two noisy halves whose colours are their classes."""
    masks = torch.zeros(2, 32, 32, dtype=torch.long)
    masks[0, :, 16:] = 1
    masks[1, 16:] = 2
    noise = torch.rand(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    return 0.7 * F.one_hot(masks).permute(0, 3, 1, 2) + 0.3 * noise, masks


@pytest.fixture(scope="module")
def training(name, batch):
    """The network after it has learnt the batch, and its accuracy at each step."""
    torch.manual_seed(0)
    network = build(name, CLASSES, pretrained=False).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), 2e-3, fused=True)
    images, masks = batch
    accuracies = []
    while len(accuracies) < 3 or (accuracies[-1] < 0.95 and len(accuracies) < 80):
        logits = network(images)
        accuracies.append((logits.argmax(1) == masks).float().mean().item())
        optimiser.zero_grad()
        F.cross_entropy(logits, masks).backward()
        optimiser.step()
    return network.eval(), accuracies


@pytest.fixture
def network(training):
    return training[0]


def test_overfits_a_tiny_batch(training):
    assert training[1][-1] >= 0.95


@pytest.mark.parametrize("size", [(1, 1), (37, 70), (129, 3)])
def test_takes_one_image_of_any_size(network, size):
    with torch.inference_mode():
        logits = network(torch.rand(1, 3, *size))
    assert logits.shape == (1, CLASSES, *size)
    assert logits.isfinite().all()


def test_gradients_reach_every_parameter_in_bfloat16(network):
    network = copy.deepcopy(network).train()
    network.zero_grad()
    torch.manual_seed(0)
    with torch.autocast("cpu", torch.bfloat16):
        logits = network(torch.rand(2, 3, 41, 35).contiguous(memory_format=torch.channels_last))
    F.cross_entropy(logits.float(), torch.randint(CLASSES, (2, 41, 35))).backward()
    parameters = dict(network.named_parameters())
    assert [key for key, value in parameters.items() if value.grad is None or not value.grad.isfinite().all()] == []
    # Biases are exempt: the true gradient of one that comes before a normalisation is zero.
    assert [key for key, value in parameters.items() if key.endswith("weight") and not value.grad.any()] == []


def test_saving_and_loading_keeps_the_outputs(name, network, batch):
    saved = safetensors.torch.save({key: value.contiguous() for key, value in network.state_dict().items()})
    loaded = build(name, CLASSES, pretrained=False).to(memory_format=torch.channels_last).eval()
    loaded.load_state_dict(safetensors.torch.load(saved))
    with torch.inference_mode():
        assert torch.equal(loaded(batch[0]), network(batch[0]))


def test_a_backbone_runs_once_and_returns_a_list(name, network, batch):
    assert (network.weights, network.encoder_lr) == (None, 1)
    if ":" not in name:
        assert network.encoder is None
        return
    outputs = []
    with network.encoder.register_forward_hook(lambda _, __, output: outputs.append(output)), torch.no_grad():
        network(batch[0])
    assert [type(output) for output in outputs] == [list]
