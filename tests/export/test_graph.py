import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from tests.nets import Tiny
from vinebench.inference.runtimes import ONNX_FILE, RUNTIMES
from vinebench.media.tiling import Geometry
from vinebench_trainer import models
from vinebench_trainer.export.graph import write_onnx
from vinebench_trainer.export.rewrites import Rewrites
from vinebench_trainer.models.architectures.registry import ARCHITECTURES
from vinebench_trainer.segmenter import Segmenter

SMALL_BACKBONES = {"resnet18": "resnet10t", "hrnet_w18": "hrnet_w18_small"}


def lively(network, geometry):
    """An untrained network paints all one class, which would prove nothing. This one uses every class."""
    image = F.interpolate(torch.rand(4, 3, 9, 9), (geometry.height, geometry.width), mode="bilinear")
    images = (255 * image).byte().permute(0, 2, 3, 1).contiguous()
    segmenter = Segmenter(network, geometry)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        segmenter.train()(images)
        offsets = segmenter.eval()(images[:1]).mean((0, 2, 3), keepdim=True)
        network.register_forward_hook(lambda _, __, logits: logits - offsets)
        return segmenter, images[:1].numpy(), segmenter(images[:1]).argmax(1).numpy()


def check(network, geometry, folder):
    segmenter, image, expected = lively(network, geometry)
    assert np.bincount(expected.ravel()).max() < 0.9 * expected.size
    write_onnx(segmenter, folder / ONNX_FILE)
    for runtime in ("onnx", "openvino"):
        [mask] = RUNTIMES[runtime].load(folder, 1)(image)
        assert (mask.dtype, mask.shape) == (np.uint8, expected.shape)
        assert np.mean(mask == expected) > 0.998, runtime
        _, logits = RUNTIMES[runtime].load(folder, 1, logits=True)(image)
        assert np.mean(logits.argmax(1) == expected) > 0.998, runtime


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture_exports_and_matches_pytorch(name, tmp_path):
    torch.manual_seed(0)
    example = ARCHITECTURES[name].example
    model = f"{name}:{SMALL_BACKBONES.get(example, example)}" if example else name
    check(models.build(model, 3, pretrained=False), Geometry(scale=1, height=70, width=150), tmp_path)
    # One pooling that is written out pixel by pixel makes thousands, and is too much for NNCF.
    assert sum(node.op_type == "Gather" for node in onnx.load(tmp_path / ONNX_FILE).graph.node) < 100


def test_shrinking_is_inside_the_graph_and_the_paths_of_this_machine_are_not(tmp_path):
    torch.manual_seed(0)
    check(models.Network(Tiny(3)), Geometry(scale=0.3, height=101, width=150), tmp_path)
    assert b"segmenter.py" not in (tmp_path / ONNX_FILE).read_bytes()


@given(st.tuples(*[st.integers(1, 20)] * 2), st.tuples(*[st.integers(1, 7)] * 2))
def test_rewritten_pooling_is_the_same_pooling(size, bins):
    features = torch.rand(1, 2, *size)
    with Rewrites():
        found = F.adaptive_avg_pool2d(features, bins), F.interpolate(features, bins, mode="area")
    for each in found:
        torch.testing.assert_close(each, F.adaptive_avg_pool2d(features, bins))


@given(st.tuples(*[st.integers(1, 9)] * 2), st.tuples(*[st.integers(1, 40)] * 2), st.integers(1, 4), st.booleans())
def test_rewritten_resizing_and_shrinking_compute_the_same(size, target, factor, corners):
    def results():
        options = {"mode": "bilinear", "align_corners": corners}
        larger = F.interpolate(features, scale_factor=float(factor), **options)
        pooled = F.avg_pool2d(larger, factor), nn.AvgPool2d(factor)(larger), F.avg_pool2d(larger, factor, 1)
        return (
            larger,
            F.interpolate(features, target, **options),
            F.interpolate(features, target, mode="bicubic"),
            *pooled,
        )

    features = torch.rand(2, 3, *size)
    with Rewrites():
        found = results()
    torch.testing.assert_close(found, results())
