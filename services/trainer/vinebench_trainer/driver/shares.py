"""How a worker machine's cores and GPUs are divided among trials."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vinebench.errors import UserError
from vinebench.study.study_file import Resources
from vinebench_trainer.hardware import Machine

GPU_SHARES = (0.25, 0.5)
GPU_OVERHEAD_GB = 1.5
"""A process's CUDA context and cuDNN's workspaces."""
GPU_HEADROOM = 1.5
THREAD_SCALING = 0.8
"""Training on n threads is assumed to be n**0.8 times as fast as on one."""
WORTHWHILE = 0.95
"""Cores are divided unevenly only if that is forecast to take at most this share of the time."""


@dataclass(frozen=True)
class Share:
    """What one worker of a trial holds when a machine is divided evenly, and how many such workers fit on it."""

    cpus: int
    gpus: Mapping[str, float]
    """The least share of a GPU that each model needs."""
    at_once: int

    @property
    def on_gpus(self) -> bool:
        return any(self.gpus.values())


@dataclass(frozen=True)
class Node:
    """A worker machine, as Ray counts it."""

    machine: Machine
    gpus: int
    memory_gb: float

    def share(self, wanted: Resources, needs_gb: Mapping[str, float], trials: int, *, timed: bool = False) -> Share:
        """Divides the machine among as many of `trials` as its cores, memory and GPUs allow.

        `needs_gb` is each model's memory in training. If the models are `timed` and train on GPUs, the cores that
        timing needs are set aside.
        """
        if (wanted.cpus or 1) > self.machine.cpus or (wanted.gpus or 0) > self.gpus:
            raise UserError(
                f"The study's resources ask for {wanted.cpus or 1} CPUs and {wanted.gpus or 0:g} GPUs per trial, but a "
                f"worker has {self.machine.cpus} and {self.gpus}. Lower them, or leave them out."
            )
        gpus = {model: self._gpus(need) if wanted.gpus is None else wanted.gpus for model, need in needs_gb.items()}
        smallest = min(gpus.values())
        cores = self.cores_beside_timing if timed and smallest else self.machine.cpus
        places = min(cores, max(1, int(self.memory_gb / wanted.memory_gb)))
        if smallest:
            places = min(places, int(self.gpus / smallest))
        cpus = wanted.cpus or cores // max(1, min(places, trials))
        return Share(cpus, gpus, max(1, min(places, cores // cpus)))

    @property
    def cores_beside_timing(self) -> int:
        """The cores that are left while a model is timed on the CPU. Every GPU keeps one, to feed it."""
        return min(self.machine.cpus, max(self.gpus, self.machine.cpus - self.machine.timing_threads))

    def _gpus(self, need_gb: float) -> float:
        if not self.gpus:
            return 0
        fitting = (s for s in GPU_SHARES if GPU_OVERHEAD_GB + GPU_HEADROOM * need_gb <= s * self.machine.gpu_memory_gb)
        return next(fitting, 1)


def divide_cores(work: Sequence[float], cores: int, places: int) -> list[int]:
    """Returns each trial's number of threads, such that all of them end as early as this search can arrange.

    `work` holds the trials' relative costs, and at most `places` of them fit in memory at once. Equal trials get
    equal numbers. A trial that would outlast the others, with cores idle beside it, gets more.
    """
    even = [cores // min(places, len(work))] * len(work) if work else []
    if not 1 < len(work) <= 4 * places:  # Many trials keep all cores busy by themselves.
        return even
    best, best_end = even, WORTHWHILE * _simulate(work, even, cores, places)[0]
    threads = [cores // places] * len(work)
    for _ in range(2 * cores + 1):
        end, last = _simulate(work, threads, cores, places)
        if end < best_end:
            best, best_end = list(threads), end
        if threads[last] == cores:
            break
        threads[last] += 1
    return best


def _simulate(work: Sequence[float], threads: Sequence[int], cores: int, places: int) -> tuple[float, int]:
    """Returns when the last trial ends, and its index, if the longest one that fits always starts next."""
    waiting = sorted(range(len(work)), key=lambda index: -work[index])
    running: list[tuple[float, int]] = []
    now, last = 0.0, 0
    while waiting or running:
        fitting = next((index for index in waiting if threads[index] <= cores), None) if cores else None
        if fitting is not None and len(running) < places:
            waiting.remove(fitting)
            cores -= threads[fitting]
            heapq.heappush(running, (now + work[fitting] / threads[fitting] ** THREAD_SCALING, fitting))
        else:
            now, last = heapq.heappop(running)
            cores += threads[last]
    return now, last
