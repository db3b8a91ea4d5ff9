"""The questions that a verdict asks of one label set: do the models differ, and do the methods beat the baseline?"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vinebench.stats.blocks import ImageBlocks
from vinebench.stats.differences import Difference, differences, distinct_pairs
from vinebench.values import Value

MIN_MODELS_FOR_A_MEAN = 4

Key = tuple[str, str]
"""A model and a method."""
Sides = Mapping[Key, np.ndarray]
"""(model, method) → its test scores, as `differences` takes a side. Best first on validation."""


class ModelDifference(Difference):
    """One model, trained with one method, against the chosen model or against its own baseline."""

    model: str
    method: str


class MeanGain(Difference):
    """One method's gain over the baseline, as the mean of these models. It says nothing of other models."""

    method: str
    models: int
    wins: int
    """The number of models whose own gain is above zero."""
    left_out: tuple[str, ...]
    """The models that lack a seed that the others have."""


class Comparisons(Value):
    alpha: float
    """The level of each of the three questions."""
    blocks: int
    models: tuple[ModelDifference, ...]
    """Each other model with its best method, less the chosen model with its own. Best first on validation."""
    gains: tuple[ModelDifference, ...]
    """Each model and method, less the same model's baseline. By model, and best first on validation."""
    mean_gains: tuple[MeanGain, ...]


@dataclass(frozen=True)
class Questions:
    """What can be compared among the finished (model, method) pairs."""

    best_methods: dict[str, str]
    """Model → the method of its best trial. The chosen model comes first."""
    gains: list[Key]
    mean_gains: dict[str, list[str]]
    """Method → the models to average."""

    @classmethod
    def among(cls, finished: list[Key], baseline: str) -> "Questions":
        """`finished` is best first on validation."""
        best_methods: dict[str, str] = {}
        for model, method in finished:
            best_methods.setdefault(model, method)
        with_baseline = {model for model, method in finished if method == baseline}
        gains = [(model, method) for model, method in finished if method != baseline and model in with_baseline]
        models: dict[str, list[str]] = {}
        for model, method in gains:
            models.setdefault(method, []).append(model)
        return cls(best_methods, gains, {m: each for m, each in models.items() if len(each) >= MIN_MODELS_FOR_A_MEAN})

    @property
    def count(self) -> int:
        return (len(self.best_methods) > 1) + bool(self.gains) + bool(self.mean_gains)


def compare(
    sides: Sides, baseline: str, blocks: ImageBlocks, alpha: float, *, chosen_on_test: bool = False
) -> Comparisons:
    """Answers each question at the level `alpha`."""
    questions = Questions.among(list(sides), baseline)
    best = list(questions.best_methods.items())
    # Luck that helps a trial to be chosen also raises its test score, so a claim that goes beyond these networks has to
    # allow for every pair that could have been compared. So does a choice that was made on the test images.
    several_seeds = any((~np.isnan(sides[key][:, 0])).sum() > 1 for key in best)
    pairs = math.comb(len(best), 2) if several_seeds or chosen_on_test else len(best) - 1
    return Comparisons(
        alpha=alpha,
        blocks=blocks.count,
        models=_against(sides, best[1:], best[0], blocks, alpha, pairs) if len(best) > 1 else (),
        gains=_gains(sides, questions.gains, baseline, blocks, alpha),
        mean_gains=_mean_gains(sides, questions.mean_gains, baseline, blocks, alpha),
    )


def _against(
    sides: Sides, keys: list[Key], reference: Key, blocks: ImageBlocks, alpha: float, correction: float
) -> list[ModelDifference]:
    first = np.array([sides[key] for key in keys])
    found = differences(first, np.broadcast_to(sides[reference], first.shape), blocks, alpha, correction)
    return [ModelDifference(model=key[0], method=key[1], **dict(each)) for key, each in zip(keys, found, strict=True)]


def _gains(sides: Sides, keys: list[Key], baseline: str, blocks: ImageBlocks, alpha: float) -> list[ModelDifference]:
    """The model of the first key gets half of the level, so that adding models does not drown the answer for it."""
    by_model: dict[str, list[Key]] = {}
    for key in keys:
        by_model.setdefault(key[0], []).append(key)
    counts = [distinct_pairs((sides[k] for k in own), [sides[m, baseline]] * len(own)) for m, own in by_model.items()]
    corrections = [2 * counts[0], *[2 * sum(counts[1:])] * len(counts[1:])] if len(counts) > 1 else counts
    return [
        gain
        for (model, own), correction in zip(by_model.items(), corrections, strict=True)
        for gain in _against(sides, own, (model, baseline), blocks, alpha, correction)
    ]


def _mean_gains(
    sides: Sides, models_of: dict[str, list[str]], baseline: str, blocks: ImageBlocks, alpha: float
) -> list[MeanGain]:
    """Averages the models within each seed and block first, so that the luck that they share is not averaged away."""
    means, facts = [], []
    for method, models in models_of.items():
        both = np.array([[sides[model, each] for model in models] for each in (method, baseline)])
        finished = ~np.isnan(both[..., 0]).any(axis=0)
        seeds = max(np.unique(finished, axis=0), key=lambda row: finished[:, row].all(axis=1).sum() * row.sum())
        if not seeds.any():
            continue
        kept = finished[:, seeds].all(axis=1)
        both = both[:, kept]
        means.append(np.where(seeds[:, None], both.mean(axis=1), np.nan))
        wins = ((both[0] - both[1])[:, seeds, 0].mean(axis=1) > 0).sum()
        left_out = [model for model, keep in zip(models, kept, strict=True) if not keep]
        facts.append({"method": method, "models": int(kept.sum()), "wins": int(wins), "left_out": left_out})
    if not means:
        return []
    first, second = np.stack(means, axis=1)
    found = differences(first, second, blocks, alpha)
    return [MeanGain(**fact, **dict(each)) for fact, each in zip(facts, found, strict=True)]
