"""How long steps take: their arithmetic, at the speed that this run has shown so far."""

import math
from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean

from vinebench.store.manifest import Slot
from vinebench.store.records import Heartbeat, TimeRecord
from vinebench.study.methods import METHODS
from vinebench.study.planner import Job
from vinebench.study.steps import LabelStep, TrainStep
from vinebench_trainer.driver.run_state import RunState

BACKWARD = 3
"""A training pass costs about three forward passes."""
TYPICAL_EPOCHS = 20
TYPICAL_TIMING_SECONDS = 15
TRUSTED_PROGRESS = 0.05


class Forecast:
    def __init__(self, state: RunState, operations_per_pixel: Mapping[str, float]) -> None:
        self._state = state
        self._operations = operations_per_pixel
        self._models = {step.id: step.model for step in state.planner.plain_steps.values()}

    def urgency(self, job: Job) -> tuple[float, ...]:
        """First the steps that others wait for, and among equals the longest."""
        step = job.steps[0]
        if isinstance(step, TrainStep):
            return step.objective == "supervised", self._operations.get(step.model, 0) * self._pixels(step)
        return 0.5, len(step.teachers) if isinstance(step, LabelStep) else 0

    def seconds_left(self, running: Mapping[str, Heartbeat], workers: int) -> float | None:
        """None until some training has gone far enough to show a speed."""
        state = self._state
        speeds = self._seconds_per_pixel(running)
        if not speeds:
            return None
        work: dict[str, float] = {}
        for trial in state.plan.trials:
            if trial.blocked or trial.train in state.records or any(step in state.failures for step in trial.chain):
                continue
            slot = trial.slot
            work[trial.train or trial.id] = speeds[slot.model] * self._pixels(self._plain(slot), slot.method)
            if (pick := METHODS[slot.method].teachers) and trial.labels not in state.records:
                teachers = trial.teachers or tuple(pick(slot.model, list(speeds)))
                key = trial.labels or str((teachers, slot.labelset, slot.seed))
                work[key] = sum(speeds[teacher] for teacher in teachers) * self._pool_pixels(slot)
        left = [seconds * (1 - running[key].progress if key in running else 1) for key, seconds in work.items()]
        return max([sum(left) / workers, *left]) + self._timing_seconds()

    def _seconds_per_pixel(self, running: Mapping[str, Heartbeat]) -> dict[str, float]:
        """For one forward pass of each model. A model not yet seen goes at the others' operations per second."""
        seen = defaultdict(list)
        for trial in self._state.plan.trials:
            pixels = self._pixels(self._plain(trial.slot), trial.slot.method)
            if record := self._state.records.get(trial.train or ""):
                seen[trial.slot.model].append(record.seconds / pixels)
            elif (beat := running.get(trial.train or "")) and beat.progress >= TRUSTED_PROGRESS:
                seen[trial.slot.model].append((beat.updated - beat.started).total_seconds() / beat.progress / pixels)
        if not seen:
            return {}
        known = {model: fmean(speeds) for model, speeds in seen.items()}
        typical = fmean(self._operations.values() or [1])
        operations = defaultdict(lambda: typical, self._operations)
        pace = sum(known.values()) / sum(operations[model] for model in known)
        return {model: known.get(model, pace * operations[model]) for model in self._models.values()}

    def _plain(self, slot: Slot) -> TrainStep:
        return self._state.planner.plain_steps[slot.model, slot.labelset, slot.seed]

    def _pixels(self, step: TrainStep, method: str = "plain") -> float:
        """The cost of training, in pixels of a forward pass."""
        recipe, part = step.recipe, self._state.planner.partitions[step.source.labelset]
        images = len(part.train) + (len(part.pool) if METHODS[method].teachers else 0)
        seen = recipe.steps * recipe.batch_size if recipe.steps else TYPICAL_EPOCHS * images
        return BACKWARD * seen * math.prod(step.crop)

    def _pool_pixels(self, slot: Slot) -> float:
        pool = self._state.planner.partitions[slot.labelset].pool
        return len(pool) * pool[0].height * pool[0].width * self._plain(slot).geometry.scale ** 2

    def _timing_seconds(self) -> float:
        state = self._state
        took = [r.seconds for step in state.plan.timings if isinstance(r := state.records.get(step), TimeRecord)]
        steps = len(state.planner.study.models) * len(state.planner.hardware)
        return (steps - len(took)) * fmean(took or [TYPICAL_TIMING_SECONDS])
