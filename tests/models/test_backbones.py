import socket

import huggingface_hub
import pytest
import timm
import torch

from vinebench.errors import UserError
from vinebench_trainer.models import Network, build
from vinebench_trainer.models.architectures.dpt import TransformerEncoder
from vinebench_trainer.models.backbones import Backbone


def cut_the_network(monkeypatch):
    """Returns the list of the connections that are tried from now on."""
    tried = []

    def refuse(*arguments, **_):
        tried.append(arguments)
        raise RuntimeError("no network")

    huggingface_hub.close_session()
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    return tried


def test_pretrained_weights_load_and_then_need_no_network(monkeypatch):
    expected = timm.create_model("resnet18", pretrained=True)
    tried = cut_the_network(monkeypatch)
    network, random = (build("fpn:resnet18", 2, pretrained=pretrained) for pretrained in (True, False))
    assert tried == []
    assert (network.weights, network.encoder_lr) == ("resnet18.a1_in1k", 0.5)
    assert network.state_dict().keys() == random.state_dict().keys()
    for key, value in network.encoder.model.state_dict().items():
        assert torch.equal(value, expected.state_dict()[key]), key
    assert not torch.equal(random.encoder.model.conv1.weight, expected.conv1.weight)


def test_weights_that_cannot_be_had_are_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"'test_resnet\..*could not be loaded.*pretrained: false"):
        build("unet:test_resnet", 2, pretrained=True)
    with pytest.raises(UserError, match=r"no pretrained weights for 'mobilenetv3_large_075.*pretrained: false"):
        build("unet:mobilenetv3_large_075", 2, pretrained=True)


def test_timm_names_match_in_any_case():
    mixed = [name for name in timm.list_pretrained() if name != name.lower()]
    for name in ["resnet18.tv_in1k", *mixed[:3]]:
        assert Backbone.find(name.swapcase(), pretrained=False).name == name


def test_images_are_normalised_as_the_weights_expect():
    network = build("dpt:test_vit", 2, pretrained=False).eval()
    seen = []
    network.encoder.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    network(torch.ones(1, 3, 16, 16))
    assert torch.equal(seen[0], torch.ones(1, 3, 16, 16))  # Its mean and deviation are both 0.5.


def test_padding_moves_no_pixel():
    images = torch.rand(1, 3, 33, 5)
    assert torch.equal(Network(torch.nn.Identity(), mean=(0, 0, 0), std=(1, 1, 1))(images), images)


def test_stages_that_nothing_reads_are_frozen():
    with torch.inference_mode():
        network = build("pspnet:test_efficientnet", 2, pretrained=False)
    network(torch.rand(2, 3, 32, 32)).sum().backward()
    assert {(value.requires_grad, value.grad is not None) for value in network.parameters()} == {
        (True, True),
        (False, False),
    }


def test_a_transformer_keeps_its_features_at_its_own_size():
    torch.manual_seed(0)
    encoder = TransformerEncoder(Backbone.find("test_vit", pretrained=False))
    torch.manual_seed(0)
    original = timm.create_model("test_vit", num_classes=0)
    images = torch.rand(1, *original.pretrained_cfg["input_size"])
    expected = original.forward_intermediates(images, indices=1, norm=True, intermediates_only=True)
    torch.testing.assert_close(encoder(images)[-1], expected[0])


def test_attention_is_unfused_only_where_that_is_faster_and_computes_the_same():
    network, images = build("dpt:test_vit", 2, pretrained=False).eval(), torch.rand(1, 3, 64, 64)
    attention = network.encoder.model.blocks[0].attn
    with torch.no_grad():
        with torch.autocast("cpu", torch.bfloat16):
            network.encoder(torch.rand(1, 3, 736, 736))
            assert attention.fused_attn
            halved = network.encoder(images)[-1].float()
            assert not attention.fused_attn
        torch.testing.assert_close(halved, network.encoder(images)[-1], atol=0.1, rtol=0.05)
        assert attention.fused_attn


@pytest.mark.parametrize("name", ["dpt:dinov2_small", "segformer:swin_tiny_patch4_window7_224", "fpn:test_convnext"])
def test_newer_backbones_take_any_size(name):
    with torch.no_grad():
        assert build(name, 2, pretrained=False).eval()(torch.rand(1, 3, 41, 67)).shape == (1, 2, 41, 67)
