"""The one contract that every model meets, whatever its architecture asks of its input."""

import math

import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional as F

from vinebench_trainer.models.layers import resize


class Network(nn.Module):
    """Maps RGB in 0..1, (N, 3, H, W) of any size, to logits, (N, classes, H, W)."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        body: nn.Module,
        *,
        has_encoder: bool = False,
        weights: str | None = None,
        multiple: int = 32,
        min_side: int = 1,
        mean: tuple[float, ...] = IMAGENET_DEFAULT_MEAN,
        std: tuple[float, ...] = IMAGENET_DEFAULT_STD,
    ) -> None:
        super().__init__()
        self.body = body
        self.has_encoder = has_encoder
        self.weights = weights
        """The pretrained weights that were loaded, as timm's `name.tag` or the trial that they come from."""
        self.multiple = multiple
        """Sides that are a multiple of this, and at least `min_side`, need no padding."""
        self.min_side = min_side
        # Saved with the weights, because timm may one day give the same name other default weights.
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(1, 3, 1, 1))

    @property
    def encoder(self) -> nn.Module | None:
        """The backbone. It is called once in each forward pass, and returns a list of feature maps."""
        return self.body.get_submodule("encoder") if self.has_encoder else None

    @property
    def encoder_lr(self) -> float:
        """The share of the learning rate that suits the encoder.

        Pretrained features are fragile without batch normalisation to absorb large steps: transformers, ConvNeXt.
        """
        if self.encoder is None or self.weights is None:
            return 1.0
        return 0.5 if any(isinstance(layer, nn.BatchNorm2d) for layer in self.encoder.modules()) else 0.02

    def forward(self, images: Tensor, *, may_halve: bool = False) -> Tensor:
        """With `may_halve`, a network whose own logits have a stride of 4 or more returns them at half the size.

        That loses no detail, and spares training most of the cost of its loss.
        """
        height, width = images.shape[-2:]
        below, right = self._padding(height), self._padding(width)
        images = (images - self.mean) / self.std
        if below or right:
            images = F.pad(images, (0, right, 0, below), mode="replicate")
        logits = self.body(images)
        if may_halve and 4 * logits.shape[-1] <= images.shape[-1] and self.multiple % 2 == 0:
            images, height, width = images[..., ::2, ::2], height // 2, width // 2
        logits = resize(logits, images)
        return logits[..., :height, :width] if below or right else logits

    def _padding(self, side: int) -> int:
        return math.ceil(max(side, self.min_side) / self.multiple) * self.multiple - side
