import copy

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from vinebench_trainer.models import build
from vinebench_trainer.models.convolutions import DilatedDepthwise, mute_far_taps, speed_up_depthwise


@given(st.sampled_from([2, 3, 8, 12, 24]), st.sampled_from([3, 5]), st.integers(1, 30), st.integers(1, 30))
def test_the_fast_depthwise_convolution_is_the_plain_one(dilation, kernel, height, width):
    torch.manual_seed(0)
    plain = nn.Conv2d(4, 4, kernel, padding=dilation * (kernel // 2), dilation=dilation, groups=4, bias=False).double()
    fast = copy.deepcopy(plain)
    speed_up_depthwise(fast)
    assert isinstance(fast, DilatedDepthwise)
    features = torch.randn(2, 4, height, width, dtype=torch.double, requires_grad=True)

    def output_and_gradients(conv):
        output = conv(features)
        return output, *torch.autograd.grad(output.square().sum(), [features, conv.weight])

    torch.testing.assert_close(output_and_gradients(fast), output_and_gradients(plain))


def test_taps_that_a_crop_cannot_train_add_nothing_on_a_whole_image():
    network = build("deeplabv3plus:test_resnet", 2, pretrained=False).eval()
    mute_far_taps(network, network.encoder)
    widest = max((conv for conv in network.modules() if isinstance(conv, nn.Conv2d)), key=lambda conv: conv.dilation)
    features = torch.rand(1, widest.in_channels, 40, 40)
    assert widest(features).any()
    torch.testing.assert_close(widest(features)[..., :8, :8], widest(features[..., :8, :8]))
