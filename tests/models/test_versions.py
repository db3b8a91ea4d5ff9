"""Weights that were stored before an architecture changed load into its earlier version, and predict as they did."""

import pytest
import torch

from vinebench.errors import UserError
from vinebench_trainer import models


def fingerprint(network):
    """The logits of a fixed image under fixed weights, which depend on every tensor's name and shape."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for _, tensor in sorted(network.named_parameters()):
            tensor.copy_(torch.randn(tensor.shape, generator=generator) * (1.2 * tensor[0].numel() ** -0.5))
        return network.eval()(torch.rand(1, 3, 64, 64, generator=generator))[0, :, 20, 30].tolist()


RELEASED = {
    "denseaspp:test_resnet": [-9.67158, -4.06842],
    "ocnet:test_resnet": [-28.9206, -17.3399],
    "fpenet": [53818.1, -78628.6],
}


@pytest.mark.parametrize("name", RELEASED)
def test_version_1_computes_what_the_first_release_did(name):
    assert fingerprint(models.build(name, 2, pretrained=False, version=1)) == pytest.approx(RELEASED[name], rel=1e-3)
    assert fingerprint(models.build(name, 2, pretrained=False)) != pytest.approx(RELEASED[name], rel=1e-3)
    assert models.identity(name, pretrained=False).version == 2


@pytest.mark.parametrize("name", ["denseaspp:test_resnet", "ocnet:test_resnet"])
def test_the_papers_output_stride(name):
    assert models.build(name, 2, pretrained=False).body(torch.rand(2, 3, 64, 64)).shape[-1] == 64 // 16


def test_weights_of_a_version_still_to_come_are_refused():
    with pytest.raises(UserError, match="newer vinebench"):
        models.build("fpenet", 2, pretrained=False, version=99)
