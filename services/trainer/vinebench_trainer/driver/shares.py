"""How a worker machine is shared out among trials."""

from collections.abc import Mapping
from dataclasses import dataclass

from vinebench.errors import UserError
from vinebench.study.study_file import Resources
from vinebench_trainer.hardware import Machine

GPU_SHARES = (0.25, 0.5)
GPU_OVERHEAD_GB = 1.5
"""A process's CUDA context and cuDNN's workspaces."""
GPU_HEADROOM = 1.5


@dataclass(frozen=True)
class Share:
    """What one worker of a trial holds, and how many of those fit on a machine."""

    cpus: int
    gpus: Mapping[str, float]
    """By model."""
    at_once: int


@dataclass(frozen=True)
class Node:
    """A worker machine, as Ray counts it."""

    machine: Machine
    gpus: int
    memory_gb: float

    def share(self, wanted: Resources, needs_gb: Mapping[str, float], independent: int) -> Share:
        """Many narrow trials beat a few wide ones, as far as the memory goes and there are trials to run.

        `needs_gb` is each model's memory in training. `independent` counts the workers that could start at once.
        """
        if (wanted.cpus or 1) > self.machine.cpus or (wanted.gpus or 0) > self.gpus:
            raise UserError(
                f"The study's resources ask for {wanted.cpus or 1} CPUs and {wanted.gpus or 0:g} GPUs per trial, but a "
                f"worker has {self.machine.cpus} and {self.gpus}. Lower them, or leave them out."
            )
        gpus = {model: self._gpus(need) if wanted.gpus is None else wanted.gpus for model, need in needs_gb.items()}
        places = min(self.machine.cpus, max(1, int(self.memory_gb / wanted.memory_gb)))
        if smallest := min(gpus.values()):
            places = min(places, int(self.gpus / smallest))
        cpus = wanted.cpus or self.machine.cpus // min(places, independent)
        return Share(cpus, gpus, min(places, self.machine.cpus // cpus))

    def _gpus(self, need_gb: float) -> float:
        if not self.gpus:
            return 0
        fitting = (s for s in GPU_SHARES if GPU_OVERHEAD_GB + GPU_HEADROOM * need_gb <= s * self.machine.gpu_memory_gb)
        return next(fitting, 1)
