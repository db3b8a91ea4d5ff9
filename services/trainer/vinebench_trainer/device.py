"""Where and in which precision a step computes."""

import gc
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, dtype

from vinebench.allocator import return_freed_memory
from vinebench.store.records import Hardware
from vinebench_trainer.hardware import cpu_name


@dataclass(frozen=True)
class Device:
    torch: torch.device
    half: dtype | None
    """The 16-bit type that this device computes faster in, if it has one."""

    @classmethod
    def best(cls) -> "Device":
        if torch.cuda.is_available():
            if hasattr(torch.backends, "python_native"):
                # Newer PyTorch hands the gradient of our Dice to Triton, which fails where there is no C compiler.
                torch.backends.python_native.triton.enabled = False  # type: ignore[attr-defined]
            native = torch.cuda.is_bf16_supported(including_emulation=False)
            return cls(torch.device("cuda"), torch.bfloat16 if native else torch.float16)
        native = torch.cpu._is_avx512_bf16_supported()
        return cls(torch.device("cpu"), torch.bfloat16 if native else None)

    @property
    def is_gpu(self) -> bool:
        return self.torch.type == "cuda"

    @property
    def batch_tiles(self) -> int:
        """How many tiles to predict at once. A CPU gains nothing from more than one."""
        return 8 if self.is_gpu else 1

    def upload(self, array: np.ndarray) -> Tensor:
        """Returns a copy of the array on the device, without waiting for the work that is queued there."""
        tensor = torch.tensor(array)
        return tensor.pin_memory().to(self.torch, non_blocking=True) if self.is_gpu else tensor

    def in_float32(self) -> "Device":
        return Device(self.torch, None)

    def autocast(self) -> AbstractContextManager[object]:
        """A CUDA graph cannot use the cache of cast weights, which lasts for one call only."""
        return torch.autocast(self.torch.type, self.half, enabled=self.half is not None, cache_enabled=False)

    def hardware(self) -> Hardware:
        if self.is_gpu:
            return Hardware(device="cuda", name=torch.cuda.get_device_name(self.torch), threads=torch.get_num_threads())
        return Hardware(device="cpu", name=cpu_name(), threads=torch.get_num_threads())


def release_memory() -> None:
    """Gives back what is free. A worker lives on beside others, and would keep all that its largest model took."""
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()
    return_freed_memory()
