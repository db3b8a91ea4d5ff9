"""Runs steps. This is all that a Ray worker does, and it works without Ray."""

import re
import traceback
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

import torch

from vinebench.allocator import keep_freed_memory
from vinebench.errors import UserError
from vinebench.store import Lost
from vinebench.store.ledger import Ledger, now
from vinebench.store.records import AnyRecord, Failure
from vinebench.study.steps import LabelStep, ScoreStep, Step, TimeStep, TrainStep
from vinebench_trainer.device import Device, release_memory
from vinebench_trainer.replicas import ALONE, PeerLost, Replicas
from vinebench_trainer.steps.attempt import Attempt
from vinebench_trainer.steps.pseudo_label import label
from vinebench_trainer.steps.score import score
from vinebench_trainer.steps.timing import time_model
from vinebench_trainer.steps.train import train

_RUNNERS: dict[type[Step], Callable[[Any, Attempt], AnyRecord | None]] = {
    TrainStep: train,
    LabelStep: label,
    ScoreStep: score,
    TimeStep: time_model,
}


def run_step(step: Step, ledger: Ledger, replicas: Replicas = ALONE) -> None:
    """Leaves the step's record in the store, unless it is there already."""
    if replicas.ask_first(lambda: bool(ledger.records([step.id]))):
        return
    attempt = Attempt(step, ledger, Device.best(), replicas)
    with attempt.beating() if replicas.is_first else nullcontext():
        if record := _RUNNERS[type(step)](step, attempt):
            ledger.commit(record)
            ledger.drop_checkpoint(step.id)


def run_steps(steps: Iterable[Step], ledger: Ledger, threads: int, replicas: Replicas = ALONE) -> None:
    """Runs steps in order. The first to fail leaves its cause in the store and ends the row."""
    torch.set_num_threads(threads)
    keep_freed_memory()
    for step in steps:
        try:
            if isinstance(step, TrainStep):
                run_step(step, ledger, replicas)
            elif replicas.is_first:
                run_step(step, ledger)
        except PeerLost:
            raise  # The cause is the other replica's to tell.
        except Exception as error:
            ledger.fail(_failure(step, error))
            if replicas.count > 1:
                raise  # The others are waiting for this one.
            return
        finally:
            release_memory()


def _failure(step: Step, error: Exception) -> Failure:
    cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    failure = Failure(step=step.id, failed=now(), cause=cause, traceback=traceback.format_exc())
    if isinstance(error, Lost):
        return failure.model_copy(update={"kind": "lost", "key": error.key})
    # Only PyTorch's allocator raises the first. A GPU too full for a context or for cuBLAS gives plain errors.
    if isinstance(error, torch.OutOfMemoryError) or re.search("CUDA error: (out of memory|.*_ALLOC_FAILED)", cause):
        return failure.model_copy(update={"kind": "memory"})
    return failure
