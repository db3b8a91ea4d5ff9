"""A trained network as it meets images: at their own size, in tiles where they are large."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vinebench.media.tiling import Geometry, Window
from vinebench.store import Store
from vinebench.store.records import TrainRecord
from vinebench_trainer import models
from vinebench_trainer.device import Device

M = TypeVar("M", bound=nn.Module)


def shrink(images: Tensor, geometry: Geometry) -> Tensor:
    """Float images at the model's scale. Pooling keeps out aliasing, with operators that every runtime has."""
    size = geometry.scaled(*images.shape[-2:])
    factor = min(int(1 / geometry.scale), *images.shape[-2:])
    if factor > 1:
        images = F.avg_pool2d(images, factor)
    return resized(images, size)


def resized(maps: Tensor, size: Sequence[int]) -> Tensor:
    return maps if tuple(maps.shape[-2:]) == tuple(size) else F.interpolate(maps, tuple(size), mode="bilinear")


class Segmenter(nn.Module):
    """From RGB bytes (N, H, W, 3) to float logits (N, classes, H, W)."""

    def __init__(self, network: models.Network, geometry: Geometry) -> None:
        super().__init__()
        self.network = network
        self.geometry = geometry

    def forward(self, images: Tensor) -> Tensor:
        pixels = images.permute(0, 3, 1, 2).float()
        return resized(self.network(shrink(pixels, self.geometry) / 255).float(), pixels.shape[-2:])


def dump_tensors(tensors: Mapping[str, Tensor]) -> bytes:
    """Copies them first: safetensors refuses tied weights and channels-last ones."""
    copies = {name: each.to("cpu", copy=True, memory_format=torch.contiguous_format) for name, each in tensors.items()}
    return safetensors.torch.save(copies)


def load_segmenter(store: Store, record: TrainRecord, device: Device) -> Segmenter:
    network = models.build(record.model, record.classes, pretrained=False, version=record.architecture_version)
    network.load_state_dict(safetensors.torch.load(store.fetch(record.weights)))
    return place(Segmenter(network, record.geometry), device).eval()


def place(module: M, device: Device) -> M:
    return module.to(device.torch, memory_format=torch.channels_last)  # type: ignore[call-overload]


@torch.no_grad()
def probabilities(ensemble: Sequence[Segmenter], image: np.ndarray, device: Device) -> Iterator[tuple[Window, Tensor]]:
    """For each tile of an image, its place and the members' mean probabilities there (classes, h, w)."""
    geometry = min((member.geometry for member in ensemble), key=lambda each: each.height * each.width)
    for tile in geometry.tiles(*image.shape[:2]):
        pixels = torch.from_numpy(geometry.as_input(image[tile.read])).to(device.torch)
        with device.autocast():
            each = (member(pixels)[0][:, *tile.keep].contiguous().softmax(0) for member in ensemble)
            total = sum(each, start=next(each))
        yield tile.write, total / len(ensemble)


def segment(ensemble: Sequence[Segmenter], image: np.ndarray, device: Device) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's class, and that class's probability from 0 to 255."""
    mask, confidence = np.empty((2, *image.shape[:2]), np.uint8)
    for window, tile in probabilities(ensemble, image, device):
        best, index = tile.max(0)
        mask[window] = index.byte().cpu().numpy()
        confidence[window] = (best * 255).round().byte().cpu().numpy()
    return mask, confidence


class Labeller(nn.Module):
    """From RGB bytes (N, H, W, 3) to class indices (N, H, W)."""

    def __init__(self, segmenter: Segmenter) -> None:
        super().__init__()
        self.segmenter = segmenter

    def forward(self, images: Tensor) -> Tensor:
        return self.segmenter(images).max(1).indices.byte()
