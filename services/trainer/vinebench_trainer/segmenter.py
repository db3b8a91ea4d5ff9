"""A trained network as it meets images: at their own size, in tiles where they are large."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple, TypeVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vinebench.media.tiling import MAX_TILE_LOGITS, Geometry, Size, Tile, Window, resize_nearest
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
    copies = {
        name: each.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, each in tensors.items()
    }
    return safetensors.torch.save(copies)


def load_segmenter(store: Store, record: TrainRecord, device: Device) -> Segmenter:
    network = models.build(record.model, record.classes, pretrained=False, version=record.architecture_version)
    network.load_state_dict(safetensors.torch.load(store.fetch(record.weights)))
    return place(Segmenter(network, record.geometry), device).eval()


def place(module: M, device: Device) -> M:
    return module.to(device.torch, memory_format=torch.channels_last)  # type: ignore[call-overload]


class Labeller(nn.Module):
    """From RGB bytes (N, H, W, 3) to class indices (N, H, W)."""

    def __init__(self, segmenter: Segmenter) -> None:
        super().__init__()
        self.segmenter = segmenter

    def forward(self, images: Tensor) -> Tensor:
        return self.segmenter(images).max(1).indices.byte()


class TiledProbabilities(NamedTuple):
    """The prediction for one image. Read its `tiles` before asking for the next image's."""

    size: Size
    working_size: Size
    tiles: Iterator[tuple[Window, Tensor]]
    """Each tile's place in the image at its working size, and the probabilities there, (classes, h, w)."""


def predict_images(
    ensemble: Sequence[Segmenter], images: Iterable[np.ndarray], device: Device
) -> Iterator[TiledProbabilities]:
    """Yields the mean probabilities of an ensemble. On a GPU, the tiles of several images run as one batch."""
    geometry = min((member.geometry for member in ensemble), key=lambda each: each.height * each.width)

    def cut() -> Iterator[tuple[tuple[int, Size, Size], Tile, np.ndarray]]:
        for number, image in enumerate(images):
            working = geometry.to_working_size(image)
            for tile in geometry.tiles(*working.shape[:2]):
                yield (number, image.shape[:2], working.shape[:2]), tile, geometry.as_input(working[tile.read])

    @torch.no_grad()
    def run() -> Iterator[tuple[tuple[int, Size, Size], Window, Tensor]]:
        inputs, count = cut(), 1
        while batch := list(islice(inputs, count)):
            pixels = device.upload(np.concatenate([pixels for _, _, pixels in batch]))
            with device.autocast():
                each = (member(pixels).contiguous().softmax(1) for member in ensemble)
                total = sum(each, start=next(each))
            mean = total / len(ensemble) if len(ensemble) > 1 else total
            count = max(1, min(device.batch_tiles, MAX_TILE_LOGITS // mean[0].numel()))
            for (image, tile, _), probabilities in zip(batch, mean, strict=True):
                yield image, tile.write, probabilities[:, *tile.keep]

    for (_, size, working_size), tiles in groupby(run(), key=itemgetter(0)):
        yield TiledProbabilities(size, working_size, (each[1:] for each in tiles))


def segment_images(
    ensemble: Sequence[Segmenter], images: Iterable[np.ndarray], device: Device
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields, for each image, each pixel's class and that class's probability from 0 to 255."""
    for prediction in predict_images(ensemble, images, device):
        maps = torch.empty((2, *prediction.working_size), dtype=torch.uint8, device=device.torch)
        for window, probabilities in prediction.tiles:
            best, index = probabilities.max(0)
            maps[0][window], maps[1][window] = index, (best * 255).round()
        mask, confidence = resize_nearest(maps.cpu().numpy(), prediction.size)
        yield mask, confidence


def segment(ensemble: Sequence[Segmenter], image: np.ndarray, device: Device) -> tuple[np.ndarray, np.ndarray]:
    """Returns what `segment_images` yields, for one image."""
    return next(segment_images(ensemble, [image], device))
