"""OCNet (Yuan and Wang, 2018), as Base-OC: each pixel gathers context from the pixels that resemble it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vinebench_trainer.models.backbones import Backbone
from vinebench_trainer.models.layers import conv_bn

WIDTH = 512


class ObjectContextPooling(nn.Module):
    """Self-attention in which one embedding is both query and key, so that the weights measure similarity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.embed = conv_bn(channels, channels // 2)
        self.value = nn.Conv2d(channels, channels // 2, 1)
        self.expand = nn.Conv2d(channels // 2, channels, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        batch, _, height, width = features.shape
        embedding, value = _as_tokens(self.embed(features)), _as_tokens(self.value(features))
        context = F.scaled_dot_product_attention(embedding, embedding, value)
        return self.expand(context.reshape(batch, height, width, -1).permute(0, 3, 1, 2))


def _as_tokens(features: Tensor) -> Tensor:
    """(N, 1, pixels, C), contiguous: the form in which PyTorch attends without a pixels × pixels matrix."""
    return features.flatten(2).transpose(1, 2).unsqueeze(1).contiguous()


class OCNet(nn.Module):
    def __init__(self, classes: int, backbone: Backbone, output_stride: int = 16) -> None:
        super().__init__()
        self.encoder = backbone.pyramid(output_stride=output_stride)
        self.reduce = conv_bn(self.encoder.out_channels[-1], WIDTH, 3)
        self.context = ObjectContextPooling(WIDTH)
        self.head = nn.Sequential(conv_bn(2 * WIDTH, WIDTH), nn.Conv2d(WIDTH, classes, 1))

    def forward(self, images: Tensor) -> Tensor:
        features = self.reduce(self.encoder(images)[-1])
        return self.head(torch.cat([features, self.context(features)], 1))
