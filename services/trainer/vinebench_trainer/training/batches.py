"""Packs crops into buffers of fixed shapes, ahead of the step that needs them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import cycle
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vinebench.data.dataset import IGNORE
from vinebench.media.tiling import Size
from vinebench.prefetch import map_ahead
from vinebench_trainer.training.crops import Crop, Placement

GPU_BATCHES_AHEAD = 4
"""How many batches are being prepared while a GPU takes a step."""

Batch = dict[str, Tensor]
"""All that a step reads besides the weights. Its tensors keep their shapes and addresses from step to step.

`images` (N, H, W, 3) and `masks` (N, H, W) hold each crop's window in their top left corner, and `extent` its width
and height. `colors` and the fields of `Placement` are stacked likewise. A method may add numbers of its own.
"""


class Draw(NamedTuple):
    """The random part of one step."""

    crops: list[Crop]
    numbers: Mapping[str, np.ndarray | float] = {}


def load_batches(
    draw: Callable[[int], Draw], indices: Iterable[int], window: Size, device: torch.device
) -> Iterator[Batch]:
    """Yields the batch of each index, in the same tensors on the device each time. `window` fits every crop's."""
    on_gpu = device.type == "cuda"
    ahead = GPU_BATCHES_AHEAD if on_gpu else 1
    turns = zip(cycle([_HostBuffers(window, on_gpu) for _ in range(ahead + 1)]), indices)
    batch: Batch = {}
    for filled in map_ahead(lambda turn: turn[0].fill(draw(turn[1])), turns, ahead):
        filled.copy_to(batch, device)
        yield batch


class _HostBuffers:
    def __init__(self, window: Size, pinned: bool) -> None:
        self._window = window
        self._pinned = pinned
        self._tensors: Batch = {}
        self._copied = torch.cuda.Event(blocking=True) if pinned else None

    def fill(self, draw: Draw) -> "_HostBuffers":
        if self._copied:
            self._copied.synchronize()  # The GPU may not yet have fetched the previous content.
        images = self._array("images", (len(draw.crops), *self._window, 3), torch.uint8)
        masks = self._array("masks", images.shape[:3], torch.uint8)
        images[:], masks[:] = 0, IGNORE
        for crop, image, mask in zip(draw.crops, images, masks, strict=True):
            height, width = crop.image.shape[:2]
            image[:height, :width] = crop.image
            if crop.mask is not None:
                mask[:height, :width] = crop.mask
        numbers = {name: [getattr(crop.placement, name) for crop in draw.crops] for name in Placement._fields}
        numbers["extent"] = [crop.image.shape[1::-1] for crop in draw.crops]
        numbers["colors"] = [crop.colors for crop in draw.crops]
        for name, values in {**numbers, **draw.numbers}.items():
            self._array(name, np.shape(values), torch.float32)[...] = values
        return self

    def copy_to(self, batch: Batch, device: torch.device) -> None:
        for name, tensor in self._tensors.items():
            if name not in batch:
                batch[name] = torch.empty(tensor.shape, dtype=tensor.dtype, device=device)
            batch[name].copy_(tensor, non_blocking=self._pinned)
        if self._copied:
            self._copied.record()

    def _array(self, name: str, shape: tuple[int, ...], dtype: torch.dtype) -> np.ndarray:
        if name not in self._tensors:
            self._tensors[name] = torch.empty(shape, dtype=dtype, pin_memory=self._pinned)
        return self._tensors[name].numpy()
