"""Refuses a GPU that PyTorch cannot use. Without this check, a step would run on the CPU without a word."""

import socket

from vinebench.errors import UserError


class UnusableGpu(UserError):
    """A worker was given a GPU that PyTorch cannot use. It stops the study."""


def require_usable_gpu() -> None:
    """Runs one CUDA kernel, which also finds a GPU that is too old for this build of PyTorch."""
    import torch

    try:
        torch.ones(1, device="cuda").add(1).item()
    except (RuntimeError, AssertionError) as error:  # A build without CUDA raises the second.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if "out of memory" in cause:
            return  # The GPU works. The step will meet the same error, and is then given a GPU to itself.
        build = f"CUDA {torch.version.cuda}" if torch.version.cuda else "CPUs only"
        raise UnusableGpu(
            f"{socket.gethostname()} has a GPU that PyTorch {torch.__version__}, built for {build}, cannot use: "
            f"{cause}. Install an NVIDIA driver and a PyTorch that fit each other and the GPU. To train on CPUs "
            "instead, set CUDA_VISIBLE_DEVICES to an empty value before Ray starts, or workers.gpus=0 in the chart."
        ) from None
