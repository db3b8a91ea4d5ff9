"""Decoders for plain vision transformers such as DINOv2, after DPT (Ranftl et al., 2021)."""

from typing import Any

import timm
import torch
from segmentation_models_pytorch.decoders.dpt.decoder import DPTDecoder, DPTSegmentationHead
from torch import Tensor, nn
from torch.nn import functional as F

from vinebench_trainer.models.backbones import Backbone
from vinebench_trainer.models.layers import conv_bn, resize

LAYERS = 4
MAX_UNFUSED_TOKENS = 2048
"""Unfused attention holds a score for each pair of tokens."""


class Positions(nn.Module):
    """Takes over a transformer's table of positions, and adds it to a grid of patches of any size.

    timm resizes with antialiasing, and with that OpenVINO gives other logits than PyTorch.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        rows, columns = model.patch_embed.grid_size
        table = model.pos_embed.detach()
        prefix, patches = table[:, : -rows * columns], table[:, -rows * columns :]
        for token in (model.cls_token, model.reg_token):
            if token is not None and prefix.numel():
                token.detach().add_(prefix[:, : token.shape[1]])
                prefix = prefix[:, token.shape[1] :]
        model.pos_embed = None
        self.table = nn.Parameter(patches.unflatten(1, (rows, columns)).permute(0, 3, 1, 2).contiguous())

    def forward(self, patches: Tensor) -> Tensor:
        return patches + F.interpolate(self.table, patches.shape[1:3], mode="bicubic").permute(0, 2, 3, 1)


class TransformerEncoder(nn.Module):
    """Returns the patch tokens of four evenly spaced blocks, each as a map."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        try:
            model: Any = timm.create_model(
                backbone.name, backbone.pretrained, num_classes=0, dynamic_img_size=True, **backbone.timm_options()
            )
        except TypeError as error:
            raise ValueError("it takes a plain vision transformer, such as dinov2_small") from error
        if model.pos_embed is not None:
            model.patch_embed.norm = nn.Sequential(model.patch_embed.norm, Positions(model))
        depth = len(model.blocks)
        self.indices = sorted({depth - 1 - depth * step // LAYERS for step in range(LAYERS)})
        self.channels: int = model.embed_dim
        self.patch: int = model.patch_embed.patch_size[0]
        self.model = model

    def forward(self, images: Tensor) -> list[Tensor]:
        tokens = images.shape[2] * images.shape[3] // self.patch**2
        # In bfloat16 on a CPU, plain matrix products take less than half the time of PyTorch's fused kernel.
        fused = not (images.is_cpu and torch.is_autocast_enabled("cpu") and tokens <= MAX_UNFUSED_TOKENS)
        for layer in self.model.modules():
            if hasattr(layer, "fused_attn"):
                layer.fused_attn = fused
        return self.model.forward_intermediates(images, indices=self.indices, norm=True, intermediates_only=True)


class LightDPT(nn.Module):
    """Fuses the layers on the grid of patches, where that is cheap, and takes its edges from the image."""

    def __init__(self, classes: int, backbone: Backbone) -> None:
        super().__init__()
        self.encoder = TransformerEncoder(backbone)
        self.multiple = self.encoder.patch
        self.fuse = conv_bn(len(self.encoder.indices) * self.encoder.channels, 192)
        self.mix = conv_bn(192, 128, 3)
        self.refine = conv_bn(128, 64, 3)
        self.detail = nn.Sequential(conv_bn(3, 16, 3, stride=2), conv_bn(16, 32, 3, stride=2), conv_bn(32, 32, 3))
        self.head = nn.Sequential(conv_bn(64 + 32, 64, 3), nn.Conv2d(64, classes, 1))

    def forward(self, images: Tensor) -> Tensor:
        tokens = torch.cat(self.encoder(images), 1).contiguous(memory_format=torch.channels_last)
        meaning = self.refine(F.interpolate(self.mix(self.fuse(tokens)), scale_factor=2.0, mode="bilinear"))
        detail = self.detail(images)
        logits = self.head(torch.cat([resize(meaning, detail), detail], 1))
        # Sides that 14 divides and 4 does not: stretching to fit would shift the edges.
        return F.interpolate(logits, scale_factor=4.0, mode="bilinear")[..., : images.shape[2], : images.shape[3]]


class ClassicDPT(nn.Module):
    """smp's full-width decoder, which rebuilds a pyramid from the layers. It reads no class token."""

    def __init__(self, classes: int, backbone: Backbone) -> None:
        super().__init__()
        self.encoder = TransformerEncoder(backbone)
        self.multiple = 2 * self.encoder.patch
        # smp rescales by whole factors only, so every patch size passes for 16, and the logits are resized afterwards.
        self.decoder = DPTDecoder([self.encoder.channels] * LAYERS, [16] * LAYERS, False, readout="ignore")
        self.head = DPTSegmentationHead(256, classes, upsampling=1)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.decoder(self.encoder(images), [None] * LAYERS))
