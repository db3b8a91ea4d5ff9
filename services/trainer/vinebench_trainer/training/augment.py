"""The device's part of augmentation. It works on a whole batch, and takes every random number from that batch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from vinebench_trainer.training.batches import Batch


def warp(batch: Batch) -> tuple[Tensor, Tensor]:
    """Returns the crops: images (N, 3, h, w) from 0 to 1, and masks (N, h, w) of class indices."""
    height, width = batch["masks"].shape[1:]
    grid = torch.stack([_coordinates(batch, 0) * (2 / width) - 1, _coordinates(batch, 1) * (2 / height) - 1], -1)
    images = F.grid_sample(batch["images"].permute(0, 3, 1, 2).float(), grid, "bilinear", "border", False)
    masks = F.grid_sample(batch["masks"][:, None].float(), grid, "nearest", "border", False)
    return images / 255, masks[:, 0].long()


def recolor(images: Tensor, factors: Tensor) -> Tensor:
    """Changes brightness, contrast and saturation by `factors` (N, 3), where 1 changes nothing."""
    brightness, contrast, saturation = factors[..., None, None, None].unbind(1)
    images = (images * brightness).clamp(0, 1)
    images = torch.lerp(images.mean((1, 2, 3), keepdim=True), images, contrast).clamp(0, 1)
    return torch.lerp(images.mean(1, keepdim=True), images, saturation).clamp(0, 1)


def cutmix(images: Tensor, masks: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Fills a box in each crop from the crop before it. `boxes` (N, 4) holds top, left, bottom and right."""
    top, left, bottom, right = boxes[..., None, None].unbind(1)
    rows, columns = (torch.arange(side, device=masks.device) for side in masks.shape[1:])
    inside = ((top <= rows[:, None]) & (rows[:, None] < bottom)) & ((left <= columns) & (columns < right))
    return torch.where(inside[:, None], images.roll(1, 0), images), torch.where(inside, masks.roll(1, 0), masks)


def _coordinates(batch: Batch, axis: int) -> Tensor:
    """Returns the x or y, in its window, of each pixel of each crop. What falls outside is mirrored back in."""
    across, down = batch["matrix"][:, axis, :, None].unbind(1)
    from_rows = down * batch["rows"] + batch["centre"][:, axis, None]
    place = (across * batch["columns"])[:, None, :] + from_rows[:, :, None]
    side = batch["extent"][:, axis, None, None]
    return torch.minimum((side - (side - place.abs()).abs()).clamp(min=0.5), side - 0.5)
