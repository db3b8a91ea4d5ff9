"""Random views of training images. The CPU only picks a window; all arithmetic on pixels runs on the device."""

import math

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2 import functional as T

from vinebench_trainer.images import resize_mask
from vinebench_trainer.segmenter import resized

Size = tuple[int, int]
Crop = tuple[Tensor, Tensor]
"""An image (3, h, w) from 0 to 1, and its mask (h, w) of bytes."""

MAX_ZOOM = 1.4
CLASS_CENTRED_SHARE = 0.5
JITTER = 0.25
STRONG_JITTER = 0.5


def weak_view(image: Tensor, mask: Tensor, size: Size, device: torch.device, rng: Generator) -> Crop:
    """A zoomed and perhaps mirrored crop. Half are centred on a class picked evenly, so rare classes are seen."""
    height, width = mask.shape
    stretch = min(MAX_ZOOM ** rng.uniform(-1, 1), height / size[0], width / size[1])
    rows, columns = (max(1, int(side * stretch)) for side in size)
    top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
    if rng.random() < CLASS_CENTRED_SHARE:
        ys, xs = rng.integers(height, size=1024), rng.integers(width, size=1024)
        found = mask.numpy()[ys, xs]
        at = np.argmax(found == rng.choice(np.unique(found)))
        top = np.clip(ys[at] - int(rows * rng.uniform(0.2, 0.8)), 0, height - rows)
        left = np.clip(xs[at] - int(columns * rng.uniform(0.2, 0.8)), 0, width - columns)
    window = slice(top, top + rows), slice(left, left + columns)
    image, mask = _to_size(image[:, *window].to(device) / 255, mask[window].to(device), size)
    return (image.flip(-1), mask.flip(-1)) if rng.random() < 0.5 else (image, mask)


def default_view(image: Tensor, mask: Tensor, size: Size, device: torch.device, rng: Generator) -> Crop:
    image, mask = weak_view(image, mask, size, device, rng)
    return _jitter(image, JITTER, rng), mask


def paper_view(image: Tensor, mask: Tensor, size: Size, device: torch.device, rng: Generator) -> Crop:
    """The authors' flips, transposition, rotation and grid distortion, then the largest crop of the right shape."""
    image, mask = image.to(device) / 255, mask.to(device)
    if rng.random() < 0.5:
        axes = [(-1,), (-2,), (-2, -1)][rng.integers(3)]
        image, mask = image.flip(axes), mask.flip(axes)
    if rng.random() < 0.5:
        image, mask = image.mT, mask.mT
    angle = math.radians(rng.uniform(-10, 10)) if rng.random() < 0.4 else 0.0
    distortion = 0.3 if rng.random() < 0.5 else 0.0
    stretch = min(side / wanted for side, wanted in zip(mask.shape, size, strict=True))
    ys, xs = (
        torch.as_tensor(_distorted_axis(side, wanted, stretch, distortion, rng), dtype=torch.float32, device=device)
        for side, wanted in zip(mask.shape, size, strict=True)
    )
    cos, sin = math.cos(angle), math.sin(angle)
    across, down = xs[None] * cos - ys[:, None] * sin, xs[None] * sin + ys[:, None] * cos
    grid = torch.stack([2 * across / mask.shape[1], 2 * down / mask.shape[0]], -1)[None]
    image = F.grid_sample(image[None], grid, "bilinear", "reflection", align_corners=False)[0]
    return image, F.grid_sample(mask[None, None].float(), grid, "nearest", "reflection", False)[0, 0].byte()


VIEWS = {"default": default_view, "paper": paper_view}


def strong_colors(image: Tensor, rng: Generator) -> Tensor:
    if rng.random() < 0.8:
        image = _jitter(image, STRONG_JITTER, rng)
    if rng.random() < 0.2:
        image = T.rgb_to_grayscale(image, 3)
    if rng.random() < 0.5 and min(image.shape[-2:]) > 3:
        image = T.gaussian_blur(image, [7, 7], [rng.uniform(0.1, 2)] * 2)
    return image


def cutmix_boxes(count: int, size: Size, device: torch.device, rng: Generator) -> Tensor:
    """True inside one box, of 2% to 40% of the area, in half of `count` images."""
    boxes = torch.zeros(count, *size, dtype=torch.bool, device=device)
    for box in boxes:
        if rng.random() < 0.5:
            side, aspect = math.sqrt(rng.uniform(0.02, 0.4)), 1.5 ** rng.uniform(-1, 1)
            rows, columns = int(size[0] * side * aspect), int(size[1] * side / aspect)
            top, left = rng.integers(size[0] - rows + 1), rng.integers(size[1] - columns + 1)
            box[top : top + rows, left : left + columns] = True
    return boxes


def _to_size(image: Tensor, mask: Tensor, size: Size) -> Crop:
    return resized(image[None], size)[0], resize_mask(mask, size)


def _jitter(image: Tensor, strength: float, rng: Generator) -> Tensor:
    brightness, contrast, saturation = 1 + rng.uniform(-strength, strength, 3)
    return T.adjust_saturation(T.adjust_contrast(T.adjust_brightness(image, brightness), contrast), saturation)


def _distorted_axis(side: int, samples: int, stretch: float, distortion: float, rng: Generator) -> np.ndarray:
    """Where to sample along one axis, in pixels from the centre. Each fifth is stretched by up to `distortion`."""
    start = rng.uniform(0, max(0.0, side - samples * stretch))
    even = np.linspace(0, side, 6)
    uneven = np.concatenate([[0], np.cumsum(np.diff(even) * (1 + rng.uniform(-distortion, distortion, 5)))])
    return np.interp(start + (np.arange(samples) + 0.5) * stretch, even, uneven) - side / 2
