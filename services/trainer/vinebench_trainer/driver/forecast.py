"""Estimates how long steps take, from their number of operations and the speed that this run has shown so far."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from vinebench.data.dataset import Sample
from vinebench.store.manifest import Slot
from vinebench.store.records import Heartbeat, TimeRecord
from vinebench.study.methods import METHODS, PLAIN
from vinebench.study.planner import Job
from vinebench.study.steps import LabelStep, TrainStep
from vinebench_trainer.driver.run_state import RunState

BACKWARD = 3
"""A training pass costs about three forward passes."""
SCORING = 2
"""Test scores are computed in 32 bits, which takes about twice as long as training's 16."""
OVERHEAD_PER_PIXEL = 30_000
"""Augmentation, the loss and memory traffic take as long as this many operations. In a small network they dominate."""
TYPICAL_EPOCHS = 20
TYPICAL_TIMING_SECONDS = 15
TRUSTED_PROGRESS = 0.05


class Forecast:
    def __init__(self, state: RunState, operations_per_pixel: Mapping[str, float]) -> None:
        """`operations_per_pixel` is by network, which a model's variants share."""
        self.widths: Mapping[Slot, float] = {}
        """How many workers' cores a trial holds, where that is not 1."""
        self._state = state
        self._operations = operations_per_pixel
        self._networks = {title: model.name for title, model in state.planner.grid.models.items()}
        self._teachers_networks = {self._networks[title] for title in state.planner.named_teachers}

    def urgency(self, job: Job) -> tuple[float, ...]:
        """Returns a key that is largest for the steps that others wait for, and among those for the longest.

        Every student waits for a study's own teachers, so they label first, and train before all other models.
        """
        step = job.steps[0]
        if isinstance(step, TrainStep):
            work = self._operations.get(step.model, 0) * _training_pixels(step, 1)
            if step.objective != METHODS[PLAIN].objective:
                return 0, work
            return 3 if step.model in self._teachers_networks else 2, work
        if isinstance(step, LabelStep):
            return 4 if self._teachers_networks else 1, len(step.teachers)
        return 1, 0

    def work(self, slot: Slot) -> float:
        """Returns the operations that it takes to train a slot, whether or not its step is known yet."""
        return self._operations_of(self._networks[slot.model]) * self._pixels(slot)

    def seconds_left(self, running: Mapping[str, Heartbeat], workers: int) -> float | None:
        """Returns the time until the run ends, or None until some training has gone far enough to show a speed."""
        state = self._state
        speeds = self._seconds_per_pixel(running)
        if not speeds:
            return None
        work: dict[str, float] = {}
        widths: dict[str, float] = {}
        for trial in state.plan.trials:
            if trial.blocked or trial.score in state.records or any(step in state.failures for step in trial.chain):
                continue
            slot, part = trial.slot, state.planner.partition(trial.slot)
            test_pixels = self._predicted_pixels(part.test, slot.model, slot)
            work[trial.score or f"{trial.id} score"] = SCORING * speeds[slot.model] * test_pixels
            if trial.train in state.records:
                continue
            work[trial.train or trial.id] = speeds[slot.model] * self._pixels(slot)
            widths[trial.train or trial.id] = self.widths.get(slot, 1)
            if (pick := METHODS[slot.method].teachers) and trial.labels not in state.records:
                candidates = state.planner.grid.teacher_candidates if METHODS[slot.method].ranks_teachers else None
                teachers = trial.teachers or tuple(pick(slot.model, candidates or [slot.model]))
                key = trial.labels or f"{teachers} {slot.data_title}"
                if key not in work:
                    work[key] = sum(speeds[each] * self._predicted_pixels(part.pool, each, slot) for each in teachers)
        left = {key: seconds * (1 - running[key].progress if key in running else 1) for key, seconds in work.items()}
        longest = max((seconds / widths.get(key, 1) for key, seconds in left.items()), default=0)
        return max(sum(left.values()) / workers, longest) + self._timing_seconds()

    def _seconds_per_pixel(self, running: Mapping[str, Heartbeat]) -> dict[str, float]:
        """Returns a worker's time for each model's forward pass. A model not yet seen has the others' pace."""
        seen = defaultdict(list)
        for trial in self._state.plan.trials:
            pixels = self._pixels(trial.slot) / self.widths.get(trial.slot, 1)
            if record := self._state.records.get(trial.train or ""):
                seen[trial.slot.model].append(record.seconds / pixels)
            elif (beat := running.get(trial.train or "")) and beat.progress >= TRUSTED_PROGRESS:
                seen[trial.slot.model].append((beat.updated - beat.started).total_seconds() / beat.progress / pixels)
        if not seen:
            return {}
        known = {model: fmean(speeds) for model, speeds in seen.items()}
        operations = {model: self._operations_of(name) + OVERHEAD_PER_PIXEL for model, name in self._networks.items()}
        pace = sum(known.values()) / sum(operations[model] for model in known)
        return {model: known.get(model, pace * each) for model, each in operations.items()}

    def _operations_of(self, network: str) -> float:
        return self._operations.get(network) or fmean(self._operations.values() or [1])

    def _plain(self, model: str, slot: Slot) -> TrainStep:
        return self._state.planner.plain_steps[model, slot.labelset, slot.seed]

    def _pixels(self, slot: Slot) -> float:
        part = self._state.planner.partition(slot)
        images = len(part.train) + (len(part.pool) if METHODS[slot.method].teachers else 0)
        return _training_pixels(self._plain(slot.model, slot), images)

    def _predicted_pixels(self, images: Sequence[Sample], model: str, slot: Slot) -> float:
        """Returns how many pixels go through a model that predicts these images. Where tiles overlap, each counts."""
        geometry = self._state.planner.setups.of(model, slot.labelset).geometry
        tiles = len(images) * geometry.tile_count(images[0].height, images[0].width) if images else 0
        return tiles * math.prod(geometry.scaled(geometry.height, geometry.width))

    def _timing_seconds(self) -> float:
        state = self._state
        took = [r.seconds for step in state.plan.timings if isinstance(r := state.records.get(step), TimeRecord)]
        unplanned = (len(self._networks) - len(state.plan.timings_by_model)) * len(state.planner.timed_hardware)
        return (unplanned + len(state.plan.timings) - len(took)) * fmean(took or [TYPICAL_TIMING_SECONDS])


def _training_pixels(step: TrainStep, images: int) -> float:
    """Returns the cost of training, in pixels of a forward pass. `images` matters only where epochs are counted."""
    crops = step.recipe.steps * step.recipe.batch_size if step.recipe.steps else TYPICAL_EPOCHS * images
    return BACKWARD * crops * math.prod(step.crop)
