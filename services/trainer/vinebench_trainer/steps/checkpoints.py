"""Keeps training's state in the store, so that a trial that is cut short goes on where it was."""

import json
import time
from collections.abc import Callable
from contextlib import suppress

import safetensors.torch

from vinebench.store import Lost
from vinebench.store.records import Checkpoint
from vinebench.study.steps import TrainStep
from vinebench_trainer.segmenter import dump_tensors
from vinebench_trainer.steps.attempt import Attempt
from vinebench_trainer.training.loop import StateDicts, TrainingState


class Checkpoints:
    def __init__(self, step: TrainStep, attempt: Attempt) -> None:
        self._step = step
        self._attempt = attempt
        self._saved = 0
        self._last = time.monotonic()

    def load(self) -> tuple[TrainingState, StateDicts] | None:
        """Returns the step's last checkpoint. A lost one costs only time: training starts again, to the same end."""
        if checkpoint := self._attempt.ledger.checkpoint(self._step.id):
            with suppress(Lost):
                parts: StateDicts = {}
                for name, tensor in safetensors.torch.load(self._attempt.store.fetch(checkpoint.tensors)).items():
                    part, _, key = name.partition("/")
                    parts.setdefault(part, {})[key] = tensor
                return TrainingState.model_validate(checkpoint.state), parts
        return None

    def save_if_due(self, capture: Callable[[], tuple[TrainingState, StateDicts]]) -> None:
        attempt = self._attempt
        if not attempt.replicas.is_first or time.monotonic() - self._last < self._step.checkpoint_seconds:
            return
        state, parts = capture()
        flat = {f"{part}/{key}": tensor for part, tensors in parts.items() for key, tensor in tensors.items()}
        previous = attempt.ledger.checkpoint(self._step.id)
        self._saved += 1
        tensors = attempt.save(f"checkpoint-{self._saved}.safetensors", dump_tensors(flat))
        checkpoint = Checkpoint(tensors=tensors, state=json.loads(state.model_dump_json()))
        attempt.ledger.save_checkpoint(self._step.id, checkpoint)
        if previous:
            attempt.store.delete(previous.tensors.key)
        self._last = time.monotonic()
