"""How long training runs, at which learning rate, and when it is validated."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from vinebench.study.recipe import PAPER_EPOCHS, PAPER_FINAL_LR, PAPER_PATIENCE, WARM_UP, Recipe

REFIT_LR = 0.5


@dataclass(frozen=True)
class Phase:
    """Each phase starts from the best checkpoint so far."""

    steps: int
    lr: float
    shape: Callable[[float], tuple[float, float]]
    """From the share of the phase that is done to the share of `lr`, and Adam's momentum."""
    checks: frozenset[int]
    """Validate after this many steps."""
    patience: float = math.inf
    refits: bool = False
    """It trains on the validation images too, so it has no checks and keeps its last weights."""


def phases(recipe: Recipe, lr: float, steps_per_epoch: int) -> list[Phase]:
    if recipe.schedule == "cosine":
        assert recipe.steps
        # The rate is still high in the first half, so checks there would never win.
        shares = (1 - index / (2 * recipe.validations - 2 or 1) for index in range(recipe.validations))
        last = int(recipe.steps * recipe.refit)
        first = recipe.steps - last
        held_out = Phase(first, lr, _warm_cosine, frozenset(math.ceil(first * each) for each in shares))
        return [held_out, Phase(last, lr * REFIT_LR, _warm_cosine, frozenset(), refits=True)] if last else [held_out]
    planned, left = [], recipe.steps or 2 * PAPER_EPOCHS * steps_per_epoch
    for peak in (lr, PAPER_FINAL_LR):
        if steps := min(left, PAPER_EPOCHS * steps_per_epoch):
            checks = frozenset([*range(steps_per_epoch, steps, steps_per_epoch), steps])
            planned.append(Phase(steps, peak, _one_cycle, checks, PAPER_PATIENCE))
            left -= steps
    return planned


def _warm_cosine(done: float) -> tuple[float, float]:
    return (done / WARM_UP if done < WARM_UP else _ease(1, 0, (done - WARM_UP) / (1 - WARM_UP))), 0.9


def _one_cycle(done: float) -> tuple[float, float]:
    """With fastai's defaults."""
    if done < 0.25:
        return _ease(1 / 25, 1, done / 0.25), _ease(0.95, 0.85, done / 0.25)
    return _ease(1, 1e-5, (done - 0.25) / 0.75), _ease(0.85, 0.95, (done - 0.25) / 0.75)


def _ease(start: float, end: float, done: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * done)) / 2
