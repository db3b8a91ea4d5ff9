"""The learning-rate range test, behind `lr: auto`."""

import copy
import math

import numpy as np

from vinebench_trainer.models import Network
from vinebench_trainer.replicas import Replicas
from vinebench_trainer.training.objective import Objective
from vinebench_trainer.training.step import Stepper

RATES = np.geomspace(1e-5, 1, 60)
SMOOTHING = 0.8


def find_lr(network: Network, objective: Objective, replicas: Replicas) -> float:
    """Raises the rate until the loss diverges, and returns a tenth of the rate at its lowest. No weight changes."""
    before = copy.deepcopy(objective.state_dict())
    stepper = Stepper(network, objective, replicas)
    average = 0.0
    smoothed: list[float] = []
    for index in stepper.steps(range(len(RATES)), total=math.inf):
        stepper.take(float(RATES[index]))
        loss, _ = stepper.pop_loss_sums()
        if not math.isfinite(loss) or (smoothed and smoothed[-1] > 2 * min(smoothed)):
            break
        average = SMOOTHING * average + (1 - SMOOTHING) * loss
        smoothed.append(average / (1 - SMOOTHING ** (index + 1)))
    objective.load_state_dict(before)
    return float(RATES[np.argmin(smoothed or [0])]) / 10
