"""The training loop: one for every model, method and recipe."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel, ConfigDict
from torch import Tensor

from vinebench.errors import UserError
from vinebench.store.records import Confusions, CurvePoint, LossPoint
from vinebench_trainer.models import Network
from vinebench_trainer.replicas import ALONE, Replicas
from vinebench_trainer.training import freezing
from vinebench_trainer.training.crops import Example
from vinebench_trainer.training.objective import Objective
from vinebench_trainer.training.range_test import find_lr
from vinebench_trainer.training.schedule import Phase, phases
from vinebench_trainer.training.step import Stepper

LOSS_POINTS = 50
"""About how many points the recorded loss curve has."""

StateDicts = dict[str, dict[str, Tensor]]
"""By the name of what they belong to."""


@dataclass(frozen=True)
class Validation:
    matrices: np.ndarray
    loss: float
    """Cross-entropy per pixel."""
    score: float


class TrainingState(BaseModel):
    """With the tensors, all that a checkpoint needs: every random number comes from the seed and `done`."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    lr: float
    seconds: float = 0
    done: int = 0
    """The number of steps taken."""
    phase: int = 0
    phase_start: int = 0
    phase_best: float = -math.inf
    checks_since_best: int = 0
    curve: list[CurvePoint] = []
    losses: list[LossPoint] = []
    best_merit: float = -math.inf
    best_step: int = 0
    best_val: Confusions = np.zeros((0, 0, 0))


class Trainer:
    """Trains a network through its recipe's schedule, and keeps the weights that validate best."""

    def __init__(
        self,
        network: Network,
        objective: Objective,
        validate: Callable[[], Validation],
        *,
        validation_examples: Sequence[Example] = (),
        replicas: Replicas = ALONE,
        resume: tuple[TrainingState, StateDicts] | None = None,
    ) -> None:
        """`validation_examples` are trained on only where the recipe refits. `resume` is an earlier `checkpoint`."""
        self.network = network
        self.objective = objective
        self.best_weights: dict[str, Tensor] = {}
        self.execution = "eager"
        self._validate = validate
        self._validation_examples = validation_examples
        self._replicas = replicas
        self._recipe = recipe = objective.task.recipe
        freezing.train_unfrozen(network)
        if resume:
            self.state, self._resumed = resume
            objective.load_state_dict(self._resumed["objective"])
            self.best_weights = self._resumed.get("best", {})
        else:
            lr = find_lr(network, objective, replicas) if recipe.lr == "auto" else recipe.lr
            self.state, self._resumed = TrainingState(lr=lr), {}
        sampler, count = objective.shares[0]
        self._schedule = phases(recipe, self.state.lr, max(1, len(sampler.examples) // (count * replicas.count)))
        self.total_steps = sum(phase.steps for phase in self._schedule)

    def run(self, after_step: Callable[[], None] = lambda: None) -> None:
        """Leaves the network at its best checkpoint, or where refitting that took it."""
        state = self.state
        for phase in self._schedule[state.phase :]:
            if phase.refits:
                task = self.objective.task
                self.objective.set_task(replace(task, labelled=[*task.labelled, *self._validation_examples]))
            self._stepper = Stepper(self.network, self.objective, self._replicas)
            if resumed := self._resumed:
                self._stepper.optimiser.load(resumed.get("optimiser", {}))
                self._stepper.loss_sums.copy_(resumed["loss"]["sums"])
                self._resumed = {}
            finite = self._run_phase(phase, after_step)
            if not (self.best_weights and (finite or not phase.refits)):
                raise UserError("Training diverged: the loss is not finite. Lower the recipe's lr.")
            if not phase.refits:
                self.network.load_state_dict(self.best_weights)
                self.execution = self._stepper.execution
            del self._stepper  # Its CUDA graph and Adam's moments hold memory.
            state.phase, state.phase_start = state.phase + 1, state.done
            state.phase_best, state.checks_since_best = -math.inf, 0

    def checkpoint(self) -> tuple[TrainingState, StateDicts]:
        """Returns all that another trainer needs to go on from here. Call it from `after_step`."""
        return self.state, {
            "objective": self.objective.state_dict(),
            "best": self.best_weights,
            "optimiser": self._stepper.optimiser.tensors(),
            "loss": {"sums": self._stepper.loss_sums},
        }

    def _run_phase(self, phase: Phase, after_step: Callable[[], None]) -> bool:
        """Returns False if it ended because the loss was no longer finite."""
        state, stepper = self.state, self._stepper
        loss_interval = math.ceil(self.total_steps / LOSS_POINTS)
        # Refitting comes on top of a finished training, so methods see it as the end of that.
        length = sum(each.steps for each in self._schedule if not each.refits)
        for index in stepper.steps(range(state.done, state.phase_start + phase.steps), length):
            taken = index - state.phase_start + 1
            share, momentum = phase.shape((taken - 0.5) / phase.steps)
            stepper.take(phase.lr * share, momentum)
            state.done += 1
            loss_is_due = taken in phase.checks or taken == phase.steps or state.done % loss_interval == 0
            if loss_is_due and not self._record_loss():
                return False
            if taken in phase.checks:
                merit = self._check()
                state.checks_since_best = 0 if merit > state.phase_best else state.checks_since_best + 1
                state.phase_best = max(state.phase_best, merit)
                if state.checks_since_best >= phase.patience:
                    break
            after_step()
        return True

    def _record_loss(self) -> bool:
        """Adds a point to the loss curve, if the loss is finite, and returns whether it was."""
        state = self.state
        steps = state.done - (state.losses[-1].step if state.losses else 0)
        loss, cross_entropy = (total / steps for total in self._stepper.pop_loss_sums())
        if finite := math.isfinite(loss):
            state.losses.append(LossPoint(step=state.done, loss=loss, cross_entropy=cross_entropy))
        return finite

    def _check(self) -> float:
        """Validates, keeps the weights if they are the best, and returns their merit."""
        state = self.state
        # One replica validates and tells the others, so that all stop at the same step and keep the same weights.
        validation = self._replicas.ask_first(self._validate)
        freezing.train_unfrozen(self.network)
        if not math.isfinite(validation.loss + validation.score):
            return -math.inf
        state.curve.append(
            CurvePoint(
                step=state.done,
                seconds=state.seconds,
                train_loss=self._mean_loss_since(state.curve[-1].step if state.curve else 0),
                val_loss=validation.loss,
                val_score=validation.score,
            )
        )
        merit = -validation.loss if self._recipe.schedule == "paper" else validation.score
        if merit > state.best_merit:
            state.best_merit, state.best_step, state.best_val = merit, state.done, validation.matrices
            self.best_weights = copy.deepcopy(self.network.state_dict())
        return merit

    def _mean_loss_since(self, step: int) -> float:
        points = [point for point in self.state.losses if point.step > step]
        steps = np.diff([step, *(point.step for point in points)])
        return float(np.average([point.loss for point in points], weights=steps))
