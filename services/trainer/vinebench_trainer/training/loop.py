"""The training step: one loop for every model, method and recipe."""

import copy
import json
import math
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor

from vinebench.errors import UserError
from vinebench.store.records import Confusions, CurvePoint, TrainRecord
from vinebench.study.steps import TrainStep
from vinebench.values import sha256
from vinebench_trainer import models
from vinebench_trainer.segmenter import Segmenter, dump_tensors, place
from vinebench_trainer.steps.attempt import Attempt
from vinebench_trainer.training import freezing
from vinebench_trainer.training.checkpoints import Checkpoints, Parts
from vinebench_trainer.training.objectives import OBJECTIVES
from vinebench_trainer.training.optimiser import Optimiser, find_lr
from vinebench_trainer.training.schedule import Phase, phases
from vinebench_trainer.training.validation import validate


def train(step: TrainStep, attempt: Attempt) -> TrainRecord | None:
    """Only the first replica gets a record."""
    if step.recipe.precision == "float32":
        attempt.device = attempt.device.in_float32()
    torch.manual_seed(step.seed)
    network = _prepared_network(step, attempt)
    training = _Training(step, attempt, network)
    resumed_at = training.state.done
    state = training.run()
    weights = dump_tensors(network.state_dict())
    if not attempt.replicas.agree(sha256(weights)):
        raise RuntimeError("The replicas ended with different weights.")
    if not attempt.replicas.is_first:
        return None
    saved = attempt.save("weights.safetensors", weights)
    held_out = attempt.save("held-out.safetensors", dump_tensors(training.best_weights)) if step.recipe.refit else None
    return TrainRecord(
        **attempt.stamp(),
        model=step.model,
        classes=step.classes,
        geometry=step.geometry,
        weights=saved,
        held_out_weights=held_out,
        pretrained=network.weights,
        architecture_version=models.identity(step.model, step.pretrained).version,
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        lr=state.lr,
        best_step=state.best_step,
        resumed_at=resumed_at,
        curve=tuple(state.curve),
        val=state.best_val,
    )


def _prepared_network(step: TrainStep, attempt: Attempt) -> models.Network:
    network = place(models.build(step.model, step.classes, pretrained=step.pretrained), attempt.device)
    if network.encoder is not None and step.recipe.freeze:
        freezing.freeze(network.encoder, step.recipe.freeze)
        if step.recipe.freeze == 1 and step.recipe.views and attempt.device.torch.type == "cpu":
            freezing.cache_features(network.encoder)
    freezing.train_unfrozen(network)
    return network


class _State(BaseModel):
    """With the tensors, all that a checkpoint needs: every random number comes from the seed and `done`."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    lr: float
    seconds: float = 0
    done: int = 0
    phase: int = 0
    phase_start: int = 0
    phase_best: float = -math.inf
    checks_since_best: int = 0
    curve: list[CurvePoint] = []
    best_merit: float = -math.inf
    best_step: int = 0
    best_val: Confusions = np.zeros((0, 0, 0))


class _Training:
    def __init__(self, step: TrainStep, attempt: Attempt, network: models.Network) -> None:
        self.step = step
        self.attempt = attempt
        self.network = network
        self.objective = OBJECTIVES[step.objective](step, attempt, network)
        self.optimiser = Optimiser(network, step.recipe, attempt)
        self.checkpoints = Checkpoints(step, attempt)
        self.best_weights: dict[str, Tensor] = {}
        self.loss_sum = torch.zeros((), device=attempt.device.torch)
        if checkpoint := attempt.replicas.ask_first(self.checkpoints.load):
            self.state = self._restore(*checkpoint)
        elif step.recipe.lr == "auto":
            self.state = _State(lr=find_lr(network, self.objective, step.recipe, attempt))
        else:
            self.state = _State(lr=step.recipe.lr)

    def run(self) -> _State:
        """Leaves the network at its best checkpoint, or where refitting that took it."""
        state = self.state
        schedule = phases(self.step.recipe, state.lr, self.objective.steps_per_epoch)
        for phase in schedule[state.phase :]:
            if phase.refits:
                self.objective.add_validation_images()
            self._run_phase(phase, sum(each.steps for each in schedule))
            if not (self.best_weights and self.loss_sum.isfinite()):
                raise UserError("Training diverged: the loss is not finite. Lower the recipe's lr.")
            if not phase.refits:
                self.network.load_state_dict(self.best_weights)
            self.optimiser = Optimiser(self.network, self.step.recipe, self.attempt)
            state.phase, state.phase_start = state.phase + 1, state.done
            state.phase_best, state.checks_since_best = -math.inf, 0
        return state

    def _run_phase(self, phase: Phase, total_steps: int) -> None:
        state = self.state
        for index in range(state.done - state.phase_start, phase.steps):
            share, momentum = phase.shape((index + 0.5) / phase.steps)
            self.loss_sum += self.optimiser.step(self.objective, state.done, phase.lr * share, momentum)
            state.done += 1
            self.attempt.progress = state.done / total_steps
            self.attempt.images += self.step.recipe.batch_size * self.step.replicas
            if index + 1 in phase.checks:
                merit = self._check()
                state.checks_since_best = 0 if merit > state.phase_best else state.checks_since_best + 1
                state.phase_best = max(state.phase_best, merit)
                if merit == -math.inf or state.checks_since_best >= phase.patience:
                    return
            self.checkpoints.save_if_due(self._capture)

    def _check(self) -> float:
        """Validates, keeps the weights if they are the best, and returns their merit."""
        state, segmenter = self.state, Segmenter(self.network, self.step.geometry)
        # The first replica's word holds for all, so that all stop and choose alike.
        validation = self.attempt.replicas.ask_first(lambda: validate(segmenter, self.step, self.attempt))
        freezing.train_unfrozen(self.network)
        train_loss = float(self.loss_sum) / (state.done - (state.curve[-1].step if state.curve else 0))
        self.loss_sum.zero_()
        if not math.isfinite(train_loss + validation.loss + validation.score):
            return -math.inf
        state.curve.append(
            CurvePoint(
                step=state.done,
                seconds=self.attempt.seconds,
                train_loss=train_loss,
                val_loss=validation.loss,
                val_score=validation.score,
            )
        )
        merit = -validation.loss if self.step.recipe.schedule == "paper" else validation.score
        if merit > state.best_merit:
            state.best_merit, state.best_step, state.best_val = merit, state.done, validation.matrices
            self.best_weights = copy.deepcopy(self.network.state_dict())
        return merit

    def _capture(self) -> tuple[dict[str, Any], Parts]:
        self.state.seconds = self.attempt.seconds
        parts = {name: module.state_dict() for name, module in self.objective.modules.items()}
        parts |= {"best": self.best_weights, "optimiser": self.optimiser.tensors(), "loss": {"sum": self.loss_sum}}
        return json.loads(self.state.model_dump_json()), parts

    def _restore(self, saved: dict[str, Any], parts: Parts) -> _State:
        for name, module in self.objective.modules.items():
            module.load_state_dict(parts[name])
        self.best_weights = parts.get("best", {})
        self.optimiser.load(parts.get("optimiser", {}))
        self.loss_sum.copy_(parts["loss"]["sum"])
        self.attempt.earlier_seconds = saved["seconds"]
        return _State.model_validate(saved)
